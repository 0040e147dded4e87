#include "kernels/cpu/elementwise/convert.h"

#include <cstring>

#include "kernels/common/half.h"
#include "xnnpack/config.h"

namespace preheat {
namespace {

// In blocks of a fixed length, which compilers turn into vectors without being pressed.
template <typename From, typename To, typename Convert>
void ConvertRun(const From* __restrict from, int64_t count, To* __restrict to, const Convert& convert) {
  constexpr int64_t kBlock = 8;
  int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) to[done + i] = convert(from[done + i]);
  }
  for (; done < count; ++done) to[done] = convert(from[done]);
}

}  // namespace

void ConvertToF32(DType dtype, const void* from, int64_t count, float* to) {
  if (count == 0) return;
  if (dtype == DType::kF16) {
    xnn_init_f16_to_f32_cvt_config()->ukernel(count * sizeof(Float16), from, to, nullptr);
  } else if (dtype == DType::kBF16) {
    ConvertRun(static_cast<const uint16_t*>(from), count, to, [](uint16_t bits) { return BFloat16{bits}.ToFloat(); });
  } else {
    std::memcpy(to, from, count * sizeof(float));
  }
}

void ConvertFromF32(const float* from, int64_t count, DType dtype, void* to) {
  if (count == 0) return;
  if (dtype == DType::kF16) {
    xnn_init_f32_to_f16_cvt_config()->ukernel(count * sizeof(float), from, to, nullptr);
  } else if (dtype == DType::kBF16) {
    ConvertRun(from, count, static_cast<uint16_t*>(to), [](float value) { return BFloat16::From(value).bits; });
  } else {
    std::memcpy(to, from, count * sizeof(float));
  }
}

}  // namespace preheat
