"""The runtimes that can answer a case. Running Preheat needs only NumPy."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tools.cases.case import Case, Crashed, Failure, Refused, Runner, Wrong

DEFAULT_BINARY = "build/release/preheat"
TIME_LIMIT_S = 300


def execute(line: Sequence[str]) -> str:
    """Runs a `preheat` command and returns what it prints. Raises Refused or Crashed."""
    try:
        done = subprocess.run(line, capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT_S)
    except subprocess.TimeoutExpired:
        raise Crashed(f"no answer in {TIME_LIMIT_S} s") from None
    if done.returncode != 0:
        clean = done.returncode in (1, 2) and "Sanitizer" not in done.stderr  # A sanitizer's report also exits with 1.
        raise (Refused if clean else Crashed)(f"exit {done.returncode}: {done.stderr.strip()[-600:]}")
    return done.stdout


def model_arguments(folder: Path, case: Case) -> list[str]:
    files = [("--data", folder / data) for data in case["data"]]
    files += [("--replace", weights) for weights in folder.glob("*.safetensors")]
    return [str(folder / case["model"]), *(str(word) for pair in files for word in pair)]


def run_calls(command: Sequence[str], case: Case) -> list[list[Any]]:
    """Appends the case's calls to `command`, which is `preheat run` with a model and options."""
    with tempfile.TemporaryDirectory() as name:
        work, line = Path(name), list(command)
        for n, call in enumerate(case["calls"]):
            line += ["--then"] * (n > 0) + ["--method", call["method"], "-o", str(work / str(n))]
            for i, value in enumerate(call["inputs"]):
                if isinstance(value, np.ndarray):
                    np.save(work / f"{n}_{i}.npy", value)
                    line += ["-i", str(work / f"{n}_{i}.npy")]
                else:
                    line += [f"--input={json.dumps(value)}"]
        execute(line)
        files = [[work / str(n) / f"{i}.npy" for i in range(len(c["outputs"]))] for n, c in enumerate(case["calls"])]
        return [[np.load(file) if file.exists() else None for file in outputs] for outputs in files]


def preheat_runner(command: Sequence[str], flags: Sequence[str]) -> Runner:
    return lambda folder, case: run_calls([*command, "run", *model_arguments(folder, case), *flags], case)


def repeating_runner(command: Sequence[str]) -> Runner:
    """Runs each case in several ways, and raises Wrong unless all give the same bits."""

    def bits(calls: list[list[Any]]) -> list[Any]:
        return [value if value is None else (value.shape, value.tobytes()) for call in calls for value in call]

    def run(folder: Path, case: Case) -> list[list[Any]]:
        with tempfile.TemporaryDirectory() as cache:
            first = preheat_runner(command, ["--no-cache", "--threads", "1"])(folder, case)
            for start, threads in (("cold", "1"), ("warm", "1"), ("cold", "3"), ("warm", "3")):
                again = preheat_runner(command, ["--cache", cache, "--threads", threads])(folder, case)
                if bits(again) != bits(first):
                    raise Wrong(f"a {start} start on {threads} threads gives other bits than one without a cache")
        return first

    return run


def executorch_bindings() -> Any:
    """Returns ExecuTorch's runtime, with the language-model and quantized kernels registered."""
    import executorch
    import torch
    from executorch.extension.pybindings import portable_lib

    # The libraries are loaded directly, because their Python packages take many seconds to import the compiler.
    for folder in map(Path, executorch.__path__):
        for pattern in ("extension/llm/custom_ops/*custom_ops_aot_lib.*", "kernels/quantized/*quantized_ops_aot_lib.*"):
            for library in folder.glob(pattern):
                torch.ops.load_library(library)
    return portable_lib


def executorch_runner() -> Runner:
    """Runs ExecuTorch in a child process, since it may abort. Inputs get the dim order that the file declares."""
    import torch
    from executorch.exir._serialize._program import deserialize_pte_binary

    from tools.cases.writer import to_numpy

    portable_lib = executorch_bindings()

    def declared_orders(path: Path) -> dict[str, list[Any]]:
        if path.stat().st_size > 1 << 20:
            return {}
        plans = deserialize_pte_binary(path.read_bytes()).program.execution_plan
        return {p.name: [getattr(p.values[i].val, "dim_order", None) for i in p.inputs] for p in plans}

    def to_torch(value: Any, order: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        tensor = (
            torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
            if value.dtype.kind == "V"
            else torch.from_numpy(value)
        )
        return torch.empty_permuted(tensor.shape, list(order), dtype=tensor.dtype).copy_(tensor) if order else tensor

    def child(folder: Path, case: Case, pipe: Any) -> None:
        try:
            path = folder / case["model"]
            orders = declared_orders(path)
            module = portable_lib._load_for_executorch(str(path), *(str(folder / d) for d in case["data"]))
            results = []
            for call in case["calls"]:
                order = orders.get(call["method"], [None] * len(call["inputs"]))
                outputs = module.run_method(
                    call["method"], [to_torch(v, o) for v, o in zip(call["inputs"], order, strict=True)]
                )
                results.append([to_numpy(value) for value in outputs])
            pipe.send(results)
        except Exception as error:
            pipe.send(Refused(str(error).strip()[:200]))

    def run(folder: Path, case: Case) -> list[list[Any]]:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=child, args=(folder, case, theirs))
        process.start()
        theirs.close()
        try:
            answer = ours.recv() if ours.poll(TIME_LIMIT_S) else Crashed(f"no answer in {TIME_LIMIT_S} s")
        except EOFError:
            answer = Crashed("crashed")
        process.kill()
        process.join()
        if isinstance(answer, Failure):
            raise answer
        return list(answer)

    return run


def add_runner_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preheat", default=DEFAULT_BINARY, help="the command, which may start with an emulator")
    parser.add_argument("--flags", default="--no-cache", help="for every run, as in --flags='--cache DIR --threads 2'")
    parser.add_argument("--same-bits", action="store_true", help="cold, warm and on 1 and 3 threads; not with --flags")
    parser.add_argument("--executorch", action="store_true", help="run the ExecuTorch wheel instead")


def chosen_runner(args: argparse.Namespace) -> Runner:
    if args.executorch:
        return executorch_runner()
    if args.same_bits:
        return repeating_runner(shlex.split(args.preheat))
    return preheat_runner(shlex.split(args.preheat), shlex.split(args.flags))
