#include "prepare/import/named_weights.h"

#include <algorithm>
#include <set>

namespace preheat {
namespace {

bool Fits(const TensorType& given, const TensorType& stored) {
  return given.dtype == stored.dtype && SameShape(given.shape(), stored.shape());
}

Error CheckWeight(const NamedWeight& weight, const ImportSources& sources) {
  const std::pair<const std::string, Replacement>* first = nullptr;
  for (const std::string& name : weight.names) {
    const auto found = sources.replacements.find(name);
    if (found == sources.replacements.end()) continue;
    const Replacement& given = found->second;
    if (!Fits(given.type, weight.type)) {
      return BadArgument("the slot {} is {}, but its replacement is {}", Quote(name),
                         TensorType::Of(weight.type.dtype, weight.type.shape()), given.type);
    }
    if (first == nullptr) {
      first = &*found;
    } else if (!std::equal(given.bytes.begin(), given.bytes.end(), first->second.bytes.begin())) {
      return BadArgument("the slots {} and {} are one tied weight, but their replacements differ", Quote(first->first),
                         Quote(name));
    }
  }
  return {};
}

// Returns the error for a replacement whose name matches no weight. If a method failed to import before any weight was
// named, that failure is the more useful error.
Error Unknown(const Graph& graph, std::string_view name, const std::set<std::string_view>& known) {
  for (const Method& method : graph.methods) {
    if (!method.failure.ok() && known.empty()) return method.failure.In(Format("method {}", Quote(method.name)));
  }
  if (known.empty()) return BadArgument("there is no slot {}: this file keeps no names of weights", Quote(name));
  const auto next = known.lower_bound(name);
  return BadArgument("there is no slot {}; the model has {}, such as {}", Quote(name), known.size(),
                     Quote(next != known.end() ? *next : *known.rbegin()));
}

}  // namespace

Value* NameWeight(Graph& graph, const ImportSources& sources, std::vector<std::string> names, Value* stored) {
  Value* used = stored;
  for (const std::string& name : names) {
    const auto found = sources.replacements.find(name);
    if (found != sources.replacements.end() && Fits(found->second.type, stored->type)) {
      used = graph.AddSlot(found->second.type, found->second.bytes, name);
    }
  }
  graph.weights.push_back({std::move(names), stored->type});
  return used;
}

Error CheckReplacedAlike(const ImportSources& sources, const std::vector<std::string>& names,
                         const std::vector<std::string>& other_names) {
  const auto is_replaced = [&](const std::vector<std::string>& tied) {
    return std::any_of(tied.begin(), tied.end(),
                       [&](const std::string& name) { return sources.replacements.count(name) != 0; });
  };
  if (names.empty() || other_names.empty() || is_replaced(names) == is_replaced(other_names)) return {};
  return BadArgument("the slots {} and {} are views of the same memory: replace both or neither", Quote(names[0]),
                     Quote(other_names[0]));
}

Error CheckReplacements(const Graph& graph, const ImportSources& sources) {
  if (sources.replacements.empty()) return {};
  std::set<std::string_view> known;
  for (const NamedWeight& weight : graph.weights) {
    PREHEAT_TRY(CheckWeight(weight, sources));
    known.insert(weight.names.begin(), weight.names.end());
  }
  for (const auto& [name, replacement] : sources.replacements) {
    if (known.count(name) == 0) return Unknown(graph, name, known);
  }
  return {};
}

}  // namespace preheat
