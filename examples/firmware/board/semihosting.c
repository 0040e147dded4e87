#include <string.h>

#include "board.h"

enum { kOpen = 0x01, kClose = 0x02, kWrite = 0x05, kRead = 0x06, kLength = 0x0C, kExit = 0x18 };
enum { kReadBinary = 1, kWriteText = 4, kWriteBinary = 5 };

static intptr_t call_host(uint32_t operation, const void* argument) {
  register uintptr_t r0 __asm__("r0") = operation;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return (intptr_t)r0;
}

static intptr_t open_file(const char* path, uint32_t mode) {
  const uintptr_t request[] = {(uintptr_t)path, mode, strlen(path)};
  return call_host(kOpen, request);
}

/* Reads or writes a file of the host, and returns the number of bytes that were not transferred. */
static intptr_t transfer(uint32_t operation, intptr_t file, const void* data, size_t bytes) {
  const uintptr_t request[] = {(uintptr_t)file, (uintptr_t)data, bytes};
  return call_host(operation, request);
}

size_t board_read_file(const char* path, void* buffer, size_t capacity) {
  const intptr_t file = open_file(path, kReadBinary);
  if (file == -1) return 0;
  const size_t bytes = (size_t)call_host(kLength, &file);
  if (bytes > capacity) board_fail("a file is larger than its buffer");
  if (transfer(kRead, file, buffer, bytes) != 0) board_fail("cannot read a file");
  call_host(kClose, &file);
  return bytes;
}

void board_write_file(const char* path, const void* data, size_t bytes) {
  const intptr_t file = open_file(path, kWriteBinary);
  if (file == -1 || transfer(kWrite, file, data, bytes) != 0) board_fail("cannot write a file");
  call_host(kClose, &file);
}

void board_print(const char* text) {
  static intptr_t console;
  if (console == 0) console = open_file(":tt", kWriteText);
  transfer(kWrite, console, text, strlen(text));
}

void board_print_number(const char* before, uint64_t number, const char* after) {
  char digits[21];
  char* first = digits + sizeof(digits) - 1;
  *first = '\0';
  do {
    *--first = (char)('0' + number % 10);
    number /= 10;
  } while (number != 0);
  board_print(before);
  board_print(first);
  board_print(after);
}

void board_exit(int status) {
  enum { kRunTimeError = 0x20023, kApplicationExit = 0x20026 };
  for (;;) call_host(kExit, (const void*)(status == 0 ? kApplicationExit : kRunTimeError));
}

void board_fail(const char* reason) {
  board_print("FAILED: ");
  board_print(reason);
  board_print("\n");
  board_exit(1);
}
