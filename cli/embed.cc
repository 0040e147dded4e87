#include <algorithm>
#include <cctype>
#include <filesystem>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/firmware_sources.h"
#include "cli/source_text.h"
#include "cli/text.h"

namespace preheat::cli {
namespace {

void CheckUsage(const Arguments& arguments) {
  if (arguments.model.target.value_or("host") == "host") throw UsageError("embed needs a --target such as cortex-m4");
  if (arguments.output_path.empty()) throw UsageError("--output: the path is empty");
  const std::string& name = arguments.name;
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || std::isdigit(name[0] & 0xFF) != 0 || !std::all_of(name.begin(), name.end(), fits)) {
    throw UsageError("--name: " + Quoted(name) + " is not a C identifier");
  }
}

void MakeFolder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw std::runtime_error("cannot create " + Quoted(path.string()) + ": " + error.message());
}

// Returns the model itself if it is a saved Plan. Otherwise prepares it, and saves the Plan at `path`.
SavedPlan PlanOf(const Arguments& arguments, const std::string& path) {
  const ModelArguments& model = arguments.model;
  if (SavedPlan::IsPlan(model.path)) {
    if (!model.bounds.empty() || !model.disabled_passes.empty() || model.arena_limit_bytes != 0) {
      throw std::runtime_error(
          "a saved Plan is already prepared, so its bounds and passes cannot be changed, nor its arena");
    }
    return SavedPlan(model.path);
  }
  Arguments saving = arguments;
  saving.model.cache_dir.clear();
  saving.plan_path = path;
  Prepare(saving);
  return SavedPlan(path);
}

}  // namespace

void Embed(const Arguments& arguments) {
  CheckUsage(arguments);
  const std::filesystem::path folder = arguments.output_path;
  const std::string stem = (folder / arguments.name).string();
  MakeFolder(folder / "schema");
  const SavedPlan plan = PlanOf(arguments, stem + ".plan");
  const FirmwareSources sources(plan, arguments.name, *arguments.model.target, !arguments.no_updates);
  WriteIfChanged(stem + ".h", sources.Header());
  WriteIfChanged(stem + ".cc", sources.Source());
  WriteIfChanged(stem + ".mk", sources.FileList());
  WriteIfChanged((folder / "schema/plan_generated.h").string(), PlanReaderText());
}

}  // namespace preheat::cli
