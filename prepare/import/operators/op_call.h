// The interface for lowering a PyTorch operator to primitives. All importers use the same table of lowerings.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "prepare/graph/builder.h"
#include "prepare/graph/ops.h"

namespace preheat {

struct Argument {
  enum class Kind : uint8_t { kNone, kTensor, kNumber, kString, kList };

  static Argument Tensor(Value* tensor) { return {Kind::kTensor, tensor, {}, {}}; }
  // Wraps a Python number: a value of rank 0 and dtype i64, f64 or bool, which is a constant or is computed at run
  // time.
  static Argument Number(Value* scalar) { return {Kind::kNumber, scalar, {}, {}}; }
  static Argument String(std::string text) { return {Kind::kString, nullptr, std::move(text), {}}; }
  static Argument List(std::vector<Argument> items) { return {Kind::kList, nullptr, {}, std::move(items)}; }

  Kind kind = Kind::kNone;
  Value* value = nullptr;
  std::string text;
  std::vector<Argument> items;
  // The order in which the file stores a tensor's axes, outermost first. Empty means row-major.
  Axes dim_order = {};
};

struct Operator;

// One call of an operator, with its arguments in schema order and without the out tensors. Reading an argument that is
// missing or of another kind fails the builder and gives a harmless value, so a lowering need not check each one. It
// must still not index or divide by a number from the file before it has checked it.
class OpCall {
 public:
  OpCall(Builder& builder, const Operator& op, std::vector<Argument> arguments, std::vector<TensorType> declared)
      : b(builder), op_(op), arguments_(std::move(arguments)), declared_(std::move(declared)) {}

  Builder& b;

  const Operator& op() const { return op_; }
  size_t argument_count() const { return arguments_.size(); }
  const Argument& argument(size_t i) const;  // An index past the last argument gives None.
  bool IsNone(size_t i) const { return argument(i).kind == Argument::Kind::kNone; }

  Value* Tensor(size_t i);
  Value* OptionalTensor(size_t i) { return IsNone(i) ? nullptr : Tensor(i); }
  Values Tensors(size_t i);  // A None in the list becomes null.
  Value* Number(size_t i);   // Returns a value of rank 0 and dtype i64, f64 or bool.
  Dim GetDim(size_t i);
  Dims GetDims(size_t i);
  // The accessors from Int to ScalarType fail the builder if the argument is known only at run time.
  int64_t Int(size_t i);
  std::vector<int64_t> Ints(size_t i);
  double Double(size_t i);
  std::vector<double> Doubles(size_t i);
  bool Bool(size_t i) { return Int(i) != 0; }
  std::string String(size_t i);
  DType ScalarType(size_t i);
  // Returns argument i as a non-negative axis of `x`.
  int64_t Axis(size_t i, const Value* x) { return NormalizeAxis(b, Int(i), x->type.rank); }

  // The file declares a type for each result, which is often the only source of its dtype. The declared sizes are the
  // best estimate of a size that depends on data. The importer checks the results against these types and raises their
  // bounds to match.
  size_t declared_count() const { return declared_.size(); }
  const TensorType& declared(size_t i = 0);

  // Appends the next result. Null stands for one that is not computed, and that nothing may read.
  void Return(Value* result) { results_.push_back(result); }
  // Records that the operator writes to tensor argument i, which holds `contents` from then on.
  void Mutate(size_t i, Value* contents) { mutations_.emplace_back(i, contents); }

  const Values& results() const { return results_; }
  const std::vector<std::pair<size_t, Value*>>& mutations() const { return mutations_; }

 private:
  Value* Expect(const Argument& given, Argument::Kind kind, size_t i, const char* wanted);
  const std::vector<Argument>& Items(size_t i);
  Dim ToDim(const Argument& given, size_t i);
  Estimate Known(const Argument& given, size_t i);

  const Operator& op_;
  std::vector<Argument> arguments_;
  std::vector<TensorType> declared_;
  Values results_;
  std::vector<std::pair<size_t, Value*>> mutations_;
};

struct Operator {
  enum class Form : uint8_t {
    kOut,      // The operator returns new tensors.
    kInPlace,  // The only result is the new contents of argument 0.
    kNumber,   // The operator returns one number, for which the file declares no type.
  };

  const char* name;  // The full name, such as "aten::add.out". It has no dot if the overload has no name.
  void (*lower)(OpCall&);
  Form form = Form::kOut;
  const void* context = nullptr;
};

using OperatorTable = Span<const Operator>;

// Converts PyTorch's ScalarType number to a DType. Returns kNone for an unsupported type.
DType DTypeOfScalarType(int64_t scalar_type);

}  // namespace preheat
