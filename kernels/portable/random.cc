#include "kernels/portable/random.h"

#include <cmath>

#include "kernels/common/tasks.h"

namespace preheat {
namespace {

// The generator is SplitMix64. Its state is a counter, so any draw can be made without those before it.
constexpr uint64_t kStep = 0x9E3779B97F4A7C15;

uint64_t Draw(uint64_t& state) {
  uint64_t bits = state += kStep;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// Draws from [0, 1) with no more bits than `dtype` has, so that storing the number cannot round it up to 1.
double Uniform(uint64_t& state, DType dtype) {
  const int digits = dtype == DType::kF64 ? 53 : dtype == DType::kF32 ? 24 : dtype == DType::kF16 ? 11 : 8;
  return static_cast<double>(Draw(state) >> (64 - digits) << (53 - digits)) * 0x1p-53;
}

// Draws a standard normal number by the Box-Muller method, which takes two draws.
double Normal(uint64_t& state) {
  const double radius = std::sqrt(-2 * std::log(1 - Uniform(state, DType::kF64)));
  return radius * std::cos(6.28318530717958647693 * Uniform(state, DType::kF64));
}

Status InferRandom(const Call& call, Results& results) {
  const auto random = call.attributes<RandomAttributes>();
  if (!InRange(random.distribution, Distribution::kNormal)) {
    return Failure(Code::kUnsupported, "unknown distribution {}", random.distribution);
  }
  if (!IsFloat(random.dtype)) return Invalid("random numbers need a float dtype");
  if (!random.sizes.IsValid()) {
    return Failure(Code::kUnsupported, "rank {} is beyond the limit of {}", random.sizes.count, kMaxRank);
  }
  TensorType& type = results.Add(random.dtype, random.sizes.span());
  for (int axis = 0; axis < type.rank && call.sizes_are_bounds; ++axis) {
    type.sizes[axis] = std::max<int64_t>(type.sizes[axis], 0);
  }
  return Ok();
}

Status RunRandom(const Call& call) {
  const bool normal = call.attributes<RandomAttributes>().distribution == Distribution::kNormal;
  const uint64_t step = normal ? 2 * kStep : kStep;
  const Tensor& out = call.output();
  const StridedWalk walk({&out}, StridedWalk::Order::kRowMajor);
  ForEachRange(call, walk.element_count(), 1, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    uint64_t state = *call.random_state + static_cast<uint64_t>(begin) * step;
    walk.ForEachRun(begin, end, kRunCapacity, [&](const int64_t* offsets, int64_t length) {
      double values[kRunCapacity];
      for (int64_t i = 0; i < length; ++i) values[i] = normal ? Normal(state) : Uniform(state, out.dtype);
      StoreRun(values, length, out, offsets[0], walk.run_stride(0));
    });
  });
  *call.random_state += static_cast<uint64_t>(walk.element_count()) * step;
  return Ok();
}

}  // namespace

constexpr Kernel kRandom = Kernel("random")
                               .Attributes<RandomAttributes>("distribution:uniform|normal dtype:t sizes:[]")
                               .Inputs(0)
                               .Infer(InferRandom)
                               .Run(RunRandom)
                               .Random();

}  // namespace preheat
