// The lowerings of reductions, sorting, random operators, Fourier transforms and complex values.
#include <gmock/gmock.h>

#include <cmath>
#include <complex>

#include "tests/support/lowering.h"

namespace preheat::testing {
namespace {

using ::testing::AnyOf;
using ::testing::Each;
using ::testing::UnorderedElementsAre;

HostTensor F32(const Shape& shape, const std::vector<double>& values) { return {DType::kF32, shape, values}; }
HostTensor I64(const Shape& shape, const std::vector<double>& values) { return {DType::kI64, shape, values}; }
HostTensor Matrix() { return F32({2, 3}, {3, 1, 2, 4, 6, 5}); }

TEST(Reductions, NoAxesMeanAllExceptToAny) {
  EXPECT_TRUE(Gives("aten::sum.IntList_out", {Matrix(), Ints({}), false, kNoArgument}, {F32({}, {21})}));
  EXPECT_TRUE(Gives("aten::mean.out", {Matrix(), kNoArgument, true, kNoArgument}, {F32({1, 1}, {3.5})}));
  EXPECT_TRUE(Gives("aten::amin.out", {Matrix(), Ints({-1}), false}, {F32({2}, {1, 4})}));
  EXPECT_TRUE(Gives("aten::any.dims_out", {F32({2}, {0, 3}), Ints({}), false}, {{DType::kBool, {2}, {0, 1}}}));
  EXPECT_TRUE(Gives("aten::any.all_out", {HostTensor(DType::kU8, {2}, {0, 3})}, {{DType::kU8, {}, {1}}}));
  EXPECT_TRUE(Gives("aten::prod.int_out", {F32({}, {3}), -1, true, kNoArgument}, {F32({}, {3})}));
}

TEST(Reductions, WidenBeforeTheySum) {
  EXPECT_TRUE(Gives("aten::sum.out", {HostTensor(DType::kBool, {3}, {1, 0, 1}), kNoArgument}, {I64({}, {2})}));
  EXPECT_TRUE(Gives("aten::prod.out", {HostTensor(DType::kI8, {2}, {100, 100}), kNoArgument}, {I64({}, {10000})}));
}

TEST(Reductions, MeasureSpread) {
  EXPECT_TRUE(Gives("aten::var.out", {Matrix(), Ints({0}), false, false}, {F32({3}, {0.25, 6.25, 2.25})}));
  EXPECT_TRUE(Gives("aten::var_mean.correction_out", {Matrix(), Ints({1}), kNoArgument, true},
                    {F32({2, 1}, {1, 1}), F32({2, 1}, {2, 5})}));
  EXPECT_TRUE(Gives("aten::std.correction_out", {Matrix(), Ints({0}), 0, false}, {F32({3}, {0.5, 2.5, 1.5})}));
  for (const auto& [order, norm] : {std::pair{0.0, 2.0}, {1, 7}, {2, 5}, {3, std::cbrt(91)}, {-HUGE_VAL, 0}}) {
    EXPECT_TRUE(Gives("aten::linalg_vector_norm.out", {F32({3}, {-3, 0, 4}), order, kNoArgument, false, kNoArgument},
                      {F32({}, {norm})}, 1e-6));
  }
  EXPECT_TRUE(Gives("aten::_pdist_forward.out", {Matrix(), 1.0}, {F32({1}, {9})}));
  EXPECT_TRUE(Gives("aten::_cdist_forward.out", {Matrix(), Matrix(), 1.0, kNoArgument}, {F32({2, 2}, {0, 9, 9, 0})}));
}

TEST(Sorting, GivesValuesAndIndices) {
  EXPECT_TRUE(Gives("aten::sort.values", {Matrix(), -1, true},
                    {F32({2, 3}, {3, 2, 1, 6, 5, 4}), I64({2, 3}, {0, 2, 1, 1, 2, 0})}));
  EXPECT_TRUE(Gives("aten::topk.values", {Matrix(), Given::AtRunTime(1), 1, false, true},
                    {F32({2, 1}, {1, 4}), I64({2, 1}, {1, 0})}));
  EXPECT_TRUE(Gives("aten::max.dim_max", {Matrix(), 1, false}, {F32({2}, {3, 6}), I64({2}, {0, 1})}));
  EXPECT_TRUE(Gives("aten::argmax.out", {Matrix(), kNoArgument, true}, {I64({1, 1}, {4})}));
  EXPECT_TRUE(Gives("aten::cummin.out", {F32({3}, {2, 3, 1}), 0}, {F32({3}, {2, 2, 1}), I64({3}, {0, 0, 2})}));
  EXPECT_TRUE(
      Gives("aten::cumsum.out", {HostTensor(DType::kBool, {3}, {1, 0, 1}), 0, kNoArgument}, {I64({3}, {1, 1, 2})}));
}

TEST(Sorting, AScalarIsALineOfOne) {
  const std::vector<HostTensor> expected = {F32({}, {7}), I64({}, {0})};
  EXPECT_TRUE(Gives("aten::sort.values", {F32({}, {7}), -1, false}, expected));
  EXPECT_TRUE(Gives("aten::topk.values", {F32({}, {7}), 1, 0, true, true}, expected));
  EXPECT_TRUE(Gives("aten::min.dim_min", {F32({}, {7}), 0, true}, expected));
}

TEST(Sorting, SearchesInTheCommonDType) {
  EXPECT_TRUE(Gives("aten::bucketize.Scalar_out", {2.5, I64({3}, {1, 2, 3}), true, false}, {{DType::kI32, {}, {2}}}));
  EXPECT_TRUE(Gives("aten::searchsorted.Tensor_out",
                    {F32({3}, {3, 1, 2}), F32({2}, {1, 2}), false, false, "right", I64({3}, {1, 2, 0})},
                    {I64({2}, {1, 2})}));
}

TEST(RandomOperators, DropoutScalesWhatItKeeps) {
  const HostTensor ones = F32({1000}, std::vector<double>(1000, 1));
  const std::vector<TensorType> declared = {Type(DType::kF32, {1000}), Type(DType::kBool, {1000})};
  const Expected<Lowered> lowered = TryLower("aten::native_dropout.out", {ones, 0.75, true}, declared);
  ASSERT_TRUE(lowered.ok()) << lowered.error().message();
  std::vector<double> kept = lowered->results[1].Values();
  EXPECT_NEAR(std::count(kept.begin(), kept.end(), 1), 250, 55);  // Four standard deviations.
  for (double& value : kept) value *= 4;
  EXPECT_EQ(lowered->results[0].Values(), kept);
  EXPECT_TRUE(Gives("aten::native_dropout.out", {ones, 0.75, false}, {ones, {DType::kBool, {1000}, ones.Values()}}));
}

TEST(RandomOperators, IntegersStayInRange) {
  const std::vector<double> drawn =
      LowerOne("aten::randint.low_out", {-2, 0, Ints({50})}, {Type(DType::kI32, {50})}).Values();
  EXPECT_THAT(drawn, Each(AnyOf(-2, -1)));
  EXPECT_THAT(drawn, ::testing::IsSupersetOf({-2, -1}));
  EXPECT_THAT(LowerOne("aten::randperm.out", {4}, {Type(DType::kI64, {4})}).Values(), UnorderedElementsAre(0, 1, 2, 3));
}

using Complex = std::complex<double>;

HostTensor C128(const Shape& shape, const std::vector<Complex>& values) {
  HostTensor z(Type(DType::kC128, shape));
  std::copy(values.begin(), values.end(), z.as<Complex>());
  return z;
}

void ExpectComplex(std::string_view name, const std::vector<Given>& arguments, const Shape& shape,
                   const std::vector<Complex>& expected) {
  for (const int64_t slack : {0, 3}) {
    const HostTensor z = LowerOne(name, arguments, {Type(DType::kC128, shape)}, {slack});
    ASSERT_TRUE(SameShape(z.shape(), shape)) << name;
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_LT(std::abs(z.as<Complex>()[i] - expected[i]), 1e-14) << name;
  }
}

TEST(ComplexOperators, AgreeWithTheStandardLibrary) {
  const Complex p(-3, 4);
  const Complex q(0.5, -2);
  const HostTensor x = C128({2}, {p, q});
  const HostTensor y = C128({}, {q});
  ExpectComplex("aten::add.out", {x, F32({1}, {1}), 2}, {2}, {p + 2.0, q + 2.0});
  ExpectComplex("aten::mul.out", {x, y}, {2}, {p * q, q * q});
  ExpectComplex("aten::div.out", {x, y}, {2}, {p / q, 1});
  ExpectComplex("aten::div.out", {C128({}, {p * 1e300}), C128({}, {q * 1e300})}, {}, {p / q});
  ExpectComplex("aten::_conj_copy.out", {x}, {2}, {std::conj(p), std::conj(q)});
  ExpectComplex("aten::exp.out", {x}, {2}, {std::exp(p), std::exp(q)});
  ExpectComplex("aten::log.out", {x}, {2}, {std::log(p), std::log(q)});
  ExpectComplex("aten::sqrt.out", {x}, {2}, {std::sqrt(p), std::sqrt(q)});
  ExpectComplex("aten::sum.IntList_out", {x, Ints({0}), false, kNoArgument}, {}, {p + q});
  ExpectComplex("aten::view_as_complex_copy.out", {HostTensor(DType::kF64, {2}, {-3, 4})}, {}, {p});
  EXPECT_TRUE(Gives("aten::abs.out", {C128({}, {p})}, {{DType::kF64, {}, {5}}}));
  EXPECT_TRUE(Gives("aten::view_as_real_copy.out", {x}, {{DType::kF64, {2, 2}, {-3, 4, 0.5, -2}}}));
  EXPECT_TRUE(Gives("aten::_to_copy.out", {C128({2}, {{0, 1}, 0})}, {{DType::kBool, {2}, {1, 0}}}));
}

TEST(FourierOperators, TransformSeveralAxes) {
  const HostTensor x(DType::kF64, {2, 4}, {1, 2, 3, 4, 0, 1, 0, 0});
  const std::vector<Complex> half = {11, {-2, 1}, -3, 9, {-2, 3}, -1};
  ExpectComplex("aten::_fft_r2c.out", {x, Ints({0, 1}), 0, true}, {2, 3}, half);
  ExpectComplex("aten::_fft_r2c.out", {x, Ints({1}), 1, false}, {2, 4},
                {5, {-1, 1}, -1, {-1, -1}, 0.5, {0, -0.5}, -0.5, {0, 0.5}});
  ExpectComplex("aten::_fft_c2c.out", {C128({4}, {0, 4, 0, 0}), Ints({0}), 2, false}, {4}, {1, {0, 1}, -1, {0, -1}});
  EXPECT_TRUE(Gives("aten::_fft_c2r.out", {C128({2, 3}, half), Ints({0, 1}), 2, 4}, {x}, 1e-15));
}

}  // namespace
}  // namespace preheat::testing
