// Sums of many equal terms, whose rounding errors all lean one way, in the fast kernels that are selected by default.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr int64_t kTerms = 262144;
constexpr double kTerm = 0.6F;
constexpr double kDot = kTerm * kTerm * kTerms;

// Runs one operator on inputs of these shapes, whose elements are all kTerm, and compares its last result.
void ExpectAccurate(const std::string& node, const std::vector<Shape>& shapes, const char* kernel, double expected) {
  SCOPED_TRACE(node);
  std::string parameters;
  HostTensors inputs;
  for (const Shape& shape : shapes) {
    std::string sizes;
    for (const int64_t size : shape) sizes += Format("{}{}", sizes.empty() ? "" : ",", size);
    parameters += Format("{}%x{}: f32[{}]", inputs.empty() ? "" : ", ", inputs.size(), sizes);
    const HostTensor& input = inputs.emplace_back(TensorType::Of(DType::kF32, shape));
    std::fill_n(input.as<float>(), input.ElementCount(), kTerm);
  }
  PreparedGraph prepared("method(" + parameters + ") {\n%y = " + node + "\nyield(%y)\n}");
  ASSERT_TRUE(prepared.error().ok()) << prepared.error().message();
  EXPECT_THAT(prepared.Kernels(), ::testing::Contains(kernel));
  // PyTorch's matmul is off by 9e-6 here.
  EXPECT_NEAR(FirstResult(prepared.Run(inputs)).Values().back() / expected, 1, 2e-5);
}

TEST(FastLongSums, OfProducts) {
  const std::string conv = "conv(%x0, %x1) stride=[1] dilation=[1] groups=";
  ExpectAccurate("matmul(%x0, %x1)", {{1, kTerms}, {kTerms, 3}}, "unpacked_matmul", kDot);
  ExpectAccurate("matmul(%x0, %x1)", {{9, kTerms}, {kTerms, 3}}, "packed_matmul", kDot);
  ExpectAccurate(conv + "1", {{1, 513, 512}, {2, 512, 512}}, "packed_conv", kDot);
  ExpectAccurate(conv + "2", {{1, kTerms, 2}, {2, kTerms, 1}}, "packed_conv", kDot);
}

TEST(FastLongSums, OfElements) {
  ExpectAccurate("reduce(%x0) op=mean axes=2", {{2, kTerms}}, "vector_reduce", kTerm);
  ExpectAccurate("reduce(%x0) op=mean axes=1", {{kTerms, 5}}, "vector_reduce", kTerm);
  ExpectAccurate("normalize(%x0) first_axis=1 rms=1", {{2, kTerms}}, "vector_normalize", 1);
}

TEST(FastLongSums, InAttention) {
  for (const int64_t queries : {1, 9}) {
    ExpectAccurate("attention(%x0, %x1, %x2) scale=1", {{1, 1, queries, 4}, {1, 1, kTerms, 4}, {1, 1, kTerms, 4}},
                   "tiled_attention", kTerm);
  }
}

}  // namespace
}  // namespace preheat::testing
