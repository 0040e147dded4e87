#include "kernels/portable/list.h"

#include "kernels/portable/binary.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/reduce.h"
#include "kernels/portable/slice_update.h"
#include "kernels/portable/stack_row.h"
#include "kernels/portable/unary.h"
#include "kernels/portable/views.h"
#include "kernels/portable/where.h"

namespace preheat {
namespace {

// clang-format off
constexpr const Kernel* kKernels[] = {
    &kBinary,
    &kBroadcast,
    &kCast,
    &kConcat,
    &kCopy,
    &kPad,
    &kPermute,
    &kReduce,
    &kReshape,
    &kSelect,
    &kSize,
    &kSlice,
    &kSliceUpdate,
    &kStackRow,
    &kUnary,
    &kUnsqueeze,
    &kWhere,
};
// clang-format on

}  // namespace

KernelList PortableKernels() { return kKernels; }

}  // namespace preheat
