"""Dim orders, strided constants, and degenerate shapes."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .recipe import BOTH, XNNPACK, Parts, Recipe, chain, nhwc, rand, run_chain, shaped, shaped_nhwc, twice, weight

# With equal sizes, no shape gives away which axis is which.
CUBE = (1, 3, 3, 3)


def image_layers() -> Parts:
    return dict(conv=nn.Conv2d(3, 3, 1), second=nn.Conv2d(3, 3, 1), prelu=nn.PReLU(3), fc=nn.Linear(3, 3))


def softmax_after_each_image_node(m: Any, *x: Tensor) -> list[Tensor]:
    """Each of these nodes leaves its result channels-last in a delegated file."""
    results = [
        m.conv(x[0]),
        m.prelu(x[1]),
        F.max_pool2d(x[2], 3, 1, 1),
        F.avg_pool2d(x[3], 2, 1),
        F.interpolate(x[4], size=(4, 5), mode="bilinear"),
        x[5].mean((2, 3), keepdim=True) * x[5],
        x[6].max(2, keepdim=True)[0],
    ]
    return [result.softmax(-1) for result in results]


def softmax_after_moves(m: Any, x: Tensor, y: Tensor) -> list[Tensor]:
    """Some of these nodes keep a channels-last layout, and the others return to the logical one."""
    image = m.conv(x)
    results = [
        torch.cat([image, y], 3),
        image[:, :, 1:],
        F.pad(image, (1, 0, 0, 2)),
        y + image.sigmoid(),
        image * y[0, 0],
        m.fc(image),
        image.reshape(3, 1, 3, 3),
    ]
    return [result.softmax(-1) for result in results]


def softmax_around_permutes(m: Any, x: Tensor, y: Tensor) -> list[Tensor]:
    """The orders (0, 3, 1, 2) and (0, 2, 3, 1) are also those by which the exporter changes the layout."""
    image, first, last = m.conv(x), (0, 3, 1, 2), (0, 2, 3, 1)
    return [
        image.permute(first).softmax(-1),
        image.permute(last).softmax(-1),
        image.transpose(1, 2).softmax(-1),
        image.tanh().permute(last).softmax(-1).permute(first),
        m.second(image.sigmoid().permute(first).softmax(-1)),
        m.second(image.relu().permute(first).softmax(-1).permute(last)),
        y.permute(last).softmax(-1).permute(first),
        m.second(y.tanh().permute(last).softmax(-1)),
        y.permute(first).softmax(-1).permute(last),
    ]


def softmax_after_memory_formats(m: Any, x: Tensor, y: Tensor, z: Tensor) -> list[Tensor]:
    """The model's own changes of memory format become transposes that look like its permutes."""
    return [
        nhwc(x).softmax(-1),
        m.conv(nhwc(y)).to(memory_format=torch.contiguous_format, copy=True).softmax(-1),
        z.softmax(-1),
        z.sigmoid().to(memory_format=torch.contiguous_format, copy=True).softmax(-1),
    ]


