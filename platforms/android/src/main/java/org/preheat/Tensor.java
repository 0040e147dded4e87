package org.preheat;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;

/**
 * A dtype, a shape and strides over a direct buffer. The garbage collector owns the memory, so a tensor is never closed
 * and stays valid whatever becomes of the execution that made it.
 */
public final class Tensor {
  /**
   * A call reads an input in place if its buffer has this many bytes after the last element, and otherwise copies it.
   */
  public static final int PADDING = 64;

  private static final int ALIGNMENT = 64;

  final DType dtype;
  final long[] shape;
  final long[] strides;
  /** The memory from the first element to the end of the buffer. */
  final ByteBuffer memory;

  private Tensor(ByteBuffer memory, DType dtype, long[] shape, long[] strides) {
    this.memory = memory;
    this.dtype = dtype;
    this.shape = shape;
    this.strides = strides;
  }

  /** Allocates a zeroed, row-major tensor with padding. */
  public static Tensor allocate(DType dtype, long... shape) {
    return allocate(dtype, shape, rowMajor(shape));
  }

  static Tensor allocate(DType dtype, long[] shape, long[] strides) {
    int bytes = extentBytes(dtype, shape, strides) + PADDING;
    ByteBuffer block = ByteBuffer.allocateDirect(bytes + ALIGNMENT - 1);
    int start = (int) (-Native.address(block) & (ALIGNMENT - 1));
    return new Tensor(window(block, start, start + bytes).slice(), dtype, shape.clone(), strides.clone());
  }

  /**
   * Shares a direct buffer whose row-major elements start at its position. Its byte order must be {@link
   * ByteOrder#nativeOrder}, which is not the default of a new buffer.
   */
  public static Tensor wrap(ByteBuffer buffer, DType dtype, long... shape) {
    return wrapStrided(buffer, dtype, shape, rowMajor(shape));
  }

  /**
   * Shares a direct buffer like {@link #wrap}, but with strides in elements, as for a channels-last image or one with
   * padded rows.
   */
  public static Tensor wrapStrided(ByteBuffer buffer, DType dtype, long[] shape, long[] strides) {
    require(buffer.isDirect(), "the buffer must be direct");
    require(dtype.getBytes() == 1 || buffer.order() == ByteOrder.nativeOrder(),
        "the buffer is big-endian: call order(ByteOrder.nativeOrder()) before filling it");
    Tensor tensor =
        new Tensor(window(buffer, buffer.position(), buffer.capacity()).slice(), dtype, shape.clone(), strides.clone());
    int bytes = extentBytes(dtype, tensor.shape, tensor.strides);
    require(bytes <= buffer.remaining(),
        tensor + " spans " + bytes + " bytes, but the buffer has " + buffer.remaining() + " after its position");
    return tensor;
  }

  /** Copies the elements into a new F32 tensor. */
  public static Tensor of(float[] elements, long... shape) {
    Tensor tensor = allocateFor(DType.F32, elements.length, shape);
    tensor.getData().asFloatBuffer().put(elements);
    return tensor;
  }

  /** Copies the elements into a new F64 tensor. */
  public static Tensor of(double[] elements, long... shape) {
    Tensor tensor = allocateFor(DType.F64, elements.length, shape);
    tensor.getData().asDoubleBuffer().put(elements);
    return tensor;
  }

  /** Copies the elements into a new I32 tensor. */
  public static Tensor of(int[] elements, long... shape) {
    Tensor tensor = allocateFor(DType.I32, elements.length, shape);
    tensor.getData().asIntBuffer().put(elements);
    return tensor;
  }

  /** Copies the elements into a new I64 tensor. */
  public static Tensor of(long[] elements, long... shape) {
    Tensor tensor = allocateFor(DType.I64, elements.length, shape);
    tensor.getData().asLongBuffer().put(elements);
    return tensor;
  }

  /** Copies raw bytes into a new tensor of any dtype. */
  public static Tensor of(byte[] bytes, DType dtype, long... shape) {
    require(bytes.length % dtype.getBytes() == 0, bytes.length + " bytes are no whole number of " + dtype);
    Tensor tensor = allocateFor(dtype, bytes.length / dtype.getBytes(), shape);
    tensor.getData().put(bytes);
    return tensor;
  }

  public DType getDtype() {
    return dtype;
  }

  public long[] getShape() {
    return shape.clone();
  }

  /** Returns the strides, counted in elements. */
  public long[] getStrides() {
    return strides.clone();
  }

  /** Returns a new view of the tensor's own memory, in native byte order, from the first element to the last. */
  public ByteBuffer getData() {
    return window(memory, 0, extentBytes(dtype, shape, strides)).order(ByteOrder.nativeOrder());
  }

