/* The vector table, and all that comes before main, for any Cortex-M. */
#include <string.h>

#include "board.h"

typedef void (*Function)(void);

/* The linker script sections.ld defines these symbols. */
extern unsigned char board_data_image[], board_data_start[], board_data_end[], board_bss_start[], board_bss_end[];
extern const Function board_constructors_start[], board_constructors_end[];

int main(void);

void Reset_Handler(void) {
#ifdef __ARM_FP
  volatile uint32_t* const coprocessor_access = (volatile uint32_t*)0xE000ED88;
  *coprocessor_access |= 0xF << 20;
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
  memcpy(board_data_start, board_data_image, (size_t)(board_data_end - board_data_start));
  memset(board_bss_start, 0, (size_t)(board_bss_end - board_bss_start));
  /* Runs the static constructors. Preheat has none, but your own code may. */
  for (const Function* f = board_constructors_start; f != board_constructors_end; ++f) (*f)();
  board_exit(main());
}

static void Fault_Handler(void) { board_fail("the core took a fault"); }

__attribute__((weak, alias("Fault_Handler"))) void SysTick_Handler(void);

/* Faults of other kinds are off after a reset, and arrive as hard faults. */
__attribute__((section(".vectors"), used)) static const struct {
  const void* stack;
  Function reset, non_maskable, hard_fault, unused[11], sys_tick;
} kVectors = {board_stack_end, Reset_Handler, Fault_Handler, Fault_Handler, {0}, SysTick_Handler};
