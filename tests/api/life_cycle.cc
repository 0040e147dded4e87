#include "tests/api/life_cycle.h"

#include <cmath>

#include "api/snapshot.h"
#include "kernels/common/elements.h"
#include "tests/support/files.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

std::vector<const char*> Pointers(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

// Calls a method, and appends its first output. Inputs of f32 are waves, and the others are zeros.
Error Call(Execution& execution, size_t method, const Scenario& scenario, std::vector<std::byte>& outputs) {
  const preheat_method& types = execution.model().signature(method).method();
  std::vector<preheat_value> inputs(types.inputs, types.inputs + types.input_count);
  if (types.needs_shapes != 0) {
    inputs = {preheat_tensor(PREHEAT_F32, static_cast<int32_t>(scenario.sizes.size()), scenario.sizes.data(), nullptr)};
  }
  std::vector<std::vector<float>> elements;
  for (preheat_value& input : inputs) {
    if (input.kind != PREHEAT_TENSOR) continue;
    std::vector<float>& wave = elements.emplace_back(TypeOf(input).ByteSize() / sizeof(float) + 1);
    for (size_t i = 0; i < wave.size() && input.dtype == PREHEAT_F32; ++i) wave[i] = std::sin(static_cast<float>(i));
    input.data = wave.data();
  }
  PREHEAT_TRY(execution.Run(method, inputs));
  PREHEAT_ASSIGN(const preheat_value output, execution.Output(0));
  outputs.resize(outputs.size() + output.bytes);
  return execution.CopyOutput(0, {outputs.data() + outputs.size() - output.bytes, output.bytes});
}

}  // namespace

std::vector<Scenario> Scenarios() {
  const std::string slots = SourcePath("tests/fixtures/slots/");
  return {
      {CasePath("basic/inverted_residual_xnnpack")},
      {CasePath("state/kv_cache_index_put")},
      {CasePath("state/methods_share_weights")},
      {CasePath("control/scan_recurrent")},
      {slots + "model.pte", {slots + "weights.ptd"}, {slots + "branch.safetensors"}},
      {slots + "model.ptl", {}, {}, {1, 3, 6, 6}},
  };
}

Expected<Life> Live(Platform& platform, const Scenario& scenario, const char* cache_dir, const char* save_path,
                    bool check_weights) {
  const std::vector<const char*> data_paths = Pointers(scenario.data_paths);
  const std::vector<const char*> slot_paths = Pointers(scenario.slot_paths);
  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.cache_dir = cache_dir;
  options.check_weights = check_weights ? 1 : 0;
  options.data_paths = data_paths.data();
  options.data_path_count = data_paths.size();
  options.slot_paths = slot_paths.data();
  options.slot_path_count = slot_paths.size();
  PREHEAT_ASSIGN(Source source, Source::FromPath(platform, scenario.path));
  PREHEAT_ASSIGN(const std::shared_ptr<Model> model, Model::Open(platform, std::move(source), &options));
  PREHEAT_ASSIGN(const std::unique_ptr<Execution> execution, Execution::Create(model));

  Life life;
  for (size_t method = 0; method < model->method_count(); ++method) {
    if (!scenario.sizes.empty() && model->signature(method).name() != "forward") continue;
    PREHEAT_TRY(Call(*execution, method, scenario, life.outputs));
    PREHEAT_ASSIGN(const Model::Report* report, model->Describe(method, std::nullopt));
    life.cache = report->info.cache;
    life.cache_note = report->cache_note;
  }
  std::vector<std::byte> snapshot(SnapshotBytes(execution->plan()));
  PREHEAT_TRY(execution->SnapshotState(snapshot));
  PREHEAT_TRY(execution->ResetState());
  PREHEAT_TRY(execution->RestoreState(snapshot));
  if (save_path != nullptr) PREHEAT_TRY(model->Save(save_path));
  return life;
}

}  // namespace preheat::api_testing
