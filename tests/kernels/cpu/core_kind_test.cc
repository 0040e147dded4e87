// A thread may move between kinds of core at any time, so all microkernels of a layout must give the same bits. Other
// tests compare those of this core with the portable kernels.
#include "kernels/cpu/features/core_kind.h"

#include <gmock/gmock.h>

#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "kernels/cpu/conv/pack_int8.h"
#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/cpu/simd/dynamic_sets.h"

namespace preheat {
namespace {

constexpr int64_t kColumns = 39;
constexpr int64_t kDepths[] = {1, 7, 16, 61};
constexpr int64_t kAmple = 8192;  // Elements, for any operand here.

template <typename T>
struct alignas(kAlignment) Buffer {
  Buffer() = default;
  Buffer(unsigned seed, double limit) {
    std::mt19937 engine(seed);
    for (T& value : values) value = static_cast<T>(std::uniform_real_distribution<double>(-limit, limit)(engine));
  }
  std::byte* bytes() { return reinterpret_cast<std::byte*>(values); }

  T values[kAmple] = {};
};

// `multiply` writes its results to the address that it is given.
template <typename T, typename Multiply>
void ExpectSameOnEachKind(const Multiply& multiply) {
  std::vector<std::vector<T>> results(kCoreKindCount, std::vector<T>(dynamic::kMaxRows * kColumns));
  std::thread([&] {
    for (int kind = 0; kind < kCoreKindCount; ++kind) {
      PretendCoreKind(static_cast<CoreKind>(kind));
      multiply(results[kind].data());
    }
  }).join();
  EXPECT_THAT(results[0], ::testing::Contains(::testing::Ne(T{0})));
  for (int kind = 1; kind < kCoreKindCount; ++kind) EXPECT_TRUE(results[kind] == results[0]) << "kind " << kind;
}

TEST(CoreKindTest, FloatProductsDoNotDependOnIt) {
  const Microkernels& set = BestMicrokernels();
  const Buffer<float> left(1, 1);
  const Buffer<float> panels(2, 1);
  std::vector<const float*> pointers;
  for (int64_t i = 0; i < 2 * set.tile.rows; ++i) pointers.push_back(left.values + 64 * i);
  for (const int64_t depth : kDepths) {
    for (const int64_t pieces : {1, 2}) {
      Strip strip;
      strip.rows = set.tile.rows;
      strip.columns = kColumns;
      strip.depth = strip.left_stride = depth;
      strip.pieces = pieces;
      strip.left = left.values;
      strip.pointers = pieces > 1 ? pointers.data() : nullptr;
      strip.panels = panels.values;
      strip.panel_stride = (1 + pieces * depth) * set.tile.columns;
      ExpectSameOnEachKind<float>([&](float* out) {
        strip.to = {out, kColumns};
        set.multiply(strip);
      });
    }
  }
}

TEST(CoreKindTest, Int8ProductsDoNotDependOnIt) {
  Buffer<int8_t> left(1, 128);
  for (const Int8Gemm& gemm : Int8GemmsOfXnnpack()) {
    for (const int64_t depth : kDepths) {
      Buffer<int8_t> panels(2, 128);
      const int64_t panel_bytes = Int8PanelBytes(gemm.tile, depth);
      const std::vector<float> multipliers(gemm.tile.columns, 0.002F);
      const size_t row_bytes = multipliers.size() * sizeof(float);
      for (int64_t panel = 0; panel * gemm.tile.columns < kColumns; ++panel) {
        std::memset(panels.bytes() + panel * panel_bytes, 0, row_bytes);
        std::memcpy(panels.bytes() + (panel + 1) * panel_bytes - row_bytes, multipliers.data(), row_bytes);
      }
      const int64_t whole_depth = gemm.tile.PaddedDepth(depth);  // The weights have no zeros for padding.
      ExpectSameOnEachKind<int8_t>([&](int8_t* out) {
        gemm.multiply(
            {gemm.tile.rows, kColumns, whole_depth, left.bytes(), 64, panels.bytes(), out, kColumns, {3, -128, 127}});
      });
    }
  }
}

TEST(CoreKindTest, DynamicProductsDoNotDependOnIt) {
  const Buffer<float> bias(1, 1);
  const std::vector<dynamic::RowScale> scales(dynamic::kMaxRows, {5, 0.37F});
  for (const int64_t depth : kDepths) {
    const dynamic::WeightFormat format{kColumns, depth, 8, depth, DType::kF32};
    for (const dynamic::IntegerMicrokernels& set : dynamic::XnnpackSets(format)) {
      Buffer<int8_t> left(2, 128);
      Buffer<int8_t> levels(3, 128);
      Buffer<float> column_scales(4, 1);
      Buffer<int8_t> panel;
      const int64_t columns = std::min(set.tile.columns, kColumns);
      set.pack(format, {columns, reinterpret_cast<uint8_t*>(levels.values), column_scales.values, bias.values},
               panel.bytes());
      ExpectSameOnEachKind<float>([&](float* out) {
        set.multiply(format, {set.tile.rows, columns, left.bytes(), 64, scales.data(), panel.bytes(),
                              set.panel_bytes(format), FloatOutput{out, kColumns}, nullptr});
      });
    }
  }
}

}  // namespace
}  // namespace preheat
