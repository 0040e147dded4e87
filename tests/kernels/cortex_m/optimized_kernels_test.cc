// The kernels for Cortex-M that have a primitive's operands, against that primitive.
#include "kernels/cortex_m/copy.h"
#include "kernels/cortex_m/float_elementwise.h"
#include "kernels/cortex_m/int8_elementwise.h"
#include "kernels/cortex_m/pool.h"
#include "kernels/cortex_m/softmax.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/quantized_pool.h"
#include "kernels/portable/softmax.h"
#include "tests/kernels/cpu/random_convs.h"

namespace preheat::testing {
namespace {

class CortexStandInTest : public ::testing::TestWithParam<int> {
 protected:
  static constexpr int kRounds = 30;

  Shape AnyShape(int64_t least_rank = 0) {
    Shape shape(dice_.Between(least_rank, 4));
    for (int64_t& size : shape) size = dice_.Between(1, dice_.OneIn(5) ? 11 : 4);
    return shape;
  }
  HostTensor Floats(const Shape& shape) {
    const HostTensor x = HostTensor::Random(DType::kF32, shape, dice_.engine, -5, 5);
    return dice_.OneIn(3) ? dice_.Spoiled(x) : x;
  }
  HostTensor Numbers(const Shape& shape) { return HostTensor::Random(DType::kI8, shape, dice_.engine, -129, 128); }
  Shape Broadcastable(const Shape& shape) { return dice_.Addend(DType::kF32, shape).sizes_vector(); }
  Requantization Range() { return {dice_.Between(-128, 127), dice_.Between(-128, -100), dice_.Between(100, 127)}; }

  template <typename Attributes>
  void ExpectAs(const Kernel& primitive, const Kernel& kernel, const std::vector<HostTensor>& inputs,
                const Attributes& attributes, double tolerance = 0) {
    const Words<Attributes> all(attributes);
    const Span<const int64_t> words(all.data(), primitive.attribute_words);
    const HostTensor expected = FirstResult(RunWords(primitive, inputs, words));
    if (kernel.unit_axis == nullptr) {
      EXPECT_TRUE(Near(FirstResult(RunWords(kernel, inputs, words)), expected, tolerance));
    }
    EXPECT_TRUE(Near(FirstResult(RunWords(kernel, inputs, words, {1, &dice_.engine})), expected, tolerance));
  }

