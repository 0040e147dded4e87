/* Opens a model and calls it once on made-up inputs, and prints what that took. */
#include <string.h>

#include "board.h"
#include "model.h"
#include "tools/firmware/meters.h"

enum { kMaxInputs = 16 };

static preheat_fw model;
static PREHEAT_FW_ALIGNED unsigned char arena[MODEL_ARENA_BYTES];
static PREHEAT_FW_ALIGNED unsigned char state[MODEL_STATE_BYTES + 1];

static void check(preheat_status status) {
  if (status != PREHEAT_OK) board_fail(preheat_fw_error(&model));
}

/* Fills a tensor with floats in [-1, 1), or for other dtypes with zeros, which are valid as indices. */
static void make_up(const preheat_fw_tensor* type, void* data) {
  memset(data, 0, type->bytes);
  if (type->dtype != PREHEAT_F32) return;
  uint32_t random = 1;
  for (size_t i = 0; i < type->bytes / sizeof(float); ++i) {
    random = random * 1664525 + 1013904223;
    ((float*)data)[i] = (float)(int32_t)random * 0x1p-31F;
  }
}

/* Makes up the model's inputs in the free RAM, and returns their number. */
static size_t make_up_inputs(preheat_fw_input* inputs) {
  unsigned char* next = board_free_start;
  size_t count = 0;
  for (preheat_fw_tensor type; count < kMaxInputs && preheat_fw_input_type(&model, NULL, count, &type) == PREHEAT_OK;) {
    const size_t bytes = (type.bytes + 7) / 8 * 8 + PREHEAT_PADDING;
    if (bytes > (size_t)(board_free_end - next)) board_fail("the inputs do not fit in RAM");
    make_up(&type, next);
    inputs[count++] = (preheat_fw_input){next, bytes, NULL};
    next += bytes;
  }
  return count;
}

int main(void) {
  static preheat_fw_input inputs[kMaxInputs];
  start_clock();
  mark_free_stack();

  const uint64_t before_open = read_clock();
  check(preheat_fw_open(&model, model_plan, MODEL_PLAN_BYTES, &model_kernels));
  const uint64_t open_ticks = read_clock() - before_open;
  check(preheat_fw_set_arena(&model, arena, sizeof(arena)));
  check(preheat_fw_reset_state(&model, state, sizeof(state)));
  const size_t input_count = make_up_inputs(inputs);

  const uint64_t before_run = read_clock();
  check(preheat_fw_run(&model, NULL, inputs, input_count));
  const uint64_t run_ticks = read_clock() - before_run;
  const uint32_t stack_bytes = peak_stack_bytes();

  board_print(MODEL_TITLE "\n");
  board_print_number("  instructions  ", ticks_to_instructions(run_ticks), " a call");
  board_print_number(", ", ticks_to_instructions(open_ticks), " to open (in QEMU)\n");
  board_print_number("  ticks         ", run_ticks, " a call (on a board, cycles)\n");
  board_print_number("  arena         ", MODEL_ARENA_BYTES, " bytes\n");
  board_print_number("  state         ", MODEL_STATE_BYTES, " bytes\n");
  board_print_number("  stack         ", stack_bytes, " bytes\n");
  board_print_number("  flash         ", MODEL_PLAN_BYTES, " bytes of Plan");
  board_print_number(", ", (uint32_t)(board_flash_end - board_flash_start) - MODEL_PLAN_BYTES, " of code\n");
  return 0;
}
