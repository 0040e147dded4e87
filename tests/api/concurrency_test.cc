// Uses models and executions from many threads at once. The preset `races` runs this under ThreadSanitizer.

#include <atomic>
#include <thread>

#include "tests/api/calls.h"

namespace preheat::api_testing {
namespace {

template <typename Body>
void OnThreads(int count, const Body& body) {
  std::atomic<int> absent{count};
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      for (--absent; absent > 0;) std::this_thread::yield();
      EXPECT_NO_THROW(body(i)) << preheat_error_message();
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Concurrency, ModelsThatStartTogetherShareAFolder) {
  const std::string path = CasePath("basic/encoder_layer");
  const Floats expected = Answer(Model(path));
  for (int round = 0; round < 5; ++round) {
    const TemporaryFolder cache;
    OnThreads(8, [&](int /*thread*/) { EXPECT_EQ(Answer(Model(path, Cached(cache.path()))), expected); });
    Model(path, Cached(cache.path())).Prepare();
    EXPECT_THAT(cache.Files(), ::testing::ElementsAre(::testing::EndsWith(".plan")));
  }
}

TEST(Concurrency, ModelsEvictEachOthersPlans) {
  const TemporaryFolder cache;
  Options options = Cached(cache.path());
  options.cache_limit_bytes = 1;
  const char* const names[] = {"basic/mlp", "basic/encoder_layer", "basic/inverted_residual", "dynamic/batch"};
  OnThreads(4, [&](int thread) {
    const Floats expected = Answer(Model(CasePath(names[thread])));
    for (int round = 0; round < 10; ++round) EXPECT_EQ(Answer(Model(CasePath(names[thread]), options)), expected);
  });
}

TEST(Concurrency, OneModelIsCalledPreparedSavedAndListed) {
  const std::string path = CasePath("state/methods_share_weights");
  const char* const methods[] = {"encode", "score"};
  const Floats expected[] = {Answer(Model(path), methods[0]), Answer(Model(path), methods[1])};
  for (int round = 0; round < 10; ++round) {
    const TemporaryFolder folder;
    const Model model(path, Cached(folder.path()));
    OnThreads(6, [&](int thread) {
      if (thread == 0) model.SavePlan(folder / "saved");
      if (thread == 1) model.Slots(), model.ExtraFiles();
      if (thread == 2) model.Prepare(methods[round % 2]);
      Execution execution(model);
      for (int call = thread; call < thread + 4; ++call) {
        EXPECT_EQ(Answer(model, execution, methods[call % 2]), expected[call % 2]);
      }
    });
  }
}

TEST(Concurrency, ACallOnSeveralThreadsIsRightOrCancelled) {
  Options options;
  options.threads = 3;
  const Model model(CasePath("basic/inverted_residual"), options);
  const Floats expected = Answer(model);
  Execution execution(model);
  std::atomic<bool> done{false};
  OnThreads(2, [&](int thread) {
    for (int i = 0; thread == 0 && !done; ++i) execution.SetCancelled(i % 4 == 0), std::this_thread::yield();
    for (int call = 0; thread == 1 && call < 50; ++call) {
      try {
        EXPECT_EQ(Answer(model, execution), expected);
      } catch (const Error& error) {
        EXPECT_EQ(error.status(), PREHEAT_CANCELLED);
      }
    }
    done = true;
  });
}

TEST(Concurrency, EachThreadHasItsOwnMessage) {
  OnThreads(4, [](int thread) {
    const std::string name = "absent" + std::to_string(thread);
    for (int round = 0; round < 100; ++round) ExpectError(PREHEAT_IO_ERROR, name, [&] { return Model(name); });
  });
}

}  // namespace
}  // namespace preheat::api_testing
