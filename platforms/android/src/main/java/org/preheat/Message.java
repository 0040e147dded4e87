package org.preheat;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** A turn of a chat. */
public final class Message {
  private final String role;
  private final String content;
  private final String fields;

  /** The role is one such as "system", "user", "assistant" or "tool". */
  public Message(String role, String content) {
    this(role, content, null);
  }

  /** {@code fields} is null, or a JSON object with more fields, such as "tool_calls". The content may be null too. */
  public Message(String role, String content, String fields) {
    this.role = Objects.requireNonNull(role, "role");
    this.content = content;
    this.fields = fields;
  }

  public String getRole() {
    return role;
  }

  public String getContent() {
    return content;
  }

  public String getFields() {
    return fields;
  }

  static byte[][] encodeAll(List<Message> messages) {
    List<byte[]> texts = new ArrayList<>();
    for (Message one : messages) {
      for (String text : new String[] {one.role, one.content, one.fields}) texts.add(Native.encodeName(text));
    }
    return texts.toArray(new byte[0][]);
  }

  static List<Message> decodeAll(byte[][] texts) {
    List<Message> messages = new ArrayList<>();
    for (int i = 0; i < texts.length; i += 3) {
      messages.add(new Message(Native.decode(texts[i]), Native.decode(texts[i + 1]), Native.decode(texts[i + 2])));
    }
    return messages;
  }
}
