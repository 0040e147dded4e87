from __future__ import annotations

import math
import numbers
import os
import threading
import weakref
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from preheat import _native
from preheat._arguments import PathLike, c_name, c_path, count, native_inputs, native_sample, native_slot
from preheat._errors import InvalidArgumentError
from preheat._metadata import (
    Bound,
    FileRange,
    Method,
    NodeTime,
    PlanInfo,
    ValueType,
    method_of,
    value_type,
)

# This is indexed by preheat_cache_result.
_CACHE_RESULTS: tuple[Literal["off", "hit", "miss"], ...] = ("off", "hit", "miss")


class _CallLock:
    """Makes calls take turns. In a forked child, it refuses to wait for a call that only the parent can finish."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_orphaned = False
        _CALL_LOCKS.add(self)

    def __enter__(self) -> None:
        if self._is_orphaned:
            raise InvalidArgumentError("the model was in a call when the process forked: use new_state() in the child")
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @staticmethod
    def orphan_those_held() -> None:
        for lock in _CALL_LOCKS:
            lock._is_orphaned = lock._lock.locked()


_CALL_LOCKS: weakref.WeakSet[_CallLock] = weakref.WeakSet()
os.register_at_fork(after_in_child=_CallLock.orphan_those_held)


class _Callee(NamedTuple):
    """What each call of a method needs, worked out once."""

    method: Method
    name: bytes
    takes_floats: bool
    """An int must be converted where the method takes a float."""


class Model:
    """A loaded model with one state. Made by `load`.

    Threads may share it: their calls take turns, without the GIL. For calls in parallel, give each a `new_state()`.
    A method of None means "forward", or the only one.
    """

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        self._execution = _native.Execution(native)
        self._lock = _CallLock()  # Guards the execution, from a call until its outputs are copied.
        self._methods = {described[0]: method_of(*described) for described in native.methods()}
        self._callees: dict[str | None, _Callee] = {}

    def __repr__(self) -> str:
        return f"<preheat.Model with methods {list(self._methods)}>"

    @property
    def methods(self) -> Mapping[str, Method]:
        """The types of each method, by name, in the file's order."""
        return MappingProxyType(self._methods)

    @property
    def slots(self) -> Mapping[str, ValueType]:
        """The weights that `load` can replace, by name."""
        return {name: value_type(description) for name, description in self._native.slots().items()}

    @property
    def extra_files(self) -> Mapping[str, bytes]:
        """What the author stored beside the model, such as labels."""
        return self._native.extra_files()

    @property
    def output_names(self) -> list[str]:
        """The place of each output of the last call in what the method returns, such as "1.boxes"."""
        with self._lock:
            return self._execution.output_names()

    @property
    def fell_back(self) -> bool:
        """Whether the last call left the range of f16, and was therefore repeated at full precision."""
        with self._lock:
            return self._execution.fell_back()

    def run(self, /, *inputs: object, method: str | None = None, **named: object) -> list[Any]:
        """Calls a method on NumPy arrays, DLPack tensors, numbers, strings or None. Inputs are never written.

        An input may be given by its name. Gives the flat outputs. Each tensor is a new row-major array.
        """
        found, name, takes_floats = self._find(method)
        names: tuple[bytes, ...] = ()
        if named:
            inputs, names = (*inputs, *named.values()), tuple(map(c_name, named))
        if not takes_floats:
            with self._lock:
                outputs = self._execution.run_if_plain(name, inputs, names)
            if outputs is not None:
                return outputs
        converted = native_inputs(inputs, found, tuple(named))
        with self._lock:
            return self._execution.run(name, converted, names)

    def cancel(self) -> None:
        """Makes the call that another thread is running raise CancelledError.

        If that leaves the state partly updated, later calls are refused until `reset_state` or `restore_state`.
        """
        self._execution.cancel()

    def profile(self, /, *inputs: object, method: str | None = None, **named: object) -> list[NodeTime]:
        """Calls a method as `run` does, and gives the time of each node in the order in which they ran."""
        found, name, _ = self._find(method)
        converted = native_inputs((*inputs, *named.values()), found, tuple(named))
        with self._lock:
            nodes = self._execution.profile(name, converted, tuple(map(c_name, named)))
        return [NodeTime(index, kernel, origin, nanoseconds / 1e9) for index, kernel, origin, nanoseconds in nodes]

    def prepare(self, method: str | None = None, *, inputs: Iterable[object] | None = None) -> PlanInfo:
        """Prepares a method now, unless the cache has it, rather than at its first call.

        A method that needs shapes takes those of `inputs`, or else those that it had last.
        """
        found, name, _ = self._find(method)
        converted = None if inputs is None else native_inputs(tuple(inputs), found)
        arena, lower_bound, state, plan, cache, note, db, gain = self._native.prepare(name, converted)
        measured_db = None if math.isnan(db) else db
        return PlanInfo(arena, lower_bound, state, plan, _CACHE_RESULTS[cache], note, measured_db, gain)

    def save_plan(self, path: PathLike) -> None:
        """Writes a Plan of every method, which `load` opens without the original files."""
        self._native.save_plan(c_path(path))

    def new_state(self) -> Model:
        """Returns another Model over the same weights and Plans, with its own fresh state, arena and threads."""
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
        """Restores a snapshot. One that is damaged or from another model is refused, and the state stays as it was."""
        if not isinstance(snapshot, bytes | bytearray | memoryview):
            raise InvalidArgumentError(f"a snapshot is bytes, not {type(snapshot).__name__}")
        with self._lock:
            self._execution.restore_state(bytes(snapshot))

    def seed(self, seed: int) -> None:
        """Restarts the sequence that random operators draw from. A new Model has seed 0."""
        with self._lock:
            self._execution.set_seed(count(seed, 64, "seed"))

    def _find(self, name: str | None) -> _Callee:
        try:
            return self._callees[name]
        except (KeyError, TypeError):
            pass
        found = self._methods[self._native.find_method(None if name is None else c_name(name))]
        callee = _Callee(found, c_name(found.name), any(port.kind == "float" for port in found.inputs))
        return self._callees.setdefault(name, callee)


