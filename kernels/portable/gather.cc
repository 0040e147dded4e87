#include "kernels/portable/gather.h"

#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

Selection SelectionOf(const Call& call) { return {call, call.attributes<Indexing>(), 1}; }

Status InferGather(const Call& call, Results& results) { return SelectionOf(call).Infer(results.Add(DType::kNone)); }

Scratch GatherScratch(const Call& call) { return SelectionOf(call).ScratchNeed(); }

// Gathers a run in which each element has an offset of its own.
template <int64_t kBytes>
void GatherRun(const StridedWalk& walk, const std::byte* from, const int64_t* offsets, std::byte* to, int64_t length) {
  const int64_t to_stride = walk.run_stride(0);
  const int64_t from_stride = walk.run_stride(1);
  const int64_t offset_stride = walk.run_stride(2);
  for (int64_t i = 0; i < length; ++i) {
    std::memcpy(to + i * to_stride * kBytes, from + (i * from_stride + offsets[i * offset_stride]) * kBytes, kBytes);
  }
}

Status RunGather(const Call& call) {
  const Tensor& out = call.output();
  LocalTensor base;
  LocalTensor offsets;
  PREHEAT_TRY(SelectionOf(call).Resolve(call.input(0), base, offsets));
  const int64_t bytes = ElementBytes(out.dtype);
  const auto gather_run = WithElementBytes(bytes, [](auto size) { return &GatherRun<size>; });
  const StridedWalk walk({&out, &base, &offsets});
  ForEachRange(call, walk.element_count(), 1, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    walk.ForEachRun(begin, end, end - begin, [&](const int64_t* at, int64_t length) {
      const int64_t* offset = offsets.as<int64_t>() + at[2];
      if (walk.run_stride(2) != 0) return gather_run(walk, base.at(at[1]), offset, out.at(at[0]), length);
      CopyRun(base.at(at[1] + *offset), walk.run_stride(1), out.at(at[0]), walk.run_stride(0), length, bytes);
    });
  });
  return Ok();
}

}  // namespace

constexpr Kernel kGather = Kernel("gather")
                               .Attributes<Indexing>(PREHEAT_INDEXING_FIELDS)
                               .Inputs(2, kMaxRank - 1)
                               .Infer(InferGather)
                               .NeedsScratch(GatherScratch)
                               .Run(RunGather)
                               .CanFail();

}  // namespace preheat
