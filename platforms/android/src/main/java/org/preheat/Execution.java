package org.preheat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.DoubleConsumer;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * An arena, a state and threads, for calling any of a model's methods. Calls from several threads take turns; make an
 * execution for each to run them at once.
 */
public final class Execution implements AutoCloseable {
  private static final class Binding {
    final String method;
    final int index;
    final Tensor tensor;
    final long address;

    Binding(String method, int index, Tensor tensor) {
      this.method = method;
      this.index = index;
      this.tensor = tensor;
      address = Native.address(tensor.memory);
    }
  }

  private final Handle handle;
  private final DoubleConsumer listener;
  private final Object turn = new Object();
  private final List<Binding> bindings = new ArrayList<>();

  Execution(long pointer, Object borrowed, DoubleConsumer listener) {
    this.listener = listener;
    handle = new Handle("execution", pointer, Native::destroyExecution, borrowed);
  }

  /** Calls "forward", or the only method. */
  public Outputs forward(Object... inputs) {
    return run(null, inputs);
  }

  /**
   * Calls a method. Each input is a {@link Tensor}, a number, a Boolean, a String or null. Each output tensor is a new
   * row-major copy, unless it is bound.
   */
  public Outputs run(String method, Object... inputs) {
    Native.Value[] arguments = Values.encodeAll(inputs);
    return get(execution -> takeOutputs(execution, Native.run(execution, Native.encodeName(method), arguments)));
  }

  /** Calls a method as {@link #run} does, with each input under the name that its {@link Port} has. */
  public Outputs runNamed(String method, Map<String, ?> inputs) {
    Native.Value[] arguments = Values.encodeNamed(inputs);
    return get(execution -> takeOutputs(execution, Native.runNamed(execution, Native.encodeName(method), arguments)));
  }

  /**
   * Sets or clears the cancel flag, without waiting for a running call. While it is set, calls end with the status
   * CANCELLED before their next node, or while they prepare. If that leaves the state partly
   * updated, later calls are refused until it is reset or restored.
   */
  public void setCancelled(boolean cancelled) {
    handle.use(execution -> Native.setCancelled(execution, cancelled));
  }

  /**
   * Makes later calls write an output straight into the memory of {@code tensor}, which is kept alive and is best made
   * by {@link Port#allocate}. That output is then a view of the tensor, with the shape and strides of what was written.
   * Passing null removes the binding.
   */
  public void bindOutput(String method, int index, Tensor tensor) {
    Objects.requireNonNull(method, "method");
    if (tensor != null && tensor.memory.isReadOnly()) throw new IllegalArgumentException("the buffer is read-only");
    use(execution -> {
      Native.bindOutput(execution, Native.encodeName(method), index, tensor == null ? null : tensor.memory);
      bindings.removeIf(binding -> binding.index == index && binding.method.equals(method));
      if (tensor != null) bindings.add(new Binding(method, index, tensor));
    });
  }

  /** Prepares a method and allocates its memory now, so that its first call does not have to. */
  public void makeReady(String method) {
    use(execution -> Native.makeReady(execution, Native.encodeName(method)));
  }

  /** Gives the arena back to the system until the next call, as in onTrimMemory. State and outputs stay. */
  public void releaseArena() {
    use(Native::releaseArena);
  }

  /** Restarts the sequence that random operators draw from. A new execution has seed 0. */
  public void setSeed(long seed) {
    use(execution -> Native.setSeed(execution, seed));
  }

  /** Tells whether the last call left the range of f16, and was therefore repeated at full precision. */
  public boolean fellBack() {
    return get(Native::fellBack);
  }

  public void resetState() {
    use(Native::resetState);
  }

  /**
   * Returns a copy of the mutable buffers. Any execution of the same model can restore it, in this process or a later
   * one.
   */
  public byte[] snapshotState() {
    return get(Native::snapshotState);
  }

  /**
   * Restores a snapshot. One that is damaged or belongs to another model is refused, and the state then stays as it
   * was.
   */
  public void restoreState(byte[] snapshot) {
    Objects.requireNonNull(snapshot, "snapshot");
    use(execution -> Native.restoreState(execution, snapshot));
  }

  /** Closes the execution without waiting. A running call finishes, and its thread then frees the execution. */
  @Override
  public void close() {
    handle.close();
  }

  private Outputs takeOutputs(long execution, Native.Value[] results) {
    Object[] outputs = new Object[results.length];
    String[] names = new String[results.length];
    for (int i = 0; i < results.length; ++i) {
      boolean isTensor = Values.kindOf(results[i]) == Port.Kind.TENSOR;
      outputs[i] = isTensor ? takeTensor(execution, i, results[i]) : Values.decodeScalar(results[i]);
      names[i] = Native.nameOf(results[i]);
    }
    return new Outputs(outputs, names);
  }

  private Tensor takeTensor(long execution, int index, Native.Value result) {
    DType dtype = DType.ofCode(result.dtype);
    for (Binding binding : bindings) {
      if (binding.index == index && binding.address == result.address) {
        Tensor view = binding.tensor.viewAs(dtype, result.sizes, result.strides);
        if (view != null) return view;
      }
    }
    Tensor copy = Tensor.allocate(dtype, result.sizes);
    Native.copyOutput(execution, index, copy.memory);
    return copy;
  }

  private <T> T get(LongFunction<T> body) {
    return Progress.during(listener, () -> {
      synchronized (turn) {
        return handle.get(body);
      }
    });
  }

  private void use(LongConsumer body) {
    get(execution -> {
      body.accept(execution);
      return null;
    });
  }
}
