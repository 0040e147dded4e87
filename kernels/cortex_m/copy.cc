#include "kernels/cortex_m/copy.h"

#include "kernels/common/elements.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cortex_m/copy_loops.h"

namespace preheat {
namespace {

Status Run(const Call& call) {
  if (call.input(0).data == call.output().data) return Ok();
  const auto bytes = static_cast<cortex::Index>(ElementBytes(call.output().dtype));
  cortex::ForEachSpan(call.output(), call.input(0), kAbsent,
                      [&](const cortex::Spans& spans) { CopySpan(spans, bytes); });
  return Ok();
}

}  // namespace

constexpr Kernel kCortexCopy = cortex::Trimmed(
    Kernel("cortex_copy").Inputs(1).Infer(InferSame).Run(Run).KeepsDimOrder().UpdatesPartly(WritesNothing));

}  // namespace preheat
