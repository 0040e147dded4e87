#pragma once

#include <cstddef>
#include <cstdint>

namespace preheat {

// The largest size that one axis of a dynamic input may have.
struct AxisBound {
  size_t input;
  int64_t axis;  // May be negative.
  int64_t size;
};

}  // namespace preheat
