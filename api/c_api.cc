// Checks the C API's pointers, and turns errors into a status and a message. Model and Execution do the work.

#include <preheat/version.h>

#include <new>
#include <stdexcept>
#include <string>

#include "api/cpu_features.h"
#include "api/handles.h"
#include "api/snapshot.h"

namespace preheat {
namespace {

static_assert(PREHEAT_ALIGNMENT == kAlignment && PREHEAT_PADDING == kOverreadBytes);
static_assert(PREHEAT_C128 == static_cast<int>(DType::kC128) &&
              PREHEAT_CANCELLED == static_cast<int>(Code::kCancelled));
static_assert(PREHEAT_STRING == static_cast<int>(plan::Kind::String));

thread_local std::string last_message;
thread_local const char* last_message_text = "";

// Runs an API function's body, and turns its error or exception into a status. `present` says that no pointer which
// the body needs is null.
preheat_status Guard(const char* function, bool present, Error (*run)(const void*), const void* body) {
  try {
    const Error error = present ? run(body) : BadArgument("{} was given a null pointer", function);
    if (!error.ok()) last_message_text = last_message.assign(error.message()).c_str();
    return static_cast<preheat_status>(error.code());
  } catch (const std::bad_alloc&) {
    last_message_text = "out of memory";
  } catch (const std::length_error&) {
    last_message_text = "out of memory: a table would be far too large";
  }
  return PREHEAT_OUT_OF_MEMORY;
}

template <typename Body>
preheat_status Guard(const char* function, bool present, const Body& body) {
  return Guard(
      function, present, [](const void* given) -> Error { return (*static_cast<const Body*>(given))(); }, &body);
}

Error Open(Expected<Source> source, const preheat_options* options, preheat_model** model) {
  *model = nullptr;
  if (!source.ok()) return source.error();
  PREHEAT_TRY(SettleCpuFeatures());
  PREHEAT_ASSIGN(std::shared_ptr<Model> opened, Model::Open(DefaultPlatform(), std::move(*source), options));
  *model = new preheat_model{std::move(opened)};
  return {};
}

Span<std::byte> SpanOf(void* data, size_t bytes) { return {static_cast<std::byte*>(data), bytes}; }

Error Prepare(Model& model, const char* name, const Model::Inputs& inputs, const preheat_method** types,
              const preheat_plan_info** info) {
  PREHEAT_ASSIGN(const size_t method, model.FindMethod(name));
  PREHEAT_ASSIGN(const Model::Report* report, model.Describe(method, inputs));
  if (types != nullptr) *types = &report->signature->method();
  if (info != nullptr) *info = &report->info;
  return {};
}

Error Show(const Expected<Span<const preheat_named_value>>& list, const preheat_named_value** items, size_t* count) {
  if (!list.ok()) return list.error();
  *items = list->data();
  *count = list->size();
  return {};
}

// Calls body(execution), unless a call on it has not yet returned.
template <typename Body>
preheat_status Change(const char* function, preheat_execution* handle, const Body& body) {
  return Guard(function, handle != nullptr, [&]() -> Error {
    if (handle->is_in_use.exchange(true, std::memory_order_acquire)) {
      return BadArgument("{}: the execution is in use, by a callback's caller or by another thread", function);
    }
    const auto release = [](preheat_execution* used) { used->is_in_use.store(false, std::memory_order_release); };
    const std::unique_ptr<preheat_execution, decltype(release)> use(handle, release);
    return body(*handle->execution);
  });
}

// Calls body(execution, the method's index).
template <typename Body>
preheat_status WithMethod(const char* function, preheat_execution* handle, const char* name, const Body& body) {
  return Change(function, handle, [&](Execution& execution) -> Error {
    PREHEAT_ASSIGN(const size_t method, execution.model().FindMethod(name));
    return body(execution, method);
  });
}

}  // namespace
}  // namespace preheat

using namespace preheat;  // NOLINT(google-build-using-namespace)

const char* preheat_error_message() { return last_message_text; }

const char* preheat_version() { return PREHEAT_VERSION_STRING; }

preheat_status preheat_disable_cpu_features(const char* names) {
  return Guard(__func__, names != nullptr, [&] { return DisableCpuFeaturesByName(names); });
}

preheat_status preheat_cpu_features(const char** names) {
  return Guard(__func__, names != nullptr, [&] {
    Error settled = SettleCpuFeatures();
    static const std::string& used = *new std::string(UsedCpuFeatureNames());
    *names = used.c_str();
    return settled;
  });
}

