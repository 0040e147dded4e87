#include "tasks/jinja/render.h"

#include <algorithm>
#include <deque>
#include <memory>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"
#include "tasks/jinja/builtins.h"
#include "tasks/jinja/operators.h"
#include "tasks/jinja/parser.h"

namespace preheat::tasks::jinja {
namespace {

using Kind = Value::Kind;

constexpr int kMaxRecursion = 200;
constexpr uint64_t kBytesPerStep = 16;

// The variables of the template, of a macro's call or of a loop's iteration, or the fields of a namespace.
struct Scope {
  Value* Find(std::string_view name) {
    const auto is_named = [&](const auto& variable) { return variable.first == name; };
    const auto found = std::find_if(variables.rbegin(), variables.rend(), is_named);
    return found != variables.rend() ? &found->second : nullptr;
  }
  void Set(std::string_view name, Value value) {
    Value* old = Find(name);
    (old != nullptr ? *old : variables.emplace_back(name, Value()).second) = std::move(value);
  }

  std::shared_ptr<Scope> outer;
  std::vector<std::pair<std::string, Value>> variables;
};

using ScopePointer = std::shared_ptr<Scope>;

// What a Value's handle stands for. Values own none of these, so they can form no cycle.
struct Object {
  const Node* macro;   // Null for a namespace.
  ScopePointer scope;  // Where the macro was defined, or the namespace's fields.
};

enum class Flow : uint8_t { kOnward, kBreak, kContinue };

class Interpreter {
 public:
  explicit Interpreter(uint64_t max_steps) : steps_left_(max_steps) {}

  Text Run(const Node& block, const Dict& variables) {
    const auto scope = std::make_shared<Scope>();
    // Templates ask whether this function is defined before they call it.
    scope->Set("strftime_now", true);
    for (const auto& [name, value] : variables) scope->Set(name.AsString(), value);
    try {
      return Capture(block, scope);
    } catch (const Failure& failure) {
      throw Failure(failure.status(), Concatenate("line ", line_, ": ", failure.what()));
    }
  }

 private:
  // Counts the visit of a node.
  class Visit {
   public:
    Visit(Interpreter& interpreter, const Node& node) : depth_(interpreter.depth_) {
      interpreter.line_ = node.line;
      interpreter.Spend(1);
      if (++depth_ > kMaxRecursion) RefuseFile("its macros call each other too deeply");
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { --depth_; }

   private:
    int& depth_;
  };

  void Spend(uint64_t steps) {
    if (steps > steps_left_) RefuseFile("it takes too many steps, as an endless loop would");
    steps_left_ -= steps;
  }
  // Pays for an operation that may go through all of a value.
  Value Weighed(Value value) {
    Spend(value.weight() / kBytesPerStep);
    return value;
  }
  // Pays for an operation that goes through a value, but not into its items.
  Value Counted(Value value) {
    if (value.Is(Kind::kList) || value.Is(Kind::kDict)) {
      Spend(Length(value) / 4);
      return value;
    }
    return Weighed(std::move(value));
  }

  // ---- Statements ----

  Text Capture(const Node& block, const ScopePointer& scope) {
    Text out;
    Execute(block, scope, out);
    return out;
  }

  Flow Execute(const Node& node, const ScopePointer& scope, Text& out) {
    const Visit visit(*this, node);
    const std::vector<Node>& children = node.children;
    switch (node.kind) {
      case Syntax::kBlock:
        for (const Node& statement : children) {
          if (const Flow flow = Execute(statement, scope, out); flow != Flow::kOnward) return flow;
        }
        break;
      case Syntax::kOutput:
        out.Append(ToText(Weighed(Evaluate(children[0], scope))));
        break;
      case Syntax::kIf:
        for (size_t i = 0; i < children.size(); i += 2) {
          if (IsTruthy(Evaluate(children[i], scope))) return Execute(children[i + 1], scope, out);
        }
        break;
      case Syntax::kFor:
        return Loop(children, scope, out);
      case Syntax::kSet:
        Assign(children[0], Evaluate(children[1], scope), scope);
        break;
      case Syntax::kMacro:
        scope->Set(node.name, NewObject({&node, scope}));
        break;
      default:
        return node.kind == Syntax::kBreak ? Flow::kBreak : Flow::kContinue;
    }
    return Flow::kOnward;
  }

  ScopePointer Inside(const ScopePointer& outer) {
    Spend(4);
    return std::make_shared<Scope>(Scope{outer, {}});
  }

