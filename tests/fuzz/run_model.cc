#include "tests/fuzz/run_model.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "api/handles.h"
#include "prepare/prepare.h"
#include "support/write_plan.h"
#include "tests/fuzz/block.h"
#include "tests/fuzz/checked_run.h"

namespace preheat::fuzz {
namespace {

// Each further method prepares those before it again.
constexpr size_t kMaxMethods = 3;

// The verifier must accept whatever Preheat itself has prepared.
Error AsFindingIfUnsound(const Error& error) {
  const bool is_unsound = error.message().rfind("the buffer: the Plan is not sound", 0) == 0;
  return is_unsound && error.code() != Code::kOutOfMemory ? Error(Code::kInternal, "{}", error.message()) : error;
}

class Arguments {
 public:
  Arguments(const preheat_method& method, Dice& dice) : values_(method.inputs, method.inputs + method.input_count) {
    for (preheat_value& value : values_) {
      if (value.kind == PREHEAT_INTEGER && value.dynamic != 0) value.integer = dice.Between(1, 3);
      if (value.kind == PREHEAT_TENSOR) value = ToValue(tensors_.emplace_back(TypeOf(value), nullptr));
    }
  }

  // Reads arguments in the form that tests/fuzz/ptl_seeds.h describes.
  explicit Arguments(std::string_view described) {
    const auto next = [&] {
      const uint8_t byte = described.empty() ? 0 : described[0];
      described.remove_prefix(described.empty() ? 0 : 1);
      return byte;
    };
    while (!described.empty()) {
      preheat_value& value = values_.emplace_back();
      value.kind = static_cast<preheat_kind>(next() % (PREHEAT_STRING + 1));
      const uint8_t first = next();
      if (value.kind == PREHEAT_TENSOR) {
        std::vector<int64_t> sizes(next() % 7);
        std::generate(sizes.begin(), sizes.end(), next);
        const auto dtype = static_cast<DType>(std::clamp<int>(first, PREHEAT_BOOL, PREHEAT_C128));
        value = ToValue(tensors_.emplace_back(TensorType::Of(dtype, sizes), nullptr));
      } else if (value.kind == PREHEAT_STRING) {
        value.data = const_cast<char*>(described.data());
        value.bytes = std::min<size_t>(first, described.size());
        described.remove_prefix(value.bytes);
      } else if (value.kind == PREHEAT_REAL) {
        value.real = static_cast<int8_t>(first);
      } else if (value.kind != PREHEAT_NONE) {
        value.integer = value.kind == PREHEAT_BOOLEAN ? first % 2 : static_cast<int8_t>(first);
      }
    }
  }

  void Fill(Dice& dice) {
    for (preheat_value& value : values_) {
      if (value.kind != PREHEAT_TENSOR) continue;
      value.bytes += dice.OneIn(2) ? kOverreadBytes : 0;  // With the padding it is used in place.
      value.data = blocks_.emplace_back(value.bytes).data();
      FillTensor(ToTensor(value), dice);
    }
  }

  Span<const preheat_value> values() const { return values_; }

