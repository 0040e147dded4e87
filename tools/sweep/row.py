"""One row of the sweep: an expression, and the tensors that it is evaluated on."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
    "bool": torch.bool,
}
SCOPE = {"torch": torch, "F": F, "nn": nn, "ops": torchvision.ops}
OPERAND = re.compile(r"(\w+)\[([\d,]*)\](?:<(\d+))?(cl)?")


def make_operand(text: str) -> Tensor:
    """Makes a random tensor from a text such as `f32[1,8,4,4]`.

    The suffix `cl` makes it channels-last. The suffix `<N` draws from 0 to N for integers, and from -N to N for floats.
    """
    match = OPERAND.fullmatch(text)
    if match is None:
        raise ValueError(f"{text} is not an operand")
    name, sizes, limit, channels_last = match.groups()
    dtype, shape = DTYPES[name], [int(size) for size in sizes.split(",") if size]
    if dtype.is_floating_point:
        values = (torch.rand(shape) * 2 - 1) * int(limit) if limit else torch.randn(shape)
    else:
        values = torch.randint(0, int(limit or (2 if dtype == torch.bool else 100)), shape)
    return values.to(dtype, memory_format=torch.channels_last if channels_last else torch.contiguous_format)


class Expression(nn.Module):
    """Evaluates an expression of the inputs x, y and z, and of the layer m."""

    def __init__(self, expression: str, layer: nn.Module | None) -> None:
        super().__init__()
        self.function = eval(f"lambda m, x, y=None, z=None: {expression}", dict(SCOPE))
        self.layer = layer

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(self.layer, *inputs)


@dataclass(frozen=True)
class Row:
    family: str
    expression: str
    operands: str  # These are x, y and z, with spaces between them.
    layer: str = ""  # This expression makes the module m, which gets the dtype and the layout of x.
    quantization: str = ""  # This is a key of exports.QUANTIZATIONS. Eager PyTorch runs the float layer.

    @property
    def name(self) -> str:
        work = self.layer if self.expression == "m(x)" else f"{self.expression} {self.layer}"
        return " ".join(f"{self.family}: {work} {self.quantization} on {self.operands}".split())

    def build(self) -> tuple[nn.Module, tuple[Tensor, ...]]:
        """Returns the module and its inputs, which are the same at every call."""
        torch.manual_seed(zlib.crc32(self.name.encode()))
        operands = self.operands.split()
        inputs = tuple(map(make_operand, operands))
        module = Expression(self.expression, eval(self.layer, dict(SCOPE)) if self.layer else None).eval()
        if inputs[0].is_floating_point():
            module.to(inputs[0].dtype)
        if operands[0].endswith("cl"):
            module.to(memory_format=torch.channels_last)
        return module.requires_grad_(False), inputs
