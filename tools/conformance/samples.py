"""Draws samples from torch's OpInfo and module databases, each as a module with tensor inputs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.testing._internal import common_methods_invocations, common_modules
from torch.utils import _pytree as pytree

from tools.cases.writer import disturb

FLOATS = [torch.float32, torch.float16, torch.bfloat16, torch.float64]
DTYPES = [*FLOATS, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
# These are left out because their results are uninitialized, or because only training uses them.
LEFT_OUT = re.compile(r"empty|^resize_|backward|\.grad$|^nn\.Lazy")
# Some generators yield thousands of samples, or tensors that only stress the allocator.
MAX_SAMPLES, MAX_ELEMENTS = 200, 1 << 16


class Applied(nn.Module):
    """`function(*args, **kwargs)`, with the tensors among the arguments as inputs and all else as constants."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments

    def forward(self, *tensors: Tensor) -> list[Any]:
        remaining = iter(tensors)
        args, kwargs = pytree.tree_map_only(Tensor, lambda _: next(remaining), self.arguments)
        return [leaf for leaf in pytree.tree_leaves(self.function(*args, **kwargs)) if leaf is not None]


@dataclass(frozen=True)
class Sample:
    module: Applied
    inputs: tuple[Tensor, ...]

    def __str__(self) -> str:
        remaining = iter(self.inputs)

        def described(_: Tensor) -> str:
            tensor = next(remaining)
            return f"{dtype_name(tensor.dtype)}{list(tensor.shape)}"

        args, kwargs = pytree.tree_map_only(Tensor, described, self.module.arguments)
        words = [*map(str, args), *(f"{key}={value}" for key, value in kwargs.items())]
        layer = self.module.function if isinstance(self.module.function, nn.Module) else ""
        return " ".join(re.sub(r" at 0x\w+", "", f"{layer}({', '.join(words)})").split())


@dataclass(frozen=True)
class Subject:
    """One entry of a database."""

    name: str
    dtypes: Sequence[torch.dtype]  # The most usual dtype comes first.
    decorators: Sequence[Any]
    generate: Callable[[torch.dtype], Iterator[Sample]]

    def samples(self, dtype: torch.dtype) -> list[Sample]:
        drawn = itertools.islice(self.generate(dtype), MAX_SAMPLES)
        return [s for s in drawn if all(t.layout == torch.strided and t.numel() <= MAX_ELEMENTS for t in s.inputs)]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def make_sample(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Sample:
    arguments = (tuple(args), dict(kwargs))
    tensors = [leaf.detach() for leaf in pytree.tree_leaves(arguments) if isinstance(leaf, Tensor)]
    dense = [t.clone(memory_format=torch.contiguous_format) if t.layout == torch.strided else t for t in tensors]
    return Sample(Applied(function, arguments).eval(), tuple(dense))


def operator_samples(info: Any, dtype: torch.dtype) -> Iterator[Sample]:
    for sample in info.sample_inputs("cpu", dtype, set_seed=False):
        yield make_sample(info.op, [sample.input, *sample.args], sample.kwargs)


def module_samples(info: Any, dtype: torch.dtype) -> Iterator[Sample]:
    for sample in info.module_inputs_func(info, device="cpu", dtype=dtype, requires_grad=False, training=False):
        if sample.forward_input is not None:
            layer = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs)
            disturb(layer)
            yield make_sample(layer.to(dtype), sample.forward_input.args, sample.forward_input.kwargs)


def subjects() -> list[Subject]:
    # The database hides randomness behind a fixed seed. Without that, a sample that draws numbers can be recognized.
    common_methods_invocations.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    found = []
    for info in common_methods_invocations.op_db:
        supported = info.supported_dtypes("cpu")
        dtypes = [d for d in DTYPES if d in supported] or [d for d in [torch.complex64] if d in supported]
        found.append(Subject(info.full_name, dtypes, info.decorators, partial(operator_samples, info)))
    for info in common_modules.module_db:
        found.append(Subject(info.name, FLOATS, info.decorators, partial(module_samples, info)))
    return [subject for subject in found if subject.dtypes and not LEFT_OUT.search(subject.name)]


def with_rank_four(tensor: Tensor) -> Tensor:
    """Adds leading axes filled with rotations of the values, which so stay in the operator's domain."""
    while tensor.dim() < 4:
        tensor = torch.stack([tensor.roll(shift) for shift in range(tensor.dim() % 2 + 2)])
    return tensor


def channels_last(sample: Sample) -> Sample | None:
    """Returns the sample with channels-last inputs of rank 4, or None if that would move no input's bytes."""
    if not sample.inputs:
        return None
    first = sample.inputs[0]
    raised = [with_rank_four(t) if t.shape == first.shape and t.dim() > 0 else t for t in sample.inputs]
    inputs = tuple(t.contiguous(memory_format=torch.channels_last) if t.dim() == 4 else t for t in raised)
    moved = any(not t.is_contiguous() for t in inputs)
    return replace(sample, inputs=inputs) if moved and all(t.numel() <= MAX_ELEMENTS for t in inputs) else None
