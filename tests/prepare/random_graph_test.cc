// The full pipeline against the plain Plan, on seeded random graphs. PREHEAT_RANDOM_GRAPHS sets how many.

#include <cstdlib>
#include <random>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

// Every tensor in scope is f32[N,4,4], so that any of them fits any operand. N is 4, or at most 4.
class GraphWriter {
 public:
  GraphWriter(uint32_t seed, bool dynamic) : random_(seed), dynamic_(dynamic) {}

  std::string Write() {
    const char* const orders[] = {"", " order[0,2,1]", " order[2,0,1]"};
    text_ = "$w: f32[4,4] = random\n $k: f32[4,3,4] = random\n $v: f32[4] = random\n $s: f32[4,4,4] = random\n";
    if (!dynamic_) text_ += "@a: f32[4,4,4] = state($s) ''\n @b: f32[4,4,4] = state() ''\n";
    text_ += Format("method(%x: {}{}, %y: {}, %p: bool[], %n: i64[]{}) {\n", Type(), orders[Below(3)], Type(),
                    dynamic_ ? "" : ", %a: @a, %b: @b");
    scope_ = dynamic_ ? Names{"%x", "%y"} : Names{"%a", "%b", "%x", "%y"};
    count_ = Add("binary(%n, i64(3)) op=multiply");
    WriteRegion(0, dynamic_ ? 2 : 4);
    return text_;
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  const char* Type() const { return dynamic_ ? "f32[<=4,4,4]" : "f32[4,4,4]"; }
  std::string NewName() { return Format("%v{}", next_name_++); }

  // Mostly a recent one, so that there are chains to fuse and to run in place.
  std::string Any() { return scope_[scope_.size() - 1 - Below(Below(3) == 0 ? scope_.size() : 2)]; }

  template <typename... Items>
  std::string Add(std::string_view pattern, const Items&... items) {
    std::string name = NewName();
    text_ += name + " = " + Format(pattern, items...) + "\n";
    return name;
  }

  // Keeps values small, so that rounding errors do not grow.
  std::string Squashed(const std::string& x) {
    return Add("unary({}) op=tanh", Add("binary({}, f32(0.125)) op=multiply", x));
  }

  std::string AddTensor() {
    const std::string x = Any();
    const std::string y = Any();
    const size_t axis = 1 + Below(2);
    switch (Below(16)) {
      case 0:
        return Add("unary({}) op={}", x, Below(2) == 0 ? "negate" : "sigmoid");
      case 1:
        return Add("unary({}) op=clamp alpha=-0.5 beta=2", x);
      case 2:
        return Squashed(Add("binary({}, {}) op=multiply", x, Below(2) == 0 ? y : "$v"));
      case 3:
      case 4:
        return Add("binary({}, {}) op={}", x, Below(4) != 0 ? y : "$v", Below(2) == 0 ? "add" : "maximum");
      case 5:
      case 6:
        return Add("permute({}) axes={}", x, dynamic_ || Below(2) == 0 ? "[0,2,1]" : "[1,2,0]");
      case 7:
        return Add("reshape({}) sizes=[-1,4,4]", Add("unary({}) op=abs", Add("reshape({}) sizes=[-1,8]", x)));
      case 8: {
        const std::string tail = Add("slice({}) axis={} start=1 stop=4 step=1", x, axis);
        return Add("concat({}, {}) axis={}", tail, Add("slice({}) axis={} stop=1 step=1", y, axis), axis);
      }
      case 9:
      case 10:
        return Add("slice_update({}, {}) axis={} start=%n step=2", x, Add("slice({}) axis={} stop=2 step=1", y, axis),
                   axis);
      case 11:
        return Squashed(Add("binary({}, {}) op=add", Add("matmul({}, {})", x, Below(2) == 0 ? "$w" : y), y));
      case 12:
        return Squashed(Add("binary({}, {}) op=add",
                            Add("conv({}, $k, $v) stride=[1] dilation=[1] pad_before=[1] pad_after=[1] groups=1", x),
                            y));
      case 13:
        return Add("softmax({}) axis={}", x, axis);
      case 14:
        return Add("binary({}, {}) op=subtract", y, Add("reduce({}) op=mean axes={} keep_axes=1", x, 2 * axis));
      default:
        return Add("broadcast({}) sizes=[-1,4,4]", Add("slice({}) axis={} start=2 stop=3 step=1", x, axis));
    }
  }

  void AddControl(int depth) {
    const Names results = {NewName(), NewName()};
    const Names outer = scope_;
    text_ += results[0] + ", " + results[1];
    if (Below(2) == 0) {
      text_ += " = cond(%p) {\n";
      WriteRegion(depth + 1, 2);
      scope_ = outer;
      text_.back() = ' ';
      text_ += "{\n";
    } else {
      const Names operands = {Below(2) == 0 ? "%n" : count_, Any(), Any()};
      const Names parameters = {NewName(), NewName(), NewName()};
      text_ += Format(" = loop({}, {}, {}) ({}: i64[], {}: {}, {}: {}) {\n", operands[0], operands[1], operands[2],
                      parameters[0], parameters[1], Type(), parameters[2], Type());
      scope_.insert(scope_.end(), parameters.begin() + 1, parameters.end());
    }
    WriteRegion(depth + 1, 2);
    scope_ = outer;
    scope_.insert(scope_.end(), results.begin(), results.end());
  }

  void WriteRegion(int depth, int result_count) {
    for (size_t left = Below(depth == 0 ? 14 : 5); left > 0; --left) {
      if (depth < 2 && Below(6) == 0) {
        AddControl(depth);
      } else {
        scope_.push_back(AddTensor());
      }
    }
    text_ += "yield(" + Any();
    for (int i = 1; i < result_count; ++i) text_ += ", " + Any();
    text_ += ") }\n";
  }

  std::mt19937 random_;
  bool dynamic_;
  std::string text_;
  std::string count_;
  Names scope_;
  int next_name_ = 0;
};

TEST(RandomGraphs, KeepTheirResults) {
  const char* wanted = std::getenv("PREHEAT_RANDOM_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
  const uint32_t count = wanted != nullptr ? std::stoul(wanted) : 400;
  for (uint32_t seed = 0; seed < count; ++seed) {
    const bool dynamic = seed % 3 == 0;
    Trials trials;
    trials.tolerance = 1e-4;
    if (dynamic)
      trials.shapes = {{{1, 4, 4}, {1, 4, 4}, {}, {}}, {{3, 4, 4}, {3, 4, 4}, {}, {}}, {{0, 4, 4}, {0, 4, 4}, {}, {}}};
    const std::string text = GraphWriter(seed, dynamic).Write();
    ASSERT_TRUE(KeepsResults(text, {}, trials)) << "seed " << seed << ":\n" << text;
  }
}

}  // namespace
}  // namespace preheat::testing
