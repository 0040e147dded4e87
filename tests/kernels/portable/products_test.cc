// Matmul and conv, against sums that are written out term by term.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

constexpr UnaryAttributes kRelu{UnaryOp::kClamp, 0, std::numeric_limits<double>::infinity()};

struct Precision {
  DType dtype;
  double tolerance;
};
constexpr Precision kPrecisions[] = {{DType::kF64, 1e-14}, {DType::kF32, 1e-5}, {DType::kF16, 1e-3}};

TEST(MatMulTest, BroadcastsAndFinishesAcrossTiles) {
  constexpr int64_t kRows = 17, kDepth = 35, kColumns = 19;
  std::mt19937 random(1);
  for (const auto [dtype, tolerance] : kPrecisions) {
    const std::vector<HostTensor> inputs = {HostTensor::Random(dtype, {2, 1, kRows, kDepth}, random),
                                            HostTensor::Random(dtype, {3, kDepth, kColumns}, random),
                                            HostTensor::Random(dtype, {kColumns}, random),
                                            HostTensor::Random(dtype, {kRows, 1}, random)};
    const auto a = inputs[0].Values(), b = inputs[1].Values(), bias = inputs[2].Values(), residual = inputs[3].Values();
    std::vector<double> expected;
    for (int64_t matrix = 0; matrix < 6; ++matrix) {
      for (int64_t m = 0; m < kRows; ++m) {
        for (int64_t n = 0; n < kColumns; ++n) {
          double sum = bias[n] + residual[m];
          for (int64_t k = 0; k < kDepth; ++k) {
            sum += a[(matrix / 3 * kRows + m) * kDepth + k] * b[(matrix % 3 * kDepth + k) * kColumns + n];
          }
          expected.push_back(std::max(sum, 0.0));
        }
      }
    }
    EXPECT_TRUE(Near(RunOne(kMatMul, inputs, MatMulAttributes{kRelu}, {3, &random}),
                     HostTensor(dtype, {2, 3, kRows, kColumns}, expected), tolerance));
  }
}

TEST(MatMulTest, HalvesAccumulateInF32AndIntegersWrap) {
  const auto dot = [](DType dtype, int64_t count, double value) {
    const std::vector<double> values(count, value);
    return RunOne(kMatMul, {{dtype, {1, count}, values}, {dtype, {count, 1}, values}}, MatMulAttributes{}).Values()[0];
  };
  EXPECT_EQ(dot(DType::kBF16, 8192, 1), 8192);
  EXPECT_EQ(dot(DType::kI8, 2, 10), 200 - 256);
  EXPECT_EQ(dot(DType::kI64, 1, 0x1p32), 0);
  EXPECT_EQ(dot(DType::kF32, 0, 1), 0);
}

TEST(MatMulTest, RefusesOperandsThatDoNotFit) {
  const HostTensor a(DType::kF32, {1, 2}, {1, 2});
  const HostTensor b(DType::kF32, {2, 1}, {1, 2});
  const auto error = [](const std::vector<HostTensor>& inputs) {
    return TryRun(kMatMul, inputs, MatMulAttributes{}).error().message();
  };
  EXPECT_THAT(error({a, a}), HasSubstr("2 columns"));
  EXPECT_THAT(error({a, {DType::kF64, {2, 1}, {1, 2}}}), HasSubstr("one dtype"));
  EXPECT_THAT(error({a, b, {DType::kF32, {2}, {1, 2}}}), HasSubstr("bias"));
  EXPECT_THAT(error({a, b, {}, a}), HasSubstr("broadcast"));
}

