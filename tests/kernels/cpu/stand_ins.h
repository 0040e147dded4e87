// Compares an optimized kernel with the primitive that it replaces, on random operands.
#pragma once

#include "tests/kernels/cpu/random_gemms.h"

namespace preheat::testing {

using Tensors = std::vector<HostTensor>;

inline void ForSeeds(int count, void (*test)(Dice&)) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    test(dice);
  }
}

// Mostly small, but often with an axis that spans several vectors, blocks or tasks.
inline Shape RandomShape(Dice& dice, int64_t rank, int64_t least = 1) {
  Shape shape(rank);
  for (int64_t& size : shape) size = dice.Between(least, 4);
  if (rank == 0) return shape;
  shape[dice.Between(0, rank - 1)] = dice.Between(1, 40);
  shape[dice.Between(0, rank - 1)] = dice.Between(1, !dice.OneIn(8) ? 70 : rank <= 2 ? 5000 : 300);
  return shape;
}

inline HostTensor RandomFloats(Dice& dice, const Shape& shape) {
  const HostTensor x = HostTensor::Random(dice.Float(), shape, dice.engine, -4, 4);
  return dice.OneIn(4) ? dice.Spoiled(x) : x;
}

// Gives input 0 as the output too.
inline HostTensor RunInPlace(const Kernel& kernel, const Tensors& inputs, Span<const int64_t> words) {
  HostTensor x(inputs[0].dtype, inputs[0].sizes_vector(), inputs[0].Values());
  std::vector<Tensor> operands(inputs.begin(), inputs.end());
  operands[0] = x;
  Call call;
  call.kernel = &kernel;
  call.inputs = operands;
  call.outputs = {operands.data(), 1};
  call.attribute_words = words;
  if (!CheckUnitAxes(call).ok()) return {};
  const Scratch need = ScratchOf(call);
  const HostTensor scratch(TensorType::Of(DType::kU8, Shape{need.shared_bytes + need.worker_bytes}));
  AssignScratch(call, need, scratch.as<std::byte>());
  EXPECT_TRUE(RunKernel(call).ok());
  return x;
}

// With plain and odd strides, on one worker and three, and in place.
inline void ExpectAsPortable(Dice& dice, const Kernel& kernel, const Tensors& inputs, Span<const int64_t> words,
                             double f32_tolerance) {
  const auto portable = RunWords(*kernel.replaces, inputs, words);
  ASSERT_TRUE(portable.ok()) << portable.error().message();
  const HostTensor& expected = portable->front();
  const double tolerance = f32_tolerance > 0 && IsHalf(expected.dtype) ? ToleranceOf(expected.dtype) : f32_tolerance;
  std::mt19937 same_strides = dice.engine;
  const auto plain = RunWords(kernel, inputs, words);
  const auto alone = RunWords(kernel, inputs, words, {1, &dice.engine});
  const auto shared = RunWords(kernel, inputs, words, {3, &same_strides});
  ASSERT_TRUE(plain.ok() && alone.ok() && shared.ok());
  for (size_t i = 0; i < portable->size(); ++i) {
    EXPECT_TRUE(Near((*plain)[i], (*portable)[i], tolerance));
    EXPECT_TRUE(Near((*alone)[i], (*portable)[i], tolerance));
    EXPECT_TRUE(Near((*shared)[i], (*alone)[i]));
  }

  if ((kernel.overwritable_inputs & 1) == 0 || inputs[0].dtype != expected.dtype) return;
  if (!SameShape(inputs[0].shape(), expected.shape())) return;
  if (const HostTensor x = RunInPlace(kernel, inputs, words); x.present()) {
    EXPECT_TRUE(Near(x, expected, tolerance));
  }
}

template <typename Attributes>
void Check(Dice& dice, const Kernel& kernel, const Tensors& inputs, const Attributes& attributes, double tolerance) {
  ExpectAsPortable(dice, kernel, inputs, Words<Attributes>(attributes), tolerance);
}

inline HostTensor RandomOfAnySize(Dice& dice, const Shape& shape) {
  constexpr DType kTypes[] = {DType::kU8, DType::kI16, DType::kF32, DType::kI64};
  return HostTensor::Random(kTypes[dice.Between(0, 3)], shape, dice.engine, 0, 250);
}

}  // namespace preheat::testing
