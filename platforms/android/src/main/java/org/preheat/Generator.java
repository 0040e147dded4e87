package org.preheat;

import java.io.File;
import java.util.List;
import java.util.Objects;
import java.util.function.LongConsumer;

/**
 * A language model with one conversation.
 *
 * <pre>{@code
 * try (Tokenizer tokenizer = Tokenizer.open(folder, cache);
 *     Generator generator = Generator.open(file, tokenizer, new Options().cacheDir(cache))) {
 *   for (Generation.Piece piece : generator.chat("Why is the sky blue?", new Settings())) show(piece.getText());
 * }
 * }</pre>
 *
 * <p>Calls from several threads take turns, except for {@link #cancel} and {@link #close}. Starting a generation ends
 * any that is under way. Only the part of a prompt that the model has not yet seen is computed.
 */
public final class Generator implements AutoCloseable {
  private final Handle handle;
  private Generation current;

  private Generator(long pointer, Object borrowed) {
    handle = new Handle("generator", pointer, TasksNative::destroyGenerator, borrowed);
  }

  /** Opens a model with {@link Options#lastPositionOnly}, and prepares it. */
  public static Generator open(File file, Tokenizer tokenizer, Options options) {
    try (Model model = Model.open(file, new Options(options).lastPositionOnly(true))) {
      return of(model, null, tokenizer);
    }
  }

  /** Shares an open model's weights. {@code encoder} is null, unless the model's encoder is a file of its own. */
  public static Generator of(Model model, Model encoder, Tokenizer tokenizer) {
    long pointer = tokenizer.handle.get(words -> model.get(decoder -> encoder == null
        ? TasksNative.createGenerator(decoder, 0, words)
        : encoder.get(own -> TasksNative.createGenerator(decoder, own, words))));
    return new Generator(pointer, new Object[] {model.borrowed, encoder == null ? null : encoder.borrowed});
  }

  /** Continues a text, in which special tokens count as such. A model with an encoder encodes it instead. */
  public Generation generate(String prompt, Settings settings) {
    return start(settings, generator -> TasksNative.startText(generator, TasksNative.utf8(prompt), settings));
  }

  public Generation generate(int[] ids, Settings settings) {
    Objects.requireNonNull(ids, "ids");
    return start(settings, generator -> TasksNative.startIds(generator, ids, settings));
  }

  /** Encodes a row-major tensor, such as Whisper's spectrogram, and generates from that. */
  public Generation generate(Tensor features, Settings settings) {
    return start(settings, generator -> TasksNative.startFeatures(
        generator, features.memory, features.dtype.code(), features.shape, features.strides, settings));
  }

  /** Replies to the messages and then to the user's text, if that is not null. Both join the messages. */
  public Generation chat(String text, Settings settings) {
    return start(settings, generator -> TasksNative.startChat(generator, Native.encodeName(text), settings));
  }

  /** Ends the generation that is under way, from any thread. The conversation stays usable. */
  public void cancel() {
    handle.use(TasksNative::cancel);
  }

  /** Returns how many tokens the model can hold, or 0 if its file does not say. */
  public synchronized int getContextTokens() {
    return handle.get(TasksNative::describe)[3];
  }

  public synchronized List<Message> getMessages() {
    return Message.decodeAll(handle.get(TasksNative::messages));
  }

  /** Replaces the messages, to give a system prompt, to edit or drop a turn, or to start again. */
  public synchronized void setMessages(List<Message> messages) {
    handle.use(generator -> TasksNative.setMessages(generator, Message.encodeAll(messages)));
  }

  /** Writes the messages and the filled part of the model's state to a file. */
  public synchronized void save(File file) {
    handle.use(generator -> TasksNative.save(generator, Native.encodeName(file.getPath())));
  }

  /** Goes on from a saved conversation. A damaged file, or one of another model, changes nothing. */
  public synchronized void restore(File file) {
    handle.use(generator -> TasksNative.restore(generator, Native.encodeName(file.getPath())));
  }

  @Override
  public void close() {
    handle.close();
  }

  private synchronized Generation start(Settings settings, LongConsumer starter) {
    Objects.requireNonNull(settings, "settings");
    handle.use(starter);
    if (current != null) current.isSuperseded = true;
    current = new Generation(this, handle.get(TasksNative::describe));
    return current;
  }

  synchronized Generation.Piece next(Generation generation) {
    if (generation.isSuperseded) return new Generation.Piece("", -1);
    return handle.get(generator -> {
      int[] token = new int[1];
      try {
        return new Generation.Piece(Native.decode(TasksNative.next(generator, token)), token[0]);
      } finally {
        generation.description = TasksNative.describe(generator);
      }
    });
  }
}
