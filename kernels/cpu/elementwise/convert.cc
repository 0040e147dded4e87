#include "kernels/cpu/elementwise/convert.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <limits>

#include "kernels/common/half.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/formula/element_loops.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/xnnpack/elementwise.h"

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace preheat {
namespace {

// Converts whole groups with `loop`. The rest, which is all of a row of a narrow panel, is converted in blocks of a
// fixed length, which compilers turn into vectors.
template <typename From, typename To, typename Convert>
void ConvertRun(const From* __restrict from, int64_t count, To* __restrict to, ElementLoops::Loop loop,
                const Convert& convert) {
  constexpr int64_t kLength = ElementGroups::kLength;
  constexpr int64_t kBlock = 8;
  const int64_t groups = count / kLength;
  if (groups > 0)
    loop({{reinterpret_cast<const std::byte*>(from)}, {kLength}, reinterpret_cast<std::byte*>(to), groups});
  int64_t done = groups * kLength;
  for (; done + kBlock <= count; done += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) to[done + i] = convert(from[done + i]);
  }
  for (; done < count; ++done) to[done] = convert(from[done]);
}

// FloatsToF16 must not convert what lies past the run, which could raise the overflow flag.
constexpr int64_t kHalvesInVector = 8;

#if defined(__aarch64__)
// Runs are often a few vectors long, and a call of XNNPACK would then cost as much as the work.
void F16ToFloats(const uint16_t* from, int64_t count, float* to) {
  for (; count >= kHalvesInVector; count -= kHalvesInVector, from += kHalvesInVector, to += kHalvesInVector) {
    const float16x8_t halves = vreinterpretq_f16_u16(vld1q_u16(from));
    vst1q_f32(to, vcvt_f32_f16(vget_low_f16(halves)));
    vst1q_f32(to + 4, vcvt_high_f32_f16(halves));
  }
  for (int64_t i = 0; i < count; ++i) {
    float16_t half;
    std::memcpy(&half, from + i, sizeof(half));
    to[i] = half;
  }
}

void FloatsToF16(const float* from, int64_t count, uint16_t* to) {
  for (; count >= kHalvesInVector; count -= kHalvesInVector, from += kHalvesInVector, to += kHalvesInVector) {
    vst1q_u16(to, vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(from)), vld1q_f32(from + 4))));
  }
  for (int64_t i = 0; i < count; ++i) {
    const auto half = static_cast<float16_t>(from[i]);
    std::memcpy(to + i, &half, sizeof(half));
  }
}
#else
void F16ToFloats(const uint16_t* from, int64_t count, float* to) { xnnpack::F16ToF32(from, count, to); }

// Whether XNNPACK converts with the CPU's own instruction, which raises the floating-point flags.
bool ConvertsInHardware() {
#if defined(__x86_64__)
  return HostCpuFeatures().Has(isa::kAvx2);
#elif defined(__arm__)
  return HostCpuFeatures().Has(isa::kFp16);
#else
  return false;
#endif
}

// Raises the overflow flag if a finite number becomes an infinity in f16, and the underflow flag if one becomes zero.
void RaiseRangeFlags(const float* from, int64_t count) {
  const auto is_within = [](int32_t bits, float least, float most) {
    return static_cast<int>(bits >= BitCast<int32_t>(least)) & static_cast<int>(bits <= BitCast<int32_t>(most));
  };
  int overflows = 0;
  int vanishes = 0;
  const auto note = [&](float value) {
    const int32_t bits = BitCast<int32_t>(value) & INT32_MAX;
    overflows |= is_within(bits, 65520.0F, std::numeric_limits<float>::max());
    vanishes |= is_within(bits, std::numeric_limits<float>::denorm_min(), 0x1p-25F);
  };
  // A count that is a multiple of the vector's length lets compilers vectorize.
  const int64_t whole = count & -kHalvesInVector;
  for (int64_t i = 0; i < whole; ++i) note(from[i]);
  for (int64_t i = whole; i < count; ++i) note(from[i]);
  if (overflows != 0) std::feraiseexcept(FE_OVERFLOW);
  if (vanishes != 0 && std::fetestexcept(FE_UNDERFLOW) == 0) std::feraiseexcept(FE_UNDERFLOW);
}

void FloatsToF16(const float* from, int64_t count, uint16_t* to) {
  static const bool raises_flags = ConvertsInHardware();
  if (!raises_flags) RaiseRangeFlags(from, count);
  const int64_t whole = count / kHalvesInVector * kHalvesInVector;
  if (whole > 0) xnnpack::F32ToF16(from, whole, to);
  if (whole == count) return;
  float rest[kOverreadBytes / sizeof(float) + kHalvesInVector] = {};
  std::copy(from + whole, from + count, rest);
  xnnpack::F32ToF16(rest, count - whole, to + whole);
}
#endif

}  // namespace

void ConvertToF32(DType dtype, const void* from, int64_t count, float* to) {
  if (count == 0) return;
  if (dtype == DType::kF16) {
    F16ToFloats(static_cast<const uint16_t*>(from), count, to);
  } else if (dtype == DType::kBF16) {
    ConvertRun(static_cast<const uint16_t*>(from), count, to, HostLoops<Bf16Loops>().from_bf16,
               [](uint16_t bits) { return BFloat16{bits}.ToFloat(); });
  } else {
    std::memcpy(to, from, count * sizeof(float));
  }
}

void ConvertFromF32(const float* from, int64_t count, DType dtype, void* to) {
  if (count == 0) return;
  if (dtype == DType::kF16) {
    FloatsToF16(from, count, static_cast<uint16_t*>(to));
  } else if (dtype == DType::kBF16) {
    ConvertRun(from, count, static_cast<uint16_t*>(to), HostLoops<Bf16Loops>().to_bf16,
               [](float value) { return BFloat16::From(value).bits; });
  } else {
    std::memcpy(to, from, count * sizeof(float));
  }
}

LocalTensor InputAsF32(const Call& call, std::byte* scratch) {
  const Tensor& x = call.input(0);
  if (!IsHalf(x.dtype)) return LocalTensor(x);
  const LocalTensor floats(TensorType::Of(DType::kF32, x.shape()), scratch);
  const StridedWalk walk({&floats, &x});
  ForEachRange(call, walk.element_count(), 1, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    walk.ForEachRun(begin, end, walk.run_stride(1) == 1 ? end : 1, [&](const int64_t* offsets, int64_t length) {
      ConvertToF32(x.dtype, x.at(offsets[1]), length, floats.as<float>() + offsets[0]);
    });
  });
  return floats;
}

int64_t InputAsF32Bytes(const Call& call) {
  const Tensor& x = call.input(0);
  return !IsHalf(x.dtype) ? 0 : SaturatingMultiply(x.ElementCount(), sizeof(float));
}

}  // namespace preheat
