// Decides whether two results of one computation differ by more than rounding explains.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/value.h"

namespace preheat::cli {

// Tracks the coarsest arithmetic on the way to a result, because an f32 output is no more accurate than a bf16 layer
// before it.
class Precision {
 public:
  void Include(preheat_dtype dtype);
  void IncludeQuantization();

  // Returns the allowed error, as a fraction of the sum of an element's magnitude and its tensor's typical magnitude.
  double tolerance() const { return tolerance_; }
  bool quantized() const { return quantized_; }

 private:
  double tolerance_ = 0;
  bool quantized_ = false;
};

// The error that rounding may cause in each element of one tensor.
class Allowance {
 public:
  Allowance(const Value& expected, Precision precision);

  // Whether `got` may stand for `want`, which is an element of the expected tensor. NaN stands only for NaN.
  bool Covers(double want, double got) const;

 private:
  double tolerance_ = 0;
  double typical_ = 0;
  double step_ = 0;
};

// Describes how two values differ, or returns nullopt if they agree. NaNs, infinities, booleans and integers must match
// exactly, except that 8-bit integers count as rounded numbers in a quantized computation.
std::optional<std::string> Difference(const Value& expected, const Value& actual, Precision precision);

// Describes the first output that differs, or returns nullopt if all agree.
std::optional<std::string> Difference(const std::vector<Value>& expected, const std::vector<Value>& actual,
                                      Precision precision);

// Describes the signal-to-noise ratio and the largest error of a lower-precision result.
std::string Loss(const Value& expected, const Value& actual);

}  // namespace preheat::cli
