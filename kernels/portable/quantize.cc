#include "kernels/portable/quantize.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/operands.h"
#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/strided_walk.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

bool IsQuantized(DType dtype) { return IsInteger(dtype) && ElementBytes(dtype) <= 4; }

Status CheckParameters(const Call& call, TensorType real, int64_t group_size) {
  const Tensor& zero_point = call.input(quantize_input::kZeroPoint);
  if (!IsFloat(call.input(quantize_input::kScale).dtype)) return Invalid("the scale must be a float");
  if (zero_point.present() && !IsReal(zero_point.dtype)) return Invalid("the zero point must be real");
  if (group_size != 0) {
    if (real.rank == 0 || real.rank == kMaxRank) return Invalid("a tensor of rank {} cannot have groups", real.rank);
    int64_t& columns = real.sizes[real.rank - 1];
    if (group_size < 0 || !call.Agree(columns % group_size, 0)) {
      return Invalid("the group size {} does not divide {}", group_size, columns);
    }
    columns /= group_size;
  }
  PREHEAT_TRY(CheckBroadcastsTo(call, quantize_input::kScale, call.input(quantize_input::kScale).dtype, real.shape()));
  return CheckBroadcastsTo(call, quantize_input::kZeroPoint, zero_point.dtype, real.shape());
}

// Calls convert(from, from_stride, scales, zero_points, length, to, to_stride) for short runs that cover the result.
// `from` counts in the strides of `source`.
template <typename Convert>
Status ConvertRuns(const Call& call, LocalTensor source, int64_t group_size, const Convert& convert) {
  float zero = 0;
  LocalTensor out(call.output());
  LocalTensor scale(call.input(quantize_input::kScale));
  LocalTensor zero_point(call.input(quantize_input::kZeroPoint).present() ? call.input(quantize_input::kZeroPoint)
                                                                          : Tensor{&zero, DType::kF32});
  if (group_size != 0) {
    for (LocalTensor* grouped : {&out, &source}) {
      const int last = grouped->rank - 1;
      grouped->InsertAxis(last, grouped->sizes[last] / group_size, grouped->strides[last] * group_size);
      grouped->own_sizes[last + 1] = group_size;
    }
    for (LocalTensor* parameter : {&scale, &zero_point}) parameter->InsertAxis(parameter->rank);
  }
  const StridedWalk walk({&out, &source, &scale, &zero_point});
  ForEachShortRun(call, walk, [&](const int64_t* at, int64_t length) {
    float scales[kRunCapacity];
    float zero_points[kRunCapacity];
    LoadRun(scale, at[2], walk.run_stride(2), length, scales);
    LoadRun(zero_point, at[3], walk.run_stride(3), length, zero_points);
    convert(at[1], walk.run_stride(1), scales, zero_points, length, at[0], walk.run_stride(0));
  });
  return Ok();
}

Status InferQuantize(const Call& call, Results& results) {
  const auto quantize = call.attributes<QuantizeAttributes>();
  if (!IsFloat(call.input(0).dtype) || !IsQuantized(quantize.dtype)) {
    return Invalid("only floats can be quantized, to integers of at most 32 bits");
  }
  if (quantize.min > quantize.max || quantize.min < QuantizedMin(quantize.dtype) ||
      quantize.max > QuantizedMax(quantize.dtype)) {
    return Invalid("{} to {} is not a range of the result's dtype", quantize.min, quantize.max);
  }
  return CheckParameters(call, results.Add(quantize.dtype, call.input(0).shape()), quantize.group_size);
}

