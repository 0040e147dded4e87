#include "platforms/posix/worker_threads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace preheat {
namespace {

template <typename Body>
void RunTasks(WorkerThreads& pool, int64_t count, int max_workers, const Body& body) {
  pool.Run(
      count, max_workers,
      [](const void* context, int64_t index, int worker) { (*static_cast<const Body*>(context))(index, worker); },
      &body);
}

TEST(WorkerThreads, RunsEachTaskOnceOnTheWorkersAllowed) {
  WorkerThreads pool;
  ASSERT_TRUE(pool.Start(4));
  for (int round = 0; round < 300; ++round) {
    pool.SetCallInProgress(round % 100 < 20);
    const int max_workers = 1 + round % 4;
    std::vector<int> runs(1 + round % 37);
    std::vector<int> workers(runs.size());
    RunTasks(pool, static_cast<int64_t>(runs.size()), max_workers, [&](int64_t index, int worker) {
      ++runs[index];
      workers[index] = worker;
    });
    ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    ASSERT_LT(*std::max_element(workers.begin(), workers.end()), max_workers);
  }
}

// Each task waits for the other, so this ends only if a sleeping worker wakes.
TEST(WorkerThreads, WakesASleepingWorker) {
  WorkerThreads pool;
  ASSERT_TRUE(pool.Start(2));
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> arrived{0};
    int workers[2] = {};
    RunTasks(pool, 2, 2, [&](int64_t index, int worker) {
      workers[index] = worker;
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
    EXPECT_NE(workers[0], workers[1]);
  }
}

}  // namespace
}  // namespace preheat
