/* The firmware API, used rightly and wrongly, with several models in one firmware. */
#include <string.h>

#include "digits.h"
#include "history.h"
#include "scalars.h"
#include "stream.h"
#include "tests/firmware/checks.h"

enum { kPixelBytes = 64 * sizeof(float), kScoreBytes = 10 * sizeof(float), kSpareBytes = 4096 };

static preheat_fw digits;
static preheat_fw stream;
static PREHEAT_FW_ALIGNED unsigned char arena[DIGITS_ARENA_BYTES + STREAM_ARENA_BYTES + kSpareBytes];
static PREHEAT_FW_ALIGNED unsigned char state[STREAM_STATE_BYTES];
static PREHEAT_FW_ALIGNED unsigned char plan[DIGITS_PLAN_BYTES + PREHEAT_ALIGNMENT];
static float pixels[DIGITS_INPUT_0_BYTES / sizeof(float)];
static float samples[STREAM_INPUT_0_BYTES / sizeof(float)];
static const preheat_fw_input kImage = {pixels, sizeof(pixels), NULL};
static const preheat_fw_input kSound = {samples, sizeof(samples), NULL};

static preheat_status open_digits(const void* bytes, size_t size) {
  return preheat_fw_open(&digits, bytes, size, &digits_kernels);
}

static const void* run(preheat_fw* fw, const preheat_fw_input* input) {
  preheat_fw_tensor output;
  CHECK_OK(fw, preheat_fw_run(fw, NULL, input, 1));
  CHECK_OK(fw, preheat_fw_output(fw, 0, &output));
  return output.data;
}

static void nothing_works_without_a_plan(void) {
  CHECK_ERROR(&digits, preheat_fw_set_arena(&digits, arena, sizeof(arena)), PREHEAT_INVALID_ARGUMENT,
              "no Plan is open", );
  CHECK_ERROR(&digits, preheat_fw_run(&digits, NULL, &kImage, 1), PREHEAT_INVALID_ARGUMENT, "no Plan is open", );
}

static void a_bad_plan_is_refused(void) {
  CHECK_ERROR(&digits, open_digits(NULL, DIGITS_PLAN_BYTES), PREHEAT_INVALID_MODEL, "this is not a Plan", );
  CHECK_ERROR(&digits, open_digits(digits_plan, 1000), PREHEAT_INVALID_MODEL,
              "the Plan is cut short: it has {} of {} bytes", 1000, DIGITS_PLAN_BYTES);
  memcpy(plan + 4, digits_plan, DIGITS_PLAN_BYTES);
  CHECK_ERROR(&digits, open_digits(plan + 4, DIGITS_PLAN_BYTES), PREHEAT_INVALID_ARGUMENT,
              "a Plan must be aligned to 64 bytes", );
  memcpy(plan, digits_plan, DIGITS_PLAN_BYTES);
  CHECK_OK(&digits, open_digits(plan, sizeof(plan)));
  CHECK_ERROR(&digits, preheat_fw_set_arena(&digits, plan, DIGITS_ARENA_BYTES), PREHEAT_INVALID_ARGUMENT,
              "the arena and the state may not overlap the Plan", );
  plan[DIGITS_PLAN_BYTES - 1000] ^= 1;
  CHECK_ERROR(&digits, open_digits(plan, sizeof(plan)), PREHEAT_INVALID_MODEL,
              "the Plan is damaged: the checksum of its weights is wrong", );
  nothing_works_without_a_plan();
}

static void a_bad_arena_is_refused(void) {
  CHECK_OK(&digits, open_digits(digits_plan, DIGITS_PLAN_BYTES));
  CHECK_ERROR(&digits, preheat_fw_set_arena(&digits, arena, DIGITS_ARENA_BYTES - 1), PREHEAT_OUT_OF_MEMORY,
              "the arena has {} bytes, but needs {}", DIGITS_ARENA_BYTES - 1, DIGITS_ARENA_BYTES);
  CHECK_ERROR(&digits, preheat_fw_set_arena(&digits, arena + 24, DIGITS_ARENA_BYTES), PREHEAT_INVALID_ARGUMENT,
              "the arena and the state must be aligned to 64 bytes, but this address is 24 past that", );
  CHECK_ERROR(&digits, preheat_fw_run(&digits, NULL, &kImage, 1), PREHEAT_INVALID_ARGUMENT,
              "no arena has been set: it needs {} bytes", DIGITS_ARENA_BYTES);
  CHECK_OK(&digits, preheat_fw_set_arena(&digits, arena, DIGITS_ARENA_BYTES));
}

