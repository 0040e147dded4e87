#include "prepare/import/pte/cell_access.h"

#include "prepare/graph/infer.h"

namespace preheat::pte {

Value* ReshapeLike(Builder& b, Value* x, Value* like) { return Reshape(b, x, ShapeOf(b, like)); }

Value* ReshapeTo(Builder& b, Value* x, const TensorType& type) {
  return Reshape(b, x, Dims(type.shape().begin(), type.shape().end()));
}

Value* CellAccess::Unwritten(int index) {
  return b_.Fail(BadModel("value {} is read where nothing has written it", index));
}

Value* CellAccess::Declared(Value* value, const TensorType& type) {
  Error error = b_.ok() ? Declare(*value, type) : Error();
  return error.ok() ? value : b_.Fail(std::move(error));
}

Value* CellAccess::ReadNumber(int index) {
  const Cell& cell = cells_[index];
  if (Value* computed = variables.Peek(index)) return computed;
  if (cell.written) return Unwritten(index);
  if (cell.kind == Cell::Kind::kDouble) return b_.Real(cell.real, DType::kF64);
  return b_.Integer(cell.integer, cell.kind == Cell::Kind::kBool ? DType::kBool : DType::kI64);
}

Value* CellAccess::Constant(int index) {
  const Cell& cell = cells_[index];
  if (constants_[index] != nullptr) return constants_[index];
  const Expected<Bytes> bytes = cell.type().ElementCount() > 0 ? data_.Contents(*cell.tensor, cell.type()) : Bytes();
  if (!bytes.ok()) return b_.Fail(bytes.error());
  TensorType type = cell.type();
  type.dynamism = Dynamism::kStatic;
  return constants_[index] = data_.AddWeight(b_.graph(), type, *bytes, cell.text);
}

Value* CellAccess::ReadOwner(int index) {
  if (Value* value = variables.Get(index)) return value;
  const bool has_contents = cells_[index].is_constant() || cells_[index].type().ElementCount() == 0;
  return has_contents ? Constant(index) : Unwritten(index);
}

Value* CellAccess::Read(int index) {
  const Cell& cell = cells_[index];
  if (cell.is_number()) return ReadNumber(index);
  if (!cell.is_tensor()) return b_.Fail(BadModel("value {} must be a tensor or a number", index));
  const int owner = owners_[index];
  if (owner == index) return ReadOwner(index);
  if (Value* view = variables.Peek(index)) {
    // In a loop, an update further on in the body comes before the next iteration's read.
    if (!updated_[owner] && !variables.InLoop()) return view;
    return Declared(ReshapeLike(b_, ReadOwner(owner), view), view->type);
  }
  Value* contents = ReadOwner(owner);
  return cell.type().is_static() ? Declared(ReshapeTo(b_, contents, cell.type()), cell.type()) : contents;
}

Argument CellAccess::ReadArgument(int index) {
  if (index == kNoCell) return {};
  const Cell& cell = cells_[index];
  if (cell.kind == Cell::Kind::kNone) return {};
  if (cell.is_tensor()) {
    Argument tensor = Argument::Tensor(Read(index));
    tensor.dim_order.assign(cell.type().dim_order, cell.type().dim_order + cell.type().rank);
    return tensor;
  }
  if (cell.is_number()) return Argument::Number(Read(index));
  if (cell.kind == Cell::Kind::kString) return Argument::String(std::string(cell.text));
  std::vector<Argument> items;
  for (const int item : cell.items) items.push_back(ReadArgument(item));
  for (const double number : cell.numbers) {
    items.push_back(Argument::Number(b_.Real(number, cell.kind == Cell::Kind::kBoolList ? DType::kBool : DType::kF64)));
  }
  return Argument::List(std::move(items));
}

void CellAccess::Define(int index, Value* value) {
  const Cell& cell = cells_[index];
  const bool holds_something = variables.Peek(index) != nullptr;
  if (cell.is_number() && holds_something) {
    b_.Fail(Unsupported("the number in value {} is written twice", index));
  } else if (cell.is_tensor() && (holds_something || owners_[index] != index || cell.is_constant())) {
    Update(index, value);
  } else {
    variables.Set(index, value);
  }
}

void CellAccess::DefineAsDeclared(int index, Value* value) {
  Define(index, cells_[index].is_tensor() ? Declared(value, cells_[index].type()) : value);
}

void CellAccess::DefineView(int index, Value* view) {
  if (owners_[index] != index) variables.Set(index, Declared(view, cells_[index].type()));
}

void CellAccess::Update(int index, Value* contents) {
  const int owner = owners_[index];
  if (cells_[owner].is_constant() && cells_[owner].type().ElementCount() > 0) {
    b_.Fail(BadModel("it writes to value {}, which is a constant", owner));
    return;
  }
  Value* old = ReadOwner(owner);
  if (owner != index) contents = ReshapeLike(b_, contents, old);
  variables.Set(owner, Declared(contents, old->type));
  updated_[owner] = true;
}

}  // namespace preheat::pte
