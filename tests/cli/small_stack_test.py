"""Files that nest as deeply as the limits allow are prepared and run on a 128 KiB stack, the default of musl."""

import pickle
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.cli.command import PREHEAT, saved

STACK_BYTES = 128 << 10
MAX_NESTING, MAX_BRANCHES = 100, 256

# The .ptl files are assembled here, since TorchScript's own compiler cannot nest this deeply.
SELF, X = ("LOAD", 1, 0), ("LOAD", 2, 0)
OPERATORS = {"Bool.Tensor": 1, "add.Scalar": 2, "cat.": 2, "sum.": 1, "lt.Scalar": 2}
CONSTANTS = [0, 1, True, MAX_BRANCHES, 1e9, *(f"m{i}" for i in range(MAX_NESTING))]


def call(name):
    return ("OP", list(OPERATORS).index(name), 0)


def constant(value):
    return ("LOADC", next(i for i, c in enumerate(CONSTANTS) if type(c) is type(value) and c == value), 0)


IS_SMALL = [call("sum."), constant(1e9), call("lt.Scalar"), call("Bool.Tensor")]
PLUS_ONE = [X, constant(1), call("add.Scalar")]


def branch(inner):
    """inner if x.sum() < 1e9 else x"""
    return [X, *IS_SMALL, ("JF", len(inner) + 2, 0), *inner, ("JMP", 2, 0), X]


def loop(body, count):
    """Runs `body` up to `count` times. It reads the carry from register 4, and leaves a condition and a new carry."""
    body = [("STOREN", 3, 2), *body]
    start = [constant(0), constant(count), constant(True), X]
    return [*start, ("LOOP", len(body) + 2, 3), *body, ("JMP", -len(body) - 1, 0)]


def once(inner):
    return loop([constant(True), *inner], 1)


def growing(count):
    """Appends x to the carried tensor while its sum is small, which takes a nested branch for each iteration."""
    carried = ("LOAD", 4, 0)
    return loop([carried, *IS_SMALL, carried, X, ("LIST_CONSTRUCT", 0, 2), constant(0), call("cat.")], count)


def nested(wrap, depth, inner):
    return nested(wrap, depth - 1, wrap(inner)) if depth else inner


def through_calls(inner, depth):
    hops = [[SELF, X, ("INTERFACE_CALL", constant(f"m{i}")[1], 2)] for i in range(depth)]
    return [*hops, inner]


def write_ptl(path, bodies):
    """The first body is that of `forward`, and the others are those of m0, m1, ..."""
    operators = tuple(("aten::" + name.split(".")[0], name.split(".")[1], count) for name, count in OPERATORS.items())
    arguments = tuple((("name", name), ("type", "Tensor"), ("default_value", None)) for name in ("self", "x"))
    functions = []
    for name, body in zip(["forward", *(f"m{i}" for i in range(len(bodies) - 1))], bodies, strict=True):
        instructions = (("STOREN", 1, 2), *body, ("RET", 0, 0))
        code = dict(
            instructions=instructions, operators=operators, constants=tuple(CONSTANTS), types=(), register_size=4
        )
        functions.append(("__torch__.M." + name, tuple(code.items()), (("arguments", arguments),)))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("m/bytecode.pkl", pickle.dumps((8, *functions), protocol=2))
        archive.writestr("m/data.pkl", b"\x80\x02c__torch__\nM\n)\x81}b.")
        archive.writestr("m/version", "10")
    return path


ONES = np.ones(2, np.float32)
GROWN = np.ones(2 * (MAX_BRANCHES + 1), np.float32)
MODELS = {
    "branches": ([nested(branch, MAX_NESTING - 1, PLUS_ONE)], ONES + 1),
    "loops": ([nested(once, MAX_NESTING - 1, PLUS_ONE)], ONES + 1),
    "calls": (through_calls(PLUS_ONE, MAX_NESTING - 1), ONES + 1),
    "growing_loop": ([growing(MAX_BRANCHES)], GROWN),
    "growing_loop_in_calls": (through_calls(growing(MAX_BRANCHES), MAX_NESTING - 2), GROWN),
    "growing_loop_in_loops": ([nested(once, MAX_NESTING - 2, growing(MAX_BRANCHES))], GROWN),
}


def on_a_small_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))


def is_plain_build():
    """A sanitizer enlarges every frame, and an emulator has a stack of its own."""
    return len(PREHEAT) == 1 and b"san_init" not in Path(PREHEAT[0]).read_bytes()


@pytest.mark.skipif(not is_plain_build(), reason="the limit is for native builds without sanitizers")
@pytest.mark.parametrize("name", MODELS)
def test_the_deepest_ptl_files(name, tmp_path):
    bodies, expected = MODELS[name]
    model = write_ptl(tmp_path / "deep.ptl", bodies)
    common = [model, "--no-cache", "-i", saved(tmp_path, ONES)]
    for line in (["run", *common, "-o", tmp_path / "out"], ["inspect", *common, "--graph"]):
        done = subprocess.run([*PREHEAT, *line], capture_output=True, text=True, preexec_fn=on_a_small_stack, env={})
        assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "out/0.npy"), expected)
