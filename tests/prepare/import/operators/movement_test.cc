// The lowerings that only make or move elements.

#include "tests/support/lowering.h"
#include "tests/support/positions.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

HostTensor Mask(const Shape& shape, const std::vector<double>& values) { return {DType::kBool, shape, values}; }

// Whether an operator on Counting(input) gives these of its elements.
::testing::AssertionResult Picks(const std::string& name, const Shape& input, std::vector<Given> arguments,
                                 const Shape& shape, const std::vector<double>& values) {
  arguments.insert(arguments.begin(), Counting(input));
  return Gives("aten::" + name, arguments, {Floats(shape, values)});
}

std::string Refused(const std::string& name, const std::vector<Given>& arguments, const Shape& shape) {
  return Refusal(TryLower("aten::" + name, arguments, {Type(DType::kF32, shape)}));
}

TEST(ViewOperators, ReshapeAndPermute) {
  EXPECT_TRUE(Picks("view_copy.out", {2, 2}, {Ints({-1, 1})}, {4, 1}, {1, 2, 3, 4}));
  EXPECT_TRUE(Picks("permute_copy.out", {2, 3}, {Ints({-1, 0})}, {3, 2}, {1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(Picks("transpose_copy.int_out", {}, {0, -1}, {}, {1}));
  EXPECT_TRUE(Picks("t_copy.out", {2, 2}, {}, {2, 2}, {1, 3, 2, 4}));
  EXPECT_TRUE(Picks("expand_copy.out", {2, 1}, {Ints({1, -1, 2}), false}, {1, 2, 2}, {1, 1, 2, 2}));
  EXPECT_TRUE(Picks("unsqueeze_copy.out", {2}, {-1}, {2, 1}, {1, 2}));
  EXPECT_TRUE(Picks("squeeze_copy.dims_out", {1, 2, 1, 1}, {Ints({0, 1, -1})}, {2, 1}, {1, 2}));
  EXPECT_TRUE(Picks("squeeze_copy.dim_out", {}, {0}, {}, {1}));
  EXPECT_TRUE(Picks("pixel_shuffle.out", {4, 1, 2}, {2}, {1, 2, 4}, {1, 3, 2, 4, 5, 7, 6, 8}));
  EXPECT_TRUE(Picks("pixel_unshuffle.out", {1, 1, 2, 4}, {2}, {1, 4, 1, 2}, {1, 3, 2, 4, 5, 7, 6, 8}));
}

TEST(ViewOperators, TakeParts) {
  EXPECT_TRUE(Picks("slice_copy.Tensor_out", {5}, {0, Given::AtRunTime(-4), kNoArgument, 2}, {2}, {2, 4}));
  EXPECT_TRUE(Picks("select_copy.int_out", {2, 3}, {1, -1}, {2}, {3, 6}));
  EXPECT_TRUE(Picks("narrow_copy.out", {5}, {0, Given::AtRunTime(-2), 2}, {2}, {4, 5}));
  EXPECT_TRUE(Picks("as_strided_copy.out", {2, 3}, {Ints({2, 2}), Ints({1, 2}), 1}, {2, 2}, {2, 4, 3, 5}));
  EXPECT_TRUE(Picks("unfold_copy.out", {5, 2}, {0, 2, 3}, {2, 2, 2}, {1, 3, 2, 4, 7, 9, 8, 10}));
  EXPECT_TRUE(Picks("unfold_copy.out", {}, {0, 1, 1}, {1}, {1}));
  EXPECT_TRUE(Picks("diagonal_copy.out", {3, 4}, {2, 0, 1}, {2}, {3, 8}));
  EXPECT_TRUE(Picks("diagonal_copy.out", {2, 2, 3}, {-1, 2, 0}, {2, 2}, {2, 9, 5, 12}));
  EXPECT_TRUE(Picks("diagonal_copy.out", {2, 2}, {5, 0, 1}, {0}, {}));
}

TEST(CreationOperators, FillAndCount) {
  EXPECT_TRUE(Gives("aten::full.out", {Ints({2}), 2.7}, {Longs({2}, {2, 2})}));
  EXPECT_TRUE(Gives("aten::ones.out", {Given::List({Given::AtRunTime(2)})}, {Mask({2}, {1, 1})}));
  EXPECT_TRUE(Gives("dim_order_ops::_empty_dim_order.out", {Ints({2, 0}), kNoArgument}, {Floats({2, 0}, {})}));
  EXPECT_TRUE(Gives("aten::scalar_tensor.out", {Given::AtRunTime(3)}, {Floats({}, {3})}));
  EXPECT_TRUE(Picks("full_like.out", {2}, {true, kNoArgument}, {2}, {1, 1}));
  EXPECT_TRUE(Picks("fill.Tensor_out", {2}, {Longs({}, {7})}, {2}, {7, 7}));
  EXPECT_TRUE(Gives("aten::arange.out", {Given::AtRunTime(3)}, {Floats({3}, {0, 1, 2})}));
  EXPECT_TRUE(Gives("aten::arange.start_out", {5, 0, -2}, {{DType::kI32, {3}, {5, 3, 1}}}));
  EXPECT_TRUE(Gives("aten::arange.start_out", {1, 2.1, 0.5}, {Floats({3}, {1, 1.5, 2})}));
}

TEST(RearrangingOperators, JoinAndSplit) {
  EXPECT_TRUE(Gives("aten::cat.out", {Given::List({Counting({2, 1}), Longs({2, 1}, {7, 8})}), -1},
                    {Floats({2, 2}, {1, 7, 2, 8})}));
  EXPECT_TRUE(
      Near(LowerOne("aten::cat.out", {Given::List({Counting({0}), Counting({1, 2})}), 1}, {Type(DType::kF32, {1, 2})}),
           Counting({1, 2})));
  EXPECT_TRUE(Gives("aten::stack.out", {Given::List(std::vector<Given>(45, Floats({}, {3}))), 0},
                    {Floats({45}, std::vector<double>(45, 3))}));
  EXPECT_TRUE(Gives("aten::split_copy.Tensor_out", {Counting({3}), 2, 0}, {Floats({2}, {1, 2}), Floats({1}, {3})}));
  EXPECT_TRUE(Gives("aten::split_with_sizes_copy.out", {Counting({3}), Ints({1, 0, 2}), -1},
                    {Floats({1}, {1}), Floats({0}, {}), Floats({2}, {2, 3})}));
  EXPECT_TRUE(Gives("aten::unbind_copy.int_out", {Counting({2, 2}), 1}, {Floats({2}, {1, 3}), Floats({2}, {2, 4})}));
}

TEST(RearrangingOperators, PadRepeatAndReorder) {
  EXPECT_TRUE(Picks("constant_pad_nd.out", {1, 3}, {Ints({1, -1, 0, 1}), 9}, {2, 3}, {9, 1, 2, 9, 9, 9}));
  EXPECT_TRUE(Picks("reflection_pad1d.out", {1, 3}, {Ints({2, 1})}, {1, 6}, {3, 2, 1, 2, 3, 2}));
  EXPECT_TRUE(Picks("replication_pad2d.out", {1, 1, 2}, {Ints({0, 1, 1, 0})}, {1, 2, 3}, {1, 2, 2, 1, 2, 2}));
  EXPECT_TRUE(Picks("repeat.out", {2}, {Ints({2, 2})}, {2, 4}, {1, 2, 1, 2, 1, 2, 1, 2}));
  EXPECT_TRUE(Picks("repeat.out", {2, 1}, {Given::List({Given::AtRunTime(2), 0})}, {4, 0}, {}));
  EXPECT_TRUE(Picks("flip.out", {2, 3}, {Ints({0, -1})}, {2, 3}, {6, 5, 4, 3, 2, 1}));
  EXPECT_TRUE(Picks("roll.out", {2, 3}, {Ints({-4, 3}), Ints({1, 0})}, {2, 3}, {5, 6, 4, 2, 3, 1}));
  EXPECT_TRUE(Picks("roll.out", {2, 2}, {Ints({1}), Ints({})}, {2, 2}, {4, 1, 2, 3}));
  EXPECT_TRUE(Picks("tril.out", {2, 3}, {-1}, {2, 3}, {0, 0, 0, 4, 0, 0}));
  EXPECT_TRUE(Picks("triu.out", {2, 3}, {1}, {2, 3}, {0, 2, 3, 0, 0, 6}));
}

TEST(IndexingOperators, Read) {
  const HostTensor ends(DType::kI32, {2}, {-1, 0});
  EXPECT_TRUE(Picks("embedding.out", {3, 2}, {Longs({1, 2}, {2, 0}), -1, false, false}, {1, 2, 2}, {5, 6, 1, 2}));
  EXPECT_TRUE(Picks("index_select.out", {2, 3}, {1, Longs({}, {2})}, {2, 1}, {3, 6}));
  EXPECT_TRUE(Picks("index_select.out", {}, {0, Longs({1}, {0})}, {}, {1}));
  EXPECT_TRUE(Picks("gather.out", {2, 3}, {-1, Longs({2, 1}, {2, 0}), false}, {2, 1}, {3, 4}));
  EXPECT_TRUE(Picks("index.Tensor_out", {2, 3}, {Given::List({kNoArgument, ends})}, {2, 2}, {3, 1, 6, 4}));
  // Indexed axes that are apart come first.
  EXPECT_TRUE(Picks("index.Tensor_out", {2, 3, 2}, {Given::List({ends, kNoArgument, Longs({}, {1})})}, {2, 3},
                    {8, 10, 12, 2, 4, 6}));
  EXPECT_TRUE(Picks("index.Tensor_out", {2, 2, 2}, {Given::List({Mask({2, 2}, {0, 1, 1, 0})})}, {2, 2}, {3, 4, 5, 6}));
  EXPECT_TRUE(Picks("index.Tensor_out", {2}, {Given::List({Mask({}, {1})})}, {1, 2}, {1, 2}));
  EXPECT_TRUE(Picks("masked_select.out", {2}, {Mask({3, 1}, {1, 0, 1})}, {4}, {1, 2, 1, 2}));
  EXPECT_TRUE(Gives("aten::nonzero.out", {Floats({3}, {0.5, 0, -1})}, {Longs({2, 1}, {0, 2})}));
  EXPECT_TRUE(Gives("aten::repeat_interleave.Tensor_out", {Longs({2}, {1, 2}), kNoArgument}, {Longs({3}, {0, 1, 1})}));
}

TEST(IndexingOperators, Write) {
  const HostTensor twice = Longs({2}, {1, 1});
  const HostTensor nine = Floats({}, {9});
  EXPECT_TRUE(Picks("index_put.out", {3}, {Given::List({twice}), Floats({1, 2}, {10, 20}), true}, {3}, {1, 32, 3}));
  EXPECT_TRUE(Picks("index_put_", {2, 2, 2},
                    {Given::List({Longs({1}, {1}), kNoArgument, Longs({1}, {0})}), Floats({2}, {-1, -2}), false},
                    {2, 2, 2}, {1, 2, 3, 4, -1, 6, -2, 8}));
  EXPECT_TRUE(Picks("index_put.out", {2, 2}, {Given::List({Mask({2}, {0, 1})}), nine, false}, {2, 2}, {1, 2, 9, 9}));
  EXPECT_TRUE(
      Picks("index_put.out", {3}, {Given::List({Mask({3}, {1, 0, 1})}), Floats({2}, {7, 8}), false}, {3}, {7, 2, 8}));
  EXPECT_TRUE(Picks("scatter.value_out", {2, 2}, {0, Longs({1, 2}, {1, 0}), 9}, {2, 2}, {1, 9, 9, 4}));
  EXPECT_TRUE(Picks("scatter_add.out", {}, {0, Longs({}, {0}), nine}, {}, {10}));
  EXPECT_TRUE(Picks("masked_scatter.out", {2, 2}, {Mask({2}, {0, 1}), Floats({3}, {7, 8, 9})}, {2, 2}, {1, 7, 3, 8}));
  EXPECT_TRUE(Picks("slice_scatter.out", {4}, {Floats({2}, {8, 9}), 0, -9, kNoArgument, 2}, {4}, {8, 2, 9, 4}));
  EXPECT_TRUE(
      Picks("select_scatter.out", {2, 2}, {Floats({2}, {8, 9}), 1, Given::AtRunTime(-1)}, {2, 2}, {1, 8, 3, 9}));
}

TEST(IndexingOperators, ScatterReduce) {
  const auto reduces = [](const char* how, bool include_self, double result) {
    return Picks("scatter_reduce.two_out", {3}, {0, Longs({2}, {1, 1}), Floats({2}, {3, 7}), how, include_self}, {3},
                 {1, result, 3});
  };
  EXPECT_TRUE(reduces("sum", false, 10));
  EXPECT_TRUE(reduces("prod", true, 42));
  EXPECT_TRUE(reduces("prod", false, 21));
  EXPECT_TRUE(reduces("mean", true, 4));
  EXPECT_TRUE(reduces("mean", false, 5));
  EXPECT_TRUE(reduces("amin", true, 2));
  EXPECT_TRUE(reduces("amin", false, 3));
  EXPECT_TRUE(reduces("amax", false, 7));
}

TEST(MovementOperators, NameWhatIsWrong) {
  const HostTensor x = Counting({3});
  EXPECT_THAT(Refused("embedding.out", {Counting({3, 1}), Longs({1}, {-1})}, {1, 1}),
              HasSubstr("index -1 is out of range"));
  EXPECT_THAT(Refused("index.Tensor_out", {x, Given::List({Mask({2}, {1, 1})})}, {2}), HasSubstr("does not fit"));
  EXPECT_THAT(Refused("index_put.out", {x, Given::List({}), x, false}, {3}), HasSubstr("0 indices"));
  EXPECT_THAT(Refused("masked_scatter.out", {x, Mask({}, {1}), Counting({1})}, {3}), HasSubstr("out of range"));
  EXPECT_THAT(Refused("select_scatter.out", {x, Counting({}), 0, -4}, {3}), HasSubstr("out of range"));
  EXPECT_THAT(Refused("narrow_copy.out", {x, 0, 2, 2}, {2}), HasSubstr("1 elements"));
  EXPECT_THAT(Refused("cat.out", {Given::List({x, kNoArgument}), 0}, {3}), HasSubstr("list of one or more tensors"));
  EXPECT_THAT(Refused("constant_pad_nd.out", {x, Ints({1, 1, 1, 1}), 0}, {5}), HasSubstr("4 amounts"));
  EXPECT_THAT(Refused("pixel_shuffle.out", {Counting({1, 1, 1}), 0}, {1, 1, 1}), HasSubstr("factor of 0"));
  EXPECT_THAT(Refused("diagonal_copy.out", {x, 0, 0, -1}, {3}), HasSubstr("two different axes"));
}

}  // namespace
}  // namespace preheat::testing
