#include <gmock/gmock.h>

#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/elementwise/quantize_dynamically.h"
#include "kernels/cpu/gemm/pack_dynamic.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "tests/kernels/cpu/random_gemms.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

ChooseQuantizationAttributes Int8From(int64_t first_axis) { return {first_axis, -128, 127, 1e-7, 1}; }

HostTensor Integers(Dice& dice, DType dtype, const Shape& shape, int64_t low, int64_t high) {
  std::vector<double> values(TensorType::Of(dtype, shape).ElementCount());
  for (double& value : values) value = static_cast<double>(dice.Between(low, high));
  return {dtype, shape, values};
}

// Random weights of a format, and the floats that they stand for.
struct Weights {
  Weights(Dice& dice, const WeightFormat& format) : high_first(dice.Between(0, 1)) {
    const bool paired = format.bits == 4 && !dice.OneIn(3);
    const int64_t half = 1 << (format.bits - 1);
    integers = paired ? Integers(dice, DType::kU8, {format.n, (format.k + 1) / 2}, 0, 255)
                      : Integers(dice, DType::kI8, {format.n, format.k}, -half, half - 1);
    const double unit = 1.0 / static_cast<double>(half);
    scales = HostTensor::Random(format.scale_dtype, {dice.OneIn(5) ? 1 : format.n, format.groups()}, dice.engine,
                                dice.OneIn(4) ? -unit / 2 : unit / 16, unit / 2);
    reals = RunOne(kDequantize, {integers, scales},
                   DequantizeAttributes{DType::kF32, format.group_size, paired ? 4 : 0, format.k, high_first});
  }

  HostTensor Transposed() const {
    HostTensor transposed = reals;
    std::swap(transposed.own_sizes[0], transposed.own_sizes[1]);
    std::swap(transposed.own_strides[0], transposed.own_strides[1]);
    return transposed;
  }

  int64_t high_first;
  HostTensor integers;
  HostTensor scales;
  HostTensor reals;
};

HostTensor Rounded(const HostTensor& x, const ChooseQuantizationAttributes& choose) {
  const std::vector<HostTensor> chosen = *TryRun(kChooseQuantization, {x}, choose);
  const HostTensor levels = RunOne(kQuantize, {x, chosen[0], chosen[1]}, QuantizeAttributes{DType::kI8, -128, 127, 0});
  return RunOne(kDequantize, {levels, chosen[0], chosen[1]}, DequantizeAttributes{DType::kF32, 0, 0, 0, 0});
}

HostTensor As(DType dtype, const HostTensor& x) {
  return x.present() ? HostTensor(dtype, x.sizes_vector(), x.Values()) : x;
}

TEST(QuantizeDynamicallyTest, GivesThePortableKernelsLevels) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape shape = {dice.Between(1, 3), dice.Between(1, 4), dice.Between(1, dice.OneIn(8) ? 1500 : 40)};
    const HostTensor given = HostTensor::Random(dice.Float(), shape, dice.engine, dice.OneIn(3) ? 1 : -3, 5);
    const HostTensor x = As(DType::kF32, given);
    const int64_t shift = dice.OneIn(3) ? 128 : 0;
    const ChooseQuantizationAttributes choose{dice.Between(0, 3), shift - 128, shift + 127, 1e-7, dice.Between(0, 1)};
    const std::vector<HostTensor> chosen = *TryRun(kChooseQuantization, {x}, choose);
    std::vector<double> levels =
        RunOne(kQuantize, {x, chosen[0], chosen[1]}, QuantizeAttributes{DType::kI32, choose.min, choose.max, 0})
            .Values();
    for (double& level : levels) level -= static_cast<double>(shift);
    std::vector<double> pairs;
    for (size_t i = 0; i < chosen[0].Values().size(); ++i) {
      pairs.insert(pairs.end(), {chosen[0].Values()[i], chosen[1].Values()[i] - static_cast<double>(shift)});
    }
    const std::vector<HostTensor> fused =
        *TryRun(kQuantizeDynamically, {given}, choose, {2, seed % 2 == 0 ? &dice.engine : nullptr});
    EXPECT_EQ(fused[0].Values(), levels);
    EXPECT_EQ(fused[1].Values(), pairs);
  }
}

TEST(QuantizeDynamicallyTest, GivesARowThatIsNotFiniteAScaleOfNaN) {
  for (const double bad : {std::nan(""), HUGE_VAL, -HUGE_VAL}) {
    for (size_t position = 0; position < 22; ++position) {
      std::vector<double> values(22, 1);
      values[position] = bad;
      const std::vector<double> pairs =
          TryRun(kQuantizeDynamically, {HostTensor(DType::kF32, {2, 11}, values)}, Int8From(1))->back().Values();
      EXPECT_EQ(std::isnan(pairs[0]), position < 11);
      EXPECT_EQ(std::isnan(pairs[2]), position >= 11);
    }
  }
}

