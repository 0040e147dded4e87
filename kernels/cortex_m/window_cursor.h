// What the convs and pools for Cortex-M share: their shape rules, and a cursor that slides a window over the input.
#pragma once

#include "kernels/common/window.h"
#include "kernels/cortex_m/index.h"
#include "kernels/cortex_m/panels.h"

namespace preheat::cortex {

// How a window moves over x[N, one or two spatial axes, C]. It never leaves the padded input.
struct WindowShape {
  Window window;
  int64_t taps[2];  // The second is 1 if there is one spatial axis.
};

#define PREHEAT_CORTEX_WINDOW_FIELDS PREHEAT_WINDOW_FIELDS " taps:[2]"

// Adds a result with the channels of x. Passes only if there are at most kMaxK taps.
Status InferWindowShape(const Call& call, DType dtype, Results& results);

// The shape of a conv that is not transposed. The attributes of each Cortex-M conv kernel begin with it.
struct ConvShape : WindowShape {
  int64_t groups;
  int64_t channels;  // The input channels of one group.
  int64_t filters;   // The output channels of all groups together.

  // The functions below need a shape that InferConvShape has passed. k() is the K of the GEMM.
  Index k() const { return static_cast<Index>(taps[0]) * static_cast<Index>(taps[1]) * static_cast<Index>(channels); }
  Index group_filters() const { return static_cast<Index>(filters) / static_cast<Index>(groups); }
  // Whether each result pixel reads one input pixel, so that no im2col is needed.
  bool IsPointwise() const {
    return taps[0] * taps[1] == 1 &&
           (window.pad_before[0] | window.pad_before[1] | window.pad_after[0] | window.pad_after[1]) == 0;
  }
};

#define PREHEAT_CORTEX_CONV_FIELDS PREHEAT_CORTEX_WINDOW_FIELDS " groups channels filters"

enum class ConvForm { kGemm, kDepthwise, kNineTaps };

Status InferConvShape(const Call& call, DType dtype, const PanelShape& panel, ConvForm form, Results& results);

// Channels must have stride 1, except in the input of a GEMM with im2col, which copies from any layout.
int GemmUnitAxis(const Call& call, size_t operand);
int DepthwiseUnitAxis(const Call& call, size_t operand);

// Lists of taps hold 32-bit offsets, which on a host may be too few.
inline bool IsTooLargeForTaps(const Tensor& x) {
  return sizeof(Index) > sizeof(int32_t) && x.ExtentBytes() > INT32_MAX;
}

// The window's geometry and its current position along one axis.
struct WindowAxis {
  void MoveTo(Index to);
  // Counts the positions, from this one on, at which the same taps lie in the input.
  Index RunLength() const;
  // The distance in the input between the windows of such a run.
  Index run_step() const { return stride * x_step; }
  // The distance in the input between neighbouring taps, or 0 if at most one tap lies in the input.
  Index tap_step() const { return tap_count > 1 ? dilation * x_step : 0; }

  Index size;
  Index results;
  Index taps;
  Index stride;
  Index dilation;
  Index padding;
  Index x_step;
  Index result_step;

  Index position;
  Index first_tap;  // The taps from first_tap on, tap_count of them, lie in the input.
  Index tap_count;
  Index x_offset;  // The offset of first_tap in the input.
};

// Visits the result's pixels, and starts at the first. The result must not be empty. So that rows are long, the columns
// stand for the outer axes too where the window allows that.
struct WindowCursor {
  WindowCursor(const Call& call, const WindowShape& shape);

  // Moves on by `width` pixels. At the end of a row, it moves down by `height` rows. After the last pixel, it goes back
  // to the first and returns false.
  [[gnu::always_inline]] bool Next(Index width = 1, Index height = 1) {
    if (columns.position + width == columns.results) return NextRow(height);
    columns.MoveTo(columns.position + width);
    return true;
  }
  bool NextRow(Index height);

  [[gnu::always_inline]] Index x_offset() const { return batch.x_offset + rows.x_offset + columns.x_offset; }
  [[gnu::always_inline]] Index result_offset() const {
    return batch.position * batch.result_step + rows.position * rows.result_step +
           columns.position * columns.result_step;
  }

  WindowAxis batch;
  WindowAxis rows;
  WindowAxis columns;
};

}  // namespace preheat::cortex
