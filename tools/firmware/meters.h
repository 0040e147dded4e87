/* Measures time and stack on any Cortex-M. */
#ifndef PREHEAT_TOOLS_FIRMWARE_METERS_H_
#define PREHEAT_TOOLS_FIRMWARE_METERS_H_

#include <stdint.h>

/* Takes over SysTick. */
void start_clock(void);

/* Returns the ticks so far. On a real board, the clock ticks once in each cycle. */
uint64_t read_clock(void);

/*
 * Converts ticks to instructions, by timing a loop of known length. This is valid only in QEMU with -icount, where each
 * instruction takes the same time.
 */
uint64_t ticks_to_instructions(uint64_t ticks);

void mark_free_stack(void);

/* Returns the peak stack use since the stack was marked, including the callers' frames. */
uint32_t peak_stack_bytes(void);

#endif /* PREHEAT_TOOLS_FIRMWARE_METERS_H_ */
