import CPreheat
import Foundation

/// An arena, a state and threads, for calling any of a model's methods. Calls from several threads take turns; make an
/// execution for each to run them at once.
public final class Execution: @unchecked Sendable {
  public let model: Model
  private let handle: OpaquePointer
  private let turn = NSLock()

  public init(_ model: Model) throws {
    var created: OpaquePointer?
    try model.withUnsafeHandle { try check(preheat_execution_create($0, &created)) }
    self.model = model
    handle = created!
  }

  deinit { preheat_execution_destroy(handle) }

  /// Calls a method, and blocks until it ends. Each output tensor is a new copy.
  @discardableResult
  public func run(_ inputs: Input..., method: String? = nil) throws -> Outputs {
    try run(inputs: inputs, method: method)
  }

  @discardableResult
  public func run(inputs: [Input], method: String? = nil) throws -> Outputs {
    try withUnsafeHandle { execution in
      try Temporaries.with { try check(preheat_run(execution, $0.name(method), inputs.map($0.value), inputs.count)) }
      return try copyOutputs()
    }
  }

  /// Calls a method with each input under the name that its `MethodInfo.Port` has.
  @discardableResult
  public func run(named inputs: [String: Input], method: String? = nil) throws -> Outputs {
    try withUnsafeHandle { execution in
      try Temporaries.with { kept in
        let values = try inputs.map { preheat_named_value(name: try kept.name($0.key), value: try kept.value($0.value)) }
        try check(preheat_run_named(execution, kept.name(method), values, values.count))
      }
      return try copyOutputs()
    }
  }

  /// Sets or clears the cancel flag, without waiting for a running call. While it is set, calls end with the status
  /// `cancelled` before their next node, or while they prepare. If that leaves the state partly
  /// updated, later calls are refused until it is reset or restored.
  public func setCancelled(_ cancelled: Bool) {
    withExtendedLifetime(self) { _ = preheat_set_cancelled(handle, cancelled ? 1 : 0) }
  }

  /// Prepares a method and allocates its memory now, so that its first call does not have to.
  public func makeReady(_ method: String? = nil) throws {
    try withUnsafeHandle { execution in
      try Temporaries.with { try check(preheat_make_ready(execution, $0.name(method))) }
    }
  }

  /// Gives the arena back to the system until the next call, as after a memory warning. The state stays.
  public func releaseArena() {
    withUnsafeHandle { _ = preheat_set_arena($0, nil, 0) }
  }

  /// Restarts the sequence that random operators draw from. A new execution has seed 0.
  public func setSeed(_ seed: UInt64) {
    withUnsafeHandle { _ = preheat_set_seed($0, seed) }
  }

  /// Whether the last call left the range of f16, and was therefore repeated at full precision.
  public var fellBack: Bool { withUnsafeHandle { preheat_fell_back($0) != 0 } }

  public func resetState() throws {
    try withUnsafeHandle { try check(preheat_reset_state($0)) }
  }

  /// Returns a copy of the mutable buffers. Any execution of the same model can restore it, in this process or a later
  /// one.
  public func snapshotState() throws -> Data {
    try withUnsafeHandle { execution in
      var snapshot = Data(count: preheat_snapshot_bytes(execution))
      try snapshot.withUnsafeMutableBytes { try check(preheat_snapshot_state(execution, $0.baseAddress, $0.count)) }
      return snapshot
    }
  }

  /// Restores a snapshot. One that is damaged or belongs to another model is refused, and the state then stays as it
  /// was.
  public func restoreState(_ snapshot: Data) throws {
    try withUnsafeHandle { execution in
      try snapshot.withUnsafeBytes { try check(preheat_restore_state(execution, $0.baseAddress, $0.count)) }
    }
  }

  /// Lends the `preheat_execution`, for use with the rest of the C API. `body` runs under this object's lock, so it
  /// must not use this object.
  public func withUnsafeHandle<Result>(_ body: (OpaquePointer) throws -> Result) rethrows -> Result {
    turn.lock()
    defer { withExtendedLifetime(self) { turn.unlock() } }
    return try body(handle)
  }

  private func copyOutputs() throws -> Outputs {
    let indices = 0..<preheat_output_count(handle)
    return Outputs(
      values: try indices.map(copyOutput), names: indices.map { String(cString: preheat_output_name(handle, $0)) })
  }

  private func copyOutput(_ index: Int) throws -> Value {
    var output = preheat_value()
    try check(preheat_output(handle, index, &output))
    if let scalar = Value(scalar: output) { return scalar }
    return .tensor(
      try Tensor(TensorType(output)) { try check(preheat_copy_output(handle, index, $0.baseAddress, $0.count)) })
  }
}
