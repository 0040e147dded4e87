/* Preheat runs exported PyTorch models on the CPU.
 *
 *   preheat_options options = PREHEAT_OPTIONS_INIT;
 *   options.cache_dir = "cache";
 *   preheat_model* model = NULL;
 *   preheat_execution* execution = NULL;
 *   const int64_t sizes[] = {1, 3, 224, 224};
 *   const preheat_value image = preheat_tensor(PREHEAT_F32, 4, sizes, pixels);
 *   if (preheat_open("model.pte", &options, &model) || preheat_execution_create(model, &execution) ||
 *       preheat_run(execution, "forward", &image, 1) || preheat_copy_output(execution, 0, scores, sizeof(scores))) {
 *     fprintf(stderr, "%s\n", preheat_error_message());
 *   }
 *   preheat_execution_destroy(execution);
 *   preheat_close(model);
 *
 * A model may be used from any number of threads at once; an execution from one at a time. Unless it says otherwise, a
 * function keeps no pointer that it is given. A null method name means "forward", or the only method. A callback may
 * use neither the execution that calls it nor, while a method is being prepared, the model.
 */
#ifndef PREHEAT_PREHEAT_H_
#define PREHEAT_PREHEAT_H_

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#include <preheat/version.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define PREHEAT_API __attribute__((visibility("default")))
#else
#define PREHEAT_API
#endif

/* C lets a caller store any number in an enum, and the library must be able to read a wrong one in order to refuse it.
 * C++ allows that only for an enum with a fixed type. Firmware's short enums keep the size that C gives them. */
#if defined(__cplusplus) && !(defined(__ARM_SIZEOF_MINIMAL_ENUM) && __ARM_SIZEOF_MINIMAL_ENUM == 1)
#define PREHEAT_ENUM_BASE : int
#else
#define PREHEAT_ENUM_BASE
#endif

/* ---- Errors ---- */

typedef enum preheat_status {
  PREHEAT_OK = 0,
  PREHEAT_INVALID_ARGUMENT = 1, /* An input or an option is at fault. The model and the execution stay usable. */
  PREHEAT_INVALID_MODEL = 2,    /* The file is damaged or foreign. */
  PREHEAT_UNSUPPORTED = 3,      /* The file is sound, but asks for what this build or CPU lacks. */
  PREHEAT_IO_ERROR = 4,
  PREHEAT_OUT_OF_MEMORY = 5, /* Also when a block that the caller supplied is too small. */
  PREHEAT_INTERNAL_ERROR = 6,
  PREHEAT_CANCELLED = 7
} preheat_status;

/* What the last failure on this thread was, in UTF-8. Valid until the thread's next failure. */
PREHEAT_API const char* preheat_error_message(void);

PREHEAT_API const char* preheat_version(void);

/* ---- The CPU ---- */

/* Makes the whole process do without some instruction sets, and those that build on them. Call it before opening the
 * first model; later it fails for any that is in use. `names` has commas between "sse4", "avx", "avx2", "avx512",
 * "vnni", "fp16", "dotprod", "i8mm" and "sme2". The environment variable PREHEAT_DISABLE_CPU_FEATURES adds such a list.
 */
PREHEAT_API preheat_status preheat_disable_cpu_features(const char* names);
/* Those in use, as such a list, which lives as long as the process. Asking settles them, as opening a model does. */
PREHEAT_API preheat_status preheat_cpu_features(const char** names);

/* ---- Values ---- */

typedef enum preheat_dtype PREHEAT_ENUM_BASE {
  PREHEAT_NO_DTYPE = 0,
  PREHEAT_BOOL = 1, /* One byte. */
  PREHEAT_U8 = 2,
  PREHEAT_I8 = 3,
  PREHEAT_I16 = 4,
  PREHEAT_I32 = 5,
  PREHEAT_I64 = 6,
  PREHEAT_F16 = 7,
  PREHEAT_BF16 = 8,
  PREHEAT_F32 = 9,
  PREHEAT_F64 = 10,
  PREHEAT_U16 = 11,
  PREHEAT_U32 = 12,
  PREHEAT_U64 = 13,
  PREHEAT_C32 = 14, /* Complex numbers, named by their whole width. */
  PREHEAT_C64 = 15,
  PREHEAT_C128 = 16
} preheat_dtype;

