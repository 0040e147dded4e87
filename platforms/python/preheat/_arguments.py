"""Checks what a caller passes, and puts it in the form that the native module takes."""

from __future__ import annotations

import operator
import os
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preheat._errors import InvalidArgumentError
from preheat._metadata import Method, Sample

PathLike = str | os.PathLike[str]

_VOID_DTYPES = {2: ("bf16", np.uint16), 4: ("c32", np.uint32)}  # The key is the size of an element.
_CONVERSION_ERRORS = (ArithmeticError, BufferError, RuntimeError, TypeError, ValueError)


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise InvalidArgumentError(f"expected a string, got {type(text).__name__}")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise InvalidArgumentError(str(error)) from None


def _without_nul(text: bytes) -> bytes:
    if b"\0" in text:
        raise InvalidArgumentError(f"{text!r} holds a null character")
    return text


def c_name(name: str) -> bytes:
    return _without_nul(encode(name))


def c_path(path: PathLike) -> bytes:
    """Encodes a path for the library, with a leading ~ expanded to the home folder."""
    try:
        return os.path.expanduser(_without_nul(os.fsencode(path)))
    except (TypeError, UnicodeError) as error:
        raise InvalidArgumentError(str(error)) from None


def count(number: int, bits: int, what: str) -> int:
    if not hasattr(number, "__index__") or not 0 <= operator.index(number) < 1 << bits:
        raise InvalidArgumentError(f"{what} must be an integer from 0 to {(1 << bits) - 1}, not {number!r}")
    return operator.index(number)


def _from_numpy(array: NDArray[Any]) -> object:
    dtype = array.dtype
    if dtype.kind == "V" and dtype.names is None and dtype.itemsize in _VOID_DTYPES:
        name, bits = _VOID_DTYPES[dtype.itemsize]
        return np.require(array.view(bits), requirements=("C", "A")), name
    if dtype.kind not in "biufc":
        raise ValueError(f"no model takes its dtype, {dtype}")
    if not dtype.isnative or not array.flags.aligned or any(stride % dtype.itemsize for stride in array.strides):
        array = array.astype(dtype.newbyteorder("="), order="C")
    # The last step drops an explicit byte order, which is the native one.
    return np.asarray(array).view(array.dtype.newbyteorder("="))


def _from_dlpack(tensor: Any) -> tuple[object, None]:
    if hasattr(tensor, "resolve_neg"):  # DLPack cannot express PyTorch's gradients and lazy negation.
        tensor = tensor.detach().resolve_conj().resolve_neg()
    return tensor.__dlpack__(), None


def _native_input(value: Any, wanted_kind: str | None) -> object:
    torch = sys.modules.get("torch")
    # This takes a tenth of the time of __dlpack__.
    if type(value) is getattr(torch, "Tensor", None) and value.is_cpu and not (value.is_conj() or value.is_neg()):
        return torch.utils.dlpack.to_dlpack(value), None  # type: ignore[union-attr]
    if isinstance(value, np.generic):
        value = np.asarray(value) if wanted_kind == "tensor" else value.item()
    if isinstance(value, np.ndarray):
        return _from_numpy(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float) or (isinstance(value, int) and wanted_kind == "float"):
        return float(value)
    if isinstance(value, int):
        if not -(1 << 63) <= value < 1 << 63:
            raise ValueError("it does not fit a 64-bit integer")
        return int(value)
    if isinstance(value, str):
        return encode(value)
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value)
    hint = "; pass each input as an argument of its own" if isinstance(value, list | tuple | dict) else ""
    raise ValueError(f"expected an array, a tensor, a number, a string or None, got {type(value).__name__}{hint}")


def native_slot(name: str, tensor: object) -> object:
    try:
        return _native_input(tensor, "tensor")
    except _CONVERSION_ERRORS as error:
        raise InvalidArgumentError(f"the replacement of {name!r}: {error}") from error


def native_sample(index: int, sample: object) -> tuple[bytes | None, tuple[object, ...]]:
    """Converts a sample to its method's name and its inputs."""
    method, inputs = (sample.method, sample.inputs) if isinstance(sample, Sample) else (None, sample)
    try:
        values = inputs if isinstance(inputs, tuple | list) else (inputs,)
        return None if method is None else c_name(method), tuple(_native_input(value, None) for value in values)
    except _CONVERSION_ERRORS as error:
        raise InvalidArgumentError(f"sample {index}: {error}") from error


def native_inputs(values: tuple[object, ...], method: Method, names: tuple[str, ...] = ()) -> tuple[object, ...]:
    """Converts a call's inputs, of which the last have `names`. No dtype is changed, so the library can compare it."""
    inputs: list[object] = []
    for place, value in enumerate(values, len(names) - len(values)):
        i = len(inputs)
        if place >= 0 and names[place] in method.input_names:
            i = method.input_names.index(names[place])
        kind = method.inputs[i].kind if i < len(method.inputs) else None
        try:
            # A list in a .ptl takes any number of inputs, so there the library decides what an integer is.
            inputs.append(_native_input(value, None if method.needs_shapes and kind == "float" else kind))
        except _CONVERSION_ERRORS as error:
            raise InvalidArgumentError(f"method {method.name!r}: input {i}: {error}") from error
    return tuple(inputs)
