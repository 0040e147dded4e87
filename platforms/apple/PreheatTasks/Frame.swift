import CPreheat
import Foundation
import Preheat

/// How `Frame.fill` makes an input. An element is (pixel / 255 - mean) / std.
public struct ImageOptions: Sendable {
  /// `crop` takes the largest middle part that has the input's proportions, and `letterbox` pads the whole frame.
  public enum Fit: UInt32, Sendable { case stretch, crop, letterbox }
  /// With `infer`, channels come first if that axis has the size 3 or 1, and otherwise last.
  public enum Layout: UInt32, Sendable { case infer, channelsFirst, channelsLast }

  /// Clockwise, in degrees: a multiple of 90.
  public var rotation = 0
  /// Swaps left and right, after rotating.
  public var mirror = false
  public var fit = Fit.stretch
  public var layout = Layout.infer
  /// Puts blue first in the input. The next three are in the input's order.
  public var bgr = false
  public var mean: (Float, Float, Float) = (0, 0, 0)
  public var std: (Float, Float, Float) = (1, 1, 1)
  public var padding: (UInt8, UInt8, UInt8) = (0, 0, 0)
  /// An integer input gets element / scale + zeroPoint. With a scale of 0 it gets the pixels' own range.
  public var scale: Float = 0
  public var zeroPoint: Int32 = 0

  public init() {}

  var native: preheat_image_options {
    preheat_image_options(
      rotation: Int32(clamping: rotation), mirror: mirror ? 1 : 0, fit: preheat_fit(rawValue: fit.rawValue),
      layout: preheat_image_layout(rawValue: layout.rawValue), bgr: bgr ? 1 : 0, mean: mean, std: std, padding: padding,
      scale: scale, zero_point: zeroPoint)
  }
}

/// Takes places in a model's input back to the frame that filled it. Both count pixels from the top left corner.
public struct ImageTransform {
  let native: preheat_transform

  public func boxToFrame(left: Float, top: Float, right: Float, bottom: Float)
    -> (left: Float, top: Float, right: Float, bottom: Float)
  {
    var transform = native
    var box = [left, top, right, bottom]
    preheat_box_to_frame(&transform, &box)
    return (box[0], box[1], box[2], box[3])
  }
}

/// A camera frame or a picture in memory that it does not own, such as the planes of a locked `CVPixelBuffer`.
public struct Frame {
  public enum Format: UInt32, Sendable { case rgb, bgr, rgba, bgra, nv12, nv21, yuv420 }
  public enum ColorSpace: UInt32, Sendable { case bt601Limited, bt601Full, bt709Limited, bt709Full }

  public struct Plane {
    let native: preheat_plane

    /// A stride of 0 means no gaps.
    public init(_ memory: UnsafeRawBufferPointer, rowStride: Int = 0, pixelStride: Int = 0) {
      native = preheat_plane(
        data: memory.baseAddress, bytes: memory.count, row_stride: rowStride, pixel_stride: pixelStride)
    }
  }

  private let native: preheat_frame

  /// Planes that are not given follow in the last one's memory.
  public init(_ format: Format, width: Int, height: Int, planes: [Plane], colorSpace: ColorSpace = .bt601Limited) {
    let all = planes.map { $0.native } + Array(repeating: preheat_plane(), count: 3)
    native = preheat_frame(
      format: preheat_pixel_format(rawValue: format.rawValue),
      color_space: preheat_color_space(rawValue: colorSpace.rawValue), width: Int32(clamping: width),
      height: Int32(clamping: height), planes: (all[0], all[1], all[2]))
  }

  /// Converts, rotates, resizes and normalizes the frame into the memory of a row-major tensor of one image.
  @discardableResult
  public func fill(_ input: UnsafeMutableRawBufferPointer, type: TensorType, options: ImageOptions = ImageOptions())
    throws -> ImageTransform
  {
    var (frame, settings, transform) = (native, options.native, preheat_transform())
    try Temporaries.with { memory in
      var value = try memory.value(UnsafeTensorView(UnsafeRawBufferPointer(input), type: type))
      try checkTask(preheat_fill_image(&frame, &settings, &value, &transform))
    }
    return ImageTransform(native: transform)
  }
}
