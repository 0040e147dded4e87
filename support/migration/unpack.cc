#include "support/migration/unpack.h"

#include <cstring>
#include <numeric>

#include "kernels/common/half.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "kernels/cpu/gemm/unpack_column.h"
#include "runtime/arithmetic.h"

namespace preheat {
namespace {

constexpr int64_t kWord = 4;  // The size of a bias and of a multiplier.

template <typename Number>
Number NumberAt(const std::byte* numbers, int64_t index) {
  Number number;
  std::memcpy(&number, numbers + index * int64_t{sizeof(number)}, sizeof(number));
  return number;
}

float FloatAt(const std::byte* numbers, DType dtype, int64_t index) {
  if (dtype == DType::kF16) return NumberAt<Float16>(numbers, index).ToFloat();
  return dtype == DType::kBF16 ? NumberAt<BFloat16>(numbers, index).ToFloat() : NumberAt<float>(numbers, index);
}

// Finds item `k` of a column where the columns of a panel take turns with `kr` items each.
int64_t Interleaved(int64_t nr, int64_t kr, int64_t column, int64_t k) { return (k / kr * nr + column) * kr + k % kr; }

// Makes room for `count` more items, and returns the first of them.
template <typename Item>
Item* Append(std::vector<Item>& items, int64_t count) {
  items.resize(items.size() + count);
  return items.data() + items.size() - count;
}

void UnpackFloatColumn(const WeightLayout& layout, DType dtype, int64_t k, const std::byte* panel, int64_t column,
                       Columns& to) {
  const DType bias_dtype = layout.type == GemmType::kF32 ? dtype : DType::kF32;
  if (layout.type == GemmType::kBf16 && dtype != DType::kF16) dtype = DType::kBF16;
  to.biases.push_back(FloatAt(panel, bias_dtype, column));
  const std::byte* weights = panel + layout.nr * ElementBytes(bias_dtype);
  for (int64_t i = 0; i < k; ++i) {
    const int64_t index = layout.kr == 1 ? i * layout.nr + column : Interleaved(layout.nr, layout.kr, column, i);
    to.floats.push_back(FloatAt(weights, dtype, index));
  }
}

void UnpackInt8Column(const WeightLayout& layout, const WeightFormat& format, const std::byte* panel, int64_t column,
                      Columns& to) {
  UnpackBytes(panel + layout.nr * kWord, layout.nr, layout.kr, column, format.k, 0, Append(to.integers, format.k));
  auto bias = NumberAt<uint32_t>(panel, column);
  if (layout.is_unsigned) bias += 128 * std::accumulate(to.integers.end() - format.k, to.integers.end(), uint32_t{0});
  to.integer_biases.push_back(static_cast<int32_t>(bias));
  to.scales.push_back(NumberAt<float>(panel + PanelBytes(layout, format) - layout.nr * kWord, column));
}

}  // namespace

void UnpackPanel(const WeightLayout& layout, DType float_dtype, const WeightFormat& format, const std::byte* panel,
                 Columns& columns) {
  for (int64_t column = 0; column < format.n; ++column) {
    if (kHasAny<MicrokernelType::kDynamic> && IsDynamic(layout.type)) {
      columns.biases.push_back(UnpackDynamicColumn(layout, format, panel, column, Append(columns.integers, format.k),
                                                   Append(columns.scales, format.groups())));
    } else if (kHasAny<MicrokernelType::kInt8> && layout.type == GemmType::kInt8) {
      UnpackInt8Column(layout, format, panel, column, columns);
    } else {
      UnpackFloatColumn(layout, float_dtype, format.k, panel, column, columns);
    }
  }
}

void UnpackDepthwisePanel(const Int8DepthwiseTile& tile, const WeightFormat& format, const std::byte* panel,
                          Columns& columns) {
  const int64_t width = tile.channels;
  const bool is_paired = tile.paired != 0;
  const std::byte* weights = panel + width * kWord;
  for (int64_t channel = 0; channel < format.n; ++channel) {
    const int64_t lane = is_paired ? channel / 4 % 2 * (width / 2) + channel / 8 * 4 + channel % 4 : channel;
    for (int64_t tap = 0; tap < format.k; ++tap) {
      columns.integers.push_back(is_paired
                                     ? static_cast<int8_t>(NumberAt<int16_t>(weights, Interleaved(width, 2, lane, tap)))
                                     : NumberAt<int8_t>(weights, tap * width + lane));
    }
    columns.integer_biases.push_back(NumberAt<int32_t>(panel, lane));
    columns.scales.push_back(NumberAt<float>(weights + width * tile.taps * (is_paired ? 2 : 1), lane));
  }
}

}  // namespace preheat
