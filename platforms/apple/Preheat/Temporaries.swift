import CPreheat
import Foundation

/// Converts to the C API's structs, and owns what they point to for the length of one call.
package final class Temporaries {
  private var allocations: [UnsafeMutableRawPointer] = []
  private var blocks: [Block] = []

  package static func with<Result>(_ body: (Temporaries) throws -> Result) rethrows -> Result {
    let temporaries = Temporaries()
    return try withExtendedLifetime(temporaries) { try body(temporaries) }
  }

  deinit { for allocation in allocations { allocation.deallocate() } }

  /// Copies items into memory that this object owns. They must be C types, because they are never deinitialized.
  package func array<Item>(_ items: [Item]) -> UnsafePointer<Item> {
    let copy = UnsafeMutablePointer<Item>.allocate(capacity: items.count)
    copy.initialize(from: items, count: items.count)
    allocations.append(copy)
    return UnsafePointer(copy)
  }

  package func name(_ text: String?) throws -> UnsafePointer<CChar>? {
    guard let text else { return nil }
    guard !text.utf8.contains(0) else { throw badArgument("a name or path may not hold a zero character") }
    return array(Array(text.utf8CString))
  }

  package func path(_ url: URL?) throws -> UnsafePointer<CChar>? {
    if let url, !url.isFileURL { throw badArgument("\(url) is not the URL of a file") }
    return try name(url?.path)
  }

  package func value(_ input: Input) throws -> preheat_value {
    var value = preheat_value()
    switch input.argument.contents {
    case .view(let view):
      return try tensor(view)
    case .value(.tensor(let owned)):
      blocks.append(owned.block)
      let memory = UnsafeRawBufferPointer(start: owned.block.contents.baseAddress, count: owned.block.paddedBytes)
      return try tensor(UnsafeTensorView(memory, type: owned.type))
    case .value(.none):
      value.kind = PREHEAT_NONE
    case .value(.integer(let integer)):
      (value.kind, value.integer) = (PREHEAT_INTEGER, integer)
    case .value(.real(let real)):
      (value.kind, value.real) = (PREHEAT_REAL, real)
    case .value(.boolean(let boolean)):
      (value.kind, value.integer) = (PREHEAT_BOOLEAN, boolean ? 1 : 0)
    case .value(.string(let text)):
      value.kind = PREHEAT_STRING
      value.data = UnsafeMutableRawPointer(mutating: array(Array(text.utf8)))
      value.bytes = text.utf8.count
    }
    return value
  }

  private func tensor(_ view: UnsafeTensorView) throws -> preheat_value {
    let shape = view.type.shape
    if let strides = view.strides, strides.count != shape.count {
      throw badArgument("\(view.type) cannot have the \(strides.count) strides \(strides)")
    }
    // The library takes a length of 0 as unknown, so empty memory is passed as nil.
    let data = view.memory.isEmpty ? nil : view.memory.baseAddress
    var value = preheat_tensor(view.type.dtype.native, Int32(clamping: shape.count), longs(shape), data)
    value.strides = view.strides.map(longs)
    value.bytes = view.memory.count
    return value
  }

  private func longs(_ numbers: [Int]) -> UnsafePointer<Int64> { array(numbers.map { Int64($0) }) }
}
