// The rules for calling a method that the C API and the firmware API share, so that both accept the same calls.
#pragma once

#include <cmath>
#include <cstring>
#include <string_view>

#include "runtime/plan.h"

namespace preheat {

inline constexpr char kNoOutputsMessage[] =
    "there are no outputs: the last call failed, or its arena is gone, or there was none";
inline constexpr char kPartlyUpdatedStateMessage[] =
    "an earlier call was stopped after it had updated part of the state, which must be reset or restored";

inline uintptr_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

inline bool IsAligned(const void* address, int64_t alignment) {
  return AddressOf(address) % static_cast<uintptr_t>(alignment) == 0;
}

inline bool Overlap(Bytes a, Bytes b) {
  return std::max(AddressOf(a.begin()), AddressOf(b.begin())) < std::min(AddressOf(a.end()), AddressOf(b.end()));
}

// Whether a caller who asks for `requested` means the method `name`. Null asks for "forward", or for the only method.
inline bool SelectsMethod(const char* requested, std::string_view name, size_t method_count) {
  return requested != nullptr ? name == requested : method_count == 1 || name == "forward";
}

// Whether an input or output has a buffer. The others are literals, which the Executor leaves out of its numbering.
inline bool HasBuffer(const plan::Port& port) { return port.type() != nullptr; }

// The first axis on which an input's `sizes` are not allowed, or the rank if there is none. The `declared` sizes are
// upper bounds if the input is dynamic, and must be matched otherwise.
inline size_t FirstWrongAxis(Span<const int64_t> declared, bool is_dynamic, const int64_t* sizes) {
  size_t axis = 0;
  while (axis < declared.size() && sizes[axis] <= declared[axis] && sizes[axis] >= (is_dynamic ? 0 : declared[axis])) {
    ++axis;
  }
  return axis;
}

// Whether kernels can read an input's elements directly from the caller's buffer, which has `buffer_bytes`.
inline bool CanReadInPlace(Bytes elements, size_t buffer_bytes, DType dtype) {
  return elements.data() != nullptr && buffer_bytes >= uint64_t{elements.size()} + kOverreadBytes &&
         IsAligned(elements.data(), ElementBytes(dtype));
}

// Whether `given` is `fixed`, or is `fixed` rounded to a float. It looks at the doubles' bits, because comparing them
// as numbers would link over a kilobyte of software floating point into every firmware.
inline bool SameReal(double given, double fixed) {
  uint64_t given_bits = 0;
  uint64_t fixed_bits = 0;
  std::memcpy(&given_bits, &given, sizeof(given));
  std::memcpy(&fixed_bits, &fixed, sizeof(fixed));
  const auto narrow = static_cast<float>(given);
  const auto fixed_narrow = static_cast<float>(fixed);
  constexpr uint64_t kBitsThatFloatLacks = (uint64_t{1} << 29) - 1;
  const bool is_float = given_bits << 1 == 0 || (std::isnormal(narrow) && (given_bits & kBitsThatFloatLacks) == 0);
  return given_bits == fixed_bits || (is_float && narrow == fixed_narrow) ||
         (std::isnan(narrow) && std::isnan(fixed_narrow));
}

// An input that is no tensor. Only the field that belongs to its kind is read.
struct LiteralValue {
  plan::Kind kind = plan::Kind::None;
  int64_t integer = 0;  // Also holds a boolean.
  double real = 0;
  std::string_view text;
};

// Whether a caller may pass `given` for an input whose value the export fixed. Both have the same kind.
inline bool MatchesLiteral(const LiteralValue& fixed, const LiteralValue& given) {
  switch (fixed.kind) {
    case plan::Kind::Integer:
      return given.integer == fixed.integer;
    case plan::Kind::Boolean:
      return (given.integer != 0) == (fixed.integer != 0);
    case plan::Kind::Real:
      return SameReal(given.real, fixed.real);
    case plan::Kind::String:
      return given.text == fixed.text;
    default:
      return true;
  }
}

}  // namespace preheat
