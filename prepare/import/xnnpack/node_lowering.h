// The handling of operands and results that is common to all kinds of XNNPACK node.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "prepare/graph/ops.h"
#include "prepare/import/xnnpack/values.h"

namespace preheat {

// Lowers one node. `Table` is the FlatBuffers table of the node's kind.
template <typename Table>
class NodeLowering {
 public:
  NodeLowering(Builder& builder, XnnpackValues& graph_values, const xnn::Node& node, uint32_t known_flags)
      : b(builder), values(graph_values), op(*static_cast<const Table*>(node.operation())), bounds_(node.bounds()) {
    const uint32_t unknown = op.flags() & ~(known_flags | kHarmlessFlags);
    if (unknown != 0) b.Fail(Unsupported("flags {} are not supported", unknown));
  }

  // Returns an operand as real numbers. The first operand that is read decides the float type in which the node
  // computes.
  Value* Read(uint32_t id) {
    if (dtype_ == DType::kNone) dtype_ = values.WorkingType(op.output(), id);
    return Noted(id, id == kNoXnnpackValue ? b.Fail(BadModel("an operand is missing")) : values.Real(id, dtype_));
  }
  Value* ReadOptional(uint32_t id) { return id == kNoXnnpackValue ? nullptr : Read(id); }

  void Write(Value* real) {
    values.SetReal(op.output(), Clamped(real));
    MarkResult(channels_last);
  }
  void MarkResult(bool is_channels_last) {
    if (XnnpackValue* result = values.Find(op.output())) result->channels_last = is_channels_last;
  }

  // Lowers a node that only moves elements. It skips dequantizing if the inputs and the output are all quantized alike.
  template <typename Rearrange>
  void Move(const std::vector<uint32_t>& inputs, const Rearrange& rearrange) {
    const auto alike = [&](uint32_t id) { return values.SameEncoding(id, op.output()); };
    const bool as_stored = bounds_ == nullptr && std::all_of(inputs.begin(), inputs.end(), alike);
    Values operands;
    for (const uint32_t id : inputs) operands.push_back(as_stored ? Noted(id, values.Stored(id)) : Read(id));
    if (!as_stored) return Write(rearrange(operands));
    values.SetStored(op.output(), rearrange(operands));
    MarkResult(channels_last);
  }

  Builder& b;
  XnnpackValues& values;
  const Table& op;
  bool channels_last = false;  // Holds for the result. It is set by any operand for which it holds.

 private:
  // XNNPACK's keep-dims flag, which the result's rank already shows, and a packing hint.
  static constexpr uint32_t kHarmlessFlags = 0x40 | 0x100;

  Value* Noted(uint32_t id, Value* operand) {
    const XnnpackValue* value = values.Find(id);
    channels_last = channels_last || (value != nullptr && value->channels_last);
    return operand;
  }

  Value* Clamped(Value* real) {
    if (bounds_ == nullptr || (bounds_->min() == -INFINITY && bounds_->max() == INFINITY)) return real;
    return Unary(b, UnaryOp::kClamp, real, bounds_->min(), bounds_->max());
  }

  const xnn::Bounds* bounds_;
  DType dtype_ = DType::kNone;
};

// Converts to the NodeLowering of whichever table a function asks for.
struct AnyNode {
  template <typename Table>
  operator NodeLowering<Table>() const {  // NOLINT(google-explicit-constructor)
    return {b, values, node, known_flags};
  }
  AnyNode WithKnownFlags(uint32_t flags) const { return {b, values, node, flags}; }

  Builder& b;
  XnnpackValues& values;
  const xnn::Node& node;
  uint32_t known_flags = 0;
};

}  // namespace preheat
