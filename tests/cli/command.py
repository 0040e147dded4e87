"""Short ways to call the command."""

import json
import os
import shlex
import subprocess

import numpy as np

from tools.cases.case import FIXTURES
from tools.cases.runners import DEFAULT_BINARY

PREHEAT = shlex.split(os.environ.get("PREHEAT_BINARY", DEFAULT_BINARY))
EXAMPLE = FIXTURES.parents[2] / "examples/digits"
DIGITS, SEVEN = EXAMPLE / "model.pte", EXAMPLE / "seven.npy"


def preheat(*words, status=0):
    """What it prints on success, and its complaint otherwise."""
    done = subprocess.run([*PREHEAT, *map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    assert bool(done.stderr) == bool(status)
    return done.stderr or done.stdout


def report(*words):
    return json.loads(preheat(*words, "--json"))


def model(case):
    return FIXTURES / case / "model.pte"


def saved(folder, array, name="input.npy"):
    np.save(folder / name, array)
    return folder / name


def replaced(source, folder, *pairs):
    contents = source.read_bytes()
    for old, new in pairs:
        assert old in contents and len(old) == len(new)
        contents = contents.replace(old, new)
    (folder / source.name).write_bytes(contents)
    return folder / source.name
