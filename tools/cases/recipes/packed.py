"""Layers that between them reach every layout of packed weights, with sizes that leave the last panel partly empty."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from .recipe import (
    XNNPACK,
    Forward,
    Parts,
    Recipe,
    chain,
    ints,
    over,
    pt2e,
    rand,
    run_chain,
    shaped,
    sqnr,
    torchao_weights,
    weight,
)

QUANTIZED = torch.ops.quantized_decomposed
K, N = Dim("k", max=11), Dim("n", max=70)


def enlarged(x: Tensor, size: int) -> Tensor:
    """Makes a large image inside the model, so that the stored input stays small."""
    return F.interpolate(x, size=size, mode="bilinear")


def float_layers(m: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    y = m.transposed(m.grouped(m.depthwise(m.stem(x))))
    bottleneck = F.avg_pool2d(m.bottleneck(enlarged(x, 64)), 16)
    return m.head(y.mean(3)), y[0, :2] @ m.matrices, bottleneck


def float_parts() -> Parts:
    bottleneck = [nn.Conv2d(3, 25, 1), nn.ReLU6(), nn.Conv2d(25, 25, 3, 2, 1, groups=25), nn.Conv2d(25, 5, 1)]
    return dict(
        stem=nn.Conv2d(3, 38, 2),
        depthwise=nn.Conv2d(38, 38, 3, padding=1, groups=38),
        grouped=nn.Conv2d(38, 6, 1, groups=2),
        transposed=nn.ConvTranspose2d(6, 4, (3, 1), 2, groups=2),
        head=nn.Linear(9, 70),
        matrices=weight(2, 5, 19),
        bottleneck=nn.Sequential(*bottleneck),
    )


def winograd(m: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    return F.avg_pool2d(m.small(enlarged(x, 10)), 5), F.avg_pool2d(m.large(enlarged(x[:, :6], 48)), 12)


def int8_layers() -> Parts:
    depthwise = [nn.Conv2d(37, 37, taps, padding="same", groups=37) for taps in ((1, 3), 3, 5, 7)]
    return chain(
        nn.Conv2d(3, 37, 3),
        *depthwise,
        nn.Conv2d(37, 6, 1),
        nn.Conv2d(6, 4, 2, groups=2),
        nn.ConvTranspose2d(4, 3, (3, 1), 2),
        nn.Flatten(1, 2),
        nn.Linear(7, 70),
    )


def conv_and_linear() -> Parts:
    return chain(nn.Conv2d(3, 19, 3), nn.Flatten(2), nn.Linear(21, 70))


@torch.library.register_fake("quantized_decomposed::mixed_linear")
def _(x: Tensor, levels: Tensor, *_rest: Any) -> Tensor:
    return x.new_empty(*x.shape[:-1], levels.shape[0])


def mixed_linear(x: Tensor, levels: Tensor, scales: Tensor) -> Any:
    return QUANTIZED.mixed_linear(x, levels, scales, None)


def dequantized_linear(x: Tensor, levels: Tensor, scales: Tensor) -> Tensor:
    return F.linear(x, (levels.unflatten(1, (scales.shape[1], -1)) * scales[..., None]).flatten(1))


def grouped_weights(linear: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Forward:
    """Multiplies each weight by the input as it is, and by the input rounded to 8 bits with a scale for each row."""

    def forward(m: Any, x: Tensor) -> list[Tensor]:
        scale, zero_point = QUANTIZED.choose_qparams_per_token_asymmetric(x, torch.int8)
        levels = QUANTIZED.quantize_per_token(x, scale, zero_point, -128, 127, torch.int8)
        rounded = QUANTIZED.dequantize_per_token(levels, scale, zero_point, -128, 127, torch.int8, torch.float32)
        return [linear(rows, *pair) for rows in (x, rounded) for pair in ((m.w8, m.s8), (m.w4, m.s4))]

    return forward


def grouped_parts() -> Parts:
    return dict(
        w8=ints(-127, 128, 45, 96, dtype=torch.int8),
        s8=torch.rand(45, 3) / 100,
        w4=ints(-8, 8, 45, 96, dtype=torch.int8),
        s4=torch.rand(45, 4) / 10,
    )


RECIPES = [
    Recipe(
        "float_layers",
        "Plain, depthwise, grouped and transposed convolutions, an inverted bottleneck, and constant matrices.",
        float_layers,
        shaped((1, 3, 5, 4), calls=1),
        float_parts,
    ),
    Recipe(
        "winograd",
        "Two 3x3 convolutions, whose sizes suit Winograd tiles of 2 and of 4.",
        winograd,
        shaped((1, 16, 3, 3), calls=1),
        lambda: dict(small=nn.Conv2d(16, 32, 3, padding=1), large=nn.Conv2d(6, 19, 3, padding=1)),
    ),
    Recipe(
        "operands_as_weights",
        "A product of two inputs whose sizes change, and a convolution whose filters are an input.",
        lambda m, a, b, x, filters: (a @ b, F.conv2d(x, filters, groups=2)),
        over(
            lambda k, n: (rand(2, 3, k), rand(2, k, n), rand(1, 4, 3, 3), rand(6, 2, 2, 2)), (5, 37), (11, 70), (2, 3)
        ),
        dynamic=({2: K}, {1: K, 2: N}, None, None),
    ),
    Recipe(
        "half_arithmetic",
        "Layers large enough for half precision. The tolerance is that of bfloat16's 8 bits.",
        run_chain,
        shaped((1, 16, 5, 5), calls=1),
        lambda: chain(nn.Conv2d(16, 29, 3, 2), nn.Flatten(), nn.Linear(116, 37)),
        tolerance=sqnr(40),
    ),
    Recipe(
        "int8_layers",
        "Int8 convolutions: plain, grouped, transposed, and depthwise with 3, 9, 25 and 49 taps.",
        run_chain,
        shaped((1, 3, 7, 7), calls=1),
        int8_layers,
        XNNPACK,
        sqnr(33),
        quantize=pt2e(is_per_channel=True),
    ),
    Recipe(
        "dynamic_8bit",
        "A dynamically quantized convolution and linear layer, both of odd depth.",
        run_chain,
        shaped((1, 3, 5, 9), calls=1),
        conv_and_linear,
        tolerance=sqnr(35),
        quantize=pt2e(is_per_channel=True, is_dynamic=True),
    ),
    Recipe(
        "dynamic_4bit",
        "A dynamically quantized convolution and linear layer with 4-bit weights, both of odd depth.",
        run_chain,
        shaped((1, 3, 5, 9), calls=1),
        conv_and_linear,
        tolerance=sqnr(35),
        quantize=pt2e(is_per_channel=True, is_dynamic=True, weight_qmin=-8, weight_qmax=7),
    ),
    Recipe(
        "three_groups",
        "A dynamically quantized linear layer with 4-bit weights in an odd number of groups.",
        run_chain,
        shaped((3, 96), calls=1),
        lambda: chain(nn.Linear(96, 35)),
        XNNPACK,
        sqnr(40),
        quantize=torchao_weights(linear=(4, 32)),
    ),
    Recipe(
        "grouped_weights",
        "Float and dynamically quantized inputs times 8-bit and 4-bit weights with float scales for their groups.",
        grouped_weights(mixed_linear),
        shaped((3, 96), calls=1),
        grouped_parts,
        tolerance=sqnr(80),
        truth=grouped_weights(dequantized_linear),
    ),
]
