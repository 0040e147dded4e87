// Gives matmuls and convs their optimized kernels, each with a pack node on its weights.
#pragma once

#include "kernels/cpu/conv/winograd_shape.h"
#include "kernels/cpu/gemm/microkernels.h"
#include "prepare/graph/builder.h"

namespace preheat {

// One way to compute a matmul or conv of floats.
struct GemmForm {
  const GemmMicrokernel* microkernel;
  int64_t winograd_size = 0;
  WinogradPieces pieces = {};
  bool is_dot = false;  // It is dot_conv, for which the microkernel tells only how wide the vectors are.

  bool is_one_gemm() const { return winograd_size == 0 && !is_dot; }
};

bool IsPackable(const Node& node);
bool IsDepthwise(const Node& node);
// Whether a node of f16 tensors may also compute in f16.
bool AllowsF16Arithmetic(const Node& node);

// The form in f32 or f16 arithmetic that is estimated to be the fastest.
GemmForm LikelyForm(const Node& node, CpuFeatures cpu, GemmType type = GemmType::kF32);

// Converts the result of pack_conv or pack_winograd for a kernel that computes in f16.
Value* PanelsInF16(Builder& b, Value* panels);

// Adds the nodes that equal a packable one, and gives their result.
Value* AddPackedGemm(Builder& b, const Node& node, const GemmForm& form);

// Replaces a packable node, unless the kernels refuse it.
void PackWeights(Graph& graph, Node& node, const GemmForm& form);

// quantized_conv(x, weight, bias, multipliers) -> int8 kernel(x, pack(weight, bias, multipliers)). Any other node
// stays.
void PackInt8Weights(Graph& graph, Node& node, CpuFeatures cpu);

}  // namespace preheat
