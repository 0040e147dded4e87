#pragma once

#include <jni.h>

#include <cstddef>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "preheat/preheat.h"

// A thin wrapper of JNI that owns references and turns pending Java exceptions into C++ ones.
namespace preheat::jni {

// Thrown to unwind to the native method's entry while a Java exception is pending.
struct Thrown {};

// Owns a JNI local reference. A thread may hold only a few, so a loop must delete those that it creates.
template <typename Reference = jobject>
class Local {
 public:
  Local(JNIEnv* env, jobject reference) : env_(env), reference_(static_cast<Reference>(reference)) {}
  Local(Local&& other) noexcept : env_(other.env_), reference_(other.Release()) {}
  ~Local() {
    if (reference_ != nullptr) env_->DeleteLocalRef(reference_);
  }

  Reference get() const { return reference_; }
  Reference Release() { return std::exchange(reference_, nullptr); }

 private:
  JNIEnv* env_;
  Reference reference_;
};

// A string for the C API, which may be null.
class Name {
 public:
  Name() = default;
  explicit Name(std::string text) : text_(std::move(text)) {}
  const char* c_str() const { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

struct Block {
  void* data = nullptr;
  size_t bytes = 0;
};

// Wraps the calling thread's JNIEnv. On failure, each function leaves a Java exception pending and throws Thrown.
class Java {
 public:
  explicit Java(JNIEnv* env) : env_(env) {}
  JNIEnv* operator->() const { return env_; }

  // Looks up the Java methods that Fail and ReportProgress call. `natives` must be a global reference.
  void Load(jclass natives) const;
  // The progress callback for preheat_options. It is called only on a thread that is inside a native method.
  static void ReportProgress(void* user, double fraction);

  template <typename Result>
  Result Checked(Result result) const {
    if (env_->ExceptionCheck() == JNI_TRUE) throw Thrown();
    return result;
  }
  template <typename Reference = jobject>
  Local<Reference> Own(jobject reference) const {
    return {env_, Checked(reference)};
  }
  template <typename Reference = jobject>
  Local<Reference> Get(jobject object, jfieldID field) const {
    return Own<Reference>(env_->GetObjectField(object, field));
  }
  jclass GlobalClass(const char* name) const;

  void Check(preheat_status status) const;
  [[noreturn]] void Fail(preheat_status status, std::string_view message) const;

  // These copy a Java array. A null array gives an empty result, except that a Name stays null.
  std::string ReadBytes(jbyteArray array) const;
  Name ReadName(jbyteArray array) const { return array != nullptr ? Name(ReadBytes(array)) : Name(); }
  std::vector<int64_t> ReadLongs(jlongArray array) const;
  Block ReadBuffer(jobject direct_buffer) const;

  Local<jbyteArray> NewBytes(std::string_view bytes) const;
  Local<jlongArray> NewLongs(const int64_t* items, size_t count) const;

  // Calls `visit` with each element of the array.
  template <typename Visit>
  void ForEach(jobjectArray array, const Visit& visit) const {
    const jsize count = env_->GetArrayLength(array);
    for (jsize i = 0; i < count; ++i) visit(Own(env_->GetObjectArrayElement(array, i)).get());
  }

  // Creates an array whose elements are the Locals that make(index) returns.
  template <typename Make>
  Local<jobjectArray> NewArray(jclass type, size_t count, const Make& make) const {
    Local<jobjectArray> array = Own<jobjectArray>(env_->NewObjectArray(Length(count), type, nullptr));
    for (size_t i = 0; i < count; ++i) env_->SetObjectArrayElement(array.get(), static_cast<jsize>(i), make(i).get());
    return array;
  }

  // Converts a count to a Java array length, and fails if it is too large.
  jsize Length(size_t count) const;

 private:
  JNIEnv* env_;
};

// Looks up a library's classes and registers its native methods. Each library defines it, and JNI_OnLoad calls it.
void RegisterLibrary(Java java);

// Wraps a native method so that no C++ exception reaches the virtual machine.
template <auto kBody>
struct Entry;

template <typename Result, typename... Arguments, Result (*kBody)(Java, Arguments...)>
struct Entry<kBody> {
  static Result JNICALL Call(JNIEnv* env, jclass /*natives*/, Arguments... arguments) {
    try {
      try {
        return kBody(Java(env), arguments...);
      } catch (const std::bad_alloc&) {
        Java(env).Fail(PREHEAT_OUT_OF_MEMORY, "out of memory");
      }
    } catch (const Thrown&) {
      return Result();
    }
  }
};

template <auto kBody>
JNINativeMethod Method(const char* name, const char* signature) {
  return {const_cast<char*>(name), const_cast<char*>(signature), reinterpret_cast<void*>(Entry<kBody>::Call)};
}

}  // namespace preheat::jni
