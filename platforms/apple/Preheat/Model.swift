import CPreheat
import Foundation

/// A .pte or .ptl file, or a saved Plan.
///
///     let model = try Model(contentsOf: url, options: Options(cacheDirectory: cache))
///     let execution = try Execution(model)
///     let scores: [Float] = try execution.run(Tensor(pixels, shape: [1, 3, 224, 224])).tensor(at: 0).elements()
///
/// Any number of threads may use a model at once. A nil method name means "forward", or the only method.
public final class Model: @unchecked Sendable {
  private final class Listener {
    let report: (Double) -> Void

    init(_ report: @escaping (Double) -> Void) { self.report = report }
  }

  private typealias Open = (Temporaries, inout preheat_options, inout OpaquePointer?) throws -> preheat_status
  private typealias List = (
    OpaquePointer?, UnsafeMutablePointer<UnsafePointer<preheat_named_value>?>?, UnsafeMutablePointer<Int>?
  ) -> preheat_status

  private let handle: OpaquePointer
  // These are kept alive because the library holds pointers to them.
  private let contents: Block?
  private let listener: Listener?

  /// The version of the native library.
  public static var version: String { String(cString: preheat_version()) }

  /// Maps a file. If it is overwritten in place between calls, each later call gives the old answer or an error.
  public convenience init(contentsOf url: URL, options: Options = Options()) throws {
    try self.init(options, contents: nil) { preheat_open(try $0.path(url), &$1, &$2) }
  }

  /// Copies a file's contents. With a cache and no `cacheKey`, it also hashes them.
  public convenience init(data: Data, options: Options = Options()) throws {
    let copy = try Block(bytes: data.count)
    data.copyBytes(to: copy.contents)
    try self.init(options, contents: copy) { preheat_open_buffer(copy.contents.baseAddress, data.count, &$1, &$2) }
  }

  private init(_ options: Options, contents: Block?, open: Open) throws {
    let listener = options.progress.map { Listener($0) }
    handle = try Temporaries.with { memory in
      var native = try options.native(in: memory)
      if let listener {
        native.progress = { Unmanaged<Listener>.fromOpaque($0!).takeUnretainedValue().report($1) }
        native.progress_user = Unmanaged.passUnretained(listener).toOpaque()
      }
      var opened: OpaquePointer?
      try check(open(memory, &native, &opened))
      return opened!
    }
    self.contents = contents
    self.listener = listener
  }

  deinit { preheat_close(handle) }

  public var methods: [MethodInfo] {
    withUnsafeHandle { model in
      (0..<preheat_method_count(model)).map { MethodInfo(preheat_method_at(model, $0).pointee) }
    }
  }

  public func method(_ name: String? = nil) throws -> MethodInfo {
    try call { model, memory in
      var found: UnsafePointer<preheat_method>?
      try check(preheat_find_method(model, memory.name(name), &found))
      return MethodInfo(found!.pointee)
    }
  }

  /// The weights that `Options.slots` can replace. A tied one is listed under each of its names.
  public func slots() throws -> [String: TensorType] { try list(preheat_slots) { TensorType($0) } }

  /// What the author stored beside the model, such as labels.
  public func extraFiles() throws -> [String: Data] {
    try list(preheat_extra_files) { Data(UnsafeRawBufferPointer(start: $0.data, count: $0.bytes)) }
  }

  /// Prepares a method now, unless the cache has it, rather than at its first call. One that needs shapes takes those
  /// that it was last prepared for or called with.
  @discardableResult
  public func prepare(_ name: String? = nil) throws -> PlanInfo {
    try call { model, memory in
      var info: UnsafePointer<preheat_plan_info>?
      try check(preheat_prepare(model, memory.name(name), &info))
      return PlanInfo(info!.pointee, method: try method(name))
    }
  }

  /// Prepares a method now for calls with inputs like these.
  @discardableResult
  public func prepare(_ name: String? = nil, for inputs: [Input]) throws -> PlanInfo {
    try call { model, memory in
      var types: UnsafePointer<preheat_method>?
      var info: UnsafePointer<preheat_plan_info>?
      try check(preheat_prepare_for(model, memory.name(name), inputs.map(memory.value), inputs.count, &types, &info))
      return PlanInfo(info!.pointee, method: MethodInfo(types!.pointee))
    }
  }

  /// While set, all preparing for this model ends early with the status `cancelled`, and leaves nothing behind.
  public func setPreparingCancelled(_ cancelled: Bool) {
    withUnsafeHandle { _ = preheat_set_preparing_cancelled($0, cancelled ? 1 : 0) }
  }

  /// Prepares every method, and writes a Plan that opens without the original files.
  public func savePlan(to url: URL) throws {
    try call { model, memory in try check(preheat_save_plan(model, memory.path(url))) }
  }

  /// Lends the `preheat_model`, for use with the rest of the C API.
  public func withUnsafeHandle<Result>(_ body: (OpaquePointer) throws -> Result) rethrows -> Result {
    try withExtendedLifetime(self) { try body(handle) }
  }

  private func call<Result>(_ body: (OpaquePointer, Temporaries) throws -> Result) rethrows -> Result {
    try withUnsafeHandle { model in try Temporaries.with { try body(model, $0) } }
  }

  private func list<Item>(_ get: List, convert: (preheat_value) -> Item) throws -> [String: Item] {
    try withUnsafeHandle { model in
      var items: UnsafePointer<preheat_named_value>?
      var count = 0
      try check(get(model, &items, &count))
      let pairs = UnsafeBufferPointer(start: items, count: count).map { (String(cString: $0.name), convert($0.value)) }
      return Dictionary(pairs) { first, _ in first }
    }
  }
}
