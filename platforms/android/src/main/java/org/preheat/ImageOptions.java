package org.preheat;

/** How {@link Frame#fill} makes an input. Each call changes these options and returns them. */
public final class ImageOptions {
  /** CROP takes the largest middle part that has the input's proportions, and LETTERBOX pads the whole frame. */
  public enum Fit { STRETCH, CROP, LETTERBOX }

  /** With INFER, channels come first if that axis has the size 3 or 1, and otherwise last. */
  public enum Layout { INFER, CHANNELS_FIRST, CHANNELS_LAST }

  // The rotation, mirroring, the fit, the layout, BGR, the zero point, and three values of padding.
  final int[] choices = new int[9];
  // Three means, three deviations, and the scale.
  final float[] numbers = new float[7];

  /** Turns the frame clockwise, by a multiple of 90 degrees. */
  public ImageOptions rotation(int degrees) {
    choices[0] = degrees;
    return this;
  }

  /** Swaps left and right, after rotating. */
  public ImageOptions mirror(boolean mirror) {
    choices[1] = mirror ? 1 : 0;
    return this;
  }

  /** The default is STRETCH. */
  public ImageOptions fit(Fit fit) {
    choices[2] = fit.ordinal();
    return this;
  }

  /** The default is INFER. */
  public ImageOptions layout(Layout layout) {
    choices[3] = layout.ordinal();
    return this;
  }

  /** Puts blue first in the input. The padding, the means and the deviations are in the input's order. */
  public ImageOptions bgr(boolean bgr) {
    choices[4] = bgr ? 1 : 0;
    return this;
  }

  /** Sets the colour around a letterboxed frame, from 0 to 255. The default is black. */
  public ImageOptions padding(int first, int second, int third) {
    System.arraycopy(new int[] {first, second, third}, 0, choices, 6, 3);
    return this;
  }

  /** Makes each element (pixel / 255 - mean) / std. Each array has three values. */
  public ImageOptions normalize(float[] mean, float[] std) {
    System.arraycopy(mean, 0, numbers, 0, 3);
    System.arraycopy(std, 0, numbers, 3, 3);
    return this;
  }

  /** Makes an integer input get element / scale + zeroPoint. By default it gets the pixels' own range. */
  public ImageOptions quantize(float scale, int zeroPoint) {
    numbers[6] = scale;
    choices[5] = zeroPoint;
    return this;
  }
}
