"""Single operators and short chains on which a runtime is easily slow."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from tools.cases.writer import Call
from tools.zoo.field.export import Recipes, save, write
from tools.zoo.field.modules import Function, static_int8, torchao_quantized


def quantized_linear(folder: Path, kind: str) -> None:
    """Without a partitioner, torchao's operators stop the export, and so they are decomposed."""
    model, x = torchao_quantized(nn.Sequential(nn.Linear(1024, 3072, bias=False)), kind), torch.randn(1, 1, 1024)
    exported = torch.export.export(model, (x,))
    if folder.name.endswith("portable"):
        from torch._inductor.decomposition import decompositions

        exported = exported.run_decompositions({op: f for op, f in decompositions.items() if op.namespace == "torchao"})
    write(folder, exported, [Call([x], [model(x)])], db=40)


def export_llm_int8(folder: Path) -> None:
    """export_llm's `qmode: int8`."""
    from executorch.examples.models.llama.source_transformation.quantize import WeightOnlyInt8QuantHandler

    model = WeightOnlyInt8QuantHandler(nn.Sequential(nn.Linear(1024, 3072, bias=False))).quantized_model()
    save(folder, model, (torch.randn(1, 1, 1024),), db=40)


def float_linear(folder: Path, dtype: torch.dtype) -> None:
    save(folder, nn.Linear(1024, 3072, bias=False, dtype=dtype), (torch.randn(1, 1, 1024, dtype=dtype),), db=40)


class Experts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(16, 512, 512))

    def forward(self, x: torch.Tensor, expert: torch.Tensor) -> torch.Tensor:
        return torch.bmm(self.weights[expert], x[..., None])


def expert_gather(folder: Path) -> None:
    save(folder, Experts(), (torch.randn(128, 512), torch.randint(0, 16, (128,))))


def probe(folder: Path, make: Callable[[], Any], shapes: list[tuple[int, ...]]) -> None:
    """Exports a module or a function on random inputs. ONNX has no twin of an FFT."""
    made = make()
    module = made if isinstance(made, nn.Module) else Function(made)
    save(folder, module.eval(), tuple(torch.randn(shape) for shape in shapes), onnx="fft" not in folder.name)


def after_conv(channels: int, *rest: nn.Module) -> nn.Module:
    """Puts a 1x1 conv first, so that the rest gets the layout that it has inside a network."""
    return nn.Sequential(nn.Conv2d(channels, channels, 1), *rest)


def rfft(x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(torch.fft.rfft(x))


def warp(x: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
    return F.grid_sample(x, grid.tanh(), align_corners=False)


def quantized_conv(folder: Path, kind: str) -> None:
    sample = (torch.randn(1, 32, 128, 128),)
    save(folder, static_int8(after_conv(32, nn.Conv2d(32, 32, 3, padding=1)).eval(), sample, kind), sample, db=30)


FEATURES = (1, 32, 128, 128)
PROBES: dict[str, tuple[Callable[[], Any], list[tuple[int, ...]]]] = {
    "rfft400": (lambda: rfft, [(3000, 400)]),
    "rfft512": (lambda: rfft, [(3000, 512)]),
    "grid_sample": (lambda: warp, [(8, 32, 40, 40), (8, 300, 4, 2)]),
    "warp_image": (lambda: warp, [(1, 3, 256, 256), (1, 256, 256, 2)]),
    "reflect_conv": (lambda: after_conv(32, nn.Conv2d(32, 32, 3, padding=1, padding_mode="reflect")), [FEATURES]),
    "zero_pad_conv": (lambda: after_conv(32, nn.Conv2d(32, 32, 3, padding=1)), [FEATURES]),
    "bicubic": (lambda: nn.Upsample(scale_factor=4, mode="bicubic"), [(1, 3, 128, 128)]),
    "conv_to_rgb": (lambda: nn.Conv2d(32, 3, 7, padding=3), [FEATURES]),
    "conv_to_mask": (lambda: nn.Conv2d(32, 1, 3, padding=1), [(1, 32, 256, 256)]),
    "max_dim": (lambda: lambda x: x.max(-1), [(8400, 80)]),
    "argmax_mask": (
        lambda: after_conv(21, nn.Upsample(scale_factor=4, mode="bilinear"), Function(lambda x: x.argmax(1))),
        [(1, 21, 64, 64)],
    ),
    "top_p": (lambda: lambda x: x.sort(descending=True)[0].softmax(-1).cumsum(-1), [(1, 151936)]),
    "mish": (lambda: after_conv(32, nn.Mish()), [FEATURES]),
}


RECIPES: Recipes = {
    **{f"linear_{kind}_portable": partial(quantized_linear, kind=kind) for kind in ("4w", "8w", "8da4w")},
    "linear_8da4w_xnnpack": partial(quantized_linear, kind="8da4w"),
    "linear_export_llm_int8_portable": export_llm_int8,
    "linear_export_llm_int8_xnnpack": export_llm_int8,
    "linear_f32_portable": partial(float_linear, dtype=torch.float32),
    "linear_f16_xnnpack": partial(float_linear, dtype=torch.float16),
    "linear_bf16_xnnpack": partial(float_linear, dtype=torch.bfloat16),
    "p_expert_gather_xnnpack": expert_gather,
    **{f"p_{name}_xnnpack": partial(probe, make=make, shapes=shapes) for name, (make, shapes) in PROBES.items()},
    "p_u8_conv_portable": partial(quantized_conv, kind="u8"),
    "p_i8_conv_xnnpack": partial(quantized_conv, kind="i8"),
}
