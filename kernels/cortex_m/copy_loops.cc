#include "kernels/cortex_m/copy_loops.h"

#include "kernels/cortex_m/copy_bytes.h"

namespace preheat::cortex {
namespace {

template <Index kUnitBytes>
void CopyUnits(const Spans& spans, Index element_bytes) {
  const Index to_step = spans.steps[0] * element_bytes;
  const Index from_step = spans.steps[1] * element_bytes;
  for (Index at = 0; at < element_bytes; at += kUnitBytes) {
    std::byte* to = spans.of<std::byte>(0).first + at;
    const std::byte* from = spans.of<std::byte>(1).first + at;
    for (Index left = spans.length; left != 0; --left, to += to_step, from += from_step) {
      std::memcpy(to, from, kUnitBytes);
    }
  }
}

}  // namespace

void CopySpan(const Spans& spans, Index element_bytes) {
  const Index bytes = spans.length * element_bytes;
  if (spans.steps[0] == 1 && spans.steps[1] == 1 && bytes >= kWordBytes) {
    CopyBytes(spans.first[1], bytes, spans.first[0]);
  } else if (element_bytes >= kWordBytes) {
    CopyUnits<kWordBytes>(spans, element_bytes);
  } else {
    CopyUnits<1>(spans, element_bytes);
  }
}

}  // namespace preheat::cortex
