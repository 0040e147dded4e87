"""Models that compute next to nothing, so that a call's time is that of the interface."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

HEIGHT, WIDTH = 720, 1280

# Each model's function, and the dtype and shape of each input.
MODELS: dict[str, tuple[Callable[..., Any], str, list[tuple[int, ...]]]] = {
    "one small tensor": (lambda x: x + 1, "float32", [(1, 16)]),
    "three small tensors": (lambda x, h, c: (x + 1, h + 1, c + 1), "float32", [(1, 576), (1, 128), (1, 128)]),
    "an image in, scores out": (lambda x: x.flatten()[:1000] + 1, "float32", [(1, 3, 224, 224)]),
    "an image in and out": (lambda x: x + 1, "float32", [(1, 3, 224, 224)]),
    "planar frame": (lambda x: x[:, :, 0, 0].float(), "uint8", [(1, 3, HEIGHT, WIDTH)]),
    "interleaved frame": (lambda x: x[:, 0, 0].float(), "uint8", [(1, HEIGHT, WIDTH, 3)]),
}


def model_file(name: str, folder: Path) -> Path:
    """Exports a model, unless the folder has it."""
    path = folder / f"{name.replace(',', '').replace(' ', '_')}.pt2"
    if path.exists():
        return path
    import torch

    from tools.cases.writer import archive_of

    function, dtype, shapes = MODELS[name]
    module = type("Model", (torch.nn.Module,), {"forward": staticmethod(function)})()
    inputs = tuple(torch.zeros(shape, dtype=getattr(torch, dtype)) for shape in shapes)
    path.write_bytes(archive_of(torch.export.export(module, inputs)))
    return path
