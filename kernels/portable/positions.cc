#include "kernels/portable/positions.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"

namespace preheat {
namespace {

Status InferIota(const Call& call, Results& results) {
  const auto [start, stop, step] = call.attributes<IotaAttributes>();
  if (step == 0 && !call.sizes_are_bounds) return Invalid("the step must not be zero");
  // The distance is unsigned, since the ends may be further apart than an int64_t holds.
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  const bool empty = step < 0 ? start <= stop : start >= stop;
  const uint64_t count = empty ? 0 : (distance(start, stop) - 1) / std::max<uint64_t>(distance(step, 0), 1) + 1;
  const int64_t sizes[] = {static_cast<int64_t>(std::min<uint64_t>(count, kTooLarge))};
  results.Add(DType::kI64, sizes);
  return Ok();
}

Status RunIota(const Call& call) {
  const auto iota = call.attributes<IotaAttributes>();
  const Tensor& out = call.output();
  auto next = static_cast<uint64_t>(iota.start);
  for (int64_t i = 0; i < out.sizes[0]; ++i, next += static_cast<uint64_t>(iota.step)) {
    out.as<int64_t>()[i * out.strides[0]] = static_cast<int64_t>(next);
  }
  return Ok();
}

// Calls visit(position), with the row-major position of each true element.
template <typename Visit>
void ForEachTrue(const Tensor& mask, const Visit& visit) {
  const StridedWalk walk({&mask}, StridedWalk::Order::kRowMajor);
  int64_t position = 0;
  walk.ForEachRun([&](const int64_t* at, int64_t length) {
    for (int64_t i = 0; i < length; ++i, ++position) {
      if (mask.as<uint8_t>()[at[0] + i * walk.run_stride(0)] != 0) visit(position);
    }
  });
}

Status InferNonzero(const Call& call, Results& results) {
  const Tensor& mask = call.input(0);
  if (mask.dtype != DType::kBool) return Invalid("the mask must be bool");
  int64_t sizes[] = {mask.ElementCount(), mask.rank};
  if (mask.data != nullptr) {
    sizes[0] = 0;
    ForEachTrue(mask, [&](int64_t /*position*/) { ++sizes[0]; });
  }
  results.Add(DType::kI64, sizes);
  return Ok();
}

Status RunNonzero(const Call& call) {
  const Tensor& mask = call.input(0);
  const Tensor& out = call.output();
  int64_t row = 0;
  ForEachTrue(mask, [&](int64_t position) {
    for (int axis = mask.rank - 1; axis >= 0 && row < out.sizes[0]; position /= mask.sizes[axis--]) {
      out.as<int64_t>()[row * out.strides[0] + axis * out.strides[1]] = position % mask.sizes[axis];
    }
    ++row;
  });
  return row == out.sizes[0] ? Ok() : Invalid("{} elements are true, not {}", row, out.sizes[0]);
}

Status InferRepeatInterleave(const Call& call, Results& results) {
  if (!IsInteger(call.input(0).dtype) || call.input(0).rank != 1)
    return Invalid("the counts must be a row of integers");
  const int64_t sizes[] = {call.attributes<RepeatInterleaveAttributes>().total};
  results.Add(DType::kI64, sizes);
  return Ok();
}

Status RunRepeatInterleave(const Call& call) {
  const Tensor& counts = call.input(0);
  const Tensor& out = call.output();
  int64_t total = 0;
  for (int64_t i = 0; i < counts.sizes[0]; ++i) {
    const auto count = Load<int64_t>(counts, i * counts.strides[0]);
    if (count < 0) return Invalid("position {} cannot be repeated {} times", i, count);
    const int64_t end = SaturatingAdd(total, count);
    for (int64_t at = total; at < std::min(end, out.sizes[0]); ++at) out.as<int64_t>()[at * out.strides[0]] = i;
    total = end;
  }
  return total == out.sizes[0] ? Ok() : Invalid("the counts add up to {}, not {}", total, out.sizes[0]);
}

}  // namespace

constexpr Kernel kIota = Kernel("iota").Attributes<IotaAttributes>("start stop step").Infer(InferIota).Run(RunIota);
constexpr Kernel kNonzero = Kernel("nonzero").Inputs(1).Infer(InferNonzero).Run(RunNonzero).CanFail().ShapeFromData();
constexpr Kernel kRepeatInterleave = Kernel("repeat_interleave")
                                         .Attributes<RepeatInterleaveAttributes>("total")
                                         .Inputs(1)
                                         .Infer(InferRepeatInterleave)
                                         .Run(RunRepeatInterleave)
                                         .CanFail();

}  // namespace preheat
