#include "prepare/passes/use_signed_bytes.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/common/operands.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/quantize.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/int8_encoding.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int64_t kShift = 128;
constexpr int kMaxViews = 16;

// The zero points of a quantize or dequantize node, less kShift. Null unless they are constant integers.
Value* ShiftedZeroPoints(Builder& b, const Node& node) {
  Value* given = node.input(quantize_input::kZeroPoint);
  if (given == nullptr) return b.Integer(-kShift, DType::kI32);
  given = AsConstant(b.graph(), given);
  if (given == nullptr || !IsInteger(given->type.dtype)) return nullptr;
  const std::optional<std::vector<double>> elements = Elements(given);
  if (!elements || !std::all_of(elements->begin(), elements->end(), [](double x) { return x >= 0 && x <= UINT8_MAX; }))
    return nullptr;
  std::vector<int32_t> shifted;
  for (const double element : *elements) shifted.push_back(static_cast<int32_t>(element - kShift));
  return b.graph().AddLiteral(TensorType::Of(DType::kI32, given->type.shape()), shifted.data());
}

Value* Converted(Builder& b, Value* bytes) {
  Value* flipped = Binary(b, BinaryOp::kXor, bytes, b.Integer(kShift, DType::kU8));
  if (!bytes->constant) return Cast(b, flipped, DType::kI8);
  return FoldNewNode(b, Cast(b, FoldNewNode(b, flipped), DType::kI8));
}

bool FeedsGemm(const Value& value, int views = kMaxViews) {  // NOLINT(misc-no-recursion)
  return std::any_of(value.users.begin(), value.users.end(), [&](const Node* user) {
    return user->Is(kConv) || user->Is(kMatMul) ||
           (views > 0 && MovesElements(*user) && FeedsGemm(*user->output(), views - 1));
  });
}

class Converter {
 public:
  explicit Converter(Graph& graph) : graph_(graph) {}

  void Visit(Node& node) {
    if (node.Is(kDequantize)) return Rewrite(node);
    if (node.outputs.size() != 1 || node.output()->type.dtype != DType::kU8) return;
    Builder b(graph_, node);
    Value* twin = AddTwin(b, node);
    if (twin == nullptr || !b.ok()) return;
    maybe_unused_.push_back(twin->producer);
    if (TakeBounds(*twin, *node.output())) twins_[node.output()] = twin;
  }

  // Erases the nodes that nothing reads now: some of the new ones, and most of those that they stand for.
  void CleanUp() {
    for (Node* node : maybe_unused_) {
      if (node->parent != nullptr) Graph::EraseIfUnused(*node);
    }
  }

 private:
  Value* TwinOf(const Value* value) const {
    const auto found = twins_.find(value);
    return found != twins_.end() ? found->second : nullptr;
  }

  // Adds the node of i8 that stands for one of u8, or returns null.
  Value* AddTwin(Builder& b, const Node& node) const {
    if (node.Is(kQuantize) && node.dynamic_words.empty()) {
      const auto to = node.attributes<QuantizeAttributes>();
      Value* zero_points = ShiftedZeroPoints(b, node);
      if (zero_points == nullptr) return nullptr;
      return b.Add(kQuantize, {node.input(0), node.input(1), zero_points},
                   QuantizeAttributes{DType::kI8, to.min - kShift, to.max - kShift, to.group_size});
    }
    if (!MovesElements(node) && !node.Is(kConcat)) return nullptr;
    Values operands;
    for (size_t i = 0; i < node.operand_count(); ++i) operands.push_back(TwinOf(node.input(i)));
    return std::count(operands.begin(), operands.end(), nullptr) == 0 ? b.AddLike(node, operands)[0] : nullptr;
  }

  void Rewrite(Node& dequantize) {
    Value* bytes = dequantize.input(0);
    const auto stored = dequantize.attributes<DequantizeAttributes>();
    if (bytes->type.dtype != DType::kU8 || stored.packed_bits != 0 || stored.group_size != 0) return;
    Value* twin = TwinOf(bytes);
    if (Value* constant = AsConstant(graph_, bytes)) bytes = constant;
    Builder b(graph_, dequantize);
    Value* zero_points = ShiftedZeroPoints(b, dequantize);
    if (zero_points == nullptr || (twin == nullptr && !bytes->constant && !FeedsGemm(*dequantize.output()))) return;
    Value* real =
        b.AddLike(dequantize, {twin != nullptr ? twin : Converted(b, bytes), dequantize.input(1), zero_points})[0];
    if (!b.ok()) return;
    Graph::Replace(*dequantize.output(), *real);
    maybe_unused_.push_back(&dequantize);
  }

  Graph& graph_;
  std::unordered_map<const Value*, Value*> twins_;  // From a value of u8 to one of i8 that is 128 less.
  std::vector<Node*> maybe_unused_;
};

}  // namespace

Error UseSignedBytes(Graph& graph, Method& method) {
  if (!graph.MayHave({&kDequantize})) return {};
  Converter converter(graph);
  for (Node* node : Prefetched(Walk(*method.body))) converter.Visit(*node);
  converter.CleanUp();
  return {};
}

}  // namespace preheat
