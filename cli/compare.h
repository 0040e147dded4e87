// Whether two results of one computation differ by more than its rounding explains.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/value.h"

namespace preheat::cli {

// The coarsest arithmetic on the way to a result: an f32 output is no better than the bf16 layer before it.
class Precision {
 public:
  void Include(preheat_dtype dtype);
  void IncludeQuantization();

  // The error allowed, as a part of an element's magnitude plus its tensor's typical one.
  double tolerance() const { return tolerance_; }
  bool quantized() const { return quantized_; }

 private:
  double tolerance_ = 0;
  bool quantized_ = false;
};

// Says how they differ, if they do. NaNs, infinities, booleans and integers must match exactly, except that 8-bit
// integers count as rounded numbers in a quantized computation.
std::optional<std::string> Difference(const Value& expected, const Value& actual, Precision precision);

// The same for the first output that differs.
std::optional<std::string> Difference(const std::vector<Value>& expected, const std::vector<Value>& actual,
                                      Precision precision);

// How much of the signal a lower precision has lost, in words.
std::string Loss(const Value& expected, const Value& actual);

}  // namespace preheat::cli
