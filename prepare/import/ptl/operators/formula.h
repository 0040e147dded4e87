// Operators that are written in terms of others, as text:
//
//   "y = self - amax(self, [dim], True); weight ? exp(y) * weight : exp(y)"
//
// A formula is a few assignments and then its result. It has the operator's parameters as variables, Python's literals
// and lists, calls, indexing by a known number, arithmetic (+ - * / //), comparisons, and `c ? a : b`. The condition
// must be known when preparing: None, zero and an empty list are false. Several results are a list. Formulas come only
// from our tables, never from a file.
#pragma once

#include <string_view>
#include <vector>

#include "support/error.h"

namespace preheat::ptl {

struct Formula {
  enum class Kind : uint8_t {
    kInteger,
    kReal,
    kString,
    kName,  // A variable, None, True or False.
    kList,
    kCall,    // Of the operator `text`.
    kInfix,   // `text` is the symbol.
    kIndex,   // operands[0][operands[1]]
    kChoice,  // operands[0] ? operands[1] : operands[2]
    kLet,     // text = operands[0]; operands[1]
  };

  Kind kind = Kind::kName;
  std::string_view text;
  std::vector<Formula> operands;
};

// The result points into `text`.
Expected<Formula> ParseFormula(std::string_view text);

}  // namespace preheat::ptl
