#include "kernels/cpu/axis/norm_loops.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {
namespace {

using V = Native::Vector;
using Math = VectorMath<Native>;
constexpr int64_t kLanes = Native::kLanes;
constexpr int kVectors = kMaxLanes / kLanes;  // These make up a cache line of a row.

template <typename Body>
[[gnu::always_inline]] inline void ForEachVector(const Body& body) {
  PREHEAT_UNROLL
  for (int v = 0; v < kVectors; ++v) body(v);
}

// Calls add(vector) for each vector of a row, with `filler` in the lanes past its end.
template <typename Add>
[[gnu::always_inline]] inline void ForEachVectorOfRow(const float* row, int64_t count, V filler, const Add& add) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) add(Native::Load(row + i));
  if (i < count) add(Math::First(Native::Load(row + i), count & (kLanes - 1), filler));
}

// Each step is done for all rows before the next, so that none waits for the sums across a vector or for the roots.
[[gnu::flatten]] bool NormalizeRows(const RowNorm& how, const Panel& from, int64_t rows, int64_t columns,
                                    const Panel& to) {
  const RowNorm norm = how;
  const Panel x = from;
  const float per_column = 1 / static_cast<float>(columns);
  float centers[RowNorm::kMaxRows] = {};
  float remainders[RowNorm::kMaxRows] = {};
  float factors[RowNorm::kMaxRows] = {};
  for (int64_t row = 0; row < rows && !norm.rms; ++row) {
    V sum = {};
    ForEachVectorOfRow(x.data + row * x.stride, columns, V{}, [&](V value) { sum += value; });
    centers[row] = Native::Sum(sum) * per_column;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const V center = Math::Of(centers[row]);
    V sum = {};
    V squares = {};
    ForEachVectorOfRow(x.data + row * x.stride, columns, center, [&](V value) {
      sum += value - center;
      squares = Native::MultiplyAdd(value - center, value - center, squares);
    });
    if (!norm.rms) remainders[row] = Native::Sum(sum) * per_column;
    factors[row] = Native::Sum(squares);
  }
  V faults = {};
  for (int64_t row = 0; row < rows; row += kLanes) {
    const V remainder = Native::Load(remainders + row);
    const V variance =
        Native::Max(V{}, Native::Load(factors + row) * per_column - remainder * remainder) + norm.epsilon;
    const V known = Math::First(variance, rows - row, Math::Of(1));
    faults += ((known >= 0x1p-100F) & (known < Math::kInfinity)) != 0 ? V{} : Math::Of(1);
    Native::Store(factors + row, 1 / Native::Sqrt(known));
  }
  if (Native::Sum(faults) != 0) return false;
  const Panel y = to;
  for (int64_t row = 0; row < rows; ++row) {
    const float* values = x.data + row * x.stride;
    const V center = Math::Of(centers[row]);
    const V factor = Math::Of(factors[row]);
    const V shift = Math::Of(-remainders[row] * factors[row]);
    Math::Fill(y.data + row * y.stride, columns, [&](auto at) {
      return Native::MultiplyAdd(Native::MultiplyAdd(at(values) - center, factor, shift), at(norm.scales),
                                 at(norm.biases));
    });
  }
  return true;
}

[[gnu::flatten]] void Softmax(bool logarithm, bool zero_if_masked, const Panel& panel, int64_t rows, int64_t columns) {
  constexpr int64_t kPiece = 32;  // Powers are added in pieces, and then the pieces are.
  const int64_t stride = panel.stride;
  for (int64_t column = 0; column < columns; column += kMaxLanes) {
    float* x = panel.data + column;
    const auto at = [&](int64_t row, int v) { return x + row * stride + v * kLanes; };
    V largest[kVectors];
    ForEachVector([&](int v) { largest[v] = Native::Load(at(0, v)); });
    for (int64_t row = 1; row < rows; ++row) {
      ForEachVector([&](int v) { largest[v] = Math::Maximum(largest[v], Native::Load(at(row, v))); });
    }
    V totals[kVectors] = {};
    for (int64_t first = 0; first < rows; first += kPiece) {
      V sums[kVectors] = {};
      for (int64_t row = first; row < Least(first + kPiece, rows); ++row) {
        V powers[kVectors];
        ForEachVector([&](int v) { sums[v] += powers[v] = Math::Decay(largest[v] - Native::Load(at(row, v))); });
        if (!logarithm) ForEachVector([&](int v) { Native::Store(at(row, v), powers[v]); });
      }
      ForEachVector([&](int v) { totals[v] += sums[v]; });
    }
    for (int v = 0; v < kVectors; ++v) {
      const V top = largest[v];
      const V last = logarithm ? Math::Log(totals[v]) : 1 / totals[v];
      const Native::Ints is_zero = top == (zero_if_masked ? -Math::kInfinity : __builtin_nanf(""));
      for (int64_t row = 0; row < rows; ++row) {
        const V value = Native::Load(at(row, v));
        Native::Store(at(row, v), is_zero ? V{} : logarithm ? value - top - last : value * last);
      }
    }
  }
}

