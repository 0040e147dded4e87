import CPreheat

/// An output, or an input.
public enum Value: Sendable {
  case none
  case tensor(Tensor)
  case integer(Int64)
  case real(Double)
  case boolean(Bool)
  case string(String)

  /// Converts a number, a boolean, a string or None. The result is nil for a tensor.
  init?(scalar value: preheat_value) {
    switch value.kind {
    case PREHEAT_NONE: self = .none
    case PREHEAT_INTEGER: self = .integer(value.integer)
    case PREHEAT_REAL: self = .real(value.real)
    case PREHEAT_BOOLEAN: self = .boolean(value.integer != 0)
    case PREHEAT_STRING:
      self = .string(String(decoding: UnsafeRawBufferPointer(start: value.data, count: value.bytes), as: UTF8.self))
    default: return nil
    }
  }
}

/// The results of a call, with its tuples, lists and dicts flattened.
public struct Outputs: RandomAccessCollection, Sendable {
  let values: [Value]
  /// Each output's place in what the method returns, such as "1.boxes". A name is empty if the file has none.
  public let names: [String]

  public var startIndex: Int { 0 }
  public var endIndex: Int { values.count }
  public subscript(index: Int) -> Value { values[index] }

  public func tensor(at index: Int) throws -> Tensor {
    guard indices.contains(index), case .tensor(let tensor) = values[index] else {
      throw badArgument("there is no output tensor \(index)")
    }
    return tensor
  }

  public func tensor(named name: String) throws -> Tensor {
    guard let index = names.firstIndex(of: name) else {
      throw badArgument("no output is named '\(name)': there are \(names)")
    }
    return try tensor(at: index)
  }
}

/// What a method takes: a tensor or a view of one, a number, a Bool, a String, or `Value.none`.
public protocol Input {
  var argument: Argument { get }
}

/// An input in the form that the library reads. An app's own input type returns the argument of a tensor or a number.
public struct Argument {
  enum Contents {
    case value(Value)
    case view(UnsafeTensorView)
  }

  let contents: Contents
}

extension Value: Input { public var argument: Argument { Argument(contents: .value(self)) } }
extension UnsafeTensorView: Input { public var argument: Argument { Argument(contents: .view(self)) } }
extension Tensor: Input { public var argument: Argument { Value.tensor(self).argument } }
extension Int: Input { public var argument: Argument { Value.integer(Int64(self)).argument } }
extension Int64: Input { public var argument: Argument { Value.integer(self).argument } }
extension Float: Input { public var argument: Argument { Value.real(Double(self)).argument } }
extension Double: Input { public var argument: Argument { Value.real(self).argument } }
extension Bool: Input { public var argument: Argument { Value.boolean(self).argument } }
extension String: Input { public var argument: Argument { Value.string(self).argument } }
extension TensorType: Input {
  public var argument: Argument { UnsafeTensorView(.init(start: nil, count: 0), type: self).argument }
}
