"""Writes one sample as archives of torch.export.save: as exported, and after run_decompositions()."""

from __future__ import annotations

from collections.abc import Iterator

import torch

from tools.cases.writer import archive_of
from tools.conformance.samples import Sample
from tools.conformance.truth import Truth, Unfit


def checked_archive(program: torch.export.ExportedProgram, sample: Sample, truth: Truth) -> bytes:
    if not truth.is_met_by(program.module(check_guards=False)(*(t.clone() for t in sample.inputs))):
        raise Unfit("PyTorch itself gets another answer from the exported graph")
    return archive_of(program)


def archive(sample: Sample, truth: Truth, *, is_dynamic: bool) -> Iterator[tuple[str, bytes]]:
    """Yields (suffix of the case's name, file). Raises Unfit, or whatever the exporter raises.

    With `is_dynamic`, each axis is dynamic if the exporter can keep it so.
    """
    shapes = torch.export.ShapesCollection()
    for tensor in sample.inputs if is_dynamic else ():
        shapes[tensor] = [torch.export.Dim.AUTO] * tensor.dim()
    exported = torch.export.export(sample.module, sample.inputs, dynamic_shapes=shapes if is_dynamic else None)
    as_exported = checked_archive(exported, sample, truth)
    decomposed = exported.run_decompositions()
    if decomposed.graph_signature.user_inputs_to_mutate:
        raise Unfit("it overwrites an input")
    yield "_exported", as_exported
    yield "_decomposed", checked_archive(decomposed, sample, truth)