PREHEAT_API size_t preheat_dtype_bytes(preheat_dtype dtype);
PREHEAT_API const char* preheat_dtype_name(preheat_dtype dtype);

typedef enum preheat_kind PREHEAT_ENUM_BASE {
  PREHEAT_NONE = 0,
  PREHEAT_TENSOR = 1,
  PREHEAT_INTEGER = 2,
  PREHEAT_REAL = 3,
  PREHEAT_BOOLEAN = 4,
  PREHEAT_STRING = 5
} preheat_kind;

/* The alignment of an arena, and how far past its end a buffer must be readable to be used without a copy. */
#define PREHEAT_ALIGNMENT 64
#define PREHEAT_PADDING 64

/* An input, an output, or the type of one. Owns nothing. Fields that its kind does not use are zero. */
typedef struct preheat_value {
  preheat_kind kind;
  preheat_dtype dtype;
  int32_t rank;
  int32_t dynamic; /* In a type: the sizes are upper bounds. */
  const int64_t* sizes;
  const int64_t* strides; /* In elements, and not negative. In an input, null means row-major. */
  void* data;             /* A tensor's elements, or a string's bytes. Inputs are never written. */
  size_t bytes;           /* The length of a string. For a tensor, how much is readable at `data`, or 0 if unknown. */
  int64_t integer;        /* An integer, or a boolean as 0 or 1. */
  double real;
} preheat_value;

/* A row-major tensor. */
PREHEAT_API preheat_value preheat_tensor(preheat_dtype dtype, int32_t rank, const int64_t* sizes, const void* data);

typedef struct preheat_named_value {
  const char* name;
  preheat_value value;
} preheat_named_value;

/* ---- Models ---- */

/* An upper bound for one axis of a dynamic input. It lowers the file's bound, or supplies one where the file has none.
 */
typedef struct preheat_bound {
  const char* method;
  size_t input;
  int32_t axis;
  int64_t size;
} preheat_bound;

/* An operator of the app's own. `arguments` are in the order of its schema: a list of numbers comes as a tensor of rank
 * 1, and the tensors of a list one after another. All tensors are row-major. Both functions give null for success, or
 * else a message that stays valid until the call into Preheat returns. They run on the calling thread. */
typedef struct preheat_custom_operator {
  const char* name; /* As the file has it, such as "my::blur.out". */
  /* Writes the `rank` sizes of one result. It sees no tensor's data. Null if the sizes are always the file's. */
  const char* (*shape)(void* user, const preheat_value* arguments, size_t argument_count, size_t result, int32_t rank,
                       int64_t* sizes);
  const char* (*run)(void* user, const preheat_value* arguments, size_t argument_count, const preheat_value* results,
                     size_t result_count);
  void* user; /* Must outlive the model and its executions. */
} preheat_custom_operator;

/* How the matmuls and convs of an f32 model compute. Inputs and outputs stay f32. `preheat verify` tells the loss. */
typedef enum preheat_precision PREHEAT_ENUM_BASE {
  PREHEAT_FULL_PRECISION = 0,
  PREHEAT_HALF_PRECISION = 1, /* In bf16 or f16, if the CPU has such arithmetic, and else in f32. */
  PREHEAT_INT8_WEIGHTS = 2,   /* With 8-bit weights, and operands that are rounded to 8 bits while running. */
  PREHEAT_AUTO_PRECISION = 3  /* Each layer in one of these, as fast as `min_db` on the `samples` allows. */
} preheat_precision;

/* A typical call, on which PREHEAT_AUTO_PRECISION measures its noise. */
typedef struct preheat_sample {
  const char* method;
  const preheat_value* inputs;
  size_t input_count;
} preheat_sample;

