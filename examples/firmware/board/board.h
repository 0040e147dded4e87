/* What the examples need of a board. Output goes to a debugger or to QEMU, through semihosting. */
#ifndef BOARD_H_
#define BOARD_H_

#include <stddef.h>
#include <stdint.h>

/* The linker script sections.ld defines these symbols. */
extern uint32_t board_stack_start[], board_stack_end[];
extern unsigned char board_flash_start[], board_flash_end[];
extern unsigned char board_free_start[], board_free_end[]; /* The RAM that is left, aligned to 64 bytes. */

void board_print(const char* text);
void board_print_number(const char* before, uint64_t number, const char* after);

__attribute__((noreturn)) void board_exit(int status);
__attribute__((noreturn)) void board_fail(const char* reason);

/* These use the host's files in place of a radio or a card. Reading returns the size, or 0 if there is no such file. */
size_t board_read_file(const char* path, void* buffer, size_t capacity);
void board_write_file(const char* path, const void* data, size_t bytes);

#endif /* BOARD_H_ */
