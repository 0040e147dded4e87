#pragma once

#include <preheat/preheat.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace preheat::cli {

// An input or output that owns its contents.
struct Value {
  preheat_kind kind = PREHEAT_NONE;
  preheat_dtype dtype = PREHEAT_NO_DTYPE;
  std::vector<int64_t> sizes;
  std::vector<std::byte> bytes;  // A tensor's elements in row-major order, or a string.
  int64_t integer = 0;
  double real = 0;
  std::string name = {};  // The name under which an input was given, if any.

  // Copies a value. A tensor may have any strides, and its copy is row-major.
  static Value CopyOf(const preheat_value& view);
  // Overwrites the elements of a tensor that has this one's type, and explicit strides over writable memory.
  void CopyTo(const preheat_value& view) const;
  static Value Zeros(preheat_dtype dtype, std::vector<int64_t> sizes);

  preheat_value View() const;
  std::string Text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

// Converts a number to a tensor of rank 0. Any other value is returned unchanged.
Value AsTensor(Value value);

// Returns the dtype of a complex dtype's real and imaginary parts. Any other dtype is returned unchanged.
preheat_dtype PartDType(preheat_dtype dtype);

// A tensor's parts are its elements, or for a complex tensor the real and imaginary part of each element in turn.
size_t PartCount(const Value& tensor);
double PartAt(const Value& tensor, size_t index);
std::string PartText(const Value& tensor, size_t index);

// Formats a type, as in "f32[1,10]", "i64[<=1,128]", "int" or "none". With `axes` it is as in "f32[n<=8,3]".
std::string TypeText(const preheat_value& type, const preheat_axis* axes = nullptr);

// Formats a number, a boolean or a string as a literal.
std::string ScalarText(const preheat_value& scalar);

}  // namespace preheat::cli
