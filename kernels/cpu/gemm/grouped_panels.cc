#include "kernels/cpu/gemm/grouped_panels.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/half.h"
#include "runtime/tensor.h"

namespace preheat {
namespace {

// Stores kGroupChunk levels of one column, with `stride` bytes from one step to the next.
template <int64_t kStepBytes>
void ScatterBytes(const uint8_t* levels, int64_t stride, std::byte* to) {
  for (int64_t i = 0; i < kGroupChunk / kStepBytes; ++i)
    std::memcpy(to + i * stride, levels + i * kStepBytes, kStepBytes);
}

void ScatterNibbles(const uint8_t* levels, int64_t stride, std::byte* to) {
  uint32_t words[kGroupChunk / 4];
  std::memcpy(words, levels, kGroupChunk);
  for (int64_t i = 0; i < kGroupChunk / 8; ++i) {
    const uint32_t both = words[2 * i] | words[2 * i + 1] << 4;
    std::memcpy(to + i * stride, &both, sizeof(both));
  }
}

// Adds kGroupChunk levels of one column to a chunk of kArmGrouped, eight at a time.
void ScatterForArm(const WeightLayout& layout, int64_t bits, const uint8_t* levels, int64_t column, std::byte* chunk) {
  constexpr uint64_t kSigns = 0x8080808080808080;
  const int64_t width = layout.nr * bits / 8;
  const bool is_high = column >= width;
  std::byte* to = chunk + (is_high ? column - width : column) * layout.kr;
  const auto merge = [&](auto bytes) {
    decltype(bytes) old = 0;
    std::memcpy(&old, to, sizeof(old));
    bytes |= old;
    std::memcpy(to, &bytes, sizeof(bytes));
    to += width * layout.kr;
  };
  for (int64_t i = 0; i < kGroupChunk; i += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, levels + i, sizeof(eight));
    eight = is_high ? eight << 4 ^ kSigns : bits == 8 ? eight ^ kSigns : eight;
    if (layout.kr == 8) {
      merge(eight);
    } else {
      merge(static_cast<uint32_t>(eight));
      merge(static_cast<uint32_t>(eight >> 32));
    }
  }
}

// Packs one group of one column, and gives the sum of its weights.
int32_t PackGroup(const WeightLayout& layout, const WeightFormat& format, const uint8_t* levels, int64_t column,
                  std::byte* to) {
  const int64_t width = layout.nr;
  const int64_t step = format.bits == 4 ? 4 : layout.kr;
  const int zero = 1 << (format.bits - 1);
  int32_t sum = 0;
  for (int64_t first = 0; first < format.group_size;
       first += kGroupChunk, to += kGroupChunk * format.bits / 8 * width) {
    const uint8_t* chunk = levels + first;
    uint8_t padded[kGroupChunk];
    if (format.group_size - first < kGroupChunk) {
      std::fill(std::copy(chunk, levels + format.group_size, padded), padded + kGroupChunk, zero);
      chunk = padded;
    }
    for (int64_t i = 0; i < kGroupChunk; ++i) sum += chunk[i] - zero;
    if (layout.type == GemmType::kArmGrouped) {
      ScatterForArm(layout, format.bits, chunk, column, to);
    } else if (format.bits == 4) {
      ScatterNibbles(chunk, step * width, to + column * step);
    } else {
      (step == 2 ? ScatterBytes<2> : ScatterBytes<4>)(chunk, step * width, to + column * step);
    }
  }
  return sum;
}

}  // namespace

int64_t GroupBytes(const WeightFormat& format) {
  return ElementBytes(format.scale_dtype) + RoundUp(format.group_size, kGroupChunk) * format.bits / 8;
}

int64_t GroupedNumberBytes(const WeightLayout& layout, const WeightFormat& format) {
  constexpr int kVnniColumns = 32;
  return format.bits == 8 && layout.type == GemmType::kGrouped && layout.nr < kVnniColumns ? 2 : 1;
}

int64_t GroupedLhsBytes(const WeightLayout& layout, const WeightFormat& format) {
  const int64_t chunks = DivideRoundingUp(format.group_size, kGroupChunk);
  const int64_t number_bytes = GroupedNumberBytes(layout, format);
  const int64_t corrections = format.bits == 4 ? chunks : 1;
  return RoundUp(format.groups() * (chunks * kGroupChunk * number_bytes + corrections * 4), kAlignment);
}

int64_t ArmGroupedLhsBytes(const WeightLayout& layout, const WeightFormat& format) {
  const int64_t start_bytes = layout.kr == 4 ? 16 : 8;
  return format.groups() * (start_bytes + RoundUp(format.group_size, kGroupChunk));
}

void PackGroupedPanel(const WeightLayout& layout, const WeightFormat& format, const PanelSource& source,
                      std::byte* panel) {
  const int64_t width = layout.nr;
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
      const uint8_t* levels = source.levels + column * format.k + group * format.group_size;
      sum += double{scale} * PackGroup(layout, format, levels, column, to + scale_bytes * width);
    }
    header[column] = static_cast<float>(sum);
    header[width + column] = source.bias[column];
  }
}

}  // namespace preheat
