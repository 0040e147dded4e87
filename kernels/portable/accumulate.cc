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

// Sums neighbouring spans together, for an axis along which each element is in another cache line.
template <typename Stored, typename T>
Status SumAcross(const Call& call, int64_t axis, const StridedWalk& starts) {
  const Tensor& in = call.input(0);
  const Tensor& out = call.output();
  const int64_t from_step = starts.run_stride(0);
  const int64_t to_step = starts.run_stride(1);
  const int64_t work = std::min<int64_t>(in.sizes[axis], kRunCapacity);
  ForEachRange(call, starts.element_count(), work, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    starts.ForEachRun(begin, end, kRunCapacity, [&](const int64_t* offsets, int64_t count) {
      T totals[kRunCapacity] = {};
      for (int64_t position = 0; position < in.sizes[axis]; ++position) {
        const Stored* values = in.as<Stored>() + offsets[0] + position * in.strides[axis];
        Stored* sums = out.as<Stored>() + offsets[1] + position * out.strides[axis];
        for (int64_t i = 0; i < count; ++i) {
          totals[i] = WrappingAdd<T>(totals[i], values[i * from_step]);
          sums[i * to_step] = static_cast<Stored>(totals[i]);
        }
      }
    });
  });
  return Ok();
}

Status RunAccumulate(const Call& call) {
  const auto attributes = call.attributes<AccumulateAttributes>();
  const Tensor& in = call.input(0);
  auto accumulate = IsFloat(in.dtype) ? AccumulateSpan<double> : AccumulateSpan<int64_t>;
  if (attributes.multiply == 0 && (in.dtype == DType::kF32 || in.dtype == DType::kI64)) {
    constexpr int64_t kManySpans = 8;
    const bool is_float = in.dtype == DType::kF32;
    const StridedWalk starts = WalkSpanStarts(attributes.axis, {&in, &call.output(), &kAbsent, &kAbsent});
    if (starts.run_length() >= kManySpans && starts.run_stride(0) < in.strides[attributes.axis]) {
      return (is_float ? SumAcross<float, double> : SumAcross<int64_t, int64_t>)(call, attributes.axis, starts);
    }
    accumulate = is_float ? SumSpan<float, double> : SumSpan<int64_t, int64_t>;
  }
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
