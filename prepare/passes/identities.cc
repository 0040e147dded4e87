#include "prepare/passes/identities.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable/concat.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

// Returns x if `value` is a binary operation on x and its neutral element, such as x * 1.
Value* NeutralOperation(const Value* value) {
  const DType dtype = value->type.dtype;
  if (dtype == DType::kBool) {
    for (const auto& [x, y] : EitherOrder(value, BinaryOp::kAnd)) {
      if (Number(y) == 1) return x;
    }
    return nullptr;
  }
  for (const BinaryOp op : {BinaryOp::kMultiply, BinaryOp::kDivide}) {
    if (const WithNumber found = NumberOperand(value, op); found.number == 1) return found.x;
  }
  // For floats only x - 0 qualifies, since x + 0 turns -0 into 0.
  const WithNumber found = NumberOperand(value, IsFloat(dtype) ? BinaryOp::kSubtract : BinaryOp::kAdd);
  return found.number == 0 && !std::signbit(found.number) ? found.x : nullptr;
}

bool PadsNothing(const Node& node) {
  const auto pad = node.attributes<PadAttributes>();
  const auto zeros = [](const IntList& list) {
    return std::count(list.items, list.items + list.count, 0) == list.count;
  };
  return zeros(pad.before) && zeros(pad.after);
}

bool SlicesAll(Rewriter& b, const Node& node) {
  const auto slice = node.attributes<SliceAttributes>();
  const Size size = b.sizes.Of(node.input(0), slice.axis);
  return slice.start == 0 && slice.step == 1 && slice.stop >= (size.known() ? size.factor : kMaxBytes);
}

bool ChangesNothing(Rewriter& b, const Node& node) {
  if (node.Is(kReshape) || node.Is(kBroadcast)) return b.sizes.Of(node.input(0)) == b.sizes.Of(node.output());
  if (!node.dynamic_words.empty()) return false;
  if (node.Is(kPermute)) {
    const Axes axes = AxesOf(node);
    return std::is_sorted(axes.begin(), axes.end());
  }
  if (node.Is(kUnary)) {
    const auto unary = node.attributes<UnaryAttributes>();
    return unary.op == UnaryOp::kIdentity ||
           (unary.op == UnaryOp::kClamp && unary.alpha == -INFINITY && unary.beta == INFINITY);
  }
  return (node.Is(kPad) && PadsNothing(node)) || (node.Is(kSlice) && SlicesAll(b, node)) ||
         (node.Is(kCast) && node.input(0)->type.dtype == node.output()->type.dtype);
}

// Whether `to` holds every number of `from`, so that a further cast gives what it would give directly.
bool IsExact(DType from, DType to) {
  if (!IsReal(from) || !IsReal(to)) return false;
  if (from == DType::kBool) return true;
  if (IsFloat(from)) return IsFloat(to) && ElementBytes(to) > ElementBytes(from);
  return to == DType::kI64 && from != DType::kU64;
}

}  // namespace

Value* DropIdentity(Rewriter& b, Node& node) {
  if (node.Is(kBinary)) return NeutralOperation(node.output());
  return ChangesNothing(b, node) ? node.input(0) : nullptr;
}

Value* MergeCasts(Rewriter& b, Node& node) {
  const Node* first = node.Is(kCast) ? Producer(node.input(0), kCast) : nullptr;
  if (first == nullptr || !IsExact(first->input(0)->type.dtype, first->output()->type.dtype)) return nullptr;
  return Cast(b, first->input(0), node.output()->type.dtype);
}

Value* MergeClamps(Rewriter& b, Node& node) {
  Value* inner = UnaryOperand(node.output(), UnaryOp::kClamp);
  Value* x = UnaryOperand(inner, UnaryOp::kClamp);
  if (x == nullptr || !IsFloat(x->type.dtype)) return nullptr;
  const auto first = inner->producer->attributes<UnaryAttributes>();
  const auto second = node.attributes<UnaryAttributes>();
  const double low = std::max(first.alpha, second.alpha);
  const double high = std::min(first.beta, second.beta);
  const bool overlap = first.alpha <= first.beta && second.alpha <= second.beta && low <= high;
  return overlap ? Unary(b, UnaryOp::kClamp, x, low, high) : nullptr;
}

Value* MergeConcats(Rewriter& b, Node& node) {
  if (!node.Is(kConcat)) return nullptr;
  const int64_t axis = node.attributes<AxisAttributes>().axis;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* inner = ExclusiveProducer(node.input(i), kConcat);
    if (inner == nullptr || inner->attributes<AxisAttributes>().axis != axis ||
        node.inputs.size() - 1 + inner->inputs.size() > kMaxInputs) {
      continue;
    }
    Values parts = node.inputs;
    parts.insert(parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(i)), inner->inputs.begin(),
                 inner->inputs.end());
    return Concat(b, parts, axis);
  }
  return nullptr;
}

Value* ForwardSize(Rewriter& b, Node& node) {
  if (!node.Is(kSize) || !node.output()->estimate) return nullptr;
  const Size size = b.sizes.Of(node.input(0), node.attributes<AxisAttributes>().axis);
  Value* equal = nullptr;
  if (size.known()) {
    equal = b.Integer(size.factor);
  } else if (size.factor == 1 && size.unknowns.size() == 1) {
    const auto [origin, axis] = size.unknowns[0];
    const bool erased = origin->producer != nullptr && origin->producer->parent == nullptr;
    if (erased || origin == node.input(0)) return nullptr;
    equal = axis == Unknown::kScalar ? origin : b.Scalar(SizeOf(b, origin, axis));
  }
  // The replacement must have the same estimate, since the bounds of later values were derived from it.
  const bool same_bound =
      equal != nullptr && equal->estimate && equal->estimate->integer == node.output()->estimate->integer;
  return same_bound ? equal : nullptr;
}

Value* ResolveBindings(Rewriter& b, Node& node) {
  if (node.dynamic_words.empty()) return nullptr;
  auto words = node.attribute_words;
  std::vector<Binding> bindings;
  for (size_t i = 0; i < node.dynamic_words.size(); ++i) {
    const Dim dim = Dim::Of(node.inputs[node.operand_count() + i]);
    if (dim.known()) {
      words[node.dynamic_words[i]] = dim.estimate;
    } else {
      bindings.push_back({node.dynamic_words[i], dim.value});
    }
  }
  if (bindings.size() == node.dynamic_words.size()) return nullptr;
  const Values operands(node.inputs.begin(),
                        node.inputs.end() - static_cast<std::ptrdiff_t>(node.dynamic_words.size()));
  return b.AddNode(*node.kernel, operands, words, bindings)[0];
}

}  // namespace preheat
