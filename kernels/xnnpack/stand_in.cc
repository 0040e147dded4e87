#include "kernels/xnnpack/stand_in.h"

#include "kernels/elements.h"
#include "kernels/xnnpack/half_runs.h"
#include "kernels/xnnpack/hardware.h"

namespace preheat {
namespace {

bool ComputesInF32(DType dtype) { return dtype == DType::kF32 || (IsHalf(dtype) && CheckCpu().ok()); }

}  // namespace

Status InferAsReplaced(const Call& call, Results& results) { return call.kernel->replaces->infer(call, results); }

Status InferAsReplacedInFloats(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  if (ComputesInF32(call.input(0).dtype) && results.size() == 1 && ComputesInF32(results[0].dtype)) return Ok();
  return Failure(Code::kUnsupported, "the input and the one result must be f32, f16 or bf16");
}

const float* FetchRun(const Tensor& from, int64_t offset, int64_t stride, int64_t count, float* buffer) {
  if (stride != 1 && count > 1) {
    LoadRun(from, offset, stride, count, buffer);
  } else if (from.dtype != DType::kF32) {
    WidenRun(from.dtype, from.at(offset), count, buffer);
  } else {
    return from.as<float>() + offset;
  }
  return buffer;
}

void DeliverRun(const float* target, int64_t count, const Tensor& to, int64_t offset, int64_t stride) {
  if (stride != 1) {
    StoreRun(target, count, to, offset, stride);
  } else if (static_cast<const void*>(target) != to.at(offset)) {
    NarrowRun(target, count, to.dtype, to.at(offset));
  }
}

}  // namespace preheat
