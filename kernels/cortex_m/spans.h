// The one walk that all the elementwise kernels for Cortex-M share, so that each adds only its loop.
#pragma once

#include "kernels/cortex_m/index.h"

namespace preheat::cortex {

template <typename T>
struct StridedSpan {
  [[gnu::always_inline]] T& operator[](Index i) const { return first[i * step]; }

  T* first;
  Index step;
};

// One strided span of the result (tensor 0), and the matching spans of the one or two operands that broadcast to it.
struct Spans {
  template <typename T>
  StridedSpan<T> of(int tensor) const {
    return {static_cast<T*>(first[tensor]), steps[tensor]};
  }

  Index length;
  void* first[3];
  Index steps[3];
};

void WalkSpans(const Tensor& result, const Tensor& a, const Tensor& b, void (*visit)(const void*, const Spans&),
               const void* context);

// Calls visit(spans) repeatedly, until the spans have covered the result.
template <typename Visit>
void ForEachSpan(const Tensor& result, const Tensor& a, const Tensor& b, const Visit& visit) {
  WalkSpans(
      result, a, b, [](const void* context, const Spans& spans) { (*static_cast<const Visit*>(context))(spans); },
      &visit);
}

// Calls visit(count, result, a, b) for spans of adjacent elements, as the fast loops take them. If a tensor has
// another stride, it is called for each element. `b` is kAbsent, or has the type of input 0.
template <typename From, typename To, typename Visit>
Status ForEachDenseSpan(const Call& call, const Tensor& b, const Visit& visit) {
  ForEachSpan(call.output(), call.input(0), b, [&](const Spans& spans) {
    const bool is_dense = spans.steps[0] == 1 && spans.steps[1] == 1 && (spans.steps[2] == 1 || !b.present());
    const Index count = is_dense ? spans.length : 1;
    for (Index i = 0; i < spans.length; i += count) {
      visit(count, &spans.of<To>(0)[i], &spans.of<const From>(1)[i],
            spans.of<const From>(2).first + i * spans.steps[2]);
    }
  });
  return Ok();
}

// Sets each element of the result to function(input 0). The function is copied, so that it can stay in registers.
template <typename From, typename To, typename Function>
Status Map(const Call& call, const Function& function) {
  ForEachSpan(call.output(), call.input(0), kAbsent, [&](const Spans& spans) {
    const Function local = function;
    const StridedSpan<To> to = spans.of<To>(0);
    const StridedSpan<From> from = spans.of<From>(1);
    for (Index i = 0, length = spans.length; i < length; ++i) to[i] = local(from[i]);
  });
  return Ok();
}

// Sets each element of the result's span to function(first operand, second operand).
template <typename T, typename Function>
void Combine(const Spans& spans, Function function) {
  const StridedSpan<T> to = spans.of<T>(0);
  const StridedSpan<T> a = spans.of<T>(1);
  const StridedSpan<T> b = spans.of<T>(2);
  for (Index i = 0, length = spans.length; i < length; ++i) to[i] = function(a[i], b[i]);
}

}  // namespace preheat::cortex