  Flow Loop(const std::vector<Node>& parts, const ScopePointer& scope, Text& out) {
    const Value all = Counted(Iterate(Evaluate(parts[1], scope)));
    const bool is_filtered = parts[2].kind != Syntax::kLiteral || !IsTruthy(parts[2].literal);
    List passing;
    for (size_t i = 0; is_filtered && i < all.AsList().size(); ++i) {
      const ScopePointer inner = Inside(scope);
      Assign(parts[0], all.AsList()[i], inner);
      if (IsTruthy(Evaluate(parts[2], inner))) passing.push_back(all.AsList()[i]);
    }
    const List& items = is_filtered ? passing : all.AsList();
    bool has_finished_one = false;  // Jinja also runs the else block if every iteration was cut short.
    for (size_t i = 0; i < items.size(); ++i) {
      const ScopePointer inner = Inside(scope);
      Assign(parts[0], items[i], inner);
      inner->Set("loop", LoopVariable(items, static_cast<int64_t>(i)));
      const Flow flow = Execute(parts[3], inner, out);
      has_finished_one = has_finished_one || flow == Flow::kOnward;
      if (flow == Flow::kBreak) break;
    }
    return has_finished_one ? Flow::kOnward : Execute(parts[4], Inside(scope), out);
  }

  Value LoopVariable(const List& items, int64_t i) {
    const auto length = static_cast<int64_t>(items.size());
    const Value values[] = {i > 0 ? items[i - 1] : Value(),
                            i + 1 < length ? items[i + 1] : Value(),
                            length - i,
                            length - i - 1,
                            length,
                            i + 1,
                            i,
                            i == 0,
                            i + 1 == length};
    Dict loop;
    loop.reserve(std::size(values));
    for (const Value& value : values) loop.emplace_back(loop_keys_[loop.size()], value);
    Spend(loop.size());
    return loop;
  }

  void Assign(const Node& target, const Value& value, const ScopePointer& scope) {
    Spend(scope->variables.size() / 8);
    if (target.kind == Syntax::kName) return scope->Set(target.name, value);
    if (target.kind == Syntax::kIndex) {
      Scope* fields = NamespaceOf(Evaluate(target.children[0], scope));
      if (fields == nullptr) RefuseFile("only a namespace has fields that can be set");
      return fields->Set(target.children[1].literal.AsString(), value);
    }
    const Value items = Counted(Iterate(value));
    if (items.AsList().size() != target.children.size())
      RefuseFile("it unpacks ", items.AsList().size(), " values into ", target.children.size(), " names");
    for (size_t i = 0; i < target.children.size(); ++i) Assign(target.children[i], items.AsList()[i], scope);
  }

  // ---- Expressions ----

  Value Evaluate(const Node& node, const ScopePointer& scope) {
    const Visit visit(*this, node);
    const auto child = [&](size_t i) { return Evaluate(node.children[i], scope); };
    switch (node.kind) {
      case Syntax::kLiteral:
        return node.literal;
      case Syntax::kName:
        return LookUp(node.name, scope.get());
      case Syntax::kNot:
        return !IsTruthy(child(0));
      case Syntax::kAnd:
      case Syntax::kOr: {
        const Value left = child(0);
        return IsTruthy(left) == (node.kind == Syntax::kOr) ? left : child(1);
      }
      case Syntax::kConditional:
        return child(IsTruthy(child(0)) ? 1 : 2);
      case Syntax::kCapture:
        return Capture(node.children[0], Inside(scope));
      default:
        Arguments operands = EvaluateChildren(node, scope);
        line_ = node.line;
        return node.kind == Syntax::kCall ? Call(node.name, operands, scope) : Apply(node, operands);
    }
  }

  Arguments EvaluateChildren(const Node& node, const ScopePointer& scope) {
    Arguments values;
    for (const Node& child : node.children) {
      if (child.kind == Syntax::kKeyword && child.name.empty()) {
        const Value dict = Weighed(Evaluate(child.children[0], scope));
        for (const auto& [name, value] : dict.AsDict()) values.named.emplace_back(name.AsString(), value);
      } else if (child.kind == Syntax::kKeyword) {
        values.named.emplace_back(child.name, Evaluate(child.children[0], scope));
      } else {
        values.positional.push_back(Evaluate(child, scope));
      }
    }
    return values;
  }

