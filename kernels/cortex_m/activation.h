#pragma once

#include "kernels/cortex_m/index.h"
#include "kernels/portable/unary.h"

namespace preheat::cortex {

// The f32 activation functions that need no C library. Each gives NaN for NaN.
class Activation {
 public:
  static bool Has(UnaryOp op);
  static Status Check(const UnaryAttributes& unary) {
    return Has(unary.op) ? Ok() : Declined("the kernel lacks this function");
  }

  explicit Activation(const UnaryAttributes& unary)
      : op_(static_cast<int>(unary.op)),
        alpha_(static_cast<float>(unary.alpha)),
        beta_(static_cast<float>(unary.beta)) {}

  void Apply(const float* from, Index from_step, Index count, float* to, Index to_step) const;
  void Apply(float* values, Index count, Index step = 1) const {
    if (op_ != static_cast<int>(UnaryOp::kIdentity)) Apply(values, step, count, values, step);
  }

 private:
  int op_;
  float alpha_;
  float beta_;
};

}  // namespace preheat::cortex
