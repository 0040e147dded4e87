#pragma once

#include <optional>
#include <vector>

#include "kernels/portable/quantized_conv.h"
#include "prepare/graph/evaluate.h"

namespace preheat {

// For each channel of a tensor, the number that it has at every position, if that is known. It is empty if none is.
using KnownChannels = std::vector<std::optional<double>>;

// Whether a window reaches beyond its input.
bool HasPadding(const Window& window);

// Reads the constant weights of an f32 conv or matmul, or of a quantized_conv. Weights that are a product of constants,
// such as a mask or a folded batch norm, are read without being computed, so looking for a nonzero one costs little.
class LayerWeights {
 public:
  // Whether `node` is such a layer, with one group or with one filter for each channel, and without a residual.
  static bool Suit(const Node& node);
  // Returns nothing if the weights cannot be read, or only at great cost. The node must suit.
  static std::optional<LayerWeights> Of(const Node& node);

  static bool IsDepthwise(const Node& node);
  // The axes of the weight that count the filters, and the input channels.
  static int FilterAxis(const Node& node);
  static int ChannelAxis(const Node& node);

  // Whether a filter has a weight other than zero for an input channel. A depthwise filter has only channel 0.
  bool Reads(int64_t filter, int64_t channel) const;
  // Whether an input channel that is `number` everywhere adds the same to every result, although padding may differ.
  bool CanFold(double number) const { return !is_padded_ || number == zero_; }
  // Returns what such a channel adds to a filter's sums.
  double Contribution(int64_t filter, int64_t channel, double number) const;

  // Finds the filters whose results are the same number everywhere, as long as the input is finite.
  KnownChannels KnownResults(const KnownChannels& input) const;

 private:
  explicit LayerWeights(const Node& node);
  bool AddFactors(const Value& weight);
  double Weight(int64_t filter, int64_t tap, int64_t channel) const;
  std::optional<double> KnownSum(int64_t filter, const KnownChannels& input) const;

  const Node* node_;
  QuantizedConvAttributes attributes_;  // Also for a float layer, which has only some of them.
  double zero_;
  bool is_padded_;
  int64_t taps_;
  std::vector<Evaluated> factors_;  // Each has the shape of the weight.
};

}  // namespace preheat
