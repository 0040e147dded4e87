#include "kernels/xnnpack/list.h"

#include <iterator>

namespace preheat {
namespace {

// Where two replace the same primitive, the first that accepts a node gets it.
// clang-format off
constexpr const Kernel* kKernels[] = {
    nullptr,  // Ends the list.
};
// clang-format on

}  // namespace

KernelList FastKernels() { return {kKernels, std::size(kKernels) - 1}; }

uint64_t KernelFingerprint() { return 0; }

}  // namespace preheat
