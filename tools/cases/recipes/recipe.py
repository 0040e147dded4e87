"""What a recipe is, and the shorthand in which the tables are written."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Union

import torch
from torch import Tensor, nn

RELEASE = tuple(int(part) for part in version("executorch").split(".")[:2])

Inputs = tuple[Any, ...]
Shape = tuple[int, ...]
Parts = dict[str, nn.Module | Tensor]
Forward = Callable[..., Any]  # (module, *inputs) -> outputs
Calls = Callable[[], Sequence[Union[Inputs, "Step"]]]
Quantize = Callable[[nn.Module, Sequence[Inputs], Any], nn.Module]  # (module, calibration inputs, dynamic shapes)

# The variants of a recipe, as suffixes of its name.
PORTABLE, XNNPACK, BOTH = ("",), ("_xnnpack",), ("", "_xnnpack")

F64 = {"rtol": 1e-10, "atol": 1e-12}
F32 = {"rtol": 1e-4, "atol": 1e-5}
F16 = {"rtol": 4e-3, "atol": 4e-3}
BF16 = {"rtol": 3e-2, "atol": 3e-2}


@dataclass(frozen=True)
class Step:
    """A call of a named method. A bare tuple of inputs calls `forward`."""

    method: str
    inputs: Inputs = ()


@dataclass(frozen=True)
class Recipe:
    name: str
    about: str
    forward: Forward | Mapping[str, Forward]  # one function, or one for each method
    calls: Calls  # a method's first call is also its export example
    parts: Callable[[], Parts] = dict  # submodules, parameters and buffers, shared by all methods
    on: tuple[str, ...] = PORTABLE
    tolerance: Mapping[str, float] = field(default_factory=F32.copy)
    dynamic: Any = None  # torch.export's dynamic_shapes; a dict if there are several methods
    truth: Forward | None = None  # plain PyTorch for a `forward` that calls custom operators
    quantize: Quantize | None = None
    options: Callable[[], dict[str, Any]] = dict  # for ExecutorchBackendConfig
    mutated_inputs: tuple[int, ...] = ()  # these lead the file's outputs
    constant_methods: Mapping[str, Any] | None = None
    lowered_parts: Mapping[str, Shape] | None = (
        None  # delegated one by one, since the partitioner does not enter regions
    )
    data_file: Callable[[str], str] | None = None  # a constant's name -> the stem of its .ptd
    bundled: bool = False
    to_edge: Callable[[dict[str, Any]], Any] | None = None  # lowers the methods' programs for another backend


def sqnr(decibels: float) -> dict[str, float]:
    return {"min_sqnr_db": decibels}


def rand(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape).to(dtype)


def ints(low: int, high: int, *shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.randint(low, high, shape).to(dtype)


def mask(*shape: int) -> Tensor:
    return torch.rand(shape) < 0.5


def weight(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * 0.5)


def nhwc(value: Any) -> Any:
    """Converts a tensor or a module to channels-last."""
    return value.to(memory_format=torch.channels_last)


def twice(make: Callable[[], Inputs]) -> Calls:
    return lambda: [make(), make()]


def shaped(*shapes: Shape, dtype: torch.dtype = torch.float32, calls: int = 2) -> Calls:
    return lambda: [tuple(rand(*shape, dtype=dtype) for shape in shapes) for _ in range(calls)]


def shaped_nhwc(*shapes: Shape) -> Calls:
    return twice(lambda: tuple(nhwc(rand(*shape)) for shape in shapes))


def over(make: Callable[..., Inputs], *settings: Any) -> Calls:
    """Makes one call for each setting. A tuple is spread over the arguments of `make`."""
    return lambda: [make(*setting) if isinstance(setting, tuple) else make(setting) for setting in settings]


def chain(*layers: nn.Module) -> Parts:
    """Returns the parts of a model that `run_chain` runs as a sequence of layers."""
    return {"layers": nn.Sequential(*layers)}


def run_chain(m: Any, x: Tensor) -> Any:
    return m.layers(x)


def initial_state(*names: str) -> dict[str, Any]:
    from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

    return {"passes": [InitializedMutableBufferPass(list(names))]}


def planning(**settings: bool) -> dict[str, Any]:
    from executorch.exir.passes import MemoryPlanningPass

    return {"memory_planning_pass": MemoryPlanningPass(**settings)}


def pt2e(**config: int) -> Quantize:
    """Quantizes after training with XNNPACKQuantizer, whose import path depends on the release."""

    def quantize(module: nn.Module, samples: Sequence[Inputs], dynamic: Any) -> nn.Module:
        if RELEASE >= (0, 6):
            from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
        else:
            from torch.ao.quantization.quantizer import xnnpack_quantizer as xnnpack
        if RELEASE >= (1, 0):
            from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
        else:
            from torch.ao.quantization.quantize_pt2e import convert_pt2e, prepare_pt2e

        export = torch.export.export if RELEASE >= (1, 0) else torch.export.export_for_training
        quantizer = xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config(**config))
        observed = prepare_pt2e(export(module, samples[0], dynamic_shapes=dynamic).module(), quantizer)
        for sample in samples:
            observed(*sample)
        return convert_pt2e(observed)

    return quantize


def torchao_weights(*, linear: tuple[int, int] | None = None, embedding: tuple[int, int] | None = None) -> Quantize:
    """Quantizes weights. Each setting is (bits, group size), and size 0 means a whole row. Linear layers also get
    dynamic 8-bit activations.
    """

    def quantize(module: nn.Module, _samples: Sequence[Inputs], _dynamic: Any) -> nn.Module:
        from torchao import quantization as ao

        def layout(bits: int, group: int) -> tuple[torch.dtype, Any]:
            return getattr(torch, f"int{bits}"), ao.PerGroup(group) if group else ao.PerAxis(0)

        if embedding:
            dtype, groups = layout(*embedding)
            config = ao.IntxWeightOnlyConfig(weight_dtype=dtype, granularity=groups)
            ao.quantize_(module, config, lambda part, _name: isinstance(part, nn.Embedding))
        if linear:
            dtype, groups = layout(*linear)
            ao.quantize_(
                module, ao.Int8DynamicActivationIntxWeightConfig(weight_dtype=dtype, weight_granularity=groups)
            )
        return module

    return quantize


def fuse_quantized() -> dict[str, Any]:
    return {"do_quant_fusion_and_const_prop": True}
