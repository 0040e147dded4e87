// Firmware that takes no Plans by update compiles only the parts of the runtime that its own Plans use: PREHEAT_PARTS
// then lists their numbers, with commas between them. Those Plans were verified when the firmware was built.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace preheat {

// The files that `preheat embed` writes hold these numbers.
enum class Part {
  kUpdates,        // The checksums and the verifier. An update may be any Plan, so this brings all other parts along.
  kDynamicShapes,  // The shape rules.
  kControlFlow,
  kState,
  kScalarPorts,   // Inputs and outputs that are no tensors.
  kManyOperands,  // Stack for more than kFewOperands operands of one instruction.
};

inline constexpr int kFewOperands = 4;

constexpr uint32_t PartBits(std::initializer_list<int> numbers) {
  uint32_t bits = 0;
  for (const int number : numbers) bits |= number == static_cast<int>(Part::kUpdates) ? ~uint32_t{0} : 1U << number;
  return bits;
}

#ifdef PREHEAT_PARTS
#if defined(__arm__) && !(defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M')
#error "Preheat is not being compiled for a Cortex-M. If your -mcpu flag is on a CMake target, name that in FLAGS_FROM."
#endif
inline constexpr bool kIsHosted = false;  // Firmware has no threads, observers or cancelling.
inline constexpr uint32_t kKeptParts = PartBits({PREHEAT_PARTS});
#else
inline constexpr bool kIsHosted = true;
inline constexpr uint32_t kKeptParts = ~uint32_t{0};
#endif

[[gnu::always_inline]] constexpr bool IsKept(Part part) { return (kKeptParts >> static_cast<int>(part) & 1) != 0; }

}  // namespace preheat
