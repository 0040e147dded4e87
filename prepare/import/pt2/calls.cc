// The part of Lowering that lowers one node.
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/eager/operators/signatures.h"
#include "prepare/import/eager/tensor_call.h"
#include "prepare/import/pt2/higher_order.h"
#include "prepare/import/pt2/lowering.h"

namespace preheat::pt2 {
namespace {

constexpr int64_t kKeywordArgument = 2;

constexpr char kLayoutMessage[] = "the strides and the offset of a tensor are not known as numbers";

bool IsLayoutNumber(const Item& item) { return item.Is(Kind::kPoison) && *item.text == kLayoutMessage; }

Value* IsAllZero(Builder& b, Value* x) {
  const Signature without_parameters;
  return CompositeCall(b, without_parameters, {}, {kNewestOperatorVersion})
      .TensorFrom("all(x == 0)", {{"x", Datum::Tensor(x)}});
}

bool IsKeyword(const Json& input) { return input["kind"].Integer() == kKeywordArgument; }

Item FromDefault(Machine& m, const Datum& datum) {  // NOLINT(misc-no-recursion)
  if (datum.kind == Datum::Kind::kNumber) return m.Number(datum.value);
  if (datum.kind == Datum::Kind::kString) return m.heap.NewString(datum.text);
  if (datum.kind != Datum::Kind::kList) return Item::None();
  Items items;
  for (const Datum& item : datum.items) items.push_back(FromDefault(m, item));
  return m.heap.New(Kind::kList, std::move(items));
}

Item DefaultOf(Machine& m, const Signature::Parameter& parameter) {
  if (parameter.fallback.empty()) return m.Fail(BadModel("the argument {} is missing", parameter.name));
  const Signature without_parameters;
  return FromDefault(m,
                     CompositeCall(m.b, without_parameters, {}, {kNewestOperatorVersion}).Evaluate(parameter.fallback));
}

Argument ToArgument(Machine& m, const Item& item) {  // NOLINT(misc-no-recursion)
  if (item.Is(Kind::kNone)) return {};
  if (item.is_number()) return Argument::Number(m.Scalar(item));
  if (item.Is(Kind::kString)) return Argument::String(*item.text);
  if (!item.is_sequence()) return Argument::Tensor(m.tensors.Read(m.tensors.ViewOf(item)));
  std::vector<Argument> items;
  for (const Item& part : item.box->items) items.push_back(ToArgument(m, part));
  return Argument::List(std::move(items));
}

// The machine knows no strides of a dynamic tensor, and so cannot tell whether reshape or contiguous give a view of it.
// The strides for the example inputs tell that, since export has guarded against all others.
Sharing SharingOf(const Signature& signature, const Declarations& declarations, const Json& node) {
  const bool is_reshape = signature.sharing == Sharing::kIfViewable;
  if (!is_reshape && signature.sharing != Sharing::kIfContiguous) return signature.sharing;
  const auto is_contiguous = [&](const Json& argument) {
    return HasMemoryFormat(declarations.Tensor(argument["as_tensor"]["name"].text()), kContiguous);
  };
  const std::optional<bool> from = is_contiguous(node["inputs"].at(0)["arg"]);
  const std::optional<bool> to = is_contiguous(node["outputs"].at(0));
  if (!from || !to || (!is_reshape && !*to)) return signature.sharing;
  return *from || !*to ? Sharing::kAlways : Sharing::kNever;
}

Item InnerTensor(Machine& m, const Item& subclass, const Item& attribute) {
  if (!subclass.Is(Kind::kObject) || subclass.box->keys == nullptr) return m.Reject(subclass, "a tensor subclass");
  const Items& keys = subclass.box->keys->items;
  m.heap.Spend(keys.size() * sizeof(Item));
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].IsIdentical(attribute)) return subclass.box->items[i];
  }
  return m.Fail(BadModel("{} holds no such tensor", Describe(subclass)));
}

}  // namespace

Items Lowering::CallLowering(const Operator& op, const Items& arguments, std::vector<TensorType> declared) {
  std::vector<Argument> converted;
  for (const Item& argument : arguments) converted.push_back(ToArgument(m, argument));
  if (op.context == nullptr) m.b.graph().lowerings.insert(op.name);
  OpCall call(m.b, op, std::move(converted), std::move(declared));
  if (m.ok()) op.lower(call);
  for (const auto& [argument, contents] : call.mutations()) {
    if (m.ok()) m.tensors.Write(arguments[argument], contents, std::nullopt);
  }
  Items results;
  for (Value* result : m.ok() ? call.results() : Values()) {
    results.push_back(result == nullptr                    ? Item::None()
                      : op.form == Operator::Form::kNumber ? m.Number(result)
                                                           : m.tensors.New(result));
  }
  return results;
}

