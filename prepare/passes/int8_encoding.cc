#include "prepare/passes/int8_encoding.h"

#include <cmath>

#include "kernels/common/operands.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/quantize.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/infer.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int kMaxConstantSteps = 8;

Value* FoldWithin(Graph& graph, Value* value, int steps) {  // NOLINT(misc-no-recursion)
  if (value->constant) return value;
  const Node* node = value->producer;
  if (steps == 0 || node == nullptr || !value->type.is_static() ||
      !(node->kernel->view != nullptr || node->Is(kCast) || node->Is(kQuantize) || node->Is(kDequantize))) {
    return nullptr;
  }
  Node folded = *node;
  for (Value*& input : folded.inputs) {
    if (input == nullptr) continue;
    input = FoldWithin(graph, input, steps - 1);
    if (input == nullptr) return nullptr;
  }
  return IsShallow(folded) ? graph.Fold(folded) : nullptr;
}

// Returns the element of a constant that has exactly one, and otherwise NaN.
double OnlyElement(Graph& graph, Value* value) {
  return value->type.ElementCount() == 1 ? Number(AsConstant(graph, value)).value_or(NAN) : NAN;
}

}  // namespace

Value* AsConstant(Graph& graph, Value* value) { return FoldWithin(graph, value, kMaxConstantSteps); }

bool MovesElements(const Node& node) {
  return node.Is(kReshape) || node.Is(kPermute) || node.Is(kUnsqueeze) || node.Is(kSlice) || node.Is(kSelect);
}

std::optional<Int8Encoding> EncodingOf(Graph& graph, const Node& node) {
  if (!(node.Is(kQuantize) || node.Is(kDequantize)) || !node.dynamic_words.empty()) return std::nullopt;
  const Value* real = node.Is(kQuantize) ? node.input(0) : node.output();
  const Value* numbers = node.Is(kQuantize) ? node.output() : node.input(0);
  const int64_t group_size = node.Is(kQuantize) ? node.attributes<QuantizeAttributes>().group_size
                                                : node.attributes<DequantizeAttributes>().group_size;
  if (real->type.dtype != DType::kF32 || numbers->type.dtype != DType::kI8 || group_size != 0) return std::nullopt;
  const double scale = OnlyElement(graph, node.input(quantize_input::kScale));
  const double zero_point = node.input(quantize_input::kZeroPoint) != nullptr
                                ? OnlyElement(graph, node.input(quantize_input::kZeroPoint))
                                : 0;
  // No product or quotient of three such scales leaves the range of f32.
  const bool is_sane = scale >= 0x1p-32 && scale <= 0x1p32;
  if (!is_sane || !(zero_point >= INT8_MIN && zero_point <= INT8_MAX) || zero_point != std::trunc(zero_point)) {
    return std::nullopt;
  }
  return Int8Encoding{static_cast<float>(scale), static_cast<int64_t>(zero_point)};
}

Values EncodedOperands(Builder& b, Value* x, const Int8Encoding& encoding) {
  return {x, b.Real(encoding.scale, DType::kF32),
          encoding.zero_point != 0 ? b.Integer(encoding.zero_point, DType::kI32) : nullptr};
}

bool TakeBounds(Value& numbers, const Value& replaced) {
  TensorType declared = replaced.type;
  declared.dtype = numbers.type.dtype;
  return !replaced.pinned || Declare(numbers, declared).ok();
}

std::optional<Int8Source> SourceOf(Graph& graph, const Value* real) {
  const Node* node = real->producer;
  if (node == nullptr || !node->Is(kDequantize)) return std::nullopt;
  const std::optional<Int8Encoding> encoding = EncodingOf(graph, *node);
  if (!encoding) return std::nullopt;
  return Int8Source{node->input(0), *encoding};
}

}  // namespace preheat
