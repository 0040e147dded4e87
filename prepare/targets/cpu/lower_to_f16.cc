#include "prepare/targets/cpu/lower_to_f16.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "kernels/common/half.h"
#include "kernels/common/operands.h"
#include "kernels/cpu/elementwise/magnitude.h"
#include "kernels/cpu/elementwise/vector_elementwise.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/resize.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/views.h"
#include "kernels/portable/where.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/ops.h"
#include "prepare/passes/fold_constants.h"

namespace preheat {
namespace {

bool IsProduct(const Node& node) { return node.Is(kMatMul) || node.Is(kConv); }

bool IsDequantized(const Value* value) {
  while (!value->constant && value->producer != nullptr && value->producer->kernel->view != nullptr)
    value = value->producer->input(0);
  return Producer(value, kDequantize) != nullptr;
}

bool IsQuantizedProduct(const Node& node) {
  return IsProduct(node) && (IsDequantized(node.input(0)) || IsDequantized(node.input(1)));
}

// Whether a function's results are no larger than its operand, and it does not amplify the operand's rounding.
bool IsTame(UnaryOp op) { return op <= UnaryOp::kNegate; }

// Whether a node that is no layer is as accurate in f16 as a layer is. That leaves out whatever squares, sums many
// terms, divides by a tensor, or takes an exponential or an angle, unless its kernel does so in f32 internally.
bool MayFollow(const Node& node) {
  if (node.outputs.empty() || node.output()->type.dtype != DType::kF32 || node.output()->type.rank == 0) return false;
  if (node.Is(kUnary)) return IsTame(node.attributes<UnaryAttributes>().op);
  if (node.Is(kBinary)) {
    const auto [op, activation] = node.attributes<BinaryAttributes>();
    if (!IsTame(activation.op)) return false;
    if (op == BinaryOp::kMultiply) return node.input(0) != node.input(1);
    if (op == BinaryOp::kDivide) return node.input(1)->constant;
    return op <= BinaryOp::kMaximum || op == BinaryOp::kPrelu;
  }
  if (node.Is(kReduce)) {
    const ReduceOp op = node.attributes<ReduceAttributes>().op;
    return op == ReduceOp::kMean || op == ReduceOp::kMinimum || op == ReduceOp::kMaximum;
  }
  if (IsProduct(node)) return !node.input(1)->constant && !IsQuantizedProduct(node);
  if (node.kernel->view != nullptr) return node.input(0)->type.dtype == DType::kF32;
  if (node.Is(kAttention)) return node.input(attention_input::kKeys)->type.dtype != DType::kBF16;
  const Kernel* const others[] = {&kConcat, &kCopy, &kNormalize, &kPad, &kPool, &kResize, &kSoftmax, &kWhere};
  return std::count(std::begin(others), std::end(others), node.kernel) > 0;
}

bool HasTameActivation(const Node& node) {
  if (node.Is(kMatMul)) return IsTame(node.attributes<MatMulAttributes>().activation.op);
  return !node.Is(kConv) || IsTame(node.attributes<ConvAttributes>().activation.op);
}

// Whether a node's results are small however large its operands are, or are taken to be.
bool ForgetsRange(const Node& node) {
  if (!node.Is(kUnary)) return IsProduct(node) || node.Is(kAttention) || node.Is(kSoftmax) || node.Is(kNormalize);
  const UnaryOp op = node.attributes<UnaryAttributes>().op;
  return op == UnaryOp::kSin || op == UnaryOp::kCos || op == UnaryOp::kSigmoid || op == UnaryOp::kTanh;
}

// Whether an input becomes f16 with its node.
bool IsConverted(const Node& node, size_t i) {
  const Value* input = node.input(i);
  if (input == nullptr || input->type.dtype != DType::kF32) return false;
  return node.Is(kBinary) ? input->type.rank > 0 : !(node.Is(kAttention) && i == attention_input::kMask);
}

class F16Lowering {
 public:
  F16Lowering(Graph& graph, Method& method) : graph_(graph), nodes_(Walk(*method.body)) {}

  Error Run(const std::vector<Node*>& layers) {
    const std::unordered_set<const Node*> wanted(layers.begin(), layers.end());
    for (const Node* node : nodes_) {
      if (!node->outputs.empty() && PassesOnRange(*node)) wide_.insert(node->output());
      if ((wanted.count(node) > 0 || (MayFollow(*node) && SavesCasts(*node))) && Fits(*node)) lowered_.insert(node);
      if (node->Is(kYield)) {
        for (const Value* parameter : node->parent->parameters) region_of_[parameter] = node->parent;
      }
    }
    // What leads to no product in f16 stays in f32, which costs the same cast and loses nothing.
    const auto is_lowered = [&](const Node* user) { return lowered_.count(user) > 0; };
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (!is_lowered(*node) || IsProduct(**node) || (*node)->Is(kAttention)) continue;
      const auto& users = (*node)->output()->users;
      if (std::none_of(users.begin(), users.end(), is_lowered)) lowered_.erase(*node);
    }
    for (Node* node : nodes_) PREHEAT_TRY(Convert(*node));
    return {};
  }

 private:
  bool IsF16(const Value* value) const {
    return !value->constant && lowered_.count(value->producer) > 0 && value == value->producer->output();
  }

  // A constant that cannot be evaluated counts as infinite.
  float PeakOf(const Value& constant) {
    const auto [known, is_new] = peaks_.try_emplace(&constant, INFINITY);
    if (!is_new) return known->second;
    if (const Expected<Evaluated> evaluated = Evaluate(constant); evaluated.ok())
      known->second = LargestMagnitude(evaluated->tensor);
    return known->second;
  }

