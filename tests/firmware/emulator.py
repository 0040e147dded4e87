"""Runs firmware in QEMU, and speaks to calls.c.

Both files hold 64-bit numbers and fields. A field is its length, and then its bytes, padded to a multiple of 8.
A call in calls.bin is the method's name, the numbers of inputs and of outputs, and each input's sizes and row-major
elements. An output in outputs.bin is its dtype, its sizes, its dim order and its elements.
"""

import os
import struct
import subprocess
from pathlib import Path

import numpy as np

from tools.cases.case import Refused

BUILD = Path(os.environ["PREHEAT_FIRMWARE_BUILD"])
CORE = os.environ["PREHEAT_CORE"]
PREHEAT = os.environ["PREHEAT_BINARY"]
TESTS = BUILD / "tests/firmware"
# By their numbers in preheat.h.
DTYPES = [None, "?", "u1", "i1", "i2", "i4", "i8", "f2", "V2", "f4", "f8", "u2", "u4", "u8", "V4", "c8", "c16"]


def runners():
    """The script of each case's firmware, by its variant and by the case's folder. The variant is mostly the core."""
    return {
        (listing.parent.name + ("-by-tiles" if "_by_tiles" in script else ""), Path(folder)): listing.parent / script
        for listing in sorted(TESTS.glob("*/runners.txt"))
        for script, folder in (line.split(" ", 1) for line in listing.read_text().splitlines())
    }


def emulate(script, folder=None):
    done = subprocess.run([script], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise Refused(done.stdout + done.stderr)
    return done.stdout


def prepare_on_host(model, plan, *flags):
    subprocess.run([PREHEAT, "prepare", model, "--no-cache", *flags, "-o", plan], check=True, capture_output=True)


def field(data):
    return struct.pack("<q", len(data)) + data + bytes(-len(data) % 8)


def fields(data):
    at = 0
    while at < len(data):
        (length,) = struct.unpack_from("<q", data, at)
        yield data[at + 8 : at + 8 + length]
        at += 8 + length + -length % 8


def encode_call(call):
    parts = [field(call["method"].encode() + b"\0"), struct.pack("<qq", len(call["inputs"]), len(call["outputs"]))]
    for value in call["inputs"]:
        array = np.asarray(0 if value is None or isinstance(value, str) else value)
        parts += [field(np.array(array.shape, "<i8").tobytes()), field(array.tobytes())]
    return b"".join(parts)


def decode_output(reader):
    dtype, sizes, order, data = (
        DTYPES[next(reader)[0]],
        np.frombuffer(next(reader), "<i8"),
        list(next(reader)),
        next(reader),
    )
    if dtype is None:
        return data.decode() or None
    return np.frombuffer(data, dtype).reshape(sizes[order]).transpose(np.argsort(order))


def answer(script, case, work):
    """Gives the outputs of each of the case's calls, and what the firmware printed."""
    (work / "calls.bin").write_bytes(b"".join(map(encode_call, case["calls"])))
    printed = emulate(script, work)
    reader = fields((work / "outputs.bin").read_bytes())
    return [[decode_output(reader) for _ in call["outputs"]] for call in case["calls"]], printed
