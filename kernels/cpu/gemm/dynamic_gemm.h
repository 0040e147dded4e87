// The driver of dynamic_matmul and dynamic_conv, whose operands are (i8 x, packed weights, bias?, residual?, scales).
// x and the scales are as quantize_dynamically gives them: each scale serves an equal share of the result's rows.
#pragma once

#include "kernels/cpu/gemm/dynamic_microkernels.h"
#include "kernels/portable/unary.h"
#include "runtime/kernel.h"

namespace preheat::dynamic {

struct ProductAttributes {
  WeightLayout layout;
  DType dtype;  // Of the bias, the residual and the result.
};

#define PREHEAT_DYNAMIC_PRODUCT_FIELDS PREHEAT_WEIGHT_LAYOUT_FIELDS " dtype:t"

// The shape rule of the float primitive that the call stands for, with weights of these sizes, and the checks of what
// the call has beyond that.
Status InferProduct(const Call& call, const Kernel& primitive, Span<const int64_t> weight_sizes,
                    Span<const int64_t> primitive_words, Results& results);

// For kernels whose attributes begin with ProductAttributes.
Scratch ProductScratch(const Call& call);

// The rows of the left matrix, in row-major order.
class LeftRows {
 public:
  // The row where it lies, or else put together in `buffer`.
  virtual const int8_t* Get(int64_t row, int8_t zero_point, int8_t* buffer) const = 0;

 protected:
  ~LeftRows() = default;
};

Status RunProduct(const Call& call, const LeftRows& left, const UnaryAttributes& activation);

}  // namespace preheat::dynamic
