"""Writes a module as a case, with an ONNX twin for the peers. A case whose name ends in _xnnpack is delegated."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.kernels import quantized  # noqa: F401  (It registers the out variants.)
from torch import nn

from tools.cases.case import peer_folder
from tools.cases.writer import Call, archive_of, wants_archive, write_case

Inputs = tuple[torch.Tensor, ...]
Recipes = dict[str, Callable[[Path], None]]


def write(folder: Path, exported: Any, calls: list[Call], db: float = 70, **config: Any) -> None:
    """`exported` is a program, or several by their methods' names. `db` is the least signal-to-noise ratio."""
    if wants_archive(folder):
        write_case(folder, archive_of(exported), calls, folder.name, {"min_sqnr_db": db})
        return
    edge = to_edge_transform_and_lower(
        exported,
        partitioner=[XnnpackPartitioner()] if folder.name.endswith("_xnnpack") else None,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    program = edge.to_executorch(ExecutorchBackendConfig(**config)).buffer
    write_case(folder, program, calls, folder.name, {"min_sqnr_db": db})


def save(
    folder: Path, module: nn.Module, *samples: Inputs, shapes: Any = None, db: float = 70, onnx: bool = False
) -> None:
    """Exports a module on its first sample. Each sample is a call of the case."""
    results = [module(*sample) for sample in samples]
    calls = [
        Call(sample, list(result) if isinstance(result, tuple) else [result])
        for sample, result in zip(samples, results, strict=True)
    ]
    exported = torch.export.export(module, samples[0], dynamic_shapes=shapes)
    if onnx and not wants_archive(folder):
        peer_folder(folder).mkdir(parents=True, exist_ok=True)
        torch.onnx.export(module, samples[0], str(peer_folder(folder) / "model.onnx"), dynamo=False, opset_version=18)
    write(folder, exported, calls, db)
