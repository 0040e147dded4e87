"""Writes real networks as PyTorch Mobile cases, in each way that an app may have: run it under torch 2.1.0 and 2.12.1.

Under a PyTorch with ExecuTorch, --pte writes each network's .pte twin instead. Cases that exist are kept.
"""

from __future__ import annotations

import argparse
import copy
import io
import re
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

from tools.cases.writer import Call, write_case

Network = tuple[nn.Module, list[Tensor]]

F32_DB, INT8_DB = 70, 24  # These match the limits for the same networks in tools.zoo.make.
QUANTIZED = "mobilenet_v2_int8"
# Tracing and then optimizing drops the shift of a batch norm that follows a convolution without bias.
WRITTEN_WRONGLY = ("mobilenet_v2", "mobilenet_v3", "resnet18", "shufflenet", "lraspp")


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)

    def forward(self, image: Tensor) -> Tensor:
        return self.inner(image)["out"]


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(2000, 256), nn.Linear(256, 50)
        layer = nn.TransformerEncoderLayer(256, 4, 1024, activation="gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 4)
        for weight in self.layers.parameters():  # The layers begin as copies of one.
            weight.add_(0.02 * torch.randn_like(weight))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.layers(self.embed(tokens)))


def on_images(module: nn.Module) -> Network:
    """Sets batch-norm statistics from smooth images. Without that, a deep untrained net's output ignores its input."""
    images = nn.functional.interpolate(torch.randn(4, 3, 14, 14), (224, 224), mode="bicubic")
    images += torch.randn(4, 3, 1, 1)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.3, 0.7)
            nn.init.uniform_(layer.bias, 0.2, 0.8)
    module.train()(images)
    return module.eval(), [image[None].clone() for image in images]


NETWORKS: dict[str, Callable[[], Network]] = {
    "mobilenet_v2": lambda: on_images(torchvision.models.mobilenet_v2()),
    "mobilenet_v3": lambda: on_images(torchvision.models.mobilenet_v3_small()),
    "resnet18": lambda: on_images(torchvision.models.resnet18()),
    "shufflenet": lambda: on_images(torchvision.models.shufflenet_v2_x1_0()),
    "lraspp": lambda: on_images(Segmenter()),
    QUANTIZED: lambda: on_images(torchvision.models.quantization.mobilenet_v2()),
    "transformer": lambda: (Encoder().eval(), [torch.randint(2000, (1, 128)) for _ in range(2)]),
}


def quantized(module: Any, samples: list[Tensor]) -> nn.Module:
    """Quantizes as torchvision does for phones, but with a quicker observer of ranges."""
    torch.backends.quantized.engine = "qnnpack"
    module.fuse_model()
    observers = torch.ao.quantization
    module.qconfig = observers.QConfig(activation=observers.MinMaxObserver, weight=observers.default_weight_observer)
    observed = observers.prepare(module)
    for sample in samples:
        observed(sample)
    return observers.convert(observed).eval()


def write_ptl_cases(name: str, folders: dict[tuple[bool, bool], Path]) -> None:
    """Writes a network's .ptl cases. `folders` says where each (traced, optimized) variant goes."""
    from torch.jit.mobile import _load_for_lite_interpreter
    from torch.utils.mobile_optimizer import optimize_for_mobile

    module, samples = NETWORKS[name]()
    module = quantized(module, samples) if name == QUANTIZED else module
    eager = [Call([x], [module(x)]) for x in samples[:2]]
    for (traced, optimized), folder in folders.items():
        print(folder.name, flush=True)
        own = copy.deepcopy(module)
        exported = torch.jit.trace(own, samples[0], check_trace=False) if traced else torch.jit.script(own)
        program = (optimize_for_mobile(exported) if optimized else exported)._save_to_buffer_for_lite_interpreter()
        calls, about = eager, f"{name}, with eager's answers"
        if traced and optimized and name in WRITTEN_WRONGLY:
            reference = _load_for_lite_interpreter(io.BytesIO(program))
            calls = [Call([x], [reference(x)]) for x in samples[:2]]
            about = f"{name}, which PyTorch writes wrongly, with the lite interpreter's answers"
        tolerance = {"min_sqnr_db": INT8_DB if name == QUANTIZED else F32_DB}
        write_case(folder, program, calls, about, tolerance, model="model.ptl")


def write_twin(name: str, folder: Path) -> None:
    from tools.zoo.make import export_model
    from tools.zoo.models import Model

    print(folder.name, flush=True)
    module, samples = NETWORKS[name]()
    precision, decibels = ("int8", INT8_DB) if name == QUANTIZED else ("f32", F32_DB)
    export_model(folder, name, Model(module, [(x,) for x in samples]), True, precision, decibels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Networks: {', '.join(NETWORKS)}.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("match", nargs="?", default="", help="only cases whose name holds this regular expression")
    parser.add_argument("--pte", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # All of TorchScript is deprecated.

    def is_wanted(folder: Path) -> bool:
        return bool(re.search(args.match, folder.name)) and not (folder / "case.json").exists()

    release = torch.__version__.split("+")[0]
    for name in NETWORKS:
        torch.manual_seed(0)
        variants = {
            (traced, optimized): args.folder
            / f"{name}-{'traced' if traced else 'scripted'}-{'optimized' if optimized else 'plain'}-{release}"
            for traced, optimized in product((False, True), repeat=2)
        }
        wanted = {variant: folder for variant, folder in variants.items() if is_wanted(folder)}
        with torch.no_grad():
            if args.pte and is_wanted(twin := args.folder / f"{name}_xnnpack"):
                write_twin(name, twin)
            elif not args.pte and wanted:
                write_ptl_cases(name, wanted)


if __name__ == "__main__":
    main()
