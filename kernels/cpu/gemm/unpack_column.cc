#include "kernels/cpu/gemm/unpack_column.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/half.h"
#include "kernels/cpu/gemm/grouped_panels.h"

namespace preheat {
namespace {

constexpr int64_t kWord = 4;  // The size of a bias, a column sum and an f32 scale.

// A panel may have any alignment.
float FloatAt(const std::byte* numbers, DType dtype, int64_t index) {
  BFloat16 narrow;
  float wide = 0;
  const bool is_narrow = dtype == DType::kBF16;
  std::memcpy(is_narrow ? static_cast<void*>(&narrow) : &wide, numbers + index * ElementBytes(dtype),
              is_narrow ? 2 : 4);
  return is_narrow ? narrow.ToFloat() : wide;
}

// Each run of `kr` bytes holds `kr` weights in its low nibbles, and the next `kr` in its high ones.
void UnpackNibbles(const std::byte* weights, int64_t nr, int64_t kr, int64_t column, int64_t count, bool is_unsigned,
                   int8_t* to) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(weights) + column * kr;
  for (int64_t first = 0; first < count; first += 2 * kr, bytes += nr * kr) {
    for (int64_t i = 0; i < std::min(2 * kr, count - first); ++i) {
      const int nibble = i < kr ? bytes[i] & 0xF : bytes[i - kr] >> 4;
      to[first + i] = static_cast<int8_t>((is_unsigned ? nibble : nibble ^ 8) - 8);
    }
  }
}

// Reads 4-bit weights of GemmType::kArmGrouped.
void UnpackSharedNibbles(const std::byte* weights, int64_t nr, int64_t kr, int64_t column, int64_t count, int8_t* to) {
  UnpackBytes(weights, nr / 2, kr, column % (nr / 2), count, 0, to);
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<int8_t>(column < nr / 2 ? (to[i] & 0xF) - 8 : to[i] >> 4);
}

float UnpackXnnpackColumn(const WeightLayout& layout, const WeightFormat& format, const std::byte* panel,
                          int64_t column, int8_t* to, float* scales) {
  const int64_t nr = layout.nr;
  const std::byte* weights = panel + nr * kWord;
  const std::byte* biases = panel + PanelBytes(layout, format) - nr * kWord;
  if (layout.type == GemmType::kBlockwiseInt4) {
    for (int64_t group = 0; group < format.groups(); ++group, to += format.group_size) {
      UnpackNibbles(weights, nr, layout.kr, column, format.group_size, layout.is_unsigned, to);
      weights += nr * format.group_size / 2;
      scales[group] = 16 * FloatAt(weights, DType::kBF16, column);  // The packer has divided it by 16.
      weights += nr * ElementBytes(DType::kBF16);
    }
  } else {
    scales[0] = FloatAt(biases - nr * kWord, DType::kF32, column);
    layout.type == GemmType::kDynamicInt8
        ? UnpackBytes(weights, nr, layout.kr, column, format.k, 0, to)
        : UnpackNibbles(weights, nr, layout.kr, column, format.k, layout.is_unsigned, to);
  }
  return FloatAt(biases, DType::kF32, column);
}

float UnpackGroupedColumn(const WeightLayout& layout, const WeightFormat& format, const std::byte* panel,
                          int64_t column, int8_t* to, float* scales) {
  const int64_t nr = layout.nr;
  const bool is_for_arm = layout.type == GemmType::kArmGrouped;
  for (int64_t group = 0; group < format.groups(); ++group, to += format.group_size) {
    const std::byte* start = panel + nr * (2 * kWord + group * GroupBytes(format));
    const std::byte* weights = start + nr * ElementBytes(format.scale_dtype);
    scales[group] = FloatAt(start, format.scale_dtype, column);
    if (format.bits == 8) {
      UnpackBytes(weights, nr, layout.kr, column, format.group_size, is_for_arm ? 0 : 0x80, to);
    } else if (is_for_arm) {
      UnpackSharedNibbles(weights, nr, layout.kr, column, format.group_size, to);
    } else {
      UnpackNibbles(weights, nr, 4, column, format.group_size, /*is_unsigned=*/true, to);
    }
  }
  return FloatAt(panel + nr * kWord, DType::kF32, column);
}

}  // namespace

void UnpackBytes(const std::byte* weights, int64_t nr, int64_t kr, int64_t column, int64_t count, uint8_t flip,
                 int8_t* to) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(weights) + column * kr;
  for (int64_t first = 0; first < count; first += kr, bytes += nr * kr) {
    for (int64_t i = 0; i < std::min(kr, count - first); ++i) to[first + i] = static_cast<int8_t>(bytes[i] ^ flip);
  }
}

float UnpackDynamicColumn(const WeightLayout& layout, const WeightFormat& format, const std::byte* panel,
                          int64_t column, int8_t* weights, float* scales) {
  return (IsGrouped(layout.type) ? UnpackGroupedColumn : UnpackXnnpackColumn)(layout, format, panel, column, weights,
                                                                              scales);
}

}  // namespace preheat