static void a_bad_call_is_refused(void) {
  static const int64_t kWide[] = {1, 1, 8, 9};
  const preheat_fw_input wide = {pixels, sizeof(pixels), kWide};
  const preheat_fw_input cut = {pixels, 100, NULL};
  const preheat_fw_input inside = {arena, sizeof(pixels), NULL};
  preheat_fw_tensor output;
  run(&digits, &kImage);
  CHECK_ERROR(&digits, preheat_fw_output(&digits, 1, &output), PREHEAT_INVALID_ARGUMENT,
              "there is no output 1, only 1", );
  CHECK_ERROR(&digits, preheat_fw_run(&digits, "encode", &kImage, 1), PREHEAT_INVALID_ARGUMENT,
              "the Plan has no method 'encode'", );
  CHECK_ERROR(&digits, preheat_fw_run(&digits, NULL, NULL, 0), PREHEAT_INVALID_ARGUMENT,
              "the method takes 1 inputs, not 0", );
  CHECK_ERROR(&digits, preheat_fw_run(&digits, NULL, &wide, 1), PREHEAT_INVALID_ARGUMENT,
              "input 0: axis 3 has size 9, but the model fixes it at 8", );
  CHECK_ERROR(&digits, preheat_fw_run(&digits, NULL, &cut, 1), PREHEAT_INVALID_ARGUMENT,
              "input 0 has 100 bytes, but needs {}", kPixelBytes);
  CHECK_ERROR(&digits, preheat_fw_run(&digits, NULL, &inside, 1), PREHEAT_INVALID_ARGUMENT,
              "input 0 lies in the arena or the state, where the call would overwrite it", );
  CHECK(preheat_fw_output(&digits, 0, &output) == PREHEAT_INVALID_ARGUMENT);
}

static void an_input_without_padding_is_copied(void) {
  unsigned char expected[kScoreBytes];
  memcpy(expected, run(&digits, &kImage), kScoreBytes);
  unsigned char odd[kPixelBytes + 4] __attribute__((aligned(4)));
  memcpy(odd + 1, pixels, kPixelBytes);
  const preheat_fw_input input = {odd + 1, kPixelBytes, NULL};
  CHECK_OK(&digits, preheat_fw_set_arena(&digits, memset(arena, 0, sizeof(arena)), sizeof(arena)));
  CHECK(memcmp(run(&digits, &input), expected, kScoreBytes) == 0);
}

static void state_outlives_another_models_use_of_the_arena(void) {
  CHECK_OK(&stream, preheat_fw_open(&stream, stream_plan, STREAM_PLAN_BYTES, &stream_kernels));
  CHECK_OK(&stream, preheat_fw_set_arena(&stream, arena, sizeof(arena)));
  CHECK_ERROR(&stream, preheat_fw_run(&stream, NULL, &kSound, 1), PREHEAT_INVALID_ARGUMENT,
              "no state has been set: call preheat_fw_reset_state", );
  CHECK_ERROR(&stream, preheat_fw_reset_state(&stream, state, 8), PREHEAT_OUT_OF_MEMORY,
              "the state has 8 bytes, but needs {}", STREAM_STATE_BYTES);

  CHECK_OK(&stream, preheat_fw_reset_state(&stream, state, sizeof(state)));
  const float first = *(const float*)run(&stream, &kSound);
  const float second = *(const float*)run(&stream, &kSound);
  CHECK(first != second);
  CHECK_OK(&stream, preheat_fw_reset_state(&stream, state, sizeof(state)));
  CHECK(*(const float*)run(&stream, &kSound) == first);
  run(&digits, &kImage);
  CHECK(*(const float*)run(&stream, &kSound) == second);
}

