#pragma once

#include "runtime/kernel.h"

namespace preheat {

// delta_rule(q[B, H, L, D], k[B, G, L, D], v[B, G, L, E], decay, beta[B, G, L], state[B, G, D, E]) is gated linear
// attention. It gives a result [B, H, L, E] and the last state, all in f32. For each token in turn:
//
//   state = decay state;  state += k (beta (v - state' k))';  result = state' q
//
// The decay broadcasts to k's shape, and scales the state's rows. Head h reads group h / (H / G).
extern const Kernel kDeltaRule;

}  // namespace preheat
