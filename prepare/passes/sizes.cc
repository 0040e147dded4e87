#include "prepare/passes/sizes.h"

#include <algorithm>
#include <iterator>

#include "kernels/common/operands.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/positions.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/views.h"
#include "prepare/graph/ops.h"

namespace preheat {
namespace {

// These limits keep the work for each value small, whatever a file holds.
constexpr int kMaxProductDepth = 4;
constexpr size_t kMaxUnknowns = 8;

// Returns the size that the operands broadcast to along `axis`, counted from the end, if that is certain.
std::optional<Size> BroadcastAxis(const std::vector<Sizes>& operands, size_t axis) {
  Size result;
  bool certain = true;
  for (const Sizes& operand : operands) {
    if (operand.size() <= axis) continue;
    const Size& size = operand.rbegin()[static_cast<std::ptrdiff_t>(axis)];
    if (size.Is(1)) continue;
    if (size.known()) return size;
    certain = certain && (result.Is(1) || result == size);
    result = size;
  }
  return certain ? std::optional(result) : std::nullopt;
}

}  // namespace

Size operator*(const Size& a, const Size& b) {
  Size product{SaturatingMultiply(a.factor, b.factor)};
  if (product.factor == 0) return product;
  std::merge(a.unknowns.begin(), a.unknowns.end(), b.unknowns.begin(), b.unknowns.end(),
             std::back_inserter(product.unknowns));
  return product;
}

Size Product(Span<const Size> sizes) {
  Size product;
  for (const Size& size : sizes) product = product * size;
  return product;
}

std::optional<Size> Quotient(const Size& dividend, const Size& divisor) {
  const std::vector<Unknown>& above = dividend.unknowns;
  const std::vector<Unknown>& below = divisor.unknowns;
  if (divisor.factor <= 0 || dividend.factor % divisor.factor != 0 ||
      !std::includes(above.begin(), above.end(), below.begin(), below.end())) {
    return std::nullopt;
  }
  Size quotient{dividend.factor / divisor.factor};
  std::set_difference(above.begin(), above.end(), below.begin(), below.end(), std::back_inserter(quotient.unknowns));
  return quotient;
}

std::optional<Sizes> BroadcastSizes(const std::vector<Sizes>& operands) {
  size_t rank = 0;
  for (const Sizes& operand : operands) rank = std::max(rank, operand.size());
  Sizes sizes;
  for (size_t axis = rank; axis-- > 0;) {
    const std::optional<Size> size = BroadcastAxis(operands, axis);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

const Sizes& SizeFacts::Of(Value* value) {
  const Sizes*& stored = sizes_[value];
  if (stored != nullptr) return *stored;
  const TensorType& type = value->type;
  Known known = type.is_static() ? Known() : value->producer == nullptr ? OfParameter(value) : Derive(*value->producer);
  known.resize(type.rank);
  Sizes sizes;
  sizes.reserve(type.rank);
  for (int axis = 0; axis < type.rank; ++axis) {
    const std::optional<Size>& size = known[axis];
    const bool usable = size && IsSize(size->factor) && size->unknowns.size() <= kMaxUnknowns;
    sizes.push_back(type.is_static() ? Size{type.sizes[axis]} : usable ? *size : Size{1, {{value, axis}}});
  }
  stored = &*distinct_sizes_.insert(std::move(sizes)).first;
  return *stored;
}

// Returns the sizes that a method's input has by the rules of its port. The first axis that is seen with a rule stands
// for all others with that rule, and for the multiples of its symbol if it is the symbol itself.
SizeFacts::Known SizeFacts::OfParameter(Value* parameter) {
  Known sizes;
  for (const AxisRule& rule : parameter->axes) {
    const auto symbol = sizes_by_rule_.find({rule.symbol, 1, 0});
    if (rule.symbol == AxisRule::kFixed) {
      sizes.emplace_back(Size{rule.offset});
      continue;
    }
    const Size size = rule.offset == 0 && symbol != sizes_by_rule_.end()
                          ? Size{rule.factor} * symbol->second
                          : Size{1, {{parameter, static_cast<int>(sizes.size())}}};
    sizes.emplace_back(sizes_by_rule_.insert({{rule.symbol, rule.factor, rule.offset}, size}).first->second);
  }
  return sizes;
}

// Returns the size that a scalar holds. It gives nothing if that depends on data, since it could be a reshape's -1.
std::optional<Size> SizeFacts::OfScalar(Value* scalar, int depth) {
  if (const Node* size = Producer(scalar, kSize)) return Of(size->input(0), size->attributes<AxisAttributes>().axis);
  if (!scalar->estimate || scalar->estimate->integer < 0) return std::nullopt;
  if (scalar->estimate->exact) return Size{scalar->estimate->integer};
  const Node* binary = Producer(scalar, kBinary);
  if (binary != nullptr && binary->attributes<BinaryAttributes>().op == BinaryOp::kMultiply && depth > 0) {
    const std::optional<Size> left = OfScalar(binary->input(0), depth - 1);
    const std::optional<Size> right = OfScalar(binary->input(1), depth - 1);
    if (left && right) return *left * *right;
  }
  return Size{1, {{scalar, Unknown::kScalar}}};
}

// Returns the sizes that the attributes of a reshape or a broadcast list, including any -1.
SizeFacts::Known SizeFacts::OfAttribute(const Node& node) {
  const Dynamic<ReshapeAttributes> attributes(node);
  Known sizes;
  for (const Dim& dim : attributes.Get(attributes.sizes)) {
    sizes.push_back(dim.known() ? Size{dim.estimate} : OfScalar(dim.value, kMaxProductDepth));
  }
  return sizes;
}

SizeFacts::Known SizeFacts::OfReshape(const Node& node) {
  Known sizes = OfAttribute(node);
  const auto inferred = std::find(sizes.begin(), sizes.end(), Size{-1});
  if (inferred == sizes.end()) return sizes;
  *inferred = Size{1};
  std::optional<Size> rest = Product(Of(node.input(0)));
  for (const std::optional<Size>& size : sizes) rest = rest && size ? Quotient(*rest, *size) : std::nullopt;
  *inferred = rest;
  return sizes;
}

SizeFacts::Known SizeFacts::OfBroadcast(const Node& node) {
  Known sizes = OfAttribute(node);
  const Sizes& input = Of(node.input(0));
  for (size_t axis = 0; axis < input.size(); ++axis) {
    std::optional<Size>& size = sizes[sizes.size() - input.size() + axis];
    if (size == Size{-1}) size = input[axis];
  }
  return sizes;
}

SizeFacts::Known SizeFacts::OfView(const Node& node) {
  if (node.Is(kReshape)) return OfReshape(node);
  if (node.Is(kBroadcast)) return OfBroadcast(node);
  const Sizes& input = Of(node.input(0));
  Known sizes(input.begin(), input.end());
  const int64_t axis = node.attributes<AxisAttributes>().axis;
  if (node.Is(kPermute)) {
    const IntList axes = node.attributes<PermuteAttributes>().axes;
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = input[axes.items[i]];
  } else if (node.Is(kUnsqueeze)) {
    sizes.insert(sizes.begin() + axis, Size{1});
  } else if (node.Is(kSelect)) {
    sizes.erase(sizes.begin() + axis);
  } else if (node.Is(kSlice)) {
    const bool fixed = node.dynamic_words.empty() && input[axis].Is(node.input(0)->type.sizes[axis]);
    sizes[axis] = fixed && !node.output()->pinned ? std::optional(Size{node.output()->type.sizes[axis]}) : std::nullopt;
  } else {
    sizes.clear();
  }
  return sizes;
}

// Returns the sizes that the operands broadcast to, along all axes of the result but the last `skipped_axes`.
SizeFacts::Known SizeFacts::OfOperands(const Values& operands, int rank, int skipped_axes) {
  std::vector<Sizes> shapes;
  for (Value* operand : operands) shapes.push_back(Of(operand));
  Known sizes;
  for (int axis = rank - 1; axis >= skipped_axes; --axis) sizes.push_back(BroadcastAxis(shapes, axis));
  return sizes;
}

// Derives the sizes of a node's result. The list may be shorter than the rank, and the missing sizes are unknown.
SizeFacts::Known SizeFacts::Derive(const Node& node) {
  const int rank = node.output()->type.rank;
  Value* x = node.input(0);
  if (node.kernel->view != nullptr) return OfView(node);
  if (node.kernel->elementwise) return OfOperands(node.inputs, rank, 0);
  if (node.Is(kIota)) {
    const Dynamic<IotaAttributes> iota(node);
    const Dim stop = iota.Get(iota.stop);
    const bool counts = iota.Get(iota.start).Is(0) && iota.Get(iota.step).Is(1) && !stop.known();
    return {counts ? OfScalar(stop.value, kMaxProductDepth) : std::nullopt};
  }
  if (node.Is(kMatMul)) {
    Known sizes = OfOperands({x, node.input(1)}, rank, 2);
    sizes.insert(sizes.end(), {Of(x, -2), Of(node.input(1), -1)});
    return sizes;
  }
  if (node.Is(kGather) && node.dynamic_words.empty()) {
    const auto [axis, per_element, allow_negative] = node.attributes<Indexing>();
    const Values indices(node.inputs.begin() + 1, node.inputs.end());
    if (per_element != 0) return OfOperands(indices, rank, 0);
    const auto count = static_cast<int>(indices.size());
    Known sizes = OfOperands(indices, rank - x->type.rank + count, 0);
    sizes.insert(sizes.begin(), Of(x).begin(), Of(x).begin() + axis);
    sizes.insert(sizes.end(), Of(x).begin() + axis + count, Of(x).end());
    return sizes;
  }
  if (node.Is(kConv) || node.Is(kPool)) {
    Known sizes(rank);
    sizes.front() = Of(x, 0);
    sizes.back() = node.Is(kConv) ? Of(node.input(1), 0) : Of(x, -1);
    return sizes;
  }
  if (node.Is(kReduce)) {
    const auto reduce = node.attributes<ReduceAttributes>();
    Known sizes;
    for (int axis = 0; axis < x->type.rank; ++axis) {
      const bool reduced = (reduce.axes >> axis & 1) != 0;
      if (!reduced || reduce.keep_axes != 0) sizes.emplace_back(reduced ? Size{1} : Of(x, axis));
    }
    return sizes;
  }
  if (!node.Is(kSoftmax) && !node.Is(kNormalize) && !node.Is(kAttention) && !node.Is(kConcat)) return {};
  Known sizes(Of(x).begin(), Of(x).end());
  if (node.Is(kAttention)) sizes.back() = Of(node.input(attention_input::kValues), -1);
  if (node.Is(kConcat)) sizes[node.attributes<AxisAttributes>().axis].reset();
  return sizes;
}

}  // namespace preheat