// The keys of the dynamic microkernels that this CPU has.
std::vector<const GemmMicrokernel*> DynamicGemms() {
  EXPECT_TRUE(SettleCpuFeatures().ok());
  std::vector<const GemmMicrokernel*> rows;
  for (const GemmMicrokernel& row : GemmMicrokernels()) {
    if (IsDynamic(row.key.layout.type) && FindGemm(HostCpuFeatures(), row.key) == &row) rows.push_back(&row);
  }
  return rows;
}

class DynamicGemmTest : public ::testing::TestWithParam<const GemmMicrokernel*> {
 protected:
  // The preferred microkernel takes a format that the one under test cannot.
  static QuantizedWeightAttributes LayoutOf(const WeightFormat& format) {
    const GemmKey& key = GetParam()->key;
    return QuantizedWeightAttributes::Of(
        format, CanHold(key.layout, format) ? key : BestDynamicGemm(HostCpuFeatures(), format).key);
  }

  static WeightOnlyMatMulAttributes WeightOnlyAttributes(const WeightFormat& format,
                                                         const UnaryAttributes& activation) {
    auto attributes = WeightOnlyMatMulAttributes::For(HostCpuFeatures(), format, {activation});
    for (const FloatTile& tile : Tiles()) {
      if (!IsGrouped(GetParam()->key.layout.type) || tile.nr != GetParam()->nr()) continue;
      attributes.weights = LayoutOf(format);
      attributes.tile = tile;
    }
    return attributes;
  }

  static WeightFormat RandomFormat(Dice& dice, int64_t columns) {
    const int64_t groups = dice.OneIn(2) ? 1 : dice.Between(2, 4);
    const int64_t group_size = dice.OneIn(2) ? 32 * dice.Between(1, dice.OneIn(3) ? 9 : 2) : dice.Between(1, 70);
    return {columns, groups * group_size, dice.OneIn(3) ? 8 : 4, group_size,
            dice.OneIn(3) ? DType::kF32 : DType::kBF16};
  }

  // `attributes` stand for `real_attributes` of the primitive, whose weight is given.
  template <typename Attributes, typename RealAttributes>
  static void ExpectAsPortable(Dice& dice, const Kernel& kernel, const Attributes& attributes, const Kernel& primitive,
                               const RealAttributes& real_attributes, const HostTensor& x, int64_t first_axis,
                               const Weights& weights, const HostTensor& real_weight) {
    const auto [layout, dtype] = attributes.gemm;
    const HostTensor rounded = Rounded(x, Int8From(first_axis));
    const HostTensor bias = dice.OneIn(3) ? HostTensor() : dice.Tensor(dtype, {layout.format.n});
    const HostTensor residual =
        dice.Addend(dtype, RunOne(primitive, {rounded, real_weight}, real_attributes).sizes_vector());
    const HostTensor expected =
        RunOne(primitive, {rounded, real_weight, As(DType::kF32, bias), As(DType::kF32, residual)}, real_attributes);

    const bool packs_bias = !dice.OneIn(4);
    const HostTensor packed = RunOne(kPackDynamic, {weights.integers, weights.scales, packs_bias ? bias : HostTensor()},
                                     PackDynamicAttributes{layout, weights.high_first}, {2});
    const std::vector<HostTensor> quantized = *TryRun(kQuantizeDynamically, {x}, Int8From(first_axis));
    const auto odd = [&](const HostTensor& tensor) {
      return tensor.present() && tensor.rank > 0 && dice.OneIn(2) ? tensor.Scrambled(dice.engine, tensor.rank - 1)
                                                                  : tensor;
    };
    const auto run = [&](int workers) {
      return RunOne(kernel,
                    {odd(quantized[0]), packed, packs_bias ? HostTensor() : bias, odd(residual), odd(quantized[1])},
                    attributes, {workers});
    };
    const HostTensor alone = run(1);
    EXPECT_TRUE(Near(alone, As(dtype, expected), ToleranceOf(dtype)));
    EXPECT_TRUE(Near(run(3), alone));
  }

