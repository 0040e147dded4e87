#pragma once

namespace preheat {

// Tiles of 4 interpolate at 0, these two, their negatives and infinity. They give a fraction of the rounding error of
// the usual 1 and 2, and their powers are exact. Tiles of 2 use 0, 1, -1 and infinity.
inline constexpr float kNearPoint = 0.625F;
inline constexpr float kFarPoint = 1.5F;

}  // namespace preheat
