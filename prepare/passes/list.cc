#include "prepare/passes/list.h"

#include "prepare/passes/fold_constants.h"
#include "prepare/passes/remove_dead_code.h"
#include "prepare/passes/select_kernels.h"

namespace preheat {
namespace {

constexpr Pass kPasses[] = {
    {"remove_dead_code", RemoveDeadCode},
    {"fold_constants", FoldConstants},
    {"select_kernels", SelectKernels},
    {"fold_prepack", FoldPrepack},
};

}  // namespace

Span<const Pass> Passes() { return kPasses; }

}  // namespace preheat