/* A part of an open file, such as an asset in an APK. It may have any alignment. The caller may close the descriptor
 * once the model has been opened. */
typedef struct preheat_file_range {
  int32_t descriptor;
  uint64_t offset;
  uint64_t length; /* 0 means the rest of the file. */
} preheat_file_range;

/* The app's own threads. `parallel_for` must call work(context, i) once for each i below `count`, which is at most
 * options.threads, and return after all those calls have. They may run on any threads, the caller's included, in any
 * order, and at once or one after another. They share out the work among themselves, and none waits for another.
 * Executions that run at the same time call it at the same time. It must not throw. */
typedef struct preheat_thread_pool {
  void (*parallel_for)(void* user, size_t count, void (*work)(void* context, size_t i), void* context);
  void* user; /* Must outlive the model and its executions. */
} preheat_thread_pool;

/* Start from PREHEAT_OPTIONS_INIT. Later versions add fields at the end, where zero keeps the old behaviour. */
typedef struct preheat_options {
  size_t struct_bytes;
  int32_t threads; /* For each execution, the caller's included. 0 picks from the cores that the process may use. */
  const char* cache_dir;      /* Where Plans are kept between starts. Created if missing. Null keeps them in memory. */
  uint64_t cache_limit_bytes; /* Past this, storing a Plan evicts the least recently used. 0 means 4 GiB. */
  const char* const* data_paths; /* .ptd files. */
  size_t data_path_count;
  const char* const* disabled_passes; /* By name, or "all". */
  size_t disabled_pass_count;
  const preheat_bound* bounds;
  size_t bound_count;
  const preheat_custom_operator* custom_operators;
  size_t custom_operator_count;
  /* Called now and then by the thread that prepares a method, with the part done, and last with 1. */
  void (*progress)(void* user, double fraction);
  void* progress_user; /* Must outlive the model and its executions. */
  /* The CPU to prepare for: "armv8", "armv8-dotprod", "armv8-i8mm", "armv9-sme2", or "cortex-" followed by one of
   * m0plus, m3, m4, m7, m33, m55 and m85. Null or "host" is this CPU. Every target's Plan also runs here, but
   * preheat_plan_info describes it as the target gets it. A Cortex-M Plan has one thread. A saved Plan must be for the
   * target, if one is named. */
  const char* target;
  /* Stands for the contents of a buffer and of `slots`, which the cache then does not hash. Change it when they do. */
  const char* cache_key;
  /* A saved or cached Plan's weights are always checked, each part just before its first use. A damaged Plan is rebuilt
   * if it was cached, and refused if it was saved. Nonzero checks them all while opening, by reading them all. */
  int32_t check_weights;
  /* How many sets of input shapes each method of a .ptl stays prepared for: those used last. 0 means 8. */
  int32_t max_shapes;
  const preheat_named_value* slots; /* Tensors that replace the weights of these names. They are copied. */
  size_t slot_count;
  const char* const* slot_paths; /* .safetensors files of more such tensors. */
  size_t slot_path_count;
  preheat_precision precision;
  /* Nonzero times the candidate kernels while preparing, and searches longer for a small arena. That takes seconds,
   * and the last bits of results may differ from one such Plan to the next. */
  int32_t tune;
  const preheat_file_range* data_ranges; /* More .ptd files, beside those of data_paths. */
  size_t data_range_count;
  const preheat_file_range* slot_ranges; /* More .safetensors files, beside those of slot_paths. */
  size_t slot_range_count;
  preheat_thread_pool thread_pool; /* If it has a function, executions use it and start no threads of their own. */
  /* PREHEAT_AUTO_PRECISION needs both. Each float output of each sample keeps a signal-to-noise ratio of `min_db`
   * decibels against full precision. The samples are copied, and called in order on one state while preparing. A method
   * that none calls stays at full precision. */
  double min_db;
  const preheat_sample* samples;
  size_t sample_count;
  /* Unless 0, the most bytes that a method's arena may take, on any number of threads. Layers are run by tiles as far
   * as that needs. If the limit cannot be met, preparing fails with PREHEAT_OUT_OF_MEMORY and names the least that can.
   * For a Cortex-M target the inputs do not count, since firmware reads them in place. */
  uint64_t arena_limit_bytes;
  /* Nonzero suits a language model, of whose logits only the last token's are read. In each method that has state, a
   * dynamic float output [batch, positions, features] keeps only its last position, and the others are not computed.
   * A saved Plan stays as it was prepared. */
  int32_t last_position_only;
} preheat_options;

