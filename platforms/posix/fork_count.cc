#include "platforms/posix/fork_count.h"

#include <pthread.h>

#include <atomic>

namespace preheat {

uint32_t ForkCount() {
  static std::atomic<uint32_t> count{0};
  // A fork cannot leave pthread_once locked in the child, as it can the guard of a static initializer.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { count.fetch_add(1, std::memory_order_relaxed); }); });
  return count.load(std::memory_order_relaxed);
}

}  // namespace preheat
