#include "prepare/import/operators/movement.h"

#include <algorithm>

#include "kernels/portable/gather.h"
#include "kernels/portable/positions.h"
#include "prepare/graph/infer.h"

namespace preheat {

Value* BoundedLike(OpCall& op, Value* step, size_t result) {
  TensorType declared = op.declared(result);
  if (!op.b.ok() || step->type.is_static()) return step;
  declared.dtype = step->type.dtype;
  Error error = Declare(*step, declared);
  return error.ok() ? step : op.b.Fail(std::move(error));
}

Values RequiredTensors(OpCall& op, size_t i) {
  Values tensors = op.Tensors(i);
  if (!tensors.empty() && std::count(tensors.begin(), tensors.end(), nullptr) == 0) return tensors;
  return {op.b.Fail(BadModel("argument {} must be a list of one or more tensors", i))};
}

Value* Iota(Builder& b, const Dim& start, const Dim& stop, const Dim& step) {
  Dynamic<IotaAttributes> iota;
  iota.Set(iota.start, start);
  iota.Set(iota.stop, stop);
  iota.Set(iota.step, step);
  return b.Add(kIota, {}, iota);
}

Value* Flatten(Builder& b, Value* x) {
  if (x->type.rank == 1) return x;
  return Reshape(b, x, {x->type.is_static() ? x->type.ElementCount() : -1});
}

Value* Take(Builder& b, Value* x, int64_t axis, Value* index) {
  return b.Add(kGather, {x, index}, Indexing{axis, 0, 0});
}

Dim FromStart(Builder& b, const Dim& position, const Dim& size) {
  if (position.known()) return position.estimate < 0 ? Compute(b, BinaryOp::kAdd, position, size) : position;
  Value* negative = Binary(b, BinaryOp::kLess, position.value, b.Integer(0));
  return Dim::Of(Where(b, negative, b.Scalar(Compute(b, BinaryOp::kAdd, position, size)), position.value));
}

}  // namespace preheat