def _native_bound(bound: Bound) -> tuple[bytes | None, int, int, int]:
    if not isinstance(bound, Bound):
        raise InvalidArgumentError(f"expected a preheat.Bound, got {type(bound).__name__}")
    method = None if bound.method is None else c_name(bound.method)
    return method, count(bound.input, 31, "input"), count(bound.axis, 31, "axis"), count(bound.size, 63, "size")


_Files = PathLike | FileRange | Iterable[PathLike | FileRange]


def _paths_and_ranges(files: _Files) -> tuple[tuple[bytes, ...], tuple[tuple[int, int, int], ...]]:
    listed = [files] if isinstance(files, str | os.PathLike | FileRange) else list(files)
    ranges = tuple(
        (count(file.descriptor, 31, "descriptor"), count(file.offset, 63, "offset"), count(file.length, 63, "length"))
        for file in listed
        if isinstance(file, FileRange)
    )
    return tuple(c_path(file) for file in listed if not isinstance(file, FileRange)), ranges


def cache_folder(cache: PathLike | bool | None) -> bytes | None:
    if cache is None or isinstance(cache, bool):
        return (_native.user_cache_folder() or None) if cache else None
    return c_path(cache)


_PRECISIONS = ("full", "half", "int8", "auto")  # In the order of preheat_precision.


