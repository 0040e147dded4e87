// Imports the payload of an XNNPACK delegate call as ordinary nodes of the graph.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat {

struct DelegateCall {
  Bytes payload;                  // These bytes must outlive the graph.
  std::vector<TensorType> types;  // The type that the program declares for each argument, with its dim order.
  // `read` and `write` exchange arguments in their logical shapes, whatever their dim order. On an error, `read` fails
  // the builder and still returns a value.
  std::function<Value*(size_t argument)> read;
  std::function<void(size_t argument, Value* result)> write;
  std::function<Expected<Bytes>(std::string_view key)> find_data;
};

// Returns the positions of the call's arguments that the payload writes.
Expected<std::vector<size_t>> XnnpackOutputs(Bytes payload, size_t argument_count);

void LowerXnnpack(Builder& b, const DelegateCall& call);

}  // namespace preheat
