#include "prepare/import/pte/states.h"

#include <map>
#include <tuple>

namespace preheat::pte {
namespace {

constexpr uint32_t kSharedMemory = 2;

// Whether the program was exported with `share_mutable_buffers`. No flag records that. It shows as a last planned
// memory that holds only state, and has the same size in every method that has planned memory.
bool SharesState(const wire::Program& program, const std::vector<AnalyzedMethod>& sources) {
  std::set<int64_t> shared_sizes;
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto& sizes = Items(ItemAt(program.methods(), i)->memory_sizes());
    if (sizes.size() <= 1) continue;
    if (sizes.size() != kSharedMemory + 1 || sources[i].aliases.activation_memories.count(kSharedMemory) > 0) {
      return false;
    }
    shared_sizes.insert(WideItem(sizes, kSharedMemory));
  }
  return shared_sizes.size() == 1;
}

// Fills in a state's name and initial data from `cell`, unless an earlier method has already supplied them.
Error Complete(State& state, const Cell& cell, const StoredData& data, Graph& graph) {
  if (state.name.empty()) state.name = cell.text;
  if (!cell.has_contents || state.initial != nullptr) return {};
  PREHEAT_ASSIGN(const Bytes bytes, data.Contents(*cell.tensor, cell.type()));
  state.type = cell.type();
  state.initial = data.AddWeight(graph, cell.type(), bytes, cell.text);
  return {};
}

}  // namespace

void LinkStates(const wire::Program& program, const std::vector<AnalyzedMethod>& sources, const StoredData& data,
                Graph& graph) {
  const bool sharing = SharesState(program, sources);
  std::map<std::tuple<uint64_t, DType, int64_t>, size_t> shared;
  for (size_t i = 0; i < sources.size(); ++i) {
    Method& method = graph.methods[i];
    for (const int owner : sources[i].aliases.states) {
      const Cell& cell = sources[i].code.cells[owner];
      size_t index = graph.states.size();
      if (sharing && cell.address && cell.address->first == kSharedMemory) {
        index = shared.try_emplace({cell.address->second, cell.type().dtype, cell.type().ElementCount()}, index)
                    .first->second;
      }
      if (index == graph.states.size()) {
        graph.states.push_back({"", cell.type(), nullptr});
        graph.states.back().type.dynamism = Dynamism::kStatic;
      }
      method.states.push_back(index);
      const Error error = Complete(graph.states[index], cell, data, graph);
      if (method.failure.ok()) method.failure = error;
    }
  }
}

}  // namespace preheat::pte
