#include "kernels/cpu/elementwise/int8_elementwise.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/blocks.h"
#include "kernels/cpu/elementwise/neon_int8_binary.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/xnnpack/elementwise.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_elementwise.h"

namespace preheat {
namespace {

// Calls visit(offsets, length), on any worker, for runs that make up the walk.
template <typename Visit>
void ForEachLongRun(const Call& call, const StridedWalk& walk, const Visit& visit) {
  constexpr int64_t kUnit = 4;  // Bytes are cheap, so a task takes this many times the usual number.
  const int64_t count = walk.element_count();
  ForEachRange(call, DivideRoundingUp(count, kUnit), 1, [&](int64_t begin, int64_t end, std::byte*) {
    walk.ForEachRun(begin * kUnit, std::min(end * kUnit, count), count, visit);
  });
}

// Computes to[i] = convert(from[i]). The loop of fixed length is one that compilers turn into vectors.
template <typename From, typename To, typename Convert>
void Transform(const From* from, int64_t from_stride, int64_t count, To* to, int64_t to_stride, Convert convert) {
  constexpr int64_t kLanes = 16;
  int64_t i = 0;
  for (; from_stride == 1 && to_stride == 1 && i + kLanes <= count; i += kLanes) {
    To results[kLanes];
    for (int64_t lane = 0; lane < kLanes; ++lane) results[lane] = convert(from[i + lane]);
    std::memcpy(to + i, results, sizeof(results));
  }
  for (; i < count; ++i) to[i * to_stride] = convert(from[i * from_stride]);
}

Status CheckConversion(const Call& call, DType real, DType integer, int64_t group_size) {
  const auto suits = [](const Tensor& parameter, DType dtype) {
    return !parameter.present() || (parameter.dtype == dtype && (parameter.rank == 0 || parameter.size(-1) == 1));
  };
  const bool fits = real == DType::kF32 && IsInteger(integer) && ElementBytes(integer) <= 2 && group_size == 0 &&
                    suits(call.input(1), DType::kF32) && suits(call.input(2), DType::kI32);
  return fits ? Ok()
              : Failure(Code::kUnsupported, "this is not a conversion of whole rows between f32 and short integers");
}

// Calls convert(from, from_stride, count, to, to_stride, scale, zero_point) for runs that share their parameters.
template <typename From, typename To, typename Convert>
Status ConvertRuns(const Call& call, const Convert& convert) {
  const Tensor& scales = call.input(1);
  const Tensor& zero_points = call.input(2);
  const StridedWalk walk({&call.output(), &call.input(0), &scales, &zero_points});
  const bool is_uniform = walk.run_stride(2) == 0 && walk.run_stride(3) == 0;
  ForEachLongRun(call, walk, [&](const int64_t* at, int64_t length) {
    const int64_t step = is_uniform ? length : 1;
    for (int64_t i = 0; i < length; i += step) {
      const auto offset = [&](int operand) { return at[operand] + i * walk.run_stride(operand); };
      convert(call.input(0).as<From>() + offset(1), walk.run_stride(1), step, call.output().as<To>() + offset(0),
              walk.run_stride(0), scales.as<float>()[offset(2)],
              zero_points.present() ? zero_points.as<int32_t>()[offset(3)] : 0);
    }
  });
  return Ok();
}

Status InferQuantize(const Call& call, Results& results) {
  const auto quantize = call.attributes<QuantizeAttributes>();
  PREHEAT_TRY(CheckConversion(call, call.input(0).dtype, quantize.dtype, quantize.group_size));
  return kQuantize.infer(call, results);
}

// `To` is the unsigned type of the result's size.
template <typename To>
Status QuantizeRuns(const Call& call) {
  const auto quantize = call.attributes<QuantizeAttributes>();
  return ConvertRuns<float, To>(call, [&](const float* from, int64_t from_stride, int64_t count, To* to,
                                          int64_t to_stride, float scale, int32_t zero_point) {
    const float inverse = 1 / scale;
    if (quantize.dtype == DType::kI8 && IsInt8(zero_point) && from_stride == 1 && to_stride == 1) {
      return HostVectorKernels().quantize(from, count, inverse, zero_point, static_cast<int>(quantize.min),
                                          static_cast<int>(quantize.max), reinterpret_cast<int8_t*>(to));
    }
    if (zero_point >= INT16_MIN && zero_point <= UINT16_MAX) {
      const Requantizer requantize({zero_point, quantize.min, quantize.max});
      return Transform(from, from_stride, count, to, to_stride,
                       [=](float x) { return static_cast<To>(requantize.LowBits(x * inverse)); });
    }
    const Requantizer requantize({0, quantize.min, quantize.max});
    for (int64_t i = 0; i < count; ++i) {
      const float level = std::rint(from[i * from_stride] * inverse) + static_cast<float>(zero_point);
      to[i * to_stride] = static_cast<To>(requantize.LowBits(level));
    }
  });
}

Status RunQuantize(const Call& call) {
  PREHEAT_TRY(CheckQuantizeScales(call.input(1)));
  return ElementBytes(call.output().dtype) == 1 ? QuantizeRuns<uint8_t>(call) : QuantizeRuns<uint16_t>(call);
}

Status InferDequantize(const Call& call, Results& results) {
  const auto dequantize = call.attributes<DequantizeAttributes>();
  PREHEAT_TRY(CheckConversion(call, dequantize.dtype, call.input(0).dtype, dequantize.group_size));
  if (dequantize.packed_bits != 0) return Failure(Code::kUnsupported, "this takes no packed numbers");
  return kDequantize.infer(call, results);
}

// `From` is the unsigned type of the input's size. Flipping the sign bit of a signed number subtracts its minimum.
template <typename From>
Status DequantizeRuns(const Call& call) {
  const auto sign = static_cast<int32_t>(-QuantizedMin(call.input(0).dtype));
  return ConvertRuns<From, float>(call, [=](const From* from, int64_t from_stride, int64_t count, float* to,
                                            int64_t to_stride, float scale, int32_t zero_point) {
    const auto zero = static_cast<float>(int64_t{zero_point} + sign);
    Transform(from, from_stride, count, to, to_stride,
              [=](From q) { return (static_cast<float>(static_cast<From>(q ^ sign)) - zero) * scale; });
  });
}

Status RunDequantize(const Call& call) {
  return ElementBytes(call.input(0).dtype) == 1 ? DequantizeRuns<uint8_t>(call) : DequantizeRuns<uint16_t>(call);
}

// Calls apply(count, inputs, out) on adjacent bytes, copying the operands whose runs are not.
template <int kInputs, typename Apply>
void ForEachDenseRun(const Call& call, const Apply& apply) {
  constexpr int64_t kCapacity = 512;
  const StridedWalk walk({&call.output(), &call.input(0), kInputs > 1 ? &call.input(1) : &kAbsent});
  bool is_dense = true;
  for (int operand = 0; operand <= kInputs; ++operand) is_dense = is_dense && walk.run_stride(operand) == 1;
  ForEachLongRun(call, walk, [&](const int64_t* at, int64_t length) {
    int8_t copies[kInputs + 1][kCapacity + kOverreadBytes];
    const int64_t step = is_dense ? length : kCapacity;
    for (int64_t first = 0; first < length; first += step) {
      const int64_t count = std::min(step, length - first);
      const int8_t* inputs[kInputs];
      for (int i = 0; i < kInputs; ++i) {
        const int64_t stride = walk.run_stride(i + 1);
        inputs[i] = call.input(i).as<int8_t>() + at[i + 1] + first * stride;
        if (stride == 1) continue;
        CopyRun(inputs[i], stride, copies[i], 1, count, 1);
        inputs[i] = copies[i];
      }
      const int64_t stride = walk.run_stride(0);
      int8_t* out = call.output().as<int8_t>() + at[0] + first * stride;
      apply(count, inputs, stride == 1 ? out : copies[kInputs]);
      if (stride != 1) CopyRun(copies[kInputs], 1, out, stride, count, 1);
    }
  });
}

Status InferBinary(const Call& call, Results& results) {
  PREHEAT_TRY(InferQuantizedBinary(call, results));
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  const auto a = static_cast<float>(binary.a_multiplier);
  const auto b = static_cast<float>(binary.b_multiplier);
  // The ratios must be within XNNPACK's limits, and small enough for its 21-bit multipliers to be as exact as the
  // header says.
  const bool fits = binary.op == QuantizedBinaryOp::kMultiply ? a * b >= 0x1p-16F && a * b < 0x1p5F
                                                              : std::min(a, b) >= 0x1p-10F && std::max(a, b) < 0x1p3F;
  return fits ? Ok() : Failure(Code::kUnsupported, "the scales are too far apart");
}

#if defined(__aarch64__)
Status RunBinary(const Call& call) {
  constexpr int64_t kBlockCapacity = 16384;
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  const StridedWalk walk({&call.output(), &call.input(0), &call.input(1)});
  if (walk.run_stride(0) != 1 || walk.run_stride(1) != 1 || walk.run_stride(2) != 1) {
    ForEachDenseRun<2>(call, [&](int64_t count, const int8_t* const* inputs, int8_t* out) {
      NeonInt8Binary(binary, {1, count, inputs[0], 0, inputs[1], 0, out, 0});
    });
    return Ok();
  }
  const Blocks blocks(walk, 3, kBlockCapacity);
  blocks.ForEach(call, [&](const auto& block) {
    NeonInt8Binary(binary, {block.rows, block.columns, call.input(0).as<int8_t>() + block.offsets[1],
                            blocks.row_stride(1), call.input(1).as<int8_t>() + block.offsets[2], blocks.row_stride(2),
                            call.output().as<int8_t>() + block.offsets[0], blocks.row_stride(0)});
  });
  return Ok();
}
#else
Status RunBinary(const Call& call) {
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  const auto min = static_cast<int8_t>(binary.result.min);
  const auto max = static_cast<int8_t>(binary.result.max);
  ForEachDenseRun<2>(call, [&](int64_t count, const int8_t* const* inputs, int8_t* out) {
    xnnpack::Int8Binary(binary, inputs[0], inputs[1], count, out);
    if (min == INT8_MIN && max == INT8_MAX) return;
    Transform(out, 1, count, out, 1, [=](int8_t q) { return q < min ? min : q > max ? max : q; });
  });
  return Ok();
}
#endif

Status RunTable(const Call& call) {
  alignas(kAlignment) uint8_t table[kLookUpEntries];
  std::memcpy(table, call.input(1).data, sizeof(table));
  ForEachDenseRun<1>(call, [&](int64_t count, const int8_t* const* inputs, int8_t* out) {
    xnnpack::LookUp(table, inputs[0], count, out);
  });
  return Ok();
}

}  // namespace

constexpr Kernel kInt8Quantize = Kernel("int8_quantize")
                                     .Attributes<QuantizeAttributes>(PREHEAT_QUANTIZE_FIELDS)
                                     .Inputs(2, 1)
                                     .Infer(InferQuantize)
                                     .Run(RunQuantize)
                                     .CanFail()
                                     .KeepsDimOrder()
                                     .Replaces(kQuantize);

constexpr Kernel kInt8Dequantize = Kernel("int8_dequantize")
                                       .Attributes<DequantizeAttributes>(PREHEAT_DEQUANTIZE_FIELDS)
                                       .Inputs(2, 1)
                                       .Infer(InferDequantize)
                                       .Run(RunDequantize)
                                       .KeepsDimOrder()
                                       .Replaces(kDequantize);

constexpr Kernel kInt8Binary = Kernel("int8_binary")
                                   .Attributes<QuantizedBinaryAttributes>(PREHEAT_QUANTIZED_BINARY_FIELDS)
                                   .Inputs(2)
                                   .Infer(InferBinary)
                                   .Run(RunBinary)
                                   .Elementwise()
                                   .Replaces(kQuantizedBinary);

constexpr Kernel kInt8LookUp = Kernel("int8_look_up")
                                   .Inputs(2)
                                   .Infer(InferLookUp)
                                   .NeedsUnitAxis(LookUpUnitAxis)
                                   .Run(RunTable)
                                   .MayOverwriteInput(0)
                                   .KeepsDimOrder()
                                   .Replaces(kLookUp);

}  // namespace preheat
