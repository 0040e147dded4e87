// What the precision auto leaves alone, on graphs that are written as text.

#include <gtest/gtest.h>

#include <random>

#include "api/preparer/auto_precision.h"
#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kWeights[] = R"($a: f32[256,256] = random(-0.1, 0.1)
  $b: f32[256,256] = random(-0.2, 0.2)
  $c: f32[256,256] = random(-0.3, 0.3)
  @h: f32[32,256] = state()
)";

HostTensor Rows(double low = -1, double high = 1) {
  std::mt19937 random(1);
  return HostTensor::Random(DType::kF32, {32, 256}, random, low, high);
}

HostTensor Flag(bool value) { return {DType::kBool, {}, {value ? 1.0 : 0.0}}; }

// Makes the choices for calls of the method `forward`, with a budget that every precision meets. An absent
// tensor stands for None.
class Chosen {
 public:
  Chosen(
      std::string methods, const std::vector<HostTensors>& calls,
      const std::function<void(Graph&)>& edit = [](Graph&) {})
      : import_([text = kWeights + std::move(methods), edit] {
          std::unique_ptr<Graph> graph = Parsed(text);
          graph->methods[0].name = "forward";
          edit(*graph);
          return graph;
        }) {
    options_.min_db = 10;
    for (const HostTensors& call : calls) {
      Sample& sample = options_.samples.emplace_back();
      for (const HostTensor& input : call)
        sample.inputs.push_back(*OwnedValue::CopyOf(input.present() ? ToValue(input) : preheat_value{}));
    }
    const Error error = search_.Choose({}).error();
    EXPECT_TRUE(error.ok()) << error.message();
  }

  // Writes a letter for each product of a method: f if it sums in f32, h for f16 and 8 for int8.
  std::string Letters(size_t index = 0) {
    const std::unique_ptr<Graph> graph = import_();
    Method& method = graph->methods[index];
    PrepareOptions prepare = search_.OptionsForChoices();
    // These would merge the products, or change their order.
    for (const char* pass : {"merge_projections", "order_nodes", "fuse_elementwise"}) prepare.Disable(pass);
    EXPECT_TRUE(RunPasses(*graph, method, prepare).ok());
    std::string letters;
    for (const Node* node : Walk(*method.body)) {
      const std::string_view name = node->kernel->name;
      letters += name == "packed_matmul" ? "f" : name == "f16_matmul" ? "h" : name == "dynamic_matmul" ? "8" : "";
    }
    return letters;
  }

 private:
  std::function<std::unique_ptr<Graph>()> import_;
  Options options_;
  CustomOperators custom_{options_.custom_operators};
  PrepareOptions prepare_{**FindTarget("armv8-dotprod")};
  AutoPrecision search_{DefaultPlatform(), options_, custom_, prepare_,
                        [this](const auto& /*variants*/) -> Expected<std::unique_ptr<Graph>> { return import_(); }};
};

TEST(AutoChoices, ABranchThatNoSampleTakesStaysInF32) {
  constexpr char kBranches[] = R"(method(%x: f32[32,256], %which: bool[]) {
    %y = cond(%which) {
      %p = matmul(%x, $a)
      yield(%p)
    } {
      %q = matmul(%x, $b)
      %r = matmul(%q, $c)
      yield(%r)
    }
    yield(%y) })";
  EXPECT_EQ(Chosen(kBranches, {{Rows(), Flag(true)}}).Letters(), "8ff");
  // The samples after the first four count too.
  std::vector<HostTensors> calls(5, {Rows(), Flag(true)});
  calls.push_back({Rows(), Flag(false)});
  EXPECT_EQ(Chosen(kBranches, calls).Letters(), "888");
}

TEST(AutoChoices, LayersThatReadAZeroStateOrOnlyWriteItStayInF32) {
  constexpr char kDelay[] = R"(method(%x: f32[32,256], %h: @h) {
    %old = matmul(%h, $a)
    %new = matmul(%x, $b)
    %now = matmul(%x, $c)
    %y = binary(%old, %now) op=subtract
    yield(%y, %new) })";
  EXPECT_EQ(Chosen(kDelay, {{Rows()}}).Letters(), "ff8");
  EXPECT_EQ(Chosen(kDelay, {{Rows()}, {Rows()}}).Letters(), "888");
}

TEST(AutoChoices, LayersBehindAClosedGateOrOnZerosStayInF32) {
  constexpr char kGated[] = R"(method(%x: f32[32,256], %gate: f32[32,256]) {
    %p = matmul(%x, $a)
    %q = matmul(%p, $b)
    %gated = binary(%q, %gate) op=multiply
    %r = matmul(%x, $c)
    %y = binary(%gated, %r) op=subtract
    yield(%y) })";
  EXPECT_EQ(Chosen(kGated, {{Rows(), Rows(0, 0)}}).Letters(), "ff8");
  EXPECT_EQ(Chosen(kGated, {{Rows(0, 0), Rows()}}).Letters(), "fff");
  EXPECT_EQ(Chosen(kGated, {{Rows(), Rows()}}).Letters(), "888");
}

// Its weights are too few for int8.
constexpr char kNarrow[] = R"($n: f32[256,8] = random
  method(%x: f32[32,256]) {
    %y = matmul(%x, $n)
    yield(%y) }
)";

TEST(AutoChoices, AnUnsampledMethodOfF16TensorsKeepsItsF32Sums) {
  constexpr char kInF16[] = "$w: f16[256,8] = random\nmethod(%x: f16[32,256]) {\n %y = matmul(%x, $w)\n yield(%y) }";
  Chosen chosen(std::string(kNarrow) + kInF16, {{Rows()}}, [](Graph& graph) { graph.methods[1].name = "other"; });
  EXPECT_EQ(chosen.Letters(0), "h");
  EXPECT_EQ(chosen.Letters(1), "f");
}

TEST(AutoChoices, VariantsThatDifferOnlyInTheKindOfALiteralAreToldApart) {
  // The sampled variant takes None, and the other one an empty string.
  bool has_chosen = false;
  Chosen chosen(kNarrow, {{Rows(), HostTensor()}}, [&](Graph& graph) {
    graph.methods[0].inputs.emplace_back().kind = has_chosen ? PortKind::kString : PortKind::kNone;
  });
  EXPECT_EQ(chosen.Letters(), "h");
  has_chosen = true;
  EXPECT_EQ(chosen.Letters(), "f");
}

}  // namespace
}  // namespace preheat::testing
