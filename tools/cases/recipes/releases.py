"""The same few models as each old release writes them. A case's name starts with the installed release."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from .recipe import RELEASE, XNNPACK, Parts, Recipe, over, pt2e, rand, shaped, sqnr

PREFIX = "v{}_{}_".format(*RELEASE)
IMAGES = shaped((2, 3, 9, 7))


def cnn(m: Any, x: Tensor) -> Tensor:
    y = m.stem(x)
    return m.head(F.max_pool2d(y + m.depthwise(y), 2, 2).view(2, 60))


def cnn_parts() -> Parts:
    stem = nn.Sequential(nn.Conv2d(3, 5, 3, padding=1), nn.BatchNorm2d(5), nn.ReLU())
    return dict(stem=stem, depthwise=nn.Conv2d(5, 5, 3, padding=1, groups=5), head=nn.Linear(60, 31))


def attention(m: Any, x: Tensor) -> Tensor:
    q, k, v = m.qkv(x).view(1, 5, 3, 2, 4).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v, m.bias)


def remember(m: Any, x: Tensor, position: Tensor) -> Tensor:
    m.cache[position] = x
    m.count.add_(1)
    return m.cache.view(3, 4).sum(0) / m.count


RECIPES = [
    Recipe(PREFIX + "cnn", "A residual CNN.", cnn, IMAGES, cnn_parts, XNNPACK),
    Recipe(
        PREFIX + "int8_cnn",
        "A residual CNN in int8 with per-channel weights.",
        cnn,
        IMAGES,
        cnn_parts,
        XNNPACK,
        sqnr(30),
        quantize=pt2e(is_per_channel=True),
    ),
    Recipe(
        PREFIX + "attention",
        "Attention with an additive mask.",
        attention,
        shaped((1, 5, 7)),
        lambda: dict(qkv=nn.Linear(7, 24), bias=rand(5, 5)),
        XNNPACK,
    ),
    Recipe(
        PREFIX + "cond",
        "A cond on the data, with a linear layer in one branch.",
        lambda m, x: torch.cond(x.sum() > 0, lambda x: m.fc(x).relu(), lambda x: x.sin(), (x,)) * 2,
        over(lambda shift: (rand(3, 5) + shift,), 2, -2),
        lambda: dict(fc=nn.Linear(5, 5)),
    ),
    Recipe(
        PREFIX + "state",
        "A cache and a counter.",
        remember,
        over(lambda at: (rand(1, 3), torch.tensor([at])), 0, 3, 0),
        lambda: dict(cache=torch.zeros(4, 3), count=torch.zeros(1)),
    ),
    Recipe(
        PREFIX + "dynamic_cast",
        "A dynamic batch, reshaped and cast.",
        lambda m, x: ((y := m.fc(x)).view(-1).to(torch.int32), y.clone()),
        over(lambda n: (9 * rand(n, 4),), 3, 8, 2),
        lambda: dict(fc=nn.Linear(4, 3)),
        dynamic=({0: Dim("n", max=8)},),
    ),
]
if RELEASE >= (0, 6):
    RECIPES.append(
        Recipe(
            PREFIX + "data_file", "Weights in a .ptd file.", cnn, IMAGES, cnn_parts, data_file=lambda name: "weights"
        )
    )
