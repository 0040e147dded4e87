#pragma once

#include <array>
#include <random>

#include "runtime/executor.h"

namespace preheat::random_graphs {

// Disturbs the results of a plain Plan's kernels by a few times what another order of rounding could. How far the
// outputs then move tells how much two right answers may differ, also after a comparison or a quantize.
class RoundingNoise final : public Observer {
 public:
  explicit RoundingNoise(uint32_t seed) : random_(seed) {}

  void BeforeKernel() override {}
  void AfterKernel(size_t instruction, const Call& call) override;

 private:
  double Uniform() { return std::uniform_real_distribution<double>(-1, 1)(random_); }
  void Disturb(const Tensor& tensor, double relative, double absolute, bool is_systematic = false);
  void Requantize(const Call& call);

  std::mt19937 random_;
  std::array<double, 2> last_scales_ = {};  // The largest scale of each of the last two dequantize nodes.
  // The scale of the last matmul's or conv's sums, if it has a bias and has not been quantized yet.
  double bias_step_ = 0;
};

}  // namespace preheat::random_graphs
