#include "prepare/targets/cpu/select_kernels.h"

#include "kernels/cpu/list.h"
#include "prepare/graph/infer.h"
#include "prepare/passes/int8_gemm.h"
#include "prepare/targets/cpu/pack_weights.h"

namespace preheat {
namespace {

void SelectStandIn(Node& node) {
  for (const Kernel* kernel : FastKernels()) {
    if (kernel->replaces == node.kernel && Accepts(*kernel, node)) {
      node.kernel = kernel;
      return;
    }
  }
}

}  // namespace

Error SelectKernels(Graph& graph, Method& method) {
  for (Node* node : Walk(*method.body)) {
    SelectStandIn(*node);
    PackInt8Weights(graph, *node);
    if (IsPackable(*node)) PackWeights(graph, *node, LikelyForm(*node));
  }
  return {};
}

}  // namespace preheat