static void a_wrong_literal_is_refused(void) {
  static preheat_fw model;
  static float x[SCALARS_INPUT_0_BYTES / sizeof(float)];
  const int64_t counts[] = {3, 4};
  const double factors[] = {0.75, 0.5};
  const unsigned char flags[] = {1, 0};
  const preheat_fw_input right[] = {{x, sizeof(x), NULL}, {counts, 8, NULL}, {factors, 8, NULL}, {flags, 1, NULL}};
  const void* const wrong[] = {NULL, counts + 1, factors + 1, flags + 1};
  CHECK_OK(&model, preheat_fw_open(&model, scalars_plan, SCALARS_PLAN_BYTES, &scalars_kernels));
  CHECK_OK(&model, preheat_fw_set_arena(&model, arena, sizeof(arena)));
  CHECK_OK(&model, preheat_fw_run(&model, NULL, right, 4));
  for (size_t i = 1; i < 4; ++i) {
    preheat_fw_input inputs[4];
    memcpy(inputs, right, sizeof(inputs));
    inputs[i].data = wrong[i];
    CHECK_ERROR(&model, preheat_fw_run(&model, NULL, inputs, 4), PREHEAT_INVALID_ARGUMENT,
                "input {} differs from the value that the export fixed", i);
    inputs[i].data = NULL;
    CHECK_OK(&model, preheat_fw_run(&model, NULL, inputs, 4));
  }
  const int32_t count = 3;
  const float factor = 0.75F;
  const preheat_fw_input narrow[] = {right[0], {&count, 4, NULL}, {&factor, 4, NULL}, right[3]};
  CHECK_OK(&model, preheat_fw_run(&model, NULL, narrow, 4));
}

/* The model records each token in its state before it looks the token up in a table of ten rows. */
static void a_refused_input_leaves_the_state_as_it_was(void) {
  static preheat_fw model;
  static PREHEAT_FW_ALIGNED unsigned char memory[HISTORY_STATE_BYTES];
  static unsigned char before[HISTORY_STATE_BYTES];
  static int64_t token[HISTORY_INPUT_0_BYTES / sizeof(int64_t)] = {1};
  static int64_t position[HISTORY_INPUT_1_BYTES / sizeof(int64_t)];
  const preheat_fw_input inputs[] = {{token, sizeof(token), NULL}, {position, sizeof(position), NULL}};
  CHECK_OK(&model, preheat_fw_open(&model, history_plan, HISTORY_PLAN_BYTES, &history_kernels));
  CHECK(preheat_fw_state_bytes(&model) == HISTORY_STATE_BYTES);
  CHECK_OK(&model, preheat_fw_set_arena(&model, arena, sizeof(arena)));
  CHECK_OK(&model, preheat_fw_reset_state(&model, memory, sizeof(memory)));
  CHECK_OK(&model, preheat_fw_run(&model, NULL, inputs, 2));
  memcpy(before, memory, sizeof(memory));
  token[0] = 99;
  CHECK(preheat_fw_run(&model, NULL, inputs, 2) == PREHEAT_INVALID_ARGUMENT);
  CHECK(memcmp(before, memory, sizeof(memory)) == 0);
  token[0] = 2;
  CHECK_OK(&model, preheat_fw_run(&model, NULL, inputs, 2));
  CHECK(memcmp(before, memory, sizeof(memory)) != 0);
}

int main(void) {
  for (size_t i = 0; i < sizeof(pixels) / sizeof(float); ++i) pixels[i] = (float)(i % 3) / 2;
  for (size_t i = 0; i < sizeof(samples) / sizeof(float); ++i) samples[i] = (float)(i % 5) - 2;
  nothing_works_without_a_plan();
  a_bad_plan_is_refused();
  a_bad_arena_is_refused();
  a_bad_call_is_refused();
  an_input_without_padding_is_copied();
  state_outlives_another_models_use_of_the_arena();
  a_wrong_literal_is_refused();
  a_refused_input_leaves_the_state_as_it_was();
  report_checks();
  return 0;
}
