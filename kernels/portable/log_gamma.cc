// The C library's lgamma is not used, because it writes a global variable and so is not safe on several threads.
#include "kernels/portable/log_gamma.h"

#include <cmath>

#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr double kLogOfRootOfTwoPi = 0.91893853320467274178;

// Stirling's series, which is exact to double precision from 12 on.
double Stirling(double x) {
  constexpr double kTerms[] = {-691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12};
  const double inverse = 1 / x;
  double series = 0;
  for (const double term : kTerms) series = series * (inverse * inverse) + term;
  return (x - 0.5) * (std::log(x) - 1) + (kLogOfRootOfTwoPi - 0.5) + series * inverse;
}

// A small x is raised by gamma(x + 12) = gamma(x) x (x + 1) ... (x + 11).
double LogGammaOfPositive(double x) {
  if (x == 1 || x == 2) return 0;
  if (x >= 12) return Stirling(x);
  double product = 1;
  for (int i = 0; i < 12; ++i) product *= x + i;
  return Stirling(x + 12) - std::log(product);
}

// A negative x is reflected by gamma(x) gamma(1 - x) = pi / sin(pi x).
double LogGamma(double x) {
  if (std::isinf(x) || x == std::fmin(std::rint(x), 0)) return HUGE_VAL;
  if (!(x < 0)) return LogGammaOfPositive(x);
  return -std::log(std::sin(kPi * std::fabs(x - std::rint(x))) / kPi) - LogGammaOfPositive(1 - x);
}

Status InferLogGamma(const Call& call, Results& results) {
  return call.input(0).dtype == DType::kF64 ? InferSame(call, results) : Invalid("the operand must be f64");
}

Status RunLogGamma(const Call& call) {
  const StridedWalk walk({&call.output(), &call.input(0)});
  ForEachShortRun(call, walk, [&](const int64_t* offsets, int64_t length) {
    double values[kRunCapacity];
    LoadRun(call.input(0), offsets[1], walk.run_stride(1), length, values);
    for (int64_t i = 0; i < length; ++i) values[i] = LogGamma(values[i]);
    StoreRun(values, length, call.output(), offsets[0], walk.run_stride(0));
  });
  return Ok();
}

}  // namespace

constexpr Kernel kLogGamma = Kernel("log_gamma").Inputs(1).Infer(InferLogGamma).Run(RunLogGamma).Elementwise();

}  // namespace preheat
