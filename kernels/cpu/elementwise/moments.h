#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {

// The mean and the summed squared deviations of runs of floats, as accurate for values far from zero as near it.
class Moments {
 public:
  static constexpr int64_t kLongestRun = 1024;

  void Add(const LayerLoops& kernels, const float* run, int64_t length) {
    const auto count = static_cast<double>(length);
    const Deviations deviations = kernels.deviations(run, length);
    if (std::isfinite(deviations.sum_of_squares)) {
      const double shift = deviations.sum * (1 / count);
      return Merge(count, deviations.center + shift, std::max(deviations.sum_of_squares - deviations.sum * shift, 0.0));
    }
    for (int64_t i = 0; i < length; ++i) Merge(1, run[i], run[i] * 0.0);  // Doubles may hold what floats did not.
  }

  double mean() const { return mean_; }
  double squares() const { return squares_; }

 private:
  // Chan's update.
  void Merge(double count, double mean, double squares) {
    const double gap = mean - mean_;
    const double share = count_ == 0 ? 1 : count / (count_ + count);
    squares_ += squares + gap * gap * count_ * share;
    mean_ += gap * share;
    count_ += count;
  }

  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace preheat
