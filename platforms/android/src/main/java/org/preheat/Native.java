package org.preheat;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * The whole interface between Java and the JNI library. Text crosses as UTF-8 bytes, because JNI's own strings use a
 * modified encoding in which a path with an emoji names another file and a message may abort the process.
 */
final class Native {
  static {
    System.loadLibrary("preheat_jni");
  }

  /** Mirrors preheat_value, with its name if it has one. */
  static final class Value {
    byte[] name;
    int kind;
    int dtype;
    boolean dynamic;
    long[] sizes;
    long[] strides;
    /** The memory of an input tensor. */
    ByteBuffer buffer;
    /** The address of an output tensor. It is only compared, never dereferenced. */
    long address;
    byte[] text;
    long integer;
    double real;
  }

  /** Mirrors preheat_method. */
  static final class Signature {
    byte[] name;
    Value[] inputs;
    Value[] outputs;
    boolean needsShapes;
  }

  /** Mirrors preheat_plan_info, with the method that it describes. */
  static final class Plan {
    Signature types;
    long arenaBytes;
    long arenaLowerBoundBytes;
    long stateBytes;
    long planBytes;
    int cache;
    byte[] cacheNote;
    double measuredDb;
    double predictedGain;
  }

  /** Mirrors preheat_bound. */
  static final class Bound {
    byte[] method;
    int input;
    int axis;
    long size;
  }

  /** Mirrors preheat_sample. */
  static final class Sample {
    byte[] method;
    Value[] inputs;
  }

  /** Mirrors preheat_file_range. */
  static final class FileRange {
    int descriptor;
    long offset;
    long length;

    /** A length of -1, which is AssetFileDescriptor.UNKNOWN_LENGTH, means the rest of the file, as 0 does. */
    static FileRange of(int descriptor, long offset, long length) {
      if (offset < 0 || length < -1) throw new IllegalArgumentException("the offset or the length is negative");
      FileRange range = new FileRange();
      range.descriptor = descriptor;
      range.offset = offset;
      range.length = Math.max(length, 0);
      return range;
    }
  }

  /** Mirrors preheat_options. */
  static final class Settings implements Cloneable {
    int threads;
    byte[] cacheDir;
    long cacheLimitBytes;
    long arenaLimitBytes;
    byte[][] dataPaths = {};
    Bound[] bounds = {};
    boolean reportsProgress;
    byte[] cacheKey;
    boolean checkWeights;
    int maxShapes;
    int precision;
    boolean tune;
    boolean lastPositionOnly;
    Value[] slots = {};
    byte[][] slotPaths = {};
    FileRange[] dataRanges = {};
    FileRange[] slotRanges = {};
    double minDb;
    Sample[] samples = {};

    Settings copy() {
      try {
        return (Settings) clone();
      } catch (CloneNotSupportedException impossible) {
        throw new AssertionError(impossible);
      }
    }
  }

  private Native() {}

  /** Encodes a name that C will read up to its first zero byte. Null stays null. */
  static byte[] encodeName(String name) {
    if (name == null) return null;
    if (name.indexOf('\0') >= 0) throw new IllegalArgumentException("a name or path may not hold a zero character");
    return name.getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] text) {
    return text == null ? null : new String(text, StandardCharsets.UTF_8);
  }

  static String nameOf(Value value) {
    return value.name == null ? "" : decode(value.name);
  }

  /** The JNI library calls this to create the exception for a failure. */
  static Throwable failure(int status, byte[] message) {
    return new PreheatException(PreheatException.Status.ofCode(status), decode(message));
  }

  /** The JNI library calls this to report progress, on the thread that is preparing. */
  static void progress(double fraction) {
    Progress.report(fraction);
  }

  static native byte[] version();

  static native void disableCpuFeatures(byte[] names);

  static native byte[] cpuFeatures();

  static native long address(ByteBuffer buffer);

  static native long openPath(byte[] path, Settings settings);

  static native long openDescriptor(int descriptor, long offset, long length, Settings settings);

  static native long openBuffer(ByteBuffer buffer, Settings settings);

  static native void close(long model);

  static native Signature[] methods(long model);

  static native Signature findMethod(long model, byte[] name);

  static native Value[] slots(long model);

  static native Value[] extraFiles(long model);

  static native Plan prepare(long model, byte[] method);

  static native Plan prepareFor(long model, byte[] method, Value[] inputs);

  static native void setPreparingCancelled(long model, boolean cancelled);

  static native void savePlan(long model, byte[] path);

  static native long createExecution(long model);

  static native void destroyExecution(long execution);

  static native void makeReady(long execution, byte[] method);

  static native void releaseArena(long execution);

  /** Calls a method and returns its outputs, which lie in the arena or in a bound buffer. */
  static native Value[] run(long execution, byte[] method, Value[] inputs);

  static native Value[] runNamed(long execution, byte[] method, Value[] inputs);

  static native void setCancelled(long execution, boolean cancelled);

  static native void copyOutput(long execution, int index, ByteBuffer destination);

  static native void bindOutput(long execution, byte[] method, int index, ByteBuffer buffer);

  static native void setSeed(long execution, long seed);

  static native boolean fellBack(long execution);

  static native void resetState(long execution);

  static native byte[] snapshotState(long execution);

  static native void restoreState(long execution, byte[] snapshot);
}
