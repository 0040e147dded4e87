"""Quantized models. The truth is the converted eager model, so only rounding separates a runtime from it."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from .recipe import (
    BOTH,
    XNNPACK,
    Parts,
    Recipe,
    chain,
    fuse_quantized,
    ints,
    nhwc,
    over,
    pt2e,
    rand,
    run_chain,
    shaped,
    shaped_nhwc,
    sqnr,
    torchao_weights,
    twice,
)

ROWS = ({0: Dim("rows", max=9)},)
TOKENS = twice(lambda: (ints(0, 19, 2, 5),))


def residual(m: Any, x: Tensor) -> Tensor:
    y = m.stem(x).relu()
    return m.head(F.max_pool2d(y + F.relu6(m.depthwise(y)), 2).flatten(1))


def residual_parts() -> Parts:
    stem = nn.Sequential(nn.Conv2d(3, 7, 3, padding=1), nn.BatchNorm2d(7))
    return dict(stem=stem, depthwise=nn.Conv2d(7, 7, 3, padding=1, groups=7), head=nn.Linear(84, 37))


def mlp() -> Parts:
    return chain(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 27, bias=False))


def table() -> Parts:
    return chain(nn.Embedding(19, 64))


def attend_and_mask(m: Any, x: Tensor, present: Tensor) -> Tensor:
    """A padded query sees no key, so its softmax is NaN, and stays NaN through the layer until it is masked."""
    scores = (x @ x.transpose(1, 2) / 8).masked_fill(~(present[:, None] & present[:, :, None]), -torch.inf)
    return torch.where(present[..., None], m.layers(scores.softmax(-1) @ x), 0.0)


def look_up_scaled_rows(m: Any, tokens: Tensor) -> Tensor:
    return torch.ops.quantized_decomposed.embedding_byte(m.rows, m.scales, None, -128, 127, tokens)


RECIPES = [
    Recipe(
        "discarded_row_not_finite",
        "Rows of NaN pass through a dynamically quantized layer, and are then zeroed.",
        attend_and_mask,
        over(lambda n: (rand(1, 6, 32), torch.arange(6)[None] < n), 4, 6, 1),
        lambda: chain(nn.Linear(32, 24)),
        XNNPACK,
        sqnr(30),
        quantize=torchao_weights(linear=(4, 32)),
    ),
    Recipe(
        "scale_not_positive",
        "An 8-bit table in which one row's scale is zero and another's is negative.",
        look_up_scaled_rows,
        lambda: [(torch.tensor([[0, 1, 2], [3, 2, 0]]),)],
        lambda: dict(rows=ints(-128, 128, 4, 8, dtype=torch.int8), scales=torch.tensor([0.0, 0.02, -0.01, 0.5])),
        tolerance=sqnr(80),
    ),
    Recipe(
        "static_per_tensor",
        "A residual CNN in int8 with one scale for each weight.",
        residual,
        shaped((2, 3, 7, 9)),
        residual_parts,
        BOTH,
        sqnr(33),
        quantize=pt2e(),
    ),
    Recipe(
        "static_per_channel",
        "A residual CNN in int8 with per-channel weights.",
        residual,
        shaped((2, 3, 7, 9)),
        residual_parts,
        BOTH,
        sqnr(33),
        quantize=pt2e(is_per_channel=True),
    ),
    Recipe(
        "static_concat_and_multiply",
        "Int8 branches of different ranges are multiplied, joined and averaged.",
        lambda m, x: ((y := torch.cat([(a := m.left(x)), a * m.right(x)], 1)), F.adaptive_avg_pool2d(y, 1)),
        shaped((2, 3, 5, 6)),
        lambda: dict(left=nn.Conv2d(3, 5, 1), right=nn.Conv2d(3, 5, 3, padding=1)),
        XNNPACK,
        sqnr(33),
        quantize=pt2e(is_per_channel=True),
    ),
    Recipe(
        "static_same_padding_even_kernel",
        "An even kernel with 'same' padding needs one more row below than above.",
        lambda m, x: m.conv(x.reshape(1, 1, 256, 1)).relu(),
        shaped((1, 256)),
        lambda: dict(conv=nn.Conv2d(1, 16, (32, 1), padding="same")),
        XNNPACK,
        sqnr(38),
        quantize=pt2e(is_per_channel=True),
    ),
    Recipe(
        "static_channels_last_depthwise",
        "A channels-last depthwise filter, whose size-1 axis blurs its dim order.",
        run_chain,
        shaped_nhwc((1, 8, 7, 6)),
        lambda: chain(nhwc(nn.Conv2d(8, 8, 3, groups=8))),
        BOTH,
        sqnr(38),
        quantize=pt2e(is_per_channel=True),
    ),
    Recipe(
        "dynamic_linear",
        "Activations are quantized at run time; the number of rows changes.",
        run_chain,
        over(lambda n: (rand(n, 64),), 4, 9, 1),
        mlp,
        BOTH,
        sqnr(32),
        ROWS,
        quantize=pt2e(is_per_channel=True, is_dynamic=True),
    ),
    Recipe(
        "dynamic_conv_without_bias",
        "A dynamically quantized convolution that has no bias.",
        run_chain,
        shaped((1, 3, 8, 8)),
        lambda: chain(nn.Conv2d(3, 8, 3, bias=False)),
        XNNPACK,
        sqnr(35),
        quantize=pt2e(is_per_channel=True, is_dynamic=True),
    ),
    Recipe(
        "int4_grouped_linear",
        "Dynamic 8-bit activations and 4-bit weights in groups of 32.",
        run_chain,
        over(lambda n: (rand(n, 64),), 4, 9, 1),
        mlp,
        XNNPACK,
        sqnr(40),
        ROWS,
        quantize=torchao_weights(linear=(4, 32)),
    ),
    Recipe(
        "int4_per_channel_linear",
        "Dynamic 8-bit activations and 4-bit weights with one scale a row.",
        run_chain,
        shaped((5, 64)),
        mlp,
        XNNPACK,
        sqnr(32),
        quantize=pt2e(is_per_channel=True, is_dynamic=True, weight_qmin=-8, weight_qmax=7),
    ),
    Recipe(
        "embedding_8bit",
        "An 8-bit embedding table with one scale a row.",
        run_chain,
        TOKENS,
        table,
        tolerance=sqnr(80),
        quantize=torchao_weights(embedding=(8, 0)),
        options=fuse_quantized,
    ),
    Recipe(
        "embedding_4bit",
        "A packed 4-bit embedding table in groups of 32.",
        run_chain,
        TOKENS,
        table,
        tolerance=sqnr(80),
        quantize=torchao_weights(embedding=(4, 32)),
        options=fuse_quantized,
    ),
    Recipe(
        "int4_language_head",
        "A 4-bit embedding, a norm and a 4-bit linear layer, as language models use them.",
        run_chain,
        TOKENS,
        lambda: chain(nn.Embedding(19, 64), nn.RMSNorm(64, 1e-5), nn.Linear(64, 19, bias=False)),
        XNNPACK,
        sqnr(40),
        quantize=torchao_weights(embedding=(4, 32), linear=(4, 32)),
        options=fuse_quantized,
    ),
]