  // This is apart from Evaluate so that its locals take no room in each level of the recursion.
  [[gnu::noinline]] Value Apply(const Node& node, Arguments& operands) {
    List& values = operands.positional;
    switch (node.kind) {
      case Syntax::kList:
        return std::move(values);
      case Syntax::kDict: {
        Dict dict;
        for (size_t i = 0; i < values.size(); i += 2) Put(dict, Weighed(values[i]), values[i + 1]);
        Spend(dict.size() * dict.size() / 8);
        return dict;
      }
      case Syntax::kIndex:
        if (Scope* fields = NamespaceOf(values[0])) return LookUp(values[1].AsString(), fields);
        return Index(values[0].Is(Kind::kList) ? values[0] : Counted(values[0]), Weighed(values[1]));
      case Syntax::kSlice:
        return Slice(Counted(values[0]), values[1], values[2], values[3]);
      case Syntax::kBinary: {
        const bool joins_lists = node.name == "+" && values[0].Is(Kind::kList);
        return Counted(joins_lists ? Compute("+", values[0], values[1])
                                   : Compute(node.name, Weighed(values[0]), Weighed(values[1])));
      }
      default:
        return ApplyBuiltin(node, operands);
    }
  }

  Value ApplyBuiltin(const Node& node, Arguments& arguments) {
    const Value first = arguments.positional[0];
    arguments.positional.erase(arguments.positional.begin());
    const bool has_arguments = !arguments.positional.empty() || !arguments.named.empty();
    if (node.kind == Syntax::kTest && !has_arguments) return ApplyTest(node.name, first, arguments);
    const bool is_shallow = node.name == "length" || node.name == "get" || node.name == "default";
    is_shallow ? Counted(first) : Weighed(first);
    WeighAll(arguments);
    if (node.kind == Syntax::kTest) return ApplyTest(node.name, first, arguments);
    const Value result = (node.kind == Syntax::kFilter ? ApplyFilter : CallMethod)(node.name, first, arguments);
    return is_shallow ? result : Weighed(result);
  }

  void WeighAll(const Arguments& arguments) {
    for (const Value& value : arguments.positional) Weighed(value);
    for (const auto& argument : arguments.named) Weighed(argument.second);
  }

  Value LookUp(std::string_view name, Scope* scope) {
    for (; scope != nullptr; scope = scope->outer.get()) {
      Spend(scope->variables.size() / 32);
      if (const Value* value = scope->Find(name)) return *value;
    }
    return {};
  }

  Value NewObject(Object object) {
    Spend(16);
    objects_.push_back(std::move(object));
    return Value::Handle{objects_.size() - 1};
  }

  Scope* NamespaceOf(const Value& value) const {
    const Object* object = value.Is(Kind::kHandle) ? &objects_[value.AsHandle()] : nullptr;
    return object != nullptr && object->macro == nullptr ? object->scope.get() : nullptr;
  }

  Value Call(const std::string& name, const Arguments& arguments, const ScopePointer& scope) {
    const Value callee = LookUp(name, scope.get());
    if (callee.Is(Kind::kHandle) && NamespaceOf(callee) == nullptr)
      return CallMacro(objects_[callee.AsHandle()], arguments);
    if (name != "namespace") {
      WeighAll(arguments);
      return Weighed(CallFunction(name, arguments));
    }
    const ScopePointer fields = Inside(nullptr);
    const Value given = Counted(CallFunction("dict", arguments));
    for (const auto& [key, value] : given.AsDict()) fields->variables.emplace_back(Weighed(key).AsString(), value);
    return NewObject({nullptr, fields});
  }

  Value CallMacro(const Object& object, const Arguments& arguments) {
    const std::vector<Node>& parts = object.macro->children;
    if (arguments.positional.size() >= parts.size())
      RefuseFile("the macro ", Excerpt(object.macro->name), " is given too many arguments");
    const ScopePointer scope = Inside(object.scope);
    for (size_t i = 1; i < parts.size(); ++i) {
      const auto is_its = [&](const auto& argument) { return argument.first == parts[i].name; };
      const bool is_given =
          i <= arguments.positional.size() || std::any_of(arguments.named.begin(), arguments.named.end(), is_its);
      Value value = is_given ? arguments.Get(i - 1, parts[i].name) : Evaluate(parts[i].children[0], scope);
      scope->variables.emplace_back(parts[i].name, std::move(value));
    }
    return Capture(parts[0], scope);
  }

  const List loop_keys_ = {"previtem", "nextitem", "revindex", "revindex0", "length",
                           "index",    "index0",   "first",    "last"};
  std::deque<Object> objects_;
  uint64_t steps_left_;
  int depth_ = 0;
  int line_ = 0;
};

}  // namespace

Text Render(std::string_view source, const Dict& variables, uint64_t max_steps) {
  if (ValidLength(source) < source.size()) RefuseFile("it is not UTF-8");
  const Node block = Parse(source);
  return Interpreter(max_steps).Run(block, variables);
}

}  // namespace preheat::tasks::jinja
