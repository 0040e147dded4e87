#include "platforms/android/jni/values.h"

namespace preheat::jni {
namespace {

// One of the classes in Native.java. They are looked up once as the library loads, because only then is JNI sure to use
// the app's class loader.
struct Mirror {
  Mirror(Java java, const std::string& name)
      : type(java.GlobalClass(("org/preheat/Native$" + name).c_str())),
        constructor(java.Checked(java->GetMethodID(type, "<init>", "()V"))) {}

  jfieldID Field(Java java, const char* name, const char* signature) const {
    return java.Checked(java->GetFieldID(type, name, signature));
  }
  Local<> New(Java java) const { return java.Own(java->NewObject(type, constructor)); }

  jclass type;
  jmethodID constructor;
};

struct Classes {
  Java java;  // Only the member initializers below use this.

  Mirror value{java, "Value"};
  jfieldID value_name = value.Field(java, "name", "[B");
  jfieldID kind = value.Field(java, "kind", "I");
  jfieldID dtype = value.Field(java, "dtype", "I");
  jfieldID dynamic = value.Field(java, "dynamic", "Z");
  jfieldID sizes = value.Field(java, "sizes", "[J");
  jfieldID strides = value.Field(java, "strides", "[J");
  jfieldID buffer = value.Field(java, "buffer", "Ljava/nio/ByteBuffer;");
  jfieldID address = value.Field(java, "address", "J");
  jfieldID text = value.Field(java, "text", "[B");
  jfieldID integer = value.Field(java, "integer", "J");
  jfieldID real = value.Field(java, "real", "D");

  Mirror signature{java, "Signature"};
  jfieldID name = signature.Field(java, "name", "[B");
  jfieldID inputs = signature.Field(java, "inputs", "[Lorg/preheat/Native$Value;");
  jfieldID outputs = signature.Field(java, "outputs", "[Lorg/preheat/Native$Value;");
  jfieldID needs_shapes = signature.Field(java, "needsShapes", "Z");

  Mirror plan{java, "Plan"};
  jfieldID types = plan.Field(java, "types", "Lorg/preheat/Native$Signature;");
  jfieldID arena_bytes = plan.Field(java, "arenaBytes", "J");
  jfieldID arena_lower_bound_bytes = plan.Field(java, "arenaLowerBoundBytes", "J");
  jfieldID state_bytes = plan.Field(java, "stateBytes", "J");
  jfieldID plan_bytes = plan.Field(java, "planBytes", "J");
  jfieldID cache = plan.Field(java, "cache", "I");
  jfieldID cache_note = plan.Field(java, "cacheNote", "[B");
  jfieldID measured_db = plan.Field(java, "measuredDb", "D");
  jfieldID predicted_gain = plan.Field(java, "predictedGain", "D");

  Mirror sample{java, "Sample"};
  jfieldID sample_method = sample.Field(java, "method", "[B");
  jfieldID sample_inputs = sample.Field(java, "inputs", "[Lorg/preheat/Native$Value;");

  Mirror bound{java, "Bound"};
  jfieldID method = bound.Field(java, "method", "[B");
  jfieldID input = bound.Field(java, "input", "I");
  jfieldID axis = bound.Field(java, "axis", "I");
  jfieldID size = bound.Field(java, "size", "J");

  Mirror range{java, "FileRange"};
  jfieldID descriptor = range.Field(java, "descriptor", "I");
  jfieldID offset = range.Field(java, "offset", "J");
  jfieldID length = range.Field(java, "length", "J");

