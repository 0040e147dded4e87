#include "kernels/cpu/attention/tiled_attention.h"

#include "tests/kernels/cpu/random_gemms.h"

namespace preheat::testing {
namespace {

struct Sizes {
  int64_t batch, key_heads, heads_per_key, queries, keys, depth, value_depth;
};

// Hides some keys, all keys from some queries, and the first block or the last keys from others.
HostTensor RandomMask(Dice& dice, DType dtype, const Shape& scores) {
  HostTensor mask = dice.Addend(dtype, scores);
  if (!mask.present() || mask.rank == 0) return mask;
  std::vector<double> values = mask.Values();
  int64_t hidden = 0, shown = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t key = static_cast<int64_t>(i) % mask.size(-1);
    if (key == 0) hidden = dice.OneIn(4) ? 270 : 0;
    if (key == 0) shown = dice.Between(0, 3 * mask.size(-1));
    if (key < hidden || key >= shown || dice.OneIn(5)) values[i] = -HUGE_VAL;
  }
  return {dtype, mask.sizes_vector(), values};
}

void ExpectAsPortable(Dice& dice, const Sizes& s, const Kernel& kernel = kTiledAttention) {
  const DType dtype = &kernel == &kF16Attention ? DType::kF16 : dice.Float();
  const int64_t heads = s.key_heads * s.heads_per_key;
  std::vector<HostTensor> operands = {dice.Tensor(dtype, {s.batch, heads, s.queries, s.depth}),
                                      dice.Tensor(dtype, {s.batch, s.key_heads, s.keys, s.depth}),
                                      dice.Tensor(dtype, {s.batch, s.key_heads, s.keys, s.value_depth}),
                                      RandomMask(dice, dtype, {s.batch, heads, s.queries, s.keys})};
  if (dice.OneIn(4)) {
    HostTensor& operand = operands[dice.Between(0, 1)];
    operand = dice.Spoiled(operand);
  }
  AttentionAttributes attention{0.8, dice.Between(0, 1), dice.Between(-2, s.keys), dice.Between(0, 1)};
  if (dice.OneIn(2)) {
    const Shape queries = {dice.OneIn(2) ? 1 : s.batch, 1, s.queries, 1};
    const auto keys = static_cast<double>(s.keys);
    for (const double highest : {keys, 2 * keys})
      operands.push_back(dice.OneIn(3) ? HostTensor()
                                       : HostTensor::Random(DType::kI64, queries, dice.engine, -3, highest));
    attention.blind_mask = dice.OneIn(2) ? -3e38 : 0;
  }
  if (IsHalf(dtype) && &kernel != &kF16Attention && dice.OneIn(3)) {
    for (HostTensor* wide : {&operands[0], &operands[3]})
      *wide = wide->present() ? HostTensor(DType::kF32, wide->sizes_vector(), wide->Values()) : *wide;
  }
  const HostTensor alone = RunOne(kernel, operands, attention);
  // In f16 arithmetic, a score between 4 and 8 is a multiple of 1/256, and its error carries over to its weight.
  const double tolerance = &kernel == &kF16Attention ? 1.0 / 256 : ToleranceOf(dtype);
  EXPECT_TRUE(Near(alone, RunOne(kAttention, operands, attention), tolerance));
  EXPECT_TRUE(Near(RunOne(kernel, operands, attention, {3, &dice.engine}), alone));
}

TEST(TiledAttentionTest, MatchesPortableOnRandomShapes) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    ExpectAsPortable(
        dice, {dice.Between(1, 2), dice.Between(1, 2), dice.Between(1, 3), dice.OneIn(3) ? 1 : dice.Between(0, 15),
               dice.Between(0, dice.OneIn(4) ? 600 : 40), dice.Between(0, 40), dice.Between(1, 70)});
  }
}

TEST(TiledAttentionTest, InF16ArithmeticMatchesPortable) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    ExpectAsPortable(dice,
                     {1, dice.Between(1, 2), dice.Between(1, 2), dice.Between(1, 15),
                      dice.Between(0, dice.OneIn(6) ? 300 : 70), dice.Between(0, 40), dice.Between(1, 40)},
                     kF16Attention);
  }
}

TEST(TiledAttentionTest, MatchesPortableWhenAKeyHeadTakesSeveralTasks) {
  for (int seed = 0; seed < 4; ++seed) {
    Dice dice(seed);
    ExpectAsPortable(dice, {1, 1, 3, 275, 280, 8, 8});
  }
}

// The rows that share a tile with a NaN value which they do not see are computed again, with other rounding.
TEST(TiledAttentionTest, RepairedRowsDoNotDependOnTheWorkers) {
  Dice dice(1);
  const HostTensor q = dice.Tensor(DType::kF32, {1, 7, 70, 8});
  const HostTensor k = dice.Tensor(DType::kF32, {1, 1, 31, 8});
  std::vector<double> values = k.Values();
  values[20 * 8] = NAN;
  const std::vector<HostTensor> operands = {q, k, {k.dtype, k.sizes_vector(), values}};
  const AttentionAttributes causal{0.8, 1, 0, 0};
  EXPECT_TRUE(Near(RunOne(kTiledAttention, operands, causal, {3}), RunOne(kTiledAttention, operands, causal)));
}

