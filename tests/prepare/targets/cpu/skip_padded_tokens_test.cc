#include <gmock/gmock.h>

#include <cmath>

#include "runtime/arena_size.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

using ::testing::Contains;

constexpr char kPass[] = "skip_padded_tokens";

// One layer of an encoder, with mean pooling.
constexpr char kEncoder[] = R"($in: f32[64,64] = random(-0.1, 0.1)
  $up: f32[64,160] = random(-0.1, 0.1)
  $down: f32[160,64] = random(-0.1, 0.1)
  method(%x: f32[<=3,16,64], %present: i64[<=3,16]) {
    %b = size(%x) axis=0
    %n = size(%x) axis=1
    %projected = matmul(%x, $in)
    %split = reshape(%projected) sizes=[%b,%n,2,32]
    %heads = permute(%split) axes=[0,2,1,3]
    %keys = reshape(%present) sizes=[%b,1,1,%n]
    %shown = cast(%keys) dtype=bool
    %mask = where(%shown, f32(0), f32(-3e38))
    %mixed = attention(%heads, %heads, %heads, %mask) scale=0.2
    %tokens = permute(%mixed) axes=[0,2,1,3]
    %joined = reshape(%tokens) sizes=[%b,%n,64]
    %normal = normalize(%joined) first_axis=2 epsilon=1e-05
    %wide = matmul(%normal, $up) activation=gelu
    %hidden = matmul(%wide, $down, _, %x)
    %column = unsqueeze(%present) axis=2
    %weights = cast(%column) dtype=f32
    %weighted = binary(%hidden, %weights) op=multiply
    %y = reduce(%weighted) op=sum axes=2
    yield(%y) })";

constexpr char kPooling[] = R"(%weighted = binary(%hidden, %weights) op=multiply
    %y = reduce(%weighted) op=sum axes=2)";

// Three sequences: one padded on the right, one on the left, and one that is all padding.
HostTensors Padded(double in_padding = 0.5) {
  std::mt19937 random(1);
  std::vector<double> x = HostTensor::Random(DType::kF32, {3, 16, 64}, random).Values();
  std::vector<double> present(3 * 16);
  std::fill_n(present.begin(), 5, 1);
  std::fill_n(present.begin() + 16 + 9, 7, 1);
  x[7 * 64] = in_padding;
  return {{DType::kF32, {3, 16, 64}, x}, {DType::kI64, {3, 16}, present}};
}

// Returns how many rows the first matmul computes.
int64_t RowsComputed(const std::string& text, const HostTensors& inputs) {
  struct Counter final : Observer {
    void BeforeKernel() override {}
    void AfterKernel(size_t /*instruction*/, const Call& call) override {
      if (rows < 0 && call.kernel->macs_per_result != nullptr) rows = RowsOf(call.output()).ElementCount();
    }
    int64_t rows = -1;
  } counter;
  PreparedGraph graph(text);
  graph.environment.observer = &counter;
  EXPECT_EQ(graph.Run(inputs).error().message(), "");
  return counter.rows;
}

void ExpectRows(const std::string& text, int64_t rows) {
  SCOPED_TRACE(text);
  EXPECT_EQ(RowsComputed(text, Padded()), rows);
  Trials trials{{}, {Padded(), Padded(NAN), Padded(INFINITY)}, 1e-4};
  if (text.find("<=") != std::string::npos)
    trials.shapes = {{{1, 7, 64}, {1, 7}}, {{2, 1, 64}, {2, 1}}, {{0, 4, 64}, {0, 4}}};
  EXPECT_TRUE(KeepsResults(text, OnlyPasses({kPass}), trials));
  EXPECT_TRUE(KeepsResults(text, {}, trials));
}

// A sequence without any token attends to all its padding, which is therefore computed.
TEST(SkipPaddedTokens, ComputesOnlyTheTokensThatCount) {
  ExpectRows(kEncoder, 5 + 7 + 16);
  ExpectRows(Edited(kEncoder, "<=", ""), 5 + 7 + 16);
  ExpectRows(Edited(kEncoder, "-3e38", "-inf"), 5 + 7 + 16);
  ExpectRows(
      Edited(kEncoder, "%mixed = attention(%heads, %heads, %heads, %mask) scale=0.2", "%mixed = unary(%heads) op=tanh"),
      5 + 7);
}

TEST(SkipPaddedTokens, TakesOtherKindsOfPooling) {
  ExpectRows(Edited(kEncoder, kPooling, "%kept = cast(%column) dtype=bool\n%y = where(%kept, %hidden, f32(-1e9))"), 28);
  ExpectRows(Edited(kEncoder, kPooling, "%row = permute(%weights) axes=[0,2,1]\n%y = matmul(%row, %hidden)"), 28);
  const std::string classifier = Edited(kEncoder, kPooling, "%y = select(%hidden) axis=1 index=0");
  EXPECT_THAT(PreparedGraph(classifier, OnlyPasses({kPass})).Kernels(), Contains("nonzero"));
  EXPECT_TRUE(KeepsResults(classifier, OnlyPasses({kPass}), {{}, {Padded()}}));
}

TEST(SkipPaddedTokens, ANanInThePaddingReachesTheSumAsInPyTorch) {
  EXPECT_EQ(RowsComputed(kEncoder, Padded(NAN)), 3 * 16);
  const std::vector<double> sums = PreparedGraph(kEncoder).Run(Padded(NAN))->front().Values();
  EXPECT_TRUE(std::isnan(sums[0]));
  EXPECT_TRUE(std::isfinite(sums[64]));
}

