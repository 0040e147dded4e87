package org.preheat;

/** A failure in the library. Its message names the file, the method, the node or input, and what was expected. */
public final class PreheatException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kind of failure. Later versions may add more kinds. */
  public enum Status {
    // These are in the order of preheat_status.
    /** An input or an option is at fault. The model and the execution stay usable. */
    INVALID_ARGUMENT,
    /** The file is damaged or foreign. */
    INVALID_MODEL,
    /** The file is sound, but asks for what this build or CPU lacks. */
    UNSUPPORTED,
    IO_ERROR,
    /** Memory ran out, or a buffer that the caller supplied is too small. */
    OUT_OF_MEMORY,
    INTERNAL_ERROR,
    CANCELLED;

    static Status ofCode(int code) {
      return values()[code - 1];
    }
  }

  private final Status status;

  PreheatException(Status status, String message) {
    super(message);
    this.status = status;
  }

  public Status getStatus() {
    return status;
  }
}
