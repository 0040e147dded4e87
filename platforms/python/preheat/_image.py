"""Image input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preheat import _native
from preheat._arguments import count, native_slot
from preheat._errors import InvalidArgumentError

# Each is in the order of its C enum.
_FORMATS = ("rgb", "bgr", "rgba", "bgra", "nv12", "nv21", "yuv420")
_COLOR_SPACES = ("bt601", "bt601_full", "bt709", "bt709_full")
_FITS = ("stretch", "crop", "letterbox")
_LAYOUTS = (None, "channels_first", "channels_last")

Pixels = NDArray[np.uint8]


class Transform(NamedTuple):
    """Takes a point (x, y) of the input to (xx * x + xy * y + x0, yx * x + yy * y + y0) in the frame."""

    xx: float
    xy: float
    x0: float
    yx: float
    yy: float
    y0: float

    def box(self, left: float, top: float, right: float, bottom: float) -> tuple[float, float, float, float]:
        """Takes a box from the input to the frame."""
        return _native.box_to_frame(*self, (float(left), float(top), float(right), float(bottom)))


def _index(choices: Sequence[str | None], choice: str | None, what: str) -> int:
    if choice not in choices:
        raise InvalidArgumentError(f"{what} must be one of {choices}, not {choice!r}")
    return choices.index(choice)


def _native_plane(plane: Pixels, channels: int | None) -> tuple[Pixels, int, int]:
    """Gives the bytes that a plane spans, and its strides. With `channels`, its pixels must be adjacent."""
    depth = () if channels in (None, 1) else (channels,)
    if not isinstance(plane, np.ndarray) or plane.dtype != np.uint8 or plane.ndim < 2 or plane.shape[2:] != depth:
        raise InvalidArgumentError(f"a plane must be a uint8 array of shape {('height', 'width', *depth)}")
    if (
        min(plane.strides) <= 0
        or (channels and not plane[:1].flags.c_contiguous)
        or plane.strides[0] < plane.strides[1]
    ):
        plane = plane.copy(order="C")
    span = 1 + sum((size - 1) * stride for size, stride in zip(plane.shape, plane.strides, strict=True))
    return (
        np.lib.stride_tricks.as_strided(plane, (span if plane.size else 0,), (1,)),
        plane.strides[0],
        plane.strides[1],
    )


def fill_image(
    out: NDArray[Any],
    frame: Pixels | Sequence[Pixels],
    format: Literal["rgb", "bgr", "rgba", "bgra", "nv12", "nv21", "yuv420"] = "rgb",
    *,
    color_space: Literal["bt601", "bt601_full", "bt709", "bt709_full"] = "bt601",
    rotation: int = 0,
    mirror: bool = False,
    fit: Literal["stretch", "crop", "letterbox"] = "stretch",
    layout: Literal["channels_first", "channels_last"] | None = None,
    bgr: bool = False,
    mean: float | Sequence[float] = 0,
    std: float | Sequence[float] = 1,
    padding: int | Sequence[int] = 0,
    scale: float = 0,
    zero_point: int = 0,
) -> Transform:
    """Converts, rotates, resizes and normalizes a frame into `out`, an array of one image with any strides.

    The frame is an array [height, width, channels]. For YUV it is one array [height * 3 / 2, width] as in OpenCV, or
    else its planes: Y and [height / 2, width / 2, 2] for NV12 and NV21, and Y, U and V for "yuv420".
    """
    kind = _index(_FORMATS, format, "format")
    if (
        not isinstance(out, np.ndarray)
        or not out.flags.writeable
        or not out.flags.aligned
        or min(out.strides, default=0) < 0
    ):
        raise InvalidArgumentError("out must be a writable, aligned NumPy array without negative strides")
    if not out.dtype.isnative:
        raise InvalidArgumentError("out must have this machine's byte order")
    is_yuv, given = format[0] in "ny", [frame] if isinstance(frame, np.ndarray) else list(frame)
    channels = [len(format)] if not is_yuv else [1, None, None] if format == "yuv420" else [1, 2]
    if len(given) not in (1, len(channels)):
        raise InvalidArgumentError(f"{format} has {len(channels)} planes, not {len(given)}")
    if is_yuv and len(given) == 1:
        given = [np.ascontiguousarray(given[0])]
    planes = [_native_plane(plane, depth) for plane, depth in zip(given, channels, strict=False)]
    height, width = given[0].shape[:2]
    if is_yuv and len(given) == 1:
        height = height * 2 // 3
    try:
        options = {
            "rotation": count(rotation % 360, 9, "rotation"),
            "mirror": int(bool(mirror)),
            "fit": _index(_FITS, fit, "fit"),
            "layout": _index(_LAYOUTS, layout, "layout"),
            "bgr": int(bool(bgr)),
            "mean": np.broadcast_to(np.asarray(mean, float), 3).tolist(),
            "std": np.broadcast_to(np.asarray(std, float), 3).tolist(),
            "padding": [count(value, 8, "padding") for value in np.broadcast_to(padding, 3)],
            "scale": float(scale),
            "zero_point": int(np.int32(zero_point)),
        }
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidArgumentError(str(error)) from None
    description = (kind, _index(_COLOR_SPACES, color_space, "color_space"), width, height)
    return Transform(*_native.fill_image(description, planes, options, (native_slot("out", out),)))
