#include "prepare/import/eager/operators/composite_call.h"

#include <algorithm>
#include <limits>
#include <locale>
#include <sstream>

#include "prepare/import/eager/control.h"
#include "prepare/import/eager/operators/decomposition.h"
#include "prepare/import/eager/operators/signatures.h"
#include "prepare/import/operators/promotion.h"

namespace preheat::eager {
namespace {

constexpr Operator kUnnamed = {"", nullptr};

// NOLINTBEGIN(misc-no-recursion): the depth is that of the data, and of our own decompositions.
std::vector<Argument> AsArguments(const Data& data) {
  std::vector<Argument> arguments;
  for (const Datum& datum : data) {
    switch (datum.kind) {
      case Datum::Kind::kNone:
        arguments.emplace_back();
        break;
      case Datum::Kind::kTensor:
        arguments.push_back(Argument::Tensor(datum.value));
        break;
      case Datum::Kind::kNumber:
        arguments.push_back(Argument::Number(datum.value));
        break;
      case Datum::Kind::kList:
        arguments.push_back(Argument::List(AsArguments(datum.items)));
        break;
      case Datum::Kind::kString:
      case Datum::Kind::kObject:
        arguments.push_back(Argument::String(datum.text));
    }
  }
  return arguments;
}

template <typename Number>
Number Parsed(std::string_view text) {
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  Number number = 0;
  stream >> number;
  return number;
}

struct Infix {
  std::string_view symbol;
  const char* on_tensors;
  BinaryOp on_numbers;
  bool swapped = false;
};

constexpr Infix kInfixes[] = {
    {"+", "add", BinaryOp::kAdd},
    {"-", "sub", BinaryOp::kSubtract},
    {"*", "mul", BinaryOp::kMultiply},
    {"/", "true_divide", BinaryOp::kDivide},
    {"//", "floor_divide", BinaryOp::kFloorDivide},
    {"%", "remainder", BinaryOp::kRemainder},
    {"&", "bitwise_and", BinaryOp::kAnd},
    {"|", "bitwise_or", BinaryOp::kOr},
    {"==", "eq", BinaryOp::kEqual},
    {"!=", "ne", BinaryOp::kNotEqual},
    {"<", "lt", BinaryOp::kLess},
    {"<=", "le", BinaryOp::kLessEqual},
    {">", "gt", BinaryOp::kLess, true},
    {">=", "ge", BinaryOp::kLessEqual, true},
};

constexpr std::pair<std::string_view, double> kReals[] = {{"inf", std::numeric_limits<double>::infinity()},
                                                          {"nan", std::numeric_limits<double>::quiet_NaN()},
                                                          {"pi", 3.141592653589793}};

class DecompositionEvaluator {
 public:
  DecompositionEvaluator(CompositeCall& call, Variables variables)
      : call_(call), b_(call.b), variables_(std::move(variables)) {}

  Datum Evaluate(const Decomposition& decomposition) {
    const std::vector<Decomposition>& operands = decomposition.operands;
    if (!b_.ok()) return call_.Fail({});
    switch (decomposition.kind) {
      case Decomposition::Kind::kInteger:
        return call_.Integer(Parsed<int64_t>(decomposition.text));
      case Decomposition::Kind::kReal:
        return Datum::Number(b_.Real(Parsed<double>(decomposition.text), DType::kF64));
      case Decomposition::Kind::kString:
        return Datum::String(std::string(decomposition.text));
      case Decomposition::Kind::kName:
        return Named(decomposition.text);
      case Decomposition::Kind::kList:
        return Datum::List(Each(operands));
      case Decomposition::Kind::kCall:
        return Apply(decomposition.text, Each(operands));
      case Decomposition::Kind::kInfix:
        return Combine(decomposition.text, Each(operands));
      case Decomposition::Kind::kIndex: {
        const Data both = Each(operands);
        return call_.Item(both[0], call_.IntIn(both[1]));
      }
      case Decomposition::Kind::kChoice:
        return Evaluate(operands[Holds(Evaluate(operands[0])) ? 1 : 2]);
      case Decomposition::Kind::kLoop:
        return Loop(decomposition);
      case Decomposition::Kind::kLet:
        break;
    }
    Datum value = Evaluate(operands[0]);
    variables_.emplace_back(decomposition.text, std::move(value));
    Datum result = Evaluate(operands[1]);
    variables_.pop_back();
    return result;
  }

