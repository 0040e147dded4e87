// Operators that make a tensor from numbers.
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/promotion.h"

namespace preheat::eager {
namespace {

// Collects the numbers of nested lists. Returns false unless they form a tensor of this shape.
bool Gather(const Datum& data, Span<const int64_t> shape, Values& numbers) {  // NOLINT(misc-no-recursion)
  if (shape.empty()) numbers.push_back(data.value);
  if (shape.empty()) return data.kind == Datum::Kind::kNumber;
  bool fits = data.kind == Datum::Kind::kList && static_cast<int64_t>(data.items.size()) == shape[0];
  for (const Datum& item : data.items) fits = fits && Gather(item, shape.subspan(1, shape.size() - 1), numbers);
  return fits;
}

template <typename Number>
Value* Literal(Builder& b, const Values& numbers, DType dtype, Number Estimate::*field) {
  std::vector<Number> elements;
  for (const Value* number : numbers) elements.push_back((*number->estimate).*field);
  const int64_t count[] = {static_cast<int64_t>(elements.size())};
  return b.graph().AddLiteral(TensorType::Of(dtype, count), elements.data());
}

// Lowers torch.tensor.
Datum LowerTensor(CompositeCall& call) {
  Builder& b = call.b;
  if (call[0].kind == Datum::Kind::kTensor) return InvokeShared(call, {"_to_copy.out"});
  std::vector<int64_t> shape;
  for (const Datum* level = &call[0]; level != nullptr && level->kind == Datum::Kind::kList;) {
    shape.push_back(static_cast<int64_t>(level->items.size()));
    level = level->items.empty() ? nullptr : level->items.data();
  }
  Values numbers;
  if (shape.size() > kMaxRank || !Gather(call[0], shape, numbers)) {
    return call.Fail(BadModel("these lists do not form a tensor"));
  }
  DType dtype = numbers.empty() ? DType::kF32 : DType::kBool;
  bool known = true;
  for (Value* number : numbers) {
    dtype = PromoteTypes(dtype, CommonType({Operand{number, true}}));
    known = known && Operand{number}.known();
  }
  const bool real = IsFloat(dtype);
  if (!call.IsNone(1)) dtype = call.ScalarType(1);
  Value* line = nullptr;
  if (numbers.size() <= 1) {
    line = numbers.empty() ? Broadcast(b, b.Integer(0, dtype), {0}) : numbers[0];
  } else if (known) {
    line =
        real ? Literal(b, numbers, DType::kF64, &Estimate::real) : Literal(b, numbers, DType::kI64, &Estimate::integer);
  } else {
    for (Value*& number : numbers) number = Unsqueeze(b, Convert(b, number, dtype), 0);
    line = Concat(b, numbers, 0);
  }
  return Datum::Tensor(Reshape(b, Convert(b, line, dtype), Dims(shape.begin(), shape.end())));
}

#define PREHEAT_OPTIONS "dtype=None, layout=None, device=None, pin_memory=None"
#define PREHEAT_LIKE_OPTIONS PREHEAT_OPTIONS ", memory_format=None"

constexpr Definition kDefinitions[] = {
    {"tensor tensor.float tensor.int tensor.bool(data, dtype=None, device=None, requires_grad=False)", LowerTensor},
    {"as_tensor as_tensor.list as_tensor.float as_tensor.int as_tensor.bool(data, dtype=None, device=None)",
     LowerTensor, Sharing::kIfUnchanged},
    {"scalar_tensor(s, " PREHEAT_OPTIONS ")", Shared{"*.out", DTypeRule::kDefault}},
    {"zeros ones rand randn(size, " PREHEAT_OPTIONS ")", Shared{"*.out", DTypeRule::kDefault}},
    {"empty.memory_format(size, " PREHEAT_LIKE_OPTIONS ")", Shared{"*.out", DTypeRule::kDefault}},
    {"empty_strided empty_permuted(size, layout_of_axes, " PREHEAT_OPTIONS ")", "zeros(size, dtype)"},
    {"new_empty_strided(self, size, stride, " PREHEAT_OPTIONS ")", "new_zeros(self, size, dtype)"},
    {"own::filled(size, value, dtype)", Shared{"full.out"}},
    {"full(size, fill_value, " PREHEAT_OPTIONS ")",
     "filled(size, fill_value, otherwise(dtype, operator_version < 5 ? float32 : dtype(fill_value)))"},
    {"new_full(self, size, fill_value, " PREHEAT_OPTIONS ")",
     "filled(size, fill_value, otherwise(dtype, dtype(self)))"},
    {"new_zeros new_empty(self, size, " PREHEAT_OPTIONS ")", "new_full(self, size, 0, dtype)"},
    {"new_ones(self, size, " PREHEAT_OPTIONS ")", "new_full(self, size, 1, dtype)"},
    {"full_like(self, fill_value, " PREHEAT_LIKE_OPTIONS ")", Shared{"*.out"}},
    {"zeros_like empty_like(self, " PREHEAT_LIKE_OPTIONS ")", "full_like(self, 0, dtype)"},
    {"ones_like(self, " PREHEAT_LIKE_OPTIONS ")", "full_like(self, 1, dtype)"},
    {"fill.Scalar(self, value)", Shared{"*.Scalar_out"}},
    {"fill.Tensor(self, value)", Shared{"*.Tensor_out"}},
    {"zero(self)", "fill(self, 0)"},
    {"fill_diagonal(self, fill_value, wrap=False)",
     "wrap + (rank(self) != 2) ? refuse('only the plain diagonal of a matrix can be filled') :"
     "masked_fill(self, eye.m(size(self, 0), size(self, 1), bool), fill_value)"},

    {"own::range(start, end, step, dtype)", Shared{"arange.start_out"}},
    {"arange(end, " PREHEAT_OPTIONS ")", "arange.start_step(0, end, 1, dtype)"},
    {"arange.start(start, end, " PREHEAT_OPTIONS ")", "arange.start_step(start, end, 1, dtype)"},
    {"arange.start_step(start, end, step=1, " PREHEAT_OPTIONS ")",
     "range(start, end, step, otherwise(dtype, result_type(start, end, step)))"},
    // Each half is measured from its own end, so that both ends are exact.
    {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor(start, end, "
     "steps=None, " PREHEAT_OPTIONS ")",
     "t = otherwise(dtype, float32); is_whole = 1 - is_float(scalar_tensor(0, t));"
     "from = is_whole ? trunc(wide(start)) : wide(start); until = is_whole ? trunc(wide(end)) : wide(end);"
     "n = otherwise(steps, 100); i = arange(n, float64); step = (until - from) / clamp_min(wide(n - 1), 1);"
     "to(where.self(i < n // 2 | i == 0, from + i * step, until - (n - 1 - i) * step), t)"},
    {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor(start, end, steps=None, "
     "base=10.0, " PREHEAT_OPTIONS ")",
     "to(pow.Scalar(base, linspace(start, end, steps, float64)), otherwise(dtype, float32))"},
    {"fft_fftfreq(n, d=1.0, " PREHEAT_OPTIONS ")",
     "to(((arange(n, float64) + n // 2) % n - n // 2) / (n * d), otherwise(dtype, float32))"},
    {"fft_rfftfreq(n, d=1.0, " PREHEAT_OPTIONS ")",
     "to(arange(n // 2 + 1, float64) / (n * d), otherwise(dtype, float32))"},
    {"tril_indices(row, col, offset=0, " PREHEAT_OPTIONS ")",
     "to(t(nonzero(tril(ones([row, col], bool), offset))), otherwise(dtype, int64))"},
    {"triu_indices(row, col, offset=0, " PREHEAT_OPTIONS ")",
     "to(t(nonzero(triu(ones([row, col], bool), offset))), otherwise(dtype, int64))"},
    {"eye(n, " PREHEAT_OPTIONS ")", "eye.m(n, n, dtype)"},
    {"eye.m(n, m, " PREHEAT_OPTIONS ")", "to(unsqueeze(arange(n), 1) == arange(m), otherwise(dtype, float32))"},
    // Gives the positions of a window's samples, from -1 to 1. A lone sample is in the middle.
    {"own::window_positions(n, periodic)",
     "n < 2 ? zeros([n], float64) : arange(n, float64) * (2 / (n - 1 + periodic)) - 1"},
    {"hamming_window.periodic_alpha_beta(window_length, periodic, alpha, beta, " PREHEAT_OPTIONS ")",
     "window_length < 2 ? ones([window_length], dtype) :"
     "to(alpha + beta * cos(window_positions(window_length, periodic) * pi), otherwise(dtype, float32))"},
    {"hamming_window.periodic_alpha(window_length, periodic, alpha, " PREHEAT_OPTIONS ")",
     "hamming_window.periodic_alpha_beta(window_length, periodic, alpha, 0.46, dtype)"},
    {"hamming_window.periodic(window_length, periodic, " PREHEAT_OPTIONS ")",
     "hamming_window.periodic_alpha(window_length, periodic, 0.54, dtype)"},
    {"hann_window.periodic(window_length, periodic, " PREHEAT_OPTIONS ")",
     "hamming_window.periodic_alpha_beta(window_length, periodic, 0.5, 0.5, dtype)"},
    {"bartlett_window.periodic(window_length, periodic, " PREHEAT_OPTIONS ")",
     "to(1 - abs(window_positions(window_length, periodic)), otherwise(dtype, float32))"},
    {"blackman_window.periodic(window_length, periodic, " PREHEAT_OPTIONS ")",
     "x = window_positions(window_length, periodic) * pi;"
     "to(0.42 + 0.5 * cos(x) + 0.08 * cos(2 * x), otherwise(dtype, float32))"},
    {"kaiser_window.beta(window_length, periodic, beta, " PREHEAT_OPTIONS ")",
     "x = window_positions(window_length, periodic);"
     "to(i0(beta * sqrt(abs(1 - x * x))) / i0(wide(beta)), otherwise(dtype, float32))"},
    {"kaiser_window.periodic(window_length, periodic, " PREHEAT_OPTIONS ")",
     "kaiser_window.beta(window_length, periodic, 12.0, dtype)"},
    {"bartlett_window(window_length, " PREHEAT_OPTIONS ")", "bartlett_window.periodic(window_length, True, dtype)"},
    {"blackman_window(window_length, " PREHEAT_OPTIONS ")", "blackman_window.periodic(window_length, True, dtype)"},
    {"hamming_window(window_length, " PREHEAT_OPTIONS ")", "hamming_window.periodic(window_length, True, dtype)"},
    {"hann_window(window_length, " PREHEAT_OPTIONS ")", "hann_window.periodic(window_length, True, dtype)"},
    {"kaiser_window(window_length, " PREHEAT_OPTIONS ")", "kaiser_window.periodic(window_length, True, dtype)"},

    {"rand.generator(size, generator, " PREHEAT_OPTIONS ")", "rand(size, dtype)"},
    {"randn.generator(size, generator, " PREHEAT_OPTIONS ")", "randn(size, dtype)"},
    {"rand_like randn_like(self, " PREHEAT_LIKE_OPTIONS ")", Shared{"*.out"}},
    {"randint(high, size, " PREHEAT_OPTIONS ")", Shared{"*.out", DTypeRule::kIndex}},
    {"randint.low(low, high, size, " PREHEAT_OPTIONS ")", Shared{"*.low_out", DTypeRule::kIndex}},
    {"randint_like.low_dtype(self, low, high, " PREHEAT_LIKE_OPTIONS ")",
     "randint.low(low, high, size(self), otherwise(dtype, dtype(self)))"},
    {"randint_like randint_like.Tensor(self, high, " PREHEAT_LIKE_OPTIONS ")",
     "randint_like.low_dtype(self, 0, number(high), dtype)"},
    {"randperm(n, " PREHEAT_OPTIONS ")", Shared{"*.out", DTypeRule::kIndex}},
    {"uniform(self, from=0.0, to=1.0, generator=None)", "from + rand_like(self) * (to - from)"},
    {"normal_functional(self, mean=0, std=1, generator=None)", "mean + randn_like(self) * std"},
    {"normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor(mean, std=1, generator=None)",
     "mean + randn_like(mean + std) * std"},
    {"exponential(self, lambd=1, generator=None)", "neg(log1p(neg(rand_like(self)))) / lambd"},
    {"bernoulli.p bernoulli.float bernoulli.Tensor(self, p=0.5, generator=None)",
     "to(rand(size(self)) < p, dtype(self))"},
    {"bernoulli(self, generator=None)", "to(rand_like(self) < self, dtype(self))"},
    // The argmax of p / e, where e is exponentially distributed, is a sample from the distribution p.
    {"multinomial(self, num_samples, replacement=False, generator=None)",
     "replacement ? argmax(unsqueeze(self, -2) / neg(log(rand(size(select(self, -1, 0)) + [num_samples, size(self, "
     "-1)]))), -1)"
     ": topk(self / neg(log(rand_like(self))), num_samples)[1]"},
};

}  // namespace

Definitions CreationDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
