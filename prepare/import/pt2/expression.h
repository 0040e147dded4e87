// The Python expressions in which an archive spells its symbolic sizes and its guards. They are parsed and never run.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace preheat::pt2 {

struct Expression {
  enum class Kind : uint8_t {
    kInteger,
    kReal,
    kString,
    kName,
    kMember,    // operands[0].text
    kIndex,     // operands[0][operands[1]]
    kCall,      // operands[0](operands[1], ...), without the keyword arguments.
    kOperator,  // `text` is the name of the function that it stands for, such as "floordiv".
  };

  Kind kind = Kind::kName;
  std::string_view text;
  std::vector<Expression> operands = {};
  int64_t integer = 0;
  double real = 0;  // An integer has this too.
};

// The result points into `text`. Returns nullopt for text that is very long, or that uses other parts of Python.
std::optional<Expression> ParseExpression(std::string_view text);

}  // namespace preheat::pt2
