"""Files for ExecuTorch's Cortex-M and CPU backends, and operators for which its portable runtime has no kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tools.cases.recipes.recipe import Inputs, Parts, Recipe, ints, nhwc, rand, shaped, shaped_nhwc, sqnr, twice, weight


def for_cortex_m(core: str, explicit_layout: bool = False) -> dict[str, Any]:
    """Returns the fields of a recipe that follows ExecuTorch's guide for microcontrollers."""

    def quantize(module: nn.Module, samples: Sequence[Inputs], _dynamic: Any) -> nn.Module:
        from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

        quantizer = CortexMQuantizer(use_explicit_layout=explicit_layout)
        observed = prepare_pt2e(torch.export.export(module, samples[0]).module(check_guards=False), quantizer)
        for sample in samples:
            observed(*sample)
        return convert_pt2e(observed)

    def to_edge(programs: dict[str, Any]) -> Any:
        from executorch import exir
        from executorch.backends.cortex_m.edge_compile_config import cortex_m_edge_compile_config
        from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager
        from executorch.backends.cortex_m.target_config import CortexMTargetConfig

        target = CortexMTargetConfig.from_target_string(core)
        passes = CortexMPassManager(target_config=target, use_explicit_layout=explicit_layout)
        return exir.to_edge(programs, compile_config=cortex_m_edge_compile_config()).transform(passes)

    return {"quantize": quantize, "to_edge": to_edge, "tolerance": sqnr(35)}


def for_cpu_backend(programs: dict[str, Any]) -> Any:
    from executorch import exir
    from executorch.backends.cpu.partitioner import CPUPartitioner

    return exir.to_edge_transform_and_lower(programs, partitioner=[CPUPartitioner()])


def image_layers() -> Parts:
    return {
        "first": nn.Conv2d(3, 4, (3, 2), stride=(2, 1), padding=(1, 0)),
        "depthwise": nn.Conv2d(4, 8, 3, padding=2, dilation=2, groups=4),
        "grouped": nn.Conv2d(8, 4, 3, stride=2, groups=2, bias=False),
        "up": nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1),
    }


def images(m: Any, x: Tensor) -> tuple[Tensor, ...]:
    x = F.relu(m.first(x))
    y = m.grouped(F.pad(F.hardswish(m.depthwise(x)), (0, 1, 0, 1)))
    return m.up(y), F.avg_pool2d(x, 3, 2, 1), F.max_pool2d(F.pad(x, (2, 0, 0, 1), value=0.5), 2)


def matrices(m: Any, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    h = m.linear(x)
    scores = torch.bmm(torch.tanh(h), y.permute(0, 2, 1))
    return scores.softmax(-1), F.relu(h - y) * y, torch.maximum(h, y), h / (y.sigmoid() + m.one)


def mixed_block(m: Any, x: Tensor) -> tuple[Tensor, ...]:
    y = F.gelu(m.norm(m.conv(x)))
    first, second = y.flatten(2).split([1, 3], 1)
    z = m.linear(F.layer_norm(torch.cat([second, first * 2], 1), [16])).softmax(-1)
    return z[:, z.argmax(1)[0]] + m.shift, y.mean((2, 3)).clone(), torch.full_like(x, 2.0) - x


def rare_operators(m: Any, x: Tensor, ids: Tensor) -> tuple[Any, ...]:
    bits = x.float().view(torch.int32)
    return (
        m.bag(ids, torch.tensor([0, 1, 1, 4])),
        (x.median(1), x.median(), x.kthvalue(2, 0, True), x.round().mode(1)[0], x.histc(4), x.logcumsumexp(1)),
        (x.lgamma(), torch.fmax(x.log(), x.flip(0)), x.index_reduce(1, ids, x, "amin", include_self=False)),
        x.scatter(1, ids.expand(3, -1), 2.0, reduce="multiply"),
        (bits, (bits & 0x7FFFFFFF).view(torch.float32), bits.view(torch.uint8), ids.int().view(torch.int64)),
    )


RECIPES = [
    Recipe(
        "cortex_m_images",
        "Each conv, pool and pad of the Cortex-M backend, on channels-last tensors.",
        images,
        shaped_nhwc((1, 3, 12, 9)),
        lambda: {name: nhwc(layer) for name, layer in image_layers().items()},
        **for_cortex_m("cortex-m4"),
    ),
    Recipe(
        "cortex_m_nhwc",
        "The same layers as the operators that have their axes in the order NHWC.",
        images,
        shaped((1, 3, 12, 9)),
        image_layers,
        **for_cortex_m("cortex-m55", explicit_layout=True),
    ),
    Recipe(
        "cortex_m_matrices",
        "The products and the elementwise operators of the Cortex-M backend. Helium's linear layer has no bias.",
        matrices,
        shaped((2, 5, 6), (2, 5, 8)),
        lambda: {"linear": nn.Linear(6, 8), "one": torch.ones(2, 5, 8)},
        **for_cortex_m("cortex-m55"),
    ),
    Recipe(
        "cpu_backend",
        "Several graphs for ExecuTorch's CpuBackend, with operators on integers between them.",
        mixed_block,
        shaped((1, 2, 4, 4)),
        lambda: {
            "conv": nn.Conv2d(2, 4, 3, padding=1),
            "norm": nn.BatchNorm2d(4),
            "linear": nn.Linear(16, 3),
            "shift": weight(3),
        },
        to_edge=for_cpu_backend,
    ),
    Recipe(
        "rare_operators",
        "The out variants of composite operators.",
        rare_operators,
        twice(lambda: (rand(3, 6), ints(0, 5, 6))),
        lambda: {"bag": nn.EmbeddingBag(5, 3, mode="mean", padding_idx=2)},
    ),
]
