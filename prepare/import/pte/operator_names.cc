#include "prepare/import/pte/operator_names.h"

#include "prepare/import/foreign_file.h"

namespace preheat::pte {

std::string FullName(const wire::Operator& op) {
  const std::string_view overload = Text(op.overload());
  return Format("{}{}{}", Text(op.name()), overload.empty() ? "" : ".", overload);
}

Expected<std::set<std::string>> OperatorNames(Bytes file) {
  if (!IsProgram(file) && !IsBundle(file)) return RefuseForeignFile(file, "a .pte model");
  PREHEAT_ASSIGN(const ProgramFile program, OpenProgram(file));
  Budget budget(program.flatbuffer.size());
  std::set<std::string> names;
  const auto add = [&](const std::string& name) { return budget.Spend(1 + names.insert(name).first->size()); };
  for (const wire::Method* method : Items(program.root->methods())) {
    for (const wire::Operator* op : Items(method->operators())) PREHEAT_TRY(add(FullName(*op)));
    for (const wire::Delegate* delegate : Items(method->delegates())) {
      PREHEAT_TRY(add(std::string(Text(delegate->backend()))));
    }
  }
  return names;
}

}  // namespace preheat::pte
