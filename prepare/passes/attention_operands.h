#pragma once

#include "prepare/passes/rewrite.h"

namespace preheat {

// Returns all operands of an attention node, with null for those that are absent.
Values AttentionOperands(const Node& node);

// The rules of fuse_attention that simplify the operands of an attention node.

// attention(views(q * c), k) -> attention(views(q), k) with c in its scale, and likewise for k.
Value* AbsorbScale(Rewriter& b, Node& node);
// attention(q, views(cast(k)), views(cast(v))) -> attention(q, views(k), views(v)), for k and v of a half type.
Value* ReadHalvesInPlace(Rewriter& b, Node& node);
// attention(q, repeat_heads(k), repeat_heads(v)) -> attention(q, k, v)
Value* DropRepeatedHeads(Rewriter& b, Node& node);
// attention(q, k, v, zeros) -> attention(q, k, v)
Value* DropEmptyMask(Rewriter& b, Node& node);

}  // namespace preheat
