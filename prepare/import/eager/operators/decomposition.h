// Operators that are written in terms of others, as text:
//
//   "y = self - amax(self, [dim], True); weight ? exp(y) * weight : exp(y)"
//
// A decomposition is a few assignments and then its result. It has the operator's parameters as variables, Python's
// literals and lists, inf, nan and pi, PyTorch's dtype names such as float32, calls, indexing by a known number,
// arithmetic (+ - * / // %), comparisons, & and |, which bind less tightly than those, and `c ? a : b`. The condition
// must be known when preparing: None, zero and an empty list are false. Several results are a list.
//
//   "total = zeros_like(x); loop(k, count, total, total + pow(x, k))"
//
// A loop names its index, its count, the variable that it carries or a list of them, and their next values. It gives
// their last values. With a number as its count it becomes a loop of the Graph, whose carries are tensors of fixed
// types. With a list it is unrolled, and the index stands for each item in turn.
//
// Decompositions come only from our tables, never from a file.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"

namespace preheat::eager {

// The dtypes that decompositions can name, with PyTorch's ScalarType number for each.
inline constexpr std::pair<std::string_view, int64_t> kDecompositionDTypes[] = {
    {"uint8", 0}, {"int8", 1},   {"int32", 3},   {"int64", 4},   {"float16", 5},   {"float32", 6}, {"float64", 7},
    {"bool", 11}, {"qint8", 12}, {"quint8", 13}, {"qint32", 14}, {"bfloat16", 15}, {"int16", 2},   {"uint64", 29},
};

struct Decomposition {
  enum class Kind : uint8_t {
    kInteger,
    kReal,
    kString,
    kName,  // A variable, a dtype, None, True or False.
    kList,
    kCall,    // A call of the operator that `text` names.
    kInfix,   // An infix operation, whose symbol is `text`.
    kIndex,   // operands[0][operands[1]]
    kChoice,  // operands[0] ? operands[1] : operands[2]
    kLoop,    // loop(text, operands[0], operands[1], operands[2])
    kLet,     // text = operands[0]; operands[1]
  };

  Kind kind = Kind::kName;
  std::string_view text;
  std::vector<Decomposition> operands;
};

// Parses a decomposition. The result points into `text`, which must outlive it.
Expected<Decomposition> ParseDecomposition(std::string_view text);

}  // namespace preheat::eager
