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

  // A tensor may have any strides.
  static Value CopyOf(const preheat_value& view);
  static Value Zeros(preheat_dtype dtype, std::vector<int64_t> sizes);

  preheat_value View() const;
  std::string Text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

// A number as a tensor of rank 0. Anything else stays as it is.
Value AsTensor(Value value);

// The dtype of the two parts of a complex dtype. Any other is its own.
preheat_dtype PartDType(preheat_dtype dtype);

// A tensor's real numbers: its elements, or their parts in turn if they are complex.
size_t PartCount(const Value& tensor);
double PartAt(const Value& tensor, size_t index);
std::string PartText(const Value& tensor, size_t index);

// Such as "f32[1,10]", "i64[<=1,128]", "int" or "none".
std::string TypeText(const preheat_value& type);

// A number, a boolean or a string, as it would be written.
std::string ScalarText(const preheat_value& scalar);

}  // namespace preheat::cli
