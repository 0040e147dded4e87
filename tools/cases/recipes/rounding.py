"""Models that amplify rounding, for the tests of `preheat verify`. No runtime is held to their recorded answers."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .recipe import XNNPACK, Parts, Recipe, chain, pt2e, rand, run_chain, shaped, sqnr


def tied_filters() -> Parts:
    """Every filter has the same weights in another order, so on a flat image only rounding separates the sums."""
    conv, weights = nn.Conv2d(32, 24, 1, bias=False), rand(32).abs()
    conv.weight.copy_(torch.stack([weights[torch.randperm(32)] for _ in range(24)]).view(24, 32, 1, 1))
    return dict(conv=conv)


def best_of_ties(m: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    scores = m.conv(x.abs().expand(1, 32, 3, 4)).relu()
    return scores.flatten(1).topk(5)[1], scores.argmax(1)


def deep_convs() -> Parts:
    """Weights of this size without biases make each layer spread the differences in its input."""
    convs = [nn.Conv2d(8, 8, 3, padding=1, bias=False) for _ in range(12)]
    for conv in convs:
        conv.weight.copy_(conv.weight - conv.weight.mean((1, 2, 3), keepdim=True)).mul_(3)
    return chain(*(layer for conv in convs for layer in (conv, nn.ReLU())))


RECIPES = [
    Recipe(
        "tied_top_k", "A top-k and an argmax among ties.", best_of_ties, shaped((1, 1, 3, 4), calls=1), tied_filters
    ),
    Recipe(
        "deep_int8",
        "Twelve int8 convolutions.",
        run_chain,
        lambda: [(torch.rand(1, 8, 12, 12) * 2 - 1,)],
        deep_convs,
        XNNPACK,
        sqnr(10),
        quantize=pt2e(is_per_channel=True),
    ),
]
