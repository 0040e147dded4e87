// The vector and blocked kernels against the primitives that they replace.
#include "kernels/cpu/elementwise/blocked_copy.h"
#include "kernels/cpu/elementwise/vector_elementwise.h"
#include "kernels/cpu/elementwise/vector_normalize.h"
#include "kernels/cpu/elementwise/vector_pool.h"
#include "kernels/cpu/elementwise/vector_reduce.h"
#include "kernels/cpu/elementwise/vector_resize.h"
#include "kernels/cpu/elementwise/vector_softmax.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/reduce.h"
#include "kernels/portable/resize.h"
#include "kernels/portable/softmax.h"
#include "tests/kernels/cpu/random_gemms.h"

namespace preheat::testing {
namespace {

using Tensors = std::vector<HostTensor>;

void ForSeeds(int count, void (*test)(Dice&)) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    test(dice);
  }
}

// Mostly small, but often with an axis that spans several vectors, blocks or tasks.
Shape RandomShape(Dice& dice, int64_t rank, int64_t least = 1) {
  Shape shape(rank);
  for (int64_t& size : shape) size = dice.Between(least, 4);
  if (rank == 0) return shape;
  shape[dice.Between(0, rank - 1)] = dice.Between(1, 40);
  shape[dice.Between(0, rank - 1)] = dice.Between(1, !dice.OneIn(8) ? 70 : rank <= 2 ? 5000 : 300);
  return shape;
}

HostTensor RandomFloats(Dice& dice, const Shape& shape) {
  const HostTensor x = HostTensor::Random(dice.Float(), shape, dice.engine, -4, 4);
  return dice.OneIn(4) ? dice.Spoiled(x) : x;
}

// Gives input 0 as the output too.
HostTensor RunInPlace(const Kernel& kernel, const Tensors& inputs, Span<const int64_t> words) {
  HostTensor x(inputs[0].dtype, inputs[0].sizes_vector(), inputs[0].Values());
  std::vector<Tensor> operands(inputs.begin(), inputs.end());
  operands[0] = x;
  Call call;
  call.kernel = &kernel;
  call.inputs = operands;
  call.outputs = {operands.data(), 1};
  call.attribute_words = words;
  if (ScratchOf(call).worker_bytes > 0 || !CheckUnitAxes(call).ok()) return {};
  EXPECT_TRUE(RunKernel(call).ok());
  return x;
}

// With plain and odd strides, on one worker and three, and in place.
void ExpectAsPortable(Dice& dice, const Kernel& kernel, const Tensors& inputs, Span<const int64_t> words,
                      double f32_tolerance) {
  const auto portable = RunWords(*kernel.replaces, inputs, words);
  ASSERT_TRUE(portable.ok()) << portable.error().message();
  const HostTensor& expected = portable->front();
  const double tolerance = f32_tolerance > 0 && IsHalf(expected.dtype) ? ToleranceOf(expected.dtype) : f32_tolerance;
  EXPECT_TRUE(Near(FirstResult(RunWords(kernel, inputs, words)), expected, tolerance));

  std::mt19937 same_strides = dice.engine;
  const HostTensor alone = FirstResult(RunWords(kernel, inputs, words, {1, &dice.engine}));
  EXPECT_TRUE(Near(alone, expected, tolerance));
  EXPECT_TRUE(Near(FirstResult(RunWords(kernel, inputs, words, {3, &same_strides})), alone));

  if ((kernel.overwritable_inputs & 1) == 0 || inputs[0].dtype != expected.dtype) return;
  if (!SameShape(inputs[0].shape(), expected.shape())) return;
  if (const HostTensor x = RunInPlace(kernel, inputs, words); x.present()) {
    EXPECT_TRUE(Near(x, expected, tolerance));
  }
}

template <typename Attributes>
void Check(Dice& dice, const Kernel& kernel, const Tensors& inputs, const Attributes& attributes, double tolerance) {
  ExpectAsPortable(dice, kernel, inputs, Words<Attributes>(attributes), tolerance);
}

TEST(StandInsTest, Unary) {
  ForSeeds(160, [](Dice& dice) {
    const UnaryAttributes unary{static_cast<UnaryOp>(dice.Between(0, static_cast<int>(UnaryOp::kAtanh))), -0.5, 1.5};
    Check(dice, kVectorUnary, {RandomFloats(dice, RandomShape(dice, dice.Between(0, 4), 0))}, unary, 1e-6);
  });
}

TEST(StandInsTest, Binary) {
  ForSeeds(300, [](Dice& dice) {
    const Shape shape = RandomShape(dice, dice.Between(0, 4));
    const HostTensor a = RandomFloats(dice, shape);
    HostTensor b = dice.Addend(a.dtype, shape);
    b = !b.present() ? dice.Tensor(DType::kF32, {}) : dice.OneIn(4) ? dice.Spoiled(b) : b;
    const BinaryOp op = dice.OneIn(7) ? BinaryOp::kPrelu : static_cast<BinaryOp>(dice.Between(0, 5));
    Check(dice, kVectorBinary, dice.OneIn(3) ? Tensors{b, a} : Tensors{a, b}, BinaryAttributes{op, dice.Activation()},
          0);
  });
}

