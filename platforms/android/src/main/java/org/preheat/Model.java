package org.preheat;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleConsumer;
import java.util.function.LongFunction;

/**
 * A .pte or .ptl file, or a saved Plan.
 *
 * <pre>{@code
 * try (Model model = Model.open(file, new Options().cacheDir(cache)); Execution execution = model.newExecution()) {
 *   float[] scores = execution.forward(Tensor.of(pixels, 1, 3, 224, 224)).getTensor(0).toFloatArray();
 * }
 * }</pre>
 *
 * <p>Any number of threads may use a model at once. A null method name means "forward", or the only method. What the
 * library refuses throws {@link PreheatException}, and use after {@link #close} throws {@link IllegalStateException}.
 */
public final class Model implements AutoCloseable {
  private final Handle handle;
  final Object borrowed;
  private final DoubleConsumer listener;

  private Model(long pointer, Object borrowed, Options options) {
    this.borrowed = borrowed;
    listener = options.listener;
    handle = new Handle("model", pointer, Native::close, borrowed);
  }

  /** Returns the version of the native library. */
  public static String version() {
    return Native.decode(Native.version());
  }

  /**
   * Makes the whole process do without some instruction sets, such as "i8mm" or "dotprod". Call it before the first
   * model is opened and before {@link #cpuFeatures}, since either of them fixes the choice.
   */
  public static void disableCpuFeatures(String... names) {
    StringBuilder list = new StringBuilder();
    for (String name : names) list.append(list.length() == 0 ? "" : ",").append(name);
    Native.disableCpuFeatures(Native.encodeName(list.toString()));
  }

  /** Returns the names of the optional instruction sets that the process uses. */
  public static List<String> cpuFeatures() {
    String names = Native.decode(Native.cpuFeatures());
    return names.isEmpty() ? new ArrayList<>() : Arrays.asList(names.split(","));
  }

  public static Model open(File file) {
    return open(file, new Options());
  }

  /** Maps a file. If it is overwritten in place between calls, each later call gives the old answer or an error. */
  public static Model open(File file, Options options) {
    return new Model(Native.openPath(Native.encodeName(file.getPath()), options.settings), null, options);
  }

  public static Model open(int descriptor, long offset, long length) {
    return open(descriptor, offset, length, new Options());
  }

  /**
   * Maps part of a file, such as an asset in an APK. The caller may close the descriptor at once. A length of 0 means
   * the rest, and so does -1, which is AssetFileDescriptor.UNKNOWN_LENGTH.
   */
  public static Model open(int descriptor, long offset, long length, Options options) {
    Native.FileRange range = Native.FileRange.of(descriptor, offset, length);
    return new Model(Native.openDescriptor(descriptor, range.offset, range.length, options.settings), null, options);
  }

  public static Model open(ByteBuffer buffer) {
    return open(buffer, new Options());
  }

  /**
   * Reads a direct buffer from its position to its limit. It is kept alive, and must not change. With a cache and
   * no {@link Options#cacheKey}, each open hashes all of it.
   */
  public static Model open(ByteBuffer buffer, Options options) {
    if (!buffer.isDirect()) throw new IllegalArgumentException("the buffer must be direct");
    ByteBuffer contents = buffer.slice();
    return new Model(Native.openBuffer(contents, options.settings), contents, options);
  }

  public List<Method> getMethods() {
    List<Method> methods = new ArrayList<>();
    for (Native.Signature signature : get(Native::methods)) methods.add(new Method(signature));
    return methods;
  }

  public Method getMethod(String name) {
    return new Method(get(model -> Native.findMethod(model, Native.encodeName(name))));
  }

  /**
   * Returns the weights that {@link Options#replaceSlot} can replace, by name. A tied weight is listed under each of
   * its names.
   */
  public Map<String, Port> getSlots() {
    Map<String, Port> slots = new LinkedHashMap<>();
    for (Native.Value slot : get(Native::slots)) slots.put(Native.nameOf(slot), new Port(slot));
    return slots;
  }

  /** Returns the files that the author stored beside the model, such as labels, by name. */
  public Map<String, byte[]> getExtraFiles() {
    Map<String, byte[]> files = new LinkedHashMap<>();
    for (Native.Value file : get(Native::extraFiles)) files.put(Native.nameOf(file), file.text);
    return files;
  }

  /**
   * Prepares a method now, unless the cache has it, rather than at its first call. One that needs shapes takes those
   * that it was last prepared for or called with.
   */
  public PlanInfo prepare(String method) {
    return new PlanInfo(get(model -> Native.prepare(model, Native.encodeName(method))));
  }

  /** Prepares a method now for calls with inputs like these. {@link Port#tensor} can stand for a tensor. */
  public PlanInfo prepareFor(String method, Object... inputs) {
    Native.Value[] examples = Values.encodeAll(inputs);
    return new PlanInfo(get(model -> Native.prepareFor(model, Native.encodeName(method), examples)));
  }

  /** While set, all preparing for this model ends early with the status CANCELLED, and leaves nothing behind. */
  public void setPreparingCancelled(boolean cancelled) {
    handle.use(model -> Native.setPreparingCancelled(model, cancelled));
  }

  /**
   * Prepares every method, and writes a Plan that opens without the original files. A method
   * that needs shapes is saved for those that it has been prepared for or called with.
   */
  public void savePlan(File file) {
    get(model -> {
      Native.savePlan(model, Native.encodeName(file.getPath()));
      return null;
    });
  }

  public Execution newExecution() {
    return new Execution(get(Native::createExecution), borrowed, listener);
  }

  /** Closes the model. Its executions stay usable, and running calls finish. */
  @Override
  public void close() {
    handle.close();
  }

  <T> T get(LongFunction<T> body) {
    return Progress.during(listener, () -> handle.get(body));
  }
}
