import CPreheat
import Foundation
import Preheat

func checkTask(_ status: preheat_status) throws {
  guard status != PREHEAT_OK else { return }
  throw PreheatError(status: .init(status), message: String(cString: preheat_tasks_error_message()))
}

func decodeText(_ start: UnsafePointer<CChar>?, bytes: Int) -> String {
  String(decoding: UnsafeRawBufferPointer(start: start, count: bytes), as: UTF8.self)
}

/// A turn of a chat.
public struct ChatMessage: Equatable, Sendable {
  /// Such as "system", "user", "assistant" or "tool".
  public var role: String
  public var content: String?
  /// A JSON object with more fields, such as "tool_calls".
  public var fields: String?

  public init(role: String, content: String?, fields: String? = nil) {
    (self.role, self.content, self.fields) = (role, content, fields)
  }

  init(_ native: preheat_message) {
    role = String(cString: native.role)
    content = native.content.map { String(cString: $0) }
    fields = native.fields.map { String(cString: $0) }
  }

  func native(in memory: Temporaries) throws -> preheat_message {
    preheat_message(role: try memory.name(role), content: try memory.name(content), fields: try memory.name(fields))
  }
}

/// The tokenizer in a folder with tokenizer.json, as Hugging Face saves it. Threads may share it.
public final class Tokenizer: @unchecked Sendable {
  private let handle: OpaquePointer

  /// Prepares the tokenizer once into the cache directory, and maps it afterwards. With nil it prepares in memory.
  public init(contentsOf url: URL, cacheDirectory: URL? = nil) throws {
    var opened: OpaquePointer?
    try Temporaries.with { try checkTask(preheat_tokenizer_open($0.path(url), $0.path(cacheDirectory), &opened)) }
    handle = opened!
  }

  deinit { preheat_tokenizer_close(handle) }

  /// One more than the largest id.
  public var vocabularySize: Int { withUnsafeHandle { preheat_vocabulary_size($0) } }

  /// With `plainText`, what looks like a special token stays text. Use that for text from a user.
  public func encode(_ text: String, addSpecialTokens: Bool = true, plainText: Bool = false) throws -> [Int32] {
    let flags: Int32 = (addSpecialTokens ? 0 : PREHEAT_ADD_NO_TOKENS) | (plainText ? PREHEAT_PLAIN_TEXT : 0)
    var ids: UnsafePointer<Int32>?
    var count = 0
    try withUnsafeHandle { try checkTask(preheat_encode($0, text, text.utf8.count, flags, &ids, &count)) }
    return Array(UnsafeBufferPointer(start: ids, count: count))
  }

  public func decode(_ ids: [Int32], skipSpecialTokens: Bool = false) throws -> String {
    var text: UnsafePointer<CChar>?
    var bytes = 0
    try withUnsafeHandle { try checkTask(preheat_decode($0, ids, ids.count, skipSpecialTokens ? 1 : 0, &text, &bytes)) }
    return decodeText(text, bytes: bytes)
  }

  /// Puts messages through the model's chat template. `variables` is a JSON object for the template.
  public func render(_ messages: [ChatMessage], addGenerationPrompt: Bool = true, variables: String? = nil)
    throws -> String
  {
    var text: UnsafePointer<CChar>?
    var bytes = 0
    try withChat(messages, addGenerationPrompt, variables) { preheat_render_chat($0, $1, &text, &bytes) }
    return decodeText(text, bytes: bytes)
  }

  /// Renders and encodes a chat. Only the template's own text can become special tokens.
  public func encode(_ messages: [ChatMessage], addGenerationPrompt: Bool = true, variables: String? = nil)
    throws -> [Int32]
  {
    var ids: UnsafePointer<Int32>?
    var count = 0
    try withChat(messages, addGenerationPrompt, variables) { preheat_encode_chat($0, $1, &ids, &count) }
    return Array(UnsafeBufferPointer(start: ids, count: count))
  }

  /// Lends the `preheat_tokenizer`, for use with the C API.
  public func withUnsafeHandle<Result>(_ body: (OpaquePointer) throws -> Result) rethrows -> Result {
    try withExtendedLifetime(self) { try body(handle) }
  }

  private func withChat(
    _ messages: [ChatMessage], _ addPrompt: Bool, _ variables: String?,
    _ body: (OpaquePointer, UnsafePointer<preheat_chat>) -> preheat_status
  ) throws {
    try Temporaries.with { memory in
      let chat = preheat_chat(
        messages: memory.array(try messages.map { try $0.native(in: memory) }), message_count: messages.count,
        variables: try memory.name(variables), add_generation_prompt: addPrompt ? 1 : 0)
      try checkTask(withUnsafeHandle { body($0, memory.array([chat])) })
    }
  }
}
