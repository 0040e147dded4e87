// Presents composite operators as rows of a table of lowerings, for a file that declares the type of each result and
// has no views.
#pragma once

#include <map>
#include <string>

#include "prepare/import/eager/operators/operators.h"
#include "prepare/import/operators/op_call.h"

namespace preheat::eager {

class CompositeLowerings {
 public:
  // Returns the row for a full name such as "aten::median.dim_values", or null. The row lasts as long as this object.
  // With `is_pure`, the name must be that of a pure operator, and otherwise that of an out or an in-place variant.
  const Operator* Find(std::string_view name, bool is_pure);

 private:
  struct Row {
    Signature signature;
    Operator op;
  };

  std::map<std::string, Row, std::less<>> rows_;
};

}  // namespace preheat::eager
