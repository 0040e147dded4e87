#include "kernels/cpu/elementwise/float_runs.h"

#include "kernels/common/elements.h"
#include "kernels/cpu/elementwise/convert.h"

namespace preheat {

Status InferAsReplaced(const Call& call, Results& results) { return call.kernel->replaces->infer(call, results); }

Status InferAsReplacedInFloats(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  if (ComputesInF32(call.input(0).dtype) && results.size() == 1 && ComputesInF32(results[0].dtype)) return Ok();
  return Failure(Code::kUnsupported, "the input and the one result must be f32, f16 or bf16");
}

void ConvertRunIn(const Tensor& from, int64_t offset, int64_t stride, int64_t count, float* to) {
  stride == 1 ? ConvertToF32(from.dtype, from.at(offset), count, to) : LoadRun(from, offset, stride, count, to);
}

void ConvertRunOut(const float* from, int64_t count, const Tensor& to, int64_t offset, int64_t stride) {
  stride == 1 ? ConvertFromF32(from, count, to.dtype, to.at(offset)) : StoreRun(from, count, to, offset, stride);
}

}  // namespace preheat