  Dice dice_{GetParam()};
};

TEST_P(CortexStandInTest, Unary) {
  int taken = 0;
  for (int op = 0; op <= static_cast<int>(UnaryOp::kBitwiseNot); ++op) {
    const UnaryAttributes unary{static_cast<UnaryOp>(op), -0.5, 1.5};
    for (const Kernel* kernel : {&kCortexUnary, &kCortexExponential}) {
      const HostTensor x = Floats(AnyShape());
      if (!TryRun(*kernel, {x}, unary).ok()) continue;
      ExpectAs(kUnary, *kernel, {x}, unary);
      ++taken;
    }
  }
  EXPECT_EQ(taken, 12);
}

TEST_P(CortexStandInTest, Binary) {
  for (int round = 0; round < kRounds; ++round) {
    const Shape shape = AnyShape();
    std::vector<HostTensor> operands = {Floats(shape), Floats(Broadcastable(shape))};
    if (dice_.OneIn(2)) std::swap(operands[0], operands[1]);
    ExpectAs(kBinary, kCortexBinary, operands, BinaryAttributes{static_cast<BinaryOp>(round % 6), dice_.Activation()});
  }
}

TEST_P(CortexStandInTest, Int8BinariesRoundTheExactResult) {
  for (int round = 0; round < kRounds; ++round) {
    const Shape shape = AnyShape();
    const std::vector<HostTensor> operands = {Numbers(shape), Numbers(Broadcastable(shape))};
    const bool multiplies = round % 3 == 2;
    const auto multiplier = [&] { return static_cast<double>(dice_.Between(1, 7999)) / (multiplies ? 70000 : 1000); };
    const QuantizedBinaryAttributes binary{static_cast<QuantizedBinaryOp>(round % 3),
                                           dice_.Between(-128, 127),
                                           multiplier(),
                                           dice_.Between(-128, 127),
                                           multiplier(),
                                           Range()};
    const auto steps_of = [&](int operand, int64_t zero_point, double factor) {
      std::vector<double> steps = operands[operand].Values();
      for (double& step : steps) step = (step - static_cast<double>(zero_point)) * factor;
      return HostTensor(DType::kF64, operands[operand].sizes_vector(), steps);
    };
    const std::vector<double> exact = RunOne(kBinary,
                                             {steps_of(0, binary.a_zero_point, binary.a_multiplier),
                                              steps_of(1, binary.b_zero_point, binary.b_multiplier)},
                                             BinaryAttributes{static_cast<BinaryOp>(round % 3), {}})
                                          .Values();
    const std::vector<double> results = RunOne(multiplies ? kCortexInt8Multiply : kCortexInt8Add, operands, binary,
                                               {1, round % 2 == 0 ? &dice_.engine : nullptr})
                                            .Values();
    ASSERT_EQ(results.size(), exact.size());
    const Requantization& to = binary.result;
    for (size_t i = 0; i < exact.size(); ++i) {
      EXPECT_NEAR(results[i],
                  std::clamp(exact[i] + static_cast<double>(to.zero_point), static_cast<double>(to.min),
                             static_cast<double>(to.max)),
                  0.501);
    }
    EXPECT_FALSE(TryRun(multiplies ? kCortexInt8Add : kCortexInt8Multiply, operands, binary).ok());
  }
  const QuantizedBinaryAttributes overflowing{QuantizedBinaryOp::kAdd, 0, 1, 0, 8, Range()};
  EXPECT_FALSE(TryRun(kCortexInt8Add, {Numbers({2}), Numbers({2})}, overflowing).ok());
}

TEST_P(CortexStandInTest, LookUp) {
  for (int round = 0; round < kRounds; ++round) {
    ExpectAs(kLookUp, kCortexLookUp, {Numbers(AnyShape()), Numbers({kLookUpEntries})}, int64_t{0});
  }
}

TEST_P(CortexStandInTest, Conversions) {
  for (int round = 0; round < kRounds; ++round) {
    const HostTensor scale = HostTensor::Random(DType::kF32, {}, dice_.engine, 0.01, 0.06);
    const CortexEncodingAttributes encoding{scale.Values()[0], Range()};
    const HostTensor zero(DType::kI32, {}, {static_cast<double>(encoding.numbers.zero_point)});
    const HostTensor x = round == 0 ? HostTensor(DType::kF32, {5}, {HUGE_VAL, -HUGE_VAL, 1e30, -1e30, -3e5})
                                    : HostTensor::Random(DType::kF32, AnyShape(), dice_.engine, -5, 5);
    const HostTensor q = RunOne(kQuantize, {x, scale, zero},
                                QuantizeAttributes{DType::kI8, encoding.numbers.min, encoding.numbers.max, 0});
    EXPECT_TRUE(Near(RunOne(kCortexQuantize, {x}, encoding), q));
    EXPECT_TRUE(Near(RunOne(kCortexQuantize, {x}, encoding, {1, &dice_.engine}), q));
    EXPECT_TRUE(Near(RunOne(kCortexDequantize, {q}, encoding, {1, &dice_.engine}),
                     RunOne(kDequantize, {q, scale, zero}, DequantizeAttributes{DType::kF32, 0, 0, 0, 0})));
  }
  for (const double scale : {0.0, -1.0, 1e-60, 1e60, std::nan("")}) {
    EXPECT_FALSE(TryRun(kCortexQuantize, {Floats({2})}, CortexEncodingAttributes{scale, Range()}).ok());
  }
}

TEST_P(CortexStandInTest, Copy) {
  for (const DType dtype : {DType::kU8, DType::kI16, DType::kF32, DType::kI64}) {
    ExpectAs(kCopy, kCortexCopy, {HostTensor::Random(dtype, AnyShape(), dice_.engine, 0, 250)}, int64_t{0});
  }
}

TEST_P(CortexStandInTest, Softmax) {
  for (int round = 0; round < kRounds; ++round) {
    const Shape shape = round % 5 == 0 ? Shape{2, dice_.Between(30, 200)} : AnyShape(1);
    const SoftmaxAttributes softmax{dice_.Between(0, static_cast<int64_t>(shape.size()) - 1), round % 2, round % 3 % 2};
    const HostTensor x =
        round % 7 == 0
            ? HostTensor(DType::kF32, {2, 1, 2, 2}, {-HUGE_VAL, 1, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL, 90, -HUGE_VAL, -90})
            : Floats(shape);
    ExpectAs(kSoftmax, softmax.logarithm != 0 ? kCortexLogSoftmax : kCortexSoftmax, {x}, softmax, 1e-6);
  }
}

TEST_P(CortexStandInTest, Pools) {
  for (int round = 0; round < kRounds; ++round) {
    const Conv conv = RandomConv(dice_, 1, dice_.Between(1, 5), 1, false);
    const int64_t divisor = dice_.OneIn(5) ? 7 : 0;
    PoolAttributes pool{static_cast<PoolOp>(round % 2), {1, 1, 1}, conv.attributes.window, 0, 0, divisor, 0, 0};
    std::copy(conv.weight.begin() + 1, conv.weight.end() - 1, pool.size);
    const CortexPoolAttributes plain{{pool.window, {pool.size[0], pool.size[1]}}, pool.op, divisor};
    const HostTensor x = Floats(conv.x);
    if (conv.x.size() > 4) {
      EXPECT_FALSE(TryRun(kCortexPool, {x}, plain).ok());
      continue;
    }
    EXPECT_TRUE(Near(RunOne(kCortexPool, {x}, plain, {1, &dice_.engine}), RunOne(kPool, {x}, pool), 2e-6));
    const HostTensor q = Numbers(conv.x);
    const QuantizedPoolAttributes numbers{pool, dice_.Between(-99, 99), 0.7, Range()};
    const CortexInt8PoolAttributes plain_numbers{plain, numbers.input_zero_point, numbers.multiplier, numbers.result};
    EXPECT_TRUE(
        Near(RunOne(kCortexInt8Pool, {q}, plain_numbers, {1, &dice_.engine}), RunOne(kQuantizedPool, {q}, numbers)));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, CortexStandInTest, ::testing::Range(0, 5));

}  // namespace
}  // namespace preheat::testing
