import CPreheat
import Foundation

/// How to open a model.
public struct Options: Sendable {
  /// Lowers the file's bound for one axis of a dynamic input, or supplies one where the file has none.
  public struct Bound: Sendable {
    let method: String?
    let input: Int
    let axis: Int
    let size: Int

    public init(method: String? = nil, input: Int, axis: Int, size: Int) {
      (self.method, self.input, self.axis, self.size) = (method, input, axis, size)
    }
  }

  /// A typical call, on which the precision `auto` measures its noise.
  public struct Sample: Sendable {
    let method: String?
    let inputs: [Value]

    public init(method: String? = nil, _ inputs: [Value]) { (self.method, self.inputs) = (method, inputs) }
  }

  /// A part of an open file. The descriptor must stay open until the model has been opened.
  public struct FileRange: Sendable {
    let descriptor: Int32
    let offset: UInt64
    let length: UInt64

    /// A length of 0 means the rest of the file.
    public init(descriptor: Int32, offset: UInt64 = 0, length: UInt64 = 0) {
      (self.descriptor, self.offset, self.length) = (descriptor, offset, length)
    }

    var native: preheat_file_range { preheat_file_range(descriptor: descriptor, offset: offset, length: length) }
  }

  /// How many threads each execution uses, the caller's included. 0 picks a count from the performance cores.
  public var threads = 0
  /// The folder that keeps Plans between starts, so that only the first start prepares. Without one, every start does.
  public var cacheDirectory: URL?
  /// The cache size beyond which storing a Plan evicts the least recently used ones. 0 means 4 GiB.
  public var cacheLimitBytes: UInt64 = 0
  /// The most bytes that a method's arena may take, which runs layers by tiles. 0 means no limit.
  public var arenaLimitBytes: UInt64 = 0
  /// A key that identifies a model's `Data` and its `slots`, so that the cache need not hash them. Change the key
  /// whenever they change.
  public var cacheKey: String?
  /// Checks all of a Plan's weights while opening, by reading them. Otherwise each part is checked before its first
  /// use. A damaged Plan is rebuilt if it was cached, and refused if it was saved.
  public var checkWeights = false
  /// How many sets of input shapes a .ptl stays prepared for. 0 means 8.
  public var maxShapes = 0
  /// Lets the matmuls and convs of an f32 model trade accuracy for speed.
  public var precision = Precision.full
  /// The budget of the precision `auto`: the least signal-to-noise ratio of each float output, in decibels.
  public var minDb = 0.0
  /// The calls on which the precision `auto` keeps its budget, in order.
  public var samples: [Sample] = []
  /// Has a language model compute only the last token's logits. A `Generator` sets it by itself.
  public var lastPositionOnly = false
  /// Times the candidate kernels while preparing, which takes seconds.
  public var tune = false
  /// The .ptd files that hold the model's weights.
  public var dataFiles: [URL] = []
  /// More .ptd files, each a part of an open file.
  public var dataRanges: [FileRange] = []
  public var bounds: [Bound] = []
  /// Tensors that replace the weights of these names.
  public var slots: [String: Tensor] = [:]
  /// The .safetensors files whose tensors replace the weights of the same names.
  public var slotFiles: [URL] = []
  /// More .safetensors files, each a part of an open file.
  public var slotRanges: [FileRange] = []
  /// The preparing thread calls this now and then with the fraction done, and finally with 1. It may use the model and
  /// its executions only to cancel.
  public var progress: (@Sendable (Double) -> Void)?

  public enum Precision: UInt32, Sendable { case full, half, int8Weights, auto }

  public init(cacheDirectory: URL? = nil) { self.cacheDirectory = cacheDirectory }

  /// Converts the options to the C struct, except for `progress`, which needs a longer-lived owner.
  func native(in memory: Temporaries) throws -> preheat_options {
    var options = preheat_options()
    options.struct_bytes = MemoryLayout<preheat_options>.size
    options.threads = Int32(clamping: threads)
    options.cache_dir = try memory.path(cacheDirectory)
    options.cache_limit_bytes = cacheLimitBytes
    options.arena_limit_bytes = arenaLimitBytes
    options.cache_key = try memory.name(cacheKey)
    options.check_weights = checkWeights ? 1 : 0
    options.max_shapes = Int32(clamping: maxShapes)
    options.precision = preheat_precision(rawValue: precision.rawValue)
    options.last_position_only = lastPositionOnly ? 1 : 0
    options.tune = tune ? 1 : 0
    options.data_paths = memory.array(try dataFiles.map(memory.path))
    options.data_path_count = dataFiles.count
    options.bounds = memory.array(
      try bounds.map {
        let method = try memory.name($0.method)
        return preheat_bound(method: method, input: $0.input, axis: Int32(clamping: $0.axis), size: Int64($0.size))
      })
    options.bound_count = bounds.count
    options.slots = memory.array(
      try slots.map { preheat_named_value(name: try memory.name($0.key), value: try memory.value($0.value)) })
    options.slot_count = slots.count
    options.slot_paths = memory.array(try slotFiles.map(memory.path))
    options.slot_path_count = slotFiles.count
    options.data_ranges = memory.array(dataRanges.map { $0.native })
    options.data_range_count = dataRanges.count
    options.slot_ranges = memory.array(slotRanges.map { $0.native })
    options.slot_range_count = slotRanges.count
    options.min_db = minDb
    options.samples = memory.array(
      try samples.map { sample in
        let inputs = memory.array(try sample.inputs.map { try memory.value($0) })
        return preheat_sample(method: try memory.name(sample.method), inputs: inputs, input_count: sample.inputs.count)
      })
    options.sample_count = samples.count
    return options
  }
}
