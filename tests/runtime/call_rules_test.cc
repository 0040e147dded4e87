#include "runtime/call_rules.h"

#include <gtest/gtest.h>

namespace preheat {
namespace {

TEST(CallRules, ARealLiteralMayBeRoundedToAFloatButNotChanged) {
  EXPECT_TRUE(SameReal(0.1, 0.1));
  EXPECT_TRUE(SameReal(0.1F, 0.1));
  EXPECT_TRUE(SameReal(-0.0, 0.0));
  EXPECT_TRUE(SameReal(NAN, -NAN));
  EXPECT_TRUE(SameReal(INFINITY, INFINITY));
  EXPECT_FALSE(SameReal(0.1 + 1e-12, 0.1));
  EXPECT_FALSE(SameReal(0x1p-200, 0));
  EXPECT_FALSE(SameReal(0x1p200, 0x1p300));
  EXPECT_FALSE(SameReal(NAN, 1));
}

TEST(CallRules, OnlyADynamicInputMayBeSmallerThanDeclared) {
  const int64_t declared[] = {2, 5};
  const int64_t smaller[] = {2, 3};
  const int64_t larger[] = {3, 5};
  const int64_t negative[] = {2, -1};
  EXPECT_EQ(FirstWrongAxis(declared, false, declared), 2U);
  EXPECT_EQ(FirstWrongAxis(declared, false, smaller), 1U);
  EXPECT_EQ(FirstWrongAxis(declared, true, smaller), 2U);
  EXPECT_EQ(FirstWrongAxis(declared, true, larger), 0U);
  EXPECT_EQ(FirstWrongAxis(declared, true, negative), 1U);
}

}  // namespace
}  // namespace preheat
