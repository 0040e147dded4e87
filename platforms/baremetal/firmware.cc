#include <preheat/firmware.h>

#include "platforms/baremetal/session.h"

using preheat::firmware::Session;

const char* preheat_fw_error(const preheat_fw* fw) { return Session::Of(fw).error(); }

preheat_status preheat_fw_open(preheat_fw* fw, const void* plan, size_t bytes, const preheat_fw_kernels* kernels) {
  return Session::Of(fw).Open({static_cast<const std::byte*>(plan), plan != nullptr ? bytes : 0}, *kernels);
}

size_t preheat_fw_arena_bytes(const preheat_fw* fw) { return Session::Of(fw).arena_bytes(); }

size_t preheat_fw_state_bytes(const preheat_fw* fw) { return Session::Of(fw).StateBytes(); }

preheat_status preheat_fw_set_arena(preheat_fw* fw, void* arena, size_t bytes) {
  return Session::Of(fw).SetArena({static_cast<std::byte*>(arena), bytes});
}

preheat_status preheat_fw_reset_state(preheat_fw* fw, void* state, size_t bytes) {
  return Session::Of(fw).ResetState({static_cast<std::byte*>(state), bytes});
}

void preheat_fw_set_seed(preheat_fw* fw, uint64_t seed) { Session::Of(fw).set_seed(seed); }

preheat_status preheat_fw_input_type(preheat_fw* fw, const char* method, size_t index, preheat_fw_tensor* type) {
  return Session::Of(fw).InputType(method, index, *type);
}

preheat_status preheat_fw_find_input(preheat_fw* fw, const char* method, const char* name, size_t* index) {
  return Session::Of(fw).FindPort(method, /*is_input=*/true, name, *index);
}

preheat_status preheat_fw_find_output(preheat_fw* fw, const char* method, const char* name, size_t* index) {
  return Session::Of(fw).FindPort(method, /*is_input=*/false, name, *index);
}

preheat_status preheat_fw_run(preheat_fw* fw, const char* method, const preheat_fw_input* inputs, size_t input_count) {
  return Session::Of(fw).Run(method, {inputs, input_count});
}

preheat_status preheat_fw_output(preheat_fw* fw, size_t index, preheat_fw_tensor* output) {
  return Session::Of(fw).Output(index, *output);
}
