"""Compares image input with OpenCV's same steps on a 1080p NV21 frame, on one thread."""

from __future__ import annotations

import argparse
import sys
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import preheat
from tools.tasks.timing import median_ms

# Each has the input's size, the fit, the rotation, whether it is mirrored, and the dtype.
CASES = (
    (224, "stretch", 0, False, np.float32),
    (224, "crop", 90, True, np.float32),
    (640, "letterbox", 0, False, np.float32),
    (640, "letterbox", 270, False, np.float32),
    (640, "stretch", 0, False, np.float32),
    (640, "stretch", 0, False, np.uint8),
    (320, "crop", 180, False, np.uint8),
)
ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
PADDING = 114


def by_opencv(frame: NDArray[np.uint8], size: int, fit: str, rotation: int, mirror: bool, dtype: Any) -> Any:
    """It turns the image after shrinking it, which is the quicker order."""
    image = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV21)
    height, width = image.shape[:2]
    if fit == "crop":
        image = image[:, (width - height) // 2 :][:, :height]
    image = cv2.resize(image, (size, round(size * height / width) if fit == "letterbox" else size))
    if fit == "letterbox":
        rows = (size - len(image)) // 2
        image = cv2.copyMakeBorder(image, rows, rows, 0, 0, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
    if rotation:
        image = cv2.rotate(image, ROTATIONS[rotation])
    if mirror:
        image = cv2.flip(image, 1)
    return image[None] if dtype == np.uint8 else cv2.dnn.blobFromImage(image, 1 / 255)


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    cv2.setNumThreads(1)
    frame = np.random.default_rng(0).integers(0, 256, (1620, 1920), np.uint8)  # Noise is the hardest case.
    worst = 0.0
    for case in CASES:
        size, fit, rotation, mirror, dtype = case
        theirs = by_opencv(frame, *case)
        ours = np.zeros_like(theirs)
        options: dict[str, Any] = {"fit": fit, "rotation": rotation, "mirror": mirror, "padding": PADDING}
        fill = partial(preheat.fill_image, ours, frame, "nv21", **options)
        our_ms, their_ms = median_ms(30, fill, partial(by_opencv, frame, *case))
        difference = float(np.abs(ours.astype(float) - theirs).max()) * (1 if dtype == np.uint8 else 255)
        worst = max(worst, difference)
        print(
            f"{theirs.dtype}{list(theirs.shape)} {fit}, turned by {rotation}: {our_ms:.2f} ms against "
            f"{their_ms:.2f} ms, and at most {difference:.0f} of 255 apart"
        )
    return int(worst > 2.01)


if __name__ == "__main__":
    sys.exit(main())
