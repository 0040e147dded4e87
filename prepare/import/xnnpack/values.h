// The values of an XNNPACK graph: where each comes from, and how its stored numbers stand for real ones.
#pragma once

#include <unordered_map>
#include <vector>

#include "prepare/import/quantization.h"
#include "prepare/import/xnnpack/delegate.h"
#include "prepare/import/xnnpack/payload.h"

namespace preheat {

inline constexpr uint32_t kNoXnnpackValue = 0xFFFFFFFF;

struct XnnpackValue {
  const xnn::Tensor* tensor = nullptr;
  const xnn::QuantizedTensor* quantized = nullptr;
  // Null until it is read or computed. A dynamically quantized value is kept as the floats that it stands for.
  Value* stored = nullptr;
  bool channels_last = false;  // It is sure to be the model's [N, C, H, W] tensor, held as [N, H, W, C].

  bool is_input() const { return (tensor->flags() & 1) != 0; }
  bool is_output() const { return (tensor->flags() & 2) != 0; }
};

// The payload's values in their order, with each one's argument checked.
Expected<std::vector<XnnpackValue>> ListValues(const XnnpackPayload& payload, size_t argument_count);

// Faults go to the builder, so that a node's lowering needs no checks of its own.
class XnnpackValues {
 public:
  XnnpackValues(Builder& builder, const XnnpackPayload& payload, const DelegateCall& call);

  // Null, with the builder failed, if there is no such value or the builder had failed before.
  XnnpackValue* Find(uint32_t id);
  // The sizes that the payload declares.
  std::vector<int64_t> Sizes(uint32_t id);

  // The float type in which a node computes this result.
  DType WorkingType(uint32_t result, uint32_t first_operand);
  // Whether the numbers of one value can be moved into the other as they are.
  bool SameEncoding(uint32_t first, uint32_t second);

  Value* Stored(uint32_t id);
  Value* Real(uint32_t id, DType dtype);  // Dequantized or converted. Null for no value.
  void SetStored(uint32_t id, Value* stored);
  void SetReal(uint32_t id, Value* real);

  // Hands each output to the call.
  void WriteOutputs();

 private:
  Expected<Value*> AddConstant(DType dtype, const std::vector<int64_t>& sizes, Bytes bytes);
  Expected<Value*> LoadConstant(const XnnpackValue& value);
  Expected<Value*> LoadInput(XnnpackValue& value);
  Expected<Value*> Dequantized(const XnnpackValue& value, Value* stored, DType dtype);
  Value* RoundedPerToken(Value* real, int64_t token_rank);

  Builder& b_;
  const XnnpackPayload& payload_;
  const DelegateCall& call_;
  std::vector<XnnpackValue> values_;
  std::unordered_map<uint32_t, size_t> positions_;
};

}  // namespace preheat
