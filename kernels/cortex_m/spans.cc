#include "kernels/cortex_m/spans.h"

namespace preheat::cortex {
namespace {

constexpr int kTensors = 3;

// Returns a tensor's stride along an axis of the first one, to which it broadcasts.
Index BroadcastStep(const Tensor* const* tensors, int tensor, int axis) {
  axis -= tensors[0]->rank - tensors[tensor]->rank;
  return axis < 0 ? 0 : StepOf(*tensors[tensor], axis);
}

// Returns which of the axes in a set has the least stride, or -1 if the set is empty.
int InnermostAxis(const Tensor& tensor, uint32_t axes) {
  int innermost = -1;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if ((axes >> axis & 1) != 0 && (innermost < 0 || StepOf(tensor, axis) <= StepOf(tensor, innermost)))
      innermost = axis;
  }
  return innermost;
}

}  // namespace

// Counts fit in an Index, since a result never overlaps itself and so has no more elements than memory has bytes.
void WalkSpans(const Tensor& result, const Tensor& a, const Tensor& b, void (*visit)(const void*, const Spans&),
               const void* context) {
  const Tensor* const tensors[kTensors] = {&result, &a, &b};
  uint32_t outer_axes = 0;
  Index count = 1;
  for (int axis = 0; axis < result.rank; ++axis) {
    count *= SizeOf(result, axis);
    if (SizeOf(result, axis) > 1) outer_axes |= 1U << axis;
  }
  // A span takes the innermost axis, and each further one along which all tensors go on evenly.
  Spans spans;
  spans.length = 1;
  for (Index& step : spans.steps) step = 1;
  for (int axis = 0; (axis = InnermostAxis(result, outer_axes)) >= 0; outer_axes &= ~(1U << axis)) {
    bool goes_on = true;
    for (int i = 0; i < kTensors; ++i) {
      const Index step = BroadcastStep(tensors, i, axis);
      if (spans.length == 1) spans.steps[i] = step;
      goes_on = goes_on && step == spans.steps[i] * spans.length;
    }
    if (!goes_on) break;
    spans.length *= SizeOf(result, axis);
  }
  for (Index span = 0; span < count / spans.length; ++span) {
    for (int i = 0; i < kTensors; ++i) {
      Index offset = 0;
      for (Index axis = result.rank - 1, rest = span; rest > 0; --axis) {
        if ((outer_axes >> axis & 1) == 0) continue;
        const Index size = SizeOf(result, static_cast<int>(axis));
        offset += rest % size * BroadcastStep(tensors, i, static_cast<int>(axis));
        rest /= size;
      }
      spans.first[i] = tensors[i]->as<std::byte>() + offset * static_cast<Index>(ElementBytes(tensors[i]->dtype));
    }
    visit(context, spans);
  }
}

}  // namespace preheat::cortex
