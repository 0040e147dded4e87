#include "kernels/portable/views.h"

#include "kernels/portable/as_strided.h"
#include "kernels/portable/copy.h"
#include "tests/support/positions.h"

namespace preheat::testing {
namespace {

using ::testing::HasSubstr;

IntList List(const Shape& items) { return IntList::Of(items); }

class Views : public ::testing::Test {
 protected:
  template <typename Attributes, typename Source>
  void Expect(const Kernel& kernel, const Attributes& attributes, const Shape& shape, const Source& source) {
    const HostTensor expected = Tabulate(DType::kF32, shape, [&](const Shape& p) { return At(x_, source(p)); });
    for (int trial = 0; trial < 4; ++trial)
      EXPECT_TRUE(Near(RunOne(kernel, {x_}, attributes, {1, &random_}), expected));
  }

  std::mt19937 random_{1};
  HostTensor x_ = Counting({2, 1, 7});
};

TEST_F(Views, PlaceEachElement) {
  Expect(kPermute, PermuteAttributes{List({2, 0, 1})}, {7, 2, 1}, [](auto p) { return Shape{p[1], 0, p[0]}; });
  Expect(kBroadcast, BroadcastAttributes{List({2, -1, 3, 7})}, {2, 2, 3, 7}, [](auto p) {
    return Shape{p[1], 0, p[3]};
  });
  Expect(kSlice, SliceAttributes{2, -6, 100, 2}, {2, 1, 3}, [](auto p) { return Shape{p[0], 0, 1 + 2 * p[2]}; });
  Expect(kSlice, SliceAttributes{2, 5, 2, 1}, {2, 1, 0}, [](auto p) { return p; });
  Expect(kSlice, SliceAttributes{0, 1, 2, INT64_MAX}, {1, 1, 7}, [](auto p) { return Shape{1, 0, p[2]}; });
  Expect(kSelect, SelectAttributes{2, -2}, {2, 1}, [](auto p) { return Shape{p[0], 0, 5}; });
  Expect(kUnsqueeze, AxisAttributes{3}, {2, 1, 7, 1}, [](auto p) { return Shape{p[0], 0, p[2]}; });
}

TEST_F(Views, ReshapeIsRightWheneverItIsAView) {
  const std::vector<Shape> shapes = {{24}, {2, 12}, {6, 4}, {2, 3, 4}, {2, 1, 3, 2, 2, 1}, {4, 6}, {1, 3, 8}};
  int views = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const Shape& from = shapes[random_() % shapes.size()];
    const Shape& to = shapes[random_() % shapes.size()];
    const auto viewed = TryRun(kReshape, {Counting(from).Scrambled(random_)}, ReshapeAttributes{List(to)});
    if (!viewed.ok()) {
      EXPECT_NE(from, to);
      continue;
    }
    ++views;
    EXPECT_TRUE(Near(viewed->front(), Counting(to)));
  }
  EXPECT_GT(views, 150);
  EXPECT_TRUE(Near(RunOne(kReshape, {x_}, ReshapeAttributes{List({-1, 2})}), Counting({7, 2})));
}

TEST_F(Views, AsStridedMayOverlap) {
  const AsStridedAttributes windows{List({3, 2}), List({2, 3}), 1};
  EXPECT_TRUE(Near(RunOne(kAsStrided, {Counting({9})}, windows, {1, &random_}), Floats({3, 2}, {2, 5, 4, 7, 6, 9})));
  EXPECT_THAT(Refusal(TryRun(kAsStrided, {Counting({8})}, windows)), HasSubstr("element 8 of only 8"));
  EXPECT_THAT(Refusal(TryRun(kAsStrided, {Counting({8})}, AsStridedAttributes{List({2}), List({-1}), 4})),
              HasSubstr("negative"));
}

TEST_F(Views, RefuseWhatDoesNotFit) {
  EXPECT_THAT(Refusal(TryRun(kReshape, {x_}, ReshapeAttributes{List({-1, 3})})), HasSubstr("14 elements"));
  EXPECT_FALSE(TryRun(kReshape, {x_}, ReshapeAttributes{List({-2, -7})}).ok());
  EXPECT_THAT(Refusal(TryRun(kPermute, {x_}, PermuteAttributes{List({0, 0, 1})})), HasSubstr("twice"));
  EXPECT_THAT(Refusal(TryRun(kBroadcast, {x_}, BroadcastAttributes{List({3, 1, 7})})), HasSubstr("broadcast"));
  EXPECT_THAT(Refusal(TryRun(kSlice, {x_}, SliceAttributes{0, 0, 1, 0})), HasSubstr("step"));
  EXPECT_THAT(Refusal(TryRun(kSelect, {x_}, SelectAttributes{2, 7})), HasSubstr("index 7 is out of range"));
  EXPECT_THAT(Refusal(TryRun(kUnsqueeze, {x_}, AxisAttributes{4})), HasSubstr("no axis 4"));
}

TEST_F(Views, CopyCastAndSize) {
  EXPECT_TRUE(Near(FirstResult(RunWords(kCopy, {x_}, {}, {1, &random_})), x_));
  EXPECT_TRUE(Near(RunOne(kCast, {x_}, CastAttributes{DType::kI8}, {1, &random_}), Counting({2, 1, 7}, DType::kI8)));
  EXPECT_FALSE(TryRun(kCast, {x_}, CastAttributes{DType::kNone}).ok());
  EXPECT_TRUE(Near(RunOne(kSize, {x_}, AxisAttributes{2}), Longs({}, {7})));
}

}  // namespace
}  // namespace preheat::testing
