#include "tests/api/saved_plans.h"

#include <gtest/gtest.h>

#include "tests/support/graph_testing.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {

std::string ReleasedPlan(const std::string& name) {
  return SourcePath("tests/fixtures/formats/1/by_cpu/" + name + ".plan");
}

std::string SavedFromGraph(const char* text) {
  const testing::PreparedGraph graph(text);
  EXPECT_EQ(graph.error().message(), "");
  const Expected<Memory> buffer = Memory::Allocate(DefaultPlatform(), graph.image().total_bytes);
  EXPECT_TRUE(WritePlanToBuffer(graph.image(), buffer->data()).ok());
  return {reinterpret_cast<const char*>(buffer->data()), buffer->size()};
}

}  // namespace preheat::api_testing
