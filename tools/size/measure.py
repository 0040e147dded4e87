"""Measures the stripped shared library for 64-bit Arm Linux: whole, and with parts left out for one case.

Each build must give the case's answers under qemu-aarch64. The case has one f32 input.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tools.cases.case import Case, check_case, read_case

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/aarch64-size"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_LIBRARY_PATH={BUILD}"]


@dataclass
class Variant:
    name: str
    options: list[str]
    runs: Path
    most_bytes: int | None = None


def run(*words: str | Path, given: bytes = b"") -> bytes:
    done = subprocess.run(words, input=given, stdout=subprocess.PIPE, cwd=ROOT)
    if done.returncode != 0:
        sys.exit(f"{done.stdout.decode(errors='replace')}{words[0]} ended with status {done.returncode}")
    return done.stdout


def build(folder: Path, target: str, *options: str) -> None:
    run("cmake", "--preset", "aarch64", "-B", folder, *options)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count())
    run("cmake", "--build", folder, "--target", target, "--parallel", jobs)


def build_library(options: list[str]) -> int:
    """Builds the library and returns its stripped size. The program that checks it loads that same file."""
    defaults = ["-DPREHEAT_PREPARE=ON", "-DPREHEAT_MODELS=", "-DPREHEAT_PLANS=", "-DPREHEAT_BUILD_CLI=OFF"]
    host = f"-DPREHEAT_HOST_BUILD_DIR={ROOT / 'build/release'}"
    build(BUILD, "preheat", "-DPREHEAT_SHARED=ON", "-DPREHEAT_BUILD_TESTS=OFF", host, *defaults, *options)
    library = BUILD / "libpreheat.so"
    run("aarch64-linux-gnu-strip", library.resolve())
    run("aarch64-linux-gnu-gcc", "-Iapi/include", "tools/size/run_plan.c", library, "-o", BUILD / "run_plan")
    return library.stat().st_size


def check_answers(folder: Path, file: Path) -> None:
    def answer(call: dict[str, Any]) -> list[Any]:
        (given,), wanted = call["inputs"], call["outputs"][0]
        sizes = map(str, (wanted.nbytes, *given.shape))
        output = run(*QEMU, BUILD / "run_plan", file, *sizes, given=given.tobytes())
        return [np.frombuffer(output, wanted.dtype).reshape(wanted.shape)]

    def answer_all(_: Path, case: Case) -> list[list[Any]]:
        return [answer(call) for call in case["calls"]]

    check_case(folder, answer_all)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="a folder from tools.zoo.make, such as mobilenet_v2_xnnpack")
    parser.add_argument("--all", action="store_true", help="also the two builds that have no limit")
    args = parser.parse_args()
    folder = args.case.resolve()
    model, plan = folder / read_case(folder)["model"], BUILD / "case.plan"

    build(ROOT / "build/aarch64", "preheat_command")
    BUILD.mkdir(exist_ok=True)
    run(*QEMU, ROOT / "build/aarch64/preheat", "prepare", model, "--no-cache", "-o", plan)

    too_large = False
    for variant in [
        Variant("everything", [], model, 3_000_000),
        Variant("PREHEAT_MODELS", [f"-DPREHEAT_MODELS={model}"], model),
        Variant("PREHEAT_PREPARE=OFF", ["-DPREHEAT_PREPARE=OFF"], plan),
        Variant("PREHEAT_PLANS", [f"-DPREHEAT_PLANS={plan}"], plan, 500_000),
    ]:
        if variant.most_bytes is None and not args.all:
            continue
        size = build_library(variant.options)
        check_answers(folder, variant.runs)
        limit = "" if variant.most_bytes is None else f" (limit {variant.most_bytes:,})"
        print(f"{variant.name:20} {size:9,} bytes{limit}, and the answers are right", flush=True)
        too_large |= size > (variant.most_bytes or size)
    return int(too_large)


if __name__ == "__main__":
    sys.exit(main())
