"""cond, map and scan, alone and nested. The exporter refuses while_loop."""

from __future__ import annotations

from typing import Any

import torch
from functorch.experimental.control_flow import map as map_rows
from torch import Tensor, cond, nn
from torch._higher_order_ops.scan import scan
from torch.export import Dim

from .recipe import BOTH, Recipe, over, rand, shaped, weight

N, BATCH = Dim("n", max=9), Dim("batch", max=5)
YES, NO = torch.tensor(True), torch.tensor(False)
ALL_PAIRS = ((YES, YES), (NO, YES), (YES, NO), (NO, NO))


def nested(m: Any, x: Tensor, p: Tensor, q: Tensor) -> Tensor:
    return cond(
        p,
        lambda x: cond(q, lambda x: x.sin(), lambda x: x * m.w, (x + 1,)),
        lambda x: cond(q, torch.neg, torch.exp, (x,)) - 2,
        (x,),
    )


def first_result_outlives_second(m: Any, x: Tensor, p: Tensor, q: Tensor) -> Tensor:
    first = cond(p, lambda x: x.sum(0, keepdim=True) + m.offset, lambda x: x.amax(0, keepdim=True) - m.offset, (x,))
    second = cond(q, lambda x: cond(p, lambda x: x * 3, lambda x: x - 5, (x.cos(),)), lambda x: x.sin() * 7, (x,))
    return first * 100 + second


def view_of_result(m: Any, x: Tensor, p: Tensor) -> Tensor:
    y = cond(p, lambda x: x.sin() + 1, lambda x: x.cos() * 2, (x,))
    return y.view(4, 3) @ m.w


def view_of_capture(m: Any, x: Tensor, p: Tensor) -> Tensor:
    return cond(p, lambda y: y.view(4, 3).cumsum(0), lambda y: y.view(3, 4).t().contiguous() * 2, (x.exp(),))