  Mirror settings{java, "Settings"};
  jfieldID threads = settings.Field(java, "threads", "I");
  jfieldID cache_dir = settings.Field(java, "cacheDir", "[B");
  jfieldID cache_limit_bytes = settings.Field(java, "cacheLimitBytes", "J");
  jfieldID data_paths = settings.Field(java, "dataPaths", "[[B");
  jfieldID bounds = settings.Field(java, "bounds", "[Lorg/preheat/Native$Bound;");
  jfieldID reports_progress = settings.Field(java, "reportsProgress", "Z");
  jfieldID cache_key = settings.Field(java, "cacheKey", "[B");
  jfieldID check_weights = settings.Field(java, "checkWeights", "Z");
  jfieldID max_shapes = settings.Field(java, "maxShapes", "I");
  jfieldID precision = settings.Field(java, "precision", "I");
  jfieldID last_position_only = settings.Field(java, "lastPositionOnly", "Z");
  jfieldID tune = settings.Field(java, "tune", "Z");
  jfieldID slots = settings.Field(java, "slots", "[Lorg/preheat/Native$Value;");
  jfieldID slot_paths = settings.Field(java, "slotPaths", "[[B");
  jfieldID data_ranges = settings.Field(java, "dataRanges", "[Lorg/preheat/Native$FileRange;");
  jfieldID slot_ranges = settings.Field(java, "slotRanges", "[Lorg/preheat/Native$FileRange;");
  jfieldID arena_limit_bytes = settings.Field(java, "arenaLimitBytes", "J");
  jfieldID min_db = settings.Field(java, "minDb", "D");
  jfieldID samples = settings.Field(java, "samples", "[Lorg/preheat/Native$Sample;");
};

std::optional<Classes> classes;

void SetText(Java java, jobject object, jfieldID field, const char* text) {
  if (text != nullptr) java->SetObjectField(object, field, java.NewBytes(text).get());
}

Local<> NewValue(Java java, const char* name, const preheat_value& value) {
  Local<> made = classes->value.New(java);
  jobject object = made.get();
  if (name[0] != '\0') SetText(java, object, classes->value_name, name);
  java->SetIntField(object, classes->kind, value.kind);
  java->SetIntField(object, classes->dtype, value.dtype);
  java->SetBooleanField(object, classes->dynamic, value.dynamic != 0 ? JNI_TRUE : JNI_FALSE);
  java->SetObjectField(object, classes->sizes, java.NewLongs(value.sizes, value.rank).get());
  java->SetObjectField(object, classes->strides, java.NewLongs(value.strides, value.rank).get());
  java->SetLongField(object, classes->address, reinterpret_cast<jlong>(value.data));
  java->SetLongField(object, classes->integer, value.integer);
  java->SetDoubleField(object, classes->real, value.real);
  if (value.kind == PREHEAT_STRING) {
    const std::string_view text(static_cast<const char*>(value.data), value.bytes);
    java->SetObjectField(object, classes->text, java.NewBytes(text).get());
  }
  return made;
}

Local<jobjectArray> NewPorts(Java java, const char* const* names, const preheat_value* types, size_t count) {
  return java.NewArray(classes->value.type, count, [&](size_t i) { return NewValue(java, names[i], types[i]); });
}

}  // namespace

void LoadClasses(Java java) { classes = Classes{java}; }

const char* Reader::KeepName(jobject array) {
  return array != nullptr ? texts_.emplace_back(java_.ReadBytes(static_cast<jbyteArray>(array))).c_str() : nullptr;
}

const int64_t* Reader::KeepLongs(jobject object, jfieldID field) {
  return longs_.emplace_back(java_.ReadLongs(java_.Get<jlongArray>(object, field).get())).data();
}

std::vector<const char*> Reader::KeepNames(jobject object, jfieldID field) {
  std::vector<const char*> names;
  java_.ForEach(java_.Get<jobjectArray>(object, field).get(), [&](jobject name) { names.push_back(KeepName(name)); });
  return names;
}

std::vector<preheat_file_range> Reader::ReadRanges(jobject object, jfieldID field) const {
  std::vector<preheat_file_range> ranges;
  java_.ForEach(java_.Get<jobjectArray>(object, field).get(), [&](jobject range) {
    ranges.push_back({java_->GetIntField(range, classes->descriptor),
                      static_cast<uint64_t>(java_->GetLongField(range, classes->offset)),
                      static_cast<uint64_t>(java_->GetLongField(range, classes->length))});
  });
  return ranges;
}

preheat_value Reader::ReadValue(jobject value) {
  preheat_value result{};
  result.kind = static_cast<preheat_kind>(java_->GetIntField(value, classes->kind));
  result.integer = java_->GetLongField(value, classes->integer);
  result.real = java_->GetDoubleField(value, classes->real);
  if (result.kind == PREHEAT_TENSOR) {
    result.dtype = static_cast<preheat_dtype>(java_->GetIntField(value, classes->dtype));
    result.sizes = KeepLongs(value, classes->sizes);
    result.rank = static_cast<int32_t>(longs_.back().size());
    result.strides = KeepLongs(value, classes->strides);
    const Block block = java_.ReadBuffer(java_.Get(value, classes->buffer).get());
    result.data = block.data;
    result.bytes = block.bytes;
  } else if (result.kind == PREHEAT_STRING) {
    std::string& text = texts_.emplace_back(java_.ReadBytes(java_.Get<jbyteArray>(value, classes->text).get()));
    result.data = text.data();
    result.bytes = text.size();
  }
  return result;
}

std::vector<preheat_value> Reader::ReadValues(jobjectArray values) {
  std::vector<preheat_value> result;
  java_.ForEach(values, [&](jobject value) { result.push_back(ReadValue(value)); });
  return result;
}

std::vector<preheat_named_value> Reader::ReadNamedValues(jobjectArray values) {
  std::vector<preheat_named_value> result;
  java_.ForEach(values, [&](jobject value) {
    result.push_back({KeepName(java_.Get(value, classes->value_name).get()), ReadValue(value)});
  });
  return result;
}

preheat_options Reader::ReadOptions(jobject settings) {
  data_paths_ = KeepNames(settings, classes->data_paths);
  slot_paths_ = KeepNames(settings, classes->slot_paths);
  data_ranges_ = ReadRanges(settings, classes->data_ranges);
  slot_ranges_ = ReadRanges(settings, classes->slot_ranges);
  slots_ = ReadNamedValues(java_.Get<jobjectArray>(settings, classes->slots).get());
  java_.ForEach(java_.Get<jobjectArray>(settings, classes->bounds).get(), [&](jobject bound) {
    bounds_.push_back({KeepName(java_.Get(bound, classes->method).get()),
                       static_cast<size_t>(java_->GetIntField(bound, classes->input)),
                       java_->GetIntField(bound, classes->axis), java_->GetLongField(bound, classes->size)});
  });
  java_.ForEach(java_.Get<jobjectArray>(settings, classes->samples).get(), [&](jobject sample) {
    const std::vector<preheat_value>& inputs =
        sample_inputs_.emplace_back(ReadValues(java_.Get<jobjectArray>(sample, classes->sample_inputs).get()));
    samples_.push_back({KeepName(java_.Get(sample, classes->sample_method).get()), inputs.data(), inputs.size()});
  });

  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.threads = java_->GetIntField(settings, classes->threads);
  options.cache_dir = KeepName(java_.Get(settings, classes->cache_dir).get());
  options.cache_limit_bytes = java_->GetLongField(settings, classes->cache_limit_bytes);
  options.data_paths = data_paths_.data();
  options.data_path_count = data_paths_.size();
  options.bounds = bounds_.data();
  options.bound_count = bounds_.size();
  if (java_->GetBooleanField(settings, classes->reports_progress) == JNI_TRUE) options.progress = Java::ReportProgress;
  options.cache_key = KeepName(java_.Get(settings, classes->cache_key).get());
  options.check_weights = java_->GetBooleanField(settings, classes->check_weights);
  options.max_shapes = java_->GetIntField(settings, classes->max_shapes);
  options.precision = static_cast<preheat_precision>(java_->GetIntField(settings, classes->precision));
  options.last_position_only = java_->GetBooleanField(settings, classes->last_position_only);
  options.tune = java_->GetBooleanField(settings, classes->tune);
  options.slots = slots_.data();
  options.slot_count = slots_.size();
  options.slot_paths = slot_paths_.data();
  options.slot_path_count = slot_paths_.size();
  options.data_ranges = data_ranges_.data();
  options.data_range_count = data_ranges_.size();
  options.slot_ranges = slot_ranges_.data();
  options.slot_range_count = slot_ranges_.size();
  options.arena_limit_bytes = java_->GetLongField(settings, classes->arena_limit_bytes);
  options.min_db = java_->GetDoubleField(settings, classes->min_db);
  options.samples = samples_.data();
  options.sample_count = samples_.size();
  return options;
}

Local<jobjectArray> NewNamedValues(Java java, const preheat_named_value* values, size_t count) {
  return java.NewArray(classes->value.type, count,
                       [&](size_t i) { return NewValue(java, values[i].name, values[i].value); });
}

Local<jobjectArray> NewOutputs(Java java, const preheat_execution* execution) {
  return java.NewArray(classes->value.type, preheat_output_count(execution), [&](size_t i) {
    preheat_value output{};
    java.Check(preheat_output(execution, i, &output));
    return NewValue(java, preheat_output_name(execution, i), output);
  });
}

Local<> NewSignature(Java java, const preheat_method& method) {
  Local<> made = classes->signature.New(java);
  SetText(java, made.get(), classes->name, method.name);
  java->SetObjectField(made.get(), classes->inputs,
                       NewPorts(java, method.input_names, method.inputs, method.input_count).get());
  java->SetObjectField(made.get(), classes->outputs,
                       NewPorts(java, method.output_names, method.outputs, method.output_count).get());
  java->SetBooleanField(made.get(), classes->needs_shapes, method.needs_shapes != 0 ? JNI_TRUE : JNI_FALSE);
  return made;
}

Local<jobjectArray> NewSignatures(Java java, const preheat_model* model) {
  return java.NewArray(classes->signature.type, preheat_method_count(model),
                       [&](size_t i) { return NewSignature(java, *preheat_method_at(model, i)); });
}

Local<> NewPlan(Java java, const preheat_method& types, const preheat_plan_info& info) {
  Local<> made = classes->plan.New(java);
  java->SetObjectField(made.get(), classes->types, NewSignature(java, types).get());
  java->SetLongField(made.get(), classes->arena_bytes, static_cast<jlong>(info.arena_bytes));
  java->SetLongField(made.get(), classes->arena_lower_bound_bytes, static_cast<jlong>(info.arena_lower_bound_bytes));
  java->SetLongField(made.get(), classes->state_bytes, static_cast<jlong>(info.state_bytes));
  java->SetLongField(made.get(), classes->plan_bytes, static_cast<jlong>(info.plan_bytes));
  java->SetIntField(made.get(), classes->cache, info.cache);
  SetText(java, made.get(), classes->cache_note, info.cache_note);
  java->SetDoubleField(made.get(), classes->measured_db, info.measured_db);
  java->SetDoubleField(made.get(), classes->predicted_gain, info.predicted_gain);
  return made;
}

}  // namespace preheat::jni
