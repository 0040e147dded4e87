"""Exports one sample in both file forms, with the exporter's default settings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

from tools.cases.writer import is_delegated
from tools.conformance.samples import Sample
from tools.conformance.truth import Truth, Unfit

DELEGATED_DTYPES = (torch.float32, torch.float16)
DELEGATED_OPERATORS = {config.target_name.partition(".")[0] for config in ALL_PARTITIONER_CONFIGS}


def may_delegate(*programs: Any) -> bool:
    """Whether the partitioner might find anything to delegate. If not, the second export is skipped."""
    for node in (node for program in programs for node in program.graph.nodes):
        name = getattr(node.target, "__name__", "").removeprefix("aten.").partition(".")[0]
        value = node.meta.get("val")
        first = value[0] if isinstance(value, (tuple, list)) and value else value
        if name in DELEGATED_OPERATORS and getattr(first, "dtype", None) in DELEGATED_DTYPES:
            return True
    return False


def lower(sample: Sample, truth: Truth) -> Iterator[tuple[str, bytes]]:
    """Yields (suffix of the case's name, file). Raises Unfit, or whatever the exporter raises."""
    exported = torch.export.export(sample.module, sample.inputs)
    edge = to_edge_transform_and_lower(exported)
    if not truth.is_met_by(edge.exported_program().module()(*(t.clone() for t in sample.inputs))):
        raise Unfit("PyTorch itself gets another answer from the exported graph")
    delegable = may_delegate(exported, edge.exported_program())
    portable = edge.to_executorch()
    if len(portable.executorch_program.execution_plan[0].outputs) != len(truth.outputs):
        raise Unfit("it overwrites an input")
    yield "", portable.buffer
    if delegable:
        program = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()]).to_executorch().buffer
        if is_delegated(program):
            yield "_xnnpack", program
