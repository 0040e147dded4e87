package org.preheat;

import java.util.function.DoubleConsumer;
import java.util.function.Supplier;

/**
 * Passes the library's progress reports to a listener. Reports arrive on the calling thread, so the library holds no
 * reference that would keep the listener alive. No exception passes through the library.
 */
final class Progress {
  private static final ThreadLocal<Progress> CURRENT = new ThreadLocal<>();

  private final DoubleConsumer listener;
  private Throwable thrown;

  private Progress(DoubleConsumer listener) {
    this.listener = listener;
  }

  /** Runs a call into the library. {@code listener} may be null. */
  static <T> T during(DoubleConsumer listener, Supplier<T> call) {
    // A nested call could wait for ever for the locks that the reporting call holds.
    if (CURRENT.get() != null) throw new IllegalStateException("a progress listener may only cancel or close");
    if (listener == null) return call.get();
    Progress progress = new Progress(listener);
    CURRENT.set(progress);
    try {
      return call.get();
    } finally {
      CURRENT.remove();
      if (progress.thrown != null) Progress.<RuntimeException>rethrow(progress.thrown);
    }
  }

  static void report(double fraction) {
    Progress progress = CURRENT.get();
    if (progress == null || progress.thrown != null) return;
    try {
      progress.listener.accept(fraction);
    } catch (Throwable thrown) {
      progress.thrown = thrown;
    }
  }

  /** Rethrows any exception as it is, because Kotlin's lambdas may throw checked exceptions. */
  @SuppressWarnings("unchecked")
  private static <T extends Throwable> void rethrow(Throwable thrown) throws T {
    throw (T) thrown;
  }
}
