#pragma once

namespace preheat {

// Goes after the load of a vector that has several uses. On x86, GCC may otherwise load it again for each.
template <typename Vector>
[[gnu::always_inline]] inline void KeepInRegister([[maybe_unused]] Vector& vector) {
#if defined(__x86_64__)
  if constexpr (!__is_class(Vector)) asm("" : "+v"(vector));
#endif
}

}  // namespace preheat
