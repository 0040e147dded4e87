#include "prepare/import/operators/layers.h"

namespace preheat {

Value* TensorOfRank(OpCall& call, size_t i, int min_rank, int max_rank) {
  Value* tensor = call.Tensor(i);
  const int rank = tensor->type.rank;
  if (rank >= min_rank && rank <= max_rank) return tensor;
  const std::string wanted = min_rank == max_rank ? ToString(min_rank) : Format("{} to {}", min_rank, max_rank);
  return call.b.Fail(BadModel("argument {} must have rank {}, not {}", i, wanted, rank));
}

Dims SpatialDims(OpCall& call, size_t i, int spatial_rank) {
  Dims items = call.GetDims(i);
  if (items.size() != 1 && items.size() != static_cast<size_t>(spatial_rank)) {
    call.b.Fail(BadModel("argument {} has {} items for {} spatial axes", i, items.size(), spatial_rank));
  }
  items.resize(spatial_rank, items.empty() ? Dim(1) : Dim(items[0]));
  return items;
}

void ReturnAuxiliary(OpCall& call, Value* result) {
  const TensorType& declared = call.declared(call.results().size());
  const bool unread = declared.ElementCount() == 0 && result->type.is_static() && result->type.ElementCount() != 0;
  call.Return(unread ? nullptr : Cast(call.b, result, declared.dtype));
}

}  // namespace preheat
