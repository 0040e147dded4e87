#include "cli/internals.h"

#include <stdexcept>
#include <utility>

#include "api/inspection.h"
#include "api/signature.h"
#include "prepare/import/operator_names.h"
#include "prepare/import/pte/bundled_tests.h"
#include "prepare/prepare.h"
#include "support/source.h"

namespace preheat::cli {
namespace {

template <typename T>
T ValueOrThrow(Expected<T> expected) {
  if (!expected.ok()) throw std::runtime_error(expected.error().message());
  return std::move(*expected);
}

std::vector<Value> CopyValues(const std::vector<BundledValue>& bundled) {
  std::vector<Value> values;
  for (const BundledValue& value : bundled) {
    int64_t strides[kMaxRank] = {};
    preheat_value view = {};
    if (value.kind == PortKind::kTensor) {
      value.type.GetStrides(strides);
      view = preheat_tensor(static_cast<preheat_dtype>(value.type.dtype), value.type.rank, value.type.sizes,
                            value.bytes.data());
      view.strides = strides;
    }
    view.kind = static_cast<preheat_kind>(value.kind);
    view.integer = value.integer;
    view.real = value.real;
    values.push_back(Value::CopyOf(view));
  }
  return values;
}

}  // namespace

std::vector<std::string> AllPasses() { return PassNames(); }

std::vector<std::string> AllTargets() {
  std::vector<std::string> names = {"host"};
  for (const Span<const Target> targets : {ArmTargets(), FirmwareTargets()}) {
    for (const Target& target : targets) names.emplace_back(target.name);
  }
  return names;
}

bool CameFromPlan(const preheat_model* model) { return IsSavedPlan(model); }

std::string PrintGraph(preheat_model* model, const char* method) { return ValueOrThrow(GraphText(model, method)); }

ArenaUse ReadArenaUse(preheat_model* model, const char* method) { return ValueOrThrow(ArenaUseOf(model, method)); }

std::optional<PrecisionReport> ReadPrecisionReport(preheat_model* model, const char* method) {
  return ValueOrThrow(PrecisionReportOf(model, method));
}

SlowNodes ReadSlowNodes(preheat_model* model, const char* method) { return ValueOrThrow(SlowNodesOf(model, method)); }

std::vector<preheat_value> InMethodOrder(const preheat_method& method, const std::vector<preheat_named_value>& inputs) {
  std::vector<preheat_value> ordered;
  const Error error = OrderByName(method, inputs, ordered).In(Format("method {}", Quote(method.name)));
  if (!error.ok()) throw std::runtime_error(error.message());
  return ordered;
}

int ThreadCount(const preheat_model* model) { return ThreadsOf(model); }

std::set<std::string> ReadOperatorNames(const std::string& path) {
  const Source file = ValueOrThrow(Source::FromPath(DefaultPlatform(), path));
  Expected<std::set<std::string>> names = OperatorNames(file.bytes());
  if (!names.ok()) throw std::runtime_error(names.error().In(file.label()).message());
  return std::move(*names);
}

std::vector<BundledCall> ReadBundledCalls(const std::string& path) {
  const Source file = ValueOrThrow(Source::FromPath(DefaultPlatform(), path));
  std::vector<BundledCall> calls;
  for (const BundledTest& test : ValueOrThrow(ReadBundledTests(file.bytes()))) {
    calls.push_back({test.method, CopyValues(test.inputs), CopyValues(test.expected_outputs)});
  }
  return calls;
}

}  // namespace preheat::cli
