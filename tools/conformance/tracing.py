"""Writes one sample as a PyTorch Mobile file. Needs torch 2.12.1 or older."""

from __future__ import annotations

import io
from collections.abc import Iterator

import torch
from torch.jit.mobile import _load_for_lite_interpreter

from tools.conformance.samples import Sample
from tools.conformance.truth import Truth, Unfit


def trace(sample: Sample, truth: Truth) -> Iterator[tuple[str, bytes]]:
    """Traces a sample, and yields (suffix of the case's name, file)."""
    traced = torch.jit.trace(sample.module, sample.inputs, check_trace=False, strict=False)
    program = traced._save_to_buffer_for_lite_interpreter()
    if not truth.is_met_by(_load_for_lite_interpreter(io.BytesIO(program))(*(t.clone() for t in sample.inputs))):
        raise Unfit("PyTorch itself gets another answer from the traced module")
    yield "", program
