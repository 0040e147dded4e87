#include "platforms/android/jni/java.h"

#include <limits>

namespace preheat::jni {
namespace {

static_assert(sizeof(jlong) == sizeof(int64_t));

JavaVM* machine = nullptr;
jclass native_class = nullptr;
jmethodID failure_method = nullptr;
jmethodID progress_method = nullptr;

}  // namespace

void Java::Load(jclass natives) const {
  env_->GetJavaVM(&machine);
  native_class = natives;
  failure_method = Checked(env_->GetStaticMethodID(natives, "failure", "(I[B)Ljava/lang/Throwable;"));
  progress_method = Checked(env_->GetStaticMethodID(natives, "progress", "(D)V"));
}

void Java::ReportProgress(void* /*user*/, double fraction) {
  JNIEnv* env = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return;
  env->CallStaticVoidMethod(native_class, progress_method, fraction);
  // The Java side catches what the listener throws. Any other exception, such as a stack overflow, only loses this
  // report.
  if (env->ExceptionCheck() == JNI_TRUE) env->ExceptionClear();
}

jclass Java::GlobalClass(const char* name) const {
  return static_cast<jclass>(Checked(env_->NewGlobalRef(Own(env_->FindClass(name)).get())));
}

void Java::Check(preheat_status status) const {
  if (status != PREHEAT_OK) Fail(status, preheat_error_message());
}

void Java::Fail(preheat_status status, std::string_view message) const {
  const Local<jbyteArray> text = NewBytes(message);
  const jint code = status;
  env_->Throw(Own<jthrowable>(env_->CallStaticObjectMethod(native_class, failure_method, code, text.get())).get());
  throw Thrown();
}

jsize Java::Length(size_t count) const {
  if (count > static_cast<size_t>(std::numeric_limits<jsize>::max())) {
    Fail(PREHEAT_OUT_OF_MEMORY, "a Java array cannot hold " + std::to_string(count) + " elements");
  }
  return static_cast<jsize>(count);
}

std::string Java::ReadBytes(jbyteArray array) const {
  const jsize count = array != nullptr ? env_->GetArrayLength(array) : 0;
  std::string bytes(count, '\0');
  if (count > 0) env_->GetByteArrayRegion(array, 0, count, reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

std::vector<int64_t> Java::ReadLongs(jlongArray array) const {
  const jsize count = array != nullptr ? env_->GetArrayLength(array) : 0;
  std::vector<int64_t> items(count);
  if (count > 0) env_->GetLongArrayRegion(array, 0, count, reinterpret_cast<jlong*>(items.data()));
  return items;
}

Block Java::ReadBuffer(jobject direct_buffer) const {
  if (direct_buffer == nullptr) return {};
  return {env_->GetDirectBufferAddress(direct_buffer),
          static_cast<size_t>(env_->GetDirectBufferCapacity(direct_buffer))};
}

Local<jbyteArray> Java::NewBytes(std::string_view bytes) const {
  const jsize count = Length(bytes.size());
  Local<jbyteArray> array = Own<jbyteArray>(env_->NewByteArray(count));
  if (count > 0) env_->SetByteArrayRegion(array.get(), 0, count, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

Local<jlongArray> Java::NewLongs(const int64_t* items, size_t count) const {
  const jsize length = Length(count);
  Local<jlongArray> array = Own<jlongArray>(env_->NewLongArray(length));
  if (length > 0) env_->SetLongArrayRegion(array.get(), 0, length, reinterpret_cast<const jlong*>(items));
  return array;
}

}  // namespace preheat::jni

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* machine, void* /*reserved*/) {
  JNIEnv* env = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  try {
    preheat::jni::RegisterLibrary(preheat::jni::Java(env));
    return JNI_VERSION_1_6;
  } catch (const preheat::jni::Thrown&) {
    return JNI_ERR;
  }
}
