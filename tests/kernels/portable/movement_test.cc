// The primitives that join, pad, gather and scatter.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/portable/concat.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/positions.h"
#include "kernels/portable/scatter.h"
#include "kernels/portable/slice_update.h"
#include "kernels/portable/stack_row.h"
#include "tests/support/positions.h"

namespace preheat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr DType kWidths[] = {DType::kU8, DType::kBF16, DType::kF32, DType::kI64};

class Movement : public ::testing::Test {
 protected:
  template <typename Attributes>
  void Expect(const Kernel& kernel, const std::vector<HostTensor>& inputs, const Attributes& attributes,
              const HostTensor& expected) {
    EXPECT_TRUE(Near(RunOne(kernel, inputs, attributes), expected));
    for (int trial = 0; trial < 3; ++trial)
      EXPECT_TRUE(Near(RunOne(kernel, inputs, attributes, {2, &random_}), expected));
  }

  // Runs a kernel in place, with input 0 as its result.
  template <typename Attributes>
  static Status RunInPlace(const Kernel& kernel, const std::vector<HostTensor>& inputs, const Attributes& attributes) {
    const std::vector<Tensor> operands(inputs.begin(), inputs.end());
    const Words<Attributes> words(attributes);
    Call call{&kernel, operands, {operands.data(), 1}, words};
    Results results;
    PREHEAT_TRY(InferResults(call, results));
    const HostTensor scratch(TensorType::Of(DType::kU8, Shape{ScratchOf(call).shared_bytes}));
    AssignScratch(call, ScratchOf(call), scratch.as<std::byte>());
    return RunKernel(call);
  }

  std::mt19937 random_{1};
};

TEST_F(Movement, ConcatJoinsAlongAnAxis) {
  for (const DType dtype : kWidths) {
    Expect(kConcat, {Counting({2, 2}, dtype), Counting({2, 0}, dtype), Counting({2, 1}, dtype)}, AxisAttributes{1},
           {dtype, {2, 3}, {1, 2, 1, 3, 4, 2}});
  }
  EXPECT_THAT(Refusal(TryRun(kConcat, {Counting({2, 2}), Counting({3, 2})}, AxisAttributes{1})),
              HasSubstr("has size 3, not 2"));
  EXPECT_FALSE(TryRun(kConcat, {Counting({2}), HostTensor()}, AxisAttributes{0}).ok());
}

TEST_F(Movement, PadFillsReflectsReplicatesAndCrops) {
  const HostTensor x = Counting({3, 4, 5});
  for (int trial = 0; trial < 90; ++trial) {
    PadAttributes pad{static_cast<PadMode>(trial % 3), {3, {}}, {3, {}}};
    Shape shape(3);
    for (int axis = 0; axis < 3; ++axis) {
      pad.before.items[axis] = static_cast<int64_t>(random_() % 5) - 2;
      pad.after.items[axis] = static_cast<int64_t>(random_() % 4) - 1;
      shape[axis] = x.sizes[axis] + pad.before.items[axis] + pad.after.items[axis];
    }
    Expect(kPad, {x, Floats({}, {-7})}, pad, Tabulate(DType::kF32, shape, [&](Shape p) {
             for (int axis = 0; axis < 3; ++axis) {
               const int64_t i = p[axis] - pad.before.items[axis];
               const int64_t last = x.sizes[axis] - 1;
               p[axis] = pad.mode == PadMode::kReflect ? last - std::abs(last - std::abs(i))
                                                       : std::clamp<int64_t>(i, 0, last);
               if (pad.mode == PadMode::kConstant && p[axis] != i) return -7.0;
             }
             return At(x, p);
           }));
  }
  Expect(kPad, {Counting({0})}, PadAttributes{PadMode::kConstant, {1, {1}}, {1, {1}}}, Floats({2}, {0, 0}));
  EXPECT_THAT(Refusal(TryRun(kPad, {Counting({3})}, PadAttributes{PadMode::kReflect, {1, {3}}, {1, {0}}})),
              HasSubstr("too short"));
  EXPECT_THAT(Refusal(TryRun(kPad, {Counting({3})}, PadAttributes{PadMode::kConstant, {1, {-4}}, {1, {0}}})),
              HasSubstr("crops more"));
}