def load(
    source: PathLike | bytes | bytearray | memoryview,
    *,
    data: _Files = (),
    threads: int = 0,
    cache: PathLike | bool | None = True,
    bounds: Iterable[Bound] = (),
    disabled_passes: str | Iterable[str] = (),
    slots: Mapping[str, object] | _Files = (),
    target: str | None = None,
    max_shapes: int = 0,
    cache_key: str | None = None,
    cache_limit_bytes: int = 0,
    check_weights: bool = False,
    precision: str = "full",
    min_db: float = 0,
    samples: Iterable[object] = (),
    tune: bool = False,
    last_position_only: bool = False,
    arena_limit_bytes: int = 0,
) -> Model:
    """Opens a model or a saved Plan. Each method is prepared when it is first used.

    Args:
        source: A path, or the contents of a file.
        data: The .ptd files that hold its weights, each a path or a FileRange.
        threads: For each call. 0 picks from the cores that the process may use.
        cache: Where Plans are kept between starts. True is the user's cache folder, and None is no cache.
        bounds: Upper bounds for dynamic inputs. Lower ones give a smaller arena.
        disabled_passes: Optimizations to leave out, by name, or "all".
        slots: Weights to replace: tensors by name, or .safetensors files, each a path or a FileRange.
        target: Another CPU to prepare for, such as "armv8-dotprod" or "cortex-m4".
        max_shapes: How many sets of input shapes each method of a .ptl stays prepared for. 0 means 8.
        cache_key: Stands for a source in memory and for the tensors in `slots`, which the cache then does not hash.
        cache_limit_bytes: Past this, the least recently used Plans are evicted. 0 means 4 GiB.
        check_weights: Check all of a stored Plan's weights now, rather than each part before its first use.
        precision: "half" or "int8" lets the matmuls and convs of an f32 model trade accuracy for speed. "auto"
            chooses for each layer, within `min_db` on the `samples`.
        min_db: For "auto": the least signal-to-noise ratio of each float output against full precision.
        samples: For "auto": typical calls, in order. Each is a tuple of inputs, a lone input, or a `Sample`.
        tune: Time the candidate kernels while preparing.
        last_position_only: Have a language model compute only the last token's logits.
        arena_limit_bytes: The most that a method's arena may take, which runs layers by tiles. 0 means no limit.
    """
    if precision not in _PRECISIONS:
        raise InvalidArgumentError(f"precision must be one of {_PRECISIONS}, not {precision!r}")
    if not isinstance(min_db, numbers.Real):
        raise InvalidArgumentError(f"min_db must be a number, not {type(min_db).__name__}")
    tensors = slots if isinstance(slots, Mapping) else {}
    data_paths, data_ranges = _paths_and_ranges(data)
    slot_paths, slot_ranges = _paths_and_ranges(() if isinstance(slots, Mapping) else slots)
    more: dict[str, object] = {
        "data_ranges": data_ranges,
        "slot_names": tuple(map(c_name, tensors)),
        "slot_values": tuple(native_slot(name, tensor) for name, tensor in tensors.items()),
        "slot_paths": slot_paths,
        "slot_ranges": slot_ranges,
        "target": None if target is None else c_name(target),
        "max_shapes": count(max_shapes, 31, "max_shapes"),
        "cache_key": None if cache_key is None else c_name(cache_key),
        "cache_limit_bytes": count(cache_limit_bytes, 63, "cache_limit_bytes"),
        "check_weights": bool(check_weights),
        "precision": _PRECISIONS.index(precision),
        "min_db": float(min_db),
        "samples": tuple(native_sample(i, sample) for i, sample in enumerate(samples)),
        "tune": bool(tune),
        "last_position_only": bool(last_position_only),
        "arena_limit_bytes": count(arena_limit_bytes, 63, "arena_limit_bytes"),
    }
    in_memory = isinstance(source, bytes | bytearray | memoryview)
    return Model(
        _native.open(
            bytes(source) if isinstance(source, bytes | bytearray | memoryview) else c_path(source),
            not in_memory,
            data_paths,
            count(threads, 31, "threads"),
            cache_folder(cache),
            tuple(map(c_name, [disabled_passes] if isinstance(disabled_passes, str) else disabled_passes)),
            tuple(map(_native_bound, bounds)),
            more,
        )
    )
