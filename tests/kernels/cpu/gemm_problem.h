// One random GEMM for any row of the microkernel table. The table's tests and its benchmark both use it.
#pragma once

#include <vector>

#include "kernels/cpu/gemm/microkernels.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {

// The rows that this build and this CPU can run, with the variants for every kind of core.
std::vector<const GemmMicrokernel*> RunnableGemms();

// Whether a microkernel takes weights with this K, for some bits and groups.
bool Takes(const GemmMicrokernel& microkernel, int64_t k);

class GemmProblem {
 public:
  // The numbers depend only on the sizes and on the microkernel's key.
  GemmProblem(const GemmMicrokernel& microkernel, int64_t m, int64_t n, int64_t k);

  // Runs the GEMM driver. The result is overwritten by the next run.
  const HostTensor& Run(int workers = 1);
  // The same product by three plain loops in doubles.
  HostTensor Reference() const;

 private:
  void PackFloats();
  void PackInt8();
  void PackDynamic();

  const GemmMicrokernel& microkernel_;
  WeightFormat format_;
  std::mt19937 engine_;
  HostTensor lhs_;
  HostTensor weights_;  // [N, K]
  HostTensor bias_;
  HostTensor scales_;      // [N, groups]
  HostTensor row_scales_;  // [M, 2]
  HostTensor packed_;
  HostTensor out_;
  HostTensor scratch_;
};

}  // namespace preheat::testing
