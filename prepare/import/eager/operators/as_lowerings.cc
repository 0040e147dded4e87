#include "prepare/import/eager/operators/as_lowerings.h"

#include <algorithm>

#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/eager/operators/signatures.h"
#include "prepare/import/operators/promotion.h"

namespace preheat::eager {
namespace {

Datum AsDatum(const Argument& argument) {  // NOLINT(misc-no-recursion): lists are not nested.
  if (argument.kind == Argument::Kind::kTensor) return Datum::Tensor(argument.value);
  if (argument.kind == Argument::Kind::kNumber) return Datum::Number(argument.value);
  if (argument.kind == Argument::Kind::kString) return Datum::String(argument.text);
  if (argument.kind == Argument::Kind::kNone) return {};
  Data items;
  for (const Argument& item : argument.items) items.push_back(AsDatum(item));
  return Datum::List(std::move(items));
}

void Return(OpCall& call, const Datum& result) {
  if (result.kind == Datum::Kind::kNone) return call.Return(nullptr);
  if (result.kind != Datum::Kind::kTensor || result.quantization) {
    return call.Return(call.b.Fail(Unsupported("its result is not a plain tensor")));
  }
  call.Return(Convert(call.b, result.value, call.declared(call.results().size()).dtype));
}

void LowerComposite(OpCall& call) {
  const Signature& signature = *static_cast<const Signature*>(call.op().context);
  Data arguments;
  for (size_t i = 0; i < call.argument_count(); ++i) arguments.push_back(AsDatum(call.argument(i)));
  // The out variant of a factory takes its dtype from its out tensor.
  if (signature.pure != nullptr && signature.pure->Find("dtype") == static_cast<int>(arguments.size())) {
    const Datum model = Datum::Tensor(call.b.Integer(0, call.declared().dtype));
    arguments.push_back(Invoke(call.b, *SignatureInDecomposition("dtype"), {model}, {kNewestOperatorVersion}));
  }
  const Expected<Data> results = Lower(call.b, signature, std::move(arguments), {kNewestOperatorVersion});
  if (!results.ok()) return static_cast<void>(call.b.Fail(results.error()));
  for (const Datum& result : *results) {
    for (const Datum& item : result.kind == Datum::Kind::kList ? result.items : Data{result}) Return(call, item);
  }
}

}  // namespace

const Operator* CompositeLowerings::Find(std::string_view name, bool is_pure) {
  auto found = rows_.find(name);
  if (found == rows_.end()) {
    const size_t dot = std::min(name.find('.'), name.size());
    std::optional<Signature> signature =
        FindSignature(name.substr(0, dot), name.substr(std::min(dot + 1, name.size())));
    if (!signature || signature->reshapes_in_place) return nullptr;
    found = rows_.emplace(name, Row{std::move(*signature), {}}).first;
    Row& row = found->second;
    const Operator::Form form = row.signature.in_place ? Operator::Form::kInPlace : Operator::Form::kOut;
    row.op = {found->first.c_str(), LowerComposite, form, &row.signature};
  }
  return (found->second.signature.pure == nullptr) == is_pure ? &found->second.op : nullptr;
}

}  // namespace preheat::eager
