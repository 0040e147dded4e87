"""One module with a method for each thing that Preheat must refuse rather than get wrong. Each takes an f32[2,4]."""

from typing import Optional

import torch
from torch import Tensor, nn


class Refused(nn.Module):
    memory: Optional[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(4, 4))
        self.memory = None
        self.log = torch.zeros(1, 4)
        pool = torch.zeros(12)
        self.front, self.back = pool[:8], pool[4:]
        self.total, self.last = torch.zeros(2, 4), torch.zeros(2, 4)

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x)

    @torch.jit.export
    def unknown_operator(self, x: Tensor) -> Tensor:
        return torch.linalg.eigvals(self.inner[0].weight) + x[0]

    @torch.jit.export
    def late_state(self, x: Tensor) -> Tensor:
        memory = self.memory
        self.memory = x
        return x if memory is None else x + memory

    @torch.jit.export
    def growing_state(self, x: Tensor) -> Tensor:
        self.log = torch.cat([self.log, x])
        return self.log

    @torch.jit.export
    def overlapping_state(self, x: Tensor) -> Tensor:
        self.front.add_(x.flatten())
        return self.back

    @torch.jit.export
    def aliased_states(self, x: Tensor) -> Tensor:
        self.total.add_(x)
        change = self.total - self.last
        self.last = self.total
        return change

    @torch.jit.export
    def chosen_alias(self, x: Tensor) -> Tensor:
        first, second = x + 1, x + 2
        chosen = first if x.sum() > 0 else second
        chosen.zero_()
        return first

    @torch.jit.export
    def uncertain_strides(self, x: Tensor) -> Tensor:
        y = x.t() + 1
        y.reshape(-1).zero_()
        return y

    @torch.jit.export
    def list_of_unknown_length(self, x: Tensor) -> Tensor:
        rows = [x[0]]
        if x.sum() > 0:
            rows.append(x[1])
        return torch.stack(rows)

    @torch.jit.export
    def growing_forever(self, x: Tensor) -> Tensor:
        while x.sum() < 10:
            x = torch.cat([x, x[:1]])
        return x

    @torch.jit.export
    def either_rank(self, x: Tensor) -> Tensor:
        return x[0] if x.sum() > 0 else x
