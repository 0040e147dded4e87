import CPreheat
import Foundation
import Preheat

/// How to generate. What is nil is as in the model's generation_config.json, or else greedy.
public struct GenerationSettings: Sendable {
  /// 0 only reads the prompt, for a later one that starts with it.
  public var maxTokens: Int?
  public var repetitionPenalty: Double?
  /// 0 always picks the likeliest token.
  public var temperature: Double?
  public var topK: Int?
  public var topP: Double?
  public var minP: Double?
  public var seed: UInt64 = 0
  /// The text ends before the first of these.
  public var stopStrings: [String] = []
  public var ignoreStopTokens = false
  public var showSpecialTokens = false
  /// A JSON object for the chat template, such as {"enable_thinking": false}.
  public var variables: String?
  /// For a model with an encoder: the tokens that the decoder starts with, as text.
  public var decoderPrompt: String?

  public init(maxTokens: Int? = nil, temperature: Double? = nil) {
    (self.maxTokens, self.temperature) = (maxTokens, temperature)
  }

  func native(for generator: OpaquePointer, in memory: Temporaries) throws -> UnsafePointer<preheat_settings> {
    var settings = preheat_settings()
    try checkTask(preheat_default_settings(generator, &settings, MemoryLayout<preheat_settings>.size))
    if let maxTokens { settings.max_tokens = Int64(maxTokens) }
    if let repetitionPenalty { settings.repetition_penalty = repetitionPenalty }
    if let temperature { settings.temperature = temperature }
    if let topK { settings.top_k = Int64(topK) }
    if let topP { settings.top_p = topP }
    if let minP { settings.min_p = minP }
    settings.seed = seed
    settings.stop_strings = memory.array(try stopStrings.map(memory.name))
    settings.stop_string_count = stopStrings.count
    settings.ignore_stop_tokens = ignoreStopTokens ? 1 : 0
    settings.show_special_tokens = showSpecialTokens ? 1 : 0
    settings.variables = try memory.name(variables)
    settings.decoder_prompt = try memory.name(decoderPrompt)
    return memory.array([settings])
  }
}

/// A language model with one conversation.
///
///     let generator = try Generator(contentsOf: url, tokenizer: tokenizer, options: Options(cacheDirectory: cache))
///     try generator.startChat("Why is the sky blue?")
///     while let piece = try generator.next() { show(piece.text) }
///
/// Calls from several threads take turns, except for `cancel`. Starting a generation ends any that is under way.
public final class Generator: @unchecked Sendable {
  /// Why a generation has ended.
  public enum Finish: UInt32, Sendable { case unfinished, stopToken, stopString, maxTokens, contextFull, interrupted }

  /// A token, and the whole characters that it has made certain. The last piece may have no token.
  public struct Piece: Sendable {
    public let text: String
    public let token: Int32?
  }

  /// The latest generation.
  public struct Report: Sendable {
    public let promptTokens: Int
    /// How many of the prompt's tokens did not have to be computed.
    public let reusedTokens: Int
    public let generatedTokens: Int
    /// How many tokens the model can hold, or 0 if its file does not say.
    public let contextTokens: Int
    public let finish: Finish
  }

  private let handle: OpaquePointer
  private let lock = NSLock()
  // These are kept alive because the library holds pointers to what they own.
  private let model: Model
  private let encoder: Model?

  /// Opens a model with `lastPositionOnly`, and prepares it.
  public convenience init(contentsOf url: URL, tokenizer: Tokenizer, options: Options = Options()) throws {
    var options = options
    options.lastPositionOnly = true
    try self.init(Model(contentsOf: url, options: options), tokenizer: tokenizer)
  }

