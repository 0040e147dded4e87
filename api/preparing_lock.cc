#include "api/preparing_lock.h"

namespace preheat {

void PreparingLock::Release::operator()(PreparingLock* lock) const {
  lock->holding_thread_ = std::thread::id();
  lock->holding_process_ = 0;
}

Expected<PreparingLock::Guard> PreparingLock::Acquire(Platform& platform, const Progress& progress) {
  constexpr uint64_t kPollNanoseconds = 1'000'000;
  const uint64_t process = platform.ProcessId();
  for (uint64_t holder = 0; !holding_process_.compare_exchange_strong(holder, process); holder = 0) {
    if (holding_thread_ == std::this_thread::get_id())
      return BadArgument("the progress callback may not use its model");
    if (holder != process) return BadArgument("the model was being prepared when the process forked: open it again");
    PREHEAT_TRY(progress.Check());
    platform.Sleep(kPollNanoseconds);
  }
  holding_thread_ = std::this_thread::get_id();
  return Guard(this);
}

}  // namespace preheat
