// Every row of the microkernel table, through the GEMM driver. A new row is tested without any change here.
#include "kernels/cpu/gemm/microkernels.h"

#include <set>
#include <string>

#include "api/cpu_features.h"
#include "kernels/cpu/conv/int8_depthwise_microkernels.h"
#include "tests/kernels/cpu/gemm_problem.h"

namespace preheat::testing {
namespace {

// The lists of parameters are made before main, and must follow PREHEAT_DISABLE_CPU_FEATURES.
const bool kFeaturesAreKnown = SettleCpuFeatures().ok();

double ToleranceOf(GemmType type) {
  if (type == GemmType::kBf16 || type == GemmType::kF16) return 0.05;
  return type == GemmType::kInt8 ? 0 : 2e-5;
}

void ExpectRightOnManySizes(const GemmMicrokernel& row) {
  const int64_t mr = row.mr();
  const int64_t nr = row.nr();
  std::vector<Shape> sizes = {{150, 3 * nr, 64}, {3, 500, 96}};
  for (int64_t m = 1; m <= mr + 1; ++m) sizes.push_back({m, nr + m, 32});
  for (int64_t k = 1; k <= 34; ++k) sizes.push_back({k % 3 == 0 ? 1 : 2 * mr + 1, 1 + k * 7 % (2 * nr), k});
  for (const Shape& mnk : sizes) {
    if (!Takes(row, mnk[2])) continue;
    SCOPED_TRACE(::testing::PrintToString(mnk));
    GemmProblem problem(row, mnk[0], mnk[1], mnk[2]);
    const HostTensor alone = HostTensor::CopyOf(problem.Run());
    EXPECT_TRUE(Near(alone, problem.Reference(), ToleranceOf(row.key.layout.type)));
    EXPECT_TRUE(Near(problem.Run(3), alone));
    // A thread may move to another kind of core at any time, so a variant must give the same bits.
    if (row.core == CoreKind::kAny) continue;
    EXPECT_TRUE(Near(GemmProblem(*FindGemm(row.needs, row.key), mnk[0], mnk[1], mnk[2]).Run(), alone));
  }
  // Two workers share these rows so that the last one gets a tile of its own.
  GemmProblem deep(row, mr + 1, nr, kMaxPlainSum + (IsDirectGemm(row) ? 32 : 0));
  const HostTensor alone = HostTensor::CopyOf(deep.Run());
  EXPECT_TRUE(Near(deep.Run(2), alone));
  // The sums are also long enough to come in chunks.
  if (IsDirectGemm(row)) {
    EXPECT_TRUE(Near(alone, deep.Reference(), ToleranceOf(GemmType::kF32)));
  }
}

class MicrokernelTest : public ::testing::TestWithParam<const GemmMicrokernel*> {};

TEST_P(MicrokernelTest, MatchesPlainLoops) {
  ASSERT_NE(GetParam()->functions, nullptr);
  ExpectRightOnManySizes(*GetParam());
}

INSTANTIATE_TEST_SUITE_P(EachRow, MicrokernelTest, ::testing::ValuesIn(RunnableGemms()),
                         [](const auto& row) { return row.param->name; });

TEST(MicrokernelTableTest, IsConsistent) {
  ASSERT_TRUE(kFeaturesAreKnown);
  std::set<std::string> names;
  for (const GemmMicrokernel& row : GemmMicrokernels()) {
    SCOPED_TRACE(row.name);
    EXPECT_TRUE(names.insert(row.name).second);
    EXPECT_TRUE(CheckLayout(row.key.layout).ok());
    EXPECT_LE(row.mr(), kMaxTileSide);
    ASSERT_NE(FindGemm(row.needs, row.key), nullptr);
    if (row.core != CoreKind::kAny) {
      EXPECT_TRUE((&row - 1)->key == row.key);
    }
    // Scratch is planned from the key alone.
    EXPECT_EQ(row.lhs.row_bytes, DescribeGemm(row.key)->lhs.row_bytes);
    EXPECT_EQ(row.lhs.is_interleaved, DescribeGemm(row.key)->lhs.is_interleaved);
    if (row.functions == nullptr) continue;
    EXPECT_EQ(row.packs_lhs(), row.functions->pack_lhs != nullptr);
  }
}

TEST(MicrokernelTableTest, ServesACpuWithoutAnyFeature) {
  EXPECT_NE(BestGemm(isa::kAny, GemmType::kF32), nullptr);
  EXPECT_NE(BestGemm(isa::kAny, GemmType::kInt8), nullptr);
  EXPECT_TRUE(CanHold(BestDynamicGemm(isa::kAny, {3, 14, 4, 7, DType::kF32}).key.layout, {3, 14, 4, 7, DType::kF32}));
  EXPECT_NE(BestInt8Depthwise(isa::kAny, kMaxInt8DepthwiseTaps), nullptr);
}

// A microkernel in the style of Arm's SME: it sums outer products into a 32 x 32 tile, from a left operand in which the
// 32 rows of a block are interleaved.
constexpr int64_t kSide = 32;

void InterleaveRows(const PackLhsArgs& args) {
  auto* to = reinterpret_cast<float*>(args.to);
  const int64_t k = args.format.k;
  for (int64_t row = 0; row < RoundUp(args.m, kSide); ++row) {
    const auto* from = reinterpret_cast<const float*>(args.from + std::min(row, args.m - 1) * args.from_stride);
    for (int64_t i = 0; i < k; ++i) to[(row / kSide * k + i) * kSide + row % kSide] = from[i];
  }
}

void SumOuterProducts(const GemmArgs& args) {
  const auto* lhs = reinterpret_cast<const float*>(args.lhs);
  for (int64_t column = 0; column < args.n; ++column) {
    const float* weights =
        reinterpret_cast<const float*>(args.panels + column / kSide * args.panel_bytes) + column % kSide;
    for (int64_t row = 0; row < args.m; ++row) {
      float sum = weights[0];
      for (int64_t i = 0; i < args.k; ++i) sum += lhs[i * kSide + row] * weights[(i + 1) * kSide];
      args.out.data[row * args.out.stride + column] = sum;
    }
  }
}

TEST(MicrokernelTableTest, ARowMayHaveALargeTileAndAnInterleavedLeftOperand) {
  constexpr GemmFunctions kFunctions = {SumOuterProducts, InterleaveRows};
  const auto row_bytes = [](const WeightLayout& /*layout*/, const WeightFormat& format) { return format.k * 4; };
  ExpectRightOnManySizes(
      {"outer_product", isa::kAny, {{GemmType::kF32, kSide}, kSide}, 1, &kFunctions, {row_bytes, true}});
}

}  // namespace
}  // namespace preheat::testing
