#include "prepare/targets/cpu/lower_precision.h"

#include "prepare/targets/cpu/lower_to_f16.h"
#include "prepare/targets/cpu/lower_to_int8.h"
#include "prepare/targets/cpu/pack_weights.h"
#include "prepare/targets/cpu/select_kernels.h"

namespace preheat {

Error UseHalfArithmetic(Graph& graph, Method& method, const PassContext& context) {
  if (HasF16Arithmetic(context.cpu)) return SelectF16Kernels(graph, method, context);
  const GemmMicrokernel* halves = BestGemm(context.cpu, GemmType::kBf16);
  if (halves == nullptr) return {};
  for (Node* node : Walk(*method.body)) {
    if (IsWorthLowering(*node) && LikelyForm(*node, context.cpu).is_one_gemm()) PackWeights(graph, *node, {halves});
  }
  return {};
}

}  // namespace preheat