TEST_F(Movement, StackRowKeepsEarlierRows) {
  Expect(kStackRow, {Counting({0, 0}), Counting({2})}, StackRowAttributes{0, 1}, Counting({1, 2}));
  Expect(kStackRow, {Counting({2, 2}), Floats({2}, {8, 9})}, StackRowAttributes{1, 2}, Floats({2, 2}, {1, 2, 8, 9}));
  const HostTensor stack = Counting({3, 1});
  ASSERT_TRUE(RunInPlace(kStackRow, {stack, Floats({1}, {9})}, StackRowAttributes{1, 3}).ok());
  EXPECT_THAT(stack.Values(), ElementsAre(1, 9, 3));
  EXPECT_THAT(Refusal(TryRun(kStackRow, {stack, Counting({1})}, StackRowAttributes{3, 3})), HasSubstr("no row 3"));
  EXPECT_THAT(Refusal(TryRun(kStackRow, {stack, Counting({2})}, StackRowAttributes{1, 3})), HasSubstr("rows before"));
}

TEST_F(Movement, SliceUpdateWritesOnlyWhatFits) {
  const HostTensor x = Counting({1, 5});
  const HostTensor update = Floats({1, 2}, {8, 9});
  Expect(kSliceUpdate, {x, update}, SliceUpdateAttributes{1, 1, 3}, Floats({1, 5}, {1, 8, 3, 4, 9}));
  for (const int64_t start : {int64_t{4}, int64_t{-1}, int64_t{INT64_MAX}}) {
    EXPECT_THAT(Refusal(TryRun(kSliceUpdate, {x, update}, SliceUpdateAttributes{1, start, 1})),
                HasSubstr("out of range"));
  }
  ASSERT_TRUE(RunInPlace(kSliceUpdate, {x, update}, SliceUpdateAttributes{1, 3, 1}).ok());
  EXPECT_THAT(x.Values(), ElementsAre(1, 2, 3, 8, 9));
}

TEST_F(Movement, GatherBroadcastsIndicesOverAdjacentAxes) {
  const HostTensor rows(DType::kI32, {2, 1}, {2, -3});
  const HostTensor columns = Longs({3}, {3, 0, -1});
  for (const DType dtype : kWidths) {
    const HostTensor x = Counting({2, 3, 4, 5}, dtype);
    Expect(kGather, {x, rows, columns}, Indexing{1, 0, 1}, Tabulate(dtype, {2, 2, 3, 5}, [&](const Shape& p) {
             return At(x, {p[0], p[1] == 0 ? 2 : 0, p[2] == 1 ? 0 : 3, p[3]});
           }));
  }
}

TEST_F(Movement, GatherPerElementSplitsAmongWorkers) {
  const HostTensor x = Counting({200, 7});
  const HostTensor index = HostTensor::Random(DType::kI64, {190, 100}, random_, 0, 6);
  Expect(kGather, {x, index}, Indexing{1, 1, 0}, Tabulate(DType::kF32, {190, 100}, [&](const Shape& p) {
           return At(x, {p[0], static_cast<int64_t>(At(index, p))});
         }));
}

TEST_F(Movement, GatherMovesComplexElementsWhole) {
  const HostTensor x(TensorType::Of(DType::kC128, Shape{2}));
  std::memcpy(x.data, Counting({4}, DType::kF64).data, 32);
  const HostTensor result = RunOne(kGather, {x, Longs({2}, {1, 0})}, Indexing{});
  EXPECT_THAT(std::vector<double>(result.as<double>(), result.as<double>() + 4), ElementsAre(3, 4, 1, 2));
}

TEST_F(Movement, GatherNamesABadIndex) {
  const HostTensor x = Counting({3, 2});
  EXPECT_EQ(Refusal(TryRun(kGather, {x, Longs({2}, {0, 3})}, Indexing{0, 0, 1})),
            "index 3 is out of range for axis 0, of size 3");
  EXPECT_THAT(Refusal(TryRun(kGather, {x, Longs({}, {-1})}, Indexing{0, 0, 0})), HasSubstr("index -1"));
  EXPECT_THAT(Refusal(TryRun(kGather, {x, Longs({1, 3}, {0, 0, 0})}, Indexing{0, 1, 0})), HasSubstr("more than 2"));
  EXPECT_THAT(Refusal(TryRun(kGather, {x, x}, Indexing{})), HasSubstr("int32 or int64"));
}

