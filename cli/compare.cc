#include "cli/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "cli/text.h"

namespace preheat::cli {
namespace {

// Returns the relative error that reordered sums can cause in a deep network. It is 0 for dtypes whose arithmetic is
// exact.
double ToleranceOf(preheat_dtype dtype) {
  switch (PartDType(dtype)) {
    // clang-format off
    case PREHEAT_F64: return 1e-9;
    case PREHEAT_F32: return 1e-4;
    case PREHEAT_F16: return 1e-2;
    case PREHEAT_BF16: return 5e-2;
    default: return 0;
      // clang-format on
  }
}

// The tolerance of a quantized network, in which a value that rounds the other way moves by a whole step and later
// layers spread that.
constexpr double kQuantizedTolerance = 5e-2;

// Estimates the size of the terms that were summed to give an element near zero. This is the root mean square, capped
// at a multiple of the median so that a few huge elements, such as a mask's, do not excuse errors in the others.
double TypicalMagnitude(const Value& tensor) {
  constexpr double kReach = 1000;
  std::vector<double> magnitudes;
  double squares = 0;
  for (size_t i = 0, count = PartCount(tensor); i < count; ++i) {
    const double part = PartAt(tensor, i);
    if (!std::isfinite(part) || part == 0) continue;
    magnitudes.push_back(std::fabs(part));
    squares += part * part;
  }
  if (magnitudes.empty()) return 0;
  const auto median = magnitudes.begin() + (magnitudes.size() - 1) / 2;
  std::nth_element(magnitudes.begin(), median, magnitudes.end());
  return std::min(std::sqrt(squares / static_cast<double>(magnitudes.size())), kReach * *median);
}

// Returns the spacing of a dtype's smallest numbers. A smaller difference is never an error.
double SmallestStep(preheat_dtype dtype) {
  if (dtype == PREHEAT_U8 || dtype == PREHEAT_I8) return 1;
  if (PartDType(dtype) == PREHEAT_F16) return 0x1p-24;
  return PartDType(dtype) == PREHEAT_F64 ? 0x1p-1022 : 0x1p-126;  // Fast kernels may flush subnormals.
}

// Returns the step of floats that were dequantized from 8 bits, which shows in their few, recurring values. Returns 0
// for other tensors.
double QuantizationStep(const Value& tensor) {
  constexpr size_t kLevels = 256;
  std::set<double> levels;
  const size_t count = PartCount(tensor);
  for (size_t i = 0; i < count; ++i) {
    const double part = PartAt(tensor, i);
    if (!std::isfinite(part)) return 0;
    levels.insert(part);
    if (levels.size() > kLevels) return 0;
  }
  if (levels.size() < 2 || 2 * levels.size() > count) return 0;
  double step = INFINITY;
  for (auto level = levels.begin(); std::next(level) != levels.end(); ++level)
    step = std::min(step, *std::next(level) - *level);
  return step;
}

std::string PositionText(const Value& tensor, size_t part) {
  size_t element = PartDType(tensor.dtype) == tensor.dtype ? part : part / 2;
  std::string text;
  for (size_t axis = tensor.sizes.size(); axis-- > 0; element /= tensor.sizes[axis]) {
    text.insert(0, (axis > 0 ? "," : "") + std::to_string(element % tensor.sizes[axis]));
  }
  return "[" + text + "]";
}

std::optional<std::string> ElementDifference(const Value& expected, const Value& actual, Precision precision) {
  if (expected.bytes == actual.bytes) return std::nullopt;
  const size_t width = preheat_dtype_bytes(PartDType(expected.dtype));
  const bool rounded =
      ToleranceOf(expected.dtype) > 0 || (precision.quantized() && width == 1 && expected.dtype != PREHEAT_BOOL);
  const Allowance allowance(expected, precision);
  size_t wrong = 0, worst = 0;
  double worst_error = -1;
  for (size_t i = 0, count = PartCount(expected); i < count; ++i) {
    if (std::memcmp(&expected.bytes[i * width], &actual.bytes[i * width], width) == 0) continue;
    const double want = PartAt(expected, i), got = PartAt(actual, i);
    if (rounded && allowance.Covers(want, got)) continue;
    const double error = std::isfinite(want) && std::isfinite(got) ? std::fabs(got - want) : INFINITY;
    ++wrong;
    if (error > worst_error) {
      worst = i;
      worst_error = error;
    }
  }
  if (wrong == 0) return std::nullopt;
  return Printf("%zu of %zu numbers differ, most at %s: expected %s, got %s", wrong, PartCount(expected),
                PositionText(expected, worst).c_str(), PartText(expected, worst).c_str(),
                PartText(actual, worst).c_str());
}

}  // namespace

Allowance::Allowance(const Value& expected, Precision precision)
    : typical_(TypicalMagnitude(expected)),
      step_(std::max(SmallestStep(expected.dtype), precision.quantized() ? QuantizationStep(expected) : 0)) {
  precision.Include(expected.dtype);
  tolerance_ = precision.tolerance();
}

bool Allowance::Covers(double want, double got) const {
  if (!std::isfinite(want) || !std::isfinite(got)) return want == got || (std::isnan(want) && std::isnan(got));
  return std::fabs(got - want) <= tolerance_ * (std::fabs(want) + typical_) + step_;
}

void Precision::Include(preheat_dtype dtype) { tolerance_ = std::max(tolerance_, ToleranceOf(dtype)); }

void Precision::IncludeQuantization() {
  tolerance_ = std::max(tolerance_, kQuantizedTolerance);
  quantized_ = true;
}

std::optional<std::string> Difference(const Value& expected, const Value& actual, Precision precision) {
  if (expected.kind != actual.kind || expected.dtype != actual.dtype || expected.sizes != actual.sizes) {
    return "expected " + TypeText(expected.View()) + ", got " + TypeText(actual.View());
  }
  if (expected.kind == PREHEAT_TENSOR) return ElementDifference(expected, actual, precision);
  const bool same = expected.kind == PREHEAT_REAL
                        ? !ElementDifference(AsTensor(expected), AsTensor(actual), precision)
                        : expected.integer == actual.integer && expected.bytes == actual.bytes;
  if (same) return std::nullopt;
  return "expected " + ScalarText(expected.View()) + ", got " + ScalarText(actual.View());
}

std::optional<std::string> Difference(const std::vector<Value>& expected, const std::vector<Value>& actual,
                                      Precision precision) {
  if (expected.size() != actual.size()) return Printf("expected %zu outputs, got %zu", expected.size(), actual.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    if (const auto difference = Difference(expected[i], actual[i], precision)) {
      return Printf("output %zu: %s", i, difference->c_str());
    }
  }
  return std::nullopt;
}

std::string Loss(const Value& expected, const Value& actual) {
  const Value wanted = AsTensor(expected);
  const Value given = AsTensor(actual);
  if (wanted.sizes != given.sizes) return "another shape, " + TypeText(given.View());
  if (wanted.bytes == given.bytes) return "the same bits";
  double signal = 0;
  double noise = 0;
  double largest = 0;
  for (size_t i = 0; wanted.kind == PREHEAT_TENSOR && i < PartCount(wanted); ++i) {
    const double error = std::abs(PartAt(given, i) - PartAt(wanted, i));
    signal += PartAt(wanted, i) * PartAt(wanted, i);
    noise += error * error;
    largest = std::max(largest, error);
  }
  return Printf("%.1f dB of signal to noise, and errors of up to %.3g", 10 * std::log10(signal / noise), largest);
}

}  // namespace preheat::cli
