#include "kernels/cpu/copy/blocked_indexing.h"

#include "kernels/common/partial_walk.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/blocked_copy.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/scatter.h"

namespace preheat {
namespace {

// Whether all indices are in [0, size), and can be read where they lie. A damaged Plan could make the result overwrite
// indices after they have been checked, so those are not.
bool AreUsableInPlace(const Tensor& indices, int64_t size, const Tensor& result) {
  const auto address = [](const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data); };
  if (indices.dtype != DType::kI64 || (address(indices) < address(result) + result.ExtentBytes() &&
                                       address(result) < address(indices) + indices.ExtentBytes())) {
    return false;
  }
  LocalTensor distinct(indices);
  for (int axis = 0; axis < indices.rank; ++axis) {
    if (indices.strides[axis] == 0) distinct.own_sizes[axis] = std::min<int64_t>(indices.sizes[axis], 1);
  }
  const StridedWalk walk({&distinct});
  bool usable = true;
  walk.ForEachRun(0, walk.element_count(), walk.run_stride(0) == 1 ? walk.run_length() : 1,
                  [&](const int64_t* at, int64_t length) {
                    usable = usable && HostLoops<CopyLoops>().are_within(indices.as<int64_t>() + at[0], length, size);
                  });
  return usable;
}

// The selection's element p is base.at(base[p] + indices[p] * index_stride).
struct Addressing {
  Status Resolve(const Call& call, const Indexing& indexing, size_t first_index, const Tensor& x) {
    const Selection selection(call, indexing, first_index);
    const Tensor& first = call.input(first_index);
    is_in_place =
        call.inputs.size() == first_index + 1 && AreUsableInPlace(first, x.sizes[indexing.axis], call.output());
    if (!is_in_place) return selection.Resolve(x, base, indices);
    indices = LocalTensor(first);
    index_stride = x.sizes[indexing.axis] > 1 ? x.strides[indexing.axis] : 0;
    selection.Align(x, base, indices);
    return Ok();
  }

  LocalTensor base;
  LocalTensor indices;
  int64_t index_stride = 1;
  bool is_in_place = false;
};

// A walk over a result, a source and indices, in rows that are adjacent in the first two and have one index each.
class RowWalk {
 public:
  RowWalk(const StridedWalk& elements, const Tensor& to, const Tensor& from, const Addressing& addressing)
      : length_(elements.run_stride(0) == 1 && elements.run_stride(1) == 1 && elements.run_stride(2) == 0
                    ? elements.run_length()
                    : 1),
        rows_(WalkWithout(elements, 3, length_ == 1 ? 0 : 1)),
        to_(to),
        from_(from),
        addressing_(addressing) {}

  int64_t length() const { return length_; }
  int64_t count() const { return rows_.element_count(); }

  void Move(int64_t begin, int64_t end, void (*move)(const IndexedRows&)) const {
    const int64_t bytes = ElementBytes(to_.dtype);
    rows_.ForEachRun(begin, end, end, [&](const int64_t* at, int64_t count) {
      move({from_.at(at[1]), rows_.run_stride(1) * bytes, to_.at(at[0]), rows_.run_stride(0) * bytes,
            addressing_.indices.as<int64_t>() + at[2], rows_.run_stride(2), addressing_.index_stride * bytes, count,
            length_ * bytes});
    });
  }

