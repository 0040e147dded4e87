#include "prepare/import/eager/operators/packed_sequences.h"

#include <cstring>

#include "kernels/portable/concat.h"
#include "prepare/graph/infer.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/movement.h"

namespace preheat::eager {
namespace {

// Every sequence takes part in the first step, so the first batch size is a constant, which KnownFirstSize finds.
Datum LowerPack(CompositeCall& call) {
  Builder& b = call.b;
  Value* x = call.TensorFrom("batch_first ? transpose(input, 0, 1) : input");
  const Datum parts = call.Evaluate(
      "n = to(lengths, int64);"
      "n = checked(n, logical_and(n > 0, n <= size(x, 0)), 'a length must be between 1 and the number of steps');"
      "n = checked(n, diff(n) <= 0, 'the lengths must be in descending order');"
      "active = unsqueeze(arange(size(x, 0)), 1) < n; later = slice(sum.dim_IntList(active, [1]), 0, 1);"
      "[index(x, [active]), masked_select(later, later > 0)]",
      {{"x", Datum::Tensor(x)}});
  const Dim batch = SizeOf(b, x, 1);
  const int64_t one[] = {1};
  Value* first = batch.known() ? b.graph().AddLiteral(TensorType::Of(DType::kI64, one), &batch.estimate)
                               : Unsqueeze(b, batch.value, 0);
  return Datum::List({call.Item(parts, 0), Datum::Tensor(Concat(b, {first, call.TensorIn(call.Item(parts, 1))}, 0))});
}

Datum LowerPad(CompositeCall& call) {
  Builder& b = call.b;
  Value* data = TensorOfRank(call, 0, 1, kMaxRank - 1);
  Value* batch_sizes = TensorOfRank(call, 1, 1, 1);
  Dim steps = call.GetDim(4);
  if (!steps.known() || steps.estimate <= 0) steps = Compute(b, BinaryOp::kMaximum, steps, SizeOf(b, batch_sizes, 0));
  if (!b.ok()) return call.Fail({});
  const std::optional<int64_t> known = KnownFirstSize(batch_sizes);
  // No step has more rows than all steps together.
  Dim batch = known ? Dim(*known) : Dim::Of(Select(b, batch_sizes, 0, 0));
  if (!batch.known()) batch.estimate = data->type.sizes[0];
  if (!steps.known() && !steps.value->estimate) steps.estimate = batch_sizes->type.sizes[0];
  const PaddedSequences padded(call, data, batch_sizes, steps, batch);
  return call.Evaluate(
      "y = masked_fill(rows, reshape(logical_not(active), size(active) + repeated(1, rank(data) - 1)), padding_value);"
      "[batch_first ? transpose(y, 0, 1) : y, sum.dim_IntList(active, [0])]",
      {{"rows", Datum::Tensor(padded.rows)}, {"active", Datum::Tensor(padded.is_active)}});
}

constexpr Definition kDefinitions[] = {
    {"_pack_padded_sequence(input, lengths, batch_first) -> 2", LowerPack},
    {"_pad_packed_sequence(data, batch_sizes, batch_first, padding_value, total_length) -> 2", LowerPad},
};

}  // namespace

std::optional<int64_t> KnownFirstSize(const Value* batch_sizes) {
  const Node* concat = Producer(batch_sizes, kConcat);
  if (concat == nullptr || batch_sizes->type.is_static() || batch_sizes->type.rank != 1) return std::nullopt;
  const Value& first = *concat->input(0);
  if (first.slot == nullptr || first.type.dtype != DType::kI64 || first.type.sizes[0] == 0) return std::nullopt;
  int64_t size = 0;
  std::memcpy(&size, first.slot->bytes.data(), sizeof(size));
  return size;
}

PaddedSequences::PaddedSequences(CompositeCall& call, Value* data, Value* batch_sizes, const Dim& steps,
                                 const Dim& batch) {
  Builder& b = call.b;
  const Datum parts = call.Evaluate(
      "sizes = unsqueeze(slice_scatter(zeros, batch_sizes), 1); active = places < sizes;"
      "[(cumsum(sizes, 0) - sizes + places) * active, active]",
      {{"batch_sizes", Datum::Tensor(batch_sizes)},
       {"zeros", Datum::Tensor(Broadcast(b, b.Integer(0), {steps}))},
       {"places", Datum::Tensor(Iota(b, 0, batch))}});
  rows = Take(b, data, 0, call.TensorIn(call.Item(parts, 0)));
  is_active = call.TensorIn(call.Item(parts, 1));
  for (Value* part : b.ok() && steps.known() && batch.known() ? Values{rows, is_active} : Values()) {
    if (Error error = Declare(*part, TensorType::Of(part->type.dtype, part->type.shape())); !error.ok()) {
      b.Fail(std::move(error));
    }
  }
}

Definitions PackedSequenceDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
