#include "prepare/import/pt2/program.h"

#include "prepare/import/pt2/method.h"
#include "runtime/limits.h"
#include "support/large_stack.h"

namespace preheat::pt2 {
namespace {

constexpr int64_t kSchemaVersion = 8;
constexpr int64_t kBaseBudget = int64_t{256} << (20 - kFuzzingShift / 2);
constexpr int64_t kBudgetPerJsonByte = 128;

// Returns the name of the program in an entry such as "models/model.json", or an empty one for any other entry.
std::string_view ProgramName(std::string_view entry) {
  constexpr std::string_view kFolder = "models/";
  constexpr std::string_view kSuffix = ".json";
  if (entry.size() <= kFolder.size() + kSuffix.size() || entry.substr(0, kFolder.size()) != kFolder ||
      entry.substr(entry.size() - kSuffix.size()) != kSuffix) {
    return {};
  }
  return entry.substr(kFolder.size(), entry.size() - kFolder.size() - kSuffix.size());
}

Error CheckArchive(const Archive& archive) {
  const auto text = [&](std::string_view entry, std::string_view otherwise) {
    const auto found = archive.find(entry);
    return found != archive.end() ? AsText(found->second) : otherwise;
  };
  if (text("byteorder", "little") != "little") return Unsupported("the file is not little-endian");
  const std::string_view version = text("archive_version", "");
  return version == "0" ? Error()
                        : Unsupported("the archive has version {}, and only version 0 is known", Quote(version));
}

Error CheckSchema(const Json& program) {
  const std::optional<int64_t> major = program["schema_version"]["major"].Integer();
  if (!major) return BadModel("it is no exported program");
  if (major == kSchemaVersion) return {};
  return Unsupported("PyTorch {} wrote it with major version {} of the schema, and only version {} is known",
                     Quote(program["torch_version"].text()), *major, kSchemaVersion);
}

Expected<std::unique_ptr<Graph>> ImportArchive(const ImportSources& sources, std::set<std::string>* operators) {
  auto graph = std::make_unique<Graph>();
  PREHEAT_ASSIGN(const std::optional<Archive> archive,
                 ReadArchive(sources.model, *graph, sources.check_crcs, ArchiveKind::kExport));
  if (!archive) return std::unique_ptr<Graph>();
  PREHEAT_TRY(CheckArchive(*archive));

  constexpr std::string_view kExtra = "extra/";
  std::map<std::string_view, Bytes> programs;
  for (const auto& [entry, bytes] : *archive) {
    if (entry.rfind(kExtra, 0) == 0) graph->extra_files.push_back({entry.substr(kExtra.size()), bytes});
    if (!ProgramName(entry).empty()) programs[ProgramName(entry)] = bytes;
  }
  if (programs.empty()) return BadModel("the archive holds no program");

  Heap heap;
  Weights weights(*archive, sources);
  Callees callees(sources.custom_operators);
  const Importer importer{sources, *graph, heap, callees, programs.size()};
  for (const auto& [name, bytes] : programs) {
    JsonDocument document;
    const Error error = document.Parse(AsText(bytes));
    PREHEAT_TRY((error.ok() ? CheckSchema(document.root()) : error).In("the program " + Quote(name)));
    heap.SetBudget(kBaseBudget / static_cast<int64_t>(programs.size()) +
                   kBudgetPerJsonByte * static_cast<int64_t>(bytes.size()));
    Machine loader(*graph, *graph->AddRegion(), heap);
    PREHEAT_ASSIGN(const Weights::ByName own_weights, weights.Load(loader, name));
    Method& method = graph->methods.emplace_back();
    // torch.export.save names its one program "model".
    method.name = name == "model" && programs.count("forward") == 0 ? "forward" : name;
    PREHEAT_TRY(ImportMethod(importer, document.root(), own_weights, method));
  }
  if (operators != nullptr) *operators = callees.Names();
  return graph;
}

}  // namespace

Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources& sources, std::set<std::string>* operators) {
  Expected<std::unique_ptr<Graph>> graph = std::unique_ptr<Graph>();
  // Reading and lowering recurse for each nested subgraph and expression.
  if (IsZip(sources.model)) RunOnLargeStack([&] { graph = ImportArchive(sources, operators); });
  return graph;
}

}  // namespace preheat::pt2
