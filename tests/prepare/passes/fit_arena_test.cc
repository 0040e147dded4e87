#include <gmock/gmock.h>

#include <regex>

#include "runtime/arena_size.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

// Returns a method in which `middle` computes %y from %a, an f32[1,37,5,16] that a small input gives. %y is then
// reduced to a small result.
std::string Around(const std::string& middle) {
  return R"(method(%x: f32[1,37,5,1]) {
    $w: f32[16,3,3,1] = random
    $v: f32[16,3,3,16] = random
    %a = conv(%x, $w) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
    )" + middle +
         R"(
    %r = reduce(%y) op=mean axes=12 keep_axes=1
    yield(%r) })";
}

PrepareOptions Limited(int64_t bytes, const char* target) {
  PrepareOptions options = target != nullptr ? PrepareOptions(**FindTarget(target)) : PrepareOptions();
  options.arena_limit_bytes = bytes;
  return options;
}

int64_t ArenaOf(const PreparedGraph& prepared, const char* target) {
  const bool is_firmware = target != nullptr && (*FindTarget(target))->is_firmware;
  return is_firmware ? ArenaBytesWithoutInputs(MethodCode(prepared.code())) : ArenaSizeFor(prepared.code(), 8).bytes;
}

int64_t LeastArenaOf(const std::string& text, const char* target) {
  const std::string message(PreparedGraph(text, Limited(1, target)).error().message());
  std::smatch match;
  return std::regex_search(message, match, std::regex("the least that can be had is (\\d+) bytes"))
             ? std::stoll(match[1])
             : 0;
}

class FitArenaOf : public ::testing::TestWithParam<const char*> {};

TEST_P(FitArenaOf, MeetsEachLimitDownToTheLeastAndKeepsTheResults) {
  const std::string text = Around(GetParam());
  for (const char* target : {static_cast<const char*>(nullptr), "cortex-m4"}) {
    const PreparedGraph untiled(text, Limited(0, target));
    ASSERT_TRUE(untiled.error().ok()) << untiled.error().message();
    const int64_t whole = static_cast<int64_t>(untiled.code().arena_bytes());
    const int64_t least = LeastArenaOf(text, target);
    ASSERT_GT(least, 0);
    if (target != nullptr) {
      EXPECT_LT(least, whole * 2 / 3);
    }
    for (const int64_t limit : {least, (least + whole) / 2}) {
      const PreparedGraph tiled(text, Limited(limit, target));
      ASSERT_TRUE(tiled.error().ok()) << tiled.error().message();
      EXPECT_LE(ArenaOf(tiled, target), limit);
      EXPECT_TRUE(KeepsResults(text, Limited(limit, target), {{}, {}, 1e-3, target != nullptr ? 1 : 2}));
    }
  }
}

constexpr const char* kChains[] = {
    "%y = conv(%a, $v) stride=[2,1] dilation=[1,1] pad_after=[1,1] groups=1",
    "%y = conv(%a, $v) stride=[4,1] dilation=[1,1] pad_before=[2,1] groups=1",
    "%y = conv(%a, $v) stride=[1,1] dilation=[2,1] pad_before=[4,1] pad_after=[0,1] groups=1",
    "%y = conv(%a, $v) stride=[2,2] dilation=[1,1] pad_before=[1,1] pad_after=[-1,0] groups=1 transposed=1",
    "%y = conv(%a, $v) stride=[3,1] dilation=[1,1] groups=1 transposed=1",
    R"(%b = conv(%a, $v) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
       %c = conv(%b, $v) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
       %y = binary(%c, %a) op=multiply)",
    "%y = pool(%a) op=maximum size=[3,1] stride=[2,1] dilation=[2,1] pad_before=[1,0] pad_after=[1,0] ceil_mode=1",
    ("%y = pool(%a) op=average size=[4,2] stride=[3,1] dilation=[1,1] pad_before=[2,1] pad_after=[2,1] ceil_mode=1 "
     "count_padding=1"),
    "%y = pool(%a) op=average size=[3,3] stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1]",
    "%y = resize(%a) mode=nearest height=74 width=7",
    "%y = resize(%a) mode=linear height_scale=4 width_scale=1",
    "%y = resize(%a) mode=cubic height=74 width=5",
    "%y = pad(%a) mode=reflect before=[0,3,1,0] after=[0,2,1,0]",
    "%y = pad(%a) mode=replicate before=[0,3,0,0] after=[0,5,0,0]",
    "%y = pad(%a, f32(2)) mode=constant before=[0,4,0,0] after=[0,3,0,0]",
    R"(%b = unary(%a) op=tanh
       %y = concat(%a, %b, %a) axis=3)",
    R"(%b = reshape(%a) sizes=[1,37,5,4,4]
       %c = permute(%b) axes=[0,1,2,4,3]
       %d = reshape(%c) sizes=[1,37,5,16]
       %y = softmax(%d) axis=3)",
    R"($m: f32[16,24] = random
       $p: f32[37,1,24] = random
       %b = normalize(%a) first_axis=3 epsilon=0.001
       %c = matmul(%b, $m)
       %y = binary(%c, $p) op=add)",
};

INSTANTIATE_TEST_SUITE_P(Chains, FitArenaOf, ::testing::ValuesIn(kChains));

TEST(FitArena, LeavesAMethodThatFitsAlone) {
  const std::string text = Around(kChains[0]);
  EXPECT_EQ(PreparedGraph(text, Limited(1 << 24, nullptr)).Kernels(), PreparedGraph(text).Kernels());
}

TEST(FitArena, TilesLessForAHigherLimit) {
  const std::string text = Around(kChains[5]);
  const int64_t least = LeastArenaOf(text, "cortex-m4");
  EXPECT_LT(PreparedGraph(text, Limited(2 * least, "cortex-m4")).Kernels().size(),
            PreparedGraph(text, Limited(least, "cortex-m4")).Kernels().size());
}

TEST(FitArena, FollowsTheRowsThroughAPermuteAndKeepsAResultThatItAlsoReads) {
  constexpr char kText[] = R"(method(%x: f32[2,24,40,6]) {
    $w: f32[1,3,3,24] = random
    $v: f32[1,3,3,1] = random
    %a = unary(%x) op=tanh
    %b = permute(%a) axes=[0,2,3,1]
    %c = conv(%b, $w) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
    %d = conv(%c, $v) stride=[2,2] dilation=[1,1] groups=1
    yield(%c, %d) })";
  const int64_t least = LeastArenaOf(kText, "cortex-m4");
  EXPECT_LT(least, 2 * 24 * 40 * 6 * 4 / 3);
  EXPECT_TRUE(KeepsResults(kText, Limited(least, "cortex-m4"), {{}, {}, 1e-4, 1}));
}

TEST(FitArena, HoldsTheLimitEvenIfThePassIsOff) {
  PrepareOptions options = Limited(12000, "cortex-m4");
  options.Disable("fit_arena");
  EXPECT_THAT(PreparedGraph(Around(kChains[5]), options).error().message(),
              HasSubstr("cannot be kept within 12000 bytes"));
}

}  // namespace
}  // namespace preheat::testing
