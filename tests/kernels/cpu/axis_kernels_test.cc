// The optimized kernels that work along an axis, against the primitives that they replace.
#include "kernels/cpu/axis/radix_sort.h"
#include "kernels/cpu/axis/typed_reduce.h"
#include "kernels/cpu/axis/vector_distance.h"
#include "kernels/cpu/axis/vector_extremum.h"
#include "kernels/cpu/fourier/vector_fourier.h"
#include "kernels/cpu/matmul/integer_matmul.h"
#include "kernels/portable/accumulate.h"
#include "kernels/portable/distance.h"
#include "kernels/portable/fourier.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/reduce.h"
#include "kernels/portable/sort.h"
#include "tests/kernels/cpu/stand_ins.h"

namespace preheat::testing {
namespace {

// Half of the time, it has only a few different values.
HostTensor WithTies(Dice& dice, const Shape& shape) {
  if (dice.OneIn(2)) return RandomFloats(dice, shape);
  const HostTensor x(dice.Float(), shape, HostTensor::Random(DType::kI8, shape, dice.engine, -3, 3).Values());
  return dice.OneIn(3) ? dice.Spoiled(dice.Spoiled(x)) : x;
}

TEST(AxisKernelsTest, Extremum) {
  ForSeeds(300, [](Dice& dice) {
    const HostTensor x = WithTies(dice, RandomShape(dice, dice.Between(1, 3)));
    Check(dice, kVectorExtremum, {x}, ExtremumAttributes{dice.Between(0, x.rank - 1), dice.OneIn(2), 0}, 0);
  });
}

TEST(AxisKernelsTest, ExtremumOfInfinitiesIsTheFirst) {
  Dice dice(0);
  for (const double value : {HUGE_VAL, -HUGE_VAL}) {
    const HostTensor x(DType::kF32, {9, 1100}, std::vector<double>(9 * 1100, value));
    for (const int64_t flags : {0, 1, 2, 3})
      Check(dice, kVectorExtremum, {x}, ExtremumAttributes{flags / 2, flags % 2, 0}, 0);
  }
}

TEST(AxisKernelsTest, SortAndTopK) {
  ForSeeds(150, [](Dice& dice) {
    const Shape shape = dice.OneIn(30)  ? Shape{13000}
                        : dice.OneIn(2) ? Shape{dice.Between(1, 700), 2}
                                        : RandomShape(dice, dice.Between(1, 3));
    const double reach = dice.OneIn(3) ? 1e12 : dice.OneIn(2) ? 2e9 : 50;
    const HostTensor x =
        dice.OneIn(4) ? HostTensor::Random(DType::kI64, shape, dice.engine, -reach, reach) : WithTies(dice, shape);
    const int64_t count = dice.OneIn(2) ? -1 : dice.Between(0, shape[0] / (dice.OneIn(4) ? 1 : 16));
    Check(dice, kRadixSort, {x}, SortAttributes{0, dice.OneIn(2), count}, 0);
  });
}

TEST(AxisKernelsTest, SortTakesBothZerosAsEqual) {
  Dice dice(0);
  Check(dice, kRadixSort, {{DType::kF32, {4}, {0.0, -0.0, 0.0, -1}}}, SortAttributes{0, 0, -1}, 0);
}

TEST(AxisKernelsTest, TypedReduce) {
  ForSeeds(300, [](Dice& dice) {
    constexpr DType kTypes[] = {DType::kI32, DType::kI64, DType::kU8, DType::kI8, DType::kBool};
    const int64_t type = dice.Between(0, 4);
    const Shape shape = RandomShape(dice, dice.Between(0, 3));
    ReduceAttributes reduce{dice.OneIn(2) ? ReduceOp::kMinimum : ReduceOp::kMaximum,
                            dice.Between(0, (1 << shape.size()) - 1), dice.OneIn(2), 0};
    if (type < 2 && dice.OneIn(2)) reduce.op = ReduceOp::kSum;
    const double reach = type < 2 ? 2e9 : type == 4 ? 30 : 127;
    const HostTensor numbers = HostTensor::Random(DType::kI64, shape, dice.engine, -reach, reach);
    Check(dice, kTypedReduce, {{kTypes[type], shape, numbers.Values()}}, reduce, 0);
    reduce.op = ReduceOp::kProduct;
    Check(dice, kTypedReduce, {HostTensor::Random(DType::kF32, shape, dice.engine, 0.99, 1.01)}, reduce, 1e-5);
  });
}

TEST(AxisKernelsTest, RunningSumsOfF32AreThoseOfF64Rounded) {
  ForSeeds(40, [](Dice& dice) {
    const Shape shape = RandomShape(dice, dice.Between(1, 3));
    const AccumulateAttributes sum{dice.Between(0, static_cast<int64_t>(shape.size()) - 1), 0};
    const DType dtype = dice.OneIn(2) ? DType::kF32 : DType::kI64;
    const HostTensor x = HostTensor::Random(dtype, shape, dice.engine, -100, 100);
    const HostTensor exact = RunOne(kAccumulate, {{DType::kF64, shape, x.Values()}}, sum);
    EXPECT_TRUE(Near(RunOne(kAccumulate, {x}, sum, {3, &dice.engine}), {dtype, shape, exact.Values()}));
  });
}

// The range is narrow, so that the extreme value often occurs twice.
TEST(AxisKernelsTest, ExtremumOfIntegers) {
  ForSeeds(100, [](Dice& dice) {
    const DType dtype = dice.OneIn(2) ? DType::kI32 : DType::kI64;
    const HostTensor x = HostTensor::Random(dtype, {dice.Between(1, 5), dice.Between(1, 200)}, dice.engine, -40, 40);
    Check(dice, kVectorExtremum, {x}, ExtremumAttributes{dice.Between(0, 1), dice.OneIn(2), 0}, 0);
  });
}

TEST(AxisKernelsTest, Distance) {
  ForSeeds(30, [](Dice& dice) {
    const int64_t length = dice.Between(0, dice.OneIn(8) ? 1500 : 70);
    const HostTensor a = dice.Tensor(DType::kF32, {dice.Between(1, 2), dice.Between(1, 5), length});
    const HostTensor b = dice.Tensor(DType::kF32, {dice.Between(1, 140), length});
    Check(dice, kVectorDistance, dice.OneIn(2) ? Tensors{a, b} : Tensors{b, a},
          DistanceAttributes{dice.OneIn(2) ? 1.0 : 2.0}, 1e-6);
  });
}

// The numbers are so large that the sums wrap around.
TEST(AxisKernelsTest, IntegerMatMul) {
  ForSeeds(40, [](Dice& dice) {
    const auto numbers = [&](const Shape& shape) {
      return HostTensor::Random(DType::kI32, shape, dice.engine, -1e6, 1e6);
    };
    const int64_t depth = dice.Between(0, 20);
    const int64_t columns = dice.Between(1, 150);
    const HostTensor a = numbers({dice.Between(1, 2), 1, dice.Between(1, 5), depth});
    const HostTensor b = numbers(dice.OneIn(2) ? Shape{depth, columns} : Shape{3, depth, columns});
    Check(dice, kIntegerMatMul, {a, b}, MatMulAttributes{}, 0);
  });
}

// The lengths have every radix, primes that need Bluestein's method, and foldable and unfoldable ones beyond a lane's.
TEST(AxisKernelsTest, Fourier) {
  Dice dice(0);
  for (const int64_t n : {1, 2, 3, 4, 8, 30, 62, 37, 74, 77, 135, 148, 400, 4099, 4200}) {
    for (int trial = 0; trial < (n < 1000 ? 16 : 3); ++trial) {
      SCOPED_TRACE(n * 100 + trial);
      const auto form = static_cast<FourierForm>(trial % 3);
      const int64_t given = form == FourierForm::kFromHalf ? n / 2 + dice.Between(0, 2) : n;
      const int64_t lines = dice.OneIn(3) || n > 1000 ? 1 : dice.Between(2, 20);
      const FourierAttributes fourier{dice.OneIn(2), dice.OneIn(2), form, FourierScale::kRootOfLength, n};
      Tensors parts = {dice.Tensor(dice.Float(), fourier.axis == 0 ? Shape{given, lines} : Shape{lines, given})};
      if (dice.OneIn(form == FourierForm::kToHalf ? 4 : 2))
        parts.push_back(dice.Tensor(parts[0].dtype, parts[0].sizes_vector()));
      Check(dice, kVectorFourier, parts, fourier, 2e-6);
    }
  }
}

TEST(AxisKernelsTest, FourierKeepsLinesApart) {
  Dice dice(0);
  std::vector<double> values(20 * 64);
  values[0] = std::nan("");
  values[64] = 1e30;
  const HostTensor x(DType::kF32, {20, 64}, values);
  const auto parts = TryRun(kVectorFourier, {x}, FourierAttributes{1, 0, FourierForm::kToHalf, FourierScale::kOne, 0});
  ASSERT_TRUE(parts.ok());
  for (const HostTensor& part : *parts) {
    const std::vector<double> bins = part.Values();
    EXPECT_TRUE(
        std::all_of(bins.begin() + 2 * 33, bins.end(), [](double bin) { return bin == 0 && !std::signbit(bin); }));
  }
}

}  // namespace
}  // namespace preheat::testing
