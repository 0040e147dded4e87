// The unary, binary, where and complex kernels.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "kernels/portable/binary.h"
#include "kernels/portable/complex.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/unary.h"
#include "kernels/portable/where.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

HostTensor Row(DType dtype, const std::vector<double>& values) {
  return {dtype, {static_cast<int64_t>(values.size())}, values};
}

HostTensor Apply(BinaryOp op, DType dtype, const std::vector<double>& a, const std::vector<double>& b) {
  return RunOne(kBinary, {Row(dtype, a), Row(dtype, b)}, BinaryAttributes{op, {}});
}

// Applies an operation to exact 64-bit integers, which a double could not carry.
int64_t ApplyToWords(BinaryOp op, int64_t a, int64_t b, DType dtype = DType::kI64) {
  const HostTensor x(dtype, {}, {0});
  const HostTensor y(dtype, {}, {0});
  *x.as<int64_t>() = a;
  *y.as<int64_t>() = b;
  const HostTensor result = RunOne(kBinary, {x, y}, BinaryAttributes{op, {}});
  return result.dtype == DType::kBool ? *result.as<uint8_t>() : *result.as<int64_t>();
}

TEST(Unary, MatchesPyTorchOnFloats) {
  const struct {
    UnaryAttributes unary;
    std::vector<double> expected;
  } kCases[] = {
      {{UnaryOp::kClamp, -0.5, 2}, {-0.5, 2, kNan}},
      {{UnaryOp::kHardSwish, 0, 0}, {-0.28125, 2.291666666666667, kNan}},
      {{UnaryOp::kHardSigmoid, 0, 0}, {0.375, 0.9166666666666666, kNan}},
      {{UnaryOp::kGelu, 0, 0}, {-0.1699705142826511, 2.48447583668556, kNan}},
      {{UnaryOp::kGeluTanh, 0, 0}, {-0.1700394448343797, 2.484915733910001, kNan}},
      {{UnaryOp::kSilu, 0, 0}, {-0.2406159756184553, 2.310354549946891, kNan}},
      {{UnaryOp::kLeakyRelu, 0.1, 0}, {-0.07500000000000001, 2.5, kNan}},
      {{UnaryOp::kElu, 2, 0.5}, {-0.6254214424180555, 2.5, kNan}},
      {{UnaryOp::kNegate, 0, 0}, {0.75, -2.5, kNan}},
      {{UnaryOp::kSigmoid, 0, 0}, {0.320821300824607, 0.9241418199787566, kNan}},
      {{UnaryOp::kTanh, 0, 0}, {-0.6351489523872873, 0.9866142981514303, kNan}},
      {{UnaryOp::kAbs, 0, 0}, {0.75, 2.5, kNan}},
      {{UnaryOp::kSquare, 0, 0}, {0.5625, 6.25, kNan}},
      {{UnaryOp::kSqrt, 0, 0}, {kNan, 1.58113883008419, kNan}},
      {{UnaryOp::kRsqrt, 0, 0}, {kNan, 0.6324555320336759, kNan}},
      {{UnaryOp::kReciprocal, 0, 0}, {-1.333333333333333, 0.4, kNan}},
      {{UnaryOp::kExp, 0, 0}, {0.4723665527410147, 12.18249396070347, kNan}},
      {{UnaryOp::kLog, 0, 0}, {kNan, 0.9162907318741551, kNan}},
      {{UnaryOp::kSin, 0, 0}, {-0.6816387600233341, 0.5984721441039565, kNan}},
      {{UnaryOp::kCos, 0, 0}, {0.7316888688738209, -0.8011436155469337, kNan}},
      {{UnaryOp::kErf, 0, 0}, {-0.7111556336535151, 0.999593047982555, kNan}},
      {{UnaryOp::kFloor, 0, 0}, {-1, 2, kNan}},
      {{UnaryOp::kCeil, 0, 0}, {-0, 3, kNan}},
      {{UnaryOp::kRound, 0, 0}, {-1, 2, kNan}},
      {{UnaryOp::kTrunc, 0, 0}, {-0, 2, kNan}},
      {{UnaryOp::kSign, 0, 0}, {-1, 1, 0}},
      {{UnaryOp::kExpm1, 0, 0}, {-0.5276334472589853, 11.18249396070347, kNan}},
      {{UnaryOp::kLog1p, 0, 0}, {-1.386294361119891, 1.252762968495368, kNan}},
      {{UnaryOp::kLog2, 0, 0}, {kNan, 1.321928094887362, kNan}},
      {{UnaryOp::kLog10, 0, 0}, {kNan, 0.3979400086720376, kNan}},
      {{UnaryOp::kTan, 0, 0}, {-0.9315964599440725, -0.7470222972386603, kNan}},
      {{UnaryOp::kAsin, 0, 0}, {-0.848062078981481, kNan, kNan}},
      {{UnaryOp::kAcos, 0, 0}, {2.418858405776378, kNan, kNan}},
      {{UnaryOp::kAtan, 0, 0}, {-0.6435011087932844, 1.190289949682532, kNan}},
      {{UnaryOp::kSinh, 0, 0}, {-0.82231673193583, 6.050204481039787, kNan}},
      {{UnaryOp::kCosh, 0, 0}, {1.294683284676845, 6.132289479663686, kNan}},
      {{UnaryOp::kAsinh, 0, 0}, {-0.6931471805599453, 1.647231146371096, kNan}},
      {{UnaryOp::kAcosh, 0, 0}, {kNan, 1.566799236972411, kNan}},
      {{UnaryOp::kAtanh, 0, 0}, {-0.9729550745276566, kNan, kNan}},
  };
  for (const auto& [unary, expected] : kCases) {
    for (const auto& [dtype, tolerance] : {std::pair{DType::kF64, 1e-14}, {DType::kF32, 1e-6}, {DType::kF16, 1e-3}}) {
      EXPECT_TRUE(Near(RunOne(kUnary, {Row(dtype, {-0.75, 2.5, kNan})}, unary), Row(dtype, expected), tolerance))
          << "operation " << static_cast<int>(unary.op);
    }
  }
}