TEST_F(Movement, ScatterCombinesRepeatedIndicesInOrder) {
  const std::vector<std::vector<double>> expected = {
      {3, 4, 3, 4, 5, 6}, {4, 6, 3, 4, 11, 14}, {3, 8, 3, 4, 25, 72}, {1, 2, 3, 4, 1, 2}, {3, 4, 3, 4, 5, 6}};
  for (const DType dtype : kWidths) {
    for (size_t op = 0; op < expected.size(); ++op) {
      Expect(kScatter, {Counting({3, 2}, dtype), Counting({3, 2}, dtype), Longs({3}, {2, 0, -1})},
             ScatterAttributes{{0, 0, 1}, static_cast<ScatterOp>(op)}, {dtype, {3, 2}, expected[op]});
    }
  }
}

TEST_F(Movement, ScatterPerElementIgnoresExcessValuesAndKeepsNan) {
  Expect(kScatter, {Counting({2, 3}), Floats({2, 3}, {NAN, 9, 0, 0, 0, 0}), Longs({1, 2}, {2, 2})},
         ScatterAttributes{{1, 1, 0}, ScatterOp::kMaximum}, Floats({2, 3}, {1, 2, NAN, 4, 5, 6}));
  EXPECT_THAT(
      Refusal(TryRun(kScatter, {Counting({3}), Counting({1}), Longs({2}, {0, 1})}, ScatterAttributes{{0, 1, 0}, {}})),
      HasSubstr("only 1 values"));
}

TEST_F(Movement, ScatterInPlaceWritesNothingIfAnIndexIsBad) {
  const HostTensor x = Counting({3});
  EXPECT_FALSE(RunInPlace(kScatter, {x, Floats({}, {9}), Longs({2}, {0, 3})}, ScatterAttributes{}).ok());
  EXPECT_THAT(x.Values(), ElementsAre(1, 2, 3));
  EXPECT_TRUE(RunInPlace(kScatter, {x, Floats({}, {9}), Longs({2}, {0, 2})}, ScatterAttributes{}).ok());
  EXPECT_THAT(x.Values(), ElementsAre(9, 2, 9));
}

TEST_F(Movement, IotaIsPythonsRange) {
  Expect(kIota, {}, IotaAttributes{2, 9, 3}, Longs({3}, {2, 5, 8}));
  Expect(kIota, {}, IotaAttributes{2, -2, -2}, Longs({2}, {2, 0}));
  Expect(kIota, {}, IotaAttributes{2, 1, 1}, Longs({0}, {}));
  Expect(kIota, {}, IotaAttributes{INT64_MIN, INT64_MAX, int64_t{1} << 62}, Longs({4}, {-0x1p63, -0x1p62, 0, 0x1p62}));
  EXPECT_FALSE(TryRun(kIota, {}, IotaAttributes{0, 1, 0}).ok());
  EXPECT_THAT(Refusal(TryRun(kIota, {}, IotaAttributes{INT64_MIN, INT64_MAX, 1})), HasSubstr("too large"));
}

TEST_F(Movement, NonzeroListsPositionsInRowMajorOrder) {
  const HostTensor mask(DType::kBool, {2, 3}, {0, 1, 1, 1, 0, 0});
  EXPECT_TRUE(Near(FirstResult(RunWords(kNonzero, {mask}, {}, {1, &random_})), Longs({3, 2}, {0, 1, 0, 2, 1, 0})));
  EXPECT_TRUE(Near(FirstResult(RunWords(kNonzero, {{DType::kBool, {}, {1}}}, {})), Longs({1, 0}, {})));
}

TEST_F(Movement, RepeatInterleaveChecksItsTotal) {
  const HostTensor counts = Longs({3}, {2, 0, 1});
  Expect(kRepeatInterleave, {counts}, RepeatInterleaveAttributes{3}, Longs({3}, {0, 0, 2}));
  EXPECT_THAT(Refusal(TryRun(kRepeatInterleave, {counts}, RepeatInterleaveAttributes{2})),
              HasSubstr("add up to 3, not 2"));
  EXPECT_THAT(Refusal(TryRun(kRepeatInterleave, {Longs({2}, {2, -1})}, RepeatInterleaveAttributes{1})),
              HasSubstr("-1 times"));
}

}  // namespace
}  // namespace preheat::testing
