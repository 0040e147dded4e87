// The native methods of Native.java. The Java side sees to it that handles are alive and are used by one thread at a
// time where the C API wants that.

#include <iterator>

#include "platforms/android/jni/java.h"
#include "platforms/android/jni/values.h"

namespace preheat::jni {
namespace {

// NOLINTBEGIN(performance-no-int-to-ptr): Java holds pointers as numbers
preheat_model* ModelAt(jlong handle) { return reinterpret_cast<preheat_model*>(handle); }
preheat_execution* ExecutionAt(jlong handle) { return reinterpret_cast<preheat_execution*>(handle); }
// NOLINTEND(performance-no-int-to-ptr)

jbyteArray Version(Java java) { return java.NewBytes(preheat_version()).Release(); }

void DisableCpuFeatures(Java java, jbyteArray names) {
  java.Check(preheat_disable_cpu_features(java.ReadName(names).c_str()));
}

jbyteArray CpuFeatures(Java java) {
  const char* names = nullptr;
  java.Check(preheat_cpu_features(&names));
  return java.NewBytes(names).Release();
}

jlong Address(Java java, jobject buffer) { return reinterpret_cast<jlong>(java.ReadBuffer(buffer).data); }

template <typename Function, typename... Where>
jlong Open(Java java, jobject settings, Function open, Where... where) {
  Reader reader(java);
  const preheat_options options = reader.ReadOptions(settings);
  preheat_model* model = nullptr;
  java.Check(open(where..., &options, &model));
  return reinterpret_cast<jlong>(model);
}

jlong OpenPath(Java java, jbyteArray path, jobject settings) {
  return Open(java, settings, preheat_open, java.ReadName(path).c_str());
}

jlong OpenDescriptor(Java java, jint descriptor, jlong offset, jlong length, jobject settings) {
  return Open(java, settings, preheat_open_descriptor, descriptor, offset, length);
}

jlong OpenBuffer(Java java, jobject buffer, jobject settings) {
  const Block block = java.ReadBuffer(buffer);
  return Open(java, settings, preheat_open_buffer, block.data, block.bytes);
}

void Close(Java /*java*/, jlong model) { preheat_close(ModelAt(model)); }

jobjectArray Methods(Java java, jlong model) { return NewSignatures(java, ModelAt(model)).Release(); }

jobject FindMethod(Java java, jlong model, jbyteArray name) {
  const preheat_method* method = nullptr;
  java.Check(preheat_find_method(ModelAt(model), java.ReadName(name).c_str(), &method));
  return NewSignature(java, *method).Release();
}

template <preheat_status (*kList)(preheat_model*, const preheat_named_value**, size_t*)>
jobjectArray List(Java java, jlong model) {
  const preheat_named_value* values = nullptr;
  size_t count = 0;
  java.Check(kList(ModelAt(model), &values, &count));
  return NewNamedValues(java, values, count).Release();
}

jobject Prepare(Java java, jlong model, jbyteArray method) {
  const preheat_method* types = nullptr;
  const preheat_plan_info* info = nullptr;
  java.Check(preheat_find_method(ModelAt(model), java.ReadName(method).c_str(), &types));
  java.Check(preheat_prepare(ModelAt(model), types->name, &info));
  return NewPlan(java, *types, *info).Release();
}

jobject PrepareFor(Java java, jlong model, jbyteArray method, jobjectArray inputs) {
  Reader reader(java);
  const std::vector<preheat_value> values = reader.ReadValues(inputs);
  const preheat_method* types = nullptr;
  const preheat_plan_info* info = nullptr;
  java.Check(
      preheat_prepare_for(ModelAt(model), java.ReadName(method).c_str(), values.data(), values.size(), &types, &info));
  return NewPlan(java, *types, *info).Release();
}

void SetPreparingCancelled(Java java, jlong model, jboolean cancelled) {
  java.Check(preheat_set_preparing_cancelled(ModelAt(model), cancelled));
}

void SavePlan(Java java, jlong model, jbyteArray path) {
  java.Check(preheat_save_plan(ModelAt(model), java.ReadName(path).c_str()));
}

jlong CreateExecution(Java java, jlong model) {
  preheat_execution* execution = nullptr;
  java.Check(preheat_execution_create(ModelAt(model), &execution));
  return reinterpret_cast<jlong>(execution);
}

void DestroyExecution(Java /*java*/, jlong execution) { preheat_execution_destroy(ExecutionAt(execution)); }

void MakeReady(Java java, jlong execution, jbyteArray method) {
  java.Check(preheat_make_ready(ExecutionAt(execution), java.ReadName(method).c_str()));
}

void ReleaseArena(Java java, jlong execution) { java.Check(preheat_set_arena(ExecutionAt(execution), nullptr, 0)); }

jobjectArray Run(Java java, jlong handle, jbyteArray method, jobjectArray inputs) {
  preheat_execution* execution = ExecutionAt(handle);
  Reader reader(java);
  const std::vector<preheat_value> values = reader.ReadValues(inputs);
  java.Check(preheat_run(execution, java.ReadName(method).c_str(), values.data(), values.size()));
  return NewOutputs(java, execution).Release();
}

jobjectArray RunNamed(Java java, jlong handle, jbyteArray method, jobjectArray inputs) {
  preheat_execution* execution = ExecutionAt(handle);
  Reader reader(java);
  const std::vector<preheat_named_value> values = reader.ReadNamedValues(inputs);
  java.Check(preheat_run_named(execution, java.ReadName(method).c_str(), values.data(), values.size()));
  return NewOutputs(java, execution).Release();
}

void SetCancelled(Java java, jlong execution, jboolean cancelled) {
  java.Check(preheat_set_cancelled(ExecutionAt(execution), cancelled));
}

void CopyOutput(Java java, jlong execution, jint index, jobject destination) {
  const Block block = java.ReadBuffer(destination);
  java.Check(preheat_copy_output(ExecutionAt(execution), index, block.data, block.bytes));
}

void BindOutput(Java java, jlong execution, jbyteArray method, jint index, jobject buffer) {
  const Block block = java.ReadBuffer(buffer);
  java.Check(
      preheat_bind_output(ExecutionAt(execution), java.ReadName(method).c_str(), index, block.data, block.bytes));
}

void SetSeed(Java java, jlong execution, jlong seed) { java.Check(preheat_set_seed(ExecutionAt(execution), seed)); }

jboolean FellBack(Java /*java*/, jlong execution) {
  return preheat_fell_back(ExecutionAt(execution)) != 0 ? JNI_TRUE : JNI_FALSE;
}

void ResetState(Java java, jlong execution) { java.Check(preheat_reset_state(ExecutionAt(execution))); }

jbyteArray SnapshotState(Java java, jlong execution) {
  std::string snapshot(java.Length(preheat_snapshot_bytes(ExecutionAt(execution))), '\0');
  java.Check(preheat_snapshot_state(ExecutionAt(execution), snapshot.data(), snapshot.size()));
  return java.NewBytes(snapshot).Release();
}

void RestoreState(Java java, jlong execution, jbyteArray snapshot) {
  const std::string bytes = java.ReadBytes(snapshot);
  java.Check(preheat_restore_state(ExecutionAt(execution), bytes.data(), bytes.size()));
}

}  // namespace

void RegisterLibrary(Java java) {
  const JNINativeMethod methods[] = {
      Method<Version>("version", "()[B"),
      Method<DisableCpuFeatures>("disableCpuFeatures", "([B)V"),
      Method<CpuFeatures>("cpuFeatures", "()[B"),
      Method<Address>("address", "(Ljava/nio/ByteBuffer;)J"),
      Method<OpenPath>("openPath", "([BLorg/preheat/Native$Settings;)J"),
      Method<OpenDescriptor>("openDescriptor", "(IJJLorg/preheat/Native$Settings;)J"),
      Method<OpenBuffer>("openBuffer", "(Ljava/nio/ByteBuffer;Lorg/preheat/Native$Settings;)J"),
      Method<Close>("close", "(J)V"),
      Method<Methods>("methods", "(J)[Lorg/preheat/Native$Signature;"),
      Method<FindMethod>("findMethod", "(J[B)Lorg/preheat/Native$Signature;"),
      Method<List<preheat_slots>>("slots", "(J)[Lorg/preheat/Native$Value;"),
      Method<List<preheat_extra_files>>("extraFiles", "(J)[Lorg/preheat/Native$Value;"),
      Method<Prepare>("prepare", "(J[B)Lorg/preheat/Native$Plan;"),
      Method<PrepareFor>("prepareFor", "(J[B[Lorg/preheat/Native$Value;)Lorg/preheat/Native$Plan;"),
      Method<SetPreparingCancelled>("setPreparingCancelled", "(JZ)V"),
      Method<SavePlan>("savePlan", "(J[B)V"),
      Method<CreateExecution>("createExecution", "(J)J"),
      Method<DestroyExecution>("destroyExecution", "(J)V"),
      Method<MakeReady>("makeReady", "(J[B)V"),
      Method<ReleaseArena>("releaseArena", "(J)V"),
      Method<Run>("run", "(J[B[Lorg/preheat/Native$Value;)[Lorg/preheat/Native$Value;"),
      Method<RunNamed>("runNamed", "(J[B[Lorg/preheat/Native$Value;)[Lorg/preheat/Native$Value;"),
      Method<SetCancelled>("setCancelled", "(JZ)V"),
      Method<CopyOutput>("copyOutput", "(JILjava/nio/ByteBuffer;)V"),
      Method<BindOutput>("bindOutput", "(J[BILjava/nio/ByteBuffer;)V"),
      Method<SetSeed>("setSeed", "(JJ)V"),
      Method<FellBack>("fellBack", "(J)Z"),
      Method<ResetState>("resetState", "(J)V"),
      Method<SnapshotState>("snapshotState", "(J)[B"),
      Method<RestoreState>("restoreState", "(J[B)V"),
  };
  jclass natives = java.GlobalClass("org/preheat/Native");
  java.Load(natives);
  LoadClasses(java);
  java.Checked(java->RegisterNatives(natives, methods, std::size(methods)));
}

}  // namespace preheat::jni
