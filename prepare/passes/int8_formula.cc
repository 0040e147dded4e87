#include "prepare/passes/int8_formula.h"

#include <algorithm>
#include <numeric>

#include "kernels/portable/binary.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_elementwise.h"
#include "prepare/passes/int8_encoding.h"

namespace preheat {

Int8Formula::Int8Formula(Graph& graph, const Value* result) : graph_(graph) {
  is_valid_ = Visit(result) && x_ != nullptr && x_->type.rank == result->type.rank;
}

Value* Int8Formula::Tabulate(Builder& b) const {
  uint8_t bytes[kLookUpEntries];
  std::iota(bytes, bytes + kLookUpEntries, 0);
  const int64_t sizes[] = {kLookUpEntries};
  Value* all = graph_.AddLiteral(TensorType::Of(DType::kI8, sizes), bytes);
  std::map<const Value*, Value*> tables = scalars_;
  for (const Node* node : nodes_) {
    Values operands;
    if (node->Is(kDequantize)) {
      operands = EncodedOperands(b, all, *EncodingOf(graph_, *node));
    } else {
      for (const Value* input : node->inputs) operands.push_back(tables[input]);
    }
    tables[node->output()] = b.AddLike(*node, operands)[0];
  }
  return tables[nodes_.back()->output()];
}

bool Int8Formula::Visit(const Value* value) {  // NOLINT(misc-no-recursion)
  const Node* node = value->producer;
  if (std::find(nodes_.begin(), nodes_.end(), node) != nodes_.end()) return true;
  if (node == nullptr || value->type.dtype != DType::kF32 || --budget_ < 0) return false;
  if (const std::optional<Int8Source> source = SourceOf(graph_, value)) {
    if (x_ != nullptr && x_ != source->numbers) return false;
    x_ = source->numbers;
  } else if ((node->Is(kUnary) || node->Is(kBinary)) && node->dynamic_words.empty()) {
    for (Value* input : node->inputs) {
      const bool is_small = input->type.rank <= 1 && input->type.ElementCount() == 1;
      if (Value* scalar = is_small ? AsConstant(graph_, input) : nullptr) {
        scalars_[input] = scalar;
      } else if (!Visit(input)) {
        return false;
      }
    }
  } else {
    return false;
  }
  nodes_.push_back(node);
  return true;
}

}  // namespace preheat