Status RunQuantize(const Call& call) {
  PREHEAT_TRY(CheckQuantizeScales(call.input(quantize_input::kScale)));
  const auto quantize = call.attributes<QuantizeAttributes>();
  const auto min = static_cast<double>(quantize.min);
  const auto max = static_cast<double>(quantize.max);
  const auto convert = [&](int64_t from, int64_t from_stride, const float* scales, const float* zero_points,
                           int64_t length, int64_t to, int64_t to_stride) {
    float reals[kRunCapacity];
    int64_t integers[kRunCapacity];
    LoadRun(call.input(0), from, from_stride, length, reals);
    for (int64_t i = 0; i < length; ++i) {
      const double level = std::rint(reals[i] * (1 / scales[i])) + zero_points[i];
      integers[i] = static_cast<int64_t>(level > min ? std::min(level, max) : min);
    }
    StoreRun(integers, length, call.output(), to, to_stride);
  };
  return ConvertRuns(call, LocalTensor(call.input(0)), quantize.group_size, convert);
}

Status InferDequantize(const Call& call, Results& results) {
  const Tensor& q = call.input(0);
  const auto dequantize = call.attributes<DequantizeAttributes>();
  if (!IsInteger(q.dtype) || !IsFloat(dequantize.dtype)) return Invalid("only integers can be dequantized, to floats");
  TensorType& type = results.Add(dequantize.dtype, q.shape());
  if (const int64_t bits = dequantize.packed_bits; bits != 0) {
    if (bits != 4 && bits != 2) return Invalid("fields of {} bits cannot be unpacked", bits);
    if (q.dtype != DType::kU8 || q.rank == 0) return Invalid("packed numbers must be rows of u8");
    if (!IsSize(dequantize.columns) || !call.Agree(DivideRoundingUp(dequantize.columns * bits, 8), q.size(-1))) {
      return Invalid("{} fields of {} bits do not take {} bytes", dequantize.columns, bits, q.size(-1));
    }
    type.sizes[type.rank - 1] = dequantize.columns;
  }
  return CheckParameters(call, type, dequantize.group_size);
}

int DequantizeUnitAxis(const Call& call, size_t operand) {
  return operand == 0 && call.attributes<DequantizeAttributes>().packed_bits != 0 ? call.input(0).rank - 1 : kAnyAxis;
}

// Unpacks `count` fields of 4 or 2 bits into floats. `offset` and `stride` count fields.
void UnpackRun(const DequantizeAttributes& format, const uint8_t* bytes, int64_t offset, int64_t stride, int64_t count,
               float* to) {
  const int bits = static_cast<int>(format.packed_bits);
  const int reversal = format.high_first != 0 ? 8 - bits : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t bit = (offset + i * stride) * bits;
    to[i] = static_cast<float>((bytes[bit >> 3] >> ((bit & 7) ^ reversal) & ((1 << bits) - 1)) - (1 << (bits - 1)));
  }
}

Status RunDequantize(const Call& call) {
  const Tensor& q = call.input(0);
  const auto dequantize = call.attributes<DequantizeAttributes>();
  LocalTensor source(q);
  if (dequantize.packed_bits != 0) {
    for (int axis = 0; axis < q.rank; ++axis) source.own_strides[axis] *= 8 / dequantize.packed_bits;
    source.own_sizes[q.rank - 1] = dequantize.columns;
    source.own_strides[q.rank - 1] = 1;
  }
  const auto convert = [&](int64_t from, int64_t from_stride, const float* scales, const float* zero_points,
                           int64_t length, int64_t to, int64_t to_stride) {
    float run[kRunCapacity];
    if (dequantize.packed_bits != 0) {
      UnpackRun(dequantize, q.as<uint8_t>(), from, from_stride, length, run);
    } else {
      LoadRun(q, from, from_stride, length, run);
    }
    for (int64_t i = 0; i < length; ++i) run[i] = (run[i] - zero_points[i]) * scales[i];
    StoreRun(run, length, call.output(), to, to_stride);
  };
  return ConvertRuns(call, source, dequantize.group_size, convert);
}

