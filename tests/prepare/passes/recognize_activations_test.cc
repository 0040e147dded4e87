#include <cmath>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr char kPass[] = "recognize_activations";

std::string Formula(const std::string& nodes) {
  return "method(%x: f32[8], %z: f32[8]) {\n" + nodes + "\n yield(%y) }";
}

::testing::AssertionResult Becomes(const std::string& nodes, const std::string& op) {
  const HostTensor extremes(DType::kF32, {8}, {NAN, INFINITY, -INFINITY, 0, -3, 3, 1e6, -1e6});
  return Rewrites({kPass}, Formula(nodes), Formula("%y = unary(%x) op=" + op), {{}, {{extremes, extremes}}});
}

const std::string kHardGate = "%a = binary(%x, f32(3)) op=add\n %gate = unary(%a) op=clamp beta=6\n";
const std::string kHardSwish = kHardGate + "%p = binary(%x, %gate) op=multiply\n %y = binary(%p, f32(6)) op=divide";
constexpr char kSilu[] = "%s = unary(%x) op=sigmoid\n %y = binary(%s, %x) op=multiply";
constexpr char kGelu[] = R"(%half = binary(%x, f32(0.5)) op=multiply
  %a = binary(%x, f32(1.41421356)) op=divide
  %e = unary(%a) op=erf
  %gate = binary(f32(1), %e) op=add
  %y = binary(%half, %gate) op=multiply)";
constexpr char kGeluTanh[] = R"(%cube = binary(%x, f32(3)) op=power
  %a = binary(%cube, f32(0.044715)) op=multiply
  %b = binary(%x, %a) op=add
  %c = binary(%b, f32(0.7978845608)) op=multiply
  %t = unary(%c) op=tanh
  %gate = binary(%t, f32(1)) op=add
  %p = binary(%gate, %x) op=multiply
  %y = binary(f32(0.5), %p) op=multiply)";

TEST(RecognizeActivations, HardSigmoidAndHardSwish) {
  EXPECT_TRUE(Becomes(kHardGate + "%y = binary(%gate, f32(6)) op=divide", "hardsigmoid"));
  EXPECT_TRUE(Becomes(kHardSwish, "hardswish"));
  EXPECT_TRUE(Becomes(kHardGate + "%p = binary(%gate, f32(0.16666667)) op=multiply\n %y = binary(%p, %x) op=multiply",
                      "hardswish"));
}

TEST(RecognizeActivations, SiluAndGelu) {
  EXPECT_TRUE(Becomes(kSilu, "silu"));
  EXPECT_TRUE(Becomes(kGelu, "gelu"));
  EXPECT_TRUE(Becomes(kGeluTanh, "gelu_tanh"));
  EXPECT_TRUE(Becomes(Edited(kGeluTanh, "%cube = binary(%x, f32(3)) op=power",
                             "%square = unary(%x) op=square\n %cube = binary(%square, %x) op=multiply"),
                      "gelu_tanh"));
}

TEST(RecognizeActivations, SoftplusAndMish) {
  const std::string softplus = R"(%e = unary(%x) op=exp
    %l = unary(%e) op=log1p
    %is_linear = binary(f32(20), %x) op=less
    %y = where(%is_linear, %x, %l))";
  EXPECT_TRUE(Becomes(softplus, "softplus"));
  EXPECT_TRUE(
      Becomes(Edited(softplus, "%y", "%s") + "\n %t = unary(%s) op=tanh\n %y = binary(%x, %t) op=multiply", "mish"));
  EXPECT_TRUE(Becomes(
      "%e = unary(%x) op=exp\n %s = unary(%e) op=log1p\n %t = unary(%s) op=tanh\n %y = binary(%x, %t) op=multiply",
      "mish"));
  for (const std::string& nodes : {Edited(softplus, "f32(20)", "f32(5)"), Edited(softplus, ", %x, %l", ", %z, %l")}) {
    EXPECT_NE(Printed(Formula(nodes), {kPass}).find("where"), std::string::npos);
  }
  EXPECT_TRUE(Declines(kPass, Formula("%e = unary(%x) op=exp\n %y = unary(%e) op=log1p")));
}

TEST(RecognizeActivations, DeclinesOtherConstantsAndOperands) {
  for (const std::string& nodes :
       {Edited(kHardSwish, "f32(3)", "f32(2)"), Edited(kHardSwish, "beta=6", "beta=5"),
        Edited(kHardSwish, "f32(6)", "f32(6.01)"), Edited(kHardSwish, "(%x, %gate)", "(%z, %gate)"),
        Edited(kSilu, "(%s, %x)", "(%s, %z)"), Edited(kSilu, "multiply", "multiply activation=tanh"),
        Edited(kGelu, "1.41421356", "1.414"), Edited(kGelu, "erf", "tanh"), Edited(kGelu, "0.5", "0.6"),
        Edited(kGeluTanh, "0.044715", "0.0447"), Edited(kGeluTanh, "f32(3)", "f32(2)")}) {
    EXPECT_TRUE(Declines(kPass, Formula(nodes)));
  }
  EXPECT_TRUE(Declines(kPass, Edited(Formula(kSilu), "yield(%y)", "yield(%y, %s)")));
}

}  // namespace
}  // namespace preheat::testing
