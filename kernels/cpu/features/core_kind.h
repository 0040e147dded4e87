// XNNPACK schedules the instructions of its Arm microkernels by hand for several kinds of core. Those of one layout
// give the same bits, so a thread may change between them whenever it has moved.
#pragma once

#include <cstdint>

namespace preheat {

// Each is named for the core that its microkernels were written for.
enum class CoreKind : uint8_t { kOther, kCortexA7, kCortexA53, kCortexA55, kCortexA73, kCortexA75 };
inline constexpr int kCoreKindCount = 6;

// From a core's Main ID Register.
CoreKind KindOfCore(uint32_t midr);

// Of the core that this thread was on a moment ago. Cheap enough to ask for each call of a microkernel.
CoreKind CurrentCoreKind();

// The Main ID Register of the core that this thread is on, or 0 if the system does not tell. platforms/ defines it.
uint32_t ReadCurrentMidr();

// For tests: CurrentCoreKind gives this on this thread, for the next four billion calls.
void PretendCoreKind(CoreKind kind);

}  // namespace preheat
