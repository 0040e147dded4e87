// The handling that is common to all operators: default arguments, in-place variants, and quantized tensors where
// floats are expected.
#include "prepare/import/eager/operators/operators.h"

#include <algorithm>

#include "kernels/portable/complex.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/eager/operators/quantized_tensor.h"
#include "prepare/import/operators/promotion.h"

namespace preheat::eager {
namespace {

// A function with a fixed output range, and the scale and zero point that PyTorch gives its quint8 result.
struct FixedRange {
  std::string_view name;
  double scale;
  int64_t zero_point;
};
constexpr FixedRange kFixedRanges[] = {{"hardsigmoid", 0x1p-8, 0}, {"sigmoid", 0x1p-8, 0}, {"tanh", 0x1p-7, 128}};

// Applies a function to a datum, or to each item of a list.
template <typename Function>
void ForEachLeaf(Datum& datum, const Function& function) {
  if (datum.kind != Datum::Kind::kList) return function(datum);
  std::for_each(datum.items.begin(), datum.items.end(), function);
}

Datum Run(CompositeCall& call) {
  const StoredDefinition& definition = *call.signature().definition;
  if (definition.kind == Definition::Kind::kFunction) return definition.lower(call);
  if (definition.kind == Definition::Kind::kDecomposition) return call.Evaluate(definition.body());
  return InvokeShared(call, {definition.body(), definition.dtype_rule});
}

// Runs a view operator on a quantized tensor's integers, and keeps the scale and zero point.
Datum RunOnIntegers(CompositeCall& call) {
  const Datum& input = call[0];
  Data arguments = call.data();
  arguments[0].quantization.reset();
  Datum result = Invoke(call.b, call.signature(), std::move(arguments), call.context());
  ForEachLeaf(result, [&](Datum& view) {
    if (view.kind != Datum::Kind::kTensor || view.value == input.value) {
      view.quantization = input.quantization;
      return;
    }
    if (input.quantization->scale->type.rank != 0 || view.value->type.dtype != input.value->type.dtype) {
      call.Fail(Unsupported("this view of a quantized tensor is not supported"));
    }
    view.quantization = input.quantization;
  });
  return result;
}

// Runs the operator on dequantized arguments, and quantizes its float results with the parameters of `model`.
Datum RunOnReals(CompositeCall& call, const Datum& model) {
  Builder& b = call.b;
  Data arguments = call.data();
  for (Datum& argument : arguments) {
    ForEachLeaf(argument, [&](Datum& leaf) {
      if (leaf.quantization) leaf = Datum::Tensor(RealsOf(b, leaf));
    });
  }
  Quantization to = AsInPyTorch(b, model);
  for (const FixedRange& fixed : kFixedRanges) {
    if (fixed.name != call.base_name()) continue;
    if (to.type == QuantizedType::kQInt32) return call.Fail(Unsupported("qint32 is not supported here"));
    to.scale = b.Real(fixed.scale, DType::kF64);
    to.zero_point = b.Integer(fixed.zero_point - (to.type == QuantizedType::kQInt8 ? 128 : 0));
  }
  Datum result = Invoke(b, call.signature(), std::move(arguments), call.context());
  ForEachLeaf(result, [&](Datum& leaf) {
    if (leaf.kind == Datum::Kind::kTensor && IsFloat(leaf.value->type.dtype)) leaf = Quantized(b, leaf.value, to);
  });
  return result;
}

bool KnowsQuantization(const Signature& signature) {
  const Definitions aware = QuantizedDefinitions();
  return signature.name.rfind("aten::", 0) != 0 ||
         std::any_of(aware.begin(), aware.end(),
                     [&](const StoredDefinition& row) { return &row == signature.definition; });
}

// Converts a result so that it can be written in place to `self`.
Datum Overwriting(Builder& b, const Datum& self, Datum result) {
  if (self.kind != Datum::Kind::kTensor || result.kind != Datum::Kind::kTensor) {
    return Datum::Tensor(b.Fail(BadModel("only a tensor can be changed in place")));
  }
  const TensorType& from = result.value->type;
  const TensorType& to = self.value->type;
  const bool resizes =
      from.rank != to.rank || (from.is_static() && to.is_static() && !SameShape(from.shape(), to.shape()));
  if (resizes || (IsFloat(PartType(from.dtype)) && !IsFloat(PartType(to.dtype)))) {
    b.Fail(BadModel("a result of {} cannot be written to {}", from, to));
  }
  if (!result.quantization) result.value = Convert(b, result.value, to.dtype);
  return result;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion)
Datum Invoke(Builder& b, const Signature& signature, Data arguments, const CallContext& context) {
  const std::vector<Signature::Parameter>& parameters = signature.parameters;
  if (arguments.size() > parameters.size()) {
    b.Fail(BadModel("{} takes {} arguments, not {}", signature.name, parameters.size(), arguments.size()));
  }
  // A decomposition may call itself as often as an argument says, as matrix_power does for each bit of its exponent.
  constexpr int kMaxDepth = 100;
  CallContext inner = context;
  if (++inner.depth > kMaxDepth) b.Fail(BadModel("an argument is out of range"));
  const Signature without_parameters;
  CompositeCall constants(b, without_parameters, {}, context);
  for (size_t i = arguments.size(); i < parameters.size(); ++i) {
    if (parameters[i].fallback.empty())
      b.Fail(BadModel("{} needs the argument {}", signature.name, parameters[i].name));
    arguments.push_back(constants.Evaluate(parameters[i].fallback));
  }
  if (!b.ok()) return constants.Fail({});

  CompositeCall call(b, signature, std::move(arguments), inner);
  const Datum& first = call[0].kind == Datum::Kind::kList && !call[0].items.empty() ? call[0].items[0] : call[0];
  if (!first.quantization || KnowsQuantization(signature)) return Run(call);
  return signature.sharing != Sharing::kNever && &first == &call[0] ? RunOnIntegers(call) : RunOnReals(call, first);
}

Expected<Data> Lower(Builder& b, const Signature& signature, Data arguments, const CallContext& context) {
  const Datum self = signature.in_place && !arguments.empty() ? arguments[0] : Datum();
  const Signature& pure = signature.pure != nullptr ? *signature.pure : signature;
  Datum result = Invoke(b, pure, std::move(arguments), context);
  if (signature.in_place && !signature.reshapes_in_place) result = Overwriting(b, self, std::move(result));
  if (signature.result_count != 1 && result.items.size() != signature.result_count) {
    b.Fail(BadModel("{} results are expected", signature.result_count));
  }
  if (!b.ok()) return b.TakeError();
  return signature.result_count == 1 ? Data{std::move(result)} : std::move(result.items);
}

}  // namespace preheat::eager
