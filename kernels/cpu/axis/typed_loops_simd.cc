#include "kernels/cpu/axis/typed_loops.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {
namespace {

template <ReduceOp kOp, typename T>
struct Folding {
  typedef T Vector __attribute__((vector_size(sizeof(Native::Vector))));  // NOLINT(modernize-use-using)
  static constexpr int64_t kLanes = sizeof(Vector) / sizeof(T);

  template <typename X>
  [[gnu::always_inline]] static X Merge(X a, X b) {
    if constexpr (kOp == ReduceOp::kSum) return a + b;
    if constexpr (kOp == ReduceOp::kProduct) return a * b;
    if constexpr (kOp == ReduceOp::kMinimum) return b < a ? b : a;
    if constexpr (kOp == ReduceOp::kMaximum) return b > a ? b : a;
  }

  static void Run(const void* from, int64_t count, void* total) {
    const T* x = static_cast<const T*>(from);
    T result = *static_cast<T*>(total);
    int64_t i = 0;
    if (count >= 2 * kLanes) {
      auto even = LoadVector<Vector>(x);
      auto odd = LoadVector<Vector>(x + kLanes);
      for (i = 2 * kLanes; i + 2 * kLanes <= count; i += 2 * kLanes) {
        even = Merge(even, LoadVector<Vector>(x + i));
        odd = Merge(odd, LoadVector<Vector>(x + i + kLanes));
      }
      T lanes[kLanes];
      StoreVector(lanes, Merge(even, odd));
      for (const T lane : lanes) result = Merge(result, lane);
    }
    for (; i < count; ++i) result = Merge(result, x[i]);
    *static_cast<T*>(total) = result;
  }

  static void Columns(const void* from, int64_t stride, int64_t rows, int64_t columns, void* totals) {
    for (int64_t row = 0; row < rows; ++row) {
      const T* x = static_cast<const T*>(from) + row * stride;
      for (int64_t i = 0; i < columns; i += kLanes) {
        auto next = LoadVector<Vector>(x + i);
        if constexpr (kOp == ReduceOp::kProduct) {  // What lies past the row must not raise the overflow flag.
          next = LaneNumbers<Native>() < static_cast<int32_t>(columns - i) ? next : Vector{};
        }
        T* total = static_cast<T*>(totals) + i;
        StoreVector(total, Merge(LoadVector<Vector>(total), next));
      }
    }
  }
};

template <ReduceOp kOp, typename T>
TypedFold FoldOf(T neutral) {
  TypedFold fold{Folding<kOp, T>::Run, Folding<kOp, T>::Columns, 0};
  __builtin_memcpy(&fold.neutral, &neutral, sizeof(neutral));
  return fold;
}

template <typename T>
TypedFold Extreme(ReduceOp op, T lowest, T highest) {
  if (op == ReduceOp::kMinimum) return FoldOf<ReduceOp::kMinimum>(highest);
  return op == ReduceOp::kMaximum ? FoldOf<ReduceOp::kMaximum>(lowest) : TypedFold{};
}

// Sums are unsigned, so that they wrap around.
TypedFold Find(ReduceOp op, DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return Extreme<uint8_t>(op, 0, 1);
    case DType::kU8:
      return Extreme<uint8_t>(op, 0, UINT8_MAX);
    case DType::kI8:
      return Extreme<int8_t>(op, INT8_MIN, INT8_MAX);
    case DType::kI32:
      return op == ReduceOp::kSum ? FoldOf<ReduceOp::kSum, uint32_t>(0) : Extreme<int32_t>(op, INT32_MIN, INT32_MAX);
    case DType::kI64:
      return op == ReduceOp::kSum ? FoldOf<ReduceOp::kSum, uint64_t>(0) : Extreme<int64_t>(op, INT64_MIN, INT64_MAX);
    case DType::kF32:
      return op == ReduceOp::kProduct ? FoldOf<ReduceOp::kProduct, float>(1) : TypedFold{};
    default:
      return {};
  }
}

}  // namespace

const TypedLoops TypedLoops::PREHEAT_NATIVE = {Find};

}  // namespace preheat
