#include "kernels/portable/log_cumsum_exp.h"

#include <cmath>
#include <limits>

#include "kernels/common/axis_spans.h"
#include "kernels/common/shape_rules.h"

namespace preheat {
namespace {

Status InferLogCumsumExp(const Call& call, Results& results) {
  if (!IsFloat(call.input(0).dtype)) return Invalid("the operand must be a float");
  PREHEAT_TRY(CheckAxis(call.attributes<AxisAttributes>().axis, call.input(0).rank));
  return InferSame(call, results);
}

// The running sum is kept as a multiple of exp(top), where top is the largest element so far.
void ScanSpan(const AxisSpan& from, const AxisSpan& to, int64_t length) {
  double top = -std::numeric_limits<double>::infinity();
  double sum = 0;
  InRuns(length, [&](int64_t start, int64_t count) {
    double values[kRunCapacity];
    from.Load(start, count, values);
    for (int64_t i = 0; i < count; ++i) {
      if (values[i] > top) {
        sum = sum * std::exp(top - values[i]) + 1;
        top = values[i];
      } else {
        sum += values[i] == top ? 1 : std::exp(values[i] - top);  // Two equal infinities have no difference.
      }
      values[i] = top + std::log(sum);
    }
    to.Store(start, count, values);
  });
}

Status RunLogCumsumExp(const Call& call) {
  const int64_t axis = call.attributes<AxisAttributes>().axis;
  const Tensor& x = call.input(0);
  ForEachAxisSpan(call, axis, {&x, &call.output(), &kAbsent, &kAbsent},
                  [&](const AxisSpan* spans, std::byte* /*scratch*/) { ScanSpan(spans[0], spans[1], x.sizes[axis]); });
  return Ok();
}

}  // namespace

constexpr Kernel kLogCumsumExp = Kernel("log_cumsum_exp")
                                     .Attributes<AxisAttributes>("axis")
                                     .Inputs(1)
                                     .Infer(InferLogCumsumExp)
                                     .Run(RunLogCumsumExp)
                                     .MayOverwriteInput(0)
                                     .KeepsDimOrder();

}  // namespace preheat
