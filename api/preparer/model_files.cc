#include "api/preparer/model_files.h"

#include "api/find_method.h"
#include "api/preparer/custom_lowering.h"
#include "prepare/graph/bounds.h"
#include "prepare/graph/last_position.h"
#include "prepare/import/named_weights.h"
#include "prepare/import/safetensors.h"
#include "support/digest.h"

namespace preheat {
namespace {

Example ExampleOf(const Preparer::Variant& variant) {
  Example example{std::string(variant.method), {}};
  for (const preheat_value& input : variant.inputs) {
    Port& port = example.inputs.emplace_back();
    port.kind = static_cast<PortKind>(input.kind);
    port.literal = input.kind != PREHEAT_TENSOR;
    if (input.kind == PREHEAT_TENSOR) port.type = TypeOf(input);
    if (input.kind == PREHEAT_INTEGER) port.integer = input.integer;
    if (input.kind == PREHEAT_BOOLEAN) port.integer = input.integer != 0 ? 1 : 0;
    if (input.kind == PREHEAT_REAL) port.real = input.real;
    if (input.kind == PREHEAT_STRING) port.text = TextOf(input);
  }
  return example;
}

// When the Plan is next rebuilt, a variant's ports serve as its example. So they keep even the numbers that may vary.
void KeepExample(const Example& example, Method& method) {
  for (size_t i = 0; i < std::min(example.inputs.size(), method.inputs.size()); ++i) {
    const Port& given = example.inputs[i];
    Port& port = method.inputs[i];
    if (port.literal) continue;
    port.integer = given.integer;
    port.real = given.kind == PortKind::kInt ? static_cast<double>(given.integer) : given.real;
  }
}

}  // namespace

ModelFiles::ModelFiles(Platform& platform, Source& source, const Options& options, const CustomOperators& custom)
    : platform_(platform), source_(source), options_(options), custom_(custom) {}

Error ModelFiles::Open() {
  if (options_.cache_key && source_.is_buffer()) {
    source_.SetCacheKey(Digest().Add(*options_.cache_key).Add(source_.bytes().size()).value());
  }
  for (const auto* files : {&options_.data_files, &options_.slot_files}) {
    for (const auto& [path, range] : *files) {
      PREHEAT_ASSIGN(Source file,
                     path ? Source::FromPath(platform_, *path)
                          : Source::FromDescriptor(platform_, range.descriptor, range.offset, range.length));
      others_.push_back(std::move(file));
    }
  }
  return {};
}

std::vector<Source*> ModelFiles::Sources() {
  std::vector<Source*> sources = {&source_};
  for (Source& file : others_) sources.push_back(&file);
  return sources;
}

Error ModelFiles::CheckUnchanged() {
  for (Source& file : others_) PREHEAT_TRY(file.CheckUnchanged().In(file.label()));
  return source_.CheckUnchanged();
}

Expected<uint64_t> ModelFiles::HashContents() {
  uint64_t hash = source_.ContentHash();
  for (size_t i = 0; i < options_.data_files.size(); ++i) hash += others_[i].ContentHash();
  ImportSources sources{};
  PREHEAT_TRY(ReadReplacements(sources));
  for (const auto& [name, replacement] : sources.replacements)
    hash += Digest().Add(name).Add(replacement.bytes).value();
  return hash;
}

Error ModelFiles::CheckNoneIsAt(const std::string& path) {
  const std::optional<FileIdentity> there = IdentifyFile(platform_, path);
  for (const Source* file : Sources()) {
    if (there && file->IsIn(*there)) return BadArgument("the Plan would replace its own source, {}", file->label());
  }
  return {};
}

Error ModelFiles::ReadReplacements(ImportSources& sources) const {
  const auto add = [&](const std::string& name, const Replacement& replacement) {
    const bool is_new = sources.replacements.emplace(name, replacement).second;
    return is_new ? Error() : BadArgument("the slot {} is replaced twice", Quote(name));
  };
  for (const Options::Slot& slot : options_.slots) PREHEAT_TRY(add(slot.name, {slot.type, slot.bytes}));
  for (size_t i = options_.data_files.size(); i < others_.size(); ++i) {
    const auto tensors = ReadSafetensors(others_[i].bytes());
    if (!tensors.ok()) return tensors.error().In(others_[i].label());
    for (const auto& [name, replacement] : *tensors) PREHEAT_TRY(add(name, replacement));
  }
  return {};
}

Error ModelFiles::ApplyOptionBounds(Graph& graph, size_t method_count) const {
  std::vector<std::vector<AxisBound>> bounds(method_count);
  const auto name_of = [&](size_t i) -> std::string_view { return graph.methods[i].name; };
  for (const auto& [name, bound] : options_.bounds) {
    PREHEAT_ASSIGN(const size_t method, FindMethodByName(method_count, name ? name->c_str() : nullptr, name_of));
    if (graph.methods[method].needs_example) {
      return BadArgument("method {} has no shapes to bound: it takes them from its inputs", Quote(name_of(method)));
    }
    if (graph.methods[method].symbols.empty()) bounds[method].push_back(bound);  // Else ChooseBounds has applied it.
  }
  for (size_t i = 0; i < method_count; ++i) {
    if (graph.methods[i].needs_example) continue;
    PREHEAT_TRY(ApplyBounds(graph, graph.methods[i], bounds[i]).In(Format("method {}", Quote(name_of(i)))));
  }
  return {};
}

Expected<std::unique_ptr<Graph>> ModelFiles::Import(const std::vector<Preparer::Variant>& variants) {
  PREHEAT_TRY(CheckUnchanged());
  const std::vector<Operator> custom_lowerings = CustomLowerings(custom_);
  ImportSources sources{source_.bytes(), {}, custom_lowerings};
  for (size_t i = 0; i < options_.data_files.size(); ++i) {
    sources.data_files.push_back({options_.data_files[i].path.value_or(others_[i].label()), others_[i].bytes()});
  }
  for (const Preparer::Variant& variant : variants) sources.examples.push_back(ExampleOf(variant));
  PREHEAT_TRY(ReadReplacements(sources));
  sources.check_crcs = !has_been_imported_;
  sources.bounds = options_.bounds;
  sources.needed = needed_;

  PREHEAT_ASSIGN(std::unique_ptr<Graph> graph, preheat::Import(sources));
  has_been_imported_ = true;
  PREHEAT_TRY(CheckReplacements(*graph, sources));
  if (graph->methods.size() < variants.size()) return BadModel("the file has changed since it was opened");
  const size_t method_count = graph->methods.size() - variants.size();
  for (size_t i = 0; i < variants.size(); ++i) KeepExample(sources.examples[i], graph->methods[method_count + i]);
  PREHEAT_TRY(ApplyOptionBounds(*graph, method_count));
  if (options_.last_position_only) PREHEAT_TRY(KeepLastPositions(*graph));
  return graph;
}

}  // namespace preheat
