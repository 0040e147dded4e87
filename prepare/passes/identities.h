#pragma once

#include "prepare/passes/rewrite.h"

namespace preheat {

// The rules of simplify_views that drop a node without effect, or merge two nodes into one.

// x * 1, x / 1, x - 0, an integer + 0, x and true, a pad of nothing, a slice of everything, and the like -> x
Value* DropIdentity(Rewriter& b, Node& node);
// cast(cast(x)) -> cast(x), if the first cast is exact.
Value* MergeCasts(Rewriter& b, Node& node);
// clamp(clamp(x)) -> clamp(x)
Value* MergeClamps(Rewriter& b, Node& node);
// concat(concat(x, y), z) -> concat(x, y, z)
Value* MergeConcats(Rewriter& b, Node& node);
// size(x) -> a constant, or the earliest value that is known to be that size. This leaves x with one reader less.
Value* ForwardSize(Rewriter& b, Node& node);
// A dynamic attribute whose scalar is a constant -> a static attribute.
Value* ResolveBindings(Rewriter& b, Node& node);

}  // namespace preheat