  static void ExpectMatMulAsPortable(Dice& dice, const WeightFormat& format, Shape rows) {
    const Weights weights(dice, format);
    const DynamicMatMulAttributes attributes{{LayoutOf(format), dice.Float()}, {dice.Activation()}};
    rows.push_back(format.k);
    const HostTensor x = HostTensor::Random(DType::kF32, rows, dice.engine, -0.5, 1);
    ExpectAsPortable(dice, kDynamicMatMul, attributes, kMatMul, attributes.matmul, dice.OneIn(8) ? dice.Spoiled(x) : x,
                     dice.Between(0, x.rank - 1), weights, weights.Transposed());
  }
};

TEST_P(DynamicGemmTest, MatMulMatchesPortableOnRandomShapes) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Shape rows = {dice.OneIn(4) ? 1 : dice.Between(0, 19)};
    if (dice.OneIn(2)) rows.insert(rows.begin(), dice.Between(1, 3));
    ExpectMatMulAsPortable(dice, RandomFormat(dice, dice.Between(1, 70)), rows);
  }
}

TEST_P(DynamicGemmTest, MatMulMatchesPortableAcrossCacheBlocksAndTasks) {
  Dice dice(1);
  ExpectMatMulAsPortable(dice, {99, 400, 8, 400, DType::kF32}, {301});
  ExpectMatMulAsPortable(dice, {1100, 64, 4, 32, DType::kBF16}, {13});
  ExpectMatMulAsPortable(dice, {700, 576, 4, 32, DType::kBF16}, {1});
}

TEST_P(DynamicGemmTest, ConvMatchesPortableOnRandomShapes) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    DynamicConvAttributes attributes{{}, {}, {{}, 1, dice.Activation(), 0}};
    Window& window = attributes.conv.window;
    Shape x = {dice.Between(1, 2)};
    Shape weight = {dice.Between(1, 20)};
    for (int64_t axis = 0, rank = dice.Between(1, 3); axis < rank; ++axis) {
      weight.push_back(attributes.taps[axis] = dice.Between(1, 3));
      x.push_back(dice.Between(5, 7));
      window.stride[axis] = dice.Between(1, 2);
      window.dilation[axis] = dice.Between(1, 2);
      window.pad_before[axis] = dice.Between(0, 2);
      window.pad_after[axis] = dice.Between(0, 2);
    }
    const bool is_wide = seed % 2 == 1;  // Some microkernels then read the windows without im2col.
    if (is_wide) x.back() = dice.Between(20, 50);
    x.push_back(is_wide ? 4 * dice.Between(1, 3) : dice.Between(1, 9));
    weight.push_back(x.back());
    const int64_t depth = TensorType::Of(DType::kF32, weight).ElementCount() / weight[0];
    const WeightFormat format{weight[0], depth, dice.OneIn(3) ? 4 : 8, depth, DType::kF32};
    attributes.gemm = {LayoutOf(format), dice.Float()};
    const Weights weights(dice, format);
    ExpectAsPortable(dice, kDynamicConv, attributes, kConv, attributes.conv,
                     HostTensor::Random(DType::kF32, x, dice.engine, -0.5, 1), dice.Between(0, 1), weights,
                     HostTensor(DType::kF32, weight, weights.reals.Values()));
  }
}

// Microkernels that multiply in 16 bits leave convs of these sizes to Winograd's method.
TEST_P(DynamicGemmTest, ConvMatchesPortableWithManyChannels) {
  if (GetParam()->key.layout.type != GemmType::kDynamicInt8 || GetParam()->key.layout.kr > 2) return;
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape x = {2, dice.Between(7, 8), dice.Between(7, 13), seed == 0 ? 72 : 28};
    const Shape weight = {dice.Between(1, 20), 3, 3, x[3]};
    const WeightFormat format{weight[0], 9 * x[3], 8, 9 * x[3], DType::kF32};
    const DynamicConvAttributes attributes{
        {LayoutOf(format), dice.Float()}, {3, 3}, {{{1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1, dice.Activation(), 0}};
    const Weights weights(dice, format);
    std::vector<double> values = HostTensor::Random(DType::kF32, x, dice.engine, -0.5, 1).Values();
    values[0] = -2;  // The two images get different zero points.
    ExpectAsPortable(dice, kDynamicConv, attributes, kConv, attributes.conv, HostTensor(DType::kF32, x, values),
                     seed % 2, weights, HostTensor(DType::kF32, weight, weights.reals.Values()));
  }
}

TEST_P(DynamicGemmTest, WeightOnlyMatMulMatchesPortableOnRandomShapes) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const WeightFormat format = RandomFormat(dice, dice.Between(1, seed < 5 ? 600 : 70));
    const WeightOnlyMatMulAttributes attributes = WeightOnlyAttributes(format, dice.Activation());
    const Weights weights(dice, format);
    const DType dtype = dice.Float();
    const int64_t rows = dice.OneIn(4) ? 1 : dice.Between(0, seed < 5 ? 150 : 19);
    HostTensor x = dice.Tensor(dtype, {dice.Between(1, 2), rows, format.k});
    if (dice.OneIn(4)) x = dice.Spoiled(x);
    const HostTensor bias = dice.Tensor(dtype, {format.n});
    const HostTensor residual = dice.Addend(dtype, {x.size(0), rows, format.n});
    const HostTensor expected =
        RunOne(kMatMul, {As(DType::kF32, x), weights.Transposed(), As(DType::kF32, bias), As(DType::kF32, residual)},
               attributes.matmul);
    const HostTensor packed = RunOne(kPackDynamic, {weights.integers, weights.scales, bias},
                                     PackDynamicAttributes{attributes.weights, weights.high_first});
    const HostTensor alone = RunOne(kWeightOnlyMatMul, {x, packed, {}, residual}, attributes);
    EXPECT_TRUE(Near(alone, As(dtype, expected), ToleranceOf(dtype)));
    EXPECT_TRUE(
        Near(RunOne(kWeightOnlyMatMul, {x.Scrambled(dice.engine, 2), packed, {}, residual}, attributes, {3}), alone));
  }
}

