#include "kernels/cpu/axis/typed_reduce.h"

#include "kernels/common/axis_walks.h"
#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/axis/typed_loops.h"
#include "kernels/cpu/copy/grid_copy.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

TypedFold FoldOf(const Call& call) {
  return HostLoops<TypedLoops>().find(call.attributes<ReduceAttributes>().op, call.input(0).dtype);
}

Status InferReduce(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  return FoldOf(call).run != nullptr ? Ok() : Failure(Code::kUnsupported, "this reduction has no loop in this dtype");
}

Status RunReduce(const Call& call) {
  constexpr int64_t kTotalBytes = 1024;
  constexpr int64_t kBufferedRows = 8;
  const Tensor& in = call.input(0);
  const TypedFold fold = FoldOf(call);
  const ReductionWalks walks = WalksOfReduction(call);
  const StridedWalk& kept = walks.kept;
  const StridedWalk& reduced = walks.reduced;
  const int64_t bytes = ElementBytes(in.dtype);
  const int64_t terms = reduced.element_count();
  const bool along = !walks.across_results && reduced.run_stride(0) == 1;
  const bool buffers = !along && kept.run_stride(0) != 1;
  const int64_t width = along ? kRunCapacity : kTotalBytes / bytes;
  ForEachGroup(call, kept, width, terms / 4, [&](const int64_t* starts, int64_t count, std::byte* /*scratch*/) {
    alignas(kAlignment) std::byte totals[kTotalBytes];
    alignas(kAlignment) std::byte buffer[kBufferedRows * kTotalBytes];
    CopyRun(&fold.neutral, 0, totals, 1, RoundUp(count, kOverreadBytes / bytes), bytes);
    reduced.ForEachRun(0, terms, buffers ? kBufferedRows : terms, [&](const int64_t* offsets, int64_t length) {
      std::byte* first = in.at(starts[0] + offsets[0]);
      if (along) {
        for (int64_t i = 0; i < count; ++i)
          fold.run(first + i * kept.run_stride(0) * bytes, length, totals + i * bytes);
      } else if (buffers) {
        CopyGrid({first, reduced.run_stride(0), kept.run_stride(0)}, {buffer, width, 1}, length, count, bytes);
        fold.columns(buffer, width, length, count, totals);
      } else {
        fold.columns(first, reduced.run_stride(0), length, count, totals);
      }
    });
    CopyRun(totals, 1, call.output().at(starts[1]), kept.run_stride(1), count, bytes);
  });
  return Ok();
}

}  // namespace

constexpr Kernel kTypedReduce = Kernel("typed_reduce")
                                    .Replaces(kReduce)
                                    .Attributes<ReduceAttributes>(PREHEAT_REDUCE_FIELDS)
                                    .Inputs(1)
                                    .Infer(InferReduce)
                                    .Run(RunReduce)
                                    .KeepsDimOrder();

}  // namespace preheat
