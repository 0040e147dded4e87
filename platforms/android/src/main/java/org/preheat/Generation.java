package org.preheat;

import java.util.Iterator;
import java.util.NoSuchElementException;

/** A generation that is under way or has finished. Each step of its iterator generates one token. */
public final class Generation implements Iterable<Generation.Piece> {
  /** Why a generation has ended. These are in the order of preheat_finish. */
  public enum Finish {
    UNFINISHED,
    STOP_TOKEN,
    STOP_STRING,
    MAX_TOKENS,
    CONTEXT_FULL,
    /** By {@link Generator#cancel}, by a failure, or by a later use of the generator. */
    INTERRUPTED
  }

  /** A token, and the text that it has made certain. */
  public static final class Piece {
    private final String text;
    private final int token;

    Piece(String text, int token) {
      this.text = text;
      this.token = token;
    }

    /** Returns whole characters, and none that may belong to a stop string, so it can be empty. */
    public String getText() {
      return text;
    }

    /** Returns -1 if the generation has finished without another token. */
    public int getToken() {
      return token;
    }
  }

  private final Generator generator;
  // The generator's lock guards these.
  int[] description;
  boolean isSuperseded;

  Generation(Generator generator, int[] description) {
    this.generator = generator;
    this.description = description;
  }

  @Override
  public Iterator<Piece> iterator() {
    return new Iterator<Piece>() {
      @Override
      public boolean hasNext() {
        return getFinish() == Finish.UNFINISHED;
      }

      @Override
      public Piece next() {
        if (!hasNext()) throw new NoSuchElementException();
        return generator.next(Generation.this);
      }
    };
  }

  /** Generates to the end, and returns the text that no iterator has given yet. */
  public String read() {
    StringBuilder text = new StringBuilder();
    for (Piece piece : this) text.append(piece.getText());
    return text.toString();
  }

  public Finish getFinish() {
    synchronized (generator) {
      Finish finish = Finish.values()[description[4]];
      return finish == Finish.UNFINISHED && isSuperseded ? Finish.INTERRUPTED : finish;
    }
  }

  public int getPromptTokens() {
    return field(0);
  }

  /** Returns how many of the prompt's tokens did not have to be computed. */
  public int getReusedTokens() {
    return field(1);
  }

  public int getGeneratedTokens() {
    return field(2);
  }

  private int field(int index) {
    synchronized (generator) {
      return description[index];
    }
  }
}
