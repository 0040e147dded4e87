#include "kernels/common/elements.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/half.h"
#include "kernels/common/strided_walk.h"
#include "tests/support/positions.h"

namespace preheat::testing {
namespace {

// What the bits of a 16-bit float with this many fraction bits mean, by IEEE 754.
double Decode(uint32_t bits, int fraction_bits) {
  const int top = (1 << (15 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> fraction_bits) & top;
  const double fraction = std::ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
  const double magnitude = exponent == top ? (fraction == 0 ? INFINITY : NAN)
                           : exponent == 0 ? std::ldexp(fraction, 1 - top / 2)
                                           : std::ldexp(1 + fraction, exponent - top / 2);
  return bits >= 0x8000 ? -magnitude : magnitude;
}

template <typename Half>
void CheckEveryValue(int fraction_bits) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const auto value = static_cast<float>(Decode(bits, fraction_bits));
    const float widened = Half{static_cast<uint16_t>(bits)}.ToFloat();
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(widened) && std::isnan(Half::From(widened).ToFloat())) << bits;
      continue;
    }
    ASSERT_EQ(BitCast<uint32_t>(widened), BitCast<uint32_t>(value)) << bits;
    ASSERT_EQ(Half::From(value).bits, bits);
    if (std::isinf(value)) continue;
    const double next = Decode(bits + 1, fraction_bits);
    const double gap = std::isinf(next) ? value - Decode(bits - 1, fraction_bits) : next - value;
    const auto tie = static_cast<float>(value + gap / 2);
    ASSERT_EQ(Half::From(tie).bits, bits + bits % 2);
    ASSERT_EQ(Half::From(std::nextafter(tie, value)).bits, bits);
    ASSERT_EQ(Half::From(std::nextafter(tie, static_cast<float>(next))).bits, bits + 1);
  }
}

TEST(Half, Float16WidensExactlyAndRoundsToEven) { CheckEveryValue<Float16>(10); }

TEST(Half, BFloat16WidensExactlyAndRoundsToEven) { CheckEveryValue<BFloat16>(7); }

std::vector<double> Converted(DType from, const std::vector<double>& values, DType to) {
  const Shape shape = {static_cast<int64_t>(values.size())};
  const HostTensor result(TensorType::Of(to, shape));
  CopyElements(HostTensor(from, shape, values), result);
  return result.Values();
}

TEST(CopyElements, ConvertsAsPyTorchDoes) {
  using ::testing::ElementsAre;
  EXPECT_THAT(Converted(DType::kF32, {2.9, -2.9, 0.5}, DType::kI32), ElementsAre(2, -2, 0));
  EXPECT_THAT(Converted(DType::kI32, {256, -1, 300}, DType::kU8), ElementsAre(0, 255, 44));
  EXPECT_THAT(Converted(DType::kU8, {200}, DType::kI8), ElementsAre(-56));
  EXPECT_THAT(Converted(DType::kF64, {0, -0.0, 1e-300, NAN}, DType::kBool), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(Converted(DType::kI64, {256, 0}, DType::kBool), ElementsAre(1, 0));
  EXPECT_THAT(Converted(DType::kI32, {2049, 70000}, DType::kF16), ElementsAre(2048, INFINITY));
  EXPECT_THAT(Converted(DType::kU64, {0x1p63}, DType::kF32), ElementsAre(0x1p63));
}

TEST(CopyElements, KeepsIntegersThatADoubleCannotHold) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  const HostTensor from(TensorType::Of(DType::kI64, {}));
  const HostTensor to(TensorType::Of(DType::kU64, {}));
  Store(kOdd, from);
  CopyElements(from, to);
  EXPECT_EQ(*to.as<int64_t>(), kOdd);
}

TEST(CopyElements, BroadcastsBetweenAnyStrides) {
  std::mt19937 random(1);
  for (const DType dtype : {DType::kU8, DType::kF16, DType::kI32, DType::kF64}) {
    for (const DType result : {dtype, DType::kF32}) {
      const HostTensor from = Counting({3, 1, 70}, dtype).Scrambled(random);
      const HostTensor to = Counting({2, 3, 2, 70}, result).Scrambled(random);
      CopyElements(from, to);
      EXPECT_TRUE(Near(to, Tabulate(result, {2, 3, 2, 70}, [](const Shape& p) { return p[1] * 70 + p[3] + 1; })));
    }
  }
}

TEST(StridedWalk, MergesAdjacentAxes) {
  const HostTensor x = Counting({2, 1, 3, 4});
  const HostTensor row = Counting({4});
  EXPECT_EQ(StridedWalk({&x, &x}).run_length(), 24);
  const StridedWalk broadcast({&x, &row});
  ASSERT_EQ(broadcast.rank(), 2);
  EXPECT_EQ(broadcast.size(1), 6);
  EXPECT_EQ(broadcast.stride(1, 1), 0);
}

TEST(StridedWalk, PiecesVisitEachElementOnceAndInStep) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 20; ++trial) {
    const HostTensor a = Counting({3, 1, 4, 5}).Scrambled(random);
    const HostTensor b = a.Scrambled(random);
    const auto order = trial % 2 == 0 ? StridedWalk::Order::kRowMajor : StridedWalk::Order::kMemory;
    const StridedWalk walk({&a, &b}, order);
    std::vector<double> seen;
    for (int64_t begin = 0; begin < 60; begin += 7) {
      walk.ForEachRun(begin, std::min<int64_t>(begin + 7, 60), 3, [&](const int64_t* at, int64_t length) {
        EXPECT_LE(length, 3);
        for (int64_t i = 0; i < length; ++i) {
          seen.push_back(Load<double>(a, at[0] + i * walk.run_stride(0)));
          EXPECT_EQ(Load<double>(b, at[1] + i * walk.run_stride(1)), seen.back());
        }
      });
    }
    if (order == StridedWalk::Order::kMemory) std::sort(seen.begin(), seen.end());
    EXPECT_EQ(seen, Counting({60}).Values());
  }
}

TEST(StridedWalk, RankZeroHasOneElementAndAnEmptyTensorNone) {
  for (const Shape& shape : {Shape{}, Shape{3, 0, 2}}) {
    const HostTensor x = Counting(shape);
    int64_t visited = 0;
    StridedWalk({&x}).ForEachRun([&](const int64_t* /*at*/, int64_t length) { visited += length; });
    EXPECT_EQ(visited, shape.empty() ? 1 : 0);
  }
}

}  // namespace
}  // namespace preheat::testing
