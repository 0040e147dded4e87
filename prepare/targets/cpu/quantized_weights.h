#pragma once

#include <optional>

#include "kernels/cpu/gemm/layout_attributes.h"
#include "prepare/graph/builder.h"

namespace preheat {

// A float weight that is views(dequantize(integers, scales)) of constants, with no zero point, and with scales that
// follow its output channels and perhaps groups within them.
class QuantizedWeights {
 public:
  // The channels are along this axis of `weight`, and all other axes make up K.
  static std::optional<QuantizedWeights> Match(const Value& weight, int channel_axis);

  const WeightFormat& format() const { return format_; }

  // Adds their pack_dynamic node. The bias may be null.
  Value* Pack(Builder& b, const QuantizedWeightAttributes& packed, Value* bias) const;

 private:
  const Node* dequantize_ = nullptr;
  std::vector<const Node*> views_;  // In the order in which they apply to the dequantize.
  int channel_axis_ = 0;
  bool in_rows_ = false;  // The integers are packed or grouped, and are used as they lie: a row for each channel.
  WeightFormat format_{};
};

}  // namespace preheat
