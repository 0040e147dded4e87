#include <gtest/gtest.h>

#include <numeric>

#include "kernels/portable/gather.h"
#include "kernels/portable/unary.h"
#include "prepare/graph/hash_index.h"
#include "prepare/graph/prefetched.h"
#include "prepare/graph/value_map.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

int*& PlaceOf(HashIndex<int>& index, uint64_t hash, int number) {
  return index.Find(hash, [&](int other) { return other == number; });
}

TEST(HashIndex, FindsEveryItemAfterGrowing) {
  std::vector<int> numbers(1000);
  std::iota(numbers.begin(), numbers.end(), 0);
  HashIndex<int> index;
  for (int& number : numbers) {
    int*& place = PlaceOf(index, number / 4, number);
    ASSERT_EQ(place, nullptr);
    place = &number;
  }
  for (int& number : numbers) EXPECT_EQ(PlaceOf(index, number / 4, number), &number);
}

TEST(HashIndex, ComparesFewItemsOfOneHashAndKeepsTheNewest) {
  std::vector<int> numbers(100);
  std::iota(numbers.begin(), numbers.end(), 0);
  HashIndex<int> index;
  for (int& number : numbers) PlaceOf(index, 7, number) = &number;
  EXPECT_EQ(PlaceOf(index, 7, 99), &numbers[99]);
  int comparisons = 0;
  EXPECT_EQ(index.Find(7, [&](int /*other*/) { return ++comparisons < 0; }), nullptr);
  EXPECT_EQ(comparisons, 16);
}

TEST(ValueMap, ItemsStayInPlaceAsItGrows) {
  Graph graph;
  Values values(2000);
  for (Value*& value : values) value = graph.AddValue({});
  ValueMap<int> map(-1);
  int& first = map[values[0]] = 5;
  EXPECT_EQ(map.Get(values.back()), -1);
  map[values.back()] = 6;
  EXPECT_EQ(&map.Get(values[0]), &first);
  EXPECT_EQ(map.Get(values[0]), 5);
  EXPECT_EQ(map.Get(values[1000]), -1);
  EXPECT_EQ(map.Get(values.back()), 6);
}

TEST(Prefetched, VisitsEachNodeInOrder) {
  Graph graph;
  Region& region = *graph.AddRegion();
  for (int count = 0; count < 50; ++count) {
    std::vector<Node*> visited;
    for (Node* node : Prefetched(Walk(region))) visited.push_back(node);
    EXPECT_EQ(visited, Walk(region));
    graph.AddNode(kUnary, {nullptr}, *region.yield);
  }
}

TEST(Graph, KnowsWhichKernelsItMayHave) {
  const auto graph = Parsed(R"(method(%x: f32[4]) {
    %y = unary(%x) op=tanh
    yield(%y) })");
  EXPECT_TRUE(graph->MayHave({&kGather, &kUnary}));
  EXPECT_FALSE(graph->MayHave({&kGather, &kLoop}));
  static constexpr Kernel kOtherGather = Kernel("other_gather").Replaces(kGather);
  graph->AddNode(kOtherGather, {}, *graph->methods[0].body->yield);
  EXPECT_TRUE(graph->MayHave({&kGather}));
}

}  // namespace
}  // namespace preheat::testing
