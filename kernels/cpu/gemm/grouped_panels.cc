#include "kernels/cpu/gemm/grouped_panels.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/half.h"
#include "runtime/arithmetic.h"

namespace preheat::dynamic {
namespace {

// Stores kChunk levels of one column, with `stride` bytes from one step to the next.
template <int64_t kStepBytes>
void ScatterBytes(const uint8_t* levels, int64_t stride, std::byte* to) {
  for (int64_t i = 0; i < kChunk / kStepBytes; ++i) std::memcpy(to + i * stride, levels + i * kStepBytes, kStepBytes);
}

void ScatterNibbles(const uint8_t* levels, int64_t stride, std::byte* to) {
  uint32_t words[kChunk / 4];
  std::memcpy(words, levels, kChunk);
  for (int64_t i = 0; i < kChunk / 8; ++i) {
    const uint32_t both = words[2 * i] | words[2 * i + 1] << 4;
    std::memcpy(to + i * stride, &both, sizeof(both));
  }
}

// Gives the sum of the weights.
int32_t PackGroup(const WeightFormat& format, const uint8_t* levels, int64_t width, int64_t step, std::byte* to) {
  const int zero = 1 << (format.bits - 1);
  int32_t sum = 0;
  for (int64_t first = 0; first < format.group_size; first += kChunk, to += kChunk * format.bits / 8 * width) {
    const uint8_t* chunk = levels + first;
    uint8_t padded[kChunk];
    if (format.group_size - first < kChunk) {
      std::fill(std::copy(chunk, levels + format.group_size, padded), padded + kChunk, zero);
      chunk = padded;
    }
    for (int64_t i = 0; i < kChunk; ++i) sum += chunk[i] - zero;
    if (format.bits == 4) {
      ScatterNibbles(chunk, step * width, to);
    } else {
      (step == 2 ? ScatterBytes<2> : ScatterBytes<4>)(chunk, step * width, to);
    }
  }
  return sum;
}

int64_t GroupBytes(const WeightFormat& format) {
  return ElementBytes(format.scale_dtype) + RoundUp(format.group_size, kChunk) * format.bits / 8;
}

}  // namespace

int64_t PanelBytes(const WeightFormat& format, int64_t width) {
  return (2 * int64_t{sizeof(float)} + format.groups() * GroupBytes(format)) * width;
}

void PackPanel(const WeightFormat& format, const PanelSource& source, int64_t width, int64_t byte_step,
               std::byte* panel) {
  const int64_t step = format.bits == 4 ? 4 : byte_step;
  const int64_t scale_bytes = ElementBytes(format.scale_dtype);
  const int64_t groups = format.groups();
  const int64_t group_stride = GroupBytes(format) * width;
  auto* header = reinterpret_cast<float*>(panel);
  for (int64_t column = 0; column < source.columns; ++column) {
    auto* to = reinterpret_cast<std::byte*>(header + 2 * width);
    double sum = 0;
    for (int64_t group = 0; group < groups; ++group, to += group_stride) {
      const float scale = source.scales[column * groups + group];
      if (format.scale_dtype == DType::kBF16) {
        reinterpret_cast<BFloat16*>(to)[column] = BFloat16::From(scale);
      } else {
        reinterpret_cast<float*>(to)[column] = scale;
      }
      const uint8_t* levels = source.levels + column * format.depth + group * format.group_size;
      sum += double{scale} * PackGroup(format, levels, width, step, to + scale_bytes * width + column * step);
    }
    header[column] = static_cast<float>(sum);
    header[width + column] = source.bias[column];
  }
}

}  // namespace preheat::dynamic
