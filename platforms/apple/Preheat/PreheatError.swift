import CPreheat
import Foundation

/// A failure. Its message names the file, the method, the node or input, and what was expected.
public struct PreheatError: LocalizedError, CustomStringConvertible {
  /// The kind of failure. Later versions may add more kinds.
  public struct Status: Hashable, Sendable {
    let code: UInt32

    package init(_ status: preheat_status) { code = status.rawValue }

    /// An input or an option is at fault. The model and the execution stay usable.
    public static let invalidArgument = Status(PREHEAT_INVALID_ARGUMENT)
    /// The file is damaged or foreign.
    public static let invalidModel = Status(PREHEAT_INVALID_MODEL)
    /// The file is sound, but asks for what this build or CPU lacks.
    public static let unsupported = Status(PREHEAT_UNSUPPORTED)
    public static let ioError = Status(PREHEAT_IO_ERROR)
    public static let outOfMemory = Status(PREHEAT_OUT_OF_MEMORY)
    public static let internalError = Status(PREHEAT_INTERNAL_ERROR)
    public static let cancelled = Status(PREHEAT_CANCELLED)
  }

  public let status: Status
  public let message: String

  package init(status: Status, message: String) { (self.status, self.message) = (status, message) }

  public var description: String { message }
  public var errorDescription: String? { message }
}

func check(_ status: preheat_status) throws {
  guard status != PREHEAT_OK else { return }
  throw PreheatError(status: .init(status), message: String(cString: preheat_error_message()))
}

func badArgument(_ message: String) -> PreheatError { PreheatError(status: .invalidArgument, message: message) }
