package org.preheat;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.Collections;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * Owns a native object. It is destroyed once it is closed and no call is using it, so any thread may close it at any
 * time. A handle that is never closed is destroyed when the next handle is created after its collection, because
 * java.lang.ref.Cleaner would need Android 13.
 */
final class Handle {
  private static final ReferenceQueue<Handle> COLLECTED = new ReferenceQueue<>();
  private static final Set<Remains> LIVE = Collections.newSetFromMap(new ConcurrentHashMap<>());

  private static final class Remains extends PhantomReference<Handle> {
    final long pointer;
    final LongConsumer destroyer;
    Object borrowed;

    Remains(Handle handle, long pointer, LongConsumer destroyer, Object borrowed) {
      super(handle, COLLECTED);
      this.pointer = pointer;
      this.destroyer = destroyer;
      this.borrowed = borrowed;
    }

    void destroy() {
      if (!LIVE.remove(this)) return;
      destroyer.accept(pointer);
      borrowed = null;
    }
  }

  private final String name;
  private final Remains remains;
  private int users;
  private boolean closed;

  /** {@code borrowed} holds the buffers that the native object points into. It is kept until that is destroyed. */
  Handle(String name, long pointer, LongConsumer destroyer, Object borrowed) {
    this.name = name;
    remains = new Remains(this, pointer, destroyer, borrowed);
    LIVE.add(remains);
    for (Reference<?> dead; (dead = COLLECTED.poll()) != null; ) ((Remains) dead).destroy();
  }

  /** Calls {@code body} with the pointer, which stays valid until it returns. */
  <T> T get(LongFunction<T> body) {
    synchronized (this) {
      if (closed) throw new IllegalStateException("the " + name + " is closed");
      ++users;
    }
    try {
      return body.apply(remains.pointer);
    } finally {
      leave();
    }
  }

  void use(LongConsumer body) {
    get(pointer -> {
      body.accept(pointer);
      return null;
    });
  }

  void close() {
    synchronized (this) {
      closed = true;
      ++users;
    }
    leave();
  }

  private void leave() {
    synchronized (this) {
      if (--users > 0 || !closed) return;
    }
    remains.destroy();
  }
}
