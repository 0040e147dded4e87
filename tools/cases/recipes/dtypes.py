"""Every type but float32, and promotion between types."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import bfloat16, float16, float64, int8, int16, int32, nn, uint8

from .recipe import BF16, BOTH, F16, F64, Parts, Recipe, chain, ints, mask, rand, run_chain, shaped, twice


def cnn(dtype: torch.dtype) -> Parts:
    layers = [
        nn.Conv2d(3, 7, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(7, 7, 3, groups=7),
        nn.Flatten(),
        nn.Linear(14, 9),
    ]
    return chain(*(layer.to(dtype) for layer in layers))


def mlp(dtype: torch.dtype) -> Parts:
    return chain(*(layer.to(dtype) for layer in [nn.Linear(37, 21), nn.LayerNorm(21), nn.GELU(), nn.Linear(21, 11)]))


RECIPES = [
    Recipe(
        "f16_cnn",
        "A small float16 CNN.",
        run_chain,
        shaped((2, 3, 7, 9), dtype=float16),
        lambda: cnn(float16),
        BOTH,
        F16,
    ),
    Recipe(
        "bf16_mlp",
        "Linear layers, layer norm and GELU in bfloat16.",
        run_chain,
        shaped((5, 37), dtype=bfloat16),
        lambda: mlp(bfloat16),
        BOTH,
        BF16,
    ),
    Recipe(
        "f64_cnn",
        "A float64 CNN; computing in float32 fails.",
        run_chain,
        shaped((2, 3, 7, 9), dtype=float64),
        lambda: cnn(float64),
        tolerance=F64,
    ),
    Recipe(
        "f16_norms_of_large_values",
        "The variance is beyond float16's range, so it must be accumulated wider.",
        lambda m, x: (F.layer_norm(x, (1024,)), F.group_norm(x.view(2, 4, 256), 2)),
        twice(lambda: ((300 * rand(2, 1024)).half(),)),
        tolerance=F16,
    ),
    Recipe(
        "integer_division",
        "Floor and truncating division and both remainders, with every mix of signs.",
        lambda m, a, b: (a // b, torch.div(a, b, rounding_mode="trunc"), a % b, torch.fmod(a, b), a / b, a % -3),
        twice(lambda: (ints(-50, 50, 5, 7, dtype=int32), (ints(1, 9, 7) * (2 * mask(7) - 1)).int())),
    ),
    Recipe(
        "integer_wraparound",
        "Narrow integers wrap, sums widen, and int64 keeps bits that a double would lose.",
        lambda m, u, i, big: (u + u, u - 200, i * i, i.sum(1), u.cumsum(0), big + 1, big.amax(0), (big & 0xFF) ^ big),
        twice(lambda: (ints(0, 256, 3, 5, dtype=uint8), ints(-128, 128, 3, 5, dtype=int8), ints(2**60, 2**61, 2, 3))),
    ),
    Recipe(
        "shift_operators",
        "Python's shifts reach the file as operators that are in none of the kernel lists.",
        lambda m, x: (x >> 3, x << 2),
        twice(lambda: (ints(-999, 999, 3, 5, dtype=int32),)),
    ),
    Recipe(
        "bool_logic",
        "Logic, reductions and selection on bool tensors.",
        lambda m, a, b, x: (
            a & ~b,
            a ^ b,
            a + b,
            (a & b).any(1),
            (a | b).all(0),
            a.sum(),
            x.masked_fill(b, -2.5),
            torch.where(a, x, 1),
        ),
        twice(lambda: (mask(4, 5), mask(5), rand(4, 5))),
    ),
    Recipe(
        "promotion",
        "Result types of mixed operands, where rank-0 tensors and literals count for less.",
        lambda m, u, i, x, wide, flag: (
            u + i,
            i * 0.5,
            i * x,
            x * wide,
            flag + 2,
            i > x,
            i.sin(),
            torch.cat([i, x]),
            u.clamp(0.5, 99.5),
        ),
        twice(
            lambda: (ints(0, 256, 6, dtype=uint8), ints(-9, 9, 6, dtype=int8), rand(6), rand(dtype=float64), mask(6))
        ),
    ),
    Recipe(
        "casts",
        "Casts truncate toward zero, test for non-zero, and round to the nearest even.",
        lambda m, x: (x.to(int32), x.to(int16).double(), x.trunc().bool(), x.half(), x.bfloat16(), x.round().long()),
        twice(lambda: (torch.cat([20 * rand(21), torch.tensor([0.5, 1.5, 2.5, -0.5, -1.5, 257.0, 259.0, 2049.0])]),)),
    ),
    Recipe(
        "non_finite",
        "Infinities and NaN pass through comparisons, clamps, maxima and a masked softmax.",
        lambda m, x: (
            x.isnan(),
            x.isinf(),
            x.relu(),
            x.clamp(-1, 1),
            torch.maximum(x, -x),
            x.amax(1),
            x.sigmoid(),
            x[2].softmax(0),
        ),
        twice(
            lambda: (
                rand(3, 4) + torch.tensor([[0, torch.nan, 0, 0], [0, 0, torch.inf, 0], [-torch.inf, 0, 0, -torch.inf]]),
            )
        ),
    ),
    Recipe(
        "image_bytes_in",
        "A uint8 image is reordered and normalized, and class indices come out.",
        lambda m, image: m.conv((image.permute(0, 3, 1, 2) / 255 - m.mean) * 4).argmax(1).to(uint8),
        twice(lambda: (ints(0, 256, 1, 6, 7, 3, dtype=uint8),)),
        lambda: dict(mean=torch.rand(3, 1, 1), conv=nn.Conv2d(3, 5, 3)),
        BOTH,
    ),
]
