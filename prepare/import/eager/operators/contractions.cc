// Products of matrices, and sums of products over named axes.
#include <algorithm>
#include <cctype>

#include "kernels/portable/complex.h"
#include "kernels/portable/matmul.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/movement.h"

namespace preheat::eager {
namespace {

bool Has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

// Returns those of `labels` that occur in `others`, or those that do not, as the last argument chooses.
std::string Among(std::string_view labels, std::string_view others, bool wanted = true) {
  std::string kept;
  std::copy_if(labels.begin(), labels.end(), std::back_inserter(kept),
               [&](char c) { return Has(others, c) == wanted; });
  return kept;
}

// A tensor with a label for each axis.
struct Labelled {
  Axes AxesOf(std::string_view wanted) const {
    Axes axes;
    for (const char label : wanted) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }
  Dims SizesOf(Builder& b, std::string_view wanted) const {
    Dims sizes;
    for (const int64_t axis : AxesOf(wanted)) sizes.push_back(SizeOf(b, x, axis));
    return sizes;
  }
  void SumAllBut(Builder& b, std::string_view kept) {
    const Axes axes = AxesOf(Among(labels, kept, false));
    if (!axes.empty()) x = Reduce(b, ReduceOp::kSum, x, axes, false);
    labels = Among(labels, kept);
  }
  // Permutes and reshapes the tensor to [batch..., rows, columns].
  Value* AsMatrices(Builder& b, const std::string& batch, const std::string& rows, const std::string& columns) const {
    Dims sizes = SizesOf(b, batch);
    for (const std::string* merged : {&rows, &columns}) {
      Dim count = 1;
      for (const Dim& size : SizesOf(b, *merged)) count = Compute(b, BinaryOp::kMultiply, count, size);
      sizes.push_back(count);
    }
    return Reshape(b, Permute(b, x, AxesOf(batch + rows + columns)), sizes);
  }

