// Reads the constant parameters of quantize and dequantize nodes.
#pragma once

#include <optional>

#include "prepare/graph/builder.h"

namespace preheat {

// The per-tensor quantization parameters of an int8 tensor: real = (number - zero_point) * scale.
struct Int8Encoding {
  float scale;
  int64_t zero_point;

  bool operator==(const Int8Encoding& other) const { return scale == other.scale && zero_point == other.zero_point; }
};

// Returns a node's parameters if it converts between f32 and i8 with one constant, valid scale and zero point.
std::optional<Int8Encoding> EncodingOf(Graph& graph, const Node& node);

// Returns the operands for a quantize or dequantize node that converts `x` with this encoding.
Values EncodedOperands(Builder& b, Value* x, const Int8Encoding& encoding);

// Returns the value as a constant, if it is one or a few views and conversions of constants. Otherwise returns null.
Value* AsConstant(Graph& graph, Value* value);

// Whether the node only rearranges its input, or takes a part of it.
bool MovesElements(const Node& node);

// Gives a new quantized value the bounds that the file declared for the value that it replaces.
bool TakeBounds(Value& numbers, const Value& replaced);

// The integers that a float was dequantized from.
struct Int8Source {
  Value* numbers;
  Int8Encoding encoding;
};
std::optional<Int8Source> SourceOf(Graph& graph, const Value* real);

}  // namespace preheat
