"""Speeds up ExecuTorch's exporter for tools that export many small programs."""

from __future__ import annotations

import functools
import typing

import torch
from torch._export import utils as export_utils


def speed_up_exporter() -> None:
    """Caches two results that never change, and that the exporter spends most of a small export on recomputing."""
    export_utils._materialize_cpp_cia_ops = functools.cache(export_utils._materialize_cpp_cia_ops)
    # Every export subscripts this for every operator, and typing's version caches that.
    torch._ops.Callable = typing.Callable
