package org.preheat;

/** Takes places in a model's input back to the frame that filled it. Both count pixels from the top left corner. */
public final class Transform {
  private final float[] rows;

  Transform(float[] rows) {
    this.rows = rows;
  }

  /** Returns the box's left, top, right and bottom in the frame. */
  public float[] boxToFrame(float left, float top, float right, float bottom) {
    float[] box = {left, top, right, bottom};
    TasksNative.boxToFrame(rows, box);
    return box;
  }

  /** Returns the two rows of the affine matrix, in the order of the first six values of android.graphics.Matrix. */
  public float[] getValues() {
    return rows.clone();
  }
}
