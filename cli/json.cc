#include "cli/json.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "cli/text.h"

namespace preheat::cli {
namespace {

using Json = nlohmann::ordered_json;

// Prints JSON as ASCII with invalid UTF-8 replaced, so that no name from a file can upset a parser or a terminal.
std::string Dump(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

Json ScalarJson(const preheat_value& scalar) {
  if (scalar.kind == PREHEAT_STRING) return Value::CopyOf(scalar).Text();
  if (scalar.kind == PREHEAT_BOOLEAN) return scalar.integer != 0;
  return scalar.kind == PREHEAT_REAL ? Json(scalar.real) : Json(scalar.integer);
}

Json AxesJson(const preheat_value& type, const preheat_axis* axes) {
  Json list = Json::array();
  for (const preheat_axis* axis = axes; axis != axes + (type.kind == PREHEAT_TENSOR ? type.rank : 1); ++axis) {
    Json& json =
        list.emplace_back(Json{{"min", axis->min}, {"max", axis->max == PREHEAT_NO_MAX ? Json() : Json(axis->max)}});
    if (axis->symbol[0] == '\0') continue;
    json["symbol"] = axis->symbol;
    json["factor"] = axis->factor;
    json["offset"] = axis->offset;
  }
  return list;
}

// `axes` may be null.
Json TypeJson(const preheat_value& type, const preheat_axis* axes, const char* name, bool is_input) {
  Json json;
  if (name[0] != '\0') json["name"] = name;
  json["kind"] = type.kind == PREHEAT_TENSOR ? "tensor" : TypeText(type);
  if (type.kind == PREHEAT_TENSOR && type.dtype != PREHEAT_NO_DTYPE) {
    json["dtype"] = preheat_dtype_name(type.dtype);
    json["sizes"] = std::vector<int64_t>(type.sizes, type.sizes + type.rank);
    json["dynamic"] = type.dynamic != 0;
  } else if (is_input && type.kind != PREHEAT_NONE && type.dynamic == 0) {
    json["value"] = ScalarJson(type);
  }
  if (axes != nullptr) json["axes"] = AxesJson(type, axes);
  return json;
}

Json SlowJson(const std::vector<SlowNode>& nodes) {
  Json list = Json::array();
  for (const SlowNode& node : nodes) {
    list.push_back({{"index", node.index},
                    {"kernel", node.kernel},
                    {"origin", node.origin},
                    {"type", node.type},
                    {"reason", node.reason}});
  }
  return list;
}

void AddPlan(const preheat_plan_info& plan, Json& json) {
  json["cache"] = CacheText(plan.cache);
  json["cache_note"] = plan.cache_note != nullptr ? plan.cache_note : "";
  json["arena_bytes"] = plan.arena_bytes;
  json["arena_lower_bound_bytes"] = plan.arena_lower_bound_bytes;
  json["state_bytes"] = plan.state_bytes;
  json["plan_bytes"] = plan.plan_bytes;
}

void AddProfile(const Profile& profile, Json& json) {
  json["peak_gflops"] = profile.peak_gflops;
  json["costliest"] = Json::array();
  for (const size_t node : profile.costliest) json["costliest"].push_back(profile.nodes[node].index);
  json["nodes"] = Json::array();
  for (const NodeTime& node : profile.nodes) {
    json["nodes"].push_back({{"index", node.index},
                             {"kernel", node.kernel},
                             {"origin", node.origin},
                             {"output", node.output_type},
                             {"ms", node.ms},
                             {"share", node.share},
                             {"gflops", node.gflops()},
                             {"gb_per_s", node.gb_per_s()}});
  }
  json["kernels"] = Json::array();
  for (const KernelTime& kernel : profile.kernels) {
    json["kernels"].push_back(
        {{"kernel", kernel.kernel}, {"nodes", kernel.nodes}, {"ms", kernel.ms}, {"share", kernel.share}});
  }
}

// JSON has no infinity, so a result without any noise has a measured_db of null.
Json PrecisionJson(const PrecisionReport& report) {
  Json layers = Json::array();
  for (const LayerReport& layer : report.layers) {
    layers.push_back({{"precision", layer.precision},
                      {"kind", layer.kind},
                      {"weights", layer.weight_shape},
                      {"origin", layer.origin}});
  }
  return {{"min_db", report.min_db},
          {"measured_db", report.measured_db},
          {"predicted_gain", report.predicted_gain},
          {"layers", layers}};
}

Json MethodJson(const MethodReport& report) {
  Json json;
  const preheat_method& method = report.method;
  json["method"] = method.name;
  json["inputs"] = Json::array();
  json["outputs"] = Json::array();
  for (size_t i = 0; i < method.input_count; ++i)
    json["inputs"].push_back(TypeJson(method.inputs[i], method.input_axes[i], method.input_names[i], true));
  for (size_t i = 0; i < method.output_count; ++i)
    json["outputs"].push_back(TypeJson(method.outputs[i], method.output_axes[i], method.output_names[i], false));
  if (report.plan) {
    AddPlan(*report.plan, json);
    json["portable_nodes"] = SlowJson(report.slow.portable);
    json["packed_each_call"] = SlowJson(report.slow.packed_each_call);
  } else if (report.failure.empty()) {
    json["needs_shapes"] = true;
  } else {
    json["error"] = report.failure;
  }
  if (report.precision) json["precision"] = PrecisionJson(*report.precision);
  if (report.graph) json["graph"] = *report.graph;
  return json;
}

}  // namespace

std::optional<Value> ParseLiteral(const std::string& text) {
  Value value;
  const Json json = text == "NaN" || text == "Infinity" || text == "-Infinity"
                        ? Json(std::strtod(text.c_str(), nullptr))
                        : Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) return std::nullopt;
  if (json.is_structured()) throw std::runtime_error(Quoted(text) + " is no input: a tensor comes as a .npy file");