TEST(Unary, IntegersWrapAround) {
  const auto apply = [](UnaryAttributes unary, DType dtype, const std::vector<double>& values) {
    return RunOne(kUnary, {Row(dtype, values)}, unary).Values();
  };
  EXPECT_THAT(apply({UnaryOp::kAbs, 0, 0}, DType::kI8, {-128, -3, 4}), ElementsAre(-128, 3, 4));
  EXPECT_THAT(apply({UnaryOp::kNegate, 0, 0}, DType::kU8, {0, 1}), ElementsAre(0, 255));
  EXPECT_THAT(apply({UnaryOp::kNegate, 0, 0}, DType::kI64, {-0x1p63}), ElementsAre(-0x1p63));
  EXPECT_THAT(apply({UnaryOp::kBitwiseNot, 0, 0}, DType::kU8, {0, 5}), ElementsAre(255, 250));
  EXPECT_THAT(apply({UnaryOp::kBitwiseNot, 0, 0}, DType::kBool, {0, 1}), ElementsAre(1, 0));
  EXPECT_THAT(apply({UnaryOp::kClamp, -1, kInf}, DType::kI64, {-5, 0x1p62}), ElementsAre(-1, 0x1p62));
}

TEST(Unary, RefusesWhatIsNotDefined) {
  EXPECT_FALSE(TryRun(kUnary, {Row(DType::kI32, {1})}, UnaryAttributes{UnaryOp::kExp, 0, 0}).ok());
  EXPECT_FALSE(TryRun(kUnary, {Row(DType::kF32, {1})}, UnaryAttributes{UnaryOp::kBitwiseNot, 0, 0}).ok());
  EXPECT_FALSE(TryRun(kUnary, {Row(DType::kF32, {1})}, UnaryAttributes{static_cast<UnaryOp>(-1), 0, 0}).ok());
}

