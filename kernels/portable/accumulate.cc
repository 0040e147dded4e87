#include "kernels/portable/accumulate.h"

#include "kernels/common/axis_spans.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/wrapping.h"

namespace preheat {
namespace {

Status InferAccumulate(const Call& call, Results& results) {
  if (!IsReal(call.input(0).dtype)) return Invalid("the operand must have a real dtype");
  PREHEAT_TRY(CheckAxis(call.attributes<AccumulateAttributes>().axis, call.input(0).rank));
  return InferSame(call, results);
}

template <typename T>
void AccumulateSpan(const AxisSpan& from, const AxisSpan& to, int64_t length, bool multiply) {
  T total = multiply ? 1 : 0;
  InRuns(length, [&](int64_t start, int64_t count) {
    T values[kRunCapacity];
    from.Load(start, count, values);
    for (int64_t i = 0; i < count; ++i) {
      values[i] = total = multiply ? WrappingMultiply(total, values[i]) : WrappingAdd(total, values[i]);
    }
    to.Store(start, count, values);
  });
}

// Sums elements of the type `Stored` where they lie, since converting them in runs would take longer than adding.
template <typename Stored, typename T>
void SumSpan(const AxisSpan& from, const AxisSpan& to, int64_t length, bool /*multiply*/) {
  const Stored* values = from.tensor.as<Stored>() + from.offset;
  Stored* sums = to.tensor.as<Stored>() + to.offset;
  const int64_t from_stride = from.stride;
  const int64_t to_stride = to.stride;
  T total = 0;
  for (int64_t i = 0; i < length; ++i) {
    total = WrappingAdd<T>(total, values[i * from_stride]);
    sums[i * to_stride] = static_cast<Stored>(total);
  }
}

Status RunAccumulate(const Call& call) {
  const auto attributes = call.attributes<AccumulateAttributes>();
  const Tensor& in = call.input(0);
  auto accumulate = IsFloat(in.dtype) ? AccumulateSpan<double> : AccumulateSpan<int64_t>;
  if (attributes.multiply == 0 && in.dtype == DType::kF32) accumulate = SumSpan<float, double>;
  if (attributes.multiply == 0 && in.dtype == DType::kI64) accumulate = SumSpan<int64_t, int64_t>;
  ForEachAxisSpan(call, attributes.axis, {&in, &call.output(), &kAbsent, &kAbsent},
                  [&](const AxisSpan* spans, std::byte* /*scratch*/) {
                    accumulate(spans[0], spans[1], in.sizes[attributes.axis], attributes.multiply != 0);
                  });
  return Ok();
}

}  // namespace

constexpr Kernel kAccumulate = Kernel("accumulate")
                                   .Attributes<AccumulateAttributes>("axis multiply:b")
                                   .Inputs(1)
                                   .Infer(InferAccumulate)
                                   .Run(RunAccumulate)
                                   .MayOverwriteInput(0)
                                   .KeepsDimOrder();

}  // namespace preheat
