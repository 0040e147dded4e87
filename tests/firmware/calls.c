#include "tests/firmware/calls.h"

#include <string.h>

#include "board.h"

enum { kMaxInputs = 16, kMaxRank = 16, kJunk = 0xFF, kGuardBytes = 1024 };

static int64_t calls[(512 << 10) / sizeof(int64_t)];
static int64_t outputs[(256 << 10) / sizeof(int64_t)];
static PREHEAT_FW_ALIGNED unsigned char memory[1024 << 10];

static const int64_t* next_read = calls;
static int64_t* next_written = outputs;
static size_t memory_used;

static size_t words(size_t bytes) { return (bytes + sizeof(int64_t) - 1) / sizeof(int64_t); }

static const void* read_bytes(size_t* bytes) {
  *bytes = (size_t)*next_read++;
  next_read += words(*bytes);
  return next_read - words(*bytes);
}

static void write_bytes(const void* data, size_t bytes) {
  if (words(bytes) >= (size_t)(outputs + words(sizeof(outputs)) - next_written)) board_fail("too much output");
  *next_written++ = bytes;
  if (bytes != 0) memcpy(next_written, data, bytes);
  next_written += words(bytes);
}

/* Returns memory that is filled with junk, which reads as NaN, and is followed by guard bytes. */
static unsigned char* take_memory(size_t bytes) {
  const size_t taken = (bytes + kGuardBytes + PREHEAT_ALIGNMENT) / PREHEAT_ALIGNMENT * PREHEAT_ALIGNMENT;
  if (taken > sizeof(memory) - memory_used) board_fail("too little memory");
  memory_used += taken;
  return memset(memory + memory_used - taken, kJunk, taken);
}

static void check_guard(const unsigned char* guard) {
  for (size_t i = 0; i < kGuardBytes; ++i) {
    if (guard[i] != kJunk) board_fail("the call wrote past the arena or the state");
  }
}

static void check(const preheat_fw* fw, preheat_status status) {
  if (status != PREHEAT_OK) board_fail(preheat_fw_error(fw));
}

/* Brings row-major elements into the dim order of `type`. */
static void reorder(const preheat_fw_tensor* type, const int64_t* sizes, const unsigned char* from, size_t bytes,
                    unsigned char* to) {
  size_t strides[kMaxRank];
  size_t count = 1;
  for (int32_t i = type->rank - 1; i >= 0; --i) {
    strides[type->dim_order[i]] = count;
    count *= (size_t)sizes[type->dim_order[i]];
  }
  for (size_t element = 0; element < count; ++element) {
    size_t place = 0;
    size_t rest = element;
    for (int32_t axis = type->rank - 1; axis >= 0; --axis) {
      place += rest % (size_t)sizes[axis] * strides[axis];
      rest /= (size_t)sizes[axis];
    }
    memcpy(to + place * (bytes / count), from + element * (bytes / count), bytes / count);
  }
}

static preheat_fw_input read_input(preheat_fw* fw, const char* method, size_t index) {
  size_t bytes;
  const int64_t* sizes = read_bytes(&bytes);
  const unsigned char* elements = read_bytes(&bytes);
  preheat_fw_tensor type;
  check(fw, preheat_fw_input_type(fw, method, index, &type));
  unsigned char* data = take_memory(bytes);
  reorder(&type, sizes, elements, bytes, data);
  return (preheat_fw_input){data, bytes + PREHEAT_PADDING, sizes};
}

static void answer_call(preheat_fw* fw) {
  size_t name_bytes;
  const char* method = read_bytes(&name_bytes);
  const size_t input_count = (size_t)*next_read++;
  const size_t output_count = (size_t)*next_read++;
  if (input_count > kMaxInputs) board_fail("too many inputs");
  preheat_fw_input inputs[kMaxInputs];
  for (size_t i = 0; i < input_count; ++i) inputs[i] = read_input(fw, method, i);
  check(fw, preheat_fw_run(fw, method, inputs, input_count));

  for (size_t i = 0; i < output_count; ++i) {
    preheat_fw_tensor output;
    check(fw, preheat_fw_output(fw, i, &output));
    const uint8_t dtype = (uint8_t)output.dtype;
    write_bytes(&dtype, 1);
    write_bytes(output.sizes, (size_t)output.rank * sizeof(int64_t));
    write_bytes(output.dim_order, (size_t)output.rank);
    write_bytes(output.data, output.bytes);
  }
}

void answer_calls(preheat_fw* fw) {
  const size_t arena_bytes = preheat_fw_arena_bytes(fw);
  const size_t state_bytes = preheat_fw_state_bytes(fw);
  unsigned char* arena = take_memory(arena_bytes);
  unsigned char* state = take_memory(state_bytes);
  check(fw, preheat_fw_set_arena(fw, arena, arena_bytes));
  check(fw, preheat_fw_reset_state(fw, state, state_bytes));

  const size_t without_inputs = memory_used;
  for (const int64_t* end = calls + words(board_read_file("calls.bin", calls, sizeof(calls))); next_read != end;) {
    memset(arena, kJunk, arena_bytes);
    answer_call(fw);
    check_guard(arena + arena_bytes);
    check_guard(state + state_bytes);
    memory_used = without_inputs;
  }
  board_write_file("outputs.bin", outputs, (size_t)(next_written - outputs) * sizeof(int64_t));
}
