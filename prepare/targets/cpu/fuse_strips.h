#pragma once

#include "prepare/passes/pass.h"

namespace preheat {

// Fuses inverted bottlenecks: depthwise(conv(x)) -> strip_conv(x), where the conv's result is large and has no other
// reader. A 1x1 conv that then projects to fewer channels is fused too.
Error FuseStrips(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
