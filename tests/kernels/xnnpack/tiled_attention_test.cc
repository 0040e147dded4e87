#include "kernels/xnnpack/tiled_attention.h"

#include "tests/kernels/xnnpack/random_products.h"

namespace preheat::testing {
namespace {

struct Sizes {
  int64_t batch, key_heads, heads_per_key, queries, keys, depth, value_depth;
};

// Hides some keys, all keys from some queries, and the first block of keys from others.
HostTensor RandomMask(Dice& dice, DType dtype, const Shape& scores) {
  const HostTensor mask = dice.Addend(dtype, scores);
  if (!mask.present() || mask.rank == 0) return mask;
  std::vector<double> values = mask.Values();
  int64_t hidden = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t key = static_cast<int64_t>(i) % mask.size(-1);
    if (key == 0) hidden = dice.OneIn(4) ? 270 : 0;
    if (key < hidden || dice.OneIn(5)) values[i] = -HUGE_VAL;
  }
  return {dtype, mask.sizes_vector(), values};
}

void ExpectAsPortable(Dice& dice, const Sizes& s) {
  const DType dtype = dice.Float();
  const int64_t heads = s.key_heads * s.heads_per_key;
  std::vector<HostTensor> operands = {dice.Tensor(dtype, {s.batch, heads, s.queries, s.depth}),
                                      dice.Tensor(dtype, {s.batch, s.key_heads, s.keys, s.depth}),
                                      dice.Tensor(dtype, {s.batch, s.key_heads, s.keys, s.value_depth}),
                                      RandomMask(dice, dtype, {s.batch, heads, s.queries, s.keys})};
  if (dice.OneIn(4)) {
    HostTensor& operand = operands[dice.Between(0, 1)];
    operand = dice.Spoiled(operand);
  }
  const AttentionAttributes attention{0.8, dice.Between(0, 1), dice.Between(-2, s.keys), dice.Between(0, 1)};
  const HostTensor alone = RunOne(kTiledAttention, operands, attention);
  EXPECT_TRUE(Near(alone, RunOne(kAttention, operands, attention), ToleranceOf(dtype)));
  EXPECT_TRUE(Near(RunOne(kTiledAttention, operands, attention, {3, &dice.engine}), alone));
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

TEST(TiledAttentionTest, MatchesPortableWhenAKeyHeadTakesSeveralTasks) {
  for (int seed = 0; seed < 4; ++seed) {
    Dice dice(seed);
    ExpectAsPortable(dice, {1, 1, 3, 275, 280, 8, 8});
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
