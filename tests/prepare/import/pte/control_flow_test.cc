#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include "kernels/portable/stack_row.h"
#include "prepare/prepare.h"
#include "tests/prepare/import/pte/files.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

void Copy(MethodSpec& m, int to, int from) { m.Call("aten::copy_", {to, from, m.Bool(false), to}); }

TEST(PteControlFlow, CondsNest) {
  const Imported imported = Imported::Case("control/cond_nested");
  const std::vector<Node*> conds = imported.Find(kCond);
  ASSERT_GE(conds.size(), 2);
  EXPECT_EQ(conds[1]->parent->owner, conds[0]);
  for (const Node* cond : conds) EXPECT_EQ(ToString(cond->input(0)->type), "bool[]");
}

TEST(PteControlFlow, AStackStartsEmptyAndWeightsAreNotCarried) {
  const Imported imported = Imported::Case("control/map_with_weights");
  const Node& loop = *imported.Find(kLoop).at(0);
  ASSERT_EQ(loop.outputs.size(), 1);
  EXPECT_EQ(loop.input(1)->type.sizes[0], 0);
  const Node& store = *imported.Find(kStackRow).at(0);
  EXPECT_EQ(store.input(0), loop.regions[0]->parameters[1]);
  EXPECT_EQ(store.outputs, loop.regions[0]->results());
  EXPECT_TRUE(loop.output()->type.is_static());
  EXPECT_FALSE(Imported::Case("control/map_dynamic_count").Find(kLoop).at(0)->output()->type.is_static());
}

TEST(PteControlFlow, CarriesChangeAllAtOnce) {
  MethodSpec m;
  const int x = m.Input(m.Tensor({2}, 0));
  const int y = m.Input(m.Tensor({2}, 16));
  const int a = m.Tensor({2}, 32);
  const int b = m.Tensor({2}, 48);
  Copy(m, a, x);
  Copy(m, b, y);
  Loop(m, m.Int(3), [&](int) {
    Copy(m, a, b);
    Copy(m, b, a);
  });
  m.outputs = {a, b};
  const Imported imported(WriteProgram({m}));
  const Node& loop = *imported.Find(kLoop).at(0);
  const Region& body = *loop.regions[0];
  EXPECT_THAT(body.results(), ElementsAre(body.parameters.at(2), body.parameters.at(1)));
  EXPECT_TRUE(imported.graph().states.empty());
}

TEST(PteControlFlow, StateWrittenDeepInsideIsCarriedOut) {
  MethodSpec m;
  const int state = m.Tensor({2}, 0);
  const int x = m.Input(m.Tensor({2}, 16));
  const int predicate = m.Input(m.Bool(true));
  Loop(m, m.Int(3), [&](int) {
    Cond(
        m, predicate, [&] { Copy(m, state, x); }, [] {});
  });
  const Imported imported(WriteProgram({m}));
  const Node& loop = *imported.Find(kLoop).at(0);
  const Node& cond = *imported.Find(kCond).at(0);
  const Region& method = *imported.method().body;
  EXPECT_EQ(method.results(), loop.outputs);
  EXPECT_THAT(loop.inputs, ElementsAre(::testing::_, method.parameters.at(2)));
  EXPECT_EQ(loop.regions[0]->results(), cond.outputs);
  EXPECT_THAT(cond.regions[0]->results(), ElementsAre(method.parameters[0]));
  EXPECT_THAT(cond.regions[1]->results(), ElementsAre(loop.regions[0]->parameters[1]));
}

TEST(PteControlFlow, RefusesALostViewEvenAtAnEarlierRegionsAddress) {
  for (const uint32_t address : {64U, 128U}) {
    MethodSpec m;
    const int x = m.Input(m.Tensor({6}, 0));
    const int earlier = m.Tensor({6}, 64);
    Loop(m, m.Int(2), [&](int) { m.Call("aten::neg.out", {x, earlier, earlier}); });
    Loop(m, m.Int(2), [&](int) {
      const int view = m.Tensor({2, 3}, address);
      const int out = m.Tensor({2, 3}, 256);
      m.Call("aten::neg.out", {view, out, out});
    });
    EXPECT_THAT(Imported(WriteProgram({m})).failure(), HasSubstr("a view whose base the file does not record"));
  }
}

TEST(PteControlFlow, RefusesAValueThatOnlyOneBranchDefines) {
  MethodSpec m;
  const int x = m.Input(m.Tensor({2}, 0));
  const int result = m.Tensor({2}, 16);
  Cond(
      m, m.Input(m.Bool(true)), [&] { m.Move(x, result); }, [] {});
  m.outputs = {result};
  EXPECT_THAT(Imported(WriteProgram({m})).failure(), HasSubstr("where nothing has written it"));
}

TEST(PteControlFlow, RefusesOtherJumps) {
  for (const int destination : {0, 1, 2, 1000}) {
    MethodSpec m;
    m.JumpUnless(m.Bool(false), destination);
    EXPECT_THAT(Imported(WriteProgram({m})).failure(), HasSubstr("not that of a cond, a map or a scan"));
  }
}

TEST(PteControlFlow, LimitsNesting) {
  for (const int depth : {64, 65}) {
    MethodSpec m;
    const int predicate = m.Input(m.Bool(true));
    const std::function<void(int)> nest = [&](int left) {
      if (left > 0)
        Cond(
            m, predicate, [&] { nest(left - 1); }, [] {});
    };
    nest(depth);
    EXPECT_EQ(Imported(WriteProgram({m})).failure(), depth == 64 ? "" : "control flow is nested more than 64 deep");
  }
}

// Imports and prepares a method on a thread whose stack has 128 KiB, the default of musl, and returns the error.
std::string PrepareOnASmallStack(const MethodSpec& method) {
  struct Job {
    FileBytes file;
    std::string error;
  } job{WriteProgram({method}), "it did not run"};
  const auto run = [](void* context) -> void* {
    Job& started = *static_cast<Job*>(context);
    const Expected<std::unique_ptr<Graph>> graph = Import({started.file, {}, {}});
    started.error = (graph.ok() ? Prepare(**graph, {}, {}, {}).error() : graph.error()).message();
    if (graph.ok()) started.error += (*graph)->methods[0].failure.message();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, run, &job) == 0) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return job.error;
}

TEST(PteControlFlow, TheDeepestNestingFitsASmallStack) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer enlarges every frame";
#endif
  for (const bool loops : {false, true}) {
    MethodSpec m;
    const int state = m.Tensor({2}, 0);
    const int x = m.Input(m.Tensor({2}, 16));
    const int predicate = m.Input(m.Bool(true));
    const std::function<void(int)> nest = [&](int left) {
      m.Call("aten::mul_.Tensor", {state, x, state});
      if (left == 0) return;
      if (loops) return Loop(m, m.Int(2), [&](int) { nest(left - 1); });
      const auto deeper = [&] { nest(left - 1); };
      Cond(m, predicate, deeper, [] {});
    };
    nest(64);
    EXPECT_EQ(PrepareOnASmallStack(m), "");
  }
}

}  // namespace
}  // namespace preheat::testing
