#include "tests/random_graphs/unspecified.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable/attention.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/fourier.h"
#include "kernels/portable/quantize.h"
#include "tests/support/host_tensor.h"

namespace preheat::random_graphs {
namespace {

bool HasAny(const Tensor& tensor, bool (*is_such)(double)) {
  if (!IsFloat(tensor.dtype)) return false;
  const std::vector<double> numbers = testing::HostTensor::CopyOf(tensor).Values();
  return std::any_of(numbers.begin(), numbers.end(), is_such);
}

bool HasInfinity(const Tensor& tensor) {
  return HasAny(tensor, [](double number) { return std::isinf(number); });
}

bool HasNonFinite(const Tensor& tensor) {
  return HasAny(tensor, [](double number) { return !std::isfinite(number); });
}

bool Overflows(const Call& call) {
  const std::string_view name = call.kernel->name;
  return name != "stack_row" &&  // The later rows of its result are undefined.
         std::any_of(call.outputs.begin(), call.outputs.end(), HasInfinity) &&
         std::none_of(call.inputs.begin(), call.inputs.end(), HasInfinity);
}

bool TakesNonFinite(const Call& call) {
  return (call.kernel == &kConv && HasNonFinite(call.input(1))) ||
         (call.kernel == &kFourier && std::any_of(call.inputs.begin(), call.inputs.end(), HasNonFinite)) ||
         (call.kernel == &kQuantize && HasAny(call.input(0), [](double number) { return std::isnan(number); }));
}

bool MayHideNonFinite(const Call& call) {
  if (call.kernel != &kAttention && call.kernel->replaces != &kAttention) return false;
  const bool has_limits = call.input(4).present() || call.input(5).present();
  const bool is_masked = call.input(3).present() || has_limits;
  const auto attributes = call.attributes<AttentionAttributes>();
  // A row whose scores are all minus infinity counts as masked.
  const bool may_zero_a_row =
      attributes.zero_masked_rows != 0 && (HasInfinity(call.input(0)) || HasInfinity(call.input(1)));
  return (is_masked && HasNonFinite(call.input(1))) || (has_limits && HasNonFinite(call.input(0))) ||
         ((is_masked || attributes.causal != 0 || may_zero_a_row) && HasNonFinite(call.input(2)));
}

// A scale of NaN also reaches the results whose windows lie wholly in the padding.
bool SpoilsAWholeImage(const Call& call) {
  return std::string_view(call.kernel->name) == "dynamic_conv" && HasNonFinite(call.input(4));
}

// What the zero points of weights add to a product is its residual.
bool MayCancelInfinity(const Call& call) {
  return std::string_view(call.kernel->name) == "weight_only_matmul" && HasInfinity(call.input(0)) &&
         HasNonFinite(call.input(3));
}

}  // namespace

void UnspecifiedWatch::AfterKernel(size_t /*instruction*/, const Call& call) {
  has_seen_ = has_seen_ || MayHideNonFinite(call) || MayCancelInfinity(call) || SpoilsAWholeImage(call) ||
              (is_plain_plan_ && (Overflows(call) || TakesNonFinite(call)));
}

}  // namespace preheat::random_graphs
