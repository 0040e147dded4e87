"""Writes the cases in tests/fixtures/pt2/oldest, with the oldest release whose archives are read. Needs torch 2.9."""

from __future__ import annotations

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tools.cases.case import FIXTURES
from tools.cases.writer import Call, archive_of, write_case

FOLDER = FIXTURES.parent / "pt2/oldest"


class Layers(nn.Module):
    """A buffer, strided and bf16 constants, an LSTM, attention, a keyword argument and a dynamic batch."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(4, 3, batch_first=True)
        self.register_buffer("total", torch.randn(3))
        self.register_buffer("narrow", torch.randn(3).bfloat16())
        self.transposed, self.stepped = torch.randn(4, 3).t(), torch.randn(9)[1::2]

    def forward(self, x: Tensor, *, shift: Tensor) -> tuple[Tensor, ...]:
        recurred, (last, _) = self.lstm(x)
        y = F.scaled_dot_product_attention(recurred, recurred, recurred, is_causal=True)
        self.total.add_(y.sum((0, 1)))
        return ((y * self.narrow + self.total) @ self.transposed + self.stepped - shift, last[-1].tanh())


class Control(nn.Module):
    """cond and while_loop, with a dynamic batch."""

    def forward(self, x: Tensor, *, shift: Tensor) -> tuple[Tensor, ...]:
        y = torch.cond(shift.sum() > 0, lambda y: y.cos() + shift, lambda y: y * 3, (x,))
        return tuple(torch.while_loop(lambda n, y: y.max() > 0.1, lambda n, y: (n + 1, y / 2), (torch.tensor(0), y)))


@torch.no_grad()
def main() -> None:
    if not torch.__version__.startswith("2.9."):
        raise SystemExit(f"this needs torch 2.9, not {torch.__version__}")
    torch.manual_seed(0)
    inputs = [(torch.randn(batch, 2, 4), torch.rand(4) * sign) for batch, sign in [(2, 1), (5, -1), (3, 1)]]
    dynamic: dict[str, Any] = {"x": {0: torch.export.Dim("batch", max=8)}, "shift": None}
    for module in (Layers(), Control()):
        eager = copy.deepcopy(module)
        calls = [Call((x, shift), eager(x, shift=shift)) for x, shift in inputs]
        program = torch.export.export(module, inputs[0][:1], {"shift": inputs[0][1]}, dynamic_shapes=dynamic)
        folder = FOLDER / type(module).__name__.lower()
        write_case(folder, archive_of(program), calls, module.__doc__ or "", {"rtol": 1e-4, "atol": 1e-5})


if __name__ == "__main__":
    main()
