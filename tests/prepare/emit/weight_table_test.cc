#include "prepare/emit/weight_table.h"

#include <gtest/gtest.h>

#include <cstring>

#include "support/platform.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kText[] = R"($w: f32[1000] = random(-1, 1)
  method(%x: f32[1000]) -> (f32[1000]) {
    %y = binary(%x, $w) op=add
    yield(%y)
  })";

TEST(WeightTable, ReusesOnlyWhatLiesWithinTheBase) {
  const std::unique_ptr<Graph> graph = Parsed(kText);
  Method& method = *graph->methods.begin();
  const Value& weight = *(*Walk(*method.body).begin())->input(1);
  PlanStamp stamp;
  stamp.cache_key = 1;
  const Expected<PlanImage> image = Prepare(*graph, {&method}, OnlyPasses({}), stamp);
  ASSERT_TRUE(image.ok());
  const Expected<Memory> memory = WritePlanToMemory(*image, DefaultPlatform(), {});
  ASSERT_TRUE(memory.ok());
  Plan base;
  ASSERT_TRUE(base.Open({memory->data(), memory->size()}).ok());
  ASSERT_EQ(base.tables().stored_weights()->size(), 1U);

  const auto offset_if_listed_at = [&](int64_t offset) {
    const auto& listed = *base.tables().stored_weights();
    const plan::StoredWeight edited(CopyOfItem(listed, 0).key(), offset);
    std::memcpy(const_cast<uint8_t*>(listed.Data()), &edited, sizeof(edited));
    return WeightTable(/*lists_weights=*/true, &base, nullptr).OffsetOf(weight);
  };
  const int64_t end = AppendOffset(base);
  EXPECT_EQ(offset_if_listed_at(0), 0);
  EXPECT_EQ(offset_if_listed_at(1), end);
  EXPECT_EQ(offset_if_listed_at(end - kAlignment), end);
}

}  // namespace
}  // namespace preheat::testing
