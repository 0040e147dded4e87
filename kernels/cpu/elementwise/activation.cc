#include "kernels/cpu/elementwise/activation.h"

#include <algorithm>

#include "kernels/common/tasks.h"
#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/selected_types.h"

namespace preheat {
namespace {

void ApplyPortably(const UnaryAttributes& activation, const MappedRows<float>& rows) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    float* to = rows.to + row * rows.to_stride;
    if (rows.from != rows.to) std::copy_n(rows.from + row * rows.from_stride, rows.columns, to);
    ApplyUnary(activation, to, rows.columns);
  }
}

}  // namespace

void ApplyActivation(const UnaryAttributes& activation, const MappedRows<float>& rows) {
  if (!HostVectorKernels().map(activation, rows)) ApplyPortably(activation, rows);
}

void ApplyFusedActivation(const UnaryAttributes& activation, const MappedRows<float>& rows) {
  kHasAny<MicrokernelType::kActivation> ? ApplyActivation(activation, rows) : ApplyPortably(activation, rows);
}

void ApplyFusedActivation(const UnaryAttributes& activation, const MappedRows<Float16>& rows) {
  const auto activate = HostF16Loops()->activate;
  int64_t row = 0;
  while (row < rows.rows && activate(activation, rows.to + row * rows.to_stride, rows.columns)) ++row;
  if (row == rows.rows || (HostF16Kernels() != nullptr && HostF16Kernels()->map(activation, rows))) return;
  for (; row < rows.rows; ++row) {
    Float16* values = rows.to + row * rows.to_stride;
    InRuns(rows.columns, [&](int64_t first, int64_t length) {
      float run[kRunCapacity + kMaxLanes];
      ConvertToF32(DType::kF16, values + first, length, run);
      ApplyFusedActivation(activation, MappedRows<float>{run, 0, run, 0, 1, length});
      ConvertFromF32(run, length, DType::kF16, values + first);
    });
  }
}

SplitActivation::SplitActivation(const UnaryAttributes& activation) : rest(activation) {
  if (activation.op != UnaryOp::kClamp || !(activation.alpha <= activation.beta)) return;
  bounds.min = static_cast<float>(activation.alpha);
  bounds.max = static_cast<float>(activation.beta);
  rest = {};
}

}  // namespace preheat
