"""Weights in .ptd files, and programs inside a .bpte."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from .recipe import BOTH, Parts, Recipe, shaped


def classify(m: Any, x: Tensor) -> Tensor:
    return m.head(m.norm(m.conv(x).relu().flatten(1)))


def parts() -> Parts:
    return dict(conv=nn.Conv2d(3, 5, 3, 2), norm=nn.LayerNorm(30), head=nn.Linear(30, 7))


CALLS = shaped((2, 3, 7, 5))

RECIPES = [
    Recipe(
        "one_data_file",
        "All weights are in a .ptd file.",
        classify,
        CALLS,
        parts,
        BOTH,
        data_file=lambda name: "weights",
    ),
    Recipe(
        "two_data_files",
        "The head's weights are in a second .ptd file.",
        classify,
        CALLS,
        parts,
        BOTH,
        data_file=lambda name: "head" if "head" in name else "body",
    ),
    Recipe(
        "bundled", "The program lies inside a .bpte, with its test calls.", classify, CALLS, parts, BOTH, bundled=True
    ),
]
