// Quantized tensors are ordinary integer tensors. Their scales and zero points are operands of the nodes that convert
// them, and every importer spells a quantized operator in the same way:
//
//   static    quantize(clamp(op(dequantize(x), views(dequantize(weight)), dequantize(bias))))
//   dynamic   scale, zero = choose_quantization(x)
//             clamp(op(dequantize(quantize(x, scale, zero), scale, zero), views(dequantize(weight)), bias))
//   table     dequantize(gather(weight, ids), gather(scale, ids), gather(zero, ids))
//
// `op` is a float primitive. The clamp is a unary node, and may be missing. A bias may be a float, or missing. `views`
// are permutes and reshapes, which may also stand between any other two of these nodes. The graph is right as it is,
// and a pass may replace a pattern with one integer kernel.
//
// A scale is any float, and a zero point any real number, 0 if absent. Both broadcast to the real tensor, so their
// shapes tell per-tensor from per-axis and per-row quantization. With a `group_size`, their last axis counts groups of
// that many elements instead. Arithmetic is done in f32. Dequantizing takes any scale. Quantizing refuses one that is
// zero or negative, and turns NaN into some number of the range.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// quantize(x, scale, zero_point?) = clamp(round_half_even(x * (1 / scale)) + zero_point, min, max)
struct QuantizeAttributes {
  DType dtype;  // An integer type of at most 32 bits, which holds min and max.
  int64_t min;
  int64_t max;
  int64_t group_size;
};
#define PREHEAT_QUANTIZE_FIELDS "dtype:t min max group_size"
extern const Kernel kQuantize;

// dequantize(q, scale, zero_point?) = (q - zero_point) * scale
struct DequantizeAttributes {
  DType dtype;  // A float type.
  int64_t group_size;
  // If 4 or 2, q is u8 and its last axis packs `columns` fields of that many bits, padded to a whole byte. A field
  // holds its number plus 8 or 2. If 0, each element of q is one number.
  int64_t packed_bits;
  int64_t columns;
  int64_t high_first;  // A byte's first field is in its highest bits.
};
#define PREHEAT_DEQUANTIZE_FIELDS "dtype:t group_size packed_bits columns high_first:b"
extern const Kernel kDequantize;

// choose_quantization(x) gives the f32 scale and i32 zero point that map the range of x, widened to hold 0, onto
// [min, max]. There is a pair for each position of the axes before `first_axis`; the other axes get size 1. A row
// whose range is not finite gets a NaN scale and a zero point of 0, so that all of it, and no other, dequantizes to
// NaN.
struct ChooseQuantizationAttributes {
  int64_t first_axis;
  int64_t min;
  int64_t max;
  double least_scale;
  // Whether the zero point comes from the end of the range that loses less to rounding, instead of from the lower end.
  int64_t from_either_end;
};
extern const Kernel kChooseQuantization;

#define PREHEAT_CHOOSE_FIELDS "first_axis min max least_scale:f from_either_end:b"

// What choose_quantization gives for the range [low, high], which holds 0. Either end is NaN if the row has a NaN.
struct ChosenQuantization {
  float scale;
  double zero_point;
};
ChosenQuantization ChooseQuantization(const ChooseQuantizationAttributes& choose, float low, float high);

// Checks that no scale is zero or negative, as quantize requires. NaN and infinity pass.
Status CheckQuantizeScales(const Tensor& scales);
// Checks that every scale is positive and finite.
Status CheckScales(const Tensor& scales);

// QuantizedMax and QuantizedMin give the range of an integer type of at most 32 bits.
constexpr int64_t QuantizedMax(DType dtype) {
  const bool is_signed = dtype == DType::kI8 || dtype == DType::kI16 || dtype == DType::kI32;
  return (int64_t{1} << (8 * ElementBytes(dtype) - (is_signed ? 1 : 0))) - 1;
}
constexpr int64_t QuantizedMin(DType dtype) {
  return QuantizedMax(dtype) + 1 - (int64_t{1} << 8 * ElementBytes(dtype));
}

}  // namespace preheat
