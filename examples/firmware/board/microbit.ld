/* QEMU's micro:bit, with more memory than a real one. Its Cortex-M0 has the instructions of the M0+. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 1M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

INCLUDE sections.ld
