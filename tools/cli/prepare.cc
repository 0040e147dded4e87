#include <filesystem>
#include <stdexcept>

#include "tools/cli/commands.h"
#include "tools/cli/open.h"
#include "tools/cli/text.h"

namespace preheat::cli {

void Prepare(const Arguments& arguments) {
  std::vector<std::string> sources = arguments.model.data_paths;
  sources.push_back(arguments.model.path);
  for (const std::string& source : sources) {
    std::error_code absent;
    if (std::filesystem::equivalent(source, arguments.plan_path, absent)) {
      throw std::runtime_error("the Plan would replace its own source, " + Quoted(source));
    }
  }
  Open(arguments.model).SavePlan(arguments.plan_path);
}

}  // namespace preheat::cli
