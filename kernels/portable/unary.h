#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Plans store these numbers, so add new ones only at the end.
enum class UnaryOp : int64_t {
  kIdentity,
  kClamp,  // Clamps to [alpha, beta], which may be infinite. NaN stays NaN.
  kHardSwish,
  kHardSigmoid,
  kGelu,
  kGeluTanh,
  kSilu,
  kSigmoid,
  kTanh,
  kLeakyRelu,  // The slope below zero is alpha.
  kElu,        // alpha * expm1(x * beta) where x is not positive.
  kAbs,
  kNegate,
  kSquare,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kExp,
  kLog,
  kSin,
  kCos,
  kErf,
  kFloor,
  kCeil,
  kRound,  // Ties to even.
  kTrunc,
  kSign,
  kExpm1,
  kLog1p,
  kLog2,
  kLog10,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kBitwiseNot,  // For bool, this is the logical not.
  kSoftplus,    // log(1 + exp(x)), which does not overflow.
  kMish,
};

// The attributes of unary. Other kernels use this struct for their fused activation, and all zeros then means none.
struct UnaryAttributes {
  UnaryOp op;
  double alpha;
  double beta;
};

// The attribute fields of a UnaryAttributes, with `op` under the given name.
#define PREHEAT_UNARY_NAMES                                                                                       \
  ":identity|clamp|hardswish|hardsigmoid|gelu|gelu_tanh|silu|sigmoid|tanh|leaky_relu|elu|abs|negate|square|sqrt|" \
  "rsqrt|reciprocal|exp|log|sin|cos|erf|floor|ceil|round|trunc|sign|expm1|log1p|log2|log10|tan|asin|acos|atan|"   \
  "sinh|cosh|asinh|acosh|atanh|bitwise_not|softplus|mish"
#define PREHEAT_UNARY_FIELDS(name) name PREHEAT_UNARY_NAMES " alpha:f beta:f"
// The same fields with a prefix on their names, for a kernel that has several activations.
#define PREHEAT_PREFIXED_UNARY_FIELDS(prefix) \
  prefix "activation" PREHEAT_UNARY_NAMES " " prefix "alpha:f " prefix "beta:f"

// Applies a function to each element. The result has the input's dtype.
extern const Kernel kUnary;

// Checks that the operation is known, and defined for this dtype.
Status CheckUnary(const UnaryAttributes& unary, DType dtype);

// Applies a checked operation in place.
void ApplyUnary(const UnaryAttributes& unary, float* values, int64_t count);
void ApplyUnary(const UnaryAttributes& unary, double* values, int64_t count);

}  // namespace preheat
