// Times every row of the microkernel table that this CPU can run, through the GEMM driver, on one thread.
//
//   microkernel_benchmark [M N K]...
#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <string>

#include "api/cpu_features.h"
#include "tests/kernels/cpu/gemm_problem.h"

namespace preheat::testing {
namespace {

// The rate of the fastest run within a fifth of a second, in billions of multiply-adds a second.
double BestRate(const GemmMicrokernel& row, const Shape& mnk) {
  using Clock = std::chrono::steady_clock;
  GemmProblem problem(row, mnk[0], mnk[1], mnk[2]);
  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::milliseconds(200); Clock::now() < end;) {
    const auto start = Clock::now();
    problem.Run();
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return static_cast<double>(mnk[0] * mnk[1] * mnk[2]) / best.count();
}

void PrintRates(const std::vector<Shape>& sizes) {
  std::printf("%-20s %8s", "GMAC/s for M x N x K", "tile");
  for (const Shape& mnk : sizes) std::printf(" %5" PRId64 "x%4" PRId64 "x%4" PRId64, mnk[0], mnk[1], mnk[2]);
  for (const GemmMicrokernel* row : RunnableGemms()) {
    std::printf("\n%-20s %2dx%2dx%2d", row->name, row->key.mr, row->key.layout.nr, row->key.layout.kr);
    for (const Shape& mnk : sizes) {
      if (Takes(*row, mnk[2])) {
        std::printf(" %15.1f", BestRate(*row, mnk));
      } else {
        std::printf(" %15s", "-");
      }
    }
  }
  std::printf("\n");
}

}  // namespace
}  // namespace preheat::testing

int main(int argc, char** argv) {
  if (const preheat::Error error = preheat::SettleCpuFeatures(); !error.ok() || argc % 3 != 1) {
    std::fprintf(stderr, "%s\n", error.ok() ? "usage: microkernel_benchmark [M N K]..." : error.message().c_str());
    return 2;
  }
  std::vector<preheat::testing::Shape> sizes;
  for (int i = 1; i < argc; i += 3)
    sizes.push_back({std::stol(argv[i]), std::stol(argv[i + 1]), std::stol(argv[i + 2])});
  // By default: a step of decoding, a transformer's projection, and an early and a late pointwise conv.
  if (sizes.empty()) sizes = {{1, 1536, 576}, {128, 1536, 384}, {3136, 144, 32}, {49, 320, 960}};
  preheat::testing::PrintRates(sizes);
}