Status InferChoose(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const auto choose = call.attributes<ChooseQuantizationAttributes>();
  if (!IsFloat(x.dtype)) return Invalid("only floats can be quantized");
  PREHEAT_TRY(CheckAxis(choose.first_axis, x.rank + 1));
  if (choose.min >= choose.max || choose.min < QuantizedMin(DType::kI32) || choose.max > QuantizedMax(DType::kI32)) {
    return Invalid("{} to {} is not a range of 32-bit integers", choose.min, choose.max);
  }
  if (!(choose.least_scale >= 0 && choose.least_scale <= std::numeric_limits<float>::max())) {
    return Invalid("the least scale must be finite, and not negative");
  }
  for (const DType dtype : {DType::kF32, DType::kI32}) {
    std::fill_n(results.Add(dtype, x.shape()).sizes + choose.first_axis, x.rank - choose.first_axis, 1);
  }
  return Ok();
}

Status RunChoose(const Call& call) {
  const Tensor& x = call.input(0);
  const auto choose = call.attributes<ChooseQuantizationAttributes>();
  const int first = static_cast<int>(choose.first_axis);
  const StridedWalk rows({&call.output(0), &call.output(1), &x});
  rows.ForEachElement(0, rows.element_count(), [&](const int64_t* at) {
    float low = 0;
    float high = 0;
    ForEachValue<float>({x.at(at[2]), x.dtype, x.rank - first, x.sizes + first, x.strides + first}, [&](float value) {
      low = Minimum(low, value);
      high = Maximum(high, value);
    });
    const ChosenQuantization chosen = ChooseQuantization(choose, low, high);
    Store(chosen.scale, call.output(0), at[0]);
    Store(chosen.zero_point, call.output(1), at[1]);
  });
  return Ok();
}

}  // namespace

ChosenQuantization ChooseQuantization(const ChooseQuantizationAttributes& choose, float low, float high) {
  if (!std::isfinite(high - low)) return {std::numeric_limits<float>::quiet_NaN(), 0};
  const auto min = static_cast<float>(choose.min);
  const auto max = static_cast<float>(choose.max);
  const float least_scale = std::max(static_cast<float>(choose.least_scale), std::numeric_limits<float>::min());
  const float scale = std::max((high - low) / (max - min), least_scale);
  const bool from_max = choose.from_either_end != 0 && (min + low / scale) + (max + high / scale) <= 0;
  const float zero_point = choose.from_either_end == 0 ? min - std::rint(low / scale)
                                                       : std::rint(from_max ? max - high / scale : min - low / scale);
  return {scale, std::clamp<double>(zero_point, static_cast<double>(choose.min), static_cast<double>(choose.max))};
}

Status CheckQuantizeScales(const Tensor& scales) {
  int64_t bad = 0;
  ForEachValue<float>(scales, [&](float scale) { bad += scale <= 0 ? 1 : 0; });
  return bad == 0 ? Ok() : Invalid("{} of {} scales are zero or negative", bad, scales.ElementCount());
}

Status CheckScales(const Tensor& scales) {
  int64_t bad = 0;
  ForEachValue<float>(scales, [&](float scale) { bad += scale > 0 && std::isfinite(scale) ? 0 : 1; });
  return bad == 0 ? Ok() : Invalid("{} of {} scales are zero, negative or not finite", bad, scales.ElementCount());
}

constexpr Kernel kQuantize = Kernel("quantize")
                                 .Attributes<QuantizeAttributes>(PREHEAT_QUANTIZE_FIELDS)
                                 .Inputs(2, 1)
                                 .Infer(InferQuantize)
                                 .Run(RunQuantize)
                                 .CanFail()
                                 .KeepsDimOrder();
constexpr Kernel kDequantize = Kernel("dequantize")
                                   .Attributes<DequantizeAttributes>(PREHEAT_DEQUANTIZE_FIELDS)
                                   .Inputs(2, 1)
                                   .Infer(InferDequantize)
                                   .NeedsUnitAxis(DequantizeUnitAxis)
                                   .Run(RunDequantize)
                                   .KeepsDimOrder();
constexpr Kernel kChooseQuantization = Kernel("choose_quantization")
                                           .Attributes<ChooseQuantizationAttributes>(PREHEAT_CHOOSE_FIELDS)
                                           .Inputs(1)
                                           .Infer(InferChoose)
                                           .Run(RunChoose);

}  // namespace preheat
