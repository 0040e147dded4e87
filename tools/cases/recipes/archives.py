"""What only the archives of torch.export.save can hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.export import Dim
from torchao import quantization as ao

from .recipe import Parts, Quantize, Recipe, chain, over, pt2e, rand, run_chain, shaped, sqnr

HALF = Dim("half", min=2, max=16)


def quantized_by(config: Callable[[], Any]) -> Quantize:
    def quantize(module: nn.Module, *_: Any) -> nn.Module:
        ao.quantize_(module, config())
        return module

    return quantize


def halve_until_small(m: Any, x: Tensor) -> Any:
    return torch.while_loop(
        lambda n, y: y.abs().max() > 0.1, lambda n, y: (n + 1, m.fc(y).tanh() * 0.5), (torch.tensor(0), x)
    )


def running_mean(m: Any, x: Tensor) -> Any:
    m.previous.copy_(m.mean)
    m.mean.mul_(0.9).add_(x.mean(0), alpha=0.1)
    return x - m.mean + m.previous


def detect(m: Any, image: Tensor, corners: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    boxes = torch.cat([corners * 8, corners * 8 + 6], 1)
    pooled = torchvision.ops.roi_align(m.conv(image), [boxes[:3]], 2, sampling_ratio=2)
    return torchvision.ops.nms(boxes, scores, 0.3), pooled


def with_names(m: Any, image: Tensor, shift: Tensor) -> dict[str, Tensor]:
    return {"scores": image.mean((2, 3)) - shift, "peak": image.amax((1, 2, 3))}


def fill_cache(m: Any, rows: Tensor, places: Tensor) -> Any:
    return (m.cache.index_copy_(1, places, rows) @ rows.mT).amax(1)


def recur(m: Any, x: Tensor) -> Any:
    return m.lstm(x)[0], m.gru(x.transpose(0, 1))[1], m.cell(x[:, 0])[1]


def mlp(width: int = 32) -> Parts:
    return chain(nn.Linear(64, width), nn.SiLU(), nn.Linear(width, 8))


# These are about operators that decomposing would remove.
AS_EXPORTED = [
    Recipe(
        "recurrent_dynamic_batch",
        "An LSTM, a GRU and a cell with a dynamic batch.",
        recur,
        over(lambda n: (rand(n, 3, 2),), 2, 5, 1),
        lambda: {
            "lstm": nn.LSTM(2, 3, batch_first=True),
            "gru": nn.GRU(2, 2, bidirectional=True),
            "cell": nn.LSTMCell(2, 2),
        },
        dynamic=({0: Dim("batch", max=8)},),
    ),
    Recipe(
        "unbounded_chunks",
        "Chunks along a dynamic axis, of which the last may shrink as the axis grows.",
        lambda m, x: (*x.chunk(2, 1), *x.chunk(3, 1)),
        over(lambda n: (rand(2, n),), 8, 10, 9, 6),
        dynamic=({1: Dim.AUTO},),
    ),
]

RECIPES = [
    Recipe(
        "while_loop",
        "A loop whose count depends on the data.",
        halve_until_small,
        shaped((3, 5)),
        lambda: {"fc": nn.Linear(5, 5, bias=False)},
    ),
    Recipe(
        "buffers_with_initial_values",
        "Buffers that start as random numbers, one copied into the other.",
        running_mean,
        shaped((4, 6), calls=4),
        lambda: {"mean": rand(6), "previous": rand(6)},
    ),
    Recipe(
        "views_as_constants",
        "Constants that are transposed, sliced with a step and expanded.",
        lambda m, x: (x @ m.a + m.b) * m.c,
        shaped((3, 4)),
        lambda: {"a": rand(6, 4).t(), "b": rand(13)[1::2], "c": rand(1, 6).expand(3, 6)},
    ),
    Recipe(
        "related_axes",
        "One axis is twice another.",
        lambda m, a, b: a + b.reshape(-1, 2, 3).sum(1),
        over(lambda n: (rand(n, 3), rand(2 * n, 3)), 4, 9, 2),
        dynamic=({0: HALF}, {0: 2 * HALF}),
    ),
    Recipe(
        "unbounded_length",
        "A length with no upper bound, called beyond the example's.",
        lambda m, x: m.layers(x).mean(1),
        over(lambda n: (rand(1, n, 64),), 5, 3, 40),
        mlp,
        dynamic=({1: Dim.DYNAMIC},),
    ),
    Recipe(
        "generous_bounds",
        "Bounds that no memory could hold all at once. The height grows up to its own.",
        lambda m, x: (x * m.scales).amax((1, 2, 3)),
        over(lambda *sizes: (rand(sizes[0], 1, *sizes[1:]),), (2, 4, 5), (1, 600, 1), (1, 1024, 1), (3, 2, 7)),
        lambda: {"scales": rand(32, 1, 1)},
        dynamic=({axis: Dim(name, max=1024) for axis, name in [(0, "batch"), (2, "height"), (3, "width")]},),
    ),
    Recipe(
        "named_ports",
        "Two inputs, a dict as the result, and a bounded batch.",
        with_names,
        over(lambda n: (rand(n, 3, 4, 4), rand(3)), 2, 8, 1),
        dynamic=({0: Dim("batch", max=8)}, None),
    ),
    Recipe(
        "cache_by_index_copy",
        "A cache that takes a dynamic number of rows, as in the language models of transformers.",
        fill_cache,
        over(lambda start, n: (rand(2, n, 8), torch.arange(start, start + n)), (0, 3), (3, 2)),
        lambda: {"cache": torch.zeros(2, 24, 8)},
        dynamic=({1: HALF}, {0: HALF}),
    ),
    Recipe(
        "detection_operators",
        "torchvision's nms and roi_align.",
        detect,
        lambda: [(rand(1, 2, 16, 16), torch.rand(12, 2), torch.rand(12)) for _ in range(2)],
        lambda: {"conv": nn.Conv2d(2, 3, 1)},
    ),
    Recipe(
        "checked_inverse",
        "An operator that raises an error for some data, which is a side effect once it is decomposed.",
        lambda m, x: torch.linalg.inv(x @ x.mT + torch.diag(x[0].abs())),
        shaped((3, 3), dtype=torch.float64),
    ),
    Recipe(
        "torchao_weights_with_zero_points",
        "Asymmetric 4-bit weights with float activations.",
        run_chain,
        shaped((3, 64)),
        lambda: mlp(96),
        tolerance=sqnr(60),
        quantize=quantized_by(
            lambda: ao.IntxWeightOnlyConfig(
                weight_dtype=torch.int4, granularity=ao.PerGroup(32), mapping_type=ao.MappingType.ASYMMETRIC
            )
        ),
    ),
    Recipe(
        "torchao_8da4w",
        "Dynamic 8-bit activations and 4-bit weights, with a dynamic length.",
        run_chain,
        over(lambda n: (rand(1, n, 64),), 3, 7),
        lambda: mlp(96),
        tolerance=sqnr(33),
        dynamic=({1: Dim("length", max=8)},),
        quantize=quantized_by(
            lambda: ao.Int8DynamicActivationIntxWeightConfig(
                weight_dtype=torch.int4, weight_granularity=ao.PerGroup(32)
            )
        ),
    ),
    Recipe(
        "narrow_activations",
        "Static quantization to 7 bits.",
        run_chain,
        shaped((1, 3, 8, 8)),
        lambda: chain(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 4, 1)),
        tolerance=sqnr(30),
        quantize=pt2e(is_per_channel=True, act_qmin=-64, act_qmax=63),
    ),
]
