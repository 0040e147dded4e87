#include "tests/random_graphs/rounding_noise.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "kernels/common/elements.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/grid_sample.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/reduce.h"
#include "kernels/portable/unary.h"
#include "tests/support/host_tensor.h"

namespace preheat::random_graphs {
namespace {

using testing::HostTensor;

// Fused int8 kernels round their multipliers by less than this part of a step.
constexpr double kStepNoise = 0.02;

// Returns a dtype's relative rounding error. f64 gets that of f32, since passes match constants at f32 precision.
double Epsilon(DType dtype) { return dtype == DType::kF16 ? 0x1p-10 : dtype == DType::kBF16 ? 0x1p-7 : 0x1p-21; }

double LargestFinite(const Tensor& tensor) {
  double largest = 0;
  for (const double number : HostTensor::CopyOf(tensor).Values()) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return largest;
}

// Returns the absolute error of the vectorized functions near their zeros, as docs/kernels.md states it.
double AbsoluteError(const Call& call) {
  if (call.kernel != &kUnary) return 0;
  return call.attributes<UnaryAttributes>().op == UnaryOp::kGelu ? 1e-6 : 1e-7;
}

}  // namespace

void RoundingNoise::Disturb(const Tensor& tensor, double relative, double absolute, bool is_systematic) {
  std::vector<double> numbers = HostTensor::CopyOf(tensor).Values();
  const double common = Uniform();
  for (double& number : numbers) {
    if (!std::isfinite(number)) continue;
    // Terms that nearly cancel here may cancel exactly in another order, which a comparison with zero shows.
    const bool cancels = std::abs(number) <= absolute && random_() % 4 == 0;
    number = cancels ? 0 : number + (is_systematic ? common : Uniform()) * (relative * std::abs(number) + absolute);
  }
  CopyElements(LocalTensor(TensorType::Of(DType::kF64, tensor.shape()), numbers.data()), tensor);
}

void RoundingNoise::Requantize(const Call& call) {
  if (call.input(1).ElementCount() != 1) return;
  const HostTensor real(TensorType::Of(DType::kF32, call.input(0).shape()));
  CopyElements(call.input(0), real);
  // A fused product rounds its bias to the scale of its sums, which may cost up to half a step.
  const double step = Load<double>(call.input(1));
  // A rounded bias or multiplier moves a whole channel the same way, which a mean does not average out.
  Disturb(real, 0, kStepNoise * step + std::min(std::exchange(bias_step_, 0), step), random_() % 2 == 0);
  std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
  inputs[0] = static_cast<const Tensor&>(real);
  Call again = call;
  again.inputs = inputs;
  EXPECT_TRUE(RunKernel(again).ok());
}

void RoundingNoise::AfterKernel(size_t /*instruction*/, const Call& call) {
  // In these kernels, the rounding error is proportional to the terms of a sum, and not to its result.
  static const std::set<std::string_view> kSumming = {"accumulate", "attention",   "conv",   "distance",
                                                      "fourier",    "grid_sample", "matmul", "normalize",
                                                      "pool",       "reduce",      "resize", "softmax"};
  static const std::set<std::string_view> kRounding = {"binary",     "cast",    "choose_quantization",
                                                       "dequantize", "scatter", "unary"};
  if (call.kernel == &kQuantize) return Requantize(call);
  if (call.kernel == &kDequantize) last_scales_ = {last_scales_[1], LargestFinite(call.input(1))};
  const bool is_product = call.kernel == &kConv || call.kernel == &kMatMul;
  if (is_product && call.input(2).present()) bias_step_ = last_scales_[0] * last_scales_[1];
  const bool adds_its_input = call.kernel == &kReduce || call.kernel == &kGridSample;
  const double largest_term = is_product       ? LargestFinite(call.input(0)) * LargestFinite(call.input(1))
                              : adds_its_input ? LargestFinite(call.input(0))
                                               : 0;
  const bool sums = kSumming.count(call.kernel->name) != 0;
  if (!sums && kRounding.count(call.kernel->name) == 0) return;
  for (const Tensor& output : call.outputs) {
    if (!IsFloat(output.dtype)) continue;
    // The error of an f16 is at least the spacing of its subnormal numbers.
    const double floor = output.dtype == DType::kF16 ? 0x1p-24 : AbsoluteError(call);
    Disturb(output, Epsilon(output.dtype),
            floor + (sums ? Epsilon(DType::kF32) * std::max(largest_term, LargestFinite(output)) : 0));
  }
}

}  // namespace preheat::random_graphs
