"""Plain records that describe a model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from preheat._native import Axes, Description, Ports

Kind = Literal["none", "tensor", "int", "float", "bool", "string"]
KINDS: tuple[Kind, ...] = ("none", "tensor", "int", "float", "bool", "string")  # This is indexed by preheat_kind.

# NumPy lacks bf16 and c32, which travel as void types.
DTYPES: dict[str, np.dtype[Any]] = {
    **{f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    "bool": np.dtype(np.bool_),
    "bf16": np.dtype("V2"),
    "c32": np.dtype("V4"),
    "c64": np.dtype(np.complex64),
    "c128": np.dtype(np.complex128),
}


@dataclass(frozen=True)
class Axis:
    """A size of factor * symbol + offset, from `min` to `max`. Axes with the same symbol vary together."""

    symbol: str
    """It is empty for a fixed axis, whose `min` equals its `max`."""
    factor: int
    offset: int
    min: int
    max: int | None


@dataclass(frozen=True)
class ValueType:
    """The type of an input or an output."""

    kind: Kind
    dtype: np.dtype[Any] | None = None
    shape: tuple[int, ...] = ()
    dynamic: bool = False
    """A tensor's shape holds upper bounds, or a number may vary."""
    value: bool | int | float | str | None = None
    """The value of a number or string that is not dynamic. An input must equal it."""
    axes: tuple[Axis, ...] = ()
    """What a .pt2 says of each axis of a dynamic tensor, or of an integer's value."""


def value_type(description: Description, rules: Axes = ()) -> ValueType:
    kind, dtype, shape, dynamic, value = description
    axes = tuple(Axis(*rule) for rule in rules)
    if KINDS[kind] == "tensor":
        return ValueType("tensor", DTYPES.get(dtype), shape, dynamic, axes=axes)
    return ValueType(KINDS[kind], dynamic=dynamic, value=None if dynamic else value, axes=axes)


@dataclass(frozen=True)
class Method:
    name: str
    inputs: tuple[ValueType, ...]
    outputs: tuple[ValueType, ...]
    input_names: tuple[str, ...] = field(default=(), compare=False)
    """The inputs' names, which are empty where the file has none."""
    output_names: tuple[str, ...] = field(default=(), compare=False)
    needs_shapes: bool = False
    """The file has no shapes: the inputs have only kinds, and the outputs are known after a call."""


def method_of(name: str, inputs: Ports, outputs: Ports, needs_shapes: bool) -> Method:
    input_types, output_types = (tuple(value_type(*port[1:]) for port in ports) for ports in (inputs, outputs))
    input_names, output_names = (tuple(port[0] for port in ports) for ports in (inputs, outputs))
    return Method(name, input_types, output_types, input_names, output_names, needs_shapes)


@dataclass(frozen=True)
class PlanInfo:
    """What a prepared method needs, and where its Plan came from."""

    arena_bytes: int
    arena_lower_bound_bytes: int
    state_bytes: int
    plan_bytes: int
    cache: Literal["off", "hit", "miss"]
    cache_note: str
    measured_db: float | None
    """The least signal-to-noise ratio on the samples of the precision "auto", and None for any other method."""
    predicted_gain: float
    """How many times as fast as full precision "auto" predicts the method to be, and 1 for any other method."""


@dataclass(frozen=True)
class Sample:
    """The inputs of one call on which the precision "auto" measures its noise."""

    inputs: tuple[object, ...]
    method: str | None = None


@dataclass(frozen=True)
class NodeTime:
    """One run of a node. `origin` is the file's operator that it came from."""

    index: int
    kernel: str
    origin: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Bound:
    """An upper bound for one axis of a dynamic input. It lowers the file's bound, or supplies a missing one."""

    input: int
    axis: int
    size: int
    method: str | None = None


@dataclass(frozen=True)
class FileRange:
    """A part of an open file. The descriptor may be closed once `load` has returned."""

    descriptor: int
    offset: int = 0
    length: int = 0
    """Zero means the rest of the file."""