  if (json.is_string()) {
    const auto& string = json.get_ref<const std::string&>();
    const auto* bytes = reinterpret_cast<const std::byte*>(string.data());
    value.kind = PREHEAT_STRING;
    value.bytes.assign(bytes, bytes + string.size());
  } else if (json.is_boolean()) {
    value.kind = PREHEAT_BOOLEAN;
    value.integer = json.get<bool>() ? 1 : 0;
  } else if (json.is_number() && text.find_first_of(".eEIN") != std::string::npos) {
    value.kind = PREHEAT_REAL;
    value.real = json.get<double>();
  } else if (json.is_number()) {
    if (json.is_number_float() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)) {
      throw std::runtime_error(Quoted(text) + " does not fit a 64-bit integer");
    }
    value.kind = PREHEAT_INTEGER;
    value.integer = json.get<int64_t>();
  }
  return value;
}

std::string ParseJsonString(const std::string& line) {
  const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!json.is_string()) throw std::runtime_error("expected a JSON string of valid Unicode, but got " + Quoted(line));
  return json.get<std::string>();
}

std::vector<int32_t> ParseJsonIds(const std::string& line) {
  const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  const auto is_id = [](const Json& id) { return id.is_number_unsigned() && id.get<uint64_t>() <= INT32_MAX; };
  if (!json.is_array() || !std::all_of(json.begin(), json.end(), is_id))
    throw std::runtime_error("expected a JSON list of token ids, but got " + Quoted(line));
  return json.get<std::vector<int32_t>>();
}

std::string ToJsonString(const std::string& text) { return Json(text).dump(-1, ' ', true); }

std::string ToJsonIds(const std::vector<int32_t>& ids) { return Json(ids).dump(); }

std::string ToJson(const GenerateReport& report) {
  const auto time = [](std::optional<double> milliseconds) { return milliseconds ? Json(*milliseconds) : Json(); };
  return Dump({{"ids", report.ids},
               {"text", report.text},
               {"finish", preheat_finish_name(report.generation.finish)},
               {"prompt_tokens", report.generation.prompt_tokens},
               {"reused_tokens", report.generation.reused_tokens},
               {"first_token_ms", time(report.first_token_ms)},
               {"token_ms", time(report.token_ms)}});
}

std::string ToJson(const BenchReport& report) {
  Json json;
  json["method"] = report.method;
  json["cpu_features"] = report.cpu_features;
  json["load_ms"] = report.load_ms;
  json["first_ms"] = report.first_ms;
  json["steady_ms"] = report.steady_ms;
  json["steady_calls"] = report.steady_calls;
  json["fell_back"] = report.fell_back;
  json["dirty_mb"] = report.dirty_mb ? Json(*report.dirty_mb) : Json();
  AddPlan(report.plan, json);
  if (report.profile) AddProfile(*report.profile, json);
  return Dump(json);
}

std::string ToChromeTrace(const std::vector<NodeEvent>& events) {
  Json list = Json::array();
  for (const auto& [node, start_ms] : events) {
    const Json details = {{"node", node.index},
                          {"origin", node.origin},
                          {"output", node.output_type},
                          {"gflops", node.gflops()},
                          {"gb_per_s", node.gb_per_s()}};
    list.push_back({{"name", node.kernel},
                    {"ph", "X"},
                    {"pid", 1},
                    {"tid", 1},
                    {"ts", start_ms * 1e3},
                    {"dur", node.ms * 1e3},
                    {"args", details}});
  }
  return Dump({{"traceEvents", list}, {"displayTimeUnit", "ms"}});
}

std::string ToJson(const InspectReport& report) {
  Json json = report.methods.empty() ? Json::object() : MethodJson(report.methods[report.chosen]);
  json["methods"] = Json::array();
  for (const MethodReport& method : report.methods) json["methods"].push_back(MethodJson(method));
  for (const auto& [name, bytes] : report.extra_files)
    json["extra_files"].push_back({{"name", name}, {"bytes", bytes}});
  if (report.slots) {
    json["slots"] = Json::array();
    for (const preheat_named_value& slot : *report.slots)
      json["slots"].push_back(TypeJson(slot.value, nullptr, slot.name, false));
  }
  return Dump(json);
}

std::string ToJson(const CacheReport& report) {
  Json json = {{"folder", report.folder}, {"bytes", report.TotalBytes()}, {"plans", Json::array()}};
  for (const CachedPlanReport& plan : report.plans) {
    json["plans"].push_back({{"file", plan.file},
                             {"model", plan.model},
                             {"bytes", plan.bytes},
                             {"idle_seconds", plan.idle_seconds},
                             {"superseded", plan.is_superseded}});
  }
  return Dump(json);
}

}  // namespace preheat::cli
