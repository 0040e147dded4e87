"""Turns recipes into cases: runs each eagerly, exports it, and writes both down.

The group `releases` is made only when named: run it once under each old ExecuTorch wheel (0.4.0, 0.6.0, 1.0.1).
The first two also need setuptools older than 70.
The group `rounding` must be named too, with `--output tests/fixtures`.
"""

from __future__ import annotations

import argparse
import copy
import re
import shutil
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.backend.backend_api import to_backend
from executorch.extension.pybindings import portable_lib  # noqa: F401  (the next import's library links to it)
from executorch.kernels import quantized  # noqa: F401  (registers the quantized out variants)
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from tools.cases.case import FIXTURES, compare
from tools.cases.recipes.recipe import RELEASE, Forward, Inputs, Parts, Recipe, Step
from tools.cases.writer import Call, disturb, in_float64, is_delegated, to_numpy, write_case

GROUPS = ("backends", "basic", "layout", "dtypes", "dynamic", "control", "state", "external", "quantized", "packed")


def make_parts(recipe: Recipe) -> Parts:
    parts = recipe.parts()
    for part in parts.values():
        if isinstance(part, nn.Module):
            disturb(part)
    return parts


def assemble(forward: Forward | Mapping[str, Forward], parts: Parts) -> dict[str, nn.Module]:
    """Builds one module for each method. All of them share the same parts."""
    methods = {}
    for method, function in (forward if isinstance(forward, Mapping) else {"forward": forward}).items():
        module = type("Model", (nn.Module,), {"forward": function})()
        for name, part in parts.items():
            if isinstance(part, (nn.Module, nn.Parameter)):
                setattr(module, name, part)
            else:
                module.register_buffer(name, part)
        methods[method] = module.eval()
    return methods


def copied(inputs: Inputs) -> Inputs:
    """Copies each input separately, because the exporter merges two inputs that are the same object."""
    return tuple(copy.deepcopy(value) for value in inputs)


def run_eagerly(recipe: Recipe, methods: Mapping[str, nn.Module], steps: Sequence[Step]) -> list[Call]:
    calls = []
    for step in steps:
        inputs = copied(step.inputs)
        result = (
            methods[step.method](*inputs) if step.method in methods else (recipe.constant_methods or {})[step.method]
        )
        outputs = [inputs[i] for i in recipe.mutated_inputs] + tree_leaves(result)
        calls.append(Call(step.inputs, [v.clone() if isinstance(v, Tensor) else v for v in outputs], step.method))
    return calls


def check_tolerance(recipe: Recipe, parts: Parts, steps: Sequence[Step], calls: Sequence[Call]) -> None:
    """Checks that the model in float64 meets the tolerance, since a more precise runtime must pass too."""
    methods = assemble(
        recipe.truth or recipe.forward, {name: in_float64(part) for name, part in copy.deepcopy(parts).items()}
    )
    precise = run_eagerly(recipe, methods, [Step(step.method, tuple(map(in_float64, step.inputs))) for step in steps])
    for call, precise_call in zip(calls, precise, strict=True):
        for expected, actual in zip(call.outputs, precise_call.outputs, strict=True):
            if isinstance(expected, Tensor) and expected.is_floating_point():
                compare(to_numpy(actual.to(expected.dtype)), to_numpy(expected), recipe.tolerance)


def lowered_whole(part: nn.Module, example: Inputs) -> nn.Module:
    edge = exir.to_edge(torch.export.export(part, example), compile_config=exir.EdgeCompileConfig(_skip_dim_order=True))
    return to_backend("XnnpackBackend", edge.exported_program(), [])


def real_weights_in_traces() -> AbstractContextManager[Any]:
    """Allows real tensors while tracing, because a region's delegated parts hold real weights but get fake inputs."""
    return mock.patch.object(torch._subclasses.fake_tensor.fake_tensor_tls, "allow_non_fake_inputs_override", True)


