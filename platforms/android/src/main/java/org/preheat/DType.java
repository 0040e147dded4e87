package org.preheat;

/** The type of a tensor's elements. Complex types are named by their whole width. */
public enum DType {
  // These are in the order of preheat_dtype.
  BOOL(1), U8(1), I8(1), I16(2), I32(4), I64(8), F16(2), BF16(2), F32(4), F64(8), U16(2), U32(4), U64(8), C32(4),
  C64(8), C128(16);

  private static final DType[] ALL = values();
  private final int bytes;

  DType(int bytes) {
    this.bytes = bytes;
  }

  /** Returns the size of one element in bytes. */
  public int getBytes() {
    return bytes;
  }

  int code() {
    return ordinal() + 1;
  }

  static DType ofCode(int code) {
    return code == 0 ? null : ALL[code - 1];
  }
}