def recurrent(m: Any, h: Tensor, xs: Tensor) -> tuple[Tensor, Tensor]:
    def step(h: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        h = (m.input(x) + m.hidden(h)).tanh()
        return h, h * 2

    return scan(step, h, xs)


def two_carries(m: Any, a: Tensor, b: Tensor, xs: Tensor) -> Any:
    return scan(lambda carry, x: ((carry[1] + x, carry[0] * 0.5), (carry[0] - carry[1], x.sum())), (a, b), xs)


def views_around_scan(m: Any, h: Tensor, xs: Tensor) -> tuple[Tensor, Tensor]:
    last, rows = scan(lambda h, x: ((x.view(3, 2) @ m.w).view(6) + h, h * x), h, xs)
    return last.view(2, 3).sum(0), rows


RECIPES = [
    Recipe(
        "cond_on_data",
        "The predicate is computed, and each branch has two results.",
        lambda m, x: cond(x.sum() > 0, lambda x: (x.sin(), x.sum(0)), lambda x: (x * 2, x.amax(0)), (x,)),
        over(lambda shift: (rand(3, 5) + shift,), 2, -2, 2),
    ),
    Recipe(
        "cond_nested",
        "A cond in each branch of a cond.",
        nested,
        over(lambda p, q: (rand(2, 3), p, q), *ALL_PAIRS),
        lambda: dict(w=weight(3)),
    ),
    Recipe(
        "cond_result_outlives_next_cond",
        "The first cond's result is read after a second, nested one has run.",
        first_result_outlives_second,
        over(lambda p, q: (rand(4).double(), p, q), *ALL_PAIRS),
        lambda: dict(offset=rand(1).double()),
    ),
    Recipe(
        "cond_with_weights",
        "Each branch holds its own convolution, and a third precedes them.",
        lambda m, x, p: cond(p, lambda y: m.wide(y), lambda y: m.narrow(y), (m.stem(x),)),
        over(lambda p: (rand(1, 2, 7, 6), p), YES, NO, YES),
        lambda: dict(
            stem=nn.Conv2d(2, 3, 1),
            wide=nn.Sequential(nn.Conv2d(3, 5, 3, padding=1), nn.ReLU()),
            narrow=nn.Conv2d(3, 5, 1),
        ),
        BOTH,
        lowered_parts={"wide": (1, 3, 7, 6), "narrow": (1, 3, 7, 6)},
    ),
    Recipe(
        "cond_view_of_result",
        "A reshape of a cond's result.",
        view_of_result,
        over(lambda p: (rand(2, 6), p), YES, NO),
        lambda: dict(w=weight(3, 5)),
    ),
    Recipe(
        "cond_view_of_capture",
        "Both branches reshape a value computed outside them.",
        view_of_capture,
        over(lambda p: (rand(2, 6), p), YES, NO),
    ),
    Recipe(
        "cond_on_size",
        "The predicate compares a dynamic size.",
        lambda m, x: cond(x.shape[0] > 4, lambda x: x.cumsum(0), lambda x: x * 3, (x,)),
        over(lambda n: (rand(n, 3),), 6, 2, 9, 4),
        dynamic=({0: N},),
    ),
    Recipe(
        "map_with_weights",
        "The loop body holds a linear layer and reads an outer value.",
        lambda m, xs, y: map_rows(lambda x, y: m.fc(x).relu() + y, xs, y),
        shaped((5, 2, 7), (3,)),
        lambda: dict(fc=nn.Linear(7, 3)),
        BOTH,
        lowered_parts={"fc": (2, 7)},
    ),
    Recipe(
        "map_dynamic_count",
        "The number of iterations grows and shrinks.",
        lambda m, xs: map_rows(lambda x: x.softmax(0) * x.sum(), xs),
        over(lambda n: (rand(n, 4),), 9, 2, 5, 1),
        dynamic=({0: N},),
    ),
    Recipe(
        "map_inside_cond",
        "One branch loops and the other does not.",
        lambda m, xs, p: cond(p, lambda xs: map_rows(lambda x: x.cumsum(0) * m.w, xs), lambda xs: xs - m.w, (xs,)),
        over(lambda p: (rand(3, 5), p), YES, NO, YES),
        lambda: dict(w=weight(5)),
    ),
    Recipe(
        "scan_recurrent",
        "A recurrent cell with two linear layers.",
        recurrent,
        shaped((2, 5), (6, 2, 3)),
        lambda: dict(input=nn.Linear(3, 5), hidden=nn.Linear(5, 5)),
        BOTH,
        lowered_parts={"input": (2, 3), "hidden": (2, 5)},
    ),
    Recipe(
        "scan_two_carries",
        "Two carries that feed each other, and two stacked results.",
        two_carries,
        shaped((3,), (3,), (5, 3)),
    ),
    Recipe(
        "scan_views",
        "Reshapes of the scanned row and of the final carry.",
        views_around_scan,
        shaped((6,), (4, 6)),
        lambda: dict(w=weight(2, 2)),
    ),
    Recipe(
        "map_inside_map",
        "A dynamic number of rows, each of which is mapped again.",
        lambda m, xs: map_rows(lambda x: map_rows(lambda y: y.view(2, 2).sum(0) * m.w, x), xs),
        over(lambda n: (rand(n, 3, 4),), 9, 4, 1),
        lambda: dict(w=weight(2)),
        dynamic=({0: N},),
    ),
    Recipe(
        "cond_inside_scan",
        "The next carry is a cond's result, and the stacked row is the old carry.",
        lambda m, h, xs: scan(lambda h, x: (cond(x.sum() > 0, torch.add, torch.mul, (h, x)), h.clone()), h, xs),
        shaped((3,), (6, 3)),
    ),
    Recipe(
        "scan_dynamic_carry",
        "The number of steps, the carry and the rows all change size.",
        lambda m, h, xs: scan(lambda h, x: ((h + x).tanh(), h * x), h, xs),
        over(lambda n, batch: (rand(batch, 3), rand(n, batch, 3)), (4, 3), (9, 5), (2, 2)),
        dynamic=({0: BATCH}, {0: N, 1: BATCH}),
    ),
]
