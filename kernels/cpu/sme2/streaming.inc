// The beginning and end of a function that is called like any other, and that uses streaming mode and ZA inside. In the
// terms of AAPCS64, it has a non-streaming, private-ZA interface. It calls no support routine, since older runtime
// libraries have none.

#if defined(__APPLE__)
#define SYMBOL(name) _##name
#else
#define SYMBOL(name) name
#endif

.macro save_pair first, second, offset
  stp \first, \second, [sp, #\offset]
  .cfi_rel_offset \first, \offset
  .cfi_rel_offset \second, \offset + 8
.endm

// The body gets x0 to x7 as they were passed. It may change all vectors, and x0 to x28 except x18.
.macro begin_streaming_function name
#if defined(__ELF__)
  .section .text.\name, "ax", %progbits  // The linker can then drop each function on its own.
#endif
  .p2align 4
  .globl \name
#if defined(__APPLE__)
  .private_extern \name
#else
  .hidden \name
  .type \name, %function
#endif
\name:
  .cfi_startproc
  hint #34  // This is BTI C, which lets an indirect call land here.
  sub sp, sp, #144
  .cfi_def_cfa_offset 144
  save_pair d8, d9, 0  // A change of mode clears all vectors.
  save_pair d10, d11, 16
  save_pair d12, d13, 32
  save_pair d14, d15, 48
  save_pair x19, x20, 64
  save_pair x21, x22, 80
  save_pair x23, x24, 96
  save_pair x25, x26, 112
  save_pair x27, x28, 128
  mrs x9, fpsr  // A change of mode also sets all of the flags for floating-point exceptions.
  smstart
  msr fpsr, x9

  // A caller that has left data in ZA points TPIDR2 at a block with a buffer's address and a count of vectors. Those
  // vectors must be saved, and a null TPIDR2 then tells the caller to restore them.
  mrs x9, tpidr2_el0
  cbz x9, 3f
  ldp x9, x10, [x9]
  lsr x11, x10, #16
  cbz x11, 1f
  brk #1  // The ABI demands an abort if the block's reserved bytes are in use.
1:
  cbz x9, 2f
  cbz x10, 2f
  mov w12, #0
4:
  str za[w12, 0], [x9]
  addvl x9, x9, #1
  add w12, w12, #1
  cmp w12, w10
  b.lo 4b
2:
  msr tpidr2_el0, xzr
3:
.endm

.macro end_streaming_function name
  mrs x9, fpsr
  smstop
  msr fpsr, x9
  ldp d8, d9, [sp]
  ldp d10, d11, [sp, #16]
  ldp d12, d13, [sp, #32]
  ldp d14, d15, [sp, #48]
  ldp x19, x20, [sp, #64]
  ldp x21, x22, [sp, #80]
  ldp x23, x24, [sp, #96]
  ldp x25, x26, [sp, #112]
  ldp x27, x28, [sp, #128]
  add sp, sp, #144
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
#if !defined(__APPLE__)
  .size \name, . - \name
#endif
.endm

#if defined(__ELF__)
// Without these notes, the linker would make the stack executable and turn off branch protection for the whole program.
.section .note.GNU-stack, "", %progbits
.section .note.gnu.property, "a"
.p2align 3
.word 4, 16, 5
.asciz "GNU"
.word 0xc0000000, 4, 3, 0  // The code is compatible with BTI and with signed return addresses.
#endif
.text
