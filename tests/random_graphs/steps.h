// A step adds a few nodes that read x, which has at least one element at its bounds, and gives their result.
#pragma once

#include <functional>
#include <vector>

#include "tests/random_graphs/writer.h"

namespace preheat::random_graphs {

struct Step {
  int weight;
  std::function<Item(Writer& w, const Item& x)> write;
};

using Steps = std::vector<Step>;

// Each of these lists is defined in the file of the same name.
Steps ArithmeticSteps();
Steps LanguageSteps();
Steps LayerSteps();
Steps MovementSteps();
Steps PatternSteps();
Steps QuantizedSteps();

// The helpers below build parts of layers. The quantized steps use them too.

// A channels-last float image with a known number of channels, often from a permute as an importer would add it.
Item Image(Writer& w, const Item& x, int spatial_rank = 0);
Item ChannelsFirst(Writer& w, const Item& image);
// `make_weight` gives a weight of this shape, whose first axis counts filters.
using WeightMaker = Item (*)(Writer& w, DType dtype, const Extents& shape);
Item Conv(Writer& w, const Item& image, WeightMaker make_weight);
Item Linear(Writer& w, const Item& x, WeightMaker make_weight);
Item Pool(Writer& w, const Item& image);
Item PadImage(Writer& w, const Item& image);
std::string AnyActivation(Writer& w);
// Adds several elementwise nodes, each of which reads the one before, and some also x.
Item Formula(Writer& w, const Item& x);

}  // namespace preheat::random_graphs
