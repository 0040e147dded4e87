package org.preheat;

import java.util.AbstractList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.RandomAccess;

/** The results of a call: each a {@link Tensor}, Long, Double, Boolean, String or null. */
public final class Outputs extends AbstractList<Object> implements RandomAccess {
  private final Object[] values;
  private final List<String> names;

  Outputs(Object[] values, String[] names) {
    this.values = values;
    this.names = Collections.unmodifiableList(Arrays.asList(names));
  }

  @Override
  public Object get(int index) {
    return values[index];
  }

  @Override
  public int size() {
    return values.length;
  }

  /**
   * Returns each output's place in the tuples, lists and dicts that the method returns, such as "1.boxes". A name may
   * be empty.
   */
  public List<String> getNames() {
    return names;
  }

  public Tensor getTensor(int index) {
    return get(index, Tensor.class);
  }

  public Tensor getTensor(String name) {
    int index = names.indexOf(name);
    if (index < 0) throw new IllegalArgumentException("no output is named '" + name + "': there are " + names);
    return getTensor(index);
  }

  public long getLong(int index) {
    return get(index, Long.class);
  }

  public double getDouble(int index) {
    return get(index, Double.class);
  }

  public boolean getBoolean(int index) {
    return get(index, Boolean.class);
  }

  public String getString(int index) {
    return get(index, String.class);
  }

  private <T> T get(int index, Class<T> type) {
    if (type.isInstance(values[index])) return type.cast(values[index]);
    throw new ClassCastException("output " + index + " is " + values[index] + ", not a " + type.getSimpleName());
  }
}
