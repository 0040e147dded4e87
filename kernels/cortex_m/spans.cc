#include "kernels/cortex_m/spans.h"

#include "kernels/common/strided_walk.h"

namespace preheat::cortex {

// Lengths fit in an Index, since a result never overlaps itself and so has no more elements than memory has bytes.
void WalkSpans(const Tensor& result, const Tensor& a, const Tensor& b, void (*visit)(const void*, const Spans&),
               const void* context) {
  const Tensor* const tensors[] = {&result, &a, &b};
  const StridedWalk walk({&result, &a, &b});
  walk.ForEachRun([&](const int64_t* offsets, int64_t length) {
    Spans spans{static_cast<Index>(length), {}, {}};
    for (int i = 0; i < 3; ++i) {
      spans.first[i] = tensors[i]->at(offsets[i]);
      spans.steps[i] = static_cast<Index>(walk.run_stride(i));
    }
    visit(context, spans);
  });
}

}  // namespace preheat::cortex
