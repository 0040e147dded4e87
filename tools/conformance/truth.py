"""Eager PyTorch's answer to a sample, how closely it must be met, and whether it is fair to ask for it."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.opinfo.core import DecorateInfo

from tools.cases.case import Wrong, compare
from tools.cases.writer import in_float64, to_numpy
from tools.conformance.samples import Sample, Subject

# The tolerance overrides of these tests concern derivatives, and say nothing of the result.
GRADIENT_TESTS = ("grad", "vjp", "jvp", "backward", "forward_ad")


class Unfit(Exception):
    """The sample has no one answer that every correct runtime must give."""


@dataclass(frozen=True)
class Truth:
    outputs: Sequence[Any]
    tolerance: dict[str, float]

    def is_met_by(self, outputs: Sequence[Any]) -> bool:
        if len(outputs) != len(self.outputs):
            return False
        try:
            for actual, expected in zip(outputs, self.outputs, strict=True):
                compare(to_numpy(actual), to_numpy(expected), self.tolerance)
        except Wrong:
            return False
        return True


def cpu_decorators(subject: Subject, dtype: torch.dtype) -> Iterator[Any]:
    for entry in subject.decorators:
        if not isinstance(entry, DecorateInfo):
            yield entry
        elif not any(word in f"{entry.cls_name} {entry.test_name}".lower() for word in GRADIENT_TESTS):
            if not callable(entry.active_if) and entry.is_active(entry.cls_name, entry.test_name, "cpu", dtype, {}):
                yield from entry.decorators


def tolerance_of(subject: Subject, dtype: torch.dtype, values: Sequence[Any]) -> dict[str, float]:
    """Returns torch.testing's tolerance for the coarsest dtype in `values`, or the database's if that is wider."""
    pairs = [(0.0, 0.0), *(default_tolerances(value) for value in values if isinstance(value, Tensor))]
    for decorator in cpu_decorators(subject, dtype):
        if isinstance(decorator, toleranceOverride) and dtype in decorator.d:
            pairs.append((decorator.d[dtype].rtol, decorator.d[dtype].atol))
        elif isinstance(decorator, precisionOverride) and dtype in decorator.d:
            pairs.append((0.0, decorator.d[dtype]))
    return {"rtol": max(rtol for rtol, _ in pairs), "atol": max(atol for _, atol in pairs)}


def run_eagerly(sample: Sample) -> list[Any]:
    inputs, random_state = [t.clone() for t in sample.inputs], torch.get_rng_state()
    try:
        outputs: list[Any] = sample.module(*inputs)
        arrays = [to_numpy(value) for value in outputs]
    except Exception as error:
        raise Unfit("eager PyTorch or NumPy refuses it") from error
    if not arrays:
        raise Unfit("it has no result")
    if not torch.equal(random_state, torch.get_rng_state()):
        raise Unfit("it draws random numbers")
    if not Truth(sample.inputs, {"rtol": 0, "atol": 0}).is_met_by(inputs):
        raise Unfit("it overwrites an input")
    return outputs


def is_rounding_noise(sample: Sample, truth: Truth) -> bool:
    """Whether computing in float64 misses the tolerance, so that a more exact runtime would be called wrong."""
    try:
        precise = in_float64(copy.deepcopy(sample.module))(*map(in_float64, sample.inputs))
    except Exception:  # no float64 kernel, or a dtype among the constants
        return False
    pairs = zip(precise, truth.outputs, strict=True)
    return not truth.is_met_by([p.to(t.dtype) if isinstance(t, Tensor) else p for p, t in pairs])


def depends_on_ties(subject: Subject, sample: Sample) -> bool:
    """Whether the result has indices from a sort that is not stable. That of `mode` is stable for short rows."""
    is_unstable = subject.name == "topk" or (subject.name == "mode" and max(sample.inputs[0].shape, default=1) > 16)
    return is_unstable and sample.inputs[0].unique().numel() < sample.inputs[0].numel()


def truth_of(subject: Subject, dtype: torch.dtype, sample: Sample) -> Truth:
    """Runs the sample in eager PyTorch. Raises Unfit if it has no single right answer."""
    outputs = run_eagerly(sample)
    if depends_on_ties(subject, sample):
        raise Unfit("the order of ties is unspecified")
    truth = Truth(outputs, tolerance_of(subject, dtype, [*sample.inputs, *outputs]))
    if is_rounding_noise(sample, truth):
        raise Unfit("PyTorch's own rounding exceeds the tolerance")
    return truth