 private:
  int64_t length_;
  StridedWalk rows_;
  const Tensor& to_;
  const Tensor& from_;
  const Addressing& addressing_;
};

// Gathers by a list of indices that consists of a few evenly spaced segments, as those of a flip, a roll or a
// reflection do. Each segment is then a strided copy. It does nothing, and gives false, for any other list.
bool GatherSegments(const Call& call, int64_t axis) {
  constexpr int64_t kMaxSegments = 8;
  constexpr int64_t kMinMeanElements = 256;
  const int64_t* indices = call.input(1).as<int64_t>();
  const int64_t count = call.input(1).sizes[0];
  const int64_t stride = call.input(0).strides[axis];
  const auto step_at = [&](int64_t i) { return i + 1 < count ? indices[i + 1] - indices[i] : 0; };
  int64_t starts[kMaxSegments + 1] = {};
  int64_t segments = 0;
  const int64_t most = std::min(kMaxSegments, call.output().ElementCount() / kMinMeanElements);
  for (int64_t end = 0; end < count; starts[++segments] = end) {
    if (segments == most) return false;
    const int64_t step = step_at(end++);
    while (end < count && indices[end] - indices[end - 1] == step) ++end;
  }
  for (int64_t i = 0; i < segments; ++i) {
    const int64_t length = starts[i + 1] - starts[i];
    LocalTensor from(call.input(0));
    from.data = from.at(indices[starts[i]] * stride);
    from.own_sizes[axis] = length;
    from.own_strides[axis] = stride * step_at(starts[i]);
    CopyInBlocks(call, from, LocalTensor(call.output()).Slice(axis, starts[i], length));
  }
  return true;
}

Status RunGather(const Call& call) {
  const Tensor& out = call.output();
  const auto indexing = call.attributes<Indexing>();
  if (call.input(0).ExtentBytes() > INT32_MAX) return kGather.run(call);
  Addressing addressing;
  PREHEAT_TRY(addressing.Resolve(call, indexing, 1, call.input(0)));
  const RowWalk rows(StridedWalk({&out, &addressing.base, &addressing.indices}), out, addressing.base, addressing);
  const bool is_list = addressing.is_in_place && call.input(1).rank == 1 && call.input(1).strides[0] == 1;
  if (is_list && rows.length() == 1 && GatherSegments(call, indexing.axis)) return Ok();
  ForEachRange(call, rows.count(), rows.length(), [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    rows.Move(begin, end, HostLoops<CopyLoops>().gather);
  });
  return Ok();
}

Status InferScatter(const Call& call, Results& results) {
  const ScatterOp op = call.attributes<ScatterAttributes>().op;
  if (op == ScatterOp::kReplace || call.input(0).dtype == DType::kF32) {
    return InferAsReplaced(call, results);
  }
  return Failure(Code::kUnsupported, "the elements must be replaced, or be f32");
}

Status RunScatter(const Call& call) {
  const Tensor& out = call.output();
  const Tensor& values = call.input(1);
  const auto scatter = call.attributes<ScatterAttributes>();
  if (out.ExtentBytes() > INT32_MAX) return kScatter.run(call);
  Addressing addressing;
  PREHEAT_TRY(addressing.Resolve(call, scatter.indexing, 2, out));
  CopyInBlocks(call, call.input(0), out);
  const StridedWalk elements({&addressing.base, &values, &addressing.indices}, StridedWalk::Order::kRowMajor);
  if (elements.element_count() == 0) return Ok();
  const RowWalk rows(elements, addressing.base, values, addressing);
  rows.Move(0, rows.count(), HostLoops<CopyLoops>().scatter[static_cast<size_t>(scatter.op)]);
  return Ok();
}

}  // namespace

constexpr Kernel kBlockedGather = Kernel("blocked_gather")
                                      .Replaces(kGather)
                                      .Attributes<Indexing>(PREHEAT_INDEXING_FIELDS)
                                      .Inputs(2, kMaxRank - 1)
                                      .Infer(InferAsReplaced)
                                      .NeedsScratch([](const Call& call) { return kGather.scratch(call); })
                                      .Run(RunGather)
                                      .CanFail()
                                      .KeepsDimOrder();

constexpr Kernel kBlockedScatter =
    Kernel("blocked_scatter")
        .Replaces(kScatter)
        .Attributes<ScatterAttributes>(PREHEAT_SCATTER_FIELDS)
        .Inputs(3, kMaxRank - 1)
        .Infer(InferScatter)
        .NeedsScratch([](const Call& call) { return kScatter.scratch(call); })
        .Run(RunScatter)
        .CanFail()
        .UpdatesPartly([](const Call& call, WriteVisitor* visitor) { return kScatter.partial_update(call, visitor); })
        .KeepsDimOrder();

}  // namespace preheat
