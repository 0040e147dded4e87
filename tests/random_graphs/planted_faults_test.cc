// Checks that the random graph test finds each kind of planted fault, and shrinks its graph to a few nodes.

#include <gmock/gmock.h>

#include "kernels/common/elements.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/softmax.h"
#include "tests/random_graphs/check.h"
#include "tests/random_graphs/generate.h"
#include "tests/random_graphs/shrink.h"

namespace preheat::random_graphs {
namespace {

using ::testing::HasSubstr;
using Kind = Verdict::Kind;

// Finds the first graph of some size that shows the fault, and shrinks it. Only those with `text` in them are tried.
Sketch FindAndShrink(const Subject& subject, Kind kind, std::string_view text = "") {
  const auto fails = [&](const Sketch& sketch) { return Check(sketch, subject).kind == kind; };
  for (uint32_t seed = 0; seed < 10000; ++seed) {
    const Sketch sketch = Generate(seed);
    if (sketch.body.size() < 20 || sketch.Text().find(text) == std::string::npos || !fails(sketch)) continue;
    Sketch small = Shrink(sketch, fails);
    EXPECT_TRUE(fails(small));
    EXPECT_EQ(Check(small).kind, Kind::kAgrees);
    return small;
  }
  ADD_FAILURE() << "no graph shows the fault";
  return {};
}

// Plants a fault by applying `kSpoil` to each node before kernels are selected.
template <void (*kSpoil)(Node&)>
Subject WithFaultyPass() {
  static const Target kTarget = [] {
    Target target = HostTarget();
    static std::vector<Pass> passes(target.passes.select.begin(), target.passes.select.end());
    passes.back().run = [](Graph& graph, Method& method, const PassContext& context) {
      for (Node* node : Walk(*method.body)) kSpoil(*node);
      return HostTarget().passes.select.end()[-1].run(graph, method, context);
    };
    target.passes.select = passes;
    return target;
  }();
  return {PrepareOptions(kTarget)};
}

void DropFusedActivation(Node& node) {
  if (node.Is(kConv)) node.attribute_words[offsetof(ConvAttributes, activation) / sizeof(int64_t)] = 0;
}

TEST(PlantedFaults, APassThatLosesAnActivation) {
  Subject subject = WithFaultyPass<DropFusedActivation>();
  subject.options.Disable("sink_views");  // It fuses across pairs of views, which cannot be shrunk away one at a time.
  const Sketch small = FindAndShrink(subject, Kind::kDiffers);
  EXPECT_LE(small.body.size(), 3) << small.Text();
  EXPECT_THAT(small.Text(), ::testing::AllOf(HasSubstr("conv("), HasSubstr("unary(")));
}

void SpoilSoftmaxInRegions(Node& node) {
  if (node.Is(kSoftmax) && node.parent->owner != nullptr) {
    node.attribute_words[offsetof(SoftmaxAttributes, logarithm) / sizeof(int64_t)] ^= 1;
  }
}

TEST(PlantedFaults, APassThatIsWrongOnlyInARegion) {
  const Sketch small = FindAndShrink(WithFaultyPass<SpoilSoftmaxInRegions>(), Kind::kDiffers, "softmax(");
  EXPECT_LE(small.body.size(), 12) << small.Text();
  EXPECT_THAT(small.Text(), HasSubstr("softmax("));
}

// Changes the first result of one kernel.
class FaultyKernel final : public Observer {
 public:
  FaultyKernel(std::string_view name, void (*spoil)(const Call&)) : name_(name), spoil_(spoil) {}
  void BeforeKernel() override {}
  void AfterKernel(size_t /*instruction*/, const Call& call) override {
    if (call.kernel->name == name_ && call.output().ElementCount() != 0) spoil_(call);
  }

 private:
  std::string_view name_;
  void (*spoil_)(const Call&);
};

TEST(PlantedFaults, AKernelThatIsOffByAThousandth) {
  FaultyKernel fault("packed_matmul",
                     [](const Call& call) { Store(1.001 * Load<double>(call.output()), call.output()); });
  const Sketch small = FindAndShrink({{}, &fault}, Kind::kDiffers);
  EXPECT_LE(small.body.size(), 2) << small.Text();
  EXPECT_THAT(small.Text(), HasSubstr("matmul("));
}

TEST(PlantedFaults, AnInt8KernelThatIsOffByOneStep) {
  FaultyKernel fault("int8_conv", [](const Call& call) { *call.output().as<uint8_t>() ^= 1; });
  const Sketch small = FindAndShrink({{}, &fault}, Kind::kDiffers);
  EXPECT_LE(small.body.size(), 8) << small.Text();
  EXPECT_THAT(small.Text(), HasSubstr("quantize("));
}

TEST(PlantedFaults, AKernelWhoseLastBitFollowsTheThreads) {
  FaultyKernel fault("vector_reduce",
                     [](const Call& call) { *call.output().as<uint8_t>() ^= call.workers > 1 ? 1 : 0; });
  const Sketch small = FindAndShrink({{}, &fault}, Kind::kUnrepeated);
  EXPECT_EQ(small.body.size(), 1) << small.Text();
  EXPECT_THAT(small.Text(), HasSubstr("reduce("));
}

}  // namespace
}  // namespace preheat::random_graphs
