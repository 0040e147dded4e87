"""Writes the cases in tests/fixtures/ptl, and the file whose methods are to be refused. Needs torch 2.12 to 2.15.

Expected outputs come from the eager module, and PyTorch's lite interpreter must give them too. Set PYTHONHASHSEED=0 to
get the same bytes on every run.
"""

from __future__ import annotations

import argparse
import io
import json
import re
import shutil
import struct
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.jit import mobile

from tools.cases.case import FIXTURES, compare
from tools.cases.recipes import decoding, refused, scripts
from tools.cases.recipes import mobile as mobile_recipes
from tools.cases.recipes.mobile_recipe import Recipe
from tools.cases.writer import Call, to_numpy, write_case

ENTRY_ALIGNMENT = 64


def without_debug_records(archive: bytes) -> bytes:
    """Drops the entries that name the writer's source files. The rest keeps the shape that PyTorch gave it."""
    source = zipfile.ZipFile(io.BytesIO(archive))
    entries = source.infolist()
    ends = [entry.header_offset for entry in entries[1:]] + [source.start_dir]
    body, directory, count, cursor = bytearray(), bytearray(), 0, source.start_dir
    for entry, end in zip(entries, ends, strict=True):
        record_size = 46 + sum(struct.unpack_from("<3H", archive, cursor + 28))
        record = bytearray(archive[cursor : cursor + record_size])
        cursor += record_size
        if entry.filename.endswith(".debug_pkl"):
            continue
        name_size, extra_size = struct.unpack_from("<2H", archive, entry.header_offset + 26)
        name_end = entry.header_offset + 30 + name_size
        header = bytearray(archive[entry.header_offset : name_end])
        padding = -(len(body) + len(header) + 4) % ENTRY_ALIGNMENT
        struct.pack_into("<H", header, 28, 4 + padding)
        struct.pack_into("<I", record, 42, len(body))
        body += header + struct.pack("<2sH", b"FB", padding) + b"Z" * padding + archive[name_end + extra_size : end]
        directory += record
        count += 1
    tail = bytearray(archive[cursor:])  # the zip64 end record (56 bytes), its locator (20) and the classic end record
    struct.pack_into("<4Q", tail, 24, count, count, len(directory), len(body))
    struct.pack_into("<Q", tail, 56 + 8, len(body) + len(directory))
    struct.pack_into("<2H2I", tail, 76 + 8, count, count, len(directory), len(body))
    return bytes(body + directory + tail)


def serialize(name: str, recipe: Recipe) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.ptl"
        recipe.exported._save_for_lite_interpreter(str(path), _extra_files=recipe.extra_files)
        if recipe.older_bytecode is not None:
            current, path = path, path.with_name("older.ptl")
            if not mobile._backport_for_mobile(str(current), str(path), recipe.older_bytecode):
                raise ValueError(f"{name} cannot be written as bytecode {recipe.older_bytecode}")
        program = without_debug_records(path.read_bytes())
    archive = zipfile.ZipFile(io.BytesIO(program))
    for entry in archive.namelist():
        if any(
            str(Path(local).resolve().parent).encode() in archive.read(entry) for local in (__file__, torch.__file__)
        ):
            raise ValueError(f"{entry} holds a local path")
    return program


def flatten(value: Any, with_keys: bool = False) -> list[Any]:
    """Flattens nested values depth first. A dict's items come in the order of insertion."""
    if isinstance(value, dict):
        value = list(value.items() if with_keys else value.values())
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in flatten(item, with_keys)]
    return [value.detach().clone() if isinstance(value, Tensor) else value]


def safetensors(weights: Mapping[str, Tensor]) -> bytes:
    header, data = {}, b""
    for name, weight in weights.items():
        span = [len(data), len(data := data + to_numpy(weight.float()).tobytes())]
        header[name] = {"dtype": "F32", "shape": list(weight.shape), "data_offsets": span}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def build(recipe: Recipe, folder: Path) -> None:
    # Serializing comes first, because a call may change buffers that both modules share.
    program = serialize(folder.name, recipe)
    lite = mobile._load_for_lite_interpreter(io.BytesIO(program))
    if recipe.replacements:
        recipe.eager.load_state_dict(recipe.replacements, strict=False)
    calls = []
    for method, given in zip(recipe.methods or ["forward"] * len(recipe.inputs), recipe.inputs, strict=True):
        arguments = given if isinstance(given, tuple) else (given,)
        outputs = flatten(getattr(recipe.eager, method)(*deepcopy(arguments)))
        calls.append(Call(flatten(arguments, with_keys=True), outputs, method))
        if not recipe.replacements:
            for actual, expected in zip(flatten(lite.run_method(method, *deepcopy(arguments))), outputs, strict=True):
                compare(to_numpy(actual), to_numpy(expected), recipe.tolerance)
    shutil.rmtree(folder, ignore_errors=True)
    write_case(folder, program, calls, recipe.about, recipe.tolerance, model="model.ptl")
    if recipe.replacements:
        (folder / "weights.safetensors").write_bytes(safetensors(recipe.replacements))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only cases whose path holds this regular expression")
    parser.add_argument("--output", type=Path, default=FIXTURES.parent / "ptl")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # All of TorchScript is deprecated.
    torch.backends.quantized.engine = "qnnpack"

    groups = {
        "mobile": mobile_recipes.RECIPES,
        "scripts": scripts.RECIPES + decoding.RECIPES,
        "replaced": scripts.REPLACED,
    }
    for group, makers in groups.items():
        for make in (make for make in makers if re.search(args.match, f"{group}/{make.__name__}")):
            torch.manual_seed(zlib.crc32(make.__name__.encode()))
            recipe = make()
            with torch.set_grad_enabled(recipe.with_gradients):
                build(recipe, args.output / group / make.__name__)
    if re.search(args.match, "refused"):
        torch.manual_seed(0)
        module = refused.Refused().eval()
        (args.output / "refused.ptl").write_bytes(
            serialize("refused", Recipe("", module, torch.jit.script(module), []))
        )


if __name__ == "__main__":
    main()
