#include "kernels/portable/indexing.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

Status OutOfRange(int64_t index, int64_t axis, int64_t size) {
  return Invalid("index {} is out of range for axis {}, of size {}", index, axis, size);
}

// Checks one index tensor, and adds index * stride to each of the offsets.
Status AddOffsets(const Tensor& index, const Tensor& x, int64_t axis, bool allow_negative, const Tensor& offsets) {
  const int64_t size = x.sizes[axis];
  const int64_t min_index = allow_negative ? -size : 0;
  Status status;
  const StridedWalk walk({&offsets, &index});
  walk.ForEachRun(0, walk.element_count(), kRunCapacity, [&](const int64_t* at, int64_t length) {
    int64_t run[kRunCapacity];
    LoadRun(index, at[1], walk.run_stride(1), length, run);
    int64_t* sums = offsets.as<int64_t>() + at[0];
    for (int64_t i = 0; i < length; ++i) {
      if (run[i] >= min_index && run[i] < size) {
        sums[i] += (run[i] < 0 ? run[i] + size : run[i]) * x.strides[axis];
      } else if (status.ok()) {
        status = OutOfRange(run[i], axis, size);
      }
    }
  });
  return status;
}

}  // namespace

Status CheckIndices(const Tensor& indices, int64_t size, bool allow_negative) {
  Status status;
  ForEachValue<int64_t>(indices, [&](int64_t index) {
    if ((index >= size || index < (allow_negative ? -size : 0)) && status.ok()) status = OutOfRange(index, 0, size);
  });
  return status;
}

Status Selection::BroadcastIndices(TensorType& type) const {
  type = TensorType::Of(DType::kI64, {});
  for (size_t i = first_index_; i < call_.inputs.size(); ++i) {
    const Tensor& index = call_.input(i);
    if (index.dtype != DType::kI64 && index.dtype != DType::kI32) return Invalid("indices must be int32 or int64");
    PREHEAT_TRY(BroadcastWith(call_, index.shape(), type));
  }
  return type.IsValid() ? Ok() : Invalid("the indices broadcast to far too many");
}

Status Selection::Infer(TensorType& type) const {
  const Tensor& x = call_.input(0);
  PREHEAT_TRY(CheckAxis(indexing_.axis, x.rank));
  PREHEAT_TRY(CheckAxis(indexing_.axis + index_count() - 1, x.rank));
  TensorType indices;
  PREHEAT_TRY(BroadcastIndices(indices));
  if (indexing_.per_element != 0) {
    if (index_count() != 1 || indices.rank != x.rank) return Invalid("one index tensor of rank {} is needed", x.rank);
    for (int axis = 0; axis < x.rank && !call_.sizes_are_bounds && indices.ElementCount() != 0; ++axis) {
      if (axis != indexing_.axis && indices.sizes[axis] > x.sizes[axis]) {
        return Invalid("axis {} of the indices has size {}, more than {}", axis, indices.sizes[axis], x.sizes[axis]);
      }
    }
    type = TensorType::Of(x.dtype, indices.shape());
    return Ok();
  }
  const int rank = x.rank - index_count() + indices.rank;
  if (rank > kMaxRank) return Failure(Code::kUnsupported, "rank {} is beyond the limit of {}", rank, kMaxRank);
  type = TensorType::Of(x.dtype, x.shape().subspan(0, indexing_.axis));
  type.rank = rank;
  int64_t* rest = std::copy_n(indices.sizes, indices.rank, type.sizes + indexing_.axis);
  std::copy(x.sizes + indexing_.axis + index_count(), x.sizes + x.rank, rest);
  return type.IsValid() ? Ok() : Invalid("the indices select far too many elements");
}

Scratch Selection::ScratchNeed() const {
  TensorType indices;
  return {BroadcastIndices(indices).ok() ? indices.ByteSize() : kTooLarge, 0};
}

Status Selection::Resolve(const Tensor& x, LocalTensor& base, LocalTensor& offsets) const {
  TensorType indices;
  PREHEAT_TRY(BroadcastIndices(indices));
  offsets = LocalTensor(indices, call_.shared_scratch);
  std::fill_n(offsets.as<int64_t>(), indices.ElementCount(), 0);
  for (int i = 0; i < index_count(); ++i) {
    PREHEAT_TRY(
        AddOffsets(call_.input(first_index_ + i), x, indexing_.axis + i, indexing_.allow_negative != 0, offsets));
  }
  Align(x, base, offsets);
  return Ok();
}

void Selection::Align(const Tensor& x, LocalTensor& base, LocalTensor& offsets) const {
  base = LocalTensor(x);
  if (indexing_.per_element != 0) {
    std::copy_n(offsets.sizes, offsets.rank, base.own_sizes);
    base.own_strides[indexing_.axis] = 0;
    return;
  }
  for (int i = 0; i < index_count(); ++i) base.Select(indexing_.axis, 0);
  for (int i = 0; i < offsets.rank; ++i) base.InsertAxis(indexing_.axis + i, offsets.sizes[i]);
  while (indexing_.axis + offsets.rank < base.rank) offsets.InsertAxis(offsets.rank);
}

}  // namespace preheat
