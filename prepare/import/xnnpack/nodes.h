#pragma once

#include "prepare/import/xnnpack/values.h"

namespace preheat {

// Adds the primitives that one node of an XNNPACK graph stands for, and sets its results.
void LowerXnnpackNode(Builder& b, XnnpackValues& values, const xnn::Node& node);

}  // namespace preheat
