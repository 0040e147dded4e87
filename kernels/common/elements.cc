#include "kernels/common/elements.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/common/half.h"
#include "kernels/common/strided_walk.h"

namespace preheat {
namespace {

// A stored bool, for which any byte but zero is true.
struct Boolean {
  uint8_t byte;
};

template <typename T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return static_cast<To>(value.byte != 0);
  } else if constexpr (kIsHalf<From>) {
    return Convert<To>(value.ToFloat());
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return {value != 0};
  } else if constexpr (kIsHalf<To>) {
    return To::From(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // C++ leaves an out-of-range conversion undefined. Like x86, this gives the lowest number of the register's width.
    if (std::is_same_v<To, uint64_t> && value >= From{0x1p63} && value < From{0x1p64}) return static_cast<To>(value);
    using Register = std::conditional_t<sizeof(To) == 8 || std::is_unsigned_v<To>, int64_t, int32_t>;
    constexpr Register kLowest = std::numeric_limits<Register>::min();
    const bool fits = value >= static_cast<From>(kLowest) && value < -static_cast<From>(kLowest);
    return static_cast<To>(fits ? static_cast<Register>(value) : kLowest);
  } else {
    return static_cast<To>(value);
  }
}

template <DType kDType, typename Stored, typename Body>
void IfKept(const Body& body) {
  if constexpr (IsKept(kDType)) {
    body(Stored{});
  } else {
    __builtin_trap();  // Opening refuses any Plan that has this dtype.
  }
}

template <typename Body>
void WithStoredType(DType dtype, const Body& body) {
  // clang-format off
  switch (dtype) {
    case DType::kBool: return IfKept<DType::kBool, Boolean>(body);
    case DType::kU8: return IfKept<DType::kU8, uint8_t>(body);
    case DType::kI8: return IfKept<DType::kI8, int8_t>(body);
    case DType::kU16: return IfKept<DType::kU16, uint16_t>(body);
    case DType::kI16: return IfKept<DType::kI16, int16_t>(body);
    case DType::kU32: return IfKept<DType::kU32, uint32_t>(body);
    case DType::kI32: return IfKept<DType::kI32, int32_t>(body);
    case DType::kU64: return IfKept<DType::kU64, uint64_t>(body);
    case DType::kI64: return IfKept<DType::kI64, int64_t>(body);
    case DType::kF16: return IfKept<DType::kF16, Float16>(body);
    case DType::kBF16: return IfKept<DType::kBF16, BFloat16>(body);
    case DType::kF32: return IfKept<DType::kF32, float>(body);
    case DType::kF64: return IfKept<DType::kF64, double>(body);
    default: return;
  }
  // clang-format on
}

// Reads an element through memcpy, since constants in a file need not be aligned.
template <typename T>
T Read(const std::byte* base, int64_t index) {
  T value;
  std::memcpy(&value, base + index * static_cast<int64_t>(sizeof(T)), sizeof(T));
  return value;
}

template <int64_t kBytes>
void CopyStrided(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride * kBytes, from + i * from_stride * kBytes, kBytes);
}

template <typename Working>
void ConvertElements(const StridedWalk& walk, const Tensor& from, const Tensor& to) {
  walk.ForEachRun(0, walk.element_count(), kRunCapacity, [&](const int64_t* offsets, int64_t length) {
    Working run[kRunCapacity];
    LoadRun(from, offsets[1], walk.run_stride(1), length, run);
    StoreRun(run, length, to, offsets[0], walk.run_stride(0));
  });
}

}  // namespace

template <typename Working>
void LoadRun(const Tensor& from, int64_t offset, int64_t stride, int64_t count, Working* to) {
  const std::byte* base = from.at(offset);
  WithStoredType(from.dtype, [&](auto stored) {
    if (std::is_same_v<decltype(stored), Working> && stride == 1 && count > 1) {
      std::memcpy(to, base, count * sizeof(Working));
      return;
    }
    for (int64_t i = 0; i < count; ++i) to[i] = Convert<Working>(Read<decltype(stored)>(base, i * stride));
  });
}

template <typename Working>
void StoreRun(const Working* from, int64_t count, const Tensor& to, int64_t offset, int64_t stride) {
  WithStoredType(to.dtype, [&](auto stored) {
    using Stored = decltype(stored);
    Stored* base = to.as<Stored>() + offset;
    if (std::is_same_v<Stored, Working> && stride == 1 && count > 1) {
      std::memcpy(static_cast<void*>(base), from, count * sizeof(Working));
      return;
    }
    for (int64_t i = 0; i < count; ++i) base[i * stride] = Convert<Stored>(from[i]);
  });
}

template void LoadRun(const Tensor&, int64_t, int64_t, int64_t, float*);
template void LoadRun(const Tensor&, int64_t, int64_t, int64_t, double*);
template void LoadRun(const Tensor&, int64_t, int64_t, int64_t, int64_t*);
template void StoreRun(const float*, int64_t, const Tensor&, int64_t, int64_t);
template void StoreRun(const double*, int64_t, const Tensor&, int64_t, int64_t);
template void StoreRun(const int64_t*, int64_t, const Tensor&, int64_t, int64_t);

void CopyRun(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t count, int64_t element_bytes) {
  if (from_stride == 1 && to_stride == 1) {
    // A damaged Plan may make the two overlap. With memmove that gives a wrong result, but no undefined behaviour.
    if (count > 0 && from != to) std::memmove(to, from, static_cast<size_t>(count * element_bytes));
    return;
  }
  const auto copy = WithElementBytes(element_bytes, [](auto bytes) { return &CopyStrided<bytes>; });
  copy(static_cast<const std::byte*>(from), from_stride, static_cast<std::byte*>(to), to_stride, count);
}

void VisitRun(const Tensor& tensor, int64_t offset, int64_t stride, int64_t count, WriteVisitor& visitor) {
  const int64_t adjacent = stride == 1 ? count : 1;
  const auto bytes = static_cast<size_t>(adjacent * ElementBytes(tensor.dtype));
  for (int64_t i = 0; i < count; i += adjacent) visitor.Visit(tensor.at(offset + i * stride), bytes);
}

void CopyElements(const Tensor& from, const Tensor& to) {
  const StridedWalk walk({&to, &from});
  if (from.dtype != to.dtype) {
    const bool exact_as_double = IsFloat(from.dtype) || (from.dtype == DType::kU64 && IsFloat(to.dtype));
    return exact_as_double ? ConvertElements<double>(walk, from, to) : ConvertElements<int64_t>(walk, from, to);
  }
  bool same = from.data == to.data;
  for (int axis = 0; axis < walk.rank(); ++axis) same = same && walk.stride(axis, 0) == walk.stride(axis, 1);
  if (same) return;
  walk.ForEachRun([&](const int64_t* offsets, int64_t length) {
    CopyRun(from.at(offsets[1]), walk.run_stride(1), to.at(offsets[0]), walk.run_stride(0), length,
            ElementBytes(to.dtype));
  });
}

}  // namespace preheat
