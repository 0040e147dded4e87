#pragma once

#include "kernels/common/requantize.h"
#include "runtime/kernel.h"

namespace preheat {

enum class QuantizedBinaryOp : int64_t { kAdd, kSubtract, kMultiply };

// quantized_binary(i8 a, i8 b), broadcasting, is
//
//   requantize(op((a - a_zero_point) * a_multiplier, (b - b_zero_point) * b_multiplier))
struct QuantizedBinaryAttributes {
  QuantizedBinaryOp op;
  int64_t a_zero_point;
  double a_multiplier;
  int64_t b_zero_point;
  double b_multiplier;
  Requantization result;
};

#define PREHEAT_QUANTIZED_BINARY_FIELDS \
  "op:add|subtract|multiply a_zero_point a_multiplier:f b_zero_point b_multiplier:f " PREHEAT_REQUANTIZATION_FIELDS

extern const Kernel kQuantizedBinary;

// look_up(i8 x, i8 table[256]) = table[x's byte, read as unsigned]
inline constexpr int64_t kLookUpEntries = 256;
extern const Kernel kLookUp;

Status InferQuantizedBinary(const Call& call, Results& results);
Status InferLookUp(const Call& call, Results& results);
int LookUpUnitAxis(const Call& call, size_t operand);

}  // namespace preheat
