"""Small modules and preparations that several networks share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from tools.zoo.field.export import Inputs


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


class Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)


class Picked(nn.Module):
    """A transformers model with one positional input and plain outputs."""

    def __init__(self, model: nn.Module, *keys: str) -> None:
        super().__init__()
        self.model, self.keys = model, keys

    def forward(self, x: torch.Tensor) -> Inputs:
        result = self.model(x)
        return tuple(result[key] for key in self.keys)


def settled(module: nn.Module, *sample: torch.Tensor) -> nn.Module:
    """Gives batch norms real statistics, so that activations neither vanish nor explode."""
    for layer in module.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
    module.train()(*sample)
    return module.eval()


def static_int8(module: nn.Module, sample: Inputs, activations: str) -> nn.Module:
    """Quantizes to i8 weights for each channel, and to activations of "i8" or "u8"."""
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    if activations == "u8":
        quantizer = x86.X86InductorQuantizer().set_global(x86.get_default_x86_inductor_quantization_config())
    else:
        config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
        quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
    observed = prepare_pt2e(torch.export.export(module, sample).module(), quantizer)
    observed(*sample)
    return convert_pt2e(observed)


def torchao_quantized(model: nn.Module, kind: str) -> nn.Module:
    """Quantizes the linears to "8da4w", "4w" or "8w", and the embedding to 8 bits, as optimum-executorch does."""
    from torchao import quantization as ao

    eight_bits = ao.IntxWeightOnlyConfig(weight_dtype=torch.int8, granularity=ao.PerAxis(0))
    linear = {
        "8da4w": ao.Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=ao.PerGroup(32)),
        "4w": ao.IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=ao.PerGroup(32)),
        "8w": eight_bits,
    }[kind]
    ao.quantize_(model, eight_bits, lambda layer, _: isinstance(layer, nn.Embedding))
    ao.quantize_(model, linear)
    return model
