#include "prepare/import/pt2/guards.h"

#include <algorithm>

namespace preheat::pt2 {
namespace {

// NOLINTBEGIN(misc-no-recursion): an expression's depth is limited.
class GuardEvaluator {
 public:
  using Kind = Expression::Kind;

  GuardEvaluator(Lowering& lowering, const std::map<std::string, Item>& inputs)
      : lowering_(lowering), m_(lowering.m), inputs_(inputs) {}

  // Returns a number, or nullopt if the expression is not understood.
  std::optional<Item> Evaluate(const Expression& expression) {
    const std::vector<Expression>& operands = expression.operands;
    if (!m_.Step()) return std::nullopt;
    if (expression.kind == Kind::kInteger) return Item::Int(expression.integer);
    if (expression.kind == Kind::kReal) return Item::Real(expression.real);
    if (expression.kind == Kind::kOperator) return Apply(expression.text, operands, 0);
    if (expression.kind == Kind::kCall) return Apply(operands[0].text, operands, 1);
    if (expression.kind == Kind::kIndex && IsSizeCall(operands[0]) && operands[1].kind == Kind::kInteger) {
      const std::optional<Item> x = Input(operands[0].operands[0].operands[0]);
      if (!x || !x->Is(Item::Kind::kTensor)) return std::nullopt;
      return m_.Number(SizeOf(m_.b, m_.tensors.Read(m_.tensors.ViewOf(*x)), operands[1].integer));
    }
    const std::optional<Item> input = Input(expression);
    return input && input->is_number() ? input : std::nullopt;
  }

 private:
  static bool IsSizeCall(const Expression& call) {
    return call.kind == Kind::kCall && call.operands[0].kind == Kind::kMember && call.operands[0].text == "size";
  }

  // Turns L['batch']['ids'][0] into "batch.ids.0".
  static std::string PathOf(const Expression& place) {
    if (place.kind != Kind::kIndex && place.kind != Kind::kMember) return "";
    const Expression& key = place.kind == Kind::kIndex ? place.operands[1] : place;
    return JoinPath(PathOf(place.operands[0]),
                    key.kind == Kind::kInteger ? ToString(key.integer) : std::string(key.text));
  }

  std::optional<Item> Input(const Expression& place) const {
    std::string path = PathOf(place);
    // The items of *args are named "args_0" and so on, and those of **kwargs by their keys alone.
    const size_t dot = std::min(path.find('.'), path.size());
    for (const std::string& name : {path, path.substr(0, dot) + "_" + path.substr(std::min(dot + 1, path.size())),
                                    path.substr(std::min(dot + 1, path.size()))}) {
      if (const auto found = inputs_.find(name); found != inputs_.end()) return found->second;
    }
    return std::nullopt;
  }

  // Calls a function on the operands from `first` on. One of two operands is applied to further ones in turn.
  std::optional<Item> Apply(std::string_view name, const std::vector<Expression>& operands, size_t first) {
    const Operator* op = FindNumberFunction(name);
    if (op == nullptr) op = FindNumberFunction(Format("sym_{}", name));
    Items arguments;
    for (size_t i = first; i < operands.size() && op != nullptr; ++i) {
      const std::optional<Item> argument = Evaluate(operands[i]);
      if (!argument) return std::nullopt;
      if (arguments.size() == 2 && name != "sym_ite") arguments = lowering_.CallLowering(*op, arguments);
      arguments.push_back(*argument);
    }
    const Items results = arguments.empty() ? Items() : lowering_.CallLowering(*op, arguments);
    return results.empty() ? std::nullopt : std::optional(results[0]);
  }

  Lowering& lowering_;
  Machine& m_;
  const std::map<std::string, Item>& inputs_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void AssertGuards(Lowering& lowering, const Json& guards, const std::map<std::string, Item>& inputs) {
  constexpr size_t kCostPerByte = 16;
  lowering.SetOrigin("guard");
  for (const Json& guard : guards.items) {
    lowering.m.heap.Spend(kCostPerByte * guard.text().size());
    if (!lowering.m.Step()) return;
    const std::optional<Expression> expression = ParseExpression(guard.text());
    const std::optional<Item> holds =
        expression ? GuardEvaluator(lowering, inputs).Evaluate(*expression) : std::nullopt;
    if (holds) lowering.Assert(*holds, Format("the model was exported only for inputs with {}", guard.text()));
  }
}

}  // namespace preheat::pt2