TEST(SkipPaddedTokens, TakesSequencesThatComeBeforeTheBatch) {
  const std::string text = R"($w: f32[128,128] = random
    method(%x: f32[<=16,5,128], %present: bool[<=16,5,1]) {
      %h = matmul(%x, $w)
      %y = where(%present, %h, f32(0))
      yield(%y) })";
  EXPECT_THAT(PreparedGraph(text).Kernels(), Contains("nonzero"));
  EXPECT_TRUE(KeepsResults(text, {}, {{{{9, 2, 128}, {9, 2, 1}}}, {}, 1e-4}));
  const std::string turned =
      Edited(Edited(text, "%y = where(%present, %h,", "%t = permute(%h) axes=[1,0,2]\n%y = where(%present, %t,"),
             "bool[<=16,5,1]", "bool[<=5,16,1]");
  EXPECT_THAT(PreparedGraph(turned, OnlyPasses({kPass})).Kernels(), Contains("nonzero"));
  EXPECT_TRUE(KeepsResults(turned, OnlyPasses({kPass}), {{{{9, 2, 128}, {2, 9, 1}}}}));
}

TEST(SkipPaddedTokens, StopsWherePaddingIsReadOrCouldGiveNan) {
  EXPECT_TRUE(Declines(kPass, Edited(kEncoder, "yield(%y)", "yield(%y, %hidden)")));
  EXPECT_TRUE(Declines(kPass, Edited(kEncoder, "reduce(%weighted)", "reduce(%hidden)")));
  EXPECT_TRUE(Declines(kPass, Edited(kEncoder, "_, %x)", "_, %x) activation=log")));
  for (const auto& [from, to] : {std::pair{"epsilon=1e-05", "epsilon=0"},
                                 {"first_axis=2", "first_axis=1"},
                                 {"-3e38", "-5"},
                                 {"%heads, %mask)", "%heads)"}}) {
    EXPECT_EQ(RowsComputed(Edited(kEncoder, from, to), Padded()), 3 * 16) << to;
    EXPECT_TRUE(KeepsResults(Edited(kEncoder, from, to), {}, {{}, {Padded()}, 1e-4})) << to;
  }
}

TEST(SkipPaddedTokens, KeepsResultsWithinAnArenaLimit) {
  // The limit has fit_arena cut the two wide layers in front of the encoder into tiles.
  const std::string text = Edited(Edited(kEncoder, "<=", ""), "%projected = matmul(%x, $in)", R"(
    $widen: f32[64,1024] = random(-0.1, 0.1)
    $narrow: f32[1024,64] = random(-0.1, 0.1)
    %features = matmul(%x, $widen) activation=tanh
    %stem = matmul(%features, $narrow)
    %projected = matmul(%stem, $in))");
  PrepareOptions options;
  options.arena_limit_bytes = static_cast<int64_t>(PreparedGraph(text).code().arena_bytes()) * 2 / 3;
  const PreparedGraph limited(text, options);
  ASSERT_EQ(limited.error().message(), "");
  EXPECT_THAT(limited.Kernels(), Contains("nonzero"));
  EXPECT_LE(ArenaSizeFor(limited.code(), 2).bytes, options.arena_limit_bytes);
  EXPECT_TRUE(KeepsResults(text, options, {{}, {Padded(), Padded(NAN), Padded(INFINITY)}, 1e-4}));
}

TEST(SkipPaddedTokens, LeavesSmallLayersAlone) { EXPECT_TRUE(Declines(kPass, Edited(kEncoder, "160", "8"))); }

TEST(SkipPaddedTokens, KeepsQueriesApartFromKeysWhoseLengthHasTheSameBound) {
  constexpr char kCross[] = R"($in: f32[64,64] = random(-0.1, 0.1)
    $up: f32[64,160] = random(-0.1, 0.1)
    $down: f32[160,64] = random(-0.1, 0.1)
    method(%x: f32[<=2,16,64], %present: i64[<=2,16], %k: f32[<=2,2,16,32], %key_present: i64[<=2,1,1,16]) {
      %b = size(%x) axis=0
      %n = size(%x) axis=1
      %projected = matmul(%x, $in)
      %split = reshape(%projected) sizes=[%b,%n,2,32]
      %heads = permute(%split) axes=[0,2,1,3]
      %shown = cast(%key_present) dtype=bool
      %mask = where(%shown, f32(0), f32(-3e38))
      %mixed = attention(%heads, %k, %k, %mask) scale=0.2
      %tokens = permute(%mixed) axes=[0,2,1,3]
      %joined = reshape(%tokens) sizes=[%b,%n,64]
      %wide = matmul(%joined, $up) activation=gelu
      %hidden = matmul(%wide, $down)
      %column = unsqueeze(%present) axis=2
      %weights = cast(%column) dtype=f32
      %weighted = binary(%hidden, %weights) op=multiply
      %y = reduce(%weighted) op=sum axes=2
      yield(%y) })";
  EXPECT_TRUE(KeepsResults(kCross, {}, {{{{2, 7, 64}, {2, 7}, {2, 2, 12, 32}, {2, 1, 1, 12}}}, {}, 1e-4}));
}

}  // namespace
}  // namespace preheat::testing