// Lanes past the last column are replaced, since whatever lies there could overflow.
[[gnu::flatten]] void SumDeviations(const Panel& panel, int64_t rows, int64_t columns, const float* centers,
                                    float* sums, float* squares) {
  const Panel x = panel;
  int64_t column = 0;
  const auto add = [&](auto vectors, auto keep) {
    constexpr int kCount = decltype(vectors)::value;
    V middles[kCount];
    V firsts[kCount] = {};
    V seconds[kCount] = {};
    PREHEAT_UNROLL
    for (int v = 0; v < kCount; ++v) middles[v] = Native::Load(centers + column + v * kLanes);
    for (int64_t row = 0; row < rows; ++row) {
      PREHEAT_UNROLL
      for (int v = 0; v < kCount; ++v) {
        const V deviation = keep(Native::Load(x.data + row * x.stride + column + v * kLanes)) - middles[v];
        firsts[v] += deviation;
        seconds[v] = Native::MultiplyAdd(deviation, deviation, seconds[v]);
      }
    }
    PREHEAT_UNROLL
    for (int v = 0; v < kCount; ++v) {
      Native::Store(sums + column + v * kLanes, firsts[v]);
      Native::Store(squares + column + v * kLanes, seconds[v]);
    }
    column += kCount * kLanes;
  };
  while (column + 4 * kLanes <= columns) add(std::integral_constant<int, 4>(), [](V value) { return value; });
  while (column < columns) {
    add(std::integral_constant<int, 1>(), [&](V value) { return Math::First(value, columns - column, V{}); });
  }
}

[[gnu::flatten]] void Standardize(const ColumnStandardization& standardization, const Panel& from, int64_t rows,
                                  int64_t columns, const Panel& to) {
  const ColumnStandardization how = standardization;
  const Panel x = from;
  const Panel y = to;
  const auto standardize = [&](V value, V center, V factor, V shift, int64_t row) {
    return Native::MultiplyAdd(Native::MultiplyAdd(value - center, factor, shift), Math::Of(how.scales[row]),
                               Math::Of(how.biases[row]));
  };
  // A cache line of columns at a time keeps their numbers in registers.
  int64_t column = 0;
  for (; column + kMaxLanes <= columns; column += kMaxLanes) {
    V centers[kVectors];
    V factors[kVectors];
    V shifts[kVectors];
    ForEachVector([&](int v) {
      centers[v] = Native::Load(how.centers + column + v * kLanes);
      factors[v] = Native::Load(how.factors + column + v * kLanes);
      shifts[v] = Native::Load(how.shifts + column + v * kLanes);
    });
    for (int64_t row = 0; row < rows; ++row) {
      V results[kVectors];
      ForEachVector([&](int v) {
        const V value = Native::Load(x.data + row * x.stride + column + v * kLanes);
        results[v] = standardize(value, centers[v], factors[v], shifts[v], row);
      });
      ForEachVector([&](int v) { Native::Store(y.data + row * y.stride + column + v * kLanes, results[v]); });
    }
  }
  for (int64_t row = 0; row < rows && column < columns; ++row) {
    Math::Fill(y.data + row * y.stride + column, columns - column, [&](auto at) {
      return standardize(at(x.data + row * x.stride + column), at(how.centers + column), at(how.factors + column),
                         at(how.shifts + column), row);
    });
  }
}

}  // namespace

const NormLoops NormLoops::PREHEAT_NATIVE = {NormalizeRows, Softmax, SumDeviations, Standardize};

}  // namespace preheat
