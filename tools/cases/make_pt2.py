"""Writes the committed .pt2 cases, with eager PyTorch's answers, and the archives that Preheat must refuse."""

from __future__ import annotations

import argparse
import copy
import re
import shutil
import zlib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tools.cases.case import FIXTURES
from tools.cases.make import GROUPS, assemble, copied, make_parts, run_eagerly
from tools.cases.recipes import archive_operators, archives
from tools.cases.recipes.recipe import Forward, Recipe, Step
from tools.cases.writer import archive_of, write_case

# The recipes of .pte cases that get a twin, and whether that is decomposed.
TWINS = {
    "channels_last_cnn": False,
    "cond_nested": False,
    "dynamic_linear": False,
    "embedding_4bit": False,
    "encoder_layer": False,
    "integer_input": False,
    "kv_cache_in_place": True,
    "kv_cache_index_put": False,
    "length_from_item": False,
    "llama_update_cache_custom_sdpa": True,
    "map_dynamic_count": False,
    "methods_share_weights": False,
    "mutated_input": False,
    "nonzero": False,
    "scalar_inputs_and_outputs": False,
    "scan_two_carries": True,
    "sequence_attention": False,
    "static_per_channel": True,
    "tied_weights": False,
    "written_through_a_view": False,
}


def build(recipe: Recipe, is_decomposed: bool, folder: Path) -> None:
    torch._dynamo.reset()
    torch.manual_seed(zlib.crc32(recipe.name.encode()))
    parts = make_parts(recipe)
    steps = [call if isinstance(call, Step) else Step("forward", call) for call in recipe.calls()]
    eager = assemble(recipe.truth or recipe.forward, copy.deepcopy(parts))
    methods = assemble(recipe.forward, parts)
    if recipe.quantize:
        eager = methods = {"forward": recipe.quantize(methods["forward"], [s.inputs for s in steps], recipe.dynamic)}
    calls = run_eagerly(recipe, eager, steps)
    programs = {}
    for method, module in methods.items():
        example = copied(next(step.inputs for step in steps if step.method == method))
        dynamic = recipe.dynamic.get(method) if isinstance(recipe.dynamic, dict) else recipe.dynamic
        program = torch.export.export(module, example, dynamic_shapes=dynamic)
        programs["model" if method == "forward" else method] = (
            program.run_decompositions() if is_decomposed else program
        )
    shutil.rmtree(folder, ignore_errors=True)
    write_case(folder, archive_of(programs), calls, recipe.about + " Decomposed." * is_decomposed, recipe.tolerance)


def jobs() -> Iterator[tuple[str, Recipe, bool]]:
    """Yields (group, recipe, whether to decompose it)."""
    for group in GROUPS:
        for recipe in import_module(f"tools.cases.recipes.{group}").RECIPES:
            if recipe.name in TWINS:
                yield "twins", recipe, TWINS[recipe.name]
    yield from (("programs", recipe, form) for recipe in archives.RECIPES for form in (False, True))
    yield from (("programs", recipe, False) for recipe in archives.AS_EXPORTED)
    yield from (("composites", recipe, False) for recipe in archive_operators.RECIPES)


@torch.library.custom_op("app::twice", mutates_args=())
def doubled(x: Tensor) -> Tensor:
    return x * 2


doubled.register_fake(torch.empty_like)


def as_long_as_told(m: Any, x: Any) -> Any:
    return x.new_ones(x.long().abs().sum().item())


def under_autocast(m: Any, x: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        return x @ x


# Each is a program for f32[3,3]. Only `forward` and `endless` can be prepared without more ado.
AWKWARD: dict[str, Forward] = {
    "forward": lambda m, x: torch.linalg.cholesky(x),
    "endless": lambda m, x: torch.while_loop(lambda y: y.sum() == y.sum(), lambda y: (y.cos(),), (x,)),
    "custom": lambda m, x: doubled(x) + 1,
    "unknown": lambda m, x: torch.linalg.eigvals(x),
    "training": lambda m, x: torch.ops.aten.log_sigmoid_forward(x)[1],
    "unbounded": as_long_as_told,
    "autocast": under_autocast,
}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only files whose name holds this regular expression")
    parser.add_argument("--output", type=Path, default=FIXTURES.parent / "pt2")
    args = parser.parse_args()

    for group, recipe, is_decomposed in jobs():
        name = f"{group}/{recipe.name}{'_decomposed' * is_decomposed}"
        if re.search(args.match, name):
            print(name, flush=True)
            build(recipe, is_decomposed, args.output / name)
    if re.search(args.match, "awkward"):
        programs = {
            name: torch.export.export(module, (torch.eye(3),)) for name, module in assemble(AWKWARD, {}).items()
        }
        (args.output / "awkward.pt2").write_bytes(archive_of(programs))


if __name__ == "__main__":
    main()