  Value* x;
  std::string labels;
};

// Multiplies two labelled tensors, and sums over all labels that are not in `kept`.
Labelled Contract(Builder& b, Labelled left, Labelled right, const std::string& kept) {
  // An axis of size 1 broadcasts, so it is no part of the inner product.
  for (Labelled* side : {&left, &right}) {
    const Labelled& other = side == &left ? right : left;
    std::string needed = kept;
    for (const char label : Among(side->labels, other.labels)) {
      if (!side->SizesOf(b, {&label, 1})[0].Is(1)) needed += label;
    }
    side->SumAllBut(b, needed);
  }
  left.SumAllBut(b, kept + right.labels);
  const std::string shared = Among(left.labels, right.labels);
  const std::string batch = Among(shared, kept);
  const std::string inner = Among(shared, kept, false);
  const std::string rows = Among(left.labels, shared, false);
  const std::string columns = Among(right.labels, shared, false);
  Value* matrices = left.AsMatrices(b, batch, rows, inner);
  Value* product = b.Add(kMatMul, {matrices, right.AsMatrices(b, batch, inner, columns)}, MatMulAttributes{});
  Dims sizes = ShapeOf(b, product);
  sizes.resize(batch.size());
  for (const Dims& more : {left.SizesOf(b, rows), right.SizesOf(b, columns)}) {
    sizes.insert(sizes.end(), more.begin(), more.end());
  }
  return {Reshape(b, product, sizes), batch + rows + columns};
}

// Returns made-up labels for the axes that "..." stands for, numbered from the last axis.
std::string Dots(size_t count) {
  std::string labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

bool AreLetters(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; });
}

// Replaces "..." in an einsum term by labels. Returns nullopt unless all other characters are letters.
std::optional<std::string> Spelled(std::string term, size_t dots) {
  const size_t at = term.find("...");
  if (at != std::string::npos) term.erase(at, 3);
  if (!AreLetters(term)) return std::nullopt;
  return at != std::string::npos ? term.insert(at, Dots(dots)) : term;
}

// Takes the diagonal wherever an operand has the same label on two axes.
void TakeDiagonals(CompositeCall& call, Labelled& operand) {
  for (size_t first = 0; first < operand.labels.size();) {
    const char label = operand.labels[first];
    const size_t second = operand.labels.find(label, first + 1);
    if (second == std::string::npos) {
      ++first;
      continue;
    }
    const Datum axes = call.Integers({static_cast<int64_t>(first), static_cast<int64_t>(second)});
    operand.x = call.TensorFrom("diagonal(x, 0, axes[0], axes[1])", {{"x", Datum::Tensor(operand.x)}, {"axes", axes}});
    operand.labels.erase(second, 1).erase(first, 1).push_back(label);
  }
}

Datum LowerEinsum(CompositeCall& call) {
  Builder& b = call.b;
  std::string equation = call.String(0);
  const Error malformed = BadModel("the equation {} does not fit its operands", Quote(equation));
  equation.erase(std::remove(equation.begin(), equation.end(), ' '), equation.end());
  const size_t arrow = equation.find("->");
  std::string inputs = equation.substr(0, arrow) + ",";
  std::vector<Labelled> operands;
  std::string all;
  size_t most_dots = 0;
  for (Value* x : RequiredTensors(call, 1)) {
    const size_t comma = inputs.find(',');
    const auto rank = static_cast<size_t>(x->type.rank);
    if (comma > rank + 3) return call.Fail(malformed);
    const size_t dots = inputs.find("...") < comma ? rank + 3 - comma : 0;
    const std::optional<std::string> labels = Spelled(inputs.substr(0, comma), dots);
    if (!labels || labels->size() != rank) return call.Fail(malformed);
    most_dots = std::max(most_dots, dots);
    all += *labels;
    TakeDiagonals(call, operands.emplace_back(Labelled{x, *labels}));
    inputs.erase(0, comma + 1);
  }
  std::string implied = "...";
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::count(all.begin(), all.end(), label) == 1) implied += label;
  }
  const std::optional<std::string> output =
      Spelled(arrow != std::string::npos ? equation.substr(arrow + 2) : implied, most_dots);
  if (!inputs.empty() || !output || Among(*output, all) != *output) return call.Fail(malformed);

  Labelled result = operands[0];
  for (size_t i = 1; b.ok() && i < operands.size(); ++i) {
    std::string kept = *output;
    for (size_t later = i + 1; later < operands.size(); ++later)
      kept = Among(kept, operands[later].labels, false) + operands[later].labels;
    result = Contract(b, result, operands[i], kept);
  }
  // As with `sum`, the sums of integers are i64.
  const bool sums = result.labels.size() > output->size();
  if (sums && !IsFloat(PartType(result.x->type.dtype))) result.x = Cast(b, result.x, DType::kI64);
  result.SumAllBut(b, *output);
  return Datum::Tensor(Permute(b, result.x, result.AxesOf(*output)));
}

Datum LowerTensorDot(CompositeCall& call) {
  Labelled left{call.Tensor(0), Dots(call.Tensor(0)->type.rank)};
  Labelled right{call.Tensor(1), {}};
  for (int axis = 0; axis < right.x->type.rank; ++axis) right.labels += static_cast<char>('a' + axis);
  const Axes ours = call.Ints(2);
  const Axes theirs = call.Ints(3);
  if (ours.size() != theirs.size() || ours.size() > std::min(left.labels.size(), right.labels.size())) {
    return call.Fail(BadModel("{} axes cannot be paired with {}", ours.size(), theirs.size()));
  }
  for (size_t i = 0; i < ours.size(); ++i) {
    right.labels[NormalizeAxis(call.b, theirs[i], right.x->type.rank)] =
        left.labels[NormalizeAxis(call.b, ours[i], left.x->type.rank)];
  }
  const std::string kept = Among(left.labels, right.labels, false) + Among(right.labels, left.labels, false);
  return Datum::Tensor(Contract(call.b, left, right, kept).x);
}