 private:
  Datum Truth(bool holds) { return Datum::Number(b_.Integer(holds ? 1 : 0, DType::kBool)); }

  Data Each(const std::vector<Decomposition>& decompositions) {
    Data data;
    for (const Decomposition& decomposition : decompositions) data.push_back(Evaluate(decomposition));
    return data;
  }

  // Evaluates a loop's body once. `carried` and the result have the form of the loop's carries: one datum or a list.
  Datum Iterate(const Decomposition& loop, const Datum& index, const Datum& carried) {
    const Decomposition& carries = loop.operands[1];
    const size_t outer = variables_.size();
    variables_.emplace_back(loop.text, index);
    if (carries.kind == Decomposition::Kind::kName) variables_.emplace_back(carries.text, carried);
    for (size_t i = 0; i < carries.operands.size(); ++i) {
      variables_.emplace_back(carries.operands[i].text, call_.Item(carried, static_cast<int64_t>(i)));
    }
    Datum next = Evaluate(loop.operands[2]);
    variables_.resize(outer);
    return next;
  }

  Datum Loop(const Decomposition& loop) {
    const Datum count = Evaluate(loop.operands[0]);
    Datum carried = Evaluate(loop.operands[1]);
    if (count.kind == Datum::Kind::kList) {
      for (const Datum& item : count.items) carried = Iterate(loop, item, carried);
      return carried;
    }
    if (count.kind != Datum::Kind::kNumber) return call_.Fail(BadModel("an argument must be a number or a list"));
    if (Operand{count.value}.Is(0)) return carried;

    const bool is_single = loop.operands[1].kind == Decomposition::Kind::kName;
    const auto tensors_in = [&](const Datum& datum) {
      Values tensors;
      for (const Datum& item : is_single ? Data{datum} : datum.items) tensors.push_back(call_.TensorIn(item));
      return tensors;
    };
    const auto datum_of = [&](const Values& tensors, size_t first) {
      Data items;
      for (size_t i = first; i < tensors.size(); ++i) items.push_back(Datum::Tensor(tensors[i]));
      return is_single && !items.empty() ? items[0] : Datum::List(std::move(items));
    };
    const Values initial = tensors_in(carried);
    Value* iterations = Convert(b_, count.value, DType::kI64);
    if (!b_.ok()) return call_.Fail({});
    Node& node = b_.BeginLoop(iterations, initial, TypesOf(initial));
    const Values parameters = node.regions[0]->parameters;
    b_.AppendTo(*node.regions[0]);
    b_.Yield(tensors_in(Iterate(loop, Datum::Number(parameters[0]), datum_of(parameters, 1))));
    return datum_of(b_.Finish(node), 0);
  }

  Datum Named(std::string_view name) {
    for (auto variable = variables_.rbegin(); variable != variables_.rend(); ++variable) {
      if (variable->first == name) return variable->second;
    }
    if (const int parameter = call_.signature().Find(name); parameter >= 0) return call_[parameter];
    for (const auto& [dtype, scalar_type] : kDecompositionDTypes) {
      if (name == dtype) return call_.Integer(scalar_type);
    }
    if (name == "None") return {};
    if (name == "True" || name == "False") return Truth(name == "True");
    for (const auto& [constant, number] : kReals) {
      if (name == constant) return Datum::Number(b_.Real(number, DType::kF64));
    }
    if (name == "operator_version") return call_.Integer(call_.context().operator_version);
    return call_.Fail(Unsupported("a decomposition has no variable {}", name));
  }

