#include <algorithm>
#include <cstring>
#include <thread>

#include "tests/api/calls.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

struct alignas(PREHEAT_ALIGNMENT) Line {
  unsigned char bytes[PREHEAT_ALIGNMENT];
};

TEST(Inputs, AWrongOneIsNamedAndDoesNoHarm) {
  const Model model(CasePath("basic/mlp"));
  Execution execution(model);
  const Floats expected = Answer(model, execution);
  const Floats values = Wave(200);
  const auto refused = [&](const std::string& part, const Input& input) {
    ExpectError(PREHEAT_INVALID_ARGUMENT, part, [&] { execution.Run({input}); });
  };
  refused("method 'forward': input 0: expected a tensor of f32[2,3,17], but got a tensor of f32[2,3,16]",
          {values.data(), {2, 3, 16}});
  refused("but got a tensor of i32[2,3,17]", {std::vector<int32_t>(102).data(), {2, 3, 17}});
  refused("but got the integer 3", Input::Integer(3));
  refused("its data is null", {static_cast<const float*>(nullptr), {2, 3, 17}});
  const int64_t sizes[] = {2, 3, 17};
  preheat_value tensor = preheat_tensor(PREHEAT_F32, 3, sizes, values.data());
  tensor.bytes = 400;
  refused("span 408 bytes, but its buffer has 400", tensor);
  const int64_t backwards[] = {51, 17, -1};
  tensor.strides = backwards;
  refused("strides are negative", tensor);
  ExpectError(PREHEAT_INVALID_ARGUMENT, "expected 1 input, but got 0", [&] { execution.Run({}); });
  EXPECT_EQ(Answer(model, execution), expected);
}

TEST(Inputs, ANumberThatTheExportFixedMustBeThatNumber) {
  Execution execution{Model(CasePath("basic/scalar_inputs_and_outputs"))};
  ExpectError(PREHEAT_INVALID_ARGUMENT, "input 1: expected the integer 3, but got the integer 4", [&] {
    execution.Run({Input(Wave(10).data(), {2, 5}), Input::Integer(4), Input::Real(0.75), Input::Boolean(true)});
  });
}

TEST(Inputs, MayHaveAnyStrides) {
  const Model model(CasePath("basic/mlp"));
  const Floats row_major = Wave(102);
  const int64_t sizes[] = {2, 3, 17};
  const int64_t strides[] = {2, 5, 20};
  Floats scattered(400);
  for (int i = 0; i < 102; ++i) scattered[i / 51 * 2 + i / 17 % 3 * 5 + i % 17 * 20] = row_major[i];
  preheat_value input = preheat_tensor(PREHEAT_F32, 3, sizes, scattered.data());
  input.strides = strides;
  input.bytes = scattered.size() * sizeof(float);
  Execution execution(model);
  execution.Run({input});
  EXPECT_EQ(execution.CopyOutput<float>(0), Answer(model));
}

TEST(Inputs, MayBeTheLastCallsOutput) {
  const Model model(CasePath("state/running_mean"));
  Execution copying(model);
  Execution feeding_back(model);
  const Floats first = Answer(model, copying);
  copying.Run({Input(first.data(), {2, 3})});
  Answer(model, feeding_back);
  feeding_back.Run({feeding_back.Output(0)});
  EXPECT_EQ(feeding_back.CopyOutput<float>(0), copying.CopyOutput<float>(0));
}

// Feeds an output to a method twice: as a copy, and as it is.
void ExpectFeedsBack(const Model& model, Execution& execution, const char* method) {
  const preheat_value output = execution.Output(0);
  const Floats copy = execution.CopyOutput<float>(0);
  const Input copied(copy.data(), {output.sizes, output.sizes + output.rank});
  execution.Run({output}, method);
  Execution fresh(model);
  fresh.Run({copied}, method);
  EXPECT_EQ(execution.CopyOutput<float>(0), fresh.CopyOutput<float>(0));
}

