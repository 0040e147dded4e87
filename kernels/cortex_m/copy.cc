#include "kernels/cortex_m/copy.h"

#include <array>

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
  // clang-format off
  switch (ElementBytes(call.output().dtype)) {
    case 1: return CopyElementsOf<1>(call);
    case 2: return CopyElementsOf<2>(call);
    case 4: return CopyElementsOf<4>(call);
    case 8: return CopyElementsOf<8>(call);
    default: return CopyElementsOf<16>(call);
  }
  // clang-format on
}

}  // namespace

constexpr Kernel kCortexCopy =
    Kernel("cortex_copy").Inputs(1).Infer(InferSame).Run(Run).KeepsDimOrder().UpdatesPartly(WritesNothing);

}  // namespace preheat
