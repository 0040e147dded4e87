#include "prepare/import/operators/layers.h"

namespace preheat {

Value* TensorOfRank(OpCall& call, size_t i, int least, int most) {
  Value* tensor = call.Tensor(i);
  const int rank = tensor->type.rank;
  if (rank >= least && rank <= most) return tensor;
  const std::string wanted = least == most ? ToString(least) : Format("{} to {}", least, most);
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

void ReturnByProduct(OpCall& call, Value* result) {
  const TensorType& declared = call.declared(call.results().size());
  const bool unread = declared.ElementCount() == 0 && result->type.is_static() && result->type.ElementCount() != 0;
  call.Return(unread ? nullptr : Cast(call.b, result, declared.dtype));
}

}  // namespace preheat