// Equal inputs make every digit as large as it may be.
TEST_P(DynamicGemmTest, WeightOnlySumsOfTheLargestDigitsDoNotOverflow) {
  if (!IsGrouped(GetParam()->key.layout.type)) return;
  for (const int64_t depth : {33, 512, 1024, 65536}) {
    const WeightOnlyMatMulAttributes attributes = WeightOnlyAttributes({2, depth, 8, depth, DType::kF32}, {});
    std::vector<double> weights(depth, -128);
    weights.resize(2 * depth, 127);
    const HostTensor packed = RunOne(kPackDynamic, {{DType::kI8, {2, depth}, weights}, {DType::kF32, {}, {1}}},
                                     PackDynamicAttributes{attributes.weights, 0});
    for (const double x : {1.0, -1.0, 1.00002, -1.9999}) {
      const double sum = x * static_cast<double>(depth);
      const HostTensor row(DType::kF32, {1, depth}, std::vector<double>(depth, x));
      EXPECT_TRUE(Near(RunOne(kWeightOnlyMatMul, {row, packed}, attributes),
                       HostTensor(DType::kF32, {1, 2}, {-128 * sum, 127 * sum}), 1e-6))
          << depth << " " << x;
    }
  }
}

// Multiplies rows by weights[n, k] with a scale of 1/3.
HostTensor WeightOnlyProduct(const HostTensor& x, const HostTensor& weights) {
  const WeightFormat format{weights.size(0), weights.size(1), 8, weights.size(1), DType::kF32};
  const auto attributes = WeightOnlyMatMulAttributes::For(HostCpuFeatures(), format, {});
  const HostTensor packed = RunOne(kPackDynamic, {weights, HostTensor(DType::kF32, {1, 1}, {1.0 / 3})},
                                   PackDynamicAttributes{attributes.weights, 0});
  return RunOne(kWeightOnlyMatMul, {x, packed}, attributes);
}

TEST(WeightOnlyMatMulTest, IsAsAccurateAsFloatsBesideAnOutlierThatMeetsZeros) {
  constexpr int64_t kDepth = 512;
  constexpr int64_t kColumns = 40;
  for (const double outlier : {0.5, 300.0, -1e6, 1e30}) {
    Dice dice(1);
    std::vector<double> x = HostTensor::Random(DType::kF32, {kDepth}, dice.engine, -1, 1).Values();
    std::vector<double> weights = Integers(dice, DType::kI8, {kColumns, kDepth}, -128, 127).Values();
    x[7] = outlier;
    for (int64_t column = 0; column < kColumns; ++column) weights[column * kDepth + 7] = 0;
    const std::vector<double> results =
        WeightOnlyProduct({DType::kF32, {1, kDepth}, x}, {DType::kI8, {kColumns, kDepth}, weights}).Values();
    ASSERT_EQ(results.size(), kColumns);
    for (int64_t column = 0; column < kColumns; ++column) {
      double exact = 0;
      for (int64_t k = 0; k < kDepth; ++k) exact += x[k] * weights[column * kDepth + k] / 3;
      EXPECT_NEAR(results[column], exact, 1e-3) << outlier;  // The results are about 300 in size.
    }
  }
}