TEST(StandInsTest, Cast) {
  ForSeeds(80, [](Dice& dice) {
    const CastAttributes cast{dice.OneIn(3) ? DType::kF32 : dice.OneIn(2) ? DType::kF16 : DType::kBF16};
    Check(dice, kVectorCast, {RandomFloats(dice, RandomShape(dice, dice.Between(0, 3)))}, cast, 0);
  });
}

HostTensor RandomOfAnySize(Dice& dice, const Shape& shape) {
  constexpr DType kTypes[] = {DType::kU8, DType::kI16, DType::kF32, DType::kI64};
  return HostTensor::Random(kTypes[dice.Between(0, 3)], shape, dice.engine, 0, 250);
}

TEST(StandInsTest, Copy) {
  ForSeeds(300, [](Dice& dice) {
    ExpectAsPortable(dice, kBlockedCopy, {RandomOfAnySize(dice, RandomShape(dice, dice.Between(0, 4), 0))}, {}, 0);
  });
}

TEST(StandInsTest, ImagesWithFewChannels) {
  ForSeeds(24, [](Dice& dice) {
    const int64_t channels = dice.OneIn(2) ? 3 : dice.Between(2, 17);
    const HostTensor image = RandomFloats(dice, {dice.Between(1, 3000), channels});
    Check(dice, kVectorBinary, {image, dice.Tensor(image.dtype, {channels})}, BinaryAttributes{BinaryOp::kSubtract, {}},
          0);
    ExpectAsPortable(dice, kBlockedCopy, {image.Scrambled(dice.engine, 0)}, {}, 0);
  });
}

TEST(StandInsTest, ConcatAndPad) {
  ForSeeds(100, [](Dice& dice) {
    Shape shape = RandomShape(dice, dice.Between(1, 3));
    const HostTensor x = RandomOfAnySize(dice, shape);
    PadAttributes pad{static_cast<PadMode>(dice.Between(0, 2)), {}, {}};
    pad.before.count = pad.after.count = x.rank;
    for (int axis = 0; axis < x.rank; ++axis) {
      pad.before.items[axis] = dice.Between(-1, std::min<int64_t>(shape[axis] - 1, 40));
      pad.after.items[axis] = dice.Between(0, std::min<int64_t>(shape[axis] - 1, 3));
    }
    Check(dice, kBlockedPad, {x, HostTensor(x.dtype, {}, {7})}, pad, 0);

    const int64_t axis = dice.Between(0, x.rank - 1);
    shape[axis] = dice.Between(0, 9);
    Check(dice, kBlockedConcat, {x, HostTensor::Random(x.dtype, shape, dice.engine, 0, 250), x}, AxisAttributes{axis},
          0);
  });
}

TEST(StandInsTest, Pool) {
  ForSeeds(200, [](Dice& dice) {
    const int64_t axes = dice.Between(1, 3);
    PoolAttributes pool{};
    pool.op = static_cast<PoolOp>(dice.Between(0, 1));
    pool.adaptive = dice.OneIn(3);
    pool.ceil_mode = dice.OneIn(2);
    pool.count_padding = dice.OneIn(2);
    pool.divisor = dice.OneIn(5) ? 3 : 0;
    Shape shape = {dice.Between(1, 2)};
    for (int axis = 0; axis < axes; ++axis) {
      shape.push_back(dice.Between(5, axes == 1 ? 200 : axes == 2 ? 20 : 7));
      pool.size[axis] = dice.Between(1, 3);
      pool.window.stride[axis] = dice.Between(1, 3);
      pool.window.dilation[axis] = dice.Between(1, 2);
      pool.window.pad_before[axis] = dice.Between(0, 2);
      pool.window.pad_after[axis] = dice.Between(0, 2);
    }
    shape.push_back(dice.Between(1, dice.OneIn(8) ? 300 : 40));
    Check(dice, kVectorPool, {RandomFloats(dice, shape)}, pool, pool.op == PoolOp::kMaximum ? 0 : 5e-6);
  });
}

TEST(StandInsTest, Reduce) {
  ForSeeds(400, [](Dice& dice) {
    constexpr ReduceOp kOps[] = {ReduceOp::kMinimum, ReduceOp::kMaximum, ReduceOp::kSum, ReduceOp::kMean,
                                 ReduceOp::kVariance};
    const int64_t op = dice.Between(0, 4);
    const Shape shape = RandomShape(dice, dice.Between(0, 4), op < 2 ? 1 : 0);
    const ReduceAttributes reduce{kOps[op], dice.Between(0, (1 << shape.size()) - 1), dice.OneIn(2),
                                  dice.OneIn(2) ? 1.0 : 0.0};
    // A sum may cancel, and so is judged by the size of its terms.
    Check(dice, kVectorReduce, {RandomFloats(dice, shape)}, reduce, op < 2 ? 0 : op == 2 ? 2e-5 : 1e-6);
  });
}

