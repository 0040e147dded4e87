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
    {"linspace(start, end, steps=None, " PREHEAT_OPTIONS ")",
     "n = otherwise(steps, 100); i = arange(n, float64); step = (end - start) / (n > 1 ? n - 1 : 1);"
     "to(where.self(i * 2 < n, start + i * step, end - (n - 1 - i) * step), otherwise(dtype, float32))"},
    {"logspace(start, end, steps=None, base=10.0, " PREHEAT_OPTIONS ")",
     "to(pow.Scalar(base, linspace(start, end, steps, float64)), otherwise(dtype, float32))"},
    {"eye(n, " PREHEAT_OPTIONS ")", "eye.m(n, n, dtype)"},
    {"eye.m(n, m, " PREHEAT_OPTIONS ")", "to(unsqueeze(arange(n), 1) == arange(m), otherwise(dtype, float32))"},
    {"own::raised_cosine(n, periodic, alpha, beta, dtype)",
     "n < 2 ? ones([n], dtype) :"
     "to(alpha - beta * cos(arange(n, float64) * (6.283185307179586 / (n - 1 + periodic))), otherwise(dtype, "
     "float32))"},
    {"hann_window(window_length, " PREHEAT_OPTIONS ")", "raised_cosine(window_length, True, 0.5, 0.5, dtype)"},
    {"hann_window.periodic(window_length, periodic, " PREHEAT_OPTIONS ")",
     "raised_cosine(window_length, periodic, 0.5, 0.5, dtype)"},
    {"hamming_window(window_length, " PREHEAT_OPTIONS ")", "raised_cosine(window_length, True, 0.54, 0.46, dtype)"},
    {"hamming_window.periodic(window_length, periodic, " PREHEAT_OPTIONS ")",
     "raised_cosine(window_length, periodic, 0.54, 0.46, dtype)"},

    {"rand.generator(size, generator, " PREHEAT_OPTIONS ")", "rand(size, dtype)"},
    {"randn.generator(size, generator, " PREHEAT_OPTIONS ")", "randn(size, dtype)"},
    {"rand_like randn_like(self, " PREHEAT_LIKE_OPTIONS ")", Shared{"*.out"}},
    {"randint(high, size, " PREHEAT_OPTIONS ")", Shared{"*.out", DTypeRule::kIndex}},
    {"randint.low(low, high, size, " PREHEAT_OPTIONS ")", Shared{"*.low_out", DTypeRule::kIndex}},
    {"randperm(n, " PREHEAT_OPTIONS ")", Shared{"*.out", DTypeRule::kIndex}},
    {"uniform(self, from=0.0, to=1.0, generator=None)", "from + rand_like(self) * (to - from)"},
    {"bernoulli(self, generator=None)", "to(rand_like(self) < self, dtype(self))"},
    // The argmax of p / e, where e is exponentially distributed, is a sample from the distribution p.
    {"multinomial(self, num_samples, replacement=False, generator=None)",
     "replacement ? argmax(unsqueeze(self, -2) / neg(log(rand(size(select(self, -1, 0)) + [num_samples, size(self, "
     "-1)]))), -1)"
     ": topk(self / neg(log(rand_like(self))), num_samples)[1]"},
};

}  // namespace

Definitions CreationDefinitions() { return kDefinitions; }

}  // namespace preheat::eager