def export(recipe: Recipe, methods: Mapping[str, nn.Module], steps: Sequence[Step], delegated: bool) -> Any:
    options, programs = recipe.options(), {}
    data_file = recipe.data_file
    if data_file:
        options["external_constants"] = (lambda node: data_file(node.name)) if RELEASE >= (1, 1) else True
    for method, module in methods.items():
        example = copied(next(step.inputs for step in steps if step.method == method))
        dynamic = recipe.dynamic.get(method) if isinstance(recipe.dynamic, dict) else recipe.dynamic
        programs[method] = torch.export.export(module, example, dynamic_shapes=dynamic)
        if data_file and delegated:
            from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted

            tagged = programs[method].module()
            delegate_external_constants_pass_unlifted(tagged, lambda node: data_file(node.name))
            programs[method] = torch.export.export(tagged, example, dynamic_shapes=dynamic)
    if recipe.to_edge:
        return recipe.to_edge(programs).to_executorch(exir.ExecutorchBackendConfig(**options))
    edge = exir.to_edge_transform_and_lower(
        programs,
        partitioner=[XnnpackPartitioner(enable_bf16=True)] if delegated else [],
        constant_methods=dict(recipe.constant_methods) if recipe.constant_methods else None,
        compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
    )
    return edge.to_executorch(exir.ExecutorchBackendConfig(**options))


def bundle(program: Any, calls: Sequence[Call]) -> bytes:
    from executorch.devtools import BundledProgram
    from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
    from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer

    suites = [
        MethodTestSuite(method, [MethodTestCase(call.inputs, call.outputs) for call in calls if call.method == method])
        for method in sorted({call.method for call in calls})
    ]
    return serialize_from_bundled_program_to_flatbuffer(BundledProgram(program, suites))


@torch.no_grad()
def build(recipe: Recipe, delegated: bool, folder: Path) -> None:
    torch._dynamo.reset()
    torch.manual_seed(zlib.crc32(recipe.name.encode()))
    parts = make_parts(recipe)
    steps = [call if isinstance(call, Step) else Step("forward", call) for call in recipe.calls()]
    if recipe.quantize:
        module = assemble(recipe.forward, parts)["forward"]
        methods = {"forward": recipe.quantize(module, [step.inputs for step in steps], recipe.dynamic)}
        calls = run_eagerly(recipe, methods, steps)
    else:
        calls = run_eagerly(recipe, assemble(recipe.truth or recipe.forward, copy.deepcopy(parts)), steps)
        if "rtol" in recipe.tolerance:
            check_tolerance(recipe, parts, steps, calls)
        for name, shape in (recipe.lowered_parts or {}).items() if delegated else ():
            parts[name] = lowered_whole(parts[name].eval(), (torch.randn(shape),))
        methods = assemble(recipe.forward, parts)

    with real_weights_in_traces() if recipe.lowered_parts else nullcontext():
        program = export(recipe, methods, steps, delegated)
    if delegated and not is_delegated(program.buffer):
        raise ValueError("nothing was delegated")
    folder.mkdir(parents=True)
    if recipe.data_file:
        program.write_tensor_data_to_file(str(folder))
    write_case(
        folder,
        bundle(program, calls) if recipe.bundled else program.buffer,
        calls,
        recipe.about + " Delegated to XNNPACK." * delegated,
        recipe.tolerance,
        model="model.bpte" if recipe.bundled else "model.pte",
        data=sorted(path.name for path in folder.glob("*.ptd")),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=GROUPS, help=f"of {', '.join(GROUPS)}, releases and rounding")
    parser.add_argument("--match", default="", help="only cases whose name holds this regular expression")
    parser.add_argument("--output", type=Path, default=FIXTURES)
    args = parser.parse_args()

    failed = 0
    for group in args.groups:
        for recipe in import_module(f"tools.cases.recipes.{group}").RECIPES:
            for suffix in recipe.on:
                folder = args.output / group / (recipe.name + suffix)
                if not re.search(args.match, folder.name):
                    continue
                shutil.rmtree(folder, ignore_errors=True)
                try:
                    build(recipe, bool(suffix), folder)
                    print(f"made {group}/{folder.name}", flush=True)
                except Exception as error:  # the exporter raises many kinds, and one refusal should not end the batch
                    failed += 1
                    print(
                        f"FAILED {group}/{folder.name}: {type(error).__name__}: {' '.join(str(error).split())[:400]}",
                        flush=True,
                    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
