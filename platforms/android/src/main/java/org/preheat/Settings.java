package org.preheat;

/**
 * How to generate. Each call changes these settings and returns them. What is not set is as in the model's
 * generation_config.json, or else greedy.
 */
public final class Settings {
  // The JNI library reads these fields by name. A negative number keeps the default.
  private double maxTokens = -1;
  private double repetitionPenalty = -1;
  private double temperature = -1;
  private double topK = -1;
  private double topP = -1;
  private double minP = -1;
  private long seed;
  private byte[][] stopStrings = {};
  private boolean ignoreStopTokens;
  private boolean showSpecialTokens;
  private byte[] variables;
  private byte[] decoderPrompt;

  /** Sets the most tokens to generate. 0 only reads the prompt, for a later one that starts with it. */
  public Settings maxTokens(int count) {
    maxTokens = checked(count);
    return this;
  }

  /** Above 1, it makes the tokens of the prompt and of the reply less likely. */
  public Settings repetitionPenalty(double penalty) {
    repetitionPenalty = checked(penalty);
    return this;
  }

  /** 0 always picks the likeliest token. */
  public Settings temperature(double temperature) {
    this.temperature = checked(temperature);
    return this;
  }

  /** Keeps this many of the likeliest tokens. 0 keeps all. */
  public Settings topK(int count) {
    topK = checked(count);
    return this;
  }

  /** Keeps the likeliest tokens whose probabilities add up to this. */
  public Settings topP(double probability) {
    topP = checked(probability);
    return this;
  }

  /** Drops the tokens that are less likely than this part of the likeliest. */
  public Settings minP(double part) {
    minP = checked(part);
    return this;
  }

  /** The same seed gives the same tokens. The default is 0. */
  public Settings seed(long seed) {
    this.seed = seed;
    return this;
  }

  /** The text ends before the first of these. */
  public Settings stop(String... texts) {
    stopStrings = new byte[texts.length][];
    for (int i = 0; i < texts.length; ++i) stopStrings[i] = Native.encodeName(texts[i]);
    return this;
  }

  /** Goes on past the model's end of text. */
  public Settings ignoreStopTokens(boolean ignore) {
    ignoreStopTokens = ignore;
    return this;
  }

  /** Keeps special tokens in the text, except for the one that stops it. */
  public Settings showSpecialTokens(boolean show) {
    showSpecialTokens = show;
    return this;
  }

  /** Gives the chat template a JSON object, such as {"enable_thinking": false}. */
  public Settings variables(String json) {
    variables = Native.encodeName(json);
    return this;
  }

  /** For a model with an encoder: sets the tokens that the decoder starts with, as text. */
  public Settings decoderPrompt(String text) {
    decoderPrompt = Native.encodeName(text);
    return this;
  }

  private static double checked(double number) {
    if (!(number >= 0)) throw new IllegalArgumentException("a setting must be 0 or more, not " + number);
    return number;
  }
}
