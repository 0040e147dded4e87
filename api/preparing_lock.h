#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "support/platform.h"
#include "support/progress.h"

namespace preheat {

// Lets one thread at a time prepare a model. Unlike a mutex, it can be waited for with cancelling, and it fails where
// waiting would never end: in a callback of its holder, and in a process that was forked while it was held.
class PreparingLock {
 public:
  struct Release {
    void operator()(PreparingLock* lock) const;
  };
  using Guard = std::unique_ptr<PreparingLock, Release>;

  Expected<Guard> Acquire(Platform& platform, const Progress& progress);

 private:
  std::atomic<uint64_t> holding_process_{0};
  std::atomic<std::thread::id> holding_thread_{std::thread::id()};
};

}  // namespace preheat
