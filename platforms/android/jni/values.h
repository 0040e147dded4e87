#pragma once

#include <deque>
#include <string>
#include <vector>

#include "platforms/android/jni/java.h"

// Converts between the C API's structs and the classes in Native.java that mirror them.
namespace preheat::jni {

void LoadClasses(Java java);

// Converts Java objects to the C API's structs, and owns what those point to. A tensor's data stays in its Java buffer.
class Reader {
 public:
  explicit Reader(Java java) : java_(java) {}

  preheat_value ReadValue(jobject value);
  std::vector<preheat_value> ReadValues(jobjectArray values);
  std::vector<preheat_named_value> ReadNamedValues(jobjectArray values);
  preheat_options ReadOptions(jobject settings);  // Call this at most once on a Reader.

 private:
  const char* KeepName(jobject array);
  const int64_t* KeepLongs(jobject object, jfieldID field);
  std::vector<const char*> KeepNames(jobject object, jfieldID field);
  std::vector<preheat_file_range> ReadRanges(jobject object, jfieldID field) const;

  Java java_;
  std::deque<std::string> texts_;
  std::deque<std::vector<int64_t>> longs_;
  std::vector<const char*> data_paths_;
  std::vector<preheat_bound> bounds_;
  std::vector<preheat_named_value> slots_;
  std::vector<const char*> slot_paths_;
  std::vector<preheat_file_range> data_ranges_;
  std::vector<preheat_file_range> slot_ranges_;
  std::deque<std::vector<preheat_value>> sample_inputs_;
  std::vector<preheat_sample> samples_;
};

Local<jobjectArray> NewNamedValues(Java java, const preheat_named_value* values, size_t count);
Local<jobjectArray> NewOutputs(Java java, const preheat_execution* execution);
Local<> NewSignature(Java java, const preheat_method& method);
Local<jobjectArray> NewSignatures(Java java, const preheat_model* model);
Local<> NewPlan(Java java, const preheat_method& types, const preheat_plan_info& info);

}  // namespace preheat::jni