  bool Holds(const Datum& condition) {
    if (condition.kind == Datum::Kind::kList) return !condition.items.empty();
    if (condition.kind != Datum::Kind::kNumber) return condition.kind != Datum::Kind::kNone;
    return call_.IntIn(Datum::Number(Convert(b_, condition.value, DType::kBool))) != 0;
  }

  Datum Apply(std::string_view name, Data arguments) {
    const Signature* signature = SignatureInDecomposition(name);
    if (signature == nullptr) return call_.Fail(Unsupported("a decomposition has no operator {}", name));
    return Invoke(b_, *signature, std::move(arguments), call_.context());
  }

  Datum Combine(std::string_view symbol, Data both) {
    const Infix& infix =
        *std::find_if(std::begin(kInfixes), std::end(kInfixes), [&](const Infix& i) { return i.symbol == symbol; });
    Datum& x = both[0];
    const Datum& y = both[1];
    if ((symbol == "==" || symbol == "!=") && (x.value == nullptr || y.value == nullptr)) {
      return Truth((x.kind == y.kind && x.text == y.text) == (symbol == "=="));
    }
    if (symbol == "+" && x.kind == Datum::Kind::kList && y.kind == Datum::Kind::kList) {
      x.items.insert(x.items.end(), y.items.begin(), y.items.end());
      return x;
    }
    if (x.kind != Datum::Kind::kNumber || y.kind != Datum::Kind::kNumber) return Apply(infix.on_tensors, both);
    const bool real = symbol == "/" || IsFloat(x.value->type.dtype) || IsFloat(y.value->type.dtype);
    Value* left = Convert(b_, x.value, real ? DType::kF64 : DType::kI64);
    Value* right = Convert(b_, y.value, left->type.dtype);
    if (infix.swapped) std::swap(left, right);
    return Datum::Number(Binary(b_, infix.on_numbers, left, right));
  }

  CompositeCall& call_;
  Builder& b_;
  Variables variables_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

CompositeCall::CompositeCall(Builder& builder, const Signature& signature, Data arguments, const CallContext& context)
    : OpCall(builder, kUnnamed, AsArguments(arguments), {}),
      signature_(signature),
      data_(std::move(arguments)),
      context_(context) {}

std::string_view CompositeCall::base_name() const {
  const std::string_view name = std::string_view(signature_.name).substr(signature_.name.find("::") + 2);
  return name.substr(0, name.find('.'));
}

Datum CompositeCall::Evaluate(std::string_view decomposition, Variables variables) {
  const Expected<Decomposition> parsed = ParseDecomposition(decomposition);
  return parsed.ok() ? DecompositionEvaluator(*this, std::move(variables)).Evaluate(*parsed) : Fail(parsed.error());
}

Value* CompositeCall::TensorFrom(std::string_view decomposition, Variables variables) {
  return TensorIn(Evaluate(decomposition, std::move(variables)));
}

Datum CompositeCall::Item(const Datum& container, int64_t i) {
  const auto count = static_cast<int64_t>(container.items.size());
  if (i < -count || i >= count) return Fail(BadModel("an argument has {} items, and item {} is needed", count, i));
  return container.items[i < 0 ? i + count : i];
}

Value* CompositeCall::TensorIn(const Datum& datum) {
  return datum.kind == Datum::Kind::kTensor ? datum.value : b.Fail(BadModel("an argument must be a tensor"));
}

int64_t CompositeCall::IntIn(const Datum& datum) {
  if (datum.kind != Datum::Kind::kNumber) {
    b.Fail(BadModel("an argument must be a number"));
  } else if (!Operand{datum.value}.known()) {
    b.Fail(Unsupported("a size or a number that must be known when preparing is computed at run time"));
  }
  return b.ok() ? datum.value->estimate->integer : 1;
}

Datum CompositeCall::Integers(const Dims& numbers) {
  Data items;
  for (const Dim& number : numbers) items.push_back(Integer(number));
  return Datum::List(std::move(items));
}

}  // namespace preheat::eager
