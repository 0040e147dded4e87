// A packed sequence holds a batch of sequences, of which the longest comes first, as rows of `data`. The rows of one
// step are adjacent, and `batch_sizes` says how many each step has. The lengths of both tensors depend on data.
#pragma once

#include <optional>

#include "prepare/import/eager/operators/composite_call.h"

namespace preheat::eager {

// Returns the first of the batch sizes if it is known while preparing, which it is for a sequence that the model has
// packed. Models give their recurrent states this size.
std::optional<int64_t> KnownFirstSize(const Value* batch_sizes);

// A packed sequence as [step, batch, ...]. A position past the end of its sequence holds an arbitrary row.
struct PaddedSequences {
  // Both tensors have static shapes if `steps` and `batch` are known.
  PaddedSequences(CompositeCall& call, Value* data, Value* batch_sizes, const Dim& steps, const Dim& batch);

  Value* rows;
  Value* is_active;  // A bool for each step of each sequence.
};

}  // namespace preheat::eager
