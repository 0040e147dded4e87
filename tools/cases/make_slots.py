"""Writes tests/fixtures/slots: one model with named weights as a .pte and a .ptl, and replacements for them.

answers.npz has the inputs, and what eager PyTorch gives for each with the first weights and with each replacement.
"""

from __future__ import annotations

import copy
import shutil

import numpy as np
import torch
from executorch import exir
from safetensors.torch import save_file
from torch import Tensor, nn

from tools.cases.case import FIXTURES
from tools.cases.mobile import without_debug_records
from tools.cases.writer import disturb

FOLDER = FIXTURES.parent / "slots"
REPLACEMENTS = {
    "trunk": ["conv.weight"],
    "norm": ["norm.weight", "norm.running_var", "conv.bias"],
    "branch": ["branch_conv.weight", "branch_norm.running_mean"],
    "twin": ["right.weight"],
}


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)
        self.branch_conv, self.branch_norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.left = nn.Linear(4, 5, bias=False)
        self.right = copy.deepcopy(self.left)  # This weight has the same bytes under another name.

    def refined(self, y: Tensor) -> Tensor:
        return self.branch_norm(self.branch_conv(y))

    def scores(self, y: Tensor) -> Tensor:
        return self.left(y.mean((2, 3))) + self.right(y.amax((2, 3)))

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(self.conv(x)).relu()
        return self.scores(self.refined(y) if bool(x.sum() > 0) else -y)


class Exportable(Model):
    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(self.conv(x)).relu()
        return self.scores(torch.cond(x.sum() > 0, lambda y: self.refined(y), lambda y: -y, (y,)))


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    model, exportable = Model().eval(), Exportable().eval()
    disturb(model)
    exportable.load_state_dict(model.state_dict())
    inputs = torch.stack([torch.randn(1, 3, 6, 6) + shift for shift in (1, -1)])  # There is one input for each branch.

    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    config = exir.ExecutorchBackendConfig(external_constants=lambda node: "weights")
    program = exir.to_edge(torch.export.export(exportable, (inputs[0],))).to_executorch(config)
    (FOLDER / "model.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(FOLDER))
    mobile = FOLDER / "model.ptl"
    torch.jit.script(model)._save_for_lite_interpreter(str(mobile), {"labels.txt": "cat\ndog\n"})
    mobile.write_bytes(without_debug_records(mobile.read_bytes()))

    answers = {"inputs": inputs, "first": torch.stack([model(x) for x in inputs])}
    for label, names in REPLACEMENTS.items():
        weights = {name: model.state_dict()[name] * (0.5 + torch.rand_like(model.state_dict()[name])) for name in names}
        save_file(weights, FOLDER / f"{label}.safetensors")
        changed = copy.deepcopy(model)
        changed.load_state_dict(weights, strict=False)
        answers[label] = torch.stack([changed(x) for x in inputs])
        answers.update({f"{label}/{name}": weight for name, weight in weights.items()})
    np.savez_compressed(FOLDER / "answers.npz", **{name: tensor.numpy() for name, tensor in answers.items()})


if __name__ == "__main__":
    main()
