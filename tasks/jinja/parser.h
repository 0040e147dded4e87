#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tasks/common/value.h"

namespace preheat::tasks::jinja {

// The comment of each kind lists its children. An absent one is a literal whose value is undefined.
enum class Syntax : uint8_t {
  kLiteral,
  kName,
  kList,         // items...
  kDict,         // key, value, key, value...
  kIndex,        // object, key
  kSlice,        // object, start, stop, step
  kCall,         // arguments...; `name` is the function's.
  kMethod,       // object, arguments...
  kFilter,       // operand, arguments...
  kTest,         // operand, arguments...
  kKeyword,      // value; it is an argument or a parameter that has a name, or else a dict of such arguments.
  kNot,          // operand
  kAnd,          // left, right
  kOr,           // left, right
  kBinary,       // left, right; `name` is the operator.
  kConditional,  // condition, if true, if false
  kCapture,      // block; it gives the text that the block writes.

  kBlock,   // statements...
  kOutput,  // expression
  kIf,      // condition, block, condition, block...
  kFor,     // target, items, filter, block, block for no items
  kSet,     // target, value
  kMacro,   // block, parameters...
  kBreak,
  kContinue,
};

struct Node {
  Syntax kind = Syntax::kLiteral;
  int line = 0;
  int depth = 0;  // Of the tree below it.
  std::string name;
  Value literal;
  std::vector<Node> children;
};

// Parses the part of Jinja that chat templates use. Any other tag is refused by name.
Node Parse(std::string_view source);

}  // namespace preheat::tasks::jinja
