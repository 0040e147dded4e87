#include "prepare/emit/emit_plan.h"

#include "prepare/graph/work.h"
#include "runtime/limits.h"
#include "runtime/plan.h"

namespace preheat {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

Offset<plan::Type> EmitType(FlatBufferBuilder& builder, const TensorType& type) {
  const auto sizes = builder.CreateVector(type.sizes, type.rank);
  const auto dim_order = builder.CreateVector(type.dim_order, type.rank);
  return plan::CreateType(builder, static_cast<uint8_t>(type.dtype), static_cast<uint8_t>(type.dynamism), sizes,
                          dim_order);
}

Offset<flatbuffers::String> EmitUnlessEmpty(FlatBufferBuilder& builder, const std::string& text) {
  return text.empty() ? Offset<flatbuffers::String>() : builder.CreateString(text);
}

auto EmitPorts(FlatBufferBuilder& builder, const std::vector<Port>& ports, bool has_types) {
  std::vector<Offset<plan::Port>> emitted;
  for (const Port& port : ports) {
    const auto type = port.literal || !has_types ? Offset<plan::Type>() : EmitType(builder, port.type);
    const auto text = port.kind == PortKind::kString ? builder.CreateString(port.text) : Offset<flatbuffers::String>();
    const auto name = EmitUnlessEmpty(builder, port.name);
    emitted.push_back(plan::CreatePort(builder, static_cast<plan::Kind>(port.kind), type, port.integer, port.real, text,
                                       name, port.only_real));
  }
  return builder.CreateVector(emitted);
}

auto EmitNames(FlatBufferBuilder& builder, const NameTable& table) {
  std::vector<Offset<flatbuffers::String>> emitted;
  for (const std::string_view name : table.names()) emitted.push_back(builder.CreateString(std::string(name)));
  return builder.CreateVector(emitted);
}

auto EmitExtraFiles(FlatBufferBuilder& builder, Graph& graph, SharedTables& shared) {
  std::vector<Offset<plan::ExtraFile>> emitted;
  for (const ExtraFile& file : graph.extra_files) {
    const int64_t sizes[] = {static_cast<int64_t>(file.bytes.size())};
    const TensorType type = TensorType::Of(DType::kU8, sizes);
    const int64_t offset = shared.weights.Add(*graph.AddSlot(type, file.bytes), type);
    emitted.push_back(plan::CreateExtraFile(builder, builder.CreateString(file.name), offset, file.bytes.size()));
  }
  return emitted.empty() ? 0 : builder.CreateVector(emitted);
}

}  // namespace

Expected<PlanImage> EmitPlan(Graph& graph, const std::map<const Method*, Schedule>& schedules, const PlanStamp& stamp) {
  FlatBufferBuilder builder;
  const bool is_for_cache = stamp.cache_key != 0;
  SharedTables shared{WeightTable(is_for_cache, stamp.base)};

  int64_t state_bytes = 0;
  std::vector<Offset<plan::StateEntry>> states;
  for (const State& state : graph.states) {
    const auto name = builder.CreateString(state.name);
    const auto type = EmitType(builder, state.type);
    const int64_t initial = state.initial != nullptr ? shared.weights.Add(*state.initial, state.type) : -1;
    states.push_back(plan::CreateStateEntry(builder, name, type, state_bytes, initial, state.is_added));
    shared.state_offsets.push_back(state_bytes);
    state_bytes = SaturatingAdd(state_bytes, RoundUp(state.type.ByteSize(), kAlignment));
  }
  if (!states.empty()) state_bytes = SaturatingAdd(state_bytes, kOverreadBytes);

  std::vector<Offset<plan::Method>> methods;
  for (const Method& method : graph.methods) {
    const auto name = builder.CreateString(method.name);
    const auto inputs = EmitPorts(builder, method.inputs, !method.needs_example);
    const auto outputs = EmitPorts(builder, method.outputs, true);
    const auto schedule = schedules.find(&method);
    const auto code = schedule != schedules.end() ? EmitCode(schedule->second, shared, builder) : Offset<plan::Code>();
    methods.push_back(plan::CreateMethod(builder, name, inputs, outputs, code, method.needs_example));
  }
  const auto extra_files = EmitExtraFiles(builder, graph, shared);
  if (state_bytes > kMaxMemoryBytes) {
    return Error(Code::kOutOfMemory, "its state is beyond the limit of {} bytes", kMaxMemoryBytes);
  }
  // Weights that would take too long are refused before any is computed, whatever the passes have spent.
  graph.work_budget.evaluated = 0;
  PREHEAT_TRY(CheckWorkBudget(graph.work_budget, shared.weights.work()));

  const auto kernels = EmitNames(builder, shared.kernels);
  const auto origins = EmitNames(builder, shared.origins);
  const auto method_list = builder.CreateVector(methods);
  const auto state_list = builder.CreateVector(states);
  const auto target = EmitUnlessEmpty(builder, stamp.target);
  const auto checksums = ReserveBlockChecksums(builder, shared.weights.end());
  const auto stored_weights = is_for_cache ? builder.CreateVectorOfStructs(shared.weights.StoredWeights()) : 0;
  builder.Finish(plan::CreatePlan(builder, kernels, origins, method_list, state_list, state_bytes, stamp.model_hash,
                                  stamp.cache_key, stamp.kernel_fingerprint, target, extra_files, checksums,
                                  stored_weights, is_for_cache ? shared.weights.used_bytes() : 0));
  return PlanImage(builder, shared.weights.TakeBlobs(), shared.weights.end());
}

}  // namespace preheat
