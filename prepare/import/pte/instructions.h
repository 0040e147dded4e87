// Decodes and checks a method's instructions, and separates what each one reads from what it writes.
#pragma once

#include <string>
#include <vector>

#include "prepare/import/pte/callees.h"
#include "prepare/import/pte/stored_data.h"
#include "prepare/import/pte/value_table.h"

namespace preheat::pte {

struct Step {
  enum class Kind : uint8_t {
    kNothing,
    kCall,      // Calls `op`. The inputs are its arguments without the out tensors.
    kDelegate,  // Calls a delegate. `arguments` is divided into inputs and results.
    kView,      // The inputs are (base, sizes), and the result is a view of the base.
    kStackRow,  // The inputs are (row, index), and the result is the stack.
    kMove,      // Moves its one input to its one result.
    kJump,      // Jumps to `destination` if its one input is false.
  };

  bool Calls(std::string_view operator_name) const { return kind == Kind::kCall && name == operator_name; }

  Kind kind = Kind::kNothing;
  std::string_view name;  // The name of the operator or backend.
  Indices inputs;
  Indices results;  // The results are all tensors or all numbers. An in-place operator updates its first input.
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
  // Describes a step for an error message, as in "instruction 3 (aten::add.out)".
  std::string Place(size_t step) const;

  Cells cells;
  Indices inputs;
  Indices outputs;
  std::vector<Step> steps;
};

struct DecodeContext {
  const StoredData& data;
  Callees& callees;
  Budget& budget;
  Budget& delegate_budget;  // Limits the total bytes of delegate graphs, counting a shared graph at each call.
};

// Decodes a method into `code`. On failure, `code` still has its cells, inputs and outputs if those were valid.
Error DecodeMethod(const wire::Method& method, const DecodeContext& context, MethodCode& code);

}  // namespace preheat::pte
