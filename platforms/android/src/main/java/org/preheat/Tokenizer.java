package org.preheat;

import java.io.File;
import java.util.List;
import java.util.Objects;

/** The tokenizer in a folder with tokenizer.json, as Hugging Face saves it. Threads may share it. */
public final class Tokenizer implements AutoCloseable {
  /** A flag of {@link #encode}, which leaves out the tokens that go around a text, such as [CLS] and [SEP]. */
  public static final int ADD_NO_TOKENS = 1;
  /** A flag of {@link #encode}, with which what looks like a special token stays text. Use it for a user's text. */
  public static final int PLAIN_TEXT = 2;

  final Handle handle;

  private Tokenizer(long pointer) {
    handle = new Handle("tokenizer", pointer, TasksNative::closeTokenizer, null);
  }

  /** Prepares the tokenizer once into the cache folder, and maps it afterwards. With null it prepares in memory. */
  public static Tokenizer open(File folder, File cacheDir) {
    byte[] cache = cacheDir == null ? null : Native.encodeName(cacheDir.getPath());
    return new Tokenizer(TasksNative.openTokenizer(Native.encodeName(folder.getPath()), cache));
  }

  /** Returns one more than the largest id. */
  public int getVocabularySize() {
    return handle.get(TasksNative::vocabularySize);
  }

  public int[] encode(String text) {
    return encode(text, 0);
  }

  public int[] encode(String text, int flags) {
    return handle.get(tokenizer -> TasksNative.encode(tokenizer, TasksNative.utf8(text), flags));
  }

  public String decode(int[] ids, boolean skipSpecialTokens) {
    Objects.requireNonNull(ids, "ids");
    return Native.decode(handle.get(tokenizer -> TasksNative.decode(tokenizer, ids, skipSpecialTokens)));
  }

  /** Puts messages through the model's chat template. {@code variables} is null, or a JSON object for the template. */
  public String renderChat(List<Message> messages, boolean addGenerationPrompt, String variables) {
    return Native.decode((byte[]) applyTemplate(messages, addGenerationPrompt, variables, false));
  }

  /** Renders and encodes a chat. Only the template's own text can become special tokens. */
  public int[] encodeChat(List<Message> messages, boolean addGenerationPrompt, String variables) {
    return (int[]) applyTemplate(messages, addGenerationPrompt, variables, true);
  }

  /** Closes the tokenizer. Its generators stay usable. */
  @Override
  public void close() {
    handle.close();
  }

  private Object applyTemplate(List<Message> messages, boolean addPrompt, String variables, boolean encodes) {
    byte[][] texts = Message.encodeAll(messages);
    return handle.get(
        tokenizer -> TasksNative.applyTemplate(tokenizer, texts, Native.encodeName(variables), addPrompt, encodes));
  }
}
