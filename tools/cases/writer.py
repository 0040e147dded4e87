"""Writes a case: a program file, a sequence of calls, and what eager PyTorch answers to each."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

# Older releases, which write .ptl files, have no RMSNorm.
NORMS = (nn.modules.batchnorm._NormBase, nn.LayerNorm, nn.GroupNorm, getattr(nn, "RMSNorm", nn.LayerNorm), nn.PReLU)


@dataclass
class Call:
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    method: str = "forward"


def to_numpy(value: Any) -> Any:
    """Converts a tensor to a row-major array, with bfloat16 as two opaque bytes. Other values pass through."""
    if not isinstance(value, torch.Tensor):
        return value
    plain = value.detach().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
    return plain.view(torch.int16).numpy().view("V2") if plain.dtype == torch.bfloat16 else plain.numpy()


def in_float64(value: Any) -> Any:
    """Converts a float tensor, or a module in place, to double precision. Other values pass through."""
    widens = isinstance(value, nn.Module) or (torch.is_tensor(value) and value.is_floating_point())
    return value.double() if widens else value


def disturb(module: nn.Module) -> None:
    """Replaces the zeros and ones that layers start with, which would hide a dropped scale or shift."""
    for layer in module.modules():
        for name, tensor in [*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)]:
            if name == "running_var" or (name == "weight" and isinstance(layer, NORMS)):
                tensor.uniform_(0.4, 1.6)
            elif name == "running_mean" or (name.endswith("bias") and not tensor.any()):
                tensor.normal_(0, 0.4)


def is_delegated(program: bytes) -> bool:
    return b"XnnpackBackend" in program


def archive_of(programs: Any) -> bytes:
    """Returns the .pt2 of an ExportedProgram, or of several by their names, without the nodes' stack traces and other
    notes of their origin, which name files and are most of a graph's size.
    """
    from torch.export.pt2_archive._package import package_pt2

    named = programs if isinstance(programs, dict) else {"model": programs}
    for module in (module for program in named.values() for module in program.graph_module.modules()):
        for node in getattr(getattr(module, "graph", None), "nodes", ()):
            for key in ("stack_trace", "from_node", "nn_module_stack", "source_fn_stack", "torch_fn"):
                node.meta.pop(key, None)
    archive = io.BytesIO()
    package_pt2(archive, exported_programs=named)
    return archive.getvalue()


def wants_archive(folder: Path) -> bool:
    """Whether a network's case is to be a .pt2, which the end of its name tells."""
    return folder.name.endswith("_pt2")


def archive_name(name: str) -> str:
    """Returns the name of the .pt2 twin of a network's case."""
    return name.removesuffix("_xnnpack").removesuffix("_portable").removesuffix("_pt2") + "_pt2"


def write_case(
    folder: Path,
    program: bytes,
    calls: Sequence[Call],
    about: str,
    tolerance: Mapping[str, float],
    *,
    model: str = "",
    data: Sequence[str] = (),
) -> None:
    """Writes a case. The caller puts the .ptd files that `data` names in `folder`. case.json is written last, so it
    marks a complete case.
    """
    tensors: dict[str, Any] = {}

    def stored(value: Any, key: str) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        tensors[key] = to_numpy(value)
        return {"tensor": key}

    described = [
        {
            "method": call.method,
            "inputs": [stored(value, f"call{n}_in{i}") for i, value in enumerate(call.inputs)],
            "outputs": [stored(value, f"call{n}_out{i}") for i, value in enumerate(call.outputs)],
        }
        for n, call in enumerate(calls)
    ]
    model = model or ("model.pt2" if program.startswith(b"PK") else "model.pte")
    exporter = "torch" if model.endswith((".ptl", ".pt2")) else "executorch"
    case = {
        "about": about,
        "made_with": f"{exporter} {version(exporter)}",
        "model": model,
        "data": list(data),
        **tolerance,
        "calls": described,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / model).write_bytes(program)
    np.savez_compressed(folder / "tensors.npz", **tensors)
    (folder / "case.json").write_text(json.dumps(case) + "\n")
