#include "kernels/cortex_m/runs.h"

#include "kernels/common/strided_walk.h"

namespace preheat::cortex {

// A result never overlaps itself, so it has no more elements than memory has bytes.
void WalkRuns(const Tensor& result, const Tensor& a, const Tensor& b, void (*visit)(const void*, const Run&),
              const void* context) {
  const Tensor* const tensors[] = {&result, &a, &b};
  const StridedWalk walk({&result, &a, &b});
  walk.ForEachRun([&](const int64_t* offsets, int64_t length) {
    Run run{static_cast<Index>(length), {}, {}};
    for (int i = 0; i < 3; ++i) {
      run.first[i] = tensors[i]->at(offsets[i]);
      run.steps[i] = static_cast<Index>(walk.run_stride(i));
    }
    visit(context, run);
  });
}

}  // namespace preheat::cortex
