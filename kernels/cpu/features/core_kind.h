// XNNPACK schedules the instructions of its Arm microkernels by hand for several kinds of core. The variants of one
// microkernel give the same bits, so a thread may change between them whenever the system has moved it.
#pragma once

#include <cstdint>

namespace preheat {

// Each kind is named for the core that its microkernels were written for.
enum class CoreKind : uint8_t { kAny, kCortexA7, kCortexA53, kCortexA55, kCortexA73, kCortexA75 };

// The kind of core that this thread was on a moment ago. It is cheap enough to ask once for each task.
#if defined(__aarch64__) || defined(__arm__)
CoreKind CurrentCoreKind();
#else
constexpr CoreKind CurrentCoreKind() { return CoreKind::kAny; }
#endif

}  // namespace preheat
