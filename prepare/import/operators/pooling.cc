#include "kernels/portable/pool.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

using Pool = Dynamic<PoolAttributes>;

void SetEach(Pool& pool, int64_t* fields, const Dims& items) {
  for (size_t axis = 0; axis < items.size(); ++axis) pool.Set(fields[axis], items[axis]);
}

// Reads a sliding window from the arguments (input, kernel_size, stride, padding, ...). An empty stride means the
// kernel size.
Pool Sliding(OpCall& call, PoolOp op, int spatial_rank) {
  Pool pool;
  pool.op = op;
  SetEach(pool, pool.size, SpatialDims(call, 1, spatial_rank));
  SetEach(pool, pool.window.stride, SpatialDims(call, call.argument(2).items.empty() ? 1 : 2, spatial_rank));
  SetEach(pool, pool.window.dilation, Dims(spatial_rank, 1));
  const Dims padding = SpatialDims(call, 3, spatial_rank);
  SetEach(pool, pool.window.pad_before, padding);
  SetEach(pool, pool.window.pad_after, padding);
  return pool;
}

// Adds the pool's results. A max pool's values and indices come from separate nodes, so unused indices cost nothing.
void ReturnPooled(OpCall& call, Pool pool, int spatial_rank) {
  Builder& b = call.b;
  Value* x = TensorOfRank(call, 0, spatial_rank + 1, spatial_rank + 2);
  const bool batched = x->type.rank == spatial_rank + 2;
  x = ChannelsLast(b, RaiseRank(b, x, spatial_rank + 2));
  const auto restore = [&](Value* y) { return batched ? ChannelsFirst(b, y) : Select(b, ChannelsFirst(b, y), 0, 0); };
  call.Return(restore(b.Add(kPool, {x}, pool)));
  if (pool.op != PoolOp::kMaximum) return;
  pool.with_indices = 1;
  ReturnAuxiliary(call, restore(b.AddAll(kPool, {x}, pool)[1]));
}

// The arguments are (input, kernel_size, stride, padding, dilation, ceil_mode).
template <int kSpatialRank>
void LowerMaxPool(OpCall& call) {
  Pool pool = Sliding(call, PoolOp::kMaximum, kSpatialRank);
  SetEach(pool, pool.window.dilation, SpatialDims(call, 4, kSpatialRank));
  pool.ceil_mode = call.Bool(5);
  ReturnPooled(call, pool, kSpatialRank);
}

// The arguments are (input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override?).
template <int kSpatialRank>
void LowerAveragePool(OpCall& call) {
  Pool pool = Sliding(call, PoolOp::kAverage, kSpatialRank);
  pool.ceil_mode = call.Bool(4);
  pool.count_padding = call.Bool(5);
  if (!call.IsNone(6)) {
    pool.divisor = call.Int(6);
    if (pool.divisor == 0) call.b.Fail(BadModel("the divisor must not be zero"));
  }
  ReturnPooled(call, pool, kSpatialRank);
}

// The arguments are (input, output_size).
template <PoolOp kOp, int kSpatialRank>
void LowerAdaptivePool(OpCall& call) {
  Pool pool;
  pool.op = kOp;
  pool.adaptive = 1;
  SetEach(pool, pool.size, SpatialDims(call, 1, kSpatialRank));
  ReturnPooled(call, pool, kSpatialRank);
}

constexpr Operator kOperators[] = {
    {"aten::_adaptive_avg_pool2d.out", LowerAdaptivePool<PoolOp::kAverage, 2>},
    {"aten::_adaptive_avg_pool3d.out", LowerAdaptivePool<PoolOp::kAverage, 3>},
    {"aten::adaptive_avg_pool1d.out", LowerAdaptivePool<PoolOp::kAverage, 1>},
    {"aten::adaptive_avg_pool2d.out", LowerAdaptivePool<PoolOp::kAverage, 2>},
    {"aten::adaptive_avg_pool3d.out", LowerAdaptivePool<PoolOp::kAverage, 3>},
    {"aten::adaptive_max_pool2d.out", LowerAdaptivePool<PoolOp::kMaximum, 2>},
    {"aten::adaptive_max_pool3d.out", LowerAdaptivePool<PoolOp::kMaximum, 3>},
    {"aten::avg_pool1d.out", LowerAveragePool<1>},
    {"aten::avg_pool2d.out", LowerAveragePool<2>},
    {"aten::avg_pool3d.out", LowerAveragePool<3>},
    {"aten::max_pool2d_with_indices.out", LowerMaxPool<2>},
    {"aten::max_pool3d_with_indices.out", LowerMaxPool<3>},
};

}  // namespace

OperatorTable PoolingOperators() { return Selected<kOperators>(); }

}  // namespace preheat
