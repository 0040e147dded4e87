// The vector and blocked kernels against the primitives that they replace.
#include "kernels/common/elements.h"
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
#include "tests/kernels/cpu/stand_ins.h"

namespace preheat::testing {
namespace {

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
    pool.op = PoolOp::kMaximum;
    pool.with_indices = 1;
    const HostTensor with_ties = HostTensor::Random(DType::kU8, shape, dice.engine, 0, 9);
    Check(dice, kVectorPool, {dice.Spoiled({DType::kF32, shape, with_ties.Values()})}, pool, 0);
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
    Check(dice, kVectorSoftmax, {x}, softmax, 1e-6);
    Check(dice, kVectorSoftmax, {x}, SoftmaxAttributes{x.rank - 1, softmax.logarithm, 0}, 1e-6);
  });
}

TEST(StandInsTest, SoftmaxOfMaskedRows) {
  constexpr double kOut = -HUGE_VAL;
  const HostTensor x(DType::kF32, {4, 2}, {kOut, kOut, kOut, std::nan(""), kOut, 3, -3e38, 3e38});
  Dice dice(0);
  const HostTensor columns(DType::kF32, {2, 4}, {kOut, kOut, kOut, -3e38, kOut, std::nan(""), 3, 3e38});
  for (const int64_t flags : {0, 1, 2, 3}) {
    Check(dice, kVectorSoftmax, {x}, SoftmaxAttributes{1, flags / 2, flags % 2}, 0);
    Check(dice, kVectorSoftmax, {columns}, SoftmaxAttributes{0, flags / 2, flags % 2}, 0);
  }
}

TEST(StandInsTest, Normalize) {
  ForSeeds(200, [](Dice& dice) {
    const Shape shape = RandomShape(dice, dice.Between(1, 4));
    const HostTensor x = RandomFloats(dice, shape);
    Check(dice, kVectorNormalize, {x, dice.Addend(x.dtype, shape), dice.Addend(x.dtype, shape)},
          NormalizeAttributes{dice.Between(0, x.rank - 1), 1e-5, dice.OneIn(3)}, 1e-6);
  });
}

// The image is [N, groups, channels of a group, pixels] with its channels adjacent, as in a group norm after a conv.
TEST(StandInsTest, NormalizeChannelsLast) {
  ForSeeds(60, [](Dice& dice) {
    const Shape shape = {dice.Between(1, 2), dice.Between(1, 20), dice.Between(1, dice.OneIn(6) ? 100 : 4),
                         dice.Between(1, 150)};
    const double mean = dice.OneIn(3) ? 1e4 : 0;
    const double spread = dice.OneIn(8) ? 1e19 : 1;
    const HostTensor planar = HostTensor::Random(mean == 0 && spread == 1 ? dice.Float() : DType::kF32, shape,
                                                 dice.engine, mean - spread, mean + spread);
    TensorType type = TensorType::Of(planar);
    std::rotate(type.dim_order + 1, type.dim_order + 3, type.dim_order + 4);
    const HostTensor x(type);
    CopyElements(planar, x);
    const Shape each_channel = {shape[1], shape[2], 1};
    const Tensors inputs = {x, dice.Tensor(x.dtype, each_channel), dice.Tensor(x.dtype, each_channel)};
    const NormalizeAttributes normalize{2, 1e-5, dice.OneIn(4)};
    const HostTensor alone = RunOne(kVectorNormalize, inputs, normalize);
    EXPECT_TRUE(Near(alone, RunOne(kNormalize, inputs, normalize), IsHalf(x.dtype) ? ToleranceOf(x.dtype) : 1e-6));
    EXPECT_TRUE(Near(RunOne(kVectorNormalize, inputs, normalize, {4}), alone));
  });
}

TEST(StandInsTest, StatisticsSurviveLargeMeansAndLargeValues) {
  Dice dice(0);
  for (const auto& [low, high] : {std::pair{1e6, 1e6 + 2}, std::pair{-1e19, 1e19}}) {
    const HostTensor x = HostTensor::Random(DType::kF32, {20, 3000}, dice.engine, low, high);
    for (const int64_t rms : {0, 1}) Check(dice, kVectorNormalize, {x}, NormalizeAttributes{1, 1e-5, rms}, 1e-6);
    const HostTensor short_rows = HostTensor::Random(DType::kF32, {40, 50}, dice.engine, low, high);
    for (const int64_t rms : {0, 1})
      Check(dice, kVectorNormalize, {short_rows}, NormalizeAttributes{1, 1e-5, rms}, 1e-6);
    for (const int64_t axes : {1, 2, 3})
      Check(dice, kVectorReduce, {x}, ReduceAttributes{ReduceOp::kVariance, axes, 0, 1}, 1e-6);
  }
}

TEST(StandInsTest, Resize) {
  ForSeeds(150, [](Dice& dice) {
    const Shape shape = {dice.Between(1, 2), dice.Between(1, 30), dice.Between(1, 30),
                         dice.Between(1, dice.OneIn(2) ? 4 : 40)};
    const ResizeAttributes resize{static_cast<ResizeMode>(dice.Between(0, 3)),
                                  dice.Between(1, 24),
                                  dice.Between(1, 24),
                                  0,
                                  0,
                                  dice.OneIn(2),
                                  dice.OneIn(3)};
    Check(dice, kVectorResize, {RandomFloats(dice, shape)}, resize, 1e-6);
    if (resize.mode == ResizeMode::kNearest) Check(dice, kVectorResize, {RandomOfAnySize(dice, shape)}, resize, 0);
  });
}

TEST(StandInsTest, DeclineWhatTheyCannotCompute) {
  Dice dice(0);
  const HostTensor x = dice.Tensor(DType::kF32, {1, 4, 4, 2});
  PoolAttributes pool{};
  pool.size[0] = pool.size[1] = pool.adaptive = pool.with_indices = 1;
  EXPECT_FALSE(TryRun(kVectorPool, {dice.Tensor(DType::kF16, {1, 4, 4, 2})}, pool).ok());
  EXPECT_FALSE(TryRun(kVectorUnary, {dice.Tensor(DType::kF64, {3})}, UnaryAttributes{UnaryOp::kExp, 0, 0}).ok());
  EXPECT_FALSE(TryRun(kVectorBinary, {x, x}, BinaryAttributes{BinaryOp::kPower, {}}).ok());
  EXPECT_FALSE(TryRun(kVectorCast, {x}, CastAttributes{DType::kI32}).ok());
  EXPECT_FALSE(TryRun(kVectorReduce, {x}, ReduceAttributes{ReduceOp::kProduct, 1, 0, 0}).ok());
  EXPECT_FALSE(TryRun(kVectorResize, {dice.Tensor(DType::kU8, {1, 4, 4, 2})},
                      ResizeAttributes{ResizeMode::kLinear, 2, 2, 0, 0, 0, 1})
                   .ok());
}

}  // namespace
}  // namespace preheat::testing
