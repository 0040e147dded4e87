#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "prepare/import/eager/operators/definition.h"
#include "prepare/import/eager/operators/operators.h"
#include "prepare/import/operators/op_call.h"

namespace preheat::eager {

using Variables = std::vector<std::pair<std::string_view, Datum>>;

// One call of a pure operator, with an argument for each parameter. As with an OpCall, a mistake fails the builder and
// gives a harmless value.
class CompositeCall : public OpCall {
 public:
  CompositeCall(Builder& builder, const Signature& signature, Data arguments, const CallContext& context);

  const Signature& signature() const { return signature_; }
  // Returns the operator's name without its namespace and overload.
  std::string_view base_name() const;
  const CallContext& context() const { return context_; }
  const Data& data() const { return data_; }
  const Datum& operator[](size_t i) const { return data_[i]; }

  // Evaluates a decomposition (see decomposition.h), in which the operator's parameters and `variables` are visible.
  Datum Evaluate(std::string_view decomposition, Variables variables = {});
  // Evaluates a decomposition whose result is a tensor.
  Value* TensorFrom(std::string_view decomposition, Variables variables = {});

  // Returns item i of a list or an object. A negative i counts from the end.
  Datum Item(const Datum& container, int64_t i);
  Value* TensorIn(const Datum& datum);
  int64_t IntIn(const Datum& datum);
  Datum Fail(Error error) { return Datum::Tensor(b.Fail(std::move(error))); }

  Datum Integer(const Dim& number) { return Datum::Number(b.Scalar(number)); }
  Datum Integers(const Dims& numbers);

 private:
  const Signature& signature_;
  Data data_;
  CallContext context_;
};

// Lowers a pure operator. Arguments that have defaults may be left off the end.
Datum Invoke(Builder& b, const Signature& signature, Data arguments, const CallContext& context);

// Lowers a call by a row of the table that all importers share.
Datum InvokeShared(CompositeCall& call, const Shared& shared);

// The maximum number of tensors into which one tensor may be split.
inline constexpr int64_t kMaxPieces = 1 << 16;

}  // namespace preheat::eager