  /** Copies an F32 tensor's elements in row-major order, whatever its strides. */
  public float[] toFloatArray() {
    ByteBuffer data = inRowMajorOrder(DType.F32);
    float[] elements = new float[data.remaining() / Float.BYTES];
    data.asFloatBuffer().get(elements);
    return elements;
  }

  public double[] toDoubleArray() {
    ByteBuffer data = inRowMajorOrder(DType.F64);
    double[] elements = new double[data.remaining() / Double.BYTES];
    data.asDoubleBuffer().get(elements);
    return elements;
  }

  public int[] toIntArray() {
    ByteBuffer data = inRowMajorOrder(DType.I32);
    int[] elements = new int[data.remaining() / Integer.BYTES];
    data.asIntBuffer().get(elements);
    return elements;
  }

  public long[] toLongArray() {
    ByteBuffer data = inRowMajorOrder(DType.I64);
    long[] elements = new long[data.remaining() / Long.BYTES];
    data.asLongBuffer().get(elements);
    return elements;
  }

  /** Copies the raw bytes of a tensor of any dtype, in row-major order. */
  public byte[] toByteArray() {
    ByteBuffer data = inRowMajorOrder(dtype);
    byte[] bytes = new byte[data.remaining()];
    data.get(bytes);
    return bytes;
  }

  @Override
  public String toString() {
    return dtype + Arrays.toString(shape);
  }

  /** Returns a tensor of another type over the same memory, or null if it would not fit. */
  Tensor viewAs(DType otherDtype, long[] otherShape, long[] otherStrides) {
    if (extentBytes(otherDtype, otherShape, otherStrides) > memory.capacity()) return null;
    return new Tensor(memory, otherDtype, otherShape, otherStrides);
  }

  private ByteBuffer inRowMajorOrder(DType wanted) {
    if (dtype != wanted) throw new IllegalStateException("the tensor is " + this + ", not " + wanted);
    long[] dense = rowMajor(shape);
    if (Arrays.equals(strides, dense)) return getData();
    int width = dtype.getBytes();
    byte[] bytes = new byte[extentBytes(dtype, shape, dense)];
    for (int element = 0; element < bytes.length / width; ++element) {
      long from = 0;
      for (int axis = 0; axis < shape.length; ++axis) from += element / dense[axis] % shape[axis] * strides[axis];
      for (int i = 0; i < width; ++i) bytes[element * width + i] = memory.get((int) from * width + i);
    }
    return ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
  }

  private static Tensor allocateFor(DType dtype, int count, long[] shape) {
    int needed = extentBytes(dtype, shape, rowMajor(shape)) / dtype.getBytes();
    require(count == needed, "the shape " + Arrays.toString(shape) + " has " + needed + " elements, not " + count);
    return allocate(dtype, shape);
  }

  /** Computes row-major strides. An overflow is harmless, because such a shape is either refused or has no elements. */
  static long[] rowMajor(long[] shape) {
    long[] strides = new long[shape.length];
    long stride = 1;
    for (int axis = shape.length - 1; axis >= 0; --axis) {
      strides[axis] = stride;
      stride = stride * Math.max(shape[axis], 1) & Long.MAX_VALUE;
    }
    return strides;
  }

  private static int extentBytes(DType dtype, long[] shape, long[] strides) {
    Objects.requireNonNull(dtype, "dtype");
    if (shape.length != strides.length) throw badLayout(shape, strides, "their lengths differ");
    boolean empty = false;
    double last = 0; // Exact wherever it is small enough to be accepted.
    for (int axis = 0; axis < shape.length; ++axis) {
      if (shape[axis] < 0 || strides[axis] < 0) throw badLayout(shape, strides, "none may be negative");
      empty |= shape[axis] == 0;
      last += (shape[axis] - 1.0) * strides[axis];
    }
    double bytes = empty ? 0 : (last + 1) * dtype.getBytes();
    if (bytes > Integer.MAX_VALUE - PADDING - ALIGNMENT) throw badLayout(shape, strides, "a buffer holds under 2 GiB");
    return (int) bytes;
  }

  private static IllegalArgumentException badLayout(long[] shape, long[] strides, String reason) {
    return new IllegalArgumentException(
        "the shape " + Arrays.toString(shape) + " with strides " + Arrays.toString(strides) + ": " + reason);
  }

  private static ByteBuffer window(ByteBuffer buffer, int start, int end) {
    ByteBuffer view = buffer.duplicate();
    ((Buffer) view).limit(end).position(start); // Older Android lacks ByteBuffer's overrides of these.
    return view;
  }

  private static void require(boolean condition, String message) {
    if (!condition) throw new IllegalArgumentException(message);
  }
}