TEST(StandInsTest, Softmax) {
  ForSeeds(200, [](Dice& dice) {
    const HostTensor x = RandomFloats(dice, RandomShape(dice, dice.Between(1, 4)));
    const SoftmaxAttributes softmax{dice.Between(0, x.rank - 1), dice.OneIn(2), dice.OneIn(2)};
    // The layout stage would have made the axis innermost.
    const HostTensor rows = x.Scrambled(dice.engine, static_cast<int>(softmax.axis));
    const HostTensor expected = RunOne(kSoftmax, {x}, softmax);
    const double tolerance = IsHalf(x.dtype) ? ToleranceOf(x.dtype) : 1e-6;
    EXPECT_TRUE(Near(RunOne(kVectorSoftmax, {rows}, softmax, {3, &dice.engine}), expected, tolerance));
    Check(dice, kVectorSoftmax, {x}, SoftmaxAttributes{x.rank - 1, softmax.logarithm, 0}, 1e-6);
  });
}

TEST(StandInsTest, SoftmaxOfMaskedRows) {
  constexpr double kOut = -HUGE_VAL;
  const HostTensor x(DType::kF32, {4, 2}, {kOut, kOut, kOut, std::nan(""), kOut, 3, -3e38, 3e38});
  Dice dice(0);
  for (const int64_t flags : {0, 1, 2, 3})
    Check(dice, kVectorSoftmax, {x}, SoftmaxAttributes{1, flags / 2, flags % 2}, 0);
}

TEST(StandInsTest, Normalize) {
  ForSeeds(200, [](Dice& dice) {
    const Shape shape = RandomShape(dice, dice.Between(1, 4));
    const HostTensor x = RandomFloats(dice, shape);
    Check(dice, kVectorNormalize, {x, dice.Addend(x.dtype, shape), dice.Addend(x.dtype, shape)},
          NormalizeAttributes{dice.Between(0, x.rank - 1), 1e-5, dice.OneIn(3)}, 1e-6);
  });
}

TEST(StandInsTest, StatisticsSurviveLargeMeansAndLargeValues) {
  Dice dice(0);
  for (const auto& [low, high] : {std::pair{1e6, 1e6 + 2}, std::pair{-1e19, 1e19}}) {
    const HostTensor x = HostTensor::Random(DType::kF32, {20, 3000}, dice.engine, low, high);
    for (const int64_t rms : {0, 1}) Check(dice, kVectorNormalize, {x}, NormalizeAttributes{1, 1e-5, rms}, 1e-6);
    for (const int64_t axes : {1, 2, 3})
      Check(dice, kVectorReduce, {x}, ReduceAttributes{ReduceOp::kVariance, axes, 0, 1}, 1e-6);
  }
}

TEST(StandInsTest, Resize) {
  ForSeeds(150, [](Dice& dice) {
    const Shape shape = {dice.Between(1, 2), dice.Between(1, 9), dice.Between(1, 9), dice.Between(1, 40)};
    const ResizeAttributes resize{
        static_cast<ResizeMode>(dice.Between(0, 3)), dice.Between(1, 24), dice.Between(1, 24), 0, 0, dice.OneIn(2), 0};
    Check(dice, kVectorResize, {RandomFloats(dice, shape)}, resize, 1e-6);
  });
}

TEST(StandInsTest, DeclineWhatTheyCannotCompute) {
  Dice dice(0);
  const HostTensor x = dice.Tensor(DType::kF32, {1, 4, 4, 2});
  PoolAttributes pool{};
  pool.size[0] = pool.size[1] = pool.adaptive = pool.with_indices = 1;
  EXPECT_FALSE(TryRun(kVectorPool, {x}, pool).ok());
  EXPECT_FALSE(TryRun(kVectorUnary, {dice.Tensor(DType::kF64, {3})}, UnaryAttributes{UnaryOp::kExp, 0, 0}).ok());
  EXPECT_FALSE(TryRun(kVectorBinary, {x, x}, BinaryAttributes{BinaryOp::kPower, {}}).ok());
  EXPECT_FALSE(TryRun(kVectorCast, {x}, CastAttributes{DType::kI32}).ok());
  EXPECT_FALSE(TryRun(kVectorReduce, {x}, ReduceAttributes{ReduceOp::kProduct, 1, 0, 0}).ok());
  EXPECT_FALSE(TryRun(kVectorResize, {x}, ResizeAttributes{ResizeMode::kLinear, 2, 2, 0, 0, 0, 1}).ok());
}

}  // namespace
}  // namespace preheat::testing