size_t preheat_dtype_bytes(preheat_dtype dtype) { return ElementBytes(static_cast<DType>(dtype)); }

const char* preheat_dtype_name(preheat_dtype dtype) { return DTypeName(static_cast<DType>(dtype)); }

preheat_value preheat_tensor(preheat_dtype dtype, int32_t rank, const int64_t* sizes, const void* data) {
  preheat_value value{};
  value.kind = PREHEAT_TENSOR;
  value.dtype = dtype;
  value.rank = rank;
  value.sizes = sizes;
  value.data = const_cast<void*>(data);
  return value;
}

preheat_status preheat_open(const char* path, const preheat_options* options, preheat_model** model) {
  return Guard(__func__, path != nullptr && model != nullptr,
               [&] { return Open(Source::FromPath(DefaultPlatform(), path), options, model); });
}

preheat_status preheat_open_descriptor(int descriptor, uint64_t offset, uint64_t length, const preheat_options* options,
                                       preheat_model** model) {
  return Guard(__func__, model != nullptr, [&] {
    return Open(Source::FromDescriptor(DefaultPlatform(), descriptor, offset, length), options, model);
  });
}

preheat_status preheat_open_buffer(const void* data, size_t bytes, const preheat_options* options,
                                   preheat_model** model) {
  return Guard(__func__, (data != nullptr || bytes == 0) && model != nullptr, [&] {
    return Open(Source::FromBuffer({static_cast<const std::byte*>(data), bytes}), options, model);
  });
}

void preheat_close(preheat_model* model) { delete model; }

size_t preheat_method_count(const preheat_model* model) { return model != nullptr ? model->model->method_count() : 0; }

const preheat_method* preheat_method_at(const preheat_model* model, size_t index) {
  return index < preheat_method_count(model) ? &model->model->signature(index).method() : nullptr;
}

preheat_status preheat_find_method(const preheat_model* model, const char* name, const preheat_method** method) {
  return Guard(__func__, model != nullptr && method != nullptr, [&]() -> Error {
    PREHEAT_ASSIGN(const size_t index, model->model->FindMethod(name));
    *method = preheat_method_at(model, index);
    return {};
  });
}

preheat_status preheat_slots(preheat_model* model, const preheat_named_value** slots, size_t* count) {
  return Guard(__func__, model != nullptr && slots != nullptr && count != nullptr,
               [&] { return Show(model->model->Slots(), slots, count); });
}

preheat_status preheat_extra_files(preheat_model* model, const preheat_named_value** files, size_t* count) {
  return Guard(__func__, model != nullptr && files != nullptr && count != nullptr,
               [&] { return Show(model->model->ExtraFiles(), files, count); });
}

preheat_status preheat_prepare(preheat_model* model, const char* method, const preheat_plan_info** info) {
  return Guard(__func__, model != nullptr, [&] { return Prepare(*model->model, method, std::nullopt, nullptr, info); });
}

preheat_status preheat_prepare_for(preheat_model* model, const char* method, const preheat_value* inputs,
                                   size_t input_count, const preheat_method** types, const preheat_plan_info** info) {
  return Guard(__func__, model != nullptr && (inputs != nullptr || input_count == 0), [&] {
    return Prepare(*model->model, method, Span<const preheat_value>(inputs, input_count), types, info);
  });
}

preheat_status preheat_set_preparing_cancelled(preheat_model* model, int32_t cancelled) {
  return Guard(__func__, model != nullptr, [&] {
    model->model->SetPreparingCancelled(cancelled != 0);
    return Error();
  });
}

preheat_status preheat_save_plan(preheat_model* model, const char* path) {
  return Guard(__func__, model != nullptr && path != nullptr, [&] { return model->model->Save(path); });
}

preheat_status preheat_execution_create(preheat_model* model, preheat_execution** execution) {
  return Guard(__func__, model != nullptr && execution != nullptr, [&]() -> Error {
    *execution = nullptr;
    PREHEAT_ASSIGN(std::unique_ptr<Execution> created, Execution::Create(model->model));
    *execution = new preheat_execution(std::move(created));
    return {};
  });
}

void preheat_execution_destroy(preheat_execution* execution) { delete execution; }

preheat_status preheat_set_arena(preheat_execution* execution, void* arena, size_t bytes) {
  return Change(__func__, execution, [&](Execution& self) { return self.SetArena(SpanOf(arena, bytes)); });
}

