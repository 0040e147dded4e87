// What the convs and pools for Cortex-M share: their shape rules, and the way of a window over the input.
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

// conv(x, packed weights), not transposed. It starts the attributes of each such kernel.
struct ConvShape : WindowShape {
  int64_t groups;
  int64_t channels;  // Of one group.
  int64_t filters;   // Of all groups.

  // These are for a checked shape.
  Index k() const { return static_cast<Index>(taps[0]) * static_cast<Index>(taps[1]) * static_cast<Index>(channels); }
  Index group_filters() const { return static_cast<Index>(filters) / static_cast<Index>(groups); }
  // Each result pixel reads one input pixel, so there are no patches to gather.
  bool IsPointwise() const {
    return taps[0] * taps[1] == 1 &&
           (window.pad_before[0] | window.pad_before[1] | window.pad_after[0] | window.pad_after[1]) == 0;
  }
};

#define PREHEAT_CORTEX_CONV_FIELDS PREHEAT_CORTEX_WINDOW_FIELDS " groups channels filters"

enum class ConvForm { kGemm, kDepthwise, kNineTaps };

Status InferConvShape(const Call& call, DType dtype, const PanelShape& panel, ConvForm form, Results& results);

// A product gathers patches from any layout. Otherwise channels are adjacent.
int GemmUnitAxis(const Call& call, size_t operand);
int DepthwiseUnitAxis(const Call& call, size_t operand);

// The window's place along one axis.
struct WindowAxis {
  void MoveTo(Index to);
  // In the input, from one of the taps that lie there to the next.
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
  Index first_tap;  // The taps that lie in the input.
  Index tap_count;
  Index x_offset;  // Of the first of them.
};

// Visits the result's pixels in row-major order, from the first. There is at least one.
struct WindowCursor {
  WindowCursor(const Call& call, const WindowShape& shape);

  // Gives false after the last.
  [[gnu::always_inline]] bool Next() {
    if (columns.position + 1 == columns.results) return NextRow();
    columns.MoveTo(columns.position + 1);
    return true;
  }
  bool NextRow();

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
