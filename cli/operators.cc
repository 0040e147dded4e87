#include <cstdio>

#include "cli/commands.h"
#include "cli/internals.h"
#include "cli/text.h"

namespace preheat::cli {

void ListOperators(const Arguments& arguments) {
  std::set<std::string> names;
  for (const std::string& path : arguments.model_paths) names.merge(ReadOperatorNames(path));
  for (const std::string& name : names) std::puts(Printable(name).c_str());
}

}  // namespace preheat::cli
