// The optimized kernels that move or sample elements, against the primitives that they replace.
#include <array>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "kernels/cpu/copy/blocked_indexing.h"
#include "kernels/cpu/elementwise/blocked_copy.h"
#include "kernels/cpu/image/vector_grid_sample.h"
#include "kernels/portable/grid_sample.h"
#include "kernels/portable/scatter.h"
#include "kernels/portable/slice_update.h"
#include "tests/kernels/cpu/stand_ins.h"

namespace preheat::testing {
namespace {

HostTensor RandomIndices(Dice& dice, const Shape& shape, int64_t size, bool negative) {
  std::vector<double> values(TensorType::Of(DType::kI64, shape).ElementCount());
  for (double& value : values) value = static_cast<double>(dice.Between(negative ? -size : 0, size - 1));
  return {dice.OneIn(5) ? DType::kI32 : DType::kI64, shape, values};
}

TEST(MovingKernelsTest, InterleavesAndSplitsPlanes) {
  Dice dice(0);
  for (const DType dtype : {DType::kU8, DType::kI16, DType::kF32}) {
    for (const int64_t planes : {2, 3, 4}) {
      for (const int64_t pixels : {16, 37, 3000}) {
        for (const Shape& shape : {Shape{2, planes, pixels}, Shape{2, pixels, planes}}) {
          const HostTensor x = HostTensor::Random(dtype, shape, dice.engine, 0, 250);
          TensorType swapped = TensorType::Of(x);
          std::swap(swapped.dim_order[1], swapped.dim_order[2]);
          const HostTensor y(swapped);
          CopyInBlocks({}, x, y);
          EXPECT_TRUE(Near(y, x));
        }
      }
    }
  }
}

TEST(MovingKernelsTest, ShufflesPixelsWhoseChannelsAreLast) {
  Dice dice(0);
  for (const int64_t channels : {1, 3, 16, 40}) {
    const HostTensor x = RandomOfAnySize(dice, {3, 50, channels, 2, 2});
    TensorType shuffled = TensorType::Of(x);
    std::copy_n(std::array<uint8_t, 5>{0, 3, 1, 4, 2}.begin(), 5, shuffled.dim_order);
    const HostTensor y(shuffled);
    CopyInBlocks({}, x, y);
    EXPECT_TRUE(Near(y, x));
  }
}

TEST(MovingKernelsTest, CopiesSpacedElements) {
  Dice dice(0);
  for (const DType dtype : {DType::kU8, DType::kI16, DType::kF32}) {
    for (const int64_t step : {2, 3, 4}) {
      for (const int64_t count : {64, 259, 1030}) {
        const HostTensor x = HostTensor::Random(dtype, {count, step}, dice.engine, 0, 250);
        const LocalTensor last_column = LocalTensor(x).Select(1, step - 1);
        const HostTensor y(TensorType::Of(dtype, Shape{count}));
        const HostTensor expected(TensorType::Of(y));
        CopyInBlocks({}, last_column, y);
        CopyElements(last_column, expected);
        EXPECT_TRUE(Near(y, expected));
      }
    }
  }
}

TEST(MovingKernelsTest, GatherAndScatter) {
  ForSeeds(300, [](Dice& dice) {
    const Shape shape = RandomShape(dice, dice.Between(1, 3));
    const HostTensor x = RandomOfAnySize(dice, shape);
    const Indexing indexing{dice.Between(0, x.rank - 1), dice.OneIn(3), dice.OneIn(4)};
    Shape places = {dice.Between(0, 9)};
    if (indexing.per_element != 0) {
      places = shape;
      places[indexing.axis] = dice.Between(1, 9);
    } else if (dice.OneIn(3)) {
      places.push_back(dice.Between(1, 3));
    }
    Tensors inputs = {x, RandomIndices(dice, places, shape[indexing.axis], indexing.allow_negative != 0)};
    if (indexing.per_element == 0 && indexing.axis + 1 < x.rank && dice.OneIn(4)) {
      inputs.push_back(RandomIndices(dice, places, shape[indexing.axis + 1], false));
    }
    Check(dice, kBlockedGather, inputs, indexing, 0);

    const Shape selection = RunOne(kBlockedGather, inputs, indexing).sizes_vector();
    inputs.insert(inputs.begin() + 1,
                  HostTensor::Random(x.dtype, dice.OneIn(5) ? Shape{} : selection, dice.engine, 0, 250));
    const ScatterOp op = x.dtype == DType::kF32 ? static_cast<ScatterOp>(dice.Between(0, 4)) : ScatterOp::kReplace;
    Check(dice, kBlockedScatter, inputs, ScatterAttributes{indexing, op}, 0);
  });
}

TEST(MovingKernelsTest, GatherOfEvenlySpacedSegments) {
  ForSeeds(40, [](Dice& dice) {
    std::vector<double> indices;
    for (int64_t segments = dice.Between(1, 4); segments > 0; --segments) {
      const int64_t step = dice.Between(-1, 2);
      for (int64_t i = dice.Between(1, 40); i > 0; --i) indices.push_back(static_cast<double>(50 + i * step));
      for (int64_t i = dice.Between(0, 40); i > 0; --i) indices.push_back(static_cast<double>(i));
    }
    indices.resize(std::min<size_t>(indices.size(), dice.Between(1, 200)));
    const HostTensor list(DType::kI64, {static_cast<int64_t>(indices.size())}, indices);
    Check(dice, kBlockedGather, {RandomOfAnySize(dice, {dice.Between(1, 100), 141}), list}, Indexing{1, 0, 0}, 0);
  });
}

TEST(MovingKernelsTest, IndicesOutOfRangeAreRefused) {
  Dice dice(0);
  const HostTensor x = dice.Tensor(DType::kF32, {5});
  for (const double bad : {-1.0, 5.0, 0x1p32, -0x1p63}) {
    for (const int place : {0, 20, 36}) {
      std::vector<double> values(37, 4);
      values[place] = bad;
      const HostTensor indices(DType::kI64, {37}, values);
      EXPECT_FALSE(TryRun(kBlockedGather, {x, indices}, Indexing{}).ok());
      EXPECT_FALSE(TryRun(kBlockedScatter, {x, dice.Tensor(DType::kF32, {}), indices}, ScatterAttributes{}).ok());
    }
  }
}

TEST(MovingKernelsTest, ComplexAndSliceUpdate) {
  ForSeeds(40, [](Dice& dice) {
    Shape shape = RandomShape(dice, dice.Between(1, 3));
    const Tensors parts = {dice.Tensor(DType::kF32, shape), dice.Tensor(DType::kF32, shape)};
    const HostTensor joined = FirstResult(RunWords(kBlockedComplex, parts, {}));
    for (int64_t i = 0; i < 2 * joined.ElementCount(); ++i) {
      ASSERT_EQ(joined.as<float>()[i], parts[i % 2].as<float>()[i / 2]);
    }

    const SliceUpdateAttributes slice{dice.Between(0, parts[0].rank - 1), 0, dice.Between(1, 2)};
    shape[slice.axis] = dice.Between(0, shape[slice.axis] / slice.step);
    Check(dice, kBlockedSliceUpdate, {parts[0], dice.Tensor(DType::kF32, shape)}, slice, 0);
  });
}

// The coordinates are multiples of 1/128, so that both kernels find the same positions without rounding.
TEST(MovingKernelsTest, GridSample) {
  ForSeeds(200, [](Dice& dice) {
    const int64_t rank = dice.OneIn(3) ? dice.Between(1, 3) : 2;
    const GridSampleAttributes sample{static_cast<GridInterpolation>(dice.Between(0, rank == 3 ? 1 : 2)),
                                      static_cast<GridPadding>(dice.Between(0, 2)), dice.OneIn(2)};
    Shape image = {dice.Between(1, 2)};
    Shape places = image;
    for (int64_t axis = 0; axis < rank; ++axis) {
      image.push_back(dice.Between(1, 7));
      places.push_back(dice.Between(1, rank == 3 ? 4 : 10));
    }
    image.push_back(dice.Between(1, dice.OneIn(10) ? 150 : dice.OneIn(2) ? 4 : 20));
    places.push_back(rank);
    std::vector<double> coordinates = HostTensor::Random(DType::kI32, places, dice.engine, -200, 200).Values();
    for (double& coordinate : coordinates) coordinate /= dice.OneIn(2) ? 64 : 128;
    const HostTensor x = dice.Tensor(DType::kF32, image);
    const HostTensor grid(DType::kF32, places, coordinates);
    const int64_t spoiled = dice.Between(0, 5);
    Check(dice, kVectorGridSample, {spoiled == 0 ? dice.Spoiled(x) : x, spoiled == 1 ? dice.Spoiled(grid) : grid},
          sample, 2e-6);
  });
}

}  // namespace
}  // namespace preheat::testing