preheat_status preheat_make_ready(preheat_execution* execution, const char* method) {
  return WithMethod(__func__, execution, method, [](Execution& self, size_t index) { return self.MakeReady(index); });
}

preheat_status preheat_run(preheat_execution* execution, const char* method, const preheat_value* inputs,
                           size_t input_count) {
  return WithMethod(__func__, inputs != nullptr || input_count == 0 ? execution : nullptr, method,
                    [&](Execution& self, size_t index) {
                      return self.Run(index, {inputs, input_count});
                    });
}

preheat_status preheat_run_named(preheat_execution* execution, const char* method, const preheat_named_value* inputs,
                                 size_t input_count) {
  return WithMethod(__func__, inputs != nullptr || input_count == 0 ? execution : nullptr, method,
                    [&](Execution& self, size_t index) {
                      return self.RunNamed(index, {inputs, input_count});
                    });
}

preheat_status preheat_set_cancelled(preheat_execution* execution, int32_t cancelled) {
  return Guard(__func__, execution != nullptr, [&] {
    execution->execution->SetCancelled(cancelled != 0);
    return Error();
  });
}

int32_t preheat_fell_back(const preheat_execution* execution) {
  return execution != nullptr && execution->execution->has_left_f16_range() ? 1 : 0;
}

size_t preheat_output_count(const preheat_execution* execution) {
  const Signature* last = execution != nullptr ? execution->execution->last_signature() : nullptr;
  return last != nullptr ? last->method().output_count : 0;
}

const char* preheat_output_name(const preheat_execution* execution, size_t index) {
  if (index >= preheat_output_count(execution)) return nullptr;
  return execution->execution->last_signature()->method().output_names[index];
}

preheat_status preheat_find_output(const preheat_execution* execution, const char* name, size_t* index) {
  return Guard(__func__, execution != nullptr && name != nullptr && index != nullptr, [&]() -> Error {
    PREHEAT_ASSIGN(*index, execution->execution->FindOutput(name));
    return {};
  });
}

preheat_status preheat_output(const preheat_execution* execution, size_t index, preheat_value* output) {
  return Guard(__func__, execution != nullptr && output != nullptr, [&]() -> Error {
    PREHEAT_ASSIGN(*output, execution->execution->Output(index));
    return {};
  });
}

preheat_status preheat_copy_output(const preheat_execution* execution, size_t index, void* data, size_t bytes) {
  return Guard(__func__, execution != nullptr && (data != nullptr || bytes == 0),
               [&] { return execution->execution->CopyOutput(index, SpanOf(data, bytes)); });
}

preheat_status preheat_bind_output(preheat_execution* execution, const char* method, size_t index, void* data,
                                   size_t bytes) {
  return WithMethod(__func__, execution, method,
                    [&](Execution& self, size_t found) { return self.BindOutput(found, index, SpanOf(data, bytes)); });
}

preheat_status preheat_set_seed(preheat_execution* execution, uint64_t seed) {
  return Change(__func__, execution, [&](Execution& self) {
    self.SetSeed(seed);
    return Error();
  });
}

preheat_status preheat_reset_state(preheat_execution* execution) {
  return Change(__func__, execution, [](Execution& self) { return self.ResetState(); });
}

size_t preheat_snapshot_bytes(const preheat_execution* execution) {
  return execution != nullptr ? SnapshotBytes(execution->execution->plan()) : 0;
}

preheat_status preheat_snapshot_state(const preheat_execution* execution, void* snapshot, size_t bytes) {
  return Guard(__func__, execution != nullptr && snapshot != nullptr,
               [&] { return execution->execution->SnapshotState(SpanOf(snapshot, bytes)); });
}

preheat_status preheat_compact_snapshot(const preheat_execution* execution, void* snapshot, size_t capacity,
                                        size_t* bytes) {
  return Guard(__func__, execution != nullptr && bytes != nullptr,
               [&] { return execution->execution->CompactSnapshot(SpanOf(snapshot, capacity), *bytes); });
}

preheat_status preheat_restore_state(preheat_execution* execution, const void* snapshot, size_t bytes) {
  return Change(__func__, snapshot != nullptr ? execution : nullptr, [&](Execution& self) {
    return self.RestoreState({static_cast<const std::byte*>(snapshot), bytes});
  });
}

preheat_status preheat_set_observer(preheat_execution* execution,
                                    void (*observer)(void* user, const preheat_node* node), void* user) {
  return Change(__func__, execution, [&](Execution& self) {
    self.SetObserver({observer, user});
    return Error();
  });
}
