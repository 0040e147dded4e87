// The one walk that all the elementwise kernels for Cortex-M share, so that each adds only its loop.
#pragma once

#include "kernels/cortex_m/index.h"

namespace preheat::cortex {

template <typename T>
struct Line {
  [[gnu::always_inline]] T& operator[](Index i) const { return first[i * step]; }

  T* first;
  Index step;
};

// A run of the result, and those of the one or two operands that broadcast to it.
struct Run {
  template <typename T>
  Line<T> line(int tensor) const {
    return {static_cast<T*>(first[tensor]), steps[tensor]};
  }

  Index length;
  void* first[3];
  Index steps[3];
};

void WalkRuns(const Tensor& result, const Tensor& a, const Tensor& b, void (*visit)(const void*, const Run&),
              const void* context);

// Calls visit(run) for runs that cover the result.
template <typename Visit>
void ForEachRun(const Tensor& result, const Tensor& a, const Tensor& b, const Visit& visit) {
  WalkRuns(
      result, a, b, [](const void* context, const Run& run) { (*static_cast<const Visit*>(context))(run); }, &visit);
}

// Calls visit(count, result, a, b) for runs of adjacent elements, as XNNPACK's microkernels take them. Where there are
// other steps, each element is a run. `b` is kAbsent, or of the type of input 0.
template <typename From, typename To, typename Visit>
Status ForEachDenseRun(const Call& call, const Tensor& b, const Visit& visit) {
  ForEachRun(call.output(), call.input(0), b, [&](const Run& run) {
    const bool is_dense = run.steps[0] == 1 && run.steps[1] == 1 && (run.steps[2] == 1 || !b.present());
    const Index count = is_dense ? run.length : 1;
    for (Index i = 0; i < run.length; i += count) {
      visit(count, &run.line<To>(0)[i], &run.line<const From>(1)[i], run.line<const From>(2).first + i * run.steps[2]);
    }
  });
  return Ok();
}

// result = function(input 0), element by element. The function is copied, so that it can stay in registers.
template <typename From, typename To, typename Function>
Status Map(const Call& call, const Function& function) {
  ForEachRun(call.output(), call.input(0), kAbsent, [&](const Run& run) {
    const Function local = function;
    const Line<To> to = run.line<To>(0);
    const Line<From> from = run.line<From>(1);
    for (Index i = 0, length = run.length; i < length; ++i) to[i] = local(from[i]);
  });
  return Ok();
}

// run's result = function(its first operand, its second).
template <typename T, typename Function>
void Combine(const Run& run, Function function) {
  const Line<T> to = run.line<T>(0);
  const Line<T> a = run.line<T>(1);
  const Line<T> b = run.line<T>(2);
  for (Index i = 0, length = run.length; i < length; ++i) to[i] = function(a[i], b[i]);
}

}  // namespace preheat::cortex
