import CPreheat

/// A dtype and a shape. As an input of `Model.prepare(_:for:)` it stands for a tensor.
public struct TensorType: Hashable, Sendable, CustomStringConvertible {
  public let dtype: DType
  public let shape: [Int]

  public init(_ dtype: DType, shape: [Int]) {
    self.dtype = dtype
    self.shape = shape
  }

  init(_ tensor: preheat_value) {
    let sizes = UnsafeBufferPointer(start: tensor.sizes, count: Int(tensor.rank))
    self.init(DType(tensor.dtype), shape: sizes.map { Int($0) })
  }

  public var description: String { "\(dtype)\(shape)" }

  func byteCount() throws -> Int {
    try shape.reduce(dtype.bytes) { bytes, size in
      let (product, overflow) = bytes.multipliedReportingOverflow(by: size)
      guard size >= 0, !overflow else { throw badArgument("\(self) has a size that is negative or too large") }
      return product
    }
  }
}

/// An immutable, row-major tensor. A call reads it in place if the model's input is row-major too.
public struct Tensor: Sendable {
  public let type: TensorType
  let block: Block

  public var dtype: DType { type.dtype }
  public var shape: [Int] { type.shape }

  /// Creates a zeroed tensor, and calls `fill` to write its elements.
  public init(_ type: TensorType, fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws {
    self.type = type
    block = try Block(bytes: type.byteCount())
    try fill(block.contents)
  }

  /// Copies the elements.
  public init<Element: TensorElement>(_ elements: [Element], shape: [Int]) throws {
    let type = try TensorType(Element.checkedDType(), shape: shape)
    let count = try type.byteCount() / type.dtype.bytes
    guard count == elements.count else { throw badArgument("\(type) has \(count) elements, not \(elements.count)") }
    try self.init(type) { memory in elements.withUnsafeBytes { memory.copyMemory(from: $0) } }
  }

  /// A copy of the elements, whose dtype must be that of `Element`.
  public func elements<Element: TensorElement>(_: Element.Type = Element.self) throws -> [Element] {
    let wanted = try Element.checkedDType()
    guard wanted == dtype else { throw badArgument("the tensor is \(type), not \(wanted)") }
    return withUnsafeBytes { Array($0.bindMemory(to: Element.self)) }
  }

  public func withUnsafeBytes<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
    try withExtendedLifetime(block) { try body(UnsafeRawBufferPointer(block.contents)) }
  }
}

/// An input in memory of the app's own, such as a locked pixel buffer, which must outlive the call.
public struct UnsafeTensorView {
  let memory: UnsafeRawBufferPointer
  let type: TensorType
  let strides: [Int]?

  /// `strides` are in elements, and nil means row-major. A call refuses a view that reaches past `memory`.
  public init(_ memory: UnsafeRawBufferPointer, type: TensorType, strides: [Int]? = nil) {
    self.memory = memory
    self.type = type
    self.strides = strides
  }
}
