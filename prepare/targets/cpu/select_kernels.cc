#include "prepare/targets/cpu/select_kernels.h"

#include "kernels/cpu/attention/tiled_attention.h"
#include "kernels/cpu/elementwise/vector_reduce.h"
#include "kernels/cpu/matmul/unpacked_matmul.h"
#include "kernels/list.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/reduce.h"
#include "prepare/graph/infer.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/match.h"
#include "prepare/targets/cpu/pack_weights.h"

namespace preheat {
namespace {

void SelectOptimizedKernel(Node& node) {
  for (const Kernel* kernel : FastKernels()) {
    if (kernel->replaces == node.kernel && Accepts(*kernel, node)) {
      node.kernel = kernel;
      return;
    }
  }
}

// A matmul with a computed right operand would have to pack it at each call.
void SelectUnpackedMatMul(Node& node) {
  if (!node.Is(kMatMul) || node.input(1)->constant) return;
  const auto sizes = [](const Value* value) { return LocalTensor(value->type, nullptr); };
  if (IsNotWorthPacking(sizes(node.input(0)), sizes(node.input(1)), sizes(node.output())) &&
      Accepts(kUnpackedMatMul, node)) {
    node.kernel = &kUnpackedMatMul;
  }
}

// reduce(square(x)) -> vector_reduce_squares(x), if nothing else reads the squares.
Value* ReduceSquares(Rewriter& b, Node& node) {
  if (!node.Is(kReduce) || ExclusiveProducer(node.input(0), kUnary) == nullptr) return nullptr;
  Value* x = UnaryOperand(node.input(0), UnaryOp::kSquare);
  if (x == nullptr || !Accepts(kVectorReduceSquares, node)) return nullptr;
  return b.Add(kVectorReduceSquares, {x}, node.attributes<ReduceAttributes>());
}

}  // namespace

Error SelectF16Kernels(Graph& graph, Method& method, const PassContext& context) {
  for (Node* node : Prefetched(Walk(*method.body))) {
    if (AllowsF16Arithmetic(*node)) PackWeights(graph, *node, LikelyForm(*node, context.cpu, GemmType::kF16));
    if (node->Is(kAttention) && Accepts(kF16Attention, *node)) node->kernel = &kF16Attention;
  }
  return {};
}

Error SelectKernels(Graph& graph, Method& method, const PassContext& context) {
  if (graph.MayHave({&kReduce})) PREHEAT_TRY(ApplyRules(graph, method, {ReduceSquares}));
  for (Node* node : Prefetched(Walk(*method.body))) {
    SelectOptimizedKernel(*node);
    SelectUnpackedMatMul(*node);
    PackInt8Weights(graph, *node, context.cpu);
    if (IsPackable(*node)) PackWeights(graph, *node, LikelyForm(*node, context.cpu));
  }
  return {};
}

}  // namespace preheat
