// Computes lazy constants, one at a time, so that memory follows the largest weight and not the model.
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

// Whether a constant is worth leaving lazy: evaluating it takes few steps, shared parts counted each time.
bool IsShallow(const Node& node);

}  // namespace preheat