TEST(Inputs, MayBeADynamicOutput) {
  const Model model(CasePath("control/map_dynamic_count"));
  Execution execution(model);
  Answer(model, execution);
  ExpectFeedsBack(model, execution, nullptr);
}

TEST(Inputs, MayBeAnOutputOfAPlanThatTheCallReplaces) {
  const Model model(CasePath("state/shared_between_methods"));
  Execution execution(model);
  Answer(model, execution, "peek");
  ExpectFeedsBack(model, execution, "push");
}

TEST(Buffers, MayNotOverlapWhatIsWrittenToThem) {
  const Model model(CasePath("basic/mlp"));
  std::vector<Line> lines(model.Prepare().arena_bytes / sizeof(Line));
  const size_t bytes = lines.size() * sizeof(Line);
  Execution execution(model);
  Check(preheat_bind_output(execution.get(), nullptr, 0, lines.data(), bytes));
  ExpectError(PREHEAT_INVALID_ARGUMENT, "the arena overlaps",
              [&] { Check(preheat_set_arena(execution.get(), lines.data(), bytes)); });
  Answer(model, execution);
  Check(preheat_copy_output(execution.get(), 0, lines.data(), bytes));
  ExpectError(PREHEAT_INVALID_ARGUMENT, "method 'forward': output 0 cannot be copied over itself",
              [&] { Check(preheat_copy_output(execution.get(), 0, &lines[1], bytes - sizeof(Line))); });
}

TEST(Buffers, TheCallersOwnAreUsedWithoutACopy) {
  const Model model(CasePath("basic/mlp"));
  const Floats expected = Answer(model);
  std::vector<Line> arena(model.Prepare().arena_bytes / sizeof(Line));
  Execution execution(model);
  Check(preheat_set_arena(execution.get(), arena.data(), arena.size() * sizeof(Line)));

  constexpr size_t kPadding = PREHEAT_PADDING / sizeof(float);
  Floats output(expected.size() + kPadding, 7);
  ExpectError(PREHEAT_OUT_OF_MEMORY, "needs 184 bytes",
              [&] { Check(preheat_bind_output(execution.get(), nullptr, 0, output.data(), 183)); });
  Check(preheat_bind_output(execution.get(), nullptr, 0, output.data(), output.size() * sizeof(float)));

  // A copied input would be in the arena when the first node has run.
  struct Search {
    const std::vector<Line>& arena;
    Floats input;
    int finds;
  } search{arena, Wave(102 + kPadding), 0};
  const auto look = [](void* user, const preheat_node* /*node*/) {
    Search& self = *static_cast<Search*>(user);
    self.finds +=
        memmem(self.arena.data(), self.arena.size() * sizeof(Line), self.input.data(), 102 * sizeof(float)) != nullptr
            ? 1
            : 0;
  };
  Check(preheat_set_observer(execution.get(), look, &search));
  const int64_t sizes[] = {2, 3, 17};
  preheat_value input = preheat_tensor(PREHEAT_F32, 3, sizes, search.input.data());
  input.bytes = search.input.size() * sizeof(float);
  execution.Run({input});
  EXPECT_EQ(search.finds, 0);
  EXPECT_EQ(search.input, Wave(102 + kPadding));
  EXPECT_EQ(execution.Output(0).data, output.data());
  EXPECT_TRUE(std::equal(expected.begin(), expected.end(), output.begin()));
  EXPECT_EQ(std::count(output.begin(), output.end(), 7), static_cast<int64_t>(kPadding));

  input.bytes = 0;
  execution.Run({input});
  EXPECT_GT(search.finds, 0) << "an input of unknown extent is copied";
}

