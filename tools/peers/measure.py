"""Times one peer on one case. Each line of input starts a turn: the first times the start, later ones steady calls."""

from __future__ import annotations

import argparse
import ctypes
import json
import statistics
import sys
import time
from pathlib import Path

from tools.cases.case import read_case, sqnr_db
from tools.peers.engines import PEERS, Job, Run
from tools.zoo.prepare_memory import dirty_mb_of

MAX_DB = 300.0  # stands for an exact answer, since JSON has no infinity
MIN_CALLS = 3  # as in `preheat bench`
MARK = "figures: "  # This prefix marks our lines, because some peers also print to stdout.


def dirty_mb() -> float:
    ctypes.CDLL(None).malloc_trim(0)
    return dirty_mb_of("self")


def steady_ms(run: Run, seconds: float) -> float:
    times: list[float] = []
    while len(times) < MIN_CALLS or sum(times) < seconds:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=PEERS)
    parser.add_argument("case", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("threads", type=int)
    parser.add_argument("call", type=int)
    args = parser.parse_args()

    call = read_case(args.case)["calls"][args.call]
    load = PEERS[args.engine][1](Job(args.case, call["inputs"], args.threads, args.cache))
    print(MARK + "{}", flush=True)
    sys.stdin.readline()
    before, start = dirty_mb(), time.perf_counter()
    run = load()
    loaded = time.perf_counter()
    result = run()
    figures = {"load_ms": (loaded - start) * 1e3, "first_ms": (time.perf_counter() - start) * 1e3}
    figures["dirty_mb"] = dirty_mb() - before
    if args.call == 0:  # Only the first call is checked, because a later call's answer depends on the calls before it.
        figures["db"] = min(sqnr_db(result.reshape(call["outputs"][0].shape), call["outputs"][0]), MAX_DB)
    print(MARK + json.dumps(figures), flush=True)
    for seconds in sys.stdin:
        print(MARK + json.dumps({"steady_ms": steady_ms(run, float(seconds))}), flush=True)


if __name__ == "__main__":
    main()
