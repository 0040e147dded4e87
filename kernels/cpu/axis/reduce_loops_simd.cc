#include "kernels/cpu/axis/reduce_loops.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/load_as.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {
namespace {

using V = Native::Vector;
using Ints = Native::Ints;
using Math = VectorMath<Native>;
constexpr int64_t kLanes = Native::kLanes;

constexpr bool Adds(FoldOp op) { return op == FoldOp::kSum || op == FoldOp::kSumOfSquares; }

template <FoldOp kOp>
[[gnu::always_inline]] inline V Merge(V total, V x) {
  return Adds(kOp) ? total + x : kOp == FoldOp::kMinimum ? Math::Minimum(total, x) : Math::Maximum(total, x);
}

template <FoldOp kOp, typename T>
[[gnu::always_inline]] inline float FoldRow(const T* row, int64_t count) {
  const V neutral = Math::Of(Adds(kOp) ? 0 : kOp == FoldOp::kMinimum ? Math::kInfinity : -Math::kInfinity);
  const auto term_of = [](V x) { return kOp == FoldOp::kSumOfSquares ? x * x : x; };
  const auto term = [&](int64_t i) { return term_of(LoadAs<Native>(row + i)); };
  V total = neutral;
  int64_t i = 0;
  if (count >= 4 * kLanes) {  // Four chains keep a step from waiting for the one before.
    V totals[4];
    PREHEAT_UNROLL
    for (int k = 0; k < 4; ++k) totals[k] = term(k * kLanes);
    for (i = 4 * kLanes; i + 4 * kLanes <= count; i += 4 * kLanes) {
      PREHEAT_UNROLL
      for (int k = 0; k < 4; ++k) totals[k] = Merge<kOp>(totals[k], term(i + k * kLanes));
    }
    total = Merge<kOp>(Merge<kOp>(totals[0], totals[1]), Merge<kOp>(totals[2], totals[3]));
  }
  for (; i + kLanes <= count; i += kLanes) total = Merge<kOp>(total, term(i));
  if (i < count)
    total = Merge<kOp>(total, term_of(Math::First(LoadAs<Native>(row + i), count & (kLanes - 1), neutral)));
  if (Adds(kOp)) return Native::Sum(total);
  if (!Math::kIsArm64 && Native::Sum(Math::IsNan(total) ? Math::Of(1) : V{}) != 0) return __builtin_nanf("");
  return kOp == FoldOp::kMinimum ? -Math::HighestLane(-total) : Math::HighestLane(total);
}

template <FoldOp kOp, typename T>
[[gnu::flatten]] void FoldEachRow(const T* first, const StoredRows& all, float* to) {
  const StoredRows rows = all;
  for (int64_t r = 0; r < rows.rows; ++r) to[r] = FoldRow<kOp>(first + r * rows.stride, rows.columns);
}

void FoldRows(FoldOp op, const StoredRows& rows, float* to) {
  if (op == FoldOp::kSumOfSquares)
    return FoldEachRow<FoldOp::kSumOfSquares>(static_cast<const float*>(rows.data), rows, to);
  WithFloats(rows.dtype, rows.data, [&](const auto* first) {
    if (op == FoldOp::kSum) return FoldEachRow<FoldOp::kSum>(first, rows, to);
    op == FoldOp::kMinimum ? FoldEachRow<FoldOp::kMinimum>(first, rows, to)
                           : FoldEachRow<FoldOp::kMaximum>(first, rows, to);
  });
}

template <bool kSquares>
void AddGapsOf(const float* x, const float* panel, int64_t length, int64_t columns, float* totals) {
  constexpr int kVectors = Least(8, ReduceLoops::kGapColumns / kLanes);
  for (int64_t first = 0; first < columns; first += kVectors * kLanes) {
    V sums[kVectors] = {};
    for (int64_t i = 0; i < length; ++i) {
      const V own = Math::Of(x[i]);
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const V gap = own - Native::Load(panel + i * ReduceLoops::kGapColumns + first + v * kLanes);
        sums[v] = kSquares ? Native::MultiplyAdd(gap, gap, sums[v]) : sums[v] + Math::Abs(gap);
      }
    }
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      float* to = totals + first + v * kLanes;
      Native::Store(to, Native::Load(to) + sums[v]);
    }
  }
}

void AddGaps(bool squares, const float* x, const float* panel, int64_t length, int64_t columns, float* totals) {
  (squares ? AddGapsOf<true> : AddGapsOf<false>)(x, panel, length, columns, totals);
}

// It goes backwards without a branch, so the first match is the last to be kept. Matches past the row's end lose to it.
int64_t Find(const float* row, int64_t count, float value) {
  if (__builtin_isnan(value)) {
    int64_t i = 0;
    while (i < count - 1 && !__builtin_isnan(row[i])) ++i;
    return i;
  }
  int64_t i = (count - 1) & -kLanes;
  V negated = -__builtin_convertvector(LaneNumbers<Native>() + static_cast<int32_t>(i), V);
  V found = Math::Of(static_cast<float>(1 - count));
  for (; i >= 0; i -= kLanes, negated += static_cast<float>(kLanes)) {
    found = Native::Load(row + i) == value ? negated : found;
  }
  return static_cast<int32_t>(-Math::HighestLane(found));
}

template <bool kLargest>
void ExtendExtremesOf(const StoredRows& all, int32_t position, float* values, int32_t* positions) {
  constexpr int kVectors = kMaxLanes / kLanes;
  const StoredRows rows = all;
  for (int64_t column = 0; column < rows.columns; column += kMaxLanes) {
    V best[kVectors];
    Ints places[kVectors];
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      best[v] = Native::Load(values + column + v * kLanes);
      places[v] = LoadVector<Ints>(positions + column + v * kLanes);
    }
    Ints place = Ints{} + position;
    for (int64_t r = 0; r < rows.rows; ++r, place += 1) {
      const float* row = static_cast<const float*>(rows.data) + r * rows.stride + column;
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const V x = Native::Load(row + v * kLanes);
        const Ints stays = (kLargest ? x <= best[v] : x >= best[v]) | Math::IsNan(best[v]);
        best[v] = stays ? best[v] : x;
        places[v] = stays ? places[v] : place;
      }
    }
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Native::Store(values + column + v * kLanes, best[v]);
      StoreVector(positions + column + v * kLanes, places[v]);
    }
  }
}

void ExtendExtremes(bool largest, const StoredRows& rows, int32_t position, float* values, int32_t* positions) {
  (largest ? ExtendExtremesOf<true> : ExtendExtremesOf<false>)(rows, position, values, positions);
}

}  // namespace

const ReduceLoops ReduceLoops::PREHEAT_NATIVE = {FoldRows, AddGaps, Find, ExtendExtremes};

}  // namespace preheat