TEST(WeightOnlyMatMulTest, KeepsInfinityNaNAndZeroInTheirRows) {
  const HostTensor x(DType::kF32, {4, 2}, {-HUGE_VAL, 1, NAN, 1, 0, 0, 3e37, 3});
  const HostTensor weights(DType::kI8, {3, 2}, {3, 1, -3, 1, 0, 1});
  const double inf = HUGE_VAL;
  const HostTensor expected(DType::kF32, {4, 3}, {-inf, inf, NAN, NAN, NAN, NAN, 0, 0, 0, 3e37, -3e37, 1});
  EXPECT_TRUE(Near(WeightOnlyProduct(x, weights), expected, 1e-6));
}

TEST_P(DynamicGemmTest, SumsOfExtremeIntegersAreExact) {
  // Columns 0 and 4 may share their bytes. Groups of 224 are the longest whose sums Arm's loops hold as floats.
  constexpr int64_t kColumns = 8;
  for (const int64_t depth : {128, 224, 256}) {
    for (const int64_t bits : {4, 8}) {
      const auto half = static_cast<double>(1 << (bits - 1));
      const std::vector<double> weights = {-half, -half, half - 1, half - 1, -half, half - 1, -half, half - 1};
      const auto rows_of = [&](const std::vector<double>& numbers) {
        std::vector<double> values;
        for (const double number : numbers) values.insert(values.end(), depth, number);
        return HostTensor(DType::kI8, {static_cast<int64_t>(numbers.size()), depth}, values);
      };
      const QuantizedWeightAttributes layout = LayoutOf({kColumns, depth, bits, depth, DType::kF32});
      const HostTensor packed =
          RunOne(kPackDynamic, {rows_of(weights), HostTensor(DType::kF32, {}, {1})}, PackDynamicAttributes{layout, 0});
      for (const std::vector<double>& inputs : {std::vector<double>{-128, 127}, {-128}, {127}}) {
        std::vector<double> expected;
        for (const double input : inputs) {
          for (const double weight : weights) expected.push_back(static_cast<double>(depth) * input * weight);
        }
        const HostTensor product =
            RunOne(kDynamicMatMul, {rows_of(inputs), packed, {}, {}, HostTensor(DType::kF32, {1, 2}, {1, 0})},
                   DynamicMatMulAttributes{{layout, DType::kF32}, {}});
        EXPECT_EQ(product.Values(), expected) << bits << " bits, " << depth << " terms";
      }
    }
  }
}

TEST_P(DynamicGemmTest, RefusesBadWeightsGroupsAndLayouts) {
  Dice dice(1);
  const QuantizedWeightAttributes good = LayoutOf({3, 64, 4, 32, DType::kBF16});
  const auto pack = [&](const QuantizedWeightAttributes& layout, double scale, int64_t weight = 7) {
    return TryRun(kPackDynamic,
                  {Integers(dice, DType::kI8, {3, 64}, weight, weight), HostTensor(DType::kBF16, {1, 2}, {1, scale})},
                  PackDynamicAttributes{layout, 0});
  };
  EXPECT_THAT(pack(good, 1, 8).error().message(), HasSubstr("does not fit in 4 bits"));
  QuantizedWeightAttributes bad = good;
  bad.format.group_size = 48;
  EXPECT_THAT(pack(bad, 1).error().message(), HasSubstr("group size 48 does not divide 64"));

  const auto multiply = [&](const QuantizedWeightAttributes& layout, int64_t depth, int64_t scales) {
    return TryRun(kDynamicMatMul,
                  {Integers(dice, DType::kI8, {4, depth}, 0, 1),
                   FirstResult(pack(good, 1)),
                   {},
                   {},
                   dice.Tensor(DType::kF32, {scales, 2})},
                  DynamicMatMulAttributes{{layout, DType::kF32}, {}})
        .error()
        .code();
  };
  EXPECT_EQ(multiply(good, 64, 2), Code::kOk);
  EXPECT_EQ(multiply(good, 32, 2), Code::kInvalidArgument);
  EXPECT_EQ(multiply(good, 64, 3), Code::kInvalidArgument);
  EXPECT_EQ(multiply(good, 64, 0), Code::kInvalidArgument);
  bad = good;
  bad.format.n = 300;
  EXPECT_EQ(multiply(bad, 64, 2), Code::kInvalidArgument);
  bad = good;
  bad.tile.mr += 20;
  EXPECT_EQ(multiply(bad, 64, 2), Code::kUnsupported);
}

INSTANTIATE_TEST_SUITE_P(EachRow, DynamicGemmTest, ::testing::ValuesIn(DynamicGemms()),
                         [](const auto& row) { return row.param->name; });

}  // namespace
}  // namespace preheat::testing
