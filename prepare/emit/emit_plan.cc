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

auto EmitSymbols(FlatBufferBuilder& builder, const std::vector<Symbol>& symbols) {
  std::vector<Offset<plan::Symbol>> emitted;
  emitted.reserve(symbols.size());
  for (const Symbol& symbol : symbols)
    emitted.push_back(plan::CreateSymbolDirect(builder, symbol.name.c_str(), symbol.min, symbol.max, symbol.bound));
  return builder.CreateVector(emitted);
}

auto EmitAxisRules(FlatBufferBuilder& builder, const std::vector<AxisRule>& rules) {
  std::vector<plan::AxisRule> emitted;
  emitted.reserve(rules.size());
  for (const AxisRule& rule : rules) emitted.emplace_back(rule.factor, rule.offset, rule.symbol);
  return emitted.empty() ? 0 : builder.CreateVectorOfStructs(emitted);
}

auto EmitPorts(FlatBufferBuilder& builder, const std::vector<Port>& ports, bool has_types, bool has_rules) {
  std::vector<Offset<plan::Port>> emitted;
  for (const Port& port : ports) {
    const auto type = port.literal || !has_types ? Offset<plan::Type>() : EmitType(builder, port.type);
    const auto text = port.kind == PortKind::kString ? builder.CreateString(port.text) : Offset<flatbuffers::String>();
    const auto name = EmitUnlessEmpty(builder, port.name);
    const auto axes = has_rules ? EmitAxisRules(builder, port.axes) : 0;
    emitted.push_back(plan::CreatePort(builder, static_cast<plan::Kind>(port.kind), type, port.integer, port.real, text,
                                       name, port.only_real, axes));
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

Offset<plan::PrecisionReport> EmitReport(FlatBufferBuilder& builder, const PrecisionReport& report) {
  std::vector<Offset<plan::LayerReport>> layers;
  for (const LayerReport& layer : report.layers) {
    const auto kind = builder.CreateSharedString(layer.kind);
    const auto origin = builder.CreateSharedString(layer.origin);
    const auto weight_shape = builder.CreateSharedString(layer.weight_shape);
    const auto precision = builder.CreateSharedString(layer.precision);
    layers.push_back(plan::CreateLayerReport(builder, kind, origin, weight_shape, precision));
  }
  return plan::CreatePrecisionReportDirect(builder, report.min_db, report.measured_db, report.predicted_gain, &layers);
}

// `schedule` and `report` may be null.
Offset<plan::Method> EmitMethod(FlatBufferBuilder& builder, const Method& method, const Schedule* schedule,
                                const PrecisionReport* report, int32_t fallback_of, SharedTables& shared) {
  const auto name = builder.CreateString(method.name);
  const bool has_rules = !method.symbols.empty() && method.failure.ok();
  const auto inputs = EmitPorts(builder, method.inputs, !method.needs_example, has_rules);
  const auto outputs = EmitPorts(builder, method.outputs, true, has_rules);
  const auto symbols = has_rules ? EmitSymbols(builder, method.symbols) : 0;
  const auto code = schedule != nullptr ? EmitCode(*schedule, shared, builder) : Offset<plan::Code>();
  const auto precision = report != nullptr ? EmitReport(builder, *report) : Offset<plan::PrecisionReport>();
  return plan::CreateMethod(builder, name, inputs, outputs, code, method.needs_example, fallback_of, precision,
                            symbols);
}

// Estimates the size of a Plan's tables, since a builder that outgrows its buffer has to copy it.
size_t TableBytesOf(const std::map<const Method*, MethodSchedules>& schedules) {
  constexpr size_t kPortBytes = 128;
  constexpr size_t kStepBytes = sizeof(plan::Instruction) + 4 * sizeof(uint32_t);
  size_t bytes = 4 << 10;
  for (const auto& [method, scheduled] : schedules) {
    const Schedule& schedule = scheduled.main;
    bytes += (scheduled.fallback ? 2 : 1) *
             (schedule.steps.size() * kStepBytes + schedule.placements.size() * sizeof(plan::Tensor) +
              (schedule.inputs.size() + schedule.outputs.size()) * kPortBytes);
  }
  return bytes;
}

}  // namespace

Expected<PlanImage> EmitPlan(Graph& graph, const std::map<const Method*, MethodSchedules>& schedules,
                             const PlanStamp& stamp) {
  FlatBufferBuilder builder(TableBytesOf(schedules));
  const bool lists_weights = stamp.cache_key != 0 || stamp.is_donor;
  SharedTables shared{WeightTable(lists_weights, stamp.base, stamp.donor)};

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
    const auto scheduled = schedules.find(&method);
    const auto report = stamp.reports.find(&method);
    methods.push_back(EmitMethod(builder, method, scheduled != schedules.end() ? &scheduled->second.main : nullptr,
                                 report != stamp.reports.end() ? report->second : nullptr, -1, shared));
  }
  // The fallbacks' own weights come last, so that the other calls never bring them into memory.
  for (size_t i = 0; i < graph.methods.size(); ++i) {
    const auto scheduled = schedules.find(&graph.methods[i]);
    if (scheduled == schedules.end() || !scheduled->second.fallback) continue;
    methods.push_back(
        EmitMethod(builder, graph.methods[i], &*scheduled->second.fallback, nullptr, static_cast<int32_t>(i), shared));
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
  const auto stored_weights = lists_weights ? builder.CreateVectorOfStructs(shared.weights.StoredWeights()) : 0;
  builder.Finish(plan::CreatePlan(builder, kernels, origins, method_list, state_list, state_bytes, stamp.model_hash,
                                  stamp.cache_key, stamp.kernel_fingerprint, target, extra_files, checksums,
                                  stored_weights, lists_weights ? shared.weights.used_bytes() : 0));
  return PlanImage(builder, shared.weights.TakeBlobs(), shared.weights.end());
}

}  // namespace preheat
