#include "kernels/cpu/matmul/packed_matmul.h"

#include "kernels/cpu/matmul/pack_matmul.h"
#include "kernels/cpu/matmul/unpacked_matmul.h"
#include "tests/kernels/cpu/random_gemms.h"

namespace preheat::testing {
namespace {

class PackedMatMulTest : public ::testing::TestWithParam<FloatTile> {
 protected:
  static void ExpectAsPortable(Dice& dice, const HostTensor& a, const HostTensor& b) {
    const MatMulAttributes matmul{dice.Activation()};
    const Shape result = RunOne(kMatMul, {a, b}, matmul).sizes_vector();
    const std::vector<HostTensor> operands = {a, b, dice.OneIn(3) ? HostTensor() : dice.Tensor(a.dtype, {b.size(-1)}),
                                              dice.Addend(a.dtype, result)};
    const auto run = [&](int workers) {
      return RunPacked(kPackMatMul, PackMatMulAttributes{GetParam().nr}, kPackedMatMul,
                       PackedMatMulAttributes{GetParam(), b.size(-1), matmul}, operands, dice, workers);
    };
    const HostTensor alone = run(1);
    EXPECT_TRUE(Near(alone, RunOne(kMatMul, operands, matmul), ToleranceOf(a.dtype)));
    EXPECT_TRUE(Near(run(3), alone));
  }
};

TEST_P(PackedMatMulTest, MatchesPortableOnRandomBatches) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Shape a = {dice.OneIn(4) ? 1 : dice.Between(0, 27), dice.Between(0, 40)};
    Shape b = {a[1], dice.Between(0, 70)};
    const int64_t batch[] = {dice.Between(1, 3), dice.Between(1, 3)};
    for (Shape* shape : {&a, &b}) {
      const int64_t axes = dice.Between(0, 2);
      for (int64_t axis = 0; axis < axes; ++axis) shape->insert(shape->begin(), dice.OneIn(3) ? 1 : batch[axis]);
    }
    const DType dtype = dice.Float();
    const HostTensor left = dice.Tensor(dtype, a);
    ExpectAsPortable(dice, dice.OneIn(4) ? dice.Spoiled(left) : left, dice.Tensor(dtype, b));
  }
}

TEST(UnpackedMatMulTest, MatchesPortableWithAnyStrides) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto side = [&](int64_t large) { return dice.Between(1, seed % 4 == 0 ? 4 : dice.OneIn(8) ? large : 40); };
    const int64_t k = dice.OneIn(20) ? 0 : side(600);
    const bool is_column = seed % 4 == 1;
    const Shape left = {dice.Between(1, 3), is_column ? side(1100) : dice.Between(1, 3), k};
    const Shape right = {dice.OneIn(2) ? 1 : left[0], k, is_column ? 1 : side(1100)};
    const DType dtype = dice.Float();
    const MatMulAttributes matmul{dice.Activation()};
    std::vector<HostTensor> operands = {dice.Tensor(dtype, left), dice.Tensor(dtype, right),
                                        dice.OneIn(2) ? HostTensor() : dice.Tensor(dtype, {right[2]}),
                                        dice.Addend(dtype, {left[0], left[1], right[2]})};
    if (dice.OneIn(4)) operands[seed % 2] = dice.Spoiled(operands[seed % 2]);
    const HostTensor expected = RunOne(kMatMul, operands, matmul);
    for (const int i : {0, 1}) {
      const auto unit_axis = static_cast<int>(dice.Between(kAnyAxis, 2));
      operands[i] = operands[i].Scrambled(dice.engine, unit_axis);
    }
    const HostTensor alone = RunOne(kUnpackedMatMul, operands, matmul);
    EXPECT_TRUE(Near(alone, expected, ToleranceOf(dtype)));
    EXPECT_TRUE(Near(RunOne(kUnpackedMatMul, operands, matmul, {3}), alone));
  }
}

TEST_P(PackedMatMulTest, MatchesPortableAcrossCacheBlocksAndTasks) {
  Dice dice(1);
  for (const Shape& mkn : {Shape{301, 400, 99}, Shape{13, 50, 1100}, Shape{1, 600, 1500}, Shape{1500, 20, 33}}) {
    for (const DType dtype : {DType::kF32, DType::kF16}) {
      const HostTensor a = dice.Tensor(dtype, {mkn[0], mkn[1]});
      ExpectAsPortable(dice, a, dice.Tensor(dtype, {mkn[1], mkn[2]}));
    }
  }
}

TEST_P(PackedMatMulTest, MatchesPortableForFewRowsOfHalves) {
  Dice dice(1);
  for (int64_t rows = 1; rows <= 5; ++rows) {
    for (const DType dtype : {DType::kF16, DType::kBF16}) {
      const HostTensor a = dice.Tensor(dtype, {rows, dice.Between(90, 99)});
      ExpectAsPortable(dice, a, dice.Tensor(dtype, {a.size(1), dice.Between(130, 300)}));
    }
  }
}

// With an even K, a CPU that has products in bf16 uses those.
TEST_P(PackedMatMulTest, MatchesPortableForManyRowsOfBf16) {
  Dice dice(1);
  for (const int64_t k : {2, 97, 1100}) {
    const HostTensor a = dice.Tensor(DType::kBF16, {21, k});
    ExpectAsPortable(dice, a, dice.Tensor(DType::kBF16, {k, 170}));
  }
}

TEST_P(PackedMatMulTest, KeepsNaNAndInfinityThroughAClamp) {
  const HostTensor a(DType::kF32, {4, 1}, {std::nan(""), HUGE_VAL, -HUGE_VAL, 2});
  const HostTensor packed =
      RunOne(kPackMatMul, {HostTensor(DType::kF32, {1, 2}, {1, 0})}, PackMatMulAttributes{GetParam().nr});
  const PackedMatMulAttributes relu{GetParam(), 2, {{UnaryOp::kClamp, 0, HUGE_VAL}}};
  EXPECT_TRUE(Near(RunOne(kPackedMatMul, {a, packed}, relu),
                   HostTensor(DType::kF32, {4, 2}, {NAN, NAN, HUGE_VAL, NAN, 0, NAN, 2, 0})));
}

TEST_P(PackedMatMulTest, RefusesWeightsPackedForAnotherShapeOrCpu) {
  Dice dice(1);
  const HostTensor a = dice.Tensor(DType::kF32, {2, 3});
  const HostTensor packed =
      RunOne(kPackMatMul, {dice.Tensor(DType::kF32, {3, 4})}, PackMatMulAttributes{GetParam().nr});
  const auto code = [&](const HostTensor& left, const FloatTile& tile, int64_t columns) {
    return TryRun(kPackedMatMul, {left, packed}, PackedMatMulAttributes{tile, columns, {}}).error().code();
  };
  EXPECT_EQ(code(a, GetParam(), 4), Code::kOk);
  EXPECT_EQ(code(a, GetParam(), 400), Code::kInvalidArgument);
  EXPECT_EQ(code(a, GetParam(), -4), Code::kInvalidArgument);
  EXPECT_EQ(code(dice.Tensor(DType::kF32, {2, 5}), GetParam(), 4), Code::kInvalidArgument);
  EXPECT_EQ(code(a, {3, 5}, 4), Code::kUnsupported);
}

INSTANTIATE_TEST_SUITE_P(EachTile, PackedMatMulTest, ::testing::ValuesIn(Tiles(/*only_direct=*/false)), TileName);

}  // namespace
}  // namespace preheat::testing