TEST(Binary, BroadcastsAnyStridesOnAnyWorkers) {
  std::mt19937 random(1);
  const HostTensor a = HostTensor::Random(DType::kF64, {3, 1, 130}, random);
  const HostTensor b = HostTensor::Random(DType::kF64, {50, 1}, random);
  std::vector<double> expected(3 * 50 * 130);
  const std::vector<double> x = a.Values();
  const std::vector<double> y = b.Values();
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = std::max(x[i / 6500 * 130 + i % 130] - y[i / 130 % 50], 0.0);
  }
  for (int workers = 1; workers <= 3; ++workers) {
    const BinaryAttributes subtract{BinaryOp::kSubtract, {UnaryOp::kClamp, 0, kInf}};
    EXPECT_TRUE(Near(RunOne(kBinary, {a, b}, subtract, {workers, &random}), {DType::kF64, {3, 50, 130}, expected}));
  }
}

TEST(Binary, DividesWithEachRounding) {
  for (const DType dtype : {DType::kI8, DType::kI64, DType::kBF16, DType::kF64}) {
    const auto apply = [&](BinaryOp op) { return Apply(op, dtype, {7, -7, 7, -7, 6}, {2, 2, -2, -2, -3}).Values(); };
    EXPECT_THAT(apply(BinaryOp::kFloorDivide), ElementsAre(3, -4, -4, 3, -2));
    EXPECT_THAT(apply(BinaryOp::kTruncDivide), ElementsAre(3, -3, -3, 3, -2));
    EXPECT_THAT(apply(BinaryOp::kRemainder), ElementsAre(1, 1, -1, -1, 0));
    EXPECT_THAT(apply(BinaryOp::kFmod), ElementsAre(1, -1, 1, -1, 0));
  }
  EXPECT_THAT(Apply(BinaryOp::kFloorDivide, DType::kF64, {1, 1, -1}, {0.1, 0, kInf}).Values(),
              ElementsAre(9, kInf, -1));
  EXPECT_TRUE(std::signbit(Apply(BinaryOp::kFloorDivide, DType::kF32, {0}, {-2}).Values()[0]));
}

TEST(Binary, IntegerDivisionByZeroIsAnError) {
  for (const BinaryOp op : {BinaryOp::kFloorDivide, BinaryOp::kTruncDivide, BinaryOp::kRemainder, BinaryOp::kFmod}) {
    const auto result = TryRun(kBinary, {Row(DType::kI32, {1, 2}), Row(DType::kI32, {1, 0})}, BinaryAttributes{op, {}});
    EXPECT_THAT(result.error().message(), HasSubstr("division by zero"));
  }
}

TEST(Binary, IntegersWrapAround) {
  EXPECT_EQ(ApplyToWords(BinaryOp::kAdd, kHighest, 1), kLowest);
  EXPECT_EQ(ApplyToWords(BinaryOp::kMultiply, kHighest, 2), -2);
  EXPECT_EQ(ApplyToWords(BinaryOp::kFloorDivide, kLowest, -1), kLowest);
  EXPECT_EQ(ApplyToWords(BinaryOp::kRemainder, kLowest, -1), 0);
  EXPECT_EQ(ApplyToWords(BinaryOp::kPower, 3, 39), 4052555153018976267);
  EXPECT_THAT(Apply(BinaryOp::kPower, DType::kI8, {2, -1, -1, 1, 2}, {7, -3, -2, -5, -1}).Values(),
              ElementsAre(-128, -1, 1, 1, 0));
  EXPECT_THAT(Apply(BinaryOp::kAdd, DType::kBool, {1, 1, 0}, {1, 0, 0}).Values(), ElementsAre(1, 1, 0));
}

TEST(Binary, ShiftsByAnyCount) {
  EXPECT_THAT(Apply(BinaryOp::kShiftLeft, DType::kI8, {1, 1, -1, 1}, {7, 8, 100, -1}).Values(),
              ElementsAre(-128, 0, 0, 0));
  EXPECT_THAT(Apply(BinaryOp::kShiftRight, DType::kI32, {-8, -8, 8, -8}, {1, 70, 70, -1}).Values(),
              ElementsAre(-4, -1, 0, -1));
}

