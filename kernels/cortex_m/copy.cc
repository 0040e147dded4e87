#include "kernels/cortex_m/copy.h"

#include <array>

#include "kernels/common/elements.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cortex_m/spans.h"

namespace preheat {
namespace {

template <size_t kBytes>
Status CopyElementsOf(const Call& call) {
  using Element = std::array<std::byte, kBytes>;
  return cortex::Map<Element, Element>(call, [](Element element) { return element; });
}

Status Run(const Call& call) {
  if (call.input(0).data == call.output().data) return Ok();
  return WithElementBytes(ElementBytes(call.output().dtype), [&](auto size) { return CopyElementsOf<size>(call); });
}

}  // namespace

constexpr Kernel kCortexCopy =
    Kernel("cortex_copy").Inputs(1).Infer(InferSame).Run(Run).KeepsDimOrder().UpdatesPartly(WritesNothing);

}  // namespace preheat
