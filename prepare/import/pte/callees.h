// Finds the lowering of each operator that a program names.
#pragma once

#include "prepare/import/eager/operators/as_lowerings.h"
#include "prepare/import/unsupported_list.h"

namespace preheat::pte {

// `preheat operators` lists this name for a file that needs the table of composite operators, so that a build for other
// files can leave that table out.
inline constexpr std::string_view kCompositesName = "CompositeOperators";

class Callees {
 public:
  explicit Callees(OperatorTable custom) : custom_(custom) {}

  // Takes the name of an out or an in-place variant, as an instruction has it. Returns null for an unknown operator.
  const Operator* Find(std::string_view name);
  // Takes the name of a pure operator, such as "aten::add.Tensor".
  const Operator* FindPure(const std::string& name);

  // Notes one use of an operator for which there is no lowering.
  static void Refuse(std::string_view name, UnsupportedList& unsupported);

 private:
  const Operator* FindComposite(std::string_view name, bool is_pure);

  OperatorTable custom_;
  eager::CompositeLowerings composites_;
};

}  // namespace preheat::pte