  bool NeedsRange(const Value* value) {
    if (value == nullptr || value->type.dtype != DType::kF32) return false;
    return value->constant ? !(PeakOf(*value) <= Float16::kLargest) : wide_.count(value) > 0;
  }

  // Follows masks such as -1e9, and positions and counts, from where they arise to where they are used up.
  bool PassesOnRange(const Node& node) {
    if (node.output()->type.dtype != DType::kF32 || ForgetsRange(node)) return false;
    if (node.Is(kCast)) return IsInteger(node.input(0)->type.dtype) && ElementBytes(node.input(0)->type.dtype) > 2;
    // Only these nodes' constants are read, since others may be whole embedding tables.
    const bool mixes = node.kernel->elementwise || node.Is(kPad) || node.Is(kConcat) || node.kernel->view != nullptr;
    return std::any_of(node.inputs.begin(), node.inputs.end(), [&](const Value* input) {
      return input != nullptr && (mixes || !input->constant) && NeedsRange(input);
    });
  }

  // Whether less would be cast to f16 for this node than back to f32 without it. A product repays somewhat more, but
  // only if its sizes are known: one token's attention must not convert a whole KV cache.
  bool SavesCasts(const Node& node) const {
    int64_t f16_elements = 0;
    int64_t f32_elements = 0;
    for (size_t i = 0; i < node.operand_count(); ++i) {
      if (!IsConverted(node, i) || node.input(i)->constant) continue;
      int64_t& elements = IsF16(node.input(i)) ? f16_elements : f32_elements;
      elements = SaturatingAdd(elements, node.input(i)->type.ElementCount());
    }
    const bool repays = (IsProduct(node) || node.Is(kAttention)) && node.input(0)->type.is_static();
    return f16_elements > 0 && f32_elements <= SaturatingMultiply(f16_elements, repays ? 2 : 1);
  }

  bool Fits(const Node& node) {
    for (size_t i = 0; i < node.operand_count(); ++i) {
      if (node.Is(kAttention) && i == attention_input::kMask) continue;
      const Value* input = node.input(i);
      if (NeedsRange(input)) return false;
      const bool may_be_tiny = !IsConverted(node, i) || !input->constant || i > 1;  // A bias may vanish.
      if (!may_be_tiny && PeakOf(*input) > 0 && PeakOf(*input) < Float16::kSmallestNormal) return false;
    }
    return HasTameActivation(node);
  }

  // Each value is cast once, in its own region, so that a loop does not repeat the cast.
  Expected<Value*> CastFor(Node& user, Value* value, DType dtype) {
    if (const auto known = casts_.find(value); known != casts_.end()) return known->second;
    Node* before = &user;
    if (!value->constant) {
      const Region* region = value->producer != nullptr ? value->producer->parent : region_of_.at(value);
      while (before->parent != region) before = before->parent->owner;
    }
    Builder b(graph_, *before);
    Value* cast = CastFloats(b, value, dtype);
    PREHEAT_TRY(b.TakeError());
    return casts_[value] = cast;
  }

  Error Convert(Node& node) {
    if (node.kernel->reads_only_shapes) return {};
    const bool is_lowered = lowered_.count(&node) > 0;
    for (size_t i = 0; i < node.operand_count(); ++i) {
      Value* input = node.input(i);
      if (input == nullptr) continue;
      const bool wants_f16 = is_lowered && (IsF16(input) || IsConverted(node, i));
      if (wants_f16 == IsF16(input)) continue;
      PREHEAT_ASSIGN(Value* const cast, CastFor(node, input, wants_f16 ? DType::kF16 : DType::kF32));
      Graph::SetInput(node, i, cast);
    }
    if (is_lowered) node.output()->type.dtype = DType::kF16;
    return {};
  }

  Graph& graph_;
  const std::vector<Node*> nodes_;
  std::unordered_set<const Node*> lowered_;
  std::unordered_set<const Value*> wide_;  // The computed values that need the range of f32.
  std::unordered_map<const Value*, float> peaks_;
  std::unordered_map<const Value*, Value*> casts_;
  std::unordered_map<const Value*, const Region*> region_of_;  // Of the parameters.
};

}  // namespace

std::vector<Node*> FloatLayers(const Method& method) {
  std::vector<Node*> layers;
  for (Node* node : Walk(*method.body)) {
    if (IsProduct(*node) && node->output()->type.dtype == DType::kF32 && node->input(1)->constant &&
        !IsQuantizedProduct(*node)) {
      layers.push_back(node);
    }
  }
  return layers;
}

Value* CastFloats(Builder& b, Value* x, DType dtype) {
  if (x == nullptr || !x->constant || x->type.dtype == dtype) return Cast(b, x, dtype);
  // Casting before a permute reads the weights in the order in which they are stored.
  if (x->producer != nullptr && x->producer->Is(kPermute)) {
    return FoldNewNode(b, b.AddLike(*x->producer, {CastFloats(b, x->producer->input(0), dtype)})[0]);
  }
  return FoldNewNode(b, b.Add(kVectorCast, {x}, CastAttributes{dtype}));
}

Error LowerToF16(Graph& graph, Method& method, const std::vector<Node*>& layers) {
  return layers.empty() ? Error() : F16Lowering(graph, method).Run(layers);
}

Error UseF16Tensors(Graph& graph, Method& method, const PassContext& context) {
  if (!HasF16Arithmetic(context.cpu) || context.lower_layers) return {};
  return LowerToF16(graph, method, FloatLayers(method));
}

}  // namespace preheat
