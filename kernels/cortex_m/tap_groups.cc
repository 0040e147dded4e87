#include "kernels/cortex_m/tap_groups.h"

#include <algorithm>

namespace preheat::cortex {
namespace {

void ListGroups(const WindowAxis& rows, const WindowAxis& columns, Index lanes, TapGroup* group) {
  const Index row_step = rows.tap_step();
  const Index tap_step = columns.tap_step();
  Index last_x = 0;
  Index last_tap = 0;
  for (Index i = 0; i < rows.tap_count; ++i) {
    for (Index j = 0; j < columns.tap_count; j += kMaxGroupTaps) {
      const Index x = i * row_step + j * tap_step;
      const Index tap = (rows.first_tap + i) * columns.taps + columns.first_tap + j;
      *group++ = {static_cast<int32_t>(x - last_x), static_cast<int32_t>((tap - last_tap) * lanes),
                  static_cast<int32_t>(std::min(kMaxGroupTaps, columns.tap_count - j))};
      last_x = x;
      last_tap = tap;
    }
  }
  *group = {static_cast<int32_t>(lanes - last_x), static_cast<int32_t>((rows.taps * columns.taps - last_tap) * lanes),
            0};
}

}  // namespace

Scratch TapGroupScratch(const Call& call) {
  return {(call.attributes<ConvShape>().k() + 1) * int64_t{sizeof(TapGroup)}, 0};
}

// The result consists of rectangles in which the same taps lie in the input. Runs go along a rectangle's longer side.
Status ForEachDepthwiseRun(const Call& call, const CortexInt8ConvAttributes& conv, Index lanes,
                           void (*compute)(const DepthwiseRun&)) {
  if (IsTooLargeForTaps(call.input(0))) return Declined("the input is too large for 32 bits");
  WindowCursor cursor(call, conv.shape);
  DepthwiseRun run;
  run.zero_point = static_cast<int32_t>(conv.result.zero_point);
  run.groups = reinterpret_cast<TapGroup*>(call.shared_scratch);
  run.panels = call.input(1).as<int32_t>();
  run.channels = static_cast<Index>(conv.shape.filters);
  run.input_zero_point = static_cast<int32_t>(conv.input_zero_point);
  run.min = static_cast<int32_t>(conv.result.min);
  run.max = static_cast<int32_t>(conv.result.max);
  Index height = 0;
  Index width = 0;
  do {
    height = cursor.rows.RunLength();
    width = cursor.columns.RunLength();
    const WindowAxis& along = height > width ? cursor.rows : cursor.columns;
    const WindowAxis& across = height > width ? cursor.columns : cursor.rows;
    run.pixels = std::max(height, width);
    run.x_step = along.run_step();
    run.result_step = along.result_step;
    run.tap_step = cursor.columns.tap_step();
    for (Index line = 0; line < std::min(height, width); ++line) {
      ListGroups(cursor.rows, cursor.columns, lanes, run.groups);
      run.x = call.input(0).as<int8_t>() + cursor.x_offset() + line * across.run_step();
      run.results = call.output().as<int8_t>() + cursor.result_offset() + line * across.result_step;
      compute(run);
    }
  } while (cursor.Next(width, height));
  return Ok();
}

}  // namespace preheat::cortex
