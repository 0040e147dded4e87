package org.preheat;

import java.nio.ByteBuffer;

/**
 * A camera frame or a picture in direct buffers, each read from its position to its limit. Nothing is copied.
 *
 * <pre>{@code
 * Frame frame = new Frame(Frame.Format.YUV420, image.getWidth(), image.getHeight());
 * for (ImageProxy.PlaneProxy plane : image.getPlanes()) {
 *   frame.addPlane(plane.getBuffer(), plane.getRowStride(), plane.getPixelStride());
 * }
 * Transform transform = frame.colorSpace(Frame.ColorSpace.BT601_FULL).fill(input, new ImageOptions().rotation(90));
 * }</pre>
 */
public final class Frame {
  /** These are in the order of preheat_pixel_format. YUV420 has three planes, as Android's YUV_420_888 does. */
  public enum Format { RGB, BGR, RGBA, BGRA, NV12, NV21, YUV420 }

  /** How Y, U and V stand for colours. Most of Android's cameras give BT601_FULL. */
  public enum ColorSpace { BT601_LIMITED, BT601_FULL, BT709_LIMITED, BT709_FULL }

  // The format, the colour space, the width, the height, and then the row stride and the pixel stride of each plane.
  private final int[] description = new int[10];
  private final ByteBuffer[] planes = new ByteBuffer[3];
  private int planeCount;

  public Frame(Format format, int width, int height) {
    description[0] = format.ordinal();
    description[2] = width;
    description[3] = height;
  }

  /** The default is BT601_LIMITED, as in OpenCV. */
  public Frame colorSpace(ColorSpace space) {
    description[1] = space.ordinal();
    return this;
  }

  /** Adds the next plane. A stride of 0 means no gaps. Planes that are not added follow in the last buffer. */
  public Frame addPlane(ByteBuffer buffer, int rowStride, int pixelStride) {
    if (!buffer.isDirect()) throw new IllegalArgumentException("the buffer must be direct");
    if (planeCount == planes.length) throw new IllegalArgumentException("a frame has at most three planes");
    description[4 + 2 * planeCount] = rowStride;
    description[5 + 2 * planeCount] = pixelStride;
    planes[planeCount++] = buffer.slice();
    return this;
  }

  /** Converts, rotates, resizes and normalizes the frame into a tensor of one image, in its own dtype and layout. */
  public Transform fill(Tensor input, ImageOptions options) {
    if (input.memory.isReadOnly()) throw new IllegalArgumentException("the tensor's buffer is read-only");
    float[] rows = new float[6];
    TasksNative.fillImage(description, planes, options.choices, options.numbers, input.memory, input.dtype.code(),
        input.shape, input.strides, rows);
    return new Transform(rows);
  }
}
