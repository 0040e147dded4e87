package org.preheat;

import java.util.Arrays;

/** The type of an input, an output or a slot. */
public final class Port {
  public enum Kind {
    // These are in the order of preheat_kind.
    NONE, TENSOR, INTEGER, REAL, BOOLEAN, STRING
  }

  final Native.Value type;

  Port(Native.Value type) {
    this.type = type;
  }

  /** Stands for a row-major tensor in {@link Model#prepareFor}. */
  public static Port tensor(DType dtype, long... shape) {
    Native.Value type = new Native.Value();
    type.kind = Kind.TENSOR.ordinal();
    type.dtype = dtype.code();
    type.sizes = shape.clone();
    type.strides = Tensor.rowMajor(type.sizes);
    return new Port(type);
  }

  /** Returns the name, which is empty if the file has none. */
  public String getName() {
    return Native.nameOf(type);
  }

  public Kind getKind() {
    return Values.kindOf(type);
  }

  /** Returns a tensor's dtype. It is null for other kinds, and for the inputs of a method that needs shapes. */
  public DType getDtype() {
    return DType.ofCode(type.dtype);
  }

  /** Returns a tensor's sizes, which are upper bounds if it is dynamic. */
  public long[] getShape() {
    return type.sizes.clone();
  }

  /** Returns the strides with which a call reads or writes the tensor without a copy. */
  public long[] getStrides() {
    return type.strides.clone();
  }

  /** Whether a tensor's sizes, or a number's value, may differ between calls. */
  public boolean isDynamic() {
    return type.dynamic;
  }

  /** Returns the number or string that the export fixed and that every call must pass, or null if there is none. */
  public Object getFixedValue() {
    return type.dynamic ? null : Values.decodeScalar(type);
  }

  /** Allocates a zeroed tensor of this shape, which a call can read or write in place. */
  public Tensor allocate() {
    if (getKind() != Kind.TENSOR) throw new IllegalStateException(this + " is no tensor");
    if (getDtype() == null) throw new IllegalStateException("the file has no shapes: ask Model.prepareFor for them");
    return Tensor.allocate(getDtype(), type.sizes, type.strides);
  }

  @Override
  public String toString() {
    if (getDtype() != null) return (type.dynamic ? "at most " : "") + getDtype() + Arrays.toString(type.sizes);
    return getFixedValue() == null ? getKind().toString() : getKind() + " " + getFixedValue();
  }
}