#ifdef __cplusplus
#define PREHEAT_OPTIONS_INIT            \
  ([] {                                 \
    preheat_options zeros = {};         \
    zeros.struct_bytes = sizeof(zeros); \
    return zeros;                       \
  }())
#else
#define PREHEAT_OPTIONS_INIT \
  { .struct_bytes = sizeof(preheat_options) }
#endif

typedef struct preheat_model preheat_model;

/* The next three functions open a .pt2, .pte, .bpte, .ptl or saved Plan, told apart by content. `options` may be null.
 * A saved Plan from another kind of CPU is repacked for this one, once into the cache or else into memory.
 *
 * A file may be deleted or replaced while it is open. If it is overwritten in place between two calls, each later call
 * gives the old answer or PREHEAT_INVALID_MODEL. It must not be cut short during a call. */
PREHEAT_API preheat_status preheat_open(const char* path, const preheat_options* options, preheat_model** model);
/* Opens a part of a file, such as an asset in an APK. A length of 0 means the rest of the file. The caller may close
 * `descriptor` at once. A saved Plan that is not aligned to PREHEAT_ALIGNMENT is copied into the cache or into memory.
 */
PREHEAT_API preheat_status preheat_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                                   const preheat_options* options, preheat_model** model);
/* Opens a buffer, which is kept and must not change while the model or one of its executions lives. With a cache and no
 * cache_key, each open of a model hashes all of it. */
PREHEAT_API preheat_status preheat_open_buffer(const void* data, size_t bytes, const preheat_options* options,
                                               preheat_model** model);
/* Executions keep their model alive. Null is ignored. */
PREHEAT_API void preheat_close(preheat_model* model);

/* What the file says of one axis of a dynamic tensor: its size is factor * symbol + offset, and lies from `min` to
 * `max`. Axes with the same symbol vary together. A fixed axis has no symbol, and its `min` equals its `max`. */
typedef struct preheat_axis {
  const char* symbol; /* Empty if there is none. */
  int64_t factor;
  int64_t offset;
  int64_t min;
  int64_t max; /* PREHEAT_NO_MAX if the size has no bound. The type then has the size that was first planned for. */
} preheat_axis;

#define PREHEAT_NO_MAX INT64_MAX

/* Owned by the model. The types have no data; their strides are those that Preheat reads and writes without a copy. A
 * number or string among the inputs is fixed, unless it is `dynamic`: a call must pass that value. */
typedef struct preheat_method {
  const char* name;
  const preheat_value* inputs;
  size_t input_count;
  const preheat_value* outputs;
  size_t output_count;
  const char* const* input_names;  /* Empty where the file has none. */
  const char* const* output_names; /* Places in what the method returns, such as "1.boxes". Likewise. */
  /* The file has no shapes, so the inputs have only a kind and no outputs are listed. See preheat_prepare_for. */
  int32_t needs_shapes;
  /* For each input and output, null unless the file says which of its axes vary, as a .pt2 does. Otherwise there is an
   * item for each axis of a tensor, or one for the value of an integer. */
  const preheat_axis* const* input_axes;
  const preheat_axis* const* output_axes;
} preheat_method;

PREHEAT_API size_t preheat_method_count(const preheat_model* model);
PREHEAT_API const preheat_method* preheat_method_at(const preheat_model* model, size_t index); /* Null past the end. */
PREHEAT_API preheat_status preheat_find_method(const preheat_model* model, const char* name,
                                               const preheat_method** method);