RECIPES = [
    Recipe(
        "softmax_after_each_image_node",
        "A softmax over the width after each kind of node that XNNPACK runs channels-last.",
        softmax_after_each_image_node,
        shaped(*[CUBE] * 7, calls=1),
        image_layers,
        XNNPACK,
    ),
    Recipe(
        "softmax_after_moves",
        "A softmax over the width after a convolution and one more node.",
        softmax_after_moves,
        shaped(CUBE, CUBE, calls=1),
        image_layers,
        XNNPACK,
    ),
    Recipe(
        "softmax_around_permutes",
        "A softmax between the model's own permutes, with and without convolutions.",
        softmax_around_permutes,
        shaped(CUBE, CUBE, calls=1),
        image_layers,
        XNNPACK,
    ),
    Recipe(
        "softmax_after_memory_formats",
        "A softmax after explicit changes of memory format, and on a channels-last input.",
        softmax_after_memory_formats,
        lambda: [(rand(*CUBE), rand(*CUBE), nhwc(rand(*CUBE)))],
        image_layers,
        XNNPACK,
    ),
    Recipe(
        "channels_last_cnn",
        "Channels-last input, weights and output.",
        run_chain,
        shaped_nhwc((2, 3, 9, 7)),
        lambda: chain(
            nhwc(nn.Conv2d(3, 5, 3, padding=1)), nn.BatchNorm2d(5), nn.ReLU(), nn.MaxPool2d(2), nhwc(nn.Conv2d(5, 4, 2))
        ),
    ),
    Recipe(
        "channels_last_input",
        "Channels-last input and output around contiguous weights.",
        run_chain,
        shaped_nhwc((2, 3, 9, 7)),
        lambda: chain(nn.Conv2d(3, 5, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(5, 4, 2)),
        XNNPACK,
    ),
    Recipe(
        "channels_last_weights_only",
        "A channels-last filter on a contiguous input.",
        run_chain,
        shaped((1, 4, 6, 5)),
        lambda: chain(nhwc(nn.Conv2d(4, 6, (3, 2), groups=2))),
    ),
    Recipe(
        "order_changes",
        "Explicit conversions to channels-last and back, one of them an output.",
        lambda m, x: (nhwc(x.sin()), m.conv(nhwc(x)).contiguous().flatten(1)),
        shaped((2, 3, 4, 5)),
        lambda: dict(conv=nn.Conv2d(3, 2, 2)),
        BOTH,
    ),
    Recipe(
        "operands_in_different_orders",
        "One input is channels-last and the other contiguous.",
        lambda m, a, b: (a * b, torch.where(a > b, b, a + 1)),
        twice(lambda: (nhwc(rand(2, 3, 4, 5)), rand(2, 3, 4, 5))),
    ),
    Recipe(
        "channels_last_data_movement",
        "Concat, unshuffle, slice-scatter and pad of a channels-last input.",
        lambda m, x: (
            torch.cat([x, x * 2], 1),
            F.pixel_unshuffle(x, 2),
            x.slice_scatter(-x[:, 1:3], 1, 0, 2),
            F.pad(x, (1, 0, 0, 2)),
        ),
        shaped_nhwc((2, 4, 4, 4)),
    ),
    Recipe(
        "channels_last_along_an_axis",
        "Top-k, cumulative sum and split of a channels-last input.",
        lambda m, x: (*x.topk(2, 1), x.cumsum(2), *x.split([1, 3], 1)),
        shaped_nhwc((2, 4, 4, 4)),
    ),
    Recipe(
        "channels_last_spatial_mean",
        "Convolution, sigmoid, then a mean that drops both spatial axes.",
        lambda m, x: m.conv(x).sigmoid().mean((2, 3)),
        shaped_nhwc((2, 5, 13, 7)),
        lambda: dict(conv=nn.Conv2d(5, 11, 3, padding=1)),
        BOTH,
    ),
    Recipe(
        "channels_last_linear",
        "A linear layer on a channels-last input, with no node for the change of order.",
        run_chain,
        shaped_nhwc((1, 2, 3, 10)),
        lambda: chain(nn.Linear(10, 10)),
        BOTH,
    ),
    Recipe(
        "channels_last_parameter",
        "Adds a channels-last parameter.",
        lambda m, x: x + m.offset,
        shaped((1, 2, 3, 4)),
        lambda: dict(offset=nn.Parameter(nhwc(rand(1, 2, 3, 4)))),
    ),
    Recipe(
        "channels_last_flatten",
        "A view with no instruction whose base is channels-last: the elements must move.",
        lambda m, x: x.flatten(2).sin(),
        shaped_nhwc((2, 3, 2, 5)),
    ),
    Recipe(
        "channels_last_constant_flatten",
        "A view with no instruction of a channels-last constant.",
        lambda m, x: m.table.flatten(2) + x,
        shaped((2, 3, 10)),
        lambda: dict(table=nhwc(rand(2, 3, 2, 5))),
    ),
    Recipe(
        "channels_last_single_channel",
        "Size-1 axes make the dim orders of the input and the depthwise filter unusual.",
        run_chain,
        shaped_nhwc((1, 1, 49, 10)),
        lambda: chain(nhwc(nn.Conv2d(1, 8, (10, 4), 2)), nhwc(nn.Conv2d(8, 8, 3, groups=8))),
        BOTH,
    ),
    Recipe(
        "strided_constants",
        "A transposed weight, and buffers that are a stepped slice and a slice at an offset.",
        lambda m, x: F.linear(x * m.stepped, m.transposed) + m.tail,
        shaped((3, 5)),
        lambda: dict(transposed=nn.Parameter(rand(5, 7).t()), stepped=rand(3, 10)[:, ::2], tail=rand(5, 7)[2:]),
        BOTH,
    ),
    Recipe(
        "axes_of_size_one",
        "Permutes, squeezes and reductions that move only axes of size 1.",
        lambda m, x: (
            x.permute(2, 1, 0, 3) * m.scale,
            x.squeeze().unsqueeze(1).softmax(1),
            x.transpose(0, 1).sum(3).expand(5, 3, 2),
        ),
        shaped((1, 5, 1, 1)),
        lambda: dict(scale=weight(1, 5, 1, 1)),
    ),
    Recipe(
        "zero_size",
        "An empty input is joined, summed, multiplied through and returned.",
        lambda m, x, empty: (torch.cat([empty, x]), empty.sum(0), empty.t() @ empty, empty * 2, x[:, 3:]),
        shaped((2, 3), (0, 3)),
    ),
    Recipe(
        "rank_zero",
        "Inputs, a constant and outputs of rank 0.",
        lambda m, x, s: (x * s + m.shift, (x.sum() * s).sigmoid(), s * m.shift),
        shaped((3, 4), ()),
        lambda: dict(shift=weight()),
        BOTH,
    ),
    Recipe(
        "result_in_an_odd_order",
        "A result that is neither contiguous nor channels-last, with sizes that do not show its order.",
        lambda m, x, y: torch.maximum(x, y),
        twice(lambda: (nhwc(rand(2, 3, 1, 3)), rand(3, 3))),
        on=XNNPACK,
    ),
]
