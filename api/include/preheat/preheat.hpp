// This thin C++17 layer adds ownership and exceptions to preheat.h, which says what each call does.
//
//   preheat::Options options;
//   options.cache_dir = "cache";
//   options.data_paths = {"weights.ptd"};
//   preheat::Model model("model.pte", options);
//   preheat::Execution execution(model);
//   execution.Run({preheat::Input(pixels, {1, 3, 224, 224})});
//   std::vector<float> scores = execution.CopyOutput<float>(0);
//
// For the rest of the C API, pass get() to it and its status to Check().
#pragma once

#include <preheat/preheat.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace preheat {
inline namespace v1 {  // The inline namespace keeps these names apart from the library's own when linking.

class PREHEAT_API Error : public std::runtime_error {
 public:
  Error(preheat_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  preheat_status status() const noexcept { return status_; }

 private:
  preheat_status status_;
};

inline void Check(preheat_status status) {
  if (status != PREHEAT_OK) throw Error(status, preheat_error_message());
}

inline const char* CpuFeatures() {
  const char* names = nullptr;
  Check(preheat_cpu_features(&names));
  return names;
}

// kDTypeOf is the dtype of a C++ type. Specialize it for a half-precision or complex type of your own.
template <typename T>
inline constexpr preheat_dtype kDTypeOf = PREHEAT_NO_DTYPE;
// clang-format off
template <> inline constexpr preheat_dtype kDTypeOf<bool> = PREHEAT_BOOL;
template <> inline constexpr preheat_dtype kDTypeOf<uint8_t> = PREHEAT_U8;
template <> inline constexpr preheat_dtype kDTypeOf<uint16_t> = PREHEAT_U16;
template <> inline constexpr preheat_dtype kDTypeOf<uint32_t> = PREHEAT_U32;
template <> inline constexpr preheat_dtype kDTypeOf<uint64_t> = PREHEAT_U64;
template <> inline constexpr preheat_dtype kDTypeOf<int8_t> = PREHEAT_I8;
template <> inline constexpr preheat_dtype kDTypeOf<int16_t> = PREHEAT_I16;
template <> inline constexpr preheat_dtype kDTypeOf<int32_t> = PREHEAT_I32;
template <> inline constexpr preheat_dtype kDTypeOf<int64_t> = PREHEAT_I64;
template <> inline constexpr preheat_dtype kDTypeOf<float> = PREHEAT_F32;
template <> inline constexpr preheat_dtype kDTypeOf<double> = PREHEAT_F64;
// clang-format on

inline size_t ElementCount(const preheat_value& tensor) {
  size_t count = 1;
  for (int32_t axis = 0; axis < tensor.rank; ++axis) count *= static_cast<size_t>(tensor.sizes[axis]);
  return count;
}

// An argument of a call. It owns a tensor's sizes and strides and a string's text, but only points to a tensor's
// elements.
class Input {
 public:
  // Describes a tensor. Strides count elements, and without any the tensor is row-major.
  template <typename T>
  Input(const T* data, std::vector<int64_t> sizes, std::vector<int64_t> strides = {})
      : value_(preheat_tensor(kDTypeOf<T>, static_cast<int32_t>(sizes.size()), nullptr, data)),
        sizes_(std::move(sizes)),
        strides_(std::move(strides)) {
    static_assert(kDTypeOf<T> != PREHEAT_NO_DTYPE, "this type has no dtype");
    if (!strides_.empty() && strides_.size() != sizes_.size()) {
      throw Error(PREHEAT_INVALID_ARGUMENT, "an input has " + std::to_string(sizes_.size()) + " sizes, but " +
                                                std::to_string(strides_.size()) + " strides");
    }
  }
  // Takes any value of the C API, such as an output of an earlier call.
  Input(const preheat_value& value) : value_(value) {  // NOLINT(google-explicit-constructor)
    if (value.kind == PREHEAT_TENSOR && value.rank > 0) {
      if (value.sizes != nullptr) sizes_.assign(value.sizes, value.sizes + value.rank);
      if (value.strides != nullptr) strides_.assign(value.strides, value.strides + value.rank);
    } else if (value.kind == PREHEAT_STRING && value.data != nullptr) {
      text_.assign(static_cast<const char*>(value.data), value.bytes);
    }
  }

  static Input None() { return preheat_value{}; }
  static Input Integer(int64_t integer) { return Scalar(PREHEAT_INTEGER, integer, 0); }
  static Input Real(double real) { return Scalar(PREHEAT_REAL, 0, real); }
  static Input Boolean(bool boolean) { return Scalar(PREHEAT_BOOLEAN, boolean ? 1 : 0, 0); }
  static Input String(std::string text) {
    Input input = Scalar(PREHEAT_STRING, 0, 0);
    input.value_.bytes = text.size();
    input.text_ = std::move(text);
    return input;
  }

  // Gives the value for the C API, which points into this Input.
  preheat_value get() const {
    preheat_value value = value_;
    value.sizes = sizes_.empty() ? nullptr : sizes_.data();
    value.strides = strides_.empty() ? nullptr : strides_.data();
    if (value.kind == PREHEAT_STRING && value.bytes == text_.size()) value.data = const_cast<char*>(text_.data());
    return value;
  }

 private:
  static Input Scalar(preheat_kind kind, int64_t integer, double real) {
    preheat_value value = {};
    value.kind = kind;
    value.integer = integer;
    value.real = real;
    return value;
  }

  preheat_value value_;
  std::vector<int64_t> sizes_;
  std::vector<int64_t> strides_;
  std::string text_;
};

namespace detail {

template <typename Inputs>
std::vector<preheat_value> Views(const Inputs& inputs) {
  std::vector<preheat_value> values;
  values.reserve(inputs.size());
  for (const Input& input : inputs) values.push_back(input.get());
  return values;
}

// Holds copies of what an option points to. Each Copy() gives its argument back, pointing to them. The copies never
// change or move, so a copied Storage shares them.
class Storage {
 public:
  const char* Copy(const std::string& text) { return Keep(text).c_str(); }
  const char* Copy(const char* text) { return text != nullptr ? Copy(std::string(text)) : nullptr; }
  static preheat_file_range Copy(preheat_file_range range) { return range; }
  preheat_bound Copy(preheat_bound bound) {
    bound.method = Copy(bound.method);
    return bound;
  }
  preheat_custom_operator Copy(preheat_custom_operator custom) {
    custom.name = Copy(custom.name);
    return custom;
  }
  preheat_named_value Copy(const preheat_named_value& slot) { return {Copy(slot.name), Keep(Input(slot.value)).get()}; }
  preheat_sample Copy(const preheat_sample& sample) {
    if (sample.inputs == nullptr) return {Copy(sample.method), nullptr, sample.input_count};
    const auto& inputs = Keep(std::vector<Input>(sample.inputs, sample.inputs + sample.input_count));
    return {Copy(sample.method), Keep(Views(inputs)).data(), sample.input_count};
  }

 private:
  template <typename T>
  const T& Keep(T object) {
    copies_.push_back(std::make_shared<T>(std::move(object)));
    return *static_cast<const T*>(copies_.back().get());
  }

  std::vector<std::shared_ptr<const void>> copies_;
};

// A string of Options. It copies what is assigned to it, and points the C struct's field at the copy.
class StringOption {
 public:
  explicit StringOption(const char*& field) : field_(field) {}
  StringOption(const StringOption&) = delete;

  StringOption& operator=(const char* text) {
    Storage storage;
    field_ = storage.Copy(text);
    storage_ = std::move(storage);
    return *this;
  }
  StringOption& operator=(const std::string& text) { return *this = text.c_str(); }
  StringOption& operator=(const StringOption& other) {
    if (this != &other) *this = other.field_;
    return *this;
  }

  // Gives null if the option is not set.
  operator const char*() const { return field_; }  // NOLINT(google-explicit-constructor)

 private:
  const char*& field_;
  Storage storage_;
};

// A list of Options. It copies its items, and keeps the C struct's pointer and count up to date.
template <typename Item>
class ListOption {
 public:
  using Argument = std::conditional_t<std::is_same_v<Item, const char*>, std::string, Item>;

  ListOption(const Item*& field, size_t& count) : field_(field), count_(count) {}
  ListOption(const ListOption&) = delete;

  ListOption& operator=(const std::vector<Argument>& items) {
    count_ = 0;
    field_ = nullptr;
    const Storage old_storage = std::exchange(storage_, {});  // The new items may point into it.
    for (const Argument& item : items) push_back(item);
    return *this;
  }
  ListOption& operator=(std::initializer_list<Argument> items) {
    *this = std::vector<Argument>(items);
    return *this;
  }
  // Points to the caller's array as the C struct does. The array is not copied, since its count is set separately.
  ListOption& operator=(const Item* array) {
    field_ = array;
    return *this;
  }
  ListOption& operator=(const ListOption& other) {
    if (this == &other) return *this;
    const bool is_owned = other.field_ == other.items_.data();
    items_ = other.items_;
    storage_ = other.storage_;
    field_ = is_owned && !items_.empty() ? items_.data() : other.field_;
    count_ = other.count_;
    return *this;
  }

  void push_back(const Argument& item) {
    const Item copy = storage_.Copy(item);
    if (field_ != items_.data()) items_ = std::vector<Item>(field_, field_ + (field_ != nullptr ? count_ : 0));
    items_.resize(field_ != nullptr ? count_ : 0);
    items_.push_back(copy);
    field_ = items_.data();
    count_ = items_.size();
  }

  operator const Item*() const { return field_; }  // NOLINT(google-explicit-constructor)

 private:
  const Item*& field_;
  size_t& count_;
  std::vector<Item> items_;
  Storage storage_;
};

}  // namespace detail

// The options of preheat.h, under the same names, in a struct that owns its strings and lists and can be copied.
//
//   options.cache_dir = folder + "/plans";
//   options.disabled_passes = {"fold_batch_norm"};
//   options.bounds.push_back({"forward", /*input=*/0, /*axis=*/1, /*size=*/128});
//   options.slots.push_back({"head.bias", preheat::Input(bias, {10}).get()});
//
// The elements of a slot or a sample are not copied until the model is opened. The C API takes a pointer to an Options
// as it is.
struct Options : preheat_options {
  Options() : preheat_options(PREHEAT_OPTIONS_INIT) {}
  Options(const Options& other) : Options() { *this = other; }
  Options& operator=(const Options&) = default;

  // Has executions run on the app's threads, by calling parallel_for(count, work). That must call work(i) for each
  // size_t i below `count`, as preheat_thread_pool describes. It is kept, and must outlive the model and its
  // executions.
  template <typename ParallelFor>
  void SetThreadPool(ParallelFor& parallel_for) {
    thread_pool.user = const_cast<void*>(static_cast<const void*>(std::addressof(parallel_for)));
    thread_pool.parallel_for = [](void* user, size_t count, void (*work)(void*, size_t), void* context) noexcept {
      (*static_cast<ParallelFor*>(user))(count, [work, context](size_t i) { work(context, i); });
    };
  }
  template <typename ParallelFor>
  void SetThreadPool(const ParallelFor&& temporary) = delete;

  // Adds a typical call, on which PREHEAT_AUTO_PRECISION measures its noise.
  void AddSample(const std::vector<Input>& inputs, const char* method = nullptr) {
    const std::vector<preheat_value> views = detail::Views(inputs);
    samples.push_back({method, views.data(), views.size()});
  }

  detail::StringOption cache_dir{preheat_options::cache_dir};
  detail::StringOption cache_key{preheat_options::cache_key};
  detail::StringOption target{preheat_options::target};
  detail::ListOption<const char*> data_paths{preheat_options::data_paths, data_path_count};
  detail::ListOption<const char*> disabled_passes{preheat_options::disabled_passes, disabled_pass_count};
  detail::ListOption<const char*> slot_paths{preheat_options::slot_paths, slot_path_count};
  detail::ListOption<preheat_bound> bounds{preheat_options::bounds, bound_count};
  detail::ListOption<preheat_custom_operator> custom_operators{preheat_options::custom_operators,
                                                               custom_operator_count};
  detail::ListOption<preheat_named_value> slots{preheat_options::slots, slot_count};
  detail::ListOption<preheat_file_range> data_ranges{preheat_options::data_ranges, data_range_count};
  detail::ListOption<preheat_file_range> slot_ranges{preheat_options::slot_ranges, slot_range_count};
  detail::ListOption<preheat_sample> samples{preheat_options::samples, sample_count};
};

// An open model file. It is movable, and may be used from any number of threads at once.
class Model {
 public:
  explicit Model(preheat_model* adopted) : model_(adopted) {}
  explicit Model(const std::string& path, const preheat_options& options = Options()) {
    preheat_model* model = nullptr;
    Check(preheat_open(path.c_str(), &options, &model));
    model_.reset(model);
  }
  static Model FromDescriptor(int descriptor, uint64_t offset, uint64_t length,
                              const preheat_options& options = Options()) {
    preheat_model* model = nullptr;
    Check(preheat_open_descriptor(descriptor, offset, length, &options, &model));
    return Model(model);
  }
  // Opens a model from memory. `data` must outlive the model and its executions.
  static Model FromBuffer(const void* data, size_t bytes, const preheat_options& options = Options()) {
    preheat_model* model = nullptr;
    Check(preheat_open_buffer(data, bytes, &options, &model));
    return Model(model);
  }

  std::vector<preheat_method> Methods() const {
    std::vector<preheat_method> methods;
    while (const preheat_method* method = preheat_method_at(get(), methods.size())) methods.push_back(*method);
    return methods;
  }
  const preheat_method& FindMethod(const char* name = nullptr) const {
    const preheat_method* method = nullptr;
    Check(preheat_find_method(get(), name, &method));
    return *method;
  }
  const preheat_plan_info& Prepare(const char* method = nullptr) const {
    const preheat_plan_info* info = nullptr;
    Check(preheat_prepare(get(), method, &info));
    return *info;
  }
  // Prepares a method for inputs like these, and gives the method with all its types.
  const preheat_method& PrepareFor(const std::vector<preheat_value>& inputs, const char* method = nullptr) const {
    const preheat_method* types = nullptr;
    Check(preheat_prepare_for(get(), method, inputs.data(), inputs.size(), &types, nullptr));
    return *types;
  }
  const preheat_method& PrepareFor(std::initializer_list<Input> inputs, const char* method = nullptr) const {
    return PrepareFor(detail::Views(inputs), method);
  }
  void SetPreparingCancelled(bool cancelled) const { Check(preheat_set_preparing_cancelled(get(), cancelled ? 1 : 0)); }
  void SavePlan(const std::string& path) const { Check(preheat_save_plan(get(), path.c_str())); }

  std::vector<preheat_named_value> Slots() const {
    const preheat_named_value* slots = nullptr;
    size_t count = 0;
    Check(preheat_slots(get(), &slots, &count));
    return {slots, slots + count};
  }
  // Gives the files that are stored beside the model, by name. Their contents stay valid as long as the model.
  std::map<std::string, std::string_view> ExtraFiles() const {
    const preheat_named_value* files = nullptr;
    size_t count = 0;
    Check(preheat_extra_files(get(), &files, &count));
    std::map<std::string, std::string_view> contents;
    for (const preheat_named_value* file = files; file != files + count; ++file) {
      contents[file->name] = {static_cast<const char*>(file->value.data), file->value.bytes};
    }
    return contents;
  }

  preheat_model* get() const noexcept { return model_.get(); }

 private:
  struct Close {
    void operator()(preheat_model* model) const { preheat_close(model); }
  };
  std::unique_ptr<preheat_model, Close> model_;
};

// The arena, state and threads for calling a model. It is movable, may be used from one thread at a time, and may
// outlive its Model.
class Execution {
 public:
  explicit Execution(const Model& model) {
    preheat_execution* execution = nullptr;
    Check(preheat_execution_create(model.get(), &execution));
    execution_.reset(execution);
  }

  void MakeReady(const char* method = nullptr) { Check(preheat_make_ready(get(), method)); }
  void SetSeed(uint64_t seed) { Check(preheat_set_seed(get(), seed)); }

  // Calls a method. With values of the C API, that allocates nothing once the method is ready.
  void Run(const std::vector<preheat_value>& inputs, const char* method = nullptr) {
    Check(preheat_run(get(), method, inputs.data(), inputs.size()));
  }
  void Run(std::initializer_list<Input> inputs, const char* method = nullptr) { Run(detail::Views(inputs), method); }
  template <typename Allocator>  // Being a template keeps this overload from competing for a braced list.
  void Run(const std::vector<Input, Allocator>& inputs, const char* method = nullptr) {
    Run(detail::Views(inputs), method);
  }
  // Calls a method with inputs in any order, as in RunNamed({{"mask", mask}, {"tokens", tokens}}).
  void RunNamed(const std::vector<std::pair<std::string, Input>>& inputs, const char* method = nullptr) {
    std::vector<preheat_named_value> values;
    values.reserve(inputs.size());
    for (const auto& [name, input] : inputs) values.push_back({name.c_str(), input.get()});
    Check(preheat_run_named(get(), method, values.data(), values.size()));
  }

  // Cancels running and later calls, or allows calls again. Any thread may do so at any time.
  void SetCancelled(bool cancelled) const { Check(preheat_set_cancelled(get(), cancelled ? 1 : 0)); }

  bool FellBack() const { return preheat_fell_back(get()) != 0; }
  size_t OutputCount() const { return preheat_output_count(get()); }
  const char* OutputName(size_t index) const { return preheat_output_name(get(), index); }
  size_t FindOutput(const char* name) const {
    size_t index = 0;
    Check(preheat_find_output(get(), name, &index));
    return index;
  }
  // Gives a view of an output, which is valid until the next call.
  preheat_value Output(size_t index) const {
    preheat_value output = {};
    Check(preheat_output(get(), index, &output));
    return output;
  }
  // Copies an output tensor's elements in row-major order. T must match its dtype, and is uint8_t for bool.
  template <typename T>
  std::vector<T> CopyOutput(size_t index) const {
    static_assert(kDTypeOf<T> != PREHEAT_NO_DTYPE && kDTypeOf<T> != PREHEAT_BOOL, "no tensor is copied as this type");
    const preheat_value output = Output(index);
    if (output.kind == PREHEAT_TENSOR && kDTypeOf<T> != (output.dtype == PREHEAT_BOOL ? PREHEAT_U8 : output.dtype)) {
      throw Error(PREHEAT_INVALID_ARGUMENT, "output " + std::to_string(index) + " is " +
                                                preheat_dtype_name(output.dtype) + ", not " +
                                                preheat_dtype_name(kDTypeOf<T>));
    }
    std::vector<T> elements(ElementCount(output));
    Check(preheat_copy_output(get(), index, elements.data(), elements.size() * sizeof(T)));
    return elements;
  }

  void ResetState() { Check(preheat_reset_state(get())); }
  std::vector<std::byte> SnapshotState() const {
    std::vector<std::byte> snapshot(preheat_snapshot_bytes(get()));
    Check(preheat_snapshot_state(get(), snapshot.data(), snapshot.size()));
    return snapshot;
  }
  std::vector<std::byte> CompactSnapshot() const {
    size_t bytes = 0;
    Check(preheat_compact_snapshot(get(), nullptr, 0, &bytes));
    std::vector<std::byte> snapshot(bytes);
    Check(preheat_compact_snapshot(get(), snapshot.data(), snapshot.size(), &bytes));
    return snapshot;
  }
  void RestoreState(const std::vector<std::byte>& snapshot) {
    Check(preheat_restore_state(get(), snapshot.data(), snapshot.size()));
  }

  preheat_execution* get() const noexcept { return execution_.get(); }

 private:
  struct Destroy {
    void operator()(preheat_execution* execution) const { preheat_execution_destroy(execution); }
  };
  std::unique_ptr<preheat_execution, Destroy> execution_;
};

}  // namespace v1
}  // namespace preheat
