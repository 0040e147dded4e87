#pragma once

#include <cstdint>

namespace preheat {

// The numbers are stored in Plans and shown by the C API, so new ones go at the end. A DType fills an attribute word.
enum class DType : int64_t {
  kNone = 0,  // An optional operand that is absent.
  kBool = 1,
  kU8 = 2,
  kI8 = 3,
  kI16 = 4,
  kI32 = 5,
  kI64 = 6,
  kF16 = 7,
  kBF16 = 8,
  kF32 = 9,
  kF64 = 10,
  kU16 = 11,
  kU32 = 12,
  kU64 = 13,
  kC32 = 14,  // Complex types, named by their whole width. Kernels only move them; arithmetic sees their parts.
  kC64 = 15,
  kC128 = 16,
};

constexpr bool IsValid(DType t) { return t > DType::kNone && t <= DType::kC128; }
constexpr bool IsFloat(DType t) { return t >= DType::kF16 && t <= DType::kF64; }
constexpr bool IsHalf(DType t) { return t == DType::kF16 || t == DType::kBF16; }
constexpr bool IsComplex(DType t) { return t >= DType::kC32 && t <= DType::kC128; }
constexpr bool IsReal(DType t) { return IsValid(t) && !IsComplex(t); }
// Bool is not an integer.
constexpr bool IsInteger(DType t) { return IsReal(t) && !IsFloat(t) && t != DType::kBool; }

namespace internal {
inline constexpr uint8_t kElementBytes[] = {0, 1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 2, 4, 8, 4, 8, 16};
inline constexpr const char* kDTypeNames[] = {"none", "bool", "u8",  "i8",  "i16", "i32", "i64", "f16", "bf16",
                                              "f32",  "f64",  "u16", "u32", "u64", "c32", "c64", "c128"};
}  // namespace internal

constexpr int64_t ElementBytes(DType t) { return internal::kElementBytes[IsValid(t) ? static_cast<int>(t) : 0]; }
constexpr const char* DTypeName(DType t) { return internal::kDTypeNames[IsValid(t) ? static_cast<int>(t) : 0]; }

}  // namespace preheat
