#include "kernels/cpu/attention/rotate.h"

#include <cstring>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

using Four [[gnu::vector_size(16)]] = float;

template <typename Lanes>
void RotateLanes(const float* x, const float* cos, const float* sin, int64_t half, float* out) {
  const auto load = [](const float* from) {
    Lanes lanes;
    std::memcpy(&lanes, from, sizeof(lanes));
    return lanes;
  };
  const Lanes first = load(x) * load(cos) - load(x + half) * load(sin);
  const Lanes second = load(x + half) * load(cos + half) + load(x) * load(sin + half);
  std::memcpy(out, &first, sizeof(first));
  std::memcpy(out + half, &second, sizeof(second));
}

void RotateHalves(const float* x, const float* cos, const float* sin, int64_t half, float* out) {
  int64_t i = 0;
  for (; i + 4 <= half; i += 4) RotateLanes<Four>(x + i, cos + i, sin + i, half, out + i);
  for (; i < half; ++i) RotateLanes<float>(x + i, cos + i, sin + i, half, out + i);
}

Status Infer(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const bool interleaved = call.attributes<RotateAttributes>().interleaved != 0;
  if (x.dtype != DType::kF32 || x.rank < (interleaved ? 2 : 1) ||
      !call.Agree(interleaved ? x.size(-1) - 2 : x.size(-1) % 2, 0)) {
    return Invalid("only pairs of f32 can be rotated");
  }
  const Tensor angles = interleaved ? RowsOf(x) : x;
  for (const size_t i : {1, 2}) {
    PREHEAT_TRY(CheckBroadcastsTo(call, i, DType::kF32, angles.shape()));
    if (call.input(i).rank == 0 || !call.Agree(call.input(i).size(-1), angles.size(-1))) {
      return Invalid("a row needs {} cosines and sines", angles.size(-1));
    }
  }
  return InferSame(call, results);
}

Status Run(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& out = call.output();
  const bool interleaved = call.attributes<RotateAttributes>().interleaved != 0;
  const auto rows_of = [&](const Tensor& tensor) { return RowsOf(interleaved ? RowsOf(tensor) : tensor); };
  const Tensor rows[] = {rows_of(out), rows_of(x), RowsOf(call.input(1)), RowsOf(call.input(2))};
  const StridedWalk walk({&rows[0], &rows[1], &rows[2], &rows[3]});
  const int64_t pairs = interleaved ? x.size(-2) : x.size(-1) / 2;
  const auto rotate = [&](float* to, const float* from, const float* cos, const float* sin) {
    if (!interleaved) return RotateHalves(from, cos, sin, pairs, to);
    const int64_t from_stride = x.stride(-2);
    const int64_t to_stride = out.stride(-2);
    for (int64_t i = 0; i < pairs; ++i, from += from_stride, to += to_stride) {
      const float a = from[0];
      const float b = from[1];
      to[0] = a * cos[i] - b * sin[i];
      to[1] = b * cos[i] + a * sin[i];
    }
  };
  ForEachRange(call, walk.element_count(), 2 * pairs, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    walk.ForEachRun(begin, end, end, [&](const int64_t* at, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        const auto row = [&](int t) { return rows[t].as<float>() + at[t] + i * walk.run_stride(t); };
        rotate(row(0), row(1), row(2), row(3));
      }
    });
  });
  return Ok();
}

}  // namespace

constexpr Kernel kRotate = Kernel("rotate")
                               .Attributes<RotateAttributes>("interleaved:b")
                               .Inputs(3)
                               .Infer(Infer)
                               .NeedsUnitAxis(LastAxisOfEach)
                               .Run(Run)
                               .KeepsDimOrder()
                               .MayOverwriteInput(0);

}  // namespace preheat
