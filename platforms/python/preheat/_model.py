from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from preheat import _native
from preheat._arguments import PathLike, c_name, c_path, count, native_inputs
from preheat._errors import InvalidArgumentError
from preheat._metadata import DTYPES, KINDS, Bound, Method, NodeTime, PlanInfo, value_type

_CACHE_RESULTS: tuple[Literal["off", "hit", "miss"], ...] = ("off", "hit", "miss")  # By preheat_cache_result.


class Model:
    """A loaded model with one state. Made by `load`.

    Threads may share it: their calls take turns, without the GIL. For calls in parallel, give each a `new_state()`.
    A method of None means "forward", or the only one.
    """

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        self._execution = _native.Execution(native)
        self._lock = threading.Lock()  # Guards the execution, from a call until its outputs are copied.
        self._methods = {
            name: Method(name, tuple(map(value_type, inputs)), tuple(map(value_type, outputs)))
            for name, inputs, outputs in native.methods()
        }

    def __repr__(self) -> str:
        return f"<preheat.Model with methods {list(self._methods)}>"

    @property
    def methods(self) -> Mapping[str, Method]:
        """The types of each method, by name, in the file's order."""
        return MappingProxyType(self._methods)

    def run(self, *inputs: object, method: str | None = None) -> list[Any]:
        """Calls a method on NumPy arrays, DLPack tensors, numbers, strings or None. Inputs are never written.

        Gives the flat outputs. Each tensor is a new row-major array.
        """
        found = self._find(method)
        converted = native_inputs(inputs, found)
        with self._lock:
            self._execution.run(c_name(found.name), converted)
            return [self._copy_output(i) for i in range(len(found.outputs))]

    def profile(self, *inputs: object, method: str | None = None) -> list[NodeTime]:
        """Calls a method as `run` does, and gives the time of each node in the order in which they ran."""
        found = self._find(method)
        converted = native_inputs(inputs, found)
        with self._lock:
            nodes = self._execution.profile(c_name(found.name), converted)
        return [NodeTime(index, kernel, origin, nanoseconds / 1e9) for index, kernel, origin, nanoseconds in nodes]

    def prepare(self, method: str | None = None) -> PlanInfo:
        """Prepares a method now, unless the cache has it, rather than at its first call."""
        arena, lower_bound, state, plan, cache, note = self._native.prepare(c_name(self._find(method).name))
        return PlanInfo(arena, lower_bound, state, plan, _CACHE_RESULTS[cache], note)

    def save_plan(self, path: PathLike) -> None:
        """Writes a Plan of every method, which `load` opens without the original files on a CPU like this one."""
        self._native.save_plan(c_path(path))

    def new_state(self) -> Model:
        """Another Model over the same weights and Plans, with a fresh state, arena and threads of its own."""
        return Model(self._native)

    def reset_state(self) -> None:
        """Puts every mutable buffer back to its first value."""
        with self._lock:
            self._execution.reset_state()

    def snapshot_state(self) -> bytes:
        """A copy of every mutable buffer, for `restore_state`."""
        with self._lock:
            return self._execution.snapshot_state()

    def restore_state(self, snapshot: bytes | bytearray | memoryview) -> None:
        """Refuses a damaged snapshot, or one of another model, and then leaves the state as it was."""
        if not isinstance(snapshot, bytes | bytearray | memoryview):
            raise InvalidArgumentError(f"a snapshot is bytes, not {type(snapshot).__name__}")
        with self._lock:
            self._execution.restore_state(bytes(snapshot))

    def seed(self, seed: int) -> None:
        """Restarts the sequence that random operators draw from. A new Model has seed 0."""
        with self._lock:
            self._execution.set_seed(count(seed, 64, "seed"))

    def _find(self, name: str | None) -> Method:
        return self._methods[self._native.find_method(None if name is None else c_name(name))]

    def _copy_output(self, index: int) -> Any:
        kind, dtype, shape, _, scalar = self._execution.output(index)
        if KINDS[kind] != "tensor":
            return scalar
        array = np.empty(shape, DTYPES[dtype])
        self._execution.copy_output(index, array.reshape(-1).view(np.uint8))
        return array


def _native_bound(bound: Bound) -> tuple[bytes | None, int, int, int]:
    if not isinstance(bound, Bound):
        raise InvalidArgumentError(f"expected a preheat.Bound, got {type(bound).__name__}")
    method = None if bound.method is None else c_name(bound.method)
    return method, count(bound.input, 31, "input"), count(bound.axis, 31, "axis"), count(bound.size, 63, "size")


def _cache_folder(cache: PathLike | bool | None) -> bytes | None:
    if cache is None or isinstance(cache, bool):
        return (_native.user_cache_folder() or None) if cache else None
    return c_path(cache)


def load(
    source: PathLike | bytes | bytearray | memoryview,
    *,
    data: PathLike | Iterable[PathLike] = (),
    threads: int = 0,
    cache: PathLike | bool | None = True,
    bounds: Iterable[Bound] = (),
    disabled_passes: str | Iterable[str] = (),
) -> Model:
    """Opens a model or a saved Plan. Each method is prepared when it is first used.

    Args:
        source: A path, or the contents of a file.
        data: The .ptd files that hold its weights.
        threads: For each call. 0 picks from the cores that the process may use.
        cache: Where Plans are kept between starts. True is the user's cache folder, and None is no cache.
        bounds: Upper bounds for dynamic inputs. Lower ones give a smaller arena.
        disabled_passes: Optimizations to leave out, by name, or "all".
    """
    in_memory = isinstance(source, bytes | bytearray | memoryview)
    return Model(
        _native.open(
            bytes(source) if isinstance(source, bytes | bytearray | memoryview) else c_path(source),
            not in_memory,
            tuple(map(c_path, [data] if isinstance(data, str | os.PathLike) else data)),
            count(threads, 31, "threads"),
            _cache_folder(cache),
            tuple(map(c_name, [disabled_passes] if isinstance(disabled_passes, str) else disabled_passes)),
            tuple(map(_native_bound, bounds)),
        )
    )
