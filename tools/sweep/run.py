"""Times each row of the sweep in Preheat and in eager PyTorch, on one thread, and checks Preheat's answer.

It prints the rows with the worst first, and exits with 1 if one fails or is slower than the least lead allows.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import logging
import re
import shlex
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tools.cases.case import Failure, compare
from tools.cases.runners import DEFAULT_BINARY, execute
from tools.cases.writer import to_numpy
from tools.sweep.exports import WRITERS, Exports, method_of
from tools.sweep.row import Row
from tools.sweep.rows import ROWS

MIN_CALLS = 3
TRIES = 3  # A row below the least lead is timed this often, since other work on the machine may have slowed it.


@dataclass(frozen=True)
class Timing:
    row: Row
    eager_us: float
    preheat_us: float
    kernels: str

    @property
    def lead(self) -> float:
        return self.eager_us / self.preheat_us


def keep_freed_memory() -> None:
    """Stops glibc from returning large blocks to the system, which would add page faults to each eager call."""
    trim_threshold, mmap_threshold = -1, -3
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)


def median_us(call: Callable[[], Any], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < MIN_CALLS or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def least_db(row: Row, inputs: Sequence[torch.Tensor], result: torch.Tensor) -> float:
    if row.quantization:
        return 15
    return 35 if any(t.dtype in (torch.float16, torch.bfloat16) for t in (*inputs, result)) else 90


def measure(row: Row, path: Path, command: Sequence[str], seconds: float) -> Timing:
    """Raises a Failure unless Preheat gives PyTorch's answer. Its time is that of its nodes, without the ports."""
    module, inputs = row.build()
    result = module(*inputs)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        line = [*command, "bench", str(path), "--method", method_of(row), "--no-cache", "--threads", "1"]
        line += ["--seconds", str(seconds), "--profile", "--json", "-o", name]
        for i, tensor in enumerate(inputs):
            np.save(work / f"input{i}.npy", to_numpy(tensor))
            line += ["-i", str(work / f"input{i}.npy")]
        kernels = json.loads(execute(line))["kernels"]
        for i, expected in enumerate(result if isinstance(result, tuple) else [result]):
            compare(np.load(work / f"{i}.npy"), to_numpy(expected), {"min_sqnr_db": least_db(row, inputs, expected)})
    eager_us = median_us(lambda: module.function(module.layer, *inputs), seconds)
    costliest = ", ".join(f"{k['kernel']} {k['share']:.0%}" for k in kernels[:3] if k["share"] >= 0.1)
    return Timing(row, eager_us, 1000 * sum(k["ms"] for k in kernels), costliest)


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exported files are kept between runs")
    parser.add_argument("--preheat", default=DEFAULT_BINARY, help="the command")
    parser.add_argument("--form", choices=WRITERS, default="pt2", help="a .pte takes 20 times as long to export")
    parser.add_argument("--match", default="", help="only rows whose name holds this regular expression")
    parser.add_argument("--seconds", type=float, default=0.01, help="how long to time each side of a row")
    parser.add_argument("--least-lead", type=float, default=0.67, help="of eager's time over Preheat's")
    parser.add_argument("--export-only", action="store_true", help="fill the folder, and time nothing")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    keep_freed_memory()
    rows = [row for row in ROWS if re.search(args.match, row.name)]
    if not rows:
        parser.error("no row matches")
    exports = Exports(args.folder, args.form)
    exports.complete(rows)
    failures = [f"NOT EXPORTED {row.name}: {reason}" for row, reason in exports.refusals.items()]
    timings = []
    for row in rows:
        if args.export_only or row in exports.refusals:
            continue
        try:
            tries: list[Timing] = []
            while len(tries) < TRIES and all(t.lead < args.least_lead for t in tries):
                tries.append(measure(row, exports.path_of(row), shlex.split(args.preheat), args.seconds))
                if tries[0].lead < args.least_lead / 2:
                    break
            timings.append(
                Timing(row, min(t.eager_us for t in tries), min(t.preheat_us for t in tries), tries[0].kernels)
            )
        except Failure as failure:
            failures.append(f"{type(failure).__name__.upper()} {row.name}: {failure}")

    slow = sum(timing.lead < args.least_lead for timing in timings)
    print(*failures, " lead  eager us  Preheat us  row | costliest kernels", sep="\n")
    for t in sorted(timings, key=lambda timing: timing.lead):
        print(f"{t.lead:5.2f} {t.eager_us:9.1f} {t.preheat_us:11.1f}  {t.row.name} | {t.kernels}")
    mean = statistics.geometric_mean(t.lead for t in timings) if timings else float("nan")
    print(f"{len(timings)} rows with a mean lead of {mean:.2f}; {slow} below {args.least_lead}; {len(failures)} failed")
    return 1 if slow or failures else 0


if __name__ == "__main__":
    sys.exit(main())
