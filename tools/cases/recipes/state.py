"""Buffers that change between calls, caches, and programs with several methods."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  (registers torch.ops.llama)
from torch import Tensor, nn
from torch.export import Dim

from .recipe import BOTH, Parts, Recipe, Step, initial_state, ints, over, planning, rand, shaped

TOKENS = Dim("tokens", max=6)
LLAMA_SHAPES = ({1: TOKENS}, {1: TOKENS}, {1: TOKENS}, None)
LLAMA_CALLS = over(
    lambda start, n: (rand(1, n, 4, 8), rand(1, n, 2, 8), rand(1, n, 2, 8), torch.tensor([start])),
    (0, 3),
    (3, 1),
    (4, 5),
    (9, 1),
    (2, 2),
)


def accumulate(m: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    before = m.total * 2
    m.total.add_(x)
    m.count.add_(1)
    return before, m.total / m.count


def write_through_view(m: Any, x: Tensor) -> Tensor:
    m.grid.view(6).mul_(0.5).add_(x)
    return m.grid.view(3, 2).cumsum(0)


def stream(m: Any, x: Tensor) -> Tensor:
    window = torch.cat([m.history, x], 2)
    m.history.copy_(window[:, :, -4:])
    return m.conv(window).relu()


def cached_attention(m: Any, x: Tensor, position: Tensor) -> Tensor:
    q, k, v = m.qkv(x).view(1, -1, 3, 2, 5).permute(2, 0, 3, 1, 4)
    m.keys[:, :, position] = k
    m.values[:, :, position] = v
    return F.scaled_dot_product_attention(q, m.keys, m.values, torch.arange(8) <= position[:, None])


def cache_parts() -> Parts:
    return dict(qkv=nn.Linear(7, 30), keys=torch.zeros(1, 2, 8, 5), values=torch.zeros(1, 2, 8, 5))


CACHE_CALLS = over(lambda position: (rand(1, 1, 7), torch.tensor([position])), 0, 1, 2, 3, 1, 2)


def llama_parts() -> Parts:
    return dict(keys=torch.zeros(1, 12, 2, 8), values=torch.zeros(1, 12, 2, 8))


def start_of(position: Tensor) -> int:
    start = position[0].item()
    torch._check(start >= 0)
    torch._check(start < 12)
    return start


def llama_fused(m: Any, q: Tensor, k: Tensor, v: Tensor, position: Tensor) -> Tensor:
    return torch.ops.llama.sdpa_with_kv_cache(
        q, k, v, m.keys, m.values, start_of(position), q.shape[1], None, 0.0, True
    )


def llama_split(m: Any, q: Tensor, k: Tensor, v: Tensor, position: Tensor) -> Tensor:
    start = start_of(position)
    torch.ops.llama.update_cache(k, m.keys, start)
    torch.ops.llama.update_cache(v, m.values, start)
    return torch.ops.llama.custom_sdpa(q, m.keys, m.values, start, None, 0.0, True)


def llama_truth(m: Any, q: Tensor, k: Tensor, v: Tensor, position: Tensor) -> Tensor:
    start, end = int(position), int(position) + q.shape[1]
    m.keys[:, start:end], m.values[:, start:end] = k, v
    visible = torch.arange(12) <= torch.arange(start, end)[:, None]
    heads_first = (t.transpose(1, 2) for t in (q, m.keys, m.values))
    return F.scaled_dot_product_attention(*heads_first, visible, enable_gqa=True).transpose(1, 2)


def mutate_input(m: Any, x: Tensor, y: Tensor) -> Tensor:
    y.mul_(x).add_(1)
    return x - y


SHARED_METHODS = {
    "push": lambda m, x: m.memory.add_(m.fc(x)).sum(),
    "peek": lambda m, x: m.memory * x,
    "load": lambda m, x: m.memory.copy_(x).amax(),
}


def shared_calls() -> list[Step]:
    return [Step(method, (rand(2, 5),)) for method in ("push", "peek", "push", "peek", "load", "peek", "push")]


def shared_parts() -> Parts:
    return dict(memory=torch.zeros(2, 5), fc=nn.Linear(5, 5))


METADATA = {
    "get_max_seq_len": 128,
    "get_eos_ids": [2, 7],
    "use_kv_cache": True,
    "get_scale": 0.25,
    "get_table": torch.arange(6.0).view(2, 3),
}

RECIPES = [
    Recipe(
        "running_mean",
        "A float and an integer buffer, read before and after their update.",
        accumulate,
        shaped((2, 3), calls=4),
        lambda: dict(total=torch.zeros(2, 3), count=torch.zeros((), dtype=torch.int64)),
    ),
    Recipe(
        "written_through_a_view",
        "The buffer is written through one reshape and read through another.",
        write_through_view,
        shaped((6,), calls=3),
        lambda: dict(grid=torch.zeros(2, 3)),
    ),
    Recipe(
        "streaming_conv",
        "A causal convolution keeps its last four samples.",
        stream,
        shaped((1, 3, 3), calls=4),
        lambda: dict(history=torch.zeros(1, 3, 4), conv=nn.Conv1d(3, 5, 3, dilation=2)),
        BOTH,
    ),
    Recipe(
        "kv_cache_index_put",
        "Attention over a cache written by index_put, once rolled back.",
        cached_attention,
        CACHE_CALLS,
        cache_parts,
        BOTH,
    ),
    Recipe(
        "kv_cache_in_place",
        "The same cache, exported with in-place writes.",
        cached_attention,
        CACHE_CALLS,
        cache_parts,
        options=lambda: {"run_reinplace_pass": True},
    ),
    Recipe(
        "llama_sdpa_with_kv_cache",
        "The fused operator: prefill, decode and a rollback, with grouped queries.",
        llama_fused,
        LLAMA_CALLS,
        llama_parts,
        dynamic=LLAMA_SHAPES,
        truth=llama_truth,
    ),
    Recipe(
        "llama_update_cache_custom_sdpa",
        "Cache writes whose results nothing reads, then attention.",
        llama_split,
        LLAMA_CALLS,
        llama_parts,
        dynamic=LLAMA_SHAPES,
        truth=llama_truth,
    ),
    Recipe(
        "initial_state",
        "Two buffers with equal, saved starting values stay separate.",
        lambda m, x: m.first.add_(x) * m.second.mul_(-0.5),
        shaped((5,), calls=3),
        lambda: dict(first=torch.linspace(1, 3, 5), second=torch.linspace(1, 3, 5)),
        options=lambda: initial_state("first", "second"),
    ),
    Recipe(
        "rows_copied_into_ones",
        "Rows that were never written keep their saved value of 1.",
        lambda m, rows, at: m.cache.index_copy_(1, at, rows),
        over(lambda *at: (rand(1, 2, 3, 4), torch.tensor(at)), (0, 1), (7, 4)),
        lambda: dict(cache=torch.ones(1, 16, 3, 4)),
        options=lambda: initial_state("cache"),
    ),
    Recipe(
        "shared_between_methods",
        "One method updates a buffer, one only reads it and one only writes it; it has no name.",
        SHARED_METHODS,
        shared_calls,
        shared_parts,
        options=lambda: planning(share_mutable_buffers=True),
    ),
    Recipe(
        "shared_between_methods_named",
        "A named buffer shared by three methods.",
        SHARED_METHODS,
        shared_calls,
        shared_parts,
        BOTH,
        options=lambda: {**planning(share_mutable_buffers=True), "emit_mutable_buffer_names": True},
    ),
    Recipe(
        "mutated_input",
        "The changed input comes back as an extra first output.",
        mutate_input,
        shaped((3, 4), (3, 4)),
        on=BOTH,
        mutated_inputs=(1,),
    ),
    Recipe(
        "constant_methods",
        "Methods that return only literals, a list or a constant tensor.",
        lambda m, x: x + 1,
        lambda: [*map(Step, METADATA), (ints(0, 9, 3),)],
        constant_methods=METADATA,
    ),
    Recipe(
        "methods_share_weights",
        "Two methods use one layer at different shapes, and there is no forward.",
        {"encode": lambda m, x: m.shared(x).tanh(), "score": lambda m, x: m.head(m.shared(x).relu())},
        lambda: [Step("score", (rand(1, 19),)), Step("encode", (rand(5, 19),)), Step("score", (rand(1, 19),))],
        lambda: dict(shared=nn.Linear(19, 23), head=nn.Linear(23, 3)),
        BOTH,
    ),
    Recipe(
        "unplanned_state",
        "A buffer that is known by its name alone, and is read through a view.",
        lambda m, x: m.total.add_(x).view(6) * 2,
        shaped((2, 3), calls=3),
        lambda: dict(total=torch.zeros(2, 3)),
        options=lambda: {"emit_mutable_buffer_names": True, **planning(alloc_mutable_buffers=False)},
    ),
]
