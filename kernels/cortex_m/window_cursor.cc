#include "kernels/cortex_m/window_cursor.h"

#include <algorithm>

namespace preheat::cortex {
namespace {

bool IsIndex(int64_t number) { return number >= 1 && number <= kMaxIndex; }

// Whether a conv has this form. InferWindowShape must have passed.
bool HasForm(const ConvShape& shape, ConvForm form) {
  const Index taps = static_cast<Index>(shape.taps[0]) * static_cast<Index>(shape.taps[1]);
  if (!IsIndex(shape.channels) ||
      shape.channels > static_cast<Index>(form == ConvForm::kNineTaps ? kNineTapPanel.kr : kMaxK) / taps)
    return false;
  if (!IsIndex(shape.groups) || !IsIndex(shape.filters)) return false;
  if (form != ConvForm::kGemm) return shape.channels == 1 && shape.filters == shape.groups;
  return static_cast<Index>(shape.filters) % static_cast<Index>(shape.groups) == 0;
}

// Describes an axis of the input, or one of size 1 if `axis` is negative. The batch, which is axis 0, has no window.
void DescribeAxis(const Call& call, const WindowShape& shape, int axis, WindowAxis& described) {
  const bool exists = axis >= 0;
  described.size = exists ? SizeOf(call.input(0), axis) : 1;
  described.results = exists ? SizeOf(call.output(), axis) : 1;
  described.x_step = exists ? StepOf(call.input(0), axis) : 0;
  described.result_step = exists ? StepOf(call.output(), axis) : 0;
  const bool slides = axis > 0;
  described.taps = slides ? static_cast<Index>(shape.taps[axis - 1]) : 1;
  described.stride = slides && described.results > 1 ? static_cast<Index>(shape.window.stride[axis - 1]) : 1;
  described.dilation = slides ? static_cast<Index>(shape.window.dilation[axis - 1]) : 1;
  described.padding = slides ? static_cast<Index>(shape.window.pad_before[axis - 1]) : 0;
}

// Whether each position of the result reads just the same position of the input.
bool IsPlain(const WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.size == axis.results;
}

// Lets the columns take over an outer axis, if they have only one position, or if both are plain and adjacent.
void Absorb(WindowAxis& outer, WindowAxis& columns) {
  if (!IsPlain(columns) || (IsPlain(outer) && outer.size == 1)) return;
  if (columns.size == 1) {
    std::swap(outer, columns);
  } else if (IsPlain(outer) && outer.x_step == columns.size * columns.x_step &&
             outer.result_step == columns.size * columns.result_step) {
    columns.results = columns.size *= outer.size;
    outer.results = outer.size = 1;
  }
}

}  // namespace

Status InferWindowShape(const Call& call, DType dtype, Results& results) {
  const auto [window, taps] = call.attributes<WindowShape>();
  const Tensor& x = call.input(0);
  if (x.dtype != dtype || !(x.rank == 4 || (x.rank == 3 && taps[1] == 1)))
    return Declined("the kernel lacks this dtype or rank");
  TensorType& type = results.Add(dtype, x.shape());
  Index max_taps = kMaxK;
  for (int axis = 0; axis < x.rank - 2; ++axis) {
    const int64_t size = x.sizes[axis + 1];
    bool fits = taps[axis] <= max_taps;
    for (const int64_t factor : {taps[axis], window.stride[axis], window.dilation[axis]})
      fits = fits && IsIndex(factor);
    for (const int64_t term : {size, window.pad_before[axis], window.pad_after[axis]}) {
      fits = fits && term >= 0 && term <= kMaxIndex / 3;
    }
    if (!fits) return Declined("the window is invalid, or too large for 32 bits");
    max_taps /= static_cast<Index>(taps[axis]);

    const auto padded = static_cast<Index>(size + window.pad_before[axis] + window.pad_after[axis]);
    const int64_t extent = int64_t{static_cast<Index>(taps[axis]) - 1} * static_cast<Index>(window.dilation[axis]) + 1;
    if (extent > padded && !call.sizes_are_bounds) {
      return Invalid("spatial axis {}, of size {} with its padding, is too small for a window of {}", axis, padded,
                     extent);
    }
    const Index travel = extent < padded ? padded - static_cast<Index>(extent) : 0;
    type.sizes[axis + 1] = travel / static_cast<Index>(window.stride[axis]) + 1;
  }
  return Ok();
}

Status InferConvShape(const Call& call, DType dtype, const PanelShape& panel, ConvForm form, Results& results) {
  PREHEAT_TRY(InferWindowShape(call, dtype, results));
  const auto shape = call.attributes<ConvShape>();
  const Tensor& x = call.input(0);
  const Tensor& packed = call.input(1);
  if (!HasForm(shape, form)) return Declined("this is not a conv that the kernel computes");
  const auto groups = static_cast<Index>(shape.groups);
  const int64_t channels = int64_t{groups} * static_cast<Index>(shape.channels);
  if (!call.Agree(x.sizes[x.rank - 1], channels)) {
    return Invalid("the input has {} channels, not {}", x.sizes[x.rank - 1], channels);
  }
  const int64_t words =
      PackedWords(panel, dtype, form == ConvForm::kGemm ? groups : 1, static_cast<Index>(shape.filters), shape.k());
  if (packed.dtype != DType::kI32 || packed.rank != 1 || packed.sizes[0] != words) {
    return Invalid("the packed weights must be {} words", words);
  }
  results[0].sizes[x.rank - 1] = shape.filters;
  return Ok();
}

int DepthwiseUnitAxis(const Call& call, size_t operand) { return operand == 1 ? 0 : call.input(0).rank - 1; }

int GemmUnitAxis(const Call& call, size_t operand) {
  return operand == 0 && !call.attributes<ConvShape>().IsPointwise() ? kAnyAxis : DepthwiseUnitAxis(call, operand);
}

void WindowAxis::MoveTo(Index to) {
  position = to;
  const Index start = to * stride - padding;
  if (start >= 0 && start + (taps - 1) * dilation < size) {
    first_tap = 0;
    tap_count = taps;
    x_offset = start * x_step;
    return;
  }
  first_tap = start < 0 ? (dilation - 1 - start) / dilation : 0;
  const Index first = start + first_tap * dilation;
  tap_count = first < size && first_tap < taps ? std::min(taps - first_tap, (size - 1 - first) / dilation + 1) : 0;
  x_offset = tap_count > 0 ? first * x_step : 0;
}

Index WindowAxis::RunLength() const {
  if (tap_count < taps) return 1;
  return std::min(results, (size + padding - (taps - 1) * dilation - 1) / stride + 1) - position;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the calls set every field.
WindowCursor::WindowCursor(const Call& call, const WindowShape& shape) {
  const int rank = call.input(0).rank;
  DescribeAxis(call, shape, 0, batch);
  DescribeAxis(call, shape, rank == 4 ? 1 : -1, rows);
  DescribeAxis(call, shape, rank - 2, columns);
  Absorb(rows, columns);
  Absorb(batch, columns);
  batch.MoveTo(0);
  rows.MoveTo(0);
  columns.MoveTo(0);
}

bool WindowCursor::NextRow(Index height) {
  const auto advance = [](WindowAxis& axis, Index distance) {
    const Index to = axis.position + distance < axis.results ? axis.position + distance : 0;
    if (to != axis.position) axis.MoveTo(to);
    return to != 0;
  };
  advance(columns, columns.results);
  return advance(rows, height) || advance(batch, 1);
}

}  // namespace preheat::cortex
