#include "prepare/import/pte/ports.h"

#include <algorithm>

namespace preheat::pte {
namespace {

void SetNumberType(Port& port, DType dtype) {
  port.kind = dtype == DType::kBool ? PortKind::kBool : IsFloat(dtype) ? PortKind::kDouble : PortKind::kInt;
  port.type = TensorType::Of(dtype == DType::kBool ? dtype : IsFloat(dtype) ? DType::kF64 : DType::kI64, {});
}

Port Describe(const Cell& cell, bool varies) {
  Port port;
  if (cell.is_tensor() && cell.type().IsValid()) {  // An invalid type means that the method was refused.
    port.kind = PortKind::kTensor;
    port.literal = false;
    port.type = cell.type();
  } else if (cell.is_number()) {
    const bool is_double = cell.kind == Cell::Kind::kDouble;
    SetNumberType(port, is_double ? DType::kF64 : cell.kind == Cell::Kind::kBool ? DType::kBool : DType::kI64);
    port.literal = !varies;
    port.integer = cell.integer;
    port.real = cell.real;
  } else if (cell.kind == Cell::Kind::kString) {
    port.kind = PortKind::kString;
    port.text = cell.text;
  }
  return port;
}

}  // namespace

void DescribePorts(const MethodCode& code, Method& method) {
  // Export bakes a fixed number into the graph as a separate literal, and leaves its input unread. So a number input
  // that is read, or is passed on as an output, may vary between calls.
  const std::set<int> outputs(code.outputs.begin(), code.outputs.end());
  for (const int index : code.inputs) {
    method.inputs.push_back(Describe(code.cells[index], code.cells[index].read || outputs.count(index) > 0));
  }
  method.outputs.reserve(code.outputs.size());
  for (const int index : code.outputs) {
    method.outputs.push_back(Describe(code.cells[index], code.cells[index].written || code.cells[index].is_input));
  }
}

void RefinePort(Port& port, const TensorType& computed) {
  if (port.kind != PortKind::kTensor) return SetNumberType(port, computed.dtype);
  port.type.dynamism = std::max(port.type.dynamism, computed.dynamism);
  std::copy(computed.shape().begin(), computed.shape().end(), port.type.sizes);
}

}  // namespace preheat::pte
