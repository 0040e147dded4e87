"""Writes the cases in tests/fixtures/ptl/operators, a .ptl for each family of operators. Needs torch 2.12 to 2.15.

With --separately, each expression is a case of its own, both scripted and traced, to tell which one fails.
"""

from __future__ import annotations

import argparse
import io
import re
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from tools.cases.case import FIXTURES
from tools.cases.recipes.mobile_operators import FAMILIES, Family, inputs
from tools.cases.writer import Call, disturb, write_case


def without_source(program: bytes) -> bytes:
    """Drops the source and the debug records, which are most of a small file and name the writer's paths."""
    source, result = zipfile.ZipFile(io.BytesIO(program)), io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name in source.namelist():
            if not re.search("/code/|debug|serialization_id", name):
                archive.writestr(zipfile.ZipInfo(name), source.read(name))
    return result.getvalue()


def build(family: Family, lines: Sequence[str], traced: bool, folder: Path) -> None:
    def used(named: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        return {name: item for name, item in named.items() if re.search(rf"{prefix}\b{name}\b", " ".join(lines))}

    torch.manual_seed(zlib.crc32(family.name.encode()))
    tensors: dict[str, Tensor] = used(inputs(), "") or {"x": inputs()["x"]}
    source = f"def forward(self, {', '.join(tensors)}):\n    return ({', '.join(lines)},)\n"
    scope = {"torch": torch, "F": F}
    exec(source, scope)
    layers = used(family.layers(), r"self\.")
    # Each case needs a new class, because TorchScript caches methods by class.
    holder = type("Holder", (nn.Module,), {})()
    eager = type("Model", (nn.Module,), {"forward": scope["forward"]})()
    for name, layer in layers.items():
        if family.min_sqnr_db is None:
            disturb(layer)
        for module in (holder, eager):
            module.add_module(name, layer.eval())
    outputs = [leaf for leaf in tree_leaves(eager(*(x.clone() for x in tensors.values()))) if leaf is not None]
    if traced:
        exported = torch.jit.trace(eager, tuple(x.clone() for x in tensors.values()), check_trace=False, strict=False)
    else:
        exported = torch.jit.script(holder)
        exported.define(source)
    program = without_source(exported._save_to_buffer_for_lite_interpreter())
    tolerance = {"rtol": 1e-4, "atol": 1e-5} if family.min_sqnr_db is None else {"min_sqnr_db": family.min_sqnr_db}
    about = lines[0] if len(lines) == 1 else f"The {family.name} of tools/cases/recipes/mobile_operators.py."
    shutil.rmtree(folder, ignore_errors=True)
    write_case(folder, program, [Call(list(tensors.values()), outputs)], about, tolerance, model="model.ptl")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only families whose name holds this regular expression")
    parser.add_argument("--output", type=Path, default=FIXTURES.parent / "ptl/operators")
    parser.add_argument("--separately", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # All of TorchScript is deprecated.
    torch.backends.quantized.engine = "qnnpack"

    for family in (family for family in FAMILIES if re.search(args.match, family.name)):
        lines = [line.strip() for line in family.expressions.strip().splitlines()]
        if not args.separately:
            build(family, lines, family.traced, args.output / family.name)
            continue
        for n, line in enumerate(lines):
            for traced in (False, True):
                folder = args.output / f"{family.name}_{n}{'_traced' * traced}"
                try:
                    build(family, [line], traced, folder)
                except Exception as error:  # Not all that can be scripted can be traced, nor the reverse.
                    print(f"PyTorch cannot write {folder.name}: {' '.join(str(error).split())[:160]}")


if __name__ == "__main__":
    main()
