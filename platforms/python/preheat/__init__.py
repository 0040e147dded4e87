"""Runs exported PyTorch models on the CPU.

model = preheat.load("model.pte")
(scores,) = model.run(image)
"""

from preheat import _native
from preheat._cpu import cpu_features, disable_cpu_features
from preheat._errors import (
    CancelledError,
    Error,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from preheat._image import Transform, fill_image
from preheat._metadata import Axis, Bound, FileRange, Method, NodeTime, PlanInfo, Sample, ValueType
from preheat._model import Model, load
from preheat._text import Generation, Generator, Tokenizer

__version__: str = _native.version()

__all__ = [
    "Axis",
    "Bound",
    "CancelledError",
    "Error",
    "FileError",
    "FileRange",
    "Generation",
    "Generator",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Method",
    "Model",
    "NodeTime",
    "OutOfMemoryError",
    "PlanInfo",
    "Sample",
    "Tokenizer",
    "Transform",
    "UnsupportedError",
    "ValueType",
    "cpu_features",
    "disable_cpu_features",
    "fill_image",
    "load",
]