/* The weights that can be replaced, as types. A tied one is listed under each of its names. Owned by the model. */
PREHEAT_API preheat_status preheat_slots(preheat_model* model, const preheat_named_value** slots, size_t* count);
/* What the author stored beside the model, such as labels, as strings. Owned by the model. */
PREHEAT_API preheat_status preheat_extra_files(preheat_model* model, const preheat_named_value** files, size_t* count);

typedef enum preheat_cache_result {
  PREHEAT_CACHE_OFF = 0,
  PREHEAT_CACHE_HIT = 1,
  PREHEAT_CACHE_MISS = 2
} preheat_cache_result;

/* Owned by the model. */
typedef struct preheat_plan_info {
  uint64_t arena_bytes;             /* All the memory that a call of this method works in, on the model's threads. */
  uint64_t arena_lower_bound_bytes; /* The peak of live bytes: no placement could need less. */
  uint64_t state_bytes;             /* Of all the model's mutable buffers, for each execution. */
  uint64_t plan_bytes;
  preheat_cache_result cache;
  const char* cache_note; /* Why the cache was missed or could not store the Plan, and how a saved Plan was adapted. */
  /* For a method that PREHEAT_AUTO_PRECISION has samples of: the least ratio that was measured on them, and how many
   * times as fast as full precision it is predicted to be. For any other method they are NaN and 1. */
  double measured_db;
  double predicted_gain;
} preheat_plan_info;

/* Prepares a method now, unless the cache has it, rather than at its first call. Calls of methods that are prepared go
 * on meanwhile. One that needs shapes takes those that it was last prepared for or called with. `info` may be null. */
PREHEAT_API preheat_status preheat_prepare(preheat_model* model, const char* method, const preheat_plan_info** info);
/* The same, for calls with inputs like these, whose tensors need no data. `types` gets the method with all its types.
 * It is owned by the model, and may be null too. */
PREHEAT_API preheat_status preheat_prepare_for(preheat_model* model, const char* method, const preheat_value* inputs,
                                               size_t input_count, const preheat_method** types,
                                               const preheat_plan_info** info);
/* While set, all preparing for this model ends early with PREHEAT_CANCELLED, and leaves nothing behind. */
PREHEAT_API preheat_status preheat_set_preparing_cancelled(preheat_model* model, int32_t cancelled);

/* Prepares every method, and writes a Plan that opens without the original files, on any CPU. A method that
 * needs shapes is saved for those that it has been prepared for or called with: at most max_shapes, and
 * one for firmware. */
PREHEAT_API preheat_status preheat_save_plan(preheat_model* model, const char* path);

/* ---- Executions ---- */

/* An arena, a state and threads, for calling any of a model's methods. */
typedef struct preheat_execution preheat_execution;

PREHEAT_API preheat_status preheat_execution_create(preheat_model* model, preheat_execution** execution);
PREHEAT_API void preheat_execution_destroy(preheat_execution* execution); /* Null is ignored. */

/* Supplies the arena, which is kept and must be aligned to PREHEAT_ALIGNMENT. Between calls it holds only the outputs,
 * so executions that take turns can share one. Null goes back to an arena of the library's, and releases any that it
 * had. */
PREHEAT_API preheat_status preheat_set_arena(preheat_execution* execution, void* arena, size_t bytes);

/* Does now whatever the first call of a method would: prepares it, and allocates. */
PREHEAT_API preheat_status preheat_make_ready(preheat_execution* execution, const char* method);

/* Calls a method. An input tensor is used in place if it has the strides of its type, and `bytes` covers it and
 * PREHEAT_PADDING more; otherwise it is copied. Once the method is ready this allocates nothing, except to set aside an
 * input that is an output of the last call, to prepare a method that needs shapes for new ones, or for the arena in
 * which a call that leaves the range of f16 is repeated. */
PREHEAT_API preheat_status preheat_run(preheat_execution* execution, const char* method, const preheat_value* inputs,
                                       size_t input_count);
