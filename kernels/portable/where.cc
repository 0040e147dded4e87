#include "kernels/portable/where.h"

#include <cstring>

#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

Status InferWhere(const Call& call, Results& results) {
  if (call.input(0).dtype != DType::kBool) return Invalid("the condition must be bool");
  if (call.input(1).dtype != call.input(2).dtype) return Invalid("the two choices have different dtypes");
  return AddBroadcastResult(call, call.input(1).dtype, results);
}

template <int64_t kBytes>
void ChooseRun(const Call& call, const StridedWalk& walk, const int64_t* offsets, int64_t length) {
  std::byte* out = call.output().at(offsets[0]);
  const std::byte* condition = call.inputs[0].at(offsets[1]);
  const std::byte* a = call.inputs[1].at(offsets[2]);
  const std::byte* b = call.inputs[2].at(offsets[3]);
  const int64_t steps[] = {walk.run_stride(0) * kBytes, walk.run_stride(1), walk.run_stride(2) * kBytes,
                           walk.run_stride(3) * kBytes};
  for (int64_t i = 0; i < length; ++i) {
    const std::byte* chosen = condition[i * steps[1]] != std::byte{0} ? a + i * steps[2] : b + i * steps[3];
    std::memmove(out + i * steps[0], chosen, kBytes);
  }
}

Status RunWhere(const Call& call) {
  const auto choose = WithElementBytes(ElementBytes(call.output().dtype), [](auto size) { return &ChooseRun<size>; });
  const StridedWalk walk({&call.output(), &call.input(0), &call.input(1), &call.input(2)});
  ForEachShortRun(call, walk, [&](const int64_t* offsets, int64_t length) { choose(call, walk, offsets, length); });
  return Ok();
}

}  // namespace

constexpr Kernel kWhere = Kernel("where").Inputs(3).Infer(InferWhere).Run(RunWhere).Elementwise();

}  // namespace preheat
