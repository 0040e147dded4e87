#include "kernels/portable/list.h"

#include "kernels/portable/concat.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/slice_update.h"
#include "kernels/portable/stack_row.h"
#include "kernels/portable/views.h"

namespace preheat {
namespace {

// clang-format off
constexpr const Kernel* kKernels[] = {
    &kBroadcast,
    &kCast,
    &kConcat,
    &kCopy,
    &kPad,
    &kPermute,
    &kReshape,
    &kSelect,
    &kSize,
    &kSlice,
    &kSliceUpdate,
    &kStackRow,
    &kUnsqueeze,
};
// clang-format on

}  // namespace

KernelList PortableKernels() { return kKernels; }

}  // namespace preheat
