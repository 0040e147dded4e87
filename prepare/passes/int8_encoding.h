// Reads the constant parameters of quantize and dequantize nodes.
#pragma once

#include <optional>

#include "prepare/graph/builder.h"

namespace preheat {

// How all int8 numbers of a tensor stand for f32 ones.
struct Int8Encoding {
  float scale;
  int64_t zero_point;

  bool operator==(const Int8Encoding& other) const { return scale == other.scale && zero_point == other.zero_point; }
};

// Nothing unless the node converts between f32 and i8, with one constant and valid scale and zero point.
std::optional<Int8Encoding> EncodingOf(Graph& graph, const Node& node);

// The operands of a node that converts `x` with this encoding.
Values EncodedOperands(Builder& b, Value* x, const Int8Encoding& encoding);

// The value as a constant, if it is one or is made from some by a few views and conversions. Otherwise null.
Value* AsConstant(Graph& graph, Value* value);

// Whether the node only rearranges its input, or takes a part of it.
bool MovesElements(const Node& node);

// The integers that a float was dequantized from.
struct Int8Source {
  Value* numbers;
  Int8Encoding encoding;
};
std::optional<Int8Source> SourceOf(Graph& graph, const Value* real);

}  // namespace preheat
