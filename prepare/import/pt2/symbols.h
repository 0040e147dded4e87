// The symbolic sizes of one program: the rules of its ports, and the upper bounds of all its tensors.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "prepare/graph/graph.h"
#include "prepare/import/pt2/expression.h"
#include "prepare/import/pt2/json.h"

namespace preheat::pt2 {

class Symbols {
 public:
  Symbols(const Json& range_constraints, Method& method);

  // Returns the rule for a SymInt of an input, and adds its symbol to the method if that is new. The archive does not
  // keep the name of a Dim, so the first symbol that `may_be_batch` is named "batch", and the others keep PyTorch's
  // names.
  AxisRule InputRule(const Json& sym_int, bool may_be_batch);
  // Returns the rule for any other SymInt, which is kUnknown unless it is fixed or linear in one of the inputs'
  // symbols.
  AxisRule Rule(const Json& sym_int) const;

  // Returns the most that a SymInt can be while the inputs' symbols are within their bounds, if there is a limit.
  std::optional<int64_t> UpperBound(const Json& sym_int);

 private:
  struct Interval {
    double low;
    double high;
  };

  Interval OfSymbol(std::string_view name) const;
  Interval Evaluate(const Expression& expression) const;

  Method& method_;
  std::map<std::string_view, const Json*> ranges_;
  std::map<std::string_view, int32_t> indices_;                 // Into the method's symbols, by PyTorch's names.
  std::map<const char*, std::optional<int64_t>> upper_bounds_;  // By the address of an expression's interned text.
  bool has_batch_ = false;
};

}  // namespace preheat::pt2
