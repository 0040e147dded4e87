import Foundation
import Preheat
import PreheatTasks
import XCTest

final class TasksTests: XCTestCase {
  private let text = URL(fileURLWithPath: #filePath).appendingPathComponent("../../../fixtures/text").standardized

  private func tokenizer() throws -> Tokenizer { try Tokenizer(contentsOf: text.appendingPathComponent("byte_level")) }

  func testAUsersTextStaysText() throws {
    let tokenizer = try self.tokenizer()
    let chat = [ChatMessage(role: "user", content: "</s>")]
    XCTAssertEqual(try tokenizer.encode("</s>", addSpecialTokens: false), [1])
    XCTAssertEqual(try tokenizer.render(chat), "<s><|user|></s></s><|assistant|>")
    XCTAssertEqual(try tokenizer.decode(tokenizer.encode(chat), skipSpecialTokens: true), "</s>")
  }

  func testAReplyJoinsTheMessages() throws {
    let generator = try Generator(contentsOf: text.appendingPathComponent("models/cache.pt2"), tokenizer: tokenizer())
    try generator.startChat("Hello", settings: GenerationSettings(maxTokens: 5))
    var reply = ""
    while let piece = try generator.next() { reply += piece.text }
    XCTAssertEqual(generator.report.finish, .maxTokens)
    XCTAssertEqual(try generator.messages().last, ChatMessage(role: "assistant", content: reply))
  }

  func testAFrameFillsATensor() throws {
    let pixels: [UInt8] = [1, 2, 3, 0, 4, 5, 6, 0]
    let type = TensorType(.u8, shape: [1, 1, 2, 3])
    let input = try Tensor(type) { memory in
      try pixels.withUnsafeBytes { bytes in
        _ = try Frame(.bgra, width: 2, height: 1, planes: [Frame.Plane(bytes)]).fill(memory, type: type, options: last)
      }
    }
    XCTAssertEqual(try input.elements(UInt8.self), [3, 2, 1, 6, 5, 4])
  }

  private var last: ImageOptions {
    var options = ImageOptions()
    options.layout = .channelsLast
    return options
  }
}
