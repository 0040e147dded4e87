// Lifts the payload of an XNNPACK delegate call into the graph, so that it becomes ordinary nodes.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat {

struct DelegateCall {
  Bytes payload;                  // Outlives the graph.
  std::vector<TensorType> types;  // Of each argument as the program declares it, dim order included.
  // Arguments are logical tensors, whatever their dim order. `read` fails the builder rather than give null.
  std::function<Value*(size_t argument)> read;
  std::function<void(size_t argument, Value* result)> write;
  std::function<Expected<Bytes>(std::string_view key)> find_data;
};

// The positions, among the call's arguments, of those that the payload writes.
Expected<std::vector<size_t>> XnnpackOutputs(Bytes payload, size_t argument_count);

void LowerXnnpack(Builder& b, const DelegateCall& call);

}  // namespace preheat
