#pragma once

#include "prepare/passes/rewrite.h"

namespace preheat {

// The rules of fuse_attention that simplify the operands of an attention node.

// attention(views(q * c), k) -> attention(views(q), k) with c in its scale, and likewise for k.
Value* AbsorbScale(Rewriter& b, Node& node);
// attention(q, repeat_heads(k), repeat_heads(v)) -> attention(q, k, v)
Value* DropRepeatedHeads(Rewriter& b, Node& node);
// attention(q, k, v, zeros) -> attention(q, k, v)
Value* DropEmptyMask(Rewriter& b, Node& node);

}  // namespace preheat
