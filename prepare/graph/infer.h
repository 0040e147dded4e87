// Derives the types of a node's results from those of its inputs.
#pragma once

#include <vector>

#include "kernels/common/local_tensor.h"
#include "prepare/graph/graph.h"
#include "support/primitive.h"

namespace preheat {

// A node as its kernel's rules see it while preparing: row-major operands at their bounds, without data.
class NodeCall {
 public:
  explicit NodeCall(const Node& node);
  NodeCall(const NodeCall&) = delete;
  NodeCall& operator=(const NodeCall&) = delete;

  Call call;

 private:
  std::vector<LocalTensor> layouts_;
  std::vector<Tensor> tensors_;
};

// Gives a node its outputs, or updates the types of those that it has and that are not pinned. The regions of a cond or
// a loop must be complete.
Error Infer(Graph& graph, Node& node);

// Whether a node's kernel is this primitive, or an optimized kernel that has replaced it.
inline bool RunsAs(const Node& node, const Kernel& primitive) { return &PrimitiveOf(*node.kernel) == &primitive; }

// Whether `kernel` can replace the node's own, because its shape rule passes on the same operands and attributes.
bool Accepts(const Kernel& kernel, const Node& node);

// Merges what a file says of a value's type with what the shape rules found. A static type must be as declared. A
// dynamic one takes the larger bounds, or becomes static if the file says so, which is then checked while running.
Error Declare(Value& value, const TensorType& declared);

}  // namespace preheat
