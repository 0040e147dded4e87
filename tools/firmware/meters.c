#include "tools/firmware/meters.h"

#include "board.h"

typedef struct {
  uint32_t control, reload, current;
} SysTick;

static volatile SysTick* const kSysTick = (volatile SysTick*)0xE000E010;
static const uint32_t kPeriod = 1 << 24;
static const uint32_t kCalibrationInstructions = 4000000;
static const uint32_t kUnusedStack = 0xC5A3C5A3;

static volatile uint32_t periods;

void SysTick_Handler(void) { ++periods; }

uint64_t read_clock(void) {
  for (;;) {
    const uint32_t before = periods;
    const uint32_t left = kSysTick->current; /* At 0 it is not clear whether the period has been counted. */
    if (left != 0 && periods == before) return (uint64_t)before * kPeriod + (kPeriod - left);
  }
}

void start_clock(void) {
  enum { kEnable = 1, kInterrupt = 2, kCoreClock = 4 };
  kSysTick->reload = kPeriod - 1;
  kSysTick->current = 0;
  kSysTick->control = kEnable | kInterrupt | kCoreClock;
}

uint64_t ticks_to_instructions(uint64_t ticks) {
  uint32_t turns = kCalibrationInstructions / 2;
  const uint64_t start = read_clock();
  __asm__ volatile(".syntax unified\n 1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
  return ticks * kCalibrationInstructions / (read_clock() - start);
}

void mark_free_stack(void) {
  uint32_t* top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (volatile uint32_t* word = board_stack_start; word != top; ++word) *word = kUnusedStack;
}

uint32_t peak_stack_bytes(void) {
  const uint32_t* word = board_stack_start;
  while (*word == kUnusedStack) ++word;
  return (uint32_t)(board_stack_end - word) * sizeof(*word);
}
