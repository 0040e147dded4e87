// Checks a call against what the file says of its inputs' axes, for the C API and the firmware API alike.
#pragma once

#include "runtime/plan.h"

namespace preheat {

inline constexpr int32_t kFixedAxis = -1;
inline constexpr int32_t kUnknownAxis = -2;
inline constexpr int64_t kNoMax = INT64_MAX;
// No number of a rule or a symbol is larger than this, or below its negative, so that a size cannot overflow.
inline constexpr int64_t kLargestInRule = INT32_MAX;

// A rule of a port, joined with its symbol's range. The size is factor * symbol + offset, from `min` to `max`.
struct AxisLimits {
  int32_t symbol;
  int64_t factor;
  int64_t offset;
  int64_t min;
  int64_t max;

  int64_t SymbolAt(int64_t size) const { return (size - offset) / factor; }
};

// Whether each port's rules fit its type and name the method's symbols, and no number in them is out of range.
bool HasSoundAxisRules(const plan::Method& method);

// Reads a rule of a method that has passed HasSoundAxisRules.
AxisLimits ReadAxisLimits(const plan::Method& method, const plan::Port& port, size_t axis);

// Checks a size against its own rule alone.
Status CheckAxis(const AxisLimits& limits, int64_t size);

// The first size of a call that breaks a rule. The status says what the size "must be", and is ok if there is none.
struct AxisFault {
  size_t input = 0;
  size_t axis = 0;
  int64_t size = 0;
  Status status;
};

// `call` has RuleCount(input), Limits(input, axis) and Size(input, axis). An integer's value counts as its one size.
template <typename Inputs>
AxisFault FindAxisFault(const Inputs& call, size_t input_count) {
  const auto check = [&](size_t input, size_t axis) {
    const AxisLimits own = call.Limits(input, axis);
    PREHEAT_TRY(CheckAxis(own, call.Size(input, axis)));
    for (size_t i = 0; own.symbol >= 0 && i <= input; ++i) {
      for (size_t a = 0; a < (i < input ? call.RuleCount(i) : axis); ++a) {
        const AxisLimits first = call.Limits(i, a);
        if (first.symbol != own.symbol) continue;
        const int64_t size = own.factor * first.SymbolAt(call.Size(i, a)) + own.offset;
        return size == call.Size(input, axis) ? Ok()
                                              : Invalid("must be {}, to go with axis {} of input {}", size, a, i);
      }
    }
    return Ok();
  };
  for (size_t input = 0; input < input_count; ++input) {
    for (size_t axis = 0; axis < call.RuleCount(input); ++axis) {
      if (const Status status = check(input, axis); !status.ok()) return {input, axis, call.Size(input, axis), status};
    }
  }
  return {};
}

}  // namespace preheat