/* The same, with inputs in any order, each under one of the method's input_names. Those with a null name come first,
 * and are taken by position. */
PREHEAT_API preheat_status preheat_run_named(preheat_execution* execution, const char* method,
                                             const preheat_named_value* inputs, size_t input_count);

/* May be called from any thread, also during a call. While set, calls end with PREHEAT_CANCELLED before their next
 * node, or while they prepare. If a call had begun to update the state by then, later calls and snapshots are refused
 * until the state is reset or restored. */
PREHEAT_API preheat_status preheat_set_cancelled(preheat_execution* execution, int32_t cancelled);

/* Nonzero if the last call left the range of f16, and was therefore repeated at full precision. */
PREHEAT_API int32_t preheat_fell_back(const preheat_execution* execution);

/* Of the last call, and 0 if it has no outputs to read. */
PREHEAT_API size_t preheat_output_count(const preheat_execution* execution);
/* See preheat_method. Null past the end. Valid until the next call. */
PREHEAT_API const char* preheat_output_name(const preheat_execution* execution, size_t index);
/* Finds the output of the last call that has this name. */
PREHEAT_API preheat_status preheat_find_output(const preheat_execution* execution, const char* name, size_t* index);
/* An output of the last call, in the dim order of its type. Valid until the arena is next used, replaced or released,
 * and so fit to be an input of the next call. */
PREHEAT_API preheat_status preheat_output(const preheat_execution* execution, size_t index, preheat_value* output);
/* Copies an output tensor of the last call, in row-major order. */
PREHEAT_API preheat_status preheat_copy_output(const preheat_execution* execution, size_t index, void* data,
                                               size_t bytes);
/* Has later calls write an output tensor straight into `data`, which is kept, is aligned for the dtype, and has room
 * for the tensor at its bounds and PREHEAT_PADDING more. Null undoes this. */
PREHEAT_API preheat_status preheat_bind_output(preheat_execution* execution, const char* method, size_t index,
                                               void* data, size_t bytes);

/* Restarts the sequence that random operators draw from. A new execution has seed 0. */
PREHEAT_API preheat_status preheat_set_seed(preheat_execution* execution, uint64_t seed);

/* ---- State. A call whose input is refused, however late, leaves it as it was. ---- */

PREHEAT_API preheat_status preheat_reset_state(preheat_execution* execution);
PREHEAT_API size_t preheat_snapshot_bytes(const preheat_execution* execution);
PREHEAT_API preheat_status preheat_snapshot_state(const preheat_execution* execution, void* snapshot, size_t bytes);
/* Writes a snapshot without the parts of the state that still have their first contents, such as the unfilled part of
 * a KV cache. `*bytes` gets its size. With a null `snapshot` it only measures. */
PREHEAT_API preheat_status preheat_compact_snapshot(const preheat_execution* execution, void* snapshot, size_t capacity,
                                                    size_t* bytes);
/* Refuses a damaged snapshot, or one of another model, and then leaves the state as it was. */
PREHEAT_API preheat_status preheat_restore_state(preheat_execution* execution, const void* snapshot, size_t bytes);

/* ---- Profiling ---- */

/* A node that has just run. Valid during the callback. */
typedef struct preheat_node {
  size_t index; /* Within its method. */
  const char* kernel;
  const char* origin; /* The file's operator that it came from. */
  uint64_t nanoseconds;
  const preheat_value* outputs;
  /* For each output, a number that means the same tensor whichever passes ran, or -1. */
  const int32_t* output_ids;
  size_t output_count;
  uint64_t multiply_adds; /* Of a matmul, conv or attention, computed the plain way. 0 for any other node. */
  uint64_t bytes;         /* Of its operands and outputs. */
} preheat_node;

/* Has later calls report each node, on the calling thread. Null stops it. */
PREHEAT_API preheat_status preheat_set_observer(preheat_execution* execution,
                                                void (*observer)(void* user, const preheat_node* node), void* user);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif /* PREHEAT_PREHEAT_H_ */
