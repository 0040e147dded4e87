// A method's instructions, checked, with what each reads told apart from what it writes.
#pragma once

#include <string>
#include <vector>

#include "prepare/import/pte/stored_data.h"
#include "prepare/import/pte/value_table.h"

namespace preheat::pte {

struct Step {
  enum class Kind : uint8_t {
    kNothing,
    kCall,      // The operator's arguments, without the out tensors, give its results.
    kDelegate,  // Its results are some of `arguments`, and its inputs are the rest.
    kView,      // (base, sizes) gives an alias of the base.
    kStackRow,  // (row, index) gives the stack.
    kMove,      // (source) gives the target.
    kJump,      // Unless (condition), to `destination`.
  };

  bool Calls(std::string_view operator_name) const { return kind == Kind::kCall && name == operator_name; }

  Kind kind = Kind::kNothing;
  std::string_view name;  // Of the operator or backend.
  Indices inputs;
  Indices results;  // Tensors, or else numbers. A tensor that is updated in place is the first input.
  const Operator* op = nullptr;
  size_t destination = 0;
  Bytes payload;
  Indices arguments;
};

struct MethodCode {
  // Calls `visit` for the cell, or for each item if it is a list of cells.
  template <typename Visit>
  void ForEachItem(int index, Visit visit) const {
    if (cells[index].kind != Cell::Kind::kList) visit(index);
    for (const int item : cells[index].items) {
      if (item != kNoCell) visit(item);
    }
  }
  // "instruction 3 (aten::add.out)".
  std::string Place(size_t step) const;

  Cells cells;
  Indices inputs;
  Indices outputs;
  std::vector<Step> steps;
};

struct DecodeContext {
  const StoredData& data;
  OperatorTable custom_operators;
  Budget& budget;
  Budget& delegate_budget;  // For the bytes of delegates' graphs, each of which may serve many calls.
};

// On failure, `code` still has its cells, inputs and outputs if those are sound.
Error DecodeMethod(const wire::Method& method, const DecodeContext& context, MethodCode& code);

}  // namespace preheat::pte
