package org.preheat;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * The interface to the second JNI library, which wraps tasks.h. Text crosses as UTF-8 bytes, and a list of messages as
 * the role, the content and the fields of each in turn.
 */
final class TasksNative {
  static {
    System.loadLibrary("preheat_jni");
    System.loadLibrary("preheat_tasks_jni");
  }

  private TasksNative() {}

  static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static native long openTokenizer(byte[] path, byte[] cacheDir);

  static native void closeTokenizer(long tokenizer);

  static native int vocabularySize(long tokenizer);

  static native int[] encode(long tokenizer, byte[] text, int flags);

  static native byte[] decode(long tokenizer, int[] ids, boolean skipSpecialTokens);

  /** Returns an int[] if it {@code encodes}, and otherwise a byte[]. */
  static native Object applyTemplate(
      long tokenizer, byte[][] messages, byte[] variables, boolean addGenerationPrompt, boolean encodes);

  static native long createGenerator(long model, long encoder, long tokenizer);

  static native void destroyGenerator(long generator);

  static native void startText(long generator, byte[] text, Settings settings);

  static native void startIds(long generator, int[] ids, Settings settings);

  static native void startChat(long generator, byte[] text, Settings settings);

  static native void startFeatures(
      long generator, ByteBuffer memory, int dtype, long[] shape, long[] strides, Settings settings);

  static native byte[] next(long generator, int[] token);

  static native void cancel(long generator);

  /** Returns the fields of preheat_generation, in order. */
  static native int[] describe(long generator);

  static native byte[][] messages(long generator);

  static native void setMessages(long generator, byte[][] messages);

  static native void save(long generator, byte[] path);

  static native void restore(long generator, byte[] path);

  /** Frame and ImageOptions say what their arrays hold. */
  static native void fillImage(int[] frame, ByteBuffer[] planes, int[] choices, float[] numbers, ByteBuffer memory,
      int dtype, long[] shape, long[] strides, float[] transform);

  static native void boxToFrame(float[] transform, float[] box);
}
