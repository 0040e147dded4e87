#include "kernels/cpu/matmul/pack_matmul.h"

#include <algorithm>

#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

Status InferPack(const Call& call, Results& results) {
  const Tensor& b = call.input(0);
  const int64_t nr = call.attributes<PackMatMulAttributes>().nr;
  if (b.rank < 2) return Invalid("a matrix needs rank 2 or more, not {}", b.rank);
  PREHEAT_TRY(CheckPackOperands(call, b.size(-1), nr));
  results.Add(b.dtype, RowsOf(b).shape()).sizes[b.rank - 2] = PackedFloats(b.size(-1), b.size(-2), nr);
  return Ok();
}

// A panel of a half dtype is put together in f32 first.
Scratch PackScratch(const Call& call) {
  const Tensor& b = call.input(0);
  const int64_t floats = PanelFloats(b.size(-2), call.attributes<PackMatMulAttributes>().nr);
  return {0, b.dtype == DType::kF32 ? 0 : SaturatingMultiply(floats, sizeof(float))};
}

Status RunPack(const Call& call) {
  const Tensor& b = call.input(0);
  const Tensor& packed = call.output();
  const int64_t nr = call.attributes<PackMatMulAttributes>().nr;
  const int64_t panel_floats = PanelFloats(b.size(-2), nr);
  const int64_t panels = DivideRoundingUp(b.size(-1), nr);
  const Tensor rows = RowsOf(packed);
  const Tensor matrices = RowsOf(RowsOf(b));
  const StridedWalk walk({&rows, &matrices});
  // Packs the panels [first, end) of one matrix.
  const auto pack = [&](const int64_t* offsets, int64_t first, int64_t end, float* to) {
    const int64_t sizes[] = {std::min(end * nr, b.size(-1)) - first * nr, b.size(-2)};
    const int64_t strides[] = {b.stride(-1), b.stride(-2)};
    LocalTensor bias(call.input(1));
    if (bias.present()) bias.Slice(0, first * nr, sizes[0]);
    PackPanels({b.at(offsets[1] + first * nr * b.stride(-1)), b.dtype, 2, sizes, strides}, bias, nr, to);
  };
  ForEachRange(call, walk.element_count() * panels, panel_floats, [&](int64_t begin, int64_t end, std::byte* scratch) {
    int64_t first = begin % panels;
    int64_t left = end - begin;
    walk.ForEachElement(begin / panels, DivideRoundingUp(end, panels), [&](const int64_t* offsets) {
      const int64_t count = std::min(left, panels - first);
      if (b.dtype == DType::kF32) {
        pack(offsets, first, first + count, packed.as<float>() + offsets[0] + first * panel_floats);
      } else {
        auto* wide = reinterpret_cast<float*>(scratch);
        for (int64_t panel = first; panel < first + count; ++panel) {
          pack(offsets, panel, panel + 1, wide);
          ConvertFromF32(wide, panel_floats, b.dtype, packed.at(offsets[0] + panel * panel_floats));
        }
      }
      left -= count;
      first = 0;
    });
  });
  return Ok();
}

}  // namespace

constexpr Kernel kPackMatMul = PackKernel("pack_matmul")
                                   .Attributes<PackMatMulAttributes>("nr")
                                   .Inputs(1, 1)
                                   .Infer(InferPack)
                                   .NeedsScratch(PackScratch)
                                   .Run(RunPack);

}  // namespace preheat