// The cache is NaN past its filled part. The expected result comes from that part alone.
TEST(TiledAttentionTest, ReadsOnlyTheFilledPartOfAMaskedCache) {
  constexpr int64_t kCapacity = 600, kDepth = 8;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const DType dtype = dice.Float();
    const int64_t heads = dice.Between(1, 3), queries = dice.OneIn(2) ? 1 : dice.Between(2, 20);
    const int64_t filled = dice.Between(queries, kCapacity);
    const HostTensor q = dice.Tensor(dtype, {1, heads, queries, kDepth});
    const HostTensor keys = dice.Tensor(dtype, {1, 1, filled, kDepth});
    std::vector<double> elements = keys.Values();
    elements.resize(kCapacity * kDepth, NAN);
    const HostTensor cache(dtype, {1, 1, kCapacity, kDepth}, elements);
    std::vector<double> mask(queries * kCapacity, dice.OneIn(2) ? -HUGE_VAL : -3e38);
    for (int64_t i = 0; i < queries; ++i) std::fill_n(&mask[i * kCapacity], filled - queries + i + 1, 0);

    EXPECT_TRUE(Near(RunOne(kTiledAttention, {q, cache, cache, {dtype, {queries, kCapacity}, mask}},
                            AttentionAttributes{0.8, 0, 0, 0}, {2, &dice.engine}),
                     RunOne(kAttention, {q, keys, keys}, AttentionAttributes{0.8, 1, filled - queries, 0}),
                     ToleranceOf(dtype)));
  }
}

// The mask hides every third key and the causal rule hides the last, from all queries but the last.
TEST(TiledAttentionTest, HiddenKeysAndValuesNeverReachTheResult) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const DType dtype = dice.Float();
    const int64_t queries = dice.Between(2, 11), keys = dice.Between(queries + 1, 300), depth = dice.Between(1, 20);
    const HostTensor q = dice.Tensor(dtype, {1, 1, queries, depth});
    const HostTensor clean = dice.Tensor(dtype, {1, 1, keys, depth});
    std::vector<double> mask(keys), elements = clean.Values();
    for (int64_t key = 1; key < keys - 1; key += 3) {
      mask[key] = dice.OneIn(2) ? -HUGE_VAL : -3e38;
      elements[key * depth] = dice.OneIn(2) ? NAN : HUGE_VAL;
    }
    std::fill(elements.end() - depth, elements.end(), NAN);
    const HostTensor spoiled(dtype, clean.sizes_vector(), elements), masks(dtype, {keys}, mask);
    const AttentionAttributes attention{0.8, 1, keys - queries, 0};
    std::vector<double> expected = RunOne(kAttention, {q, clean, clean, masks}, attention).Values();
    std::fill(expected.end() - depth, expected.end(), NAN);

    for (const Kernel* kernel : {&kAttention, &kTiledAttention}) {
      EXPECT_TRUE(
          Near(RunOne(*kernel, {q, seed % 3 == 0 ? clean : spoiled, seed % 3 == 1 ? clean : spoiled, masks}, attention),
               {dtype, q.sizes_vector(), expected}, ToleranceOf(dtype)))
          << kernel->name;
    }
  }
}

// The query's score is minus infinity for the key that it sees, and infinity for the hidden one before that.
TEST(TiledAttentionTest, HiddenKeysDoNotReachTheResultOfAnInfiniteQuery) {
  const HostTensor q(DType::kF32, {1, 1, 1, 1}, {HUGE_VAL}), k(DType::kF32, {1, 1, 2, 1}, {1, -1});
  const HostTensor mask(DType::kF32, {2}, {-HUGE_VAL, 0});
  for (const Kernel* kernel : {&kAttention, &kTiledAttention}) {
    EXPECT_EQ(RunOne(*kernel, {q, k, k, mask}, AttentionAttributes{1, 0, 0, 1}).Values(), std::vector<double>{0});
  }
}

// The expected result comes from a mask that hides the same keys.
TEST(TiledAttentionTest, LimitsHideKeysAsAMaskDoes) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t queries = dice.OneIn(3) ? 1 : dice.Between(2, 30), keys = dice.Between(1, 700);
    const HostTensor q = dice.Tensor(DType::kF32, {1, 2, queries, 8});
    const HostTensor k = dice.Tensor(DType::kF32, {1, 1, keys, 8});
    std::vector<double> firsts, ends, mask(queries * keys, -3e38);
    for (int64_t i = 0; i < queries; ++i) {
      const int64_t first = dice.Between(0, keys), end = dice.OneIn(5) ? first : dice.Between(first, keys);
      std::fill(mask.begin() + i * keys + first, mask.begin() + i * keys + end, 0);
      firsts.push_back(static_cast<double>(first));
      ends.push_back(static_cast<double>(end));
    }
    AttentionAttributes attention{0.8, 0, 0, 0};
    const HostTensor expected = RunOne(kAttention, {q, k, k, {DType::kF32, {queries, keys}, mask}}, attention);
    attention.blind_mask = -3e38;
    const std::vector<HostTensor> operands = {
        q, k, k, {}, {DType::kI64, {queries, 1}, firsts}, {DType::kI64, {queries, 1}, ends}};
    for (const Kernel* kernel : {&kAttention, &kTiledAttention})
      EXPECT_TRUE(Near(RunOne(*kernel, operands, attention), expected, 1e-5)) << kernel->name;
  }
}

TEST(TiledAttentionTest, ScratchDoesNotGrowWithLongSequences) {
  const auto scratch = [](int64_t length) {
    const LocalTensor operand(TensorType::Of(DType::kF32, Shape{1, 6, length, 64}), nullptr);
    const Tensor operands[] = {operand, operand, operand};
    Call call;
    call.kernel = &kTiledAttention;
    call.inputs = operands;
    const Scratch need = ScratchOf(call);
    return need.shared_bytes + need.worker_bytes;
  };
  EXPECT_EQ(scratch(100'000), scratch(1000));
  EXPECT_LT(scratch(10), scratch(1000));
}

}  // namespace
}  // namespace preheat::testing
