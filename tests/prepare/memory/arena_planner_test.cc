#include "prepare/memory/arena_planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace preheat {
namespace {

using ::testing::HasSubstr;

TEST(ArenaPlanner, AChainNeedsItsTwoLargestNeighbours) {
  const Expected<ArenaLayout> layout = PlanArena({{64, 0, 1}, {640, 1, 2}, {128, 2, 3}, {512, 3, 4}, {192, 4, 5}});
  ASSERT_TRUE(layout.ok());
  EXPECT_EQ(layout->lower_bound_bytes, 640 + 128);
  EXPECT_EQ(layout->bytes, 640 + 128);
}

TEST(ArenaPlanner, RandomProblemsAreSolvedWithoutOverlap) {
  std::mt19937 random(1);
  constexpr int kSteps = 40;
  for (int problem = 0; problem < 50; ++problem) {
    std::vector<Block> blocks(1 + random() % 60);
    std::vector<int64_t> alive(kSteps + 8);
    for (Block& block : blocks) {
      block.bytes = static_cast<int64_t>(random() % 20) * 64;
      block.first = static_cast<int>(random() % kSteps);
      block.last = block.first + static_cast<int>(random() % 8);
      for (int step = block.first; step <= block.last; ++step) alive[step] += block.bytes;
    }
    const Expected<ArenaLayout> layout = PlanArena(blocks);
    ASSERT_TRUE(layout.ok());
    EXPECT_EQ(layout->lower_bound_bytes, *std::max_element(alive.begin(), alive.end()));
    EXPECT_GE(layout->bytes, layout->lower_bound_bytes);
    EXPECT_EQ(ValidateArena(blocks, *layout).message(), "");
  }
}

// A rectangle is cut in two again and again, across time or across offsets, so its pieces fit it exactly.
void Cut(const Block& whole, int depth, std::mt19937& random, std::vector<Block>& pieces) {
  if (depth == 0 || whole.bytes < 2 || whole.first == whole.last) return pieces.push_back(whole);
  Block one = whole;
  Block other = whole;
  if (random() % 2 == 0) {
    other.bytes -= one.bytes = 1 + static_cast<int64_t>(random() % (whole.bytes - 1));
  } else {
    one.last = whole.first + static_cast<int>(random() % (whole.last - whole.first));
    other.first = one.last + 1;
  }
  for (const Block& half : {one, other}) Cut(half, depth - 1, random, pieces);
}

TEST(ArenaPlanner, TheSearchFindsExactFitsThatGreedyPlacementMisses) {
  std::mt19937 random(2);
  int missed = 0;
  for (int problem = 0; problem < 40; ++problem) {
    std::vector<Block> blocks;
    Cut({1000, 0, 999}, 6, random, blocks);
    missed += PlanArena(blocks, [](int64_t /*work*/) { return false; })->bytes > 1000 ? 1 : 0;
    const Expected<ArenaLayout> layout = PlanArena(blocks, SearchLong);
    EXPECT_EQ(layout->bytes, 1000);
    EXPECT_EQ(ValidateArena(blocks, *layout).message(), "");
  }
  EXPECT_GT(missed, 10);
}

// Such blocks arise in an unrolled recurrent network, which keeps each step's result to the end.
TEST(ArenaPlanner, VeryManyLongLivedBlocksStillShareTheRest) {
  constexpr int kSteps = 20'000;
  std::vector<Block> blocks;
  for (int step = 0; step < kSteps; ++step) {
    blocks.push_back({64, step, kSteps});
    blocks.push_back({int64_t{64} * (3 + step % 5), step, step + 1});
  }
  const Expected<ArenaLayout> layout = PlanArena(blocks);
  EXPECT_EQ(ValidateArena(blocks, *layout).message(), "");
  EXPECT_LT(layout->bytes, 64 * (kSteps + 100));
}

TEST(ArenaPlanner, OffsetsMayPassFourGigabytesButNotTheLimit) {
  constexpr int64_t kLarge = int64_t{5} << 30;
  EXPECT_EQ(PlanArena({{kLarge, 0, 1}, {kLarge, 1, 2}})->offsets[1], kLarge);
  EXPECT_EQ(PlanArena({{kMaxBytes, 0, 1}, {kMaxBytes, 1, 2}}).error().code(), Code::kOutOfMemory);
}

TEST(ArenaValidator, FindsOverlapsAndOverruns) {
  const std::vector<Block> blocks = {{128, 0, 1}, {64, 1, 2}, {192, 3, 3}};
  EXPECT_TRUE(ValidateArena(blocks, {{0, 128, 0}, 192, 0}).ok());
  EXPECT_THAT(ValidateArena(blocks, {{0, 64, 0}, 192, 0}).message(), HasSubstr("block 1 overlaps another at step 1"));
  EXPECT_THAT(ValidateArena(blocks, {{32, 0, 0}, 192, 0}).message(), HasSubstr("block 1 overlaps"));
  EXPECT_THAT(ValidateArena(blocks, {{0, 128, 64}, 192, 0}).message(), HasSubstr("block 2 lies outside"));
}

}  // namespace
}  // namespace preheat
