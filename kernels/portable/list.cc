#include "kernels/portable/list.h"

#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"

namespace preheat {
namespace {

// clang-format off
constexpr const Kernel* kKernels[] = {
    &kBroadcast,
    &kCast,
    &kCopy,
    &kPermute,
    &kReshape,
    &kSelect,
    &kSize,
    &kSlice,
    &kUnsqueeze,
};
// clang-format on

}  // namespace

KernelList PortableKernels() { return kKernels; }

}  // namespace preheat