constexpr Definition kDefinitions[] = {
    {"mm bmm mv dot own::product(self, other)", Shared{"matmul.out"}},
    // Only a right operand is packed ahead of time, so a weight in front of a batch moves there, as it does in PyTorch.
    {"matmul linalg_matmul(self, other)",
     "is_constant(self) & rank(self) == 2 & rank(other) > 2 ? mT(product(mT(other), mT(self))) : product(self, other)"},
    {"_int_mm(self, mat2)", "mm(to(self, int32), to(mat2, int32))"},
    {"mm.dtype bmm.dtype(self, mat2, out_dtype)", "matmul(to(self, out_dtype), to(mat2, out_dtype))"},
    {"addmm addmv baddbmm(self, left, right, beta=1, alpha=1)", Shared{"*.out"}},
    {"addbmm(self, batch1, batch2, beta=1, alpha=1)",
     "addmm(self, flatten(transpose(batch1, 0, 1), 1), flatten(batch2, 0, 1), beta, alpha)"},
    {"addr(self, vec1, vec2, beta=1, alpha=1)", "addmm(self, unsqueeze(vec1, 1), unsqueeze(vec2, 0), beta, alpha)"},
    {"linear(input, weight, bias=None)", Shared{"*.out"}},
    {"bilinear(input1, input2, weight, bias=None)",
     "y = einsum('...i,oij,...j->...o', [input1, weight, input2]); bias ? y + bias : y"},
    // Only nn.Bilinear decomposes into this operator.
    {"_trilinear(i1, i2, i3, expand1, expand2, expand3, sumdim, unroll_dim=1)",
     "same_items(expand1 + expand2 + expand3 + sumdim, [1, 3, 0, 1, 2, 2, 3]) ? bilinear(i1, i3, i2) :"
     "refuse('only the axes of a bilinear layer are supported')"},
    {"_weight_int8pack_mm(self, mat2, scales)", "linear(self, to(mat2, dtype(self)) * unsqueeze(scales, 1))"},
    // Multiplies the rows of `self` up to each of `offs` by that group's matrix, as for the experts of a mixture.
    {"_grouped_mm(self, mat2, offs=None, bias=None, out_dtype=None)",
     "bias ? refuse('a bias is not supported') : offs == None ? matmul(self, mat2) :"
     "rank(self) != 2 | rank(mat2) != 3 ? refuse('only the rows of the first matrix can be grouped') : ("
     "  ends = constant_pad_nd(offs, [1, 0]); y = new_zeros(self, [size(self, 0), size(mat2, 2)]);"
     "  loop(k, size(mat2, 0), y, ("
     "    start = number(select(ends, 0, k)); stop = number(select(ends, 0, k + 1));"
     "    slice_scatter(y, matmul(slice(self, 0, start, stop), select(mat2, 0, k)), 0, start, stop))))"},
    {"linalg_multi_dot chain_matmul(tensors)", "y = None; loop(x, tensors, y, y ? matmul(y, x) : x)"},
    {"kron(self, other)",
     "n = rank(self) > rank(other) ? rank(self) : rank(other);"
     "a = repeated(1, n - rank(self)) + size(self); b = repeated(1, n - rank(other)) + size(other); p = []; q = [];"
     "both = [];"
     "r = loop(d, upto(n), [p, q, both], [p + [a[d], 1], q + [1, b[d]], both + [a[d] * b[d]]]);"
     "reshape(reshape(self, r[0]) * reshape(other, r[1]), r[2])"},
    {"linalg_vander(x, N=None)",
     "pow(unsqueeze(is_float(x) ? x : to(x, int64), -1), arange(otherwise(N, size(atleast_1d(x), -1))))"},
    {"vander(x, N=None, increasing=False)", "y = linalg_vander(x, N); increasing ? y : flip(y, [-1])"},
    {"outer ger(self, vec2)", "unsqueeze(self, 1) * vec2"},
    {"inner(self, other)", "rank(self) * rank(other) ? tensordot(self, other, [-1], [-1]) : self * other"},
    {"linalg_vecdot(x, y, dim=-1)", "sum.dim_IntList(conj(x) * y, [dim])"},
    {"vdot(self, other)", "dot(conj(self), other)"},
    {"linalg_cross(self, other, dim=-1)",
     "roll(self * roll(other, [-1], [dim]) - roll(self, [-1], [dim]) * other, [-1], [dim])"},
    {"cross(self, other, dim=None)",
     "linalg_cross(self, other, dim != None ? dim : same_size(size(self, 0), 3) ? 0 :"
     "  same_size(size(self, 1), 3) ? 1 : same_size(size(self, 2), 3) ? 2 : refuse('cross needs its axis'))"},
    {"einsum(equation, tensors, path=None)", LowerEinsum},
    {"tensordot(self, other, dims_self, dims_other)", LowerTensorDot},
};

}  // namespace

Definitions ContractionDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
