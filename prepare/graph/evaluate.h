// Computes lazy constants one at a time, so that the memory needed is that of the largest weight, not of the model.
#pragma once

#include <memory>

#include "kernels/common/local_tensor.h"
#include "prepare/graph/graph.h"

namespace preheat {

// A constant's elements, with any strides. They lie in a slot, or in memory that this keeps alive.
struct Evaluated {
  LocalTensor tensor;
  std::shared_ptr<void> storage;
};

Expected<Evaluated> Evaluate(const Value& constant);

// Writes a constant into `destination`, which has its dtype and shape, and is aligned.
Error EvaluateInto(const Value& constant, const Tensor& destination);

// Whether a node of constants can be evaluated in few steps. An input that is used twice counts twice.
bool IsShallow(const Node& node);

}  // namespace preheat
