#pragma once

#include "kernels/portable/unary.h"
#include "runtime/kernel.h"

namespace preheat {

// Stored in Plans: append only.
enum class BinaryOp : int64_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,   // Floats only.
  kMinimum,  // NaN wins, as in kMaximum.
  kMaximum,
  kPower,
  kFloorDivide,
  kTruncDivide,
  kRemainder,  // The sign of the divisor.
  kFmod,       // The sign of the dividend.
  kAtan2,
  kPrelu,  // a where it is positive, and otherwise a * b.
  kAnd,    // Bitwise, as are the next four.
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kEqual,  // From here to kLessEqual, the result is bool.
  kNotEqual,
  kLess,
  kLessEqual,
  kHypot,
};

struct BinaryAttributes {
  BinaryOp op;
  UnaryAttributes activation;  // Only for float results.
};

#define PREHEAT_BINARY_FIELDS                                                                                          \
  "op:add|subtract|multiply|divide|minimum|maximum|power|floor_divide|trunc_divide|remainder|fmod|atan2|prelu|and|or|" \
  "xor|shift_left|shift_right|equal|not_equal|less|less_equal|hypot " PREHEAT_UNARY_FIELDS("activation")

// activation(op(a, b)), broadcasting. Both have the result's dtype, except that a half tensor may meet an f32 of rank
// 0: PyTorch does not round a Python number first.
extern const Kernel kBinary;

}  // namespace preheat
