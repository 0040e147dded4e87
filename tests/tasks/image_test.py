import itertools

import numpy as np
import pytest

from tests.tasks.fixtures import preheat

HEIGHT, WIDTH = 90, 302
RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
Y, U, V = (RNG.integers(0, 256, (HEIGHT // n, WIDTH // n), np.uint8) for n in (1, 2, 2))


def resized(image, height, width):
    for axis, size in enumerate((height, width)):
        old = image.shape[axis]
        places = (np.arange(size) + 0.5) * old / size - 0.5
        weights = np.maximum(0, 1 - np.abs(np.clip(places, 0, old - 1)[:, None] - np.arange(old)))
        image = np.moveaxis(np.tensordot(weights, image, (1, axis)), 0, axis)
    return image


def rgb_of_yuv(color_space):
    red, blue = (0.2126, 0.0722) if "709" in color_space else (0.299, 0.114)
    is_full = color_space.endswith("full")
    y = Y.astype(float) if is_full else np.maximum(Y - 16.0, 0) * 255 / 219
    u, v = (np.kron(plane - 128.0, np.ones((2, 2))) * (1 if is_full else 255 / 224) for plane in (U, V))
    r, b = y + 2 * (1 - red) * v, y + 2 * (1 - blue) * u
    return np.clip(np.stack([r, (y - red * r - blue * b) / (1 - red - blue), b], -1), 0, 255)


def filled(frame, format="rgb", size=(50, 140), **options):
    out = np.zeros((*size, 3), np.uint8)
    preheat.fill_image(out, frame, format, **options)
    return out


def assert_close(pixels, expected):
    np.testing.assert_allclose(pixels, expected, rtol=0, atol=0.75)


def padded(plane):
    return np.pad(plane, [(0, 0), (0, 5)] + [(0, 0)] * (plane.ndim - 2))[:, :-5]


@pytest.mark.parametrize("size", [(50, 140), (HEIGHT, WIDTH), (30, 151), (200, 400), (4, 1)])
def test_each_format_of_rgb_is_resized_bilinearly(size):
    rgba = np.dstack([RGB, Y])
    for format, frame in [
        ("rgb", RGB),
        ("bgr", RGB[..., ::-1]),
        ("rgba", padded(rgba)),
        ("bgra", rgba[..., [2, 1, 0, 3]]),
    ]:
        assert_close(filled(frame, format, size), resized(RGB, *size))


@pytest.mark.parametrize("color_space", ["bt601", "bt601_full", "bt709", "bt709_full"])
def test_each_format_of_yuv_is_converted(color_space):
    uv, vu = np.dstack([U, V]), padded(np.dstack([V, U]))
    for format, frame in [
        ("nv12", np.vstack([Y, uv.reshape(-1, WIDTH)])),
        ("nv21", [padded(Y), vu]),
        ("yuv420", np.concatenate([Y, U, V], axis=None).reshape(-1, WIDTH)),
        ("yuv420", [Y, padded(U), V]),
        ("yuv420", [Y, vu[..., 1], vu[..., 0]]),
    ]:
        assert_close(filled(frame, format, color_space=color_space), resized(rgb_of_yuv(color_space), 50, 140))


@pytest.mark.parametrize(
    ("rotation", "mirror", "fit"),
    list(itertools.product([0, 90, 180, -90], [False, True], ["stretch", "crop", "letterbox"])),
)
def test_the_frame_is_turned_and_fitted_and_the_transform_leads_back(rotation, mirror, fit):
    def expected(frame):
        image = np.rot90(frame, -rotation // 90)[:, :: -1 if mirror else 1]
        sizes, room = np.array(image.shape[:2]), np.array([41, 58])
        if fit == "crop":
            kept = np.round(room / max(room / sizes)).astype(int)
            top, left = (sizes - kept) // 2
            image = image[top : top + kept[0], left : left + kept[1]]
        inner = np.round(sizes * min(room / sizes)).astype(int) if fit == "letterbox" else room
        margins = [((gap // 2), gap - gap // 2) for gap in room - inner]
        return np.pad(resized(image, *inner), [*margins, (0, 0)], constant_values=114)

    out = np.zeros((41, 58, 3), np.uint8)
    transform = preheat.fill_image(out, RGB, rotation=rotation, mirror=mirror, fit=fit, padding=114)
    assert_close(out, expected(RGB))
    centres = np.dstack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))) + 0.5
    assert transform.box(27.5, 18.5, 27.5, 18.5)[:2] == pytest.approx(expected(centres)[18, 27], abs=1e-3)


def test_a_frame_that_shrinks_a_lot_is_read_at_the_right_places():
    frame = [Y, np.dstack([U, V])]
    assert_close(filled(frame, "nv12", (9, 40)), resized(rgb_of_yuv("bt601"), 9, 40))


def test_the_input_gets_its_own_dtype_and_layout():
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    normalized = (RGB[..., ::-1] / 255 - mean) / std
    options = {"bgr": True, "mean": mean, "std": std}
    channels_last = np.zeros((1, HEIGHT, WIDTH, 3), np.float32).transpose(0, 3, 1, 2)
    planar = np.zeros((1, 3, HEIGHT, WIDTH), np.float32)
    out: np.ndarray
    for out, tolerance in [(channels_last, 1e-6), (planar, 1e-6), (planar.astype(np.float16), 1e-3)]:
        preheat.fill_image(out, RGB, **options)
        np.testing.assert_allclose(out[0].transpose(1, 2, 0), normalized, rtol=0, atol=tolerance)

    levels = np.zeros(RGB.shape, np.int8)
    preheat.fill_image(levels, RGB, scale=0.016, zero_point=-9, **options)
    np.testing.assert_allclose(levels, np.clip(normalized / 0.016 - 9, -128, 127), rtol=0, atol=0.501)
    preheat.fill_image(levels, RGB)
    assert np.array_equal(levels, RGB.astype(int) - 128)
    grey = np.zeros((1, HEIGHT, WIDTH), np.uint8)
    preheat.fill_image(grey, RGB)
    assert_close(grey[0], RGB @ [0.299, 0.587, 0.114])


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        ([Y, U[:-1], V], {"format": "yuv420"}, "plane 1 of the frame has .* bytes, but needs"),
        (RGB, {"format": "rgba"}, "shape"),
        (RGB, {"rotation": 45}, "multiple of 90"),
        (RGB, {"fit": "pad"}, "fit must be one of"),
        (RGB, {"layout": "channels_first"}, "1 or 3 channels"),
        (RGB, {"std": float("nan")}, "finite"),
    ],
)
def test_bad_input_is_refused(frame, options, message):
    with pytest.raises(preheat.InvalidArgumentError, match=message):
        filled(frame, **options)
