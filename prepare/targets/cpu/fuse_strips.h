#pragma once

#include <cstring>

#include "kernels/portable/conv.h"
#include "prepare/passes/pass.h"

namespace preheat {

// Whether a conv of images, whose weight has these sizes, is 1x1 and gives fewer channels than it takes.
inline bool IsProjection(const int64_t* weight_sizes, const ConvAttributes& conv) {
  return weight_sizes[1] == 1 && weight_sizes[2] == 1 && weight_sizes[0] < weight_sizes[3] && conv.groups == 1 &&
         conv.transposed == 0 && std::memcmp(&conv.window, &kPointwiseWindow, sizeof(Window)) == 0;
}

// Fuses inverted bottlenecks: depthwise(conv(x)) -> strip_conv(x), where the conv's result is large and has no other
// reader. A 1x1 conv that then projects to fewer channels is fused too.
Error FuseStrips(Graph& graph, Method& method, const PassContext& context);

// Does the same for convs of f16, which then compute in f16, if the target has that arithmetic.
Error FuseF16Strips(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
