#include "kernels/portable/distance.h"

#include <cmath>

#include "kernels/common/axis_spans.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"

namespace preheat {
namespace {

Status InferDistance(const Call& call, Results& results) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  if (!(call.attributes<DistanceAttributes>().p >= 0)) return Invalid("p must not be negative");
  if (!IsFloat(a.dtype)) return Invalid("distances need a float dtype");
  if (!b.present()) {
    if (a.rank != 2) return Invalid("the operand must have rank 2, not {}", a.rank);
    const int64_t pairs = SaturatingMultiply(a.sizes[0], std::max<int64_t>(a.sizes[0] - 1, 0));
    const int64_t count = IsSize(pairs) ? pairs / 2 : kTooLarge;
    results.Add(a.dtype, {&count, 1});
    return Ok();
  }
  if (b.dtype != a.dtype) return Invalid("the operands have different dtypes");
  if (a.rank < 2 || b.rank < 2) return Invalid("the operands must have rank 2 or more, not {} and {}", a.rank, b.rank);
  if (!call.Agree(a.size(-1), b.size(-1))) return Invalid("rows of {} and {} elements differ", a.size(-1), b.size(-1));
  TensorType& type = results.Add(a.dtype, a.shape().subspan(0, a.rank - 2));
  PREHEAT_TRY(BroadcastWith(call, b.shape().subspan(0, b.rank - 2), type));
  type.sizes[type.rank++] = a.size(-2);
  type.sizes[type.rank++] = b.size(-2);
  return Ok();
}

// With an infinite p, PyTorch's cdist skips a NaN, whereas its pdist returns it.
double Distance(const AxisSpan& a, const AxisSpan& b, int64_t length, double p, bool skips_nan) {
  double total = 0;
  InRuns(length, [&](int64_t start, int64_t count) {
    double x[kRunCapacity];
    double y[kRunCapacity];
    a.Load(start, count, x);
    b.Load(start, count, y);
    const auto fold = [&](auto function) {
      for (int64_t i = 0; i < count; ++i) total = function(total, std::fabs(x[i] - y[i]));
    };
    if (p == 0) {
      fold([](double sum, double gap) { return sum + Minimum(std::ceil(gap), 1.0); });
    } else if (p == 1) {
      fold([](double sum, double gap) { return sum + gap; });
    } else if (p == 2) {
      fold([](double sum, double gap) { return sum + gap * gap; });
    } else if (std::isinf(p)) {
      fold([=](double largest, double gap) { return skips_nan && std::isnan(gap) ? largest : Maximum(largest, gap); });
    } else {
      fold([p](double sum, double gap) { return sum + std::pow(gap, p); });
    }
  });
  return p == 0 || p == 1 || std::isinf(p) ? total : p == 2 ? std::sqrt(total) : std::pow(total, 1 / p);
}

void MeasureWithin(const Call& call, double p) {
  const Tensor& a = call.input(0);
  const Tensor& out = call.output();
  const int64_t rows = a.sizes[0];
  const auto row = [&](int64_t i) { return AxisSpan(a, i * a.strides[0], a.strides[1]); };
  ForEachRange(call, rows, a.ElementCount(), [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    int64_t position = begin * (2 * rows - begin - 1) / 2;
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t j = i + 1; j < rows; ++j) {
        Store(Distance(row(i), row(j), a.sizes[1], p, false), out, position++ * out.strides[0]);
      }
    }
  });
}

void MeasureBetween(const Call& call, double p) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  LocalTensor a_rows(a);
  LocalTensor b_rows(b);
  a_rows.Select(a.rank - 1, 0).InsertAxis(a.rank - 1);
  b_rows.Select(b.rank - 1, 0).InsertAxis(b.rank - 2);
  const StridedWalk walk({&call.output(), &a_rows, &b_rows});
  ForEachRange(call, walk.element_count(), a.size(-1), [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    walk.ForEachElement(begin, end, [&](const int64_t* offsets) {
      const double distance =
          Distance({a, offsets[1], a.stride(-1)}, {b, offsets[2], b.stride(-1)}, a.size(-1), p, true);
      Store(distance, call.output(), offsets[0]);
    });
  });
}

Status RunDistance(const Call& call) {
  (call.input(1).present() ? MeasureBetween : MeasureWithin)(call, call.attributes<DistanceAttributes>().p);
  return Ok();
}

}  // namespace

constexpr Kernel kDistance =
    Kernel("distance").Attributes<DistanceAttributes>("p:f").Inputs(1, 1).Infer(InferDistance).Run(RunDistance);

}  // namespace preheat