TEST(Arena, MustBeLargeEnoughAndAligned) {
  const Model model(CasePath("basic/inverted_residual"));
  const size_t bytes = model.Prepare().arena_bytes;
  std::vector<Line> arena(bytes / sizeof(Line));
  std::memset(arena.data(), 0xFF, bytes);
  Execution execution(model);
  EXPECT_EQ(preheat_set_arena(execution.get(), arena.data()->bytes + 16, bytes), PREHEAT_INVALID_ARGUMENT);
  Check(preheat_set_arena(execution.get(), arena.data(), bytes - 1));
  ExpectError(PREHEAT_OUT_OF_MEMORY, "but needs " + std::to_string(bytes), [&] { execution.MakeReady(); });
  Check(preheat_set_arena(execution.get(), arena.data(), bytes));
  EXPECT_EQ(Answer(model, execution), Answer(model));
  Check(preheat_set_arena(execution.get(), nullptr, 0));
  ExpectError(PREHEAT_INVALID_ARGUMENT, "no outputs", [&] { execution.Output(0); });
  EXPECT_EQ(Answer(model, execution), Answer(model));
}

TEST(Executions, ShareOneModelAcrossThreads) {
  const std::string path = CasePath("state/methods_share_weights");
  Options options;
  options.threads = 2;
  const Model model(path, options);
  const char* const methods[] = {"encode", "score", "score", "encode"};
  Floats answers[4];
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      Execution execution(model);
      for (int call = 0; call < 21; ++call) answers[i] = Answer(model, execution, methods[(i + call) % 4]);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < 4; ++i) EXPECT_EQ(answers[i], Answer(Model(path), methods[i]));
}

TEST(State, IsResetSnapshotAndRestoredForEachExecution) {
  const Model model(CasePath("state/running_mean"));
  const auto step = [&](Execution& execution, float value) {
    execution.Run({Input(Floats(6, value).data(), {2, 3})});
    return execution.CopyOutput<float>(0);
  };
  Execution execution(model);
  const Floats first = step(execution, 1);
  const std::vector<std::byte> snapshot = execution.SnapshotState();
  const Floats second = step(execution, 5);

  Execution other(model);
  EXPECT_NE(step(other, 5), second);
  other.RestoreState(snapshot);
  EXPECT_EQ(step(other, 5), second);
  execution.ResetState();
  EXPECT_EQ(step(execution, 1), first);

  std::vector<std::byte> damaged = snapshot;
  damaged.back() ^= std::byte{1};
  ExpectError(PREHEAT_INVALID_ARGUMENT, "checksum", [&] { execution.RestoreState(damaged); });
  damaged.pop_back();
  ExpectError(PREHEAT_INVALID_ARGUMENT, "cut short", [&] { execution.RestoreState(damaged); });
  ExpectError(PREHEAT_INVALID_ARGUMENT, "another model",
              [&] { Execution(Model(CasePath("state/initial_state"))).RestoreState(snapshot); });
  EXPECT_EQ(step(execution, 5), second);
}

// The model records each token in its state before it looks the token up in a table of ten rows.
TEST(State, IsRestoredWhenALaterNodeRefusesTheInput) {
  const Model model(SourcePath("tests/fixtures/faults/token_history.pte"));
  Execution execution(model);
  const int64_t position = 0;
  const auto step = [&](int64_t token) { execution.Run({Input(&token, {1}), Input(&position, {1})}); };
  step(1);
  const std::vector<std::byte> before = execution.SnapshotState();
  ExpectError(PREHEAT_INVALID_ARGUMENT, "index 99 is out of range", [&] { step(99); });
  EXPECT_EQ(execution.SnapshotState(), before);
  step(2);
  EXPECT_NE(execution.SnapshotState(), before);
}

TEST(State, SurvivesAnIndexOutOfRange) {
  const Model model(CasePath("state/kv_cache_index_put"));
  Execution execution(model);
  const auto step = [&](int64_t position) { execution.Run({Input(Wave(7).data(), {1, 1, 7}), Input(&position, {1})}); };
  step(0);
  const std::vector<std::byte> before = execution.SnapshotState();
  ExpectError(PREHEAT_INVALID_ARGUMENT, "method 'forward': node ", [&] { step(1000); });
  EXPECT_EQ(execution.SnapshotState(), before);
  step(1);
  EXPECT_NE(execution.SnapshotState(), before);
}

}  // namespace
}  // namespace preheat::api_testing
