"""Bounded shapes called below the bound, growing and shrinking, and shapes that depend on data."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from .recipe import BOTH, Recipe, chain, ints, mask, over, rand, run_chain

N, H, W = Dim("n", max=12), Dim("h", min=6, max=20), Dim("w", min=6, max=20)
LONG = Dim("long", max=1024)


def attention(m: Any, tokens: Tensor) -> Tensor:
    length = tokens.shape[1]
    x = m.embed(tokens) + m.place(torch.arange(length))
    q, k, v = m.qkv(x).view(1, length, 3, 2, 5).permute(2, 0, 3, 1, 4)
    return m.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(1, length, 10))


def size_arithmetic(m: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor, int]:
    n = x.shape[0]
    return x.reshape(3 * n) / n, torch.arange(2 * n + 1), x[n - 2] + n % 3 - n // 4, 2 * n - 1


def prefix(m: Any, x: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    n = count.item()
    torch._check(n >= 1)
    torch._check(n <= 9)
    head = x.narrow(0, 0, n)
    return head * 2, head.sum(0)


RECIPES = [
    Recipe(
        "batch",
        "A dynamic batch through linear layers.",
        run_chain,
        over(lambda n: (rand(n, 7),), 5, 1, 12, 3),
        lambda: chain(nn.Linear(7, 13), nn.ReLU(), nn.Linear(13, 4)),
        BOTH,
        dynamic=({0: N},),
    ),
    Recipe(
        "image_size",
        "Height and width change under strided, depthwise and pooling layers.",
        run_chain,
        over(lambda h, w: (rand(1, 3, h, w),), (12, 10), (7, 19), (20, 20), (9, 8)),
        lambda: chain(
            nn.Conv2d(3, 5, 3, 2, 1),
            nn.BatchNorm2d(5),
            nn.ReLU(),
            nn.Conv2d(5, 5, 3, 1, 1, groups=5),
            nn.MaxPool2d(3, 1, 1),
        ),
        BOTH,
        dynamic=({2: H, 3: W},),
    ),
    Recipe(
        "sequence_attention",
        "Causal attention over a changing number of tokens.",
        attention,
        over(lambda n: (ints(0, 17, 1, n),), 6, 2, 12, 1, 7),
        lambda: dict(
            embed=nn.Embedding(17, 10), place=nn.Embedding(12, 10), qkv=nn.Linear(10, 30), out=nn.Linear(10, 3)
        ),
        BOTH,
        dynamic=({1: N},),
    ),
    Recipe(
        "outer_difference",
        "A row minus a column: both output axes grow with the inputs.",
        lambda m, row, column: row - column,
        over(lambda n: (rand(1, n), rand(n, 1)), 2, 4, 3),
        on=BOTH,
        dynamic=({1: LONG}, {0: LONG}),
    ),
    Recipe(
        "concat_and_reduce",
        "Two independent lengths are joined; the mean divides by the actual length.",
        lambda m, a, b: ((y := torch.cat([a, b.relu()], 1)).softmax(1), y.mean(1), y.var(1)),
        over(lambda n, k: (rand(2, n, 3), rand(2, k, 3)), (4, 7), (12, 6), (1, 20), (2, 6)),
        on=BOTH,
        dynamic=({1: N}, {1: W}),
    ),
    Recipe(
        "resize_by_factor",
        "An upsampling whose target follows the input.",
        lambda m, x: F.interpolate(m.conv(x), scale_factor=2.0, mode="bilinear"),
        over(lambda h, w: (rand(1, 2, h, w),), (8, 7), (6, 11), (9, 6)),
        lambda: dict(conv=nn.Conv2d(2, 2, 3)),
        BOTH,
        dynamic=({2: H, 3: W},),
    ),
    Recipe(
        "size_arithmetic",
        "Sizes feed a reshape, a range, an index, a divisor and an integer output.",
        size_arithmetic,
        over(lambda n: (rand(n, 3),), 8, 20, 6, 13),
        dynamic=({0: W},),
    ),
    Recipe(
        "negative_size_arithmetic",
        "Remainder and floor division of a negative size difference follow Python.",
        lambda m, x: x * ((3 - x.shape[0]) % 4) + (3 - x.shape[0]) // 4,
        over(lambda n: (rand(n),), 6, 9, 8),
        dynamic=({0: N},),
    ),
    Recipe(
        "integer_input",
        "An integer input that stays symbolic scales a tensor, bounds a slice and gives an output.",
        lambda m, x, n: (x * n + x[:n].sum(), n * 2),
        over(lambda n: (rand(6), n), 3, 5, 2),
        dynamic=(None, Dim.DYNAMIC),
    ),
    Recipe(
        "nonzero",
        "The number of results depends on the data, and is once zero and once the maximum.",
        lambda m, x: ((where := (x > 0).nonzero()), where.sum(0)),
        over(lambda shift: (rand(4, 5) + shift,), 0, -9, 9, -1),
    ),
    Recipe(
        "masked_select",
        "Arithmetic on a selection of unknown length.",
        lambda m, x, keep: ((y := x.masked_select(keep)).exp(), y.sum()),
        over(lambda: (rand(3, 7), mask(3, 7)), (), (), ()),
    ),
    Recipe(
        "length_from_item",
        "A tensor's value sets the length of a slice.",
        prefix,
        over(lambda n: (rand(9, 4), torch.tensor(n)), 4, 9, 1, 6),
    ),
]
