package org.preheat;

import java.io.File;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.DoubleConsumer;

/** How to open a model. Each call changes these options and returns them. A model takes a copy. */
public final class Options {
  final Native.Settings settings;
  DoubleConsumer listener;

  public Options() {
    settings = new Native.Settings();
  }

  Options(Options other) {
    settings = other.settings.copy();
    listener = other.listener;
  }

  /**
   * Sets how many threads each execution uses, the caller's included. The default, 0, picks a count from the fast cores
   * that the app may use.
   */
  public Options threads(int count) {
    settings.threads = count;
    return this;
  }

  /**
   * Sets the folder that keeps Plans between starts, so that only the first start prepares. Without one, every start
   * does.
   */
  public Options cacheDir(File folder) {
    settings.cacheDir = folder == null ? null : Native.encodeName(folder.getPath());
    return this;
  }

  /**
   * Sets the cache size beyond which storing a Plan evicts the least recently used ones. The default, 0, means 4 GiB.
   */
  public Options cacheLimitBytes(long bytes) {
    if (bytes < 0) throw new IllegalArgumentException("the cache's limit is negative");
    settings.cacheLimitBytes = bytes;
    return this;
  }

  /** Sets the most bytes that a method's arena may take, which runs layers by tiles. The default, 0, means no limit. */
  public Options arenaLimitBytes(long bytes) {
    if (bytes < 0) throw new IllegalArgumentException("the arena's limit is negative");
    settings.arenaLimitBytes = bytes;
    return this;
  }

  /**
   * Sets a key that identifies the contents of a buffer and of replaced slots, so that the cache need not hash them.
   * Change the key whenever they change.
   */
  public Options cacheKey(String key) {
    settings.cacheKey = Native.encodeName(key);
    return this;
  }

  /**
   * Checks all of a Plan's weights while opening, by reading them. Otherwise each part is checked before its first use.
   * A damaged Plan is rebuilt if it was cached, and refused if it was saved.
   */
  public Options checkWeights(boolean check) {
    settings.checkWeights = check;
    return this;
  }

  /** Sets how many sets of input shapes a .ptl stays prepared for. The default, 0, means 8. */
  public Options maxShapes(int count) {
    settings.maxShapes = count;
    return this;
  }

  /** How the matmuls and convs of an f32 model compute. Inputs and outputs stay f32. */
  public enum Precision {
    /** Computes in f32, which is the default. */
    FULL,
    /** Computes in bf16 or f16, if the CPU has such arithmetic. */
    HALF,
    /** Uses 8-bit weights, and rounds activations to 8 bits while running. */
    INT8_WEIGHTS,
    /** Chooses for each layer, so that the samples keep the ratio that {@link Options#minDb} sets. */
    AUTO
  }

  /** Sets the precision, with which an app can trade accuracy for speed. */
  public Options precision(Precision precision) {
    settings.precision = precision.ordinal();
    return this;
  }

  /** Sets the budget of {@link Precision#AUTO}: the least signal-to-noise ratio of each float output, in decibels. */
  public Options minDb(double decibels) {
    settings.minDb = decibels;
    return this;
  }

  /**
   * Adds a typical call, on which {@link Precision#AUTO} measures its noise. A null method means the default one. The
   * inputs are copied when a model is opened.
   */
  public Options addSample(String method, Object... inputs) {
    Native.Sample sample = new Native.Sample();
    sample.method = Native.encodeName(method);
    sample.inputs = Values.encodeAll(inputs);
    settings.samples = append(settings.samples, sample);
    return this;
  }

  /** Has a language model compute only the last token's logits. {@link Generator#open} sets it by itself. */
  public Options lastPositionOnly(boolean only) {
    settings.lastPositionOnly = only;
    return this;
  }

  /** Times the candidate kernels while preparing, which takes seconds. */
  public Options tune(boolean tune) {
    settings.tune = tune;
    return this;
  }

  /**
   * Sets a listener that the preparing thread calls now and then with the fraction done, and finally with 1. The
   * listener may use this API only to cancel or close. An exception that it throws is rethrown by that thread's call
   * once the call has ended.
   */
  public Options onProgress(DoubleConsumer listener) {
    this.listener = listener;
    settings.reportsProgress = listener != null;
    return this;
  }

  /** Replaces one of {@link Model#getSlots}. The tensor is copied when a model is opened. */
  public Options replaceSlot(String name, Tensor tensor) {
    Native.Value slot = Values.encode(Objects.requireNonNull(tensor, "tensor"));
    slot.name = Native.encodeName(Objects.requireNonNull(name, "name"));
    settings.slots = append(settings.slots, slot);
    return this;
  }

  /** Adds a .safetensors file, each of whose tensors replaces the slot of its name. */
  public Options addSlotFile(File file) {
    settings.slotPaths = append(settings.slotPaths, Native.encodeName(file.getPath()));
    return this;
  }

  /**
   * Adds a .safetensors file that is part of another file, such as an asset in an APK. The descriptor must stay open
   * until the model has been opened. A length of 0 or -1 means the rest of the file.
   */
  public Options addSlotFile(int descriptor, long offset, long length) {
    settings.slotRanges = append(settings.slotRanges, Native.FileRange.of(descriptor, offset, length));
    return this;
  }

  /**
   * Adds a .ptd file that is part of another file, such as an asset in an APK. The descriptor must stay open until the
   * model has been opened. A length of 0 or -1 means the rest of the file.
   */
  public Options addDataFile(int descriptor, long offset, long length) {
    settings.dataRanges = append(settings.dataRanges, Native.FileRange.of(descriptor, offset, length));
    return this;
  }

  /** Adds a .ptd file. */
  public Options addDataFile(File file) {
    settings.dataPaths = append(settings.dataPaths, Native.encodeName(file.getPath()));
    return this;
  }

  /** Lowers the file's bound for one axis of a dynamic input, or supplies one where the file has none. */
  public Options addBound(String method, int input, int axis, long size) {
    Native.Bound bound = new Native.Bound();
    bound.method = Native.encodeName(method);
    bound.input = input;
    bound.axis = axis;
    bound.size = size;
    settings.bounds = append(settings.bounds, bound);
    return this;
  }

  private static <T> T[] append(T[] items, T item) {
    T[] longer = Arrays.copyOf(items, items.length + 1);
    longer[items.length] = item;
    return longer;
  }
}