  /// Shares an open model's weights. `encoder` is for a model whose encoder is a file of its own.
  public init(_ model: Model, tokenizer: Tokenizer, encoder: Model? = nil) throws {
    var created: OpaquePointer?
    let decoding = model.withUnsafeHandle { $0 }
    let encoding: OpaquePointer? = encoder?.withUnsafeHandle { $0 }
    try tokenizer.withUnsafeHandle { try checkTask(preheat_generator_create(decoding, encoding, $0, &created)) }
    handle = created!
    self.model = model
    self.encoder = encoder
  }

  deinit { preheat_generator_destroy(handle) }

  /// Continues a text, in which special tokens count as such. A model with an encoder encodes it instead.
  public func start(_ prompt: String, settings: GenerationSettings = GenerationSettings()) throws {
    try call { try checkTask(preheat_start_text($0, prompt, prompt.utf8.count, settings.native(for: $0, in: $1))) }
  }

  public func start(ids: [Int32], settings: GenerationSettings = GenerationSettings()) throws {
    try call { try checkTask(preheat_start_ids($0, ids, ids.count, settings.native(for: $0, in: $1))) }
  }

  /// Encodes a row-major tensor, such as Whisper's spectrogram, and generates from that.
  public func start(features: Tensor, settings: GenerationSettings = GenerationSettings()) throws {
    try call { generator, memory in
      let value = memory.array([try memory.value(features)])
      try checkTask(preheat_start_features(generator, value, settings.native(for: generator, in: memory)))
    }
  }

  /// Replies to the messages and then to the user's text, if that is not nil. Both join the messages.
  public func startChat(_ text: String?, settings: GenerationSettings = GenerationSettings()) throws {
    try call { try checkTask(preheat_start_chat($0, $1.name(text), settings.native(for: $0, in: $1))) }
  }

  /// Generates one token. It gives nil once the last piece has been given.
  public func next() throws -> Piece? {
    try call { (generator: OpaquePointer, _: Temporaries) throws -> Piece? in
      guard preheat_describe_generation(generator).finish == PREHEAT_UNFINISHED else { return nil }
      var piece = preheat_piece()
      try checkTask(preheat_next(generator, &piece))
      return Piece(text: decodeText(piece.text, bytes: piece.bytes), token: piece.token >= 0 ? piece.token : nil)
    }
  }

  /// Ends the generation that is under way, from any thread. The conversation stays usable.
  public func cancel() { withExtendedLifetime(self) { preheat_cancel_generation(handle) } }

  public var report: Report {
    let native = call { generator, _ in preheat_describe_generation(generator) }
    return Report(
      promptTokens: native.prompt_tokens, reusedTokens: native.reused_tokens, generatedTokens: native.generated_tokens,
      contextTokens: native.context_tokens, finish: Finish(rawValue: native.finish.rawValue) ?? .interrupted)
  }

  public func messages() throws -> [ChatMessage] {
    try call { (generator: OpaquePointer, _: Temporaries) throws -> [ChatMessage] in
      var items: UnsafePointer<preheat_message>?
      var count = 0
      try checkTask(preheat_messages(generator, &items, &count))
      return UnsafeBufferPointer(start: items, count: count).map { ChatMessage($0) }
    }
  }

  /// Replaces the messages, to give a system prompt, to edit or drop a turn, or to start again.
  public func setMessages(_ messages: [ChatMessage]) throws {
    try call { generator, memory in
      let items = memory.array(try messages.map { try $0.native(in: memory) })
      try checkTask(preheat_set_messages(generator, items, messages.count))
    }
  }

  /// Writes the messages and the filled part of the model's state to a file.
  public func save(to url: URL) throws { try call { try checkTask(preheat_save_conversation($0, $1.path(url))) } }

  /// Goes on from a saved conversation. A damaged file, or one of another model, changes nothing.
  public func restore(from url: URL) throws {
    try call { try checkTask(preheat_restore_conversation($0, $1.path(url))) }
  }

  private func call<Result>(_ body: (OpaquePointer, Temporaries) throws -> Result) rethrows -> Result {
    lock.lock()
    defer { lock.unlock() }
    return try Temporaries.with { try body(handle, $0) }
  }
}