// Adds the product of every pair of an input element and a weight to wherever it belongs. One image, two spatial axes.
std::vector<double> Convolve(const HostTensor& x, const HostTensor& weight, const ConvAttributes& conv,
                             const Shape& shape) {
  const auto values = x.Values(), weights = weight.Values();
  std::vector<double> sums(shape[1] * shape[2] * shape[3]);
  const Window& window = conv.window;
  for (int64_t i = 0; i < x.ElementCount(); ++i) {
    for (int64_t j = 0; j < weight.ElementCount(); ++j) {
      const int64_t from[] = {i / x.size(3) / x.size(2), i / x.size(3) % x.size(2)};
      const int64_t tap[] = {j / weight.size(3) / weight.size(2) % weight.size(1), j / weight.size(3) % weight.size(2)};
      const int64_t filter = j / (weight.ElementCount() / weight.size(0));
      bool reaches = i % x.size(3) == filter / (shape[3] / conv.groups) * weight.size(3) + j % weight.size(3);
      int64_t to[2];
      for (const int axis : {0, 1}) {
        const int64_t shift = tap[axis] * window.dilation[axis] - window.pad_before[axis];
        const int64_t stride = window.stride[axis];
        to[axis] = conv.transposed != 0 ? from[axis] * stride + shift : (from[axis] - shift) / stride;
        reaches = reaches && to[axis] >= 0 && to[axis] < shape[axis + 1] &&
                  (conv.transposed != 0 || to[axis] * stride + shift == from[axis]);
      }
      if (reaches) sums[(to[0] * shape[2] + to[1]) * shape[3] + filter] += values[i] * weights[j];
    }
  }
  return sums;
}

TEST(ConvTest, MatchesTheDefinition) {
  struct Case {
    int64_t groups, channels, filters, transposed, height, width;
  };
  std::mt19937 random(2);
  for (const Case& c : {Case{1, 18, 17, 0, 3, 6}, Case{3, 2, 2, 0, 3, 6}, Case{66, 1, 1, 0, 3, 6},
                        Case{2, 1, 3, 0, 3, 6}, Case{2, 3, 2, 1, 12, 6}, Case{3, 1, 1, 1, 12, 6}}) {
    const ConvAttributes conv{{{2, 1}, {1, 2}, {1, 0}, {0, 2}}, c.groups, kRelu, c.transposed};
    const Shape shape = {1, c.height, c.width, c.groups * c.filters};
    for (const auto [dtype, tolerance] : kPrecisions) {
      const HostTensor x = HostTensor::Random(dtype, {1, 6, 6, c.groups * c.channels}, random);
      const HostTensor weight = HostTensor::Random(dtype, {shape[3], 3, 2, c.channels}, random);
      const HostTensor bias = HostTensor::Random(dtype, {shape[3]}, random);
      const HostTensor residual = HostTensor::Random(dtype, shape, random);
      std::vector<double> expected = Convolve(x, weight, conv, shape);
      const auto biases = bias.Values(), residuals = residual.Values();
      for (size_t i = 0; i < expected.size(); ++i) {
        expected[i] = std::max(expected[i] + biases[i % biases.size()] + residuals[i], 0.0);
      }
      EXPECT_TRUE(
          Near(RunOne(kConv, {x, weight, bias, residual}, conv, {2, &random}), {dtype, shape, expected}, tolerance))
          << c.groups << " groups of " << c.channels;
    }
  }
}

TEST(ConvTest, AnInfiniteWeightStaysOutOfTheGapsOfATransposedConv) {
  const ConvAttributes conv{{{2}, {1}, {0}, {-1}}, 1, {}, 1};
  EXPECT_TRUE(Near(RunOne(kConv, {{DType::kF32, {1, 2, 1}, {1, -1}}, {DType::kF32, {1, 1, 1}, {INFINITY}}}, conv),
                   {DType::kF32, {1, 4, 1}, {INFINITY, 0, -INFINITY, 0}}));
}

TEST(ConvTest, RefusesWindowsThatDoNotFit) {
  const HostTensor x(DType::kF32, {1, 2, 1}, {1, 2});
  const auto error = [&](const Window& window, int64_t groups = 1, int64_t transposed = 0) {
    return TryRun(kConv, {x, x}, ConvAttributes{window, groups, {}, transposed}).error().message();
  };
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  EXPECT_THAT(error({{0}, {1}, {}, {}}), HasSubstr("must be positive"));
  EXPECT_THAT(error({{1}, {2}, {}, {}}), HasSubstr("too small for a window of 3"));
  EXPECT_THAT(error({{1}, {1}, {-1}, {1}}), HasSubstr("padding"));
  EXPECT_THAT(error({{1}, {1}, {kHuge}, {kHuge}}), HasSubstr("padding"));
  EXPECT_THAT(error({{1}, {kHuge}, {}, {}}), HasSubstr("too large"));
  EXPECT_THAT(error({{kHuge}, {1}, {}, {}}, 1, 1), HasSubstr("too large"));
  EXPECT_THAT(error({{1}, {1}, {}, {}}, 0), HasSubstr("0 groups"));
}

}  // namespace
}  // namespace preheat::testing
