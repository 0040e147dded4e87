#include "kernels/portable/pad.h"

#include <algorithm>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/portable/block_copies.h"

namespace preheat {
namespace {

Status InferPad(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const auto pad = call.attributes<PadAttributes>();
  if (!InRange(pad.mode, PadMode::kReplicate)) return Invalid("there is no padding mode {}", pad.mode);
  if (pad.before.count != x.rank || pad.after.count != x.rank) {
    return Invalid("{} and {} amounts are given for a tensor of rank {}", pad.before.count, pad.after.count, x.rank);
  }
  PREHEAT_TRY(CheckBroadcastsTo(call, 1, x.dtype, {}));
  TensorType& type = results.Add(x.dtype, x.shape());
  for (int axis = 0; axis < x.rank; ++axis) {
    const int64_t before = pad.before.items[axis];
    const int64_t after = pad.after.items[axis];
    const int64_t size = x.sizes[axis];
    const auto [min_amount, max_amount] = std::minmax(before, after);
    if (min_amount < -kMaxBytes || max_amount > kMaxBytes)
      return Invalid("padding of {} and {} is far too large", before, after);
    type.sizes[axis] = std::max<int64_t>(size + before + after, 0);
    if (call.sizes_are_bounds) continue;
    if (size + before + after < 0) {
      return Invalid("padding of {} and {} crops more than axis {} has, which is {}", before, after, axis, size);
    }
    const bool lacks_source = pad.mode == PadMode::kReflect ? max_amount >= size : size == 0;
    if (pad.mode != PadMode::kConstant && max_amount > 0 && lacks_source) {
      return Invalid("axis {}, of size {}, is too short to supply a padding of {}", axis, size, max_amount);
    }
  }
  return Ok();
}

// A segment of one axis of the result that lies wholly before, inside or after the input.
struct Segment {
  int64_t length;
  int64_t source;  // The input position that its first element repeats.
  int64_t direction;
  bool outside;
};

Segment SegmentFrom(int64_t start, PadMode mode, int64_t before, int64_t in_size, int64_t out_size) {
  const int64_t position = start - before;
  const int64_t left = out_size - start;
  if (position >= 0 && position < in_size) return {std::min(left, in_size - position), position, 1, false};
  const int64_t length = position < 0 ? std::min(left, -position) : left;
  const int64_t edge = position < 0 ? 0 : in_size - 1;
  if (mode == PadMode::kReflect) return {length, 2 * edge - position, -1, true};
  return {length, mode == PadMode::kReplicate ? edge : 0, 0, true};
}

}  // namespace

// One segment on every axis makes a block of the result. Each block is filled by one strided copy.
Status PadWith(const Call& call, CopyFunction copy) {
  const Tensor& x = call.input(0);
  const Tensor& out = call.output();
  const auto pad = call.attributes<PadAttributes>();
  std::byte zero[ElementBytes(DType::kC128)] = {};
  const Tensor filler = call.input(1).present() ? call.input(1) : Tensor{zero, x.dtype};

  int64_t starts[kMaxRank] = {};
  for (bool more = true; more;) {
    LocalTensor from(x);
    LocalTensor to(out);
    bool outside = false;
    for (int axis = 0; axis < x.rank; ++axis) {
      const Segment part = SegmentFrom(starts[axis], pad.mode, pad.before.items[axis], x.sizes[axis], out.sizes[axis]);
      to.Slice(axis, starts[axis], part.length);
      from.Slice(axis, part.source, part.length).own_strides[axis] *= part.direction;
      outside = outside || part.outside;
    }
    copy(call, outside && pad.mode == PadMode::kConstant ? filler : from, to);
    more = false;
    for (int axis = x.rank - 1; axis >= 0 && !more; --axis) {
      more = starts[axis] + to.sizes[axis] < out.sizes[axis];
      starts[axis] = more ? starts[axis] + to.sizes[axis] : 0;
    }
  }
  return Ok();
}

constexpr Kernel kPad = Kernel("pad")
                            .Attributes<PadAttributes>(PREHEAT_PAD_FIELDS)
                            .Inputs(1, 1)
                            .Infer(InferPad)
                            .Run([](const Call& call) { return PadWith(call, CopyPlainly); })
                            .KeepsDimOrder();

}  // namespace preheat
