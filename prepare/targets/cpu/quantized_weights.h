#pragma once

#include <optional>

#include "kernels/cpu/gemm/layout_attributes.h"
#include "prepare/graph/builder.h"

namespace preheat {

// A float weight that is views(dequantize(integers, scales, zero_points)) of constants, with scales and zero points
// that follow its output channels and perhaps groups within them.
//
// Packed weights have no zero point. So the weight is taken as packed + offset, with one offset for each group. The
// offsets add their product with the sums of the input's groups to the result, which is a small matmul of floats.
class QuantizedWeights {
 public:
  // The channels are along this axis of `weight`, and all other axes make up K.
  static std::optional<QuantizedWeights> Match(const Value& weight, int channel_axis);

  const WeightFormat& format() const { return format_; }
  bool has_offsets() const { return has_offsets_; }

  // Adds their pack_dynamic node. The bias may be null.
  Value* Pack(Builder& b, const QuantizedWeightAttributes& packed, Value* bias) const;
  // Returns the offsets as a constant f32[groups, N].
  Value* Offsets(Builder& b) const;

 private:
  bool ChooseBits();
  Value* Integers(Builder& b) const;
  Value* ByChannel(Builder& b, Value* parameter) const;

  const Node* dequantize_ = nullptr;
  std::vector<const Node*> views_;  // In the order in which they apply to the dequantize.
  int channel_axis_ = 0;
  bool in_rows_ = false;  // The integers are packed or grouped, and are used as they lie: a row for each channel.
  int64_t shift_ = 0;     // What is taken from each integer before it is packed.
  bool has_offsets_ = false;
  WeightFormat format_{};
};

}  // namespace preheat
