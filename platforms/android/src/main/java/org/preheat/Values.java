package org.preheat;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Converts between the objects that calls take and give, and the library's values. */
final class Values {
  private static final Port.Kind[] KINDS = Port.Kind.values();

  private Values() {}

  static Port.Kind kindOf(Native.Value value) {
    return KINDS[value.kind];
  }

  /** Encodes a call's inputs. Java passes a lone null argument as a null array, which so means one None. */
  static Native.Value[] encodeAll(Object[] inputs) {
    if (inputs == null) return new Native.Value[] {encode(null)};
    Native.Value[] values = new Native.Value[inputs.length];
    for (int i = 0; i < inputs.length; ++i) values[i] = encode(inputs[i]);
    return values;
  }

  static Native.Value[] encodeNamed(Map<String, ?> inputs) {
    List<Native.Value> values = new ArrayList<>();
    for (Map.Entry<String, ?> input : inputs.entrySet()) {
      if (input.getValue() instanceof Port) throw new IllegalArgumentException("a Port has no elements to call with");
      Native.Value value = encode(input.getValue());
      value.name = Native.encodeName(Objects.requireNonNull(input.getKey(), "an input's name"));
      values.add(value);
    }
    return values.toArray(new Native.Value[0]);
  }

  static Native.Value encode(Object input) {
    if (input instanceof Port && ((Port) input).getKind() == Port.Kind.TENSOR) return ((Port) input).type;
    Native.Value value = new Native.Value();
    if (input instanceof Tensor) {
      Tensor tensor = (Tensor) input;
      value.kind = Port.Kind.TENSOR.ordinal();
      value.dtype = tensor.dtype.code();
      value.sizes = tensor.shape;
      value.strides = tensor.strides;
      value.buffer = tensor.memory;
    } else if (input instanceof Long || input instanceof Integer || input instanceof Short || input instanceof Byte) {
      value.kind = Port.Kind.INTEGER.ordinal();
      value.integer = ((Number) input).longValue();
    } else if (input instanceof Double || input instanceof Float) {
      value.kind = Port.Kind.REAL.ordinal();
      value.real = ((Number) input).doubleValue();
    } else if (input instanceof Boolean) {
      value.kind = Port.Kind.BOOLEAN.ordinal();
      value.integer = (Boolean) input ? 1 : 0;
    } else if (input instanceof String) {
      value.kind = Port.Kind.STRING.ordinal();
      value.text = ((String) input).getBytes(StandardCharsets.UTF_8);
    } else if (input != null) {
      throw new IllegalArgumentException(
          "an input is a Tensor, a number, a Boolean, a String or null, not a " + input.getClass().getSimpleName());
    }
    return value;
  }

  /** Decodes a number, a boolean or a string. Returns null for a tensor and for None. */
  static Object decodeScalar(Native.Value value) {
    switch (kindOf(value)) {
      case INTEGER:
        return value.integer;
      case REAL:
        return value.real;
      case BOOLEAN:
        return value.integer != 0;
      case STRING:
        return Native.decode(value.text);
      default:
        return null;
    }
  }
}
