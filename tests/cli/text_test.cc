#include "cli/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cli/json.h"

namespace preheat::cli {
namespace {

TEST(Text, PrintableKeepsLinesAndUtf8AndEscapesTheRest) {
  EXPECT_EQ(Printable("a\n\xc3\xa9\x1b[2J\xff\xc2\x9b"), "a\n\xc3\xa9\\x1b[2J\\xff\\xc2\\x9b");
  EXPECT_EQ(Printable(std::string(1000, 'x')), std::string(1000, 'x'));
}

TEST(Text, ANameFromAFileStaysTextInJson) {
  BenchReport report;
  report.method = "a\"\n\xff";
  EXPECT_THAT(ToJson(report), testing::HasSubstr(R"("method": "a\"\n\ufffd")"));
}

}  // namespace
}  // namespace preheat::cli
