/* Preheat for firmware: runs a Plan in place, in the caller's memory, without a heap or an operating system.
 *
 *   #include "keywords.h"  // From preheat_add_model() or `preheat embed`.
 *
 *   static preheat_fw model;
 *   static PREHEAT_FW_ALIGNED unsigned char arena[KEYWORDS_ARENA_BYTES];
 *   static float features[KEYWORDS_INPUT_0_BYTES / sizeof(float)];
 *
 *   const preheat_fw_input input = {features, sizeof(features), NULL};
 *   preheat_fw_tensor scores;
 *   if (preheat_fw_open(&model, keywords_plan, KEYWORDS_PLAN_BYTES, &keywords_kernels) ||
 *       preheat_fw_set_arena(&model, arena, sizeof(arena)) || preheat_fw_run(&model, NULL, &input, 1) ||
 *       preheat_fw_output(&model, 0, &scores)) {
 *     report(preheat_fw_error(&model));
 *   }
 *
 * There are no globals: each preheat_fw may be used by one thread or interrupt handler at a time. A null method name
 * means "forward", or the only method. Of preheat.h, firmware has the types and the constants, but no functions.
 */
#ifndef PREHEAT_FIRMWARE_H_
#define PREHEAT_FIRMWARE_H_

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#include <preheat/preheat.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For an array that is to hold a Plan, an arena or a state. */
#define PREHEAT_FW_ALIGNED __attribute__((aligned(PREHEAT_ALIGNMENT)))

/* An open Plan. It owns nothing, so it needs no closing, but it may not be copied or moved. Until it is first opened,
 * it must hold zeros, as a static one does. Its size may change between releases. */
typedef struct preheat_fw {
  union {
    void* pointer;
    uint64_t word;
    unsigned char bytes[256 + 96 * sizeof(void*)];
  } private_storage;
} preheat_fw;

/* The kernels that were linked for a model, and their core. Only generated sources fill one in. */
typedef struct preheat_fw_kernels {
  const char* private_core;
  const void* (*private_kernel_at)(size_t index); /* Null at the end. */
  const void* private_plan;
  size_t private_arena_bytes;
  uint32_t private_parts;
} preheat_fw_kernels;

/* What the last failure was. Valid until the next. */
const char* preheat_fw_error(const preheat_fw* fw);

/* Checks a Plan in full, and keeps it. It is aligned to PREHEAT_ALIGNMENT, and `bytes` may reach past its end. Any Plan
 * will do that needs no more than `kernels`, such as that of a retrained model. Forgets an earlier arena and state.
 * Firmware that was built with NO_UPDATES has no verifier. It refuses every Plan but the one that was embedded, and
 * verified, together with `kernels`. */
preheat_status preheat_fw_open(preheat_fw* fw, const void* plan, size_t bytes, const preheat_fw_kernels* kernels);

/* ---- Memory. The sizes are also constants in the generated header. ---- */

size_t preheat_fw_arena_bytes(const preheat_fw* fw); /* Enough for any method, with its inputs used in place. */
size_t preheat_fw_state_bytes(const preheat_fw* fw); /* The mutable buffers, and room to undo their updates. */

/* Keeps a block aligned to PREHEAT_ALIGNMENT. Between calls it holds only the outputs, so models can share one. */
preheat_status preheat_fw_set_arena(preheat_fw* fw, void* arena, size_t bytes);
/* Keeps a block aligned to PREHEAT_ALIGNMENT, and gives it the initial state. Call it again to start afresh. */
preheat_status preheat_fw_reset_state(preheat_fw* fw, void* state, size_t bytes);
/* Restarts the sequence that random operators draw from. Opening sets the seed to 0. */
void preheat_fw_set_seed(preheat_fw* fw, uint64_t seed);

/* ---- Calls ---- */

/* Elements without gaps. A number has rank 0, and is an int64_t, a double or a bool. None and strings have no dtype. */
typedef struct preheat_fw_tensor {
  preheat_dtype dtype;
  int32_t rank;
  const int64_t* sizes;
  const uint8_t* dim_order; /* The axes, outermost first: 0, 1, 2, ... unless the model was exported otherwise. */
  const void* data;
  size_t bytes;
} preheat_fw_tensor;

/* Elements in the dtype and dim order of the input's type. They are never written, and lie outside the arena. They are
 * used in place if they are aligned for the dtype, and `bytes` covers them and PREHEAT_PADDING more. Otherwise they are
 * copied, which takes an arena of the size that `preheat inspect` shows. */
typedef struct preheat_fw_input {
  const void* data;
  size_t bytes;
  const int64_t* sizes; /* Null means those of the type. */
} preheat_fw_input;

/* What a method takes. A dynamic input has its bounds as sizes. There is data only if the export fixed the value. */
preheat_status preheat_fw_input_type(preheat_fw* fw, const char* method, size_t index, preheat_fw_tensor* type);

/* Finds the place of an input or an output by the name that the file gives it. */
preheat_status preheat_fw_find_input(preheat_fw* fw, const char* method, const char* name, size_t* index);
preheat_status preheat_fw_find_output(preheat_fw* fw, const char* method, const char* name, size_t* index);

/* Calls a method. An input whose value the export fixed must have that value, or null data. A string may end in a zero.
 * A call whose input is refused, however late, leaves the state as it was. Should that ever be impossible, calls are
 * refused until preheat_fw_reset_state. */
preheat_status preheat_fw_run(preheat_fw* fw, const char* method, const preheat_fw_input* inputs, size_t input_count);

/* An output of the last call. Valid until the arena is next used. */
preheat_status preheat_fw_output(preheat_fw* fw, size_t index, preheat_fw_tensor* output);

/* ---- Preparing on the device. Only with preheat_add_preparer(), and the only part that uses the heap. ---- */

extern const preheat_fw_kernels preheat_fw_all_kernels;

/* Turns a .pte, aligned to 16 bytes, into a Plan for this core, and opens that with preheat_fw_all_kernels. `plan` is
 * aligned to PREHEAT_ALIGNMENT. Its first `*plan_bytes` can be copied to flash, and need the .pte no longer. If
 * `capacity` is too small, nothing is written, and `*plan_bytes` is what is needed. After a failure, `fw` has no
 * Plan. Gives back the heap that it took, but for an index of the operators, which the first call makes. */
preheat_status preheat_fw_prepare(preheat_fw* fw, const void* model, size_t model_bytes, void* plan, size_t capacity,
                                  size_t* plan_bytes);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif /* PREHEAT_FIRMWARE_H_ */