 private:
  std::vector<preheat_value> values_;
  std::deque<LocalTensor> tensors_;
  std::deque<Block> blocks_;
};

// Whether the work of a call is that of RunChecked's, whatever its inputs hold.
bool HasFixedWork(const plan::Code& stored) {
  const MethodCode code(stored);
  return std::all_of(code.instructions.begin(), code.instructions.end(), [](const plan::Instruction& instruction) {
    return instruction.opcode() == plan::Opcode::Call && instruction.binding_count() == 0;
  });
}

Error RunMethod(preheat_model* model, size_t index, const Arguments& example, Dice& dice) {
  const preheat_method& method = *preheat_method_at(model, index);
  const Expected<Model::Prepared> prepared = model->model->Prepare(index, example.values());
  if (!prepared.ok()) return model->model->is_saved_plan() ? prepared.error() : AsFindingIfUnsound(prepared.error());
  PREHEAT_TRY(RunChecked(prepared->plan->plan(), *prepared->entry->code, dice));

  // The C API finds a method by its name, which need not be this one's alone.
  const Expected<size_t> found = model->model->FindMethod(method.name);
  if (!found.ok() || *found != index || !HasFixedWork(*prepared->entry->code) || !dice.OneIn(4)) return {};
  PREHEAT_ASSIGN(const ExecutionHandle execution, NewExecution(model));
  PREHEAT_TRY(CallMethod(execution.get(), prepared->entry->signature->method(), dice));
  const Block snapshot(preheat_snapshot_bytes(execution.get()));
  PREHEAT_TRY(ErrorOf(preheat_snapshot_state(execution.get(), snapshot.data(), snapshot.size())));
  const Error restored = ErrorOf(preheat_restore_state(execution.get(), snapshot.data(), snapshot.size()));
  return restored.ok() ? Error() : Error(Code::kInternal, "its own snapshot was refused: {}", restored.message());
}

Error RunMethods(Bytes file, const preheat_options& options, Dice& dice) {
  const Expected<ModelHandle> model = OpenModel(file, options);
  if (!model.ok()) return Plan::HasMagic(file) ? model.error() : AsFindingIfUnsound(model.error());
  const preheat_named_value* files = nullptr;
  size_t count = 0;
  Error outcome = ErrorOf(preheat_extra_files(model->get(), &files, &count));
  for (size_t i = 0, ran = 0; i < preheat_method_count(model->get()) && ran < kMaxMethods; ++i) {
    const preheat_method& method = *preheat_method_at(model->get(), i);
    const preheat_named_value* call = std::find_if(files, files + count, [&](const preheat_named_value& extra) {
      return std::string_view(extra.name) == method.name;
    });
    if (method.needs_shapes != 0 && call == files + count) continue;
    const Arguments example = method.needs_shapes != 0
                                  ? Arguments({static_cast<const char*>(call->value.data), call->value.bytes})
                                  : Arguments(method, dice);
    outcome = Worse(outcome, RunMethod(model->get(), i, example, dice));
    ++ran;
  }
  return outcome;
}

}  // namespace

Error ErrorOf(preheat_status status) {
  return status == PREHEAT_OK ? Error() : Error(static_cast<Code>(status), "{}", preheat_error_message());
}

Error Worse(Error first, Error second) {
  return first.ok() || second.code() == Code::kInternal ? std::move(second) : std::move(first);
}

Expected<ModelHandle> OpenModel(Bytes file, preheat_options options) {
  options.threads = 1;
  preheat_model* model = nullptr;
  PREHEAT_TRY(ErrorOf(preheat_open_buffer(file.data(), file.size(), &options, &model)));
  return ModelHandle(model, preheat_close);
}

Expected<ExecutionHandle> NewExecution(preheat_model* model) {
  preheat_execution* execution = nullptr;
  PREHEAT_TRY(ErrorOf(preheat_execution_create(model, &execution)));
  return ExecutionHandle(execution, preheat_execution_destroy);
}

Error CallMethod(preheat_execution* execution, const preheat_method& method, Dice& dice) {
  Arguments arguments(method, dice);
  arguments.Fill(dice);
  PREHEAT_TRY(ErrorOf(preheat_run(execution, method.name, arguments.values().data(), arguments.values().size())));
  for (size_t i = 0; i < preheat_output_count(execution); ++i) {
    preheat_value output{};
    PREHEAT_TRY(ErrorOf(preheat_output(execution, i, &output)));
    if (output.kind != PREHEAT_TENSOR) continue;
    const Block copy(TypeOf(output).ByteSize());
    PREHEAT_TRY(ErrorOf(preheat_copy_output(execution, i, copy.data(), copy.size())));
  }
  return {};
}

Error RunFile(Bytes file, Dice& dice) {
  preheat_options options = PREHEAT_OPTIONS_INIT;
  if (Plan::HasMagic(file)) return RunMethods(file, options, dice);
  const char* const all = "all";
  options.disabled_passes = &all;
  options.disabled_pass_count = dice.OneIn(8) ? 1 : 0;
  if (dice.OneIn(16)) {
    options.target = "cortex-m4";
  } else if (dice.OneIn(8)) {
    options.precision = dice.OneIn(2) ? PREHEAT_HALF_PRECISION : PREHEAT_INT8_WEIGHTS;
  }
  Error outcome = RunMethods(file, options, dice);
  if (outcome.message().find("gives it no bounds") == std::string::npos && !dice.OneIn(16)) return outcome;

  const preheat_bound bound{nullptr, 0, 0, dice.Between(1, 4)};
  options.bounds = &bound;
  options.bound_count = 1;
  const Error bounded = RunMethods(file, options, dice);
  return bounded.code() == Code::kInternal ? bounded : outcome;
}

Error RunGraph(Graph& graph, Dice& dice) {
  std::vector<Method*> methods;
  for (Method& method : graph.methods) {
    if (methods.size() < kMaxMethods) methods.push_back(&method);
  }
  PrepareOptions options;
  if (dice.OneIn(8)) options.disabled_passes = {"all"};
  PREHEAT_ASSIGN(const PlanImage image, Prepare(graph, methods, options, {}));
  PREHEAT_ASSIGN(Memory memory, WritePlanToMemory(image, DefaultPlatform(), {}));
  const auto loaded = LoadedPlan::Load(std::move(memory), {});
  if (!loaded.ok())
    return loaded.error().code() == Code::kOutOfMemory ? loaded.error()
                                                       : Error(Code::kInternal, "{}", loaded.error().message());
  Error outcome;
  for (size_t i = 0; i < methods.size(); ++i) {
    outcome = Worse(outcome, RunChecked((*loaded)->plan(), *(*loaded)->method(i).code(), dice));
  }
  return outcome;
}

}  // namespace preheat::fuzz
