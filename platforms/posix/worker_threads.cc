#include "platforms/posix/worker_threads.h"

#include <algorithm>
#include <system_error>

#include "platforms/posix/fork_count.h"
#include "platforms/posix/performance_cores.h"

namespace preheat {
namespace {

// Spins briefly. After some tens of microseconds it yields the core instead, in case threads outnumber cores.
void Relax(int& spins) {
  constexpr int kSpinsBeforeYielding = 1000;
  if (spins == kSpinsBeforeYielding) return std::this_thread::yield();
  ++spins;
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  __asm__ volatile("yield");
#endif
}

}  // namespace

// Returns true if the workers belong to an ancestor process. Their bookkeeping is then leaked on purpose.
bool WorkerThreads::AbandonIfForked() {
  if (fork_count_ == ForkCount()) return false;
  static_cast<void>(threads_.release());  // NOLINT(bugprone-unused-return-value)
  return true;
}

WorkerThreads::~WorkerThreads() {
  if (threads_ == nullptr || AbandonIfForked()) return;
  {
    const std::lock_guard<std::mutex> lock(threads_->mutex);
    threads_->stopping = true;
  }
  threads_->wake.notify_all();
  for (std::thread& thread : threads_->handles) thread.join();
}

bool WorkerThreads::Start(int worker_count) {
  parts_ = std::vector<Part>(worker_count);
  threads_ = std::make_unique<Threads>();
  fork_count_ = ForkCount();
  sleepers_ = 0;
  try {
    for (int worker = 1; worker < worker_count; ++worker) {
      threads_->handles.emplace_back([this, worker, worker_count] {
        KeepOnPerformanceCores(worker_count);
        Work(worker);
      });
    }
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

bool WorkerThreads::RunTasks(int worker) {
  int64_t done = 0;
  for (size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[(worker + i) % parts_.size()];
    uint64_t offer = part.offer.load(std::memory_order_relaxed);
    while (HasTaskFor(offer, worker)) {
      if (!part.offer.compare_exchange_weak(offer, offer - kOneTask, std::memory_order_acquire,
                                            std::memory_order_relaxed))
        continue;
      part.task(part.context, part.end - static_cast<int64_t>(offer >> kWorkerBits), worker);
      ++done;
      offer = part.offer.load(std::memory_order_relaxed);
    }
    if (done == 0 && worker != 0) return false;  // An idle worker watches only its own part.
  }
  if (done > 0) finished_.fetch_add(done, std::memory_order_release);
  return done > 0;
}

void WorkerThreads::Work(int worker) {
  for (int spins = 0;;) {
    if (RunTasks(worker)) spins = 0;
    if (in_call_.load(std::memory_order_relaxed)) {
      Relax(spins);
      continue;
    }
    std::unique_lock<std::mutex> lock(threads_->mutex);
    ++sleepers_;
    // A worker that wakes after others have taken its tasks stays awake for the call's next job.
    threads_->wake.wait(lock, [&] {
      return threads_->stopping || in_call_.load(std::memory_order_relaxed) ||
             HasTaskFor(parts_[worker].offer.load(), worker);
    });
    --sleepers_;
    if (threads_->stopping) return;
    callers_quality_.GiveToThisThread();
  }
}

void WorkerThreads::Run(int64_t count, int max_workers, Task task, const void* context) {
  // If the system has no threads to give, the caller runs the tasks of those that are missing.
  if (AbandonIfForked()) Start(worker_count());
  finished_.store(0, std::memory_order_relaxed);
  const int64_t workers = std::min<int64_t>({max_workers, worker_count(), count});
  for (int64_t worker = workers; worker-- > 0;) {
    Part& part = parts_[worker];
    part.end = count * (worker + 1) / workers;
    part.task = task;
    part.context = context;
    part.offer.store(static_cast<uint64_t>(part.end - count * worker / workers) << kWorkerBits |
                     static_cast<uint64_t>(workers));
  }
  if (sleepers_.load() > 0) {
    // Taking the lock waits for a worker that has seen no offer, but is not yet waiting.
    {
      const std::lock_guard<std::mutex> lock(threads_->mutex);
      callers_quality_.TakeFromThisThread();
    }
    threads_->wake.notify_all();
  }
  RunTasks(0);
  for (int spins = 0; finished_.load(std::memory_order_acquire) != count;) Relax(spins);
}

}  // namespace preheat