// Without a signature the arguments can only be taken in order. The keywords of the built-in operators that come here
// give a dtype, which the declared types repeat.
Items Lowering::CallWithDeclaredTypes(const Scope& scope, const Callee& callee, const Json& node, Items given) {
  for (size_t i = given.size(); i-- > 0 && !callee.is_custom && IsKeyword(node["inputs"].at(i));) {
    const std::string_view name = node["inputs"].at(i)["name"].text();
    if (name != "dtype" && name != "out_dtype") m.Fail(Unsupported("{} cannot be passed by keyword", Quote(name)));
    given.pop_back();
  }
  std::vector<TensorType> declared;
  for (const Leaf& leaf :
       callee.op->form != Operator::Form::kNumber ? LeavesOf(node["outputs"]) : std::vector<Leaf>()) {
    if (leaf.name.empty()) continue;
    const Json& meta = scope.declarations.Tensor(leaf.name);
    Expected<TensorType> type = TypeOf(meta);
    if (!type.ok()) return {m.Fail(type.error())};
    for (int axis = 0; axis < type->rank; ++axis) {
      type->sizes[axis] = symbols_.UpperBound(meta["sizes"].at(axis)).value_or(type->sizes[axis]);
    }
    if (!type->IsValid()) return {m.Fail(Unsupported("a result is far too large at the bounds of its sizes"))};
    declared.push_back(*type);
  }
  return CallLowering(*callee.op, given, std::move(declared));
}

// The file leaves out the arguments that the model did not pass, even from between others.
Items Lowering::CallComposite(const Scope& scope, const Signature& signature, const Json& node, const Items& given) {
  Items arguments(signature.parameters.size());
  Items outs;
  for (size_t i = 0; i < given.size(); ++i) {
    const Json& input = node["inputs"].at(i);
    const size_t place = IsKeyword(input) ? static_cast<size_t>(signature.Find(input["name"].text())) : i;
    if (place < arguments.size()) {
      arguments[place] = given[i];
    } else if (outs.size() < signature.out_count && given[i].Is(Kind::kTensor)) {
      outs.push_back(given[i]);
    } else if (!given[i].Is(Kind::kNone)) {
      m.Fail(Unsupported("the argument {} is not supported", Quote(input["name"].text())));
    }
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].Is(Kind::kUnset)) arguments[i] = DefaultOf(m, signature.parameters[i]);
  }
  if (outs.size() != signature.out_count) m.Fail(BadModel("an out tensor is missing"));
  if (!m.ok()) return {};
  arguments.insert(arguments.end(), outs.begin(), outs.end());
  Signature exact = signature;
  exact.sharing = SharingOf(signature, scope.declarations, node);
  int64_t size_limit = 0;
  for (const Json& size : scope.declarations.Tensor(node["outputs"].at(0)["as_tensor"]["name"].text())["sizes"].items) {
    if (size["as_expr"] && !HintOf(size)) size_limit = std::max(size_limit, symbols_.UpperBound(size).value_or(0));
  }
  return CallTensorOperator(m, exact, arguments, {{kNewestOperatorVersion, size_limit}});
}

Items Lowering::Call(const Scope& scope, const Callee& callee, const Json& node) {  // NOLINT(misc-no-recursion)
  if (callee.form == Callee::Form::kIgnored) return {};
  Items given;
  for (const Json& input : node["inputs"].items) given.push_back(Read(scope, {}, input["arg"]));
  return m.Step() ? Dispatch(scope, callee, node, given) : Items();
}

// NOLINTNEXTLINE(misc-no-recursion)
Items Lowering::Dispatch(const Scope& scope, const Callee& callee, const Json& node, const Items& given) {
  using Form = Callee::Form;
  const auto argument = [&](size_t i) { return i < given.size() ? given[i] : Item::None(); };
  switch (callee.form) {
    case Form::kComposite:
      return CallComposite(scope, *callee.signature, node, given);
    case Form::kLowering:
      // Export asserts things of strides, which need no value, so the error waits until such a number is really used.
      for (const Item& number : given) {
        if (callee.op->form == Operator::Form::kNumber && IsLayoutNumber(number)) return {number};
      }
      return CallWithDeclaredTypes(scope, callee, node, given);
    case Form::kIgnored:
      return {};
    case Form::kLayoutQuery:
      return {m.heap.NewText(Kind::kPoison, kLayoutMessage)};
    case Form::kWithEffects:
      return CallWithEffects(scope, node, given);
    case Form::kFunctional:
      return CallFunctionally(scope, node, given);
    case Form::kAssertSolved:
      Assert(m.tensors.New(IsAllZero(m.b, m.tensors.Read(m.tensors.ViewOf(argument(0))))),
             "a matrix is singular, or is not positive definite");
      return {};
    case Form::kAssert:
      if (IsLayoutNumber(argument(0))) return {};
      Assert(argument(0), argument(1).Is(Kind::kString) ? *argument(1).text : "an assertion of the model fails");
      return {};
    case Form::kInnerTensor:
      return {InnerTensor(m, argument(0), argument(1))};
    default:
      return CallHigherOrder(*this, callee.form, node["inputs"], given);
  }
}

}  // namespace preheat::pt2