TEST(Binary, U64IsUnsigned) {
  EXPECT_EQ(ApplyToWords(BinaryOp::kLess, 1, -1, DType::kU64), 1);
  EXPECT_EQ(ApplyToWords(BinaryOp::kFloorDivide, -1, 2, DType::kU64), kHighest);
  EXPECT_EQ(ApplyToWords(BinaryOp::kShiftRight, -1, 63, DType::kU64), 1);
}

TEST(Binary, NanWinsAndComparesFalse) {
  const auto apply = [](BinaryOp op) { return Apply(op, DType::kF16, {kNan, 1, 2}, {1, kNan, 3}); };
  EXPECT_TRUE(Near(apply(BinaryOp::kMinimum), Row(DType::kF16, {kNan, kNan, 2})));
  EXPECT_TRUE(Near(apply(BinaryOp::kMaximum), Row(DType::kF16, {kNan, kNan, 3})));
  EXPECT_TRUE(Near(apply(BinaryOp::kLessEqual), Row(DType::kBool, {0, 0, 1})));
  EXPECT_TRUE(Near(apply(BinaryOp::kNotEqual), Row(DType::kBool, {1, 1, 1})));
}

TEST(Binary, OnlyAHalfTensorMayMeetAnotherDType) {
  const HostTensor number(DType::kF32, {}, {131072});  // Infinite as an f16.
  const BinaryAttributes multiply{BinaryOp::kMultiply, {}};
  EXPECT_TRUE(Near(RunOne(kBinary, {Row(DType::kF16, {0.25}), number}, multiply), Row(DType::kF16, {32768})));
  EXPECT_FALSE(TryRun(kBinary, {Row(DType::kF64, {1}), number}, multiply).ok());
  EXPECT_FALSE(TryRun(kBinary, {Row(DType::kF16, {1}), Row(DType::kF32, {1})}, multiply).ok());
}

TEST(Where, BroadcastsAllThree) {
  std::mt19937 random(2);
  for (const DType dtype : {DType::kU8, DType::kBF16, DType::kF32, DType::kI64}) {
    const std::vector<HostTensor> inputs = {
        {DType::kBool, {2, 1}, {1, 0}}, {dtype, {3}, {1, 2, 3}}, {dtype, {2, 1, 1}, {8, 9}}};
    EXPECT_TRUE(Near(FirstResult(RunWords(kWhere, inputs, {}, {1, &random})),
                     {dtype, {2, 2, 3}, {1, 2, 3, 8, 8, 8, 1, 2, 3, 9, 9, 9}}));
  }
}

TEST(Complex, PartsComeBackThroughACast) {
  std::mt19937 random(3);
  const RunOptions scrambled{1, &random};
  const auto parts = [&](const HostTensor& z) { return FirstResult(RunWords(kParts, {z}, {}, scrambled)); };
  const HostTensor real(DType::kF32, {2, 1}, {1, 2});
  const HostTensor z = FirstResult(RunWords(kComplex, {real, Row(DType::kF32, {3, 4})}, {}, scrambled));
  EXPECT_TRUE(Near(parts(RunOne(kCast, {z}, CastAttributes{DType::kC128}, scrambled)),
                   {DType::kF64, {2, 2, 2}, {1, 3, 1, 4, 2, 3, 2, 4}}));
  EXPECT_TRUE(Near(RunOne(kCast, {z}, CastAttributes{DType::kI8}, scrambled), {DType::kI8, {2, 2}, {1, 1, 2, 2}}));
  EXPECT_TRUE(Near(parts(RunOne(kCast, {real}, CastAttributes{DType::kC32}, scrambled)),
                   {DType::kF16, {2, 1, 2}, {1, 0, 2, 0}}));
}

}  // namespace
}  // namespace preheat::testing
