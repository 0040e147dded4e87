#include "prepare/import/operators/op_call.h"

namespace preheat {

const Argument& OpCall::argument(size_t i) const {
  static const Argument kNone;
  return i < arguments_.size() ? arguments_[i] : kNone;
}

Value* OpCall::Expect(const Argument& given, Argument::Kind kind, size_t i, const char* wanted) {
  return given.kind == kind ? given.value : b.Fail(BadModel("argument {} must be {}", i, wanted));
}

const std::vector<Argument>& OpCall::Items(size_t i) {
  Expect(argument(i), Argument::Kind::kList, i, "a list");
  return argument(i).items;
}

Dim OpCall::ToDim(const Argument& given, size_t i) {
  Value* scalar = Expect(given, Argument::Kind::kNumber, i, "an integer");
  if (IsFloat(scalar->type.dtype)) b.Fail(BadModel("argument {} must be an integer", i));
  return b.ok() ? Dim::Of(Cast(b, scalar, DType::kI64)) : Dim(1);
}

Estimate OpCall::Known(const Argument& given, size_t i) {
  const Value* scalar = Expect(given, Argument::Kind::kNumber, i, "a number");
  if (scalar->estimate && scalar->estimate->exact) return *scalar->estimate;
  b.Fail(Unsupported("argument {} is computed at run time, but must be known when preparing", i));
  return {1, 1, true};
}

Value* OpCall::Tensor(size_t i) { return Expect(argument(i), Argument::Kind::kTensor, i, "a tensor"); }

Values OpCall::Tensors(size_t i) {
  Values tensors;
  for (const Argument& item : Items(i)) {
    const bool none = item.kind == Argument::Kind::kNone;
    tensors.push_back(none ? nullptr : Expect(item, Argument::Kind::kTensor, i, "a list of tensors"));
  }
  return tensors;
}

Value* OpCall::Number(size_t i) { return Expect(argument(i), Argument::Kind::kNumber, i, "a number"); }

Dim OpCall::GetDim(size_t i) { return ToDim(argument(i), i); }

Dims OpCall::GetDims(size_t i) {
  Dims dims;
  for (const Argument& item : Items(i)) dims.push_back(ToDim(item, i));
  return dims;
}

int64_t OpCall::Int(size_t i) { return Known(argument(i), i).integer; }

std::vector<int64_t> OpCall::Ints(size_t i) {
  std::vector<int64_t> numbers;
  for (const Argument& item : Items(i)) numbers.push_back(Known(item, i).integer);
  return numbers;
}

double OpCall::Double(size_t i) { return Known(argument(i), i).real; }

std::vector<double> OpCall::Doubles(size_t i) {
  std::vector<double> numbers;
  for (const Argument& item : Items(i)) numbers.push_back(Known(item, i).real);
  return numbers;
}

std::string OpCall::String(size_t i) {
  Expect(argument(i), Argument::Kind::kString, i, "a string");
  return argument(i).text;
}

DType OpCall::ScalarType(size_t i) {
  const DType dtype = DTypeOfScalarType(Int(i));
  return dtype != DType::kNone ? dtype : b.Fail(Unsupported("scalar type {} is not supported", Int(i)))->type.dtype;
}

const TensorType& OpCall::declared(size_t i) {
  return i < declared_.size() ? declared_[i] : b.Fail(BadModel("result {} is missing", i))->type;
}

DType DTypeOfScalarType(int64_t scalar_type) {
  constexpr std::pair<int64_t, DType> kTypes[] = {
      {0, DType::kU8},    {1, DType::kI8},    {2, DType::kI16},  {3, DType::kI32},  {4, DType::kI64},
      {5, DType::kF16},   {6, DType::kF32},   {7, DType::kF64},  {8, DType::kC32},  {9, DType::kC64},
      {10, DType::kC128}, {11, DType::kBool}, {12, DType::kI8},  {13, DType::kU8},  {14, DType::kI32},
      {15, DType::kBF16}, {27, DType::kU16},  {28, DType::kU32}, {29, DType::kU64},
  };
  for (const auto& [number, dtype] : kTypes) {
    if (number == scalar_type) return dtype;
  }
  return DType::kNone;
}

}  // namespace preheat
