"""Times each .ptl of tools.zoo.mobile in Preheat, against PyTorch's lite interpreter and against its .pte twin.

Each figure is the steady time in ms, the best of many short turns on the same cores. Needs torch 2.12.1.
"""

from __future__ import annotations

import argparse
import math
import tempfile
import warnings
from pathlib import Path

from tools.cases.case import find_cases, read_case
from tools.cases.runners import DEFAULT_BINARY
from tools.peers.compare import bench, pin
from tools.peers.engines import Job, lite_interpreter
from tools.peers.measure import steady_ms


def steady_times(case: Path, args: argparse.Namespace) -> list[float]:
    """Returns the steady times of Preheat, of the lite interpreter, and of Preheat on the same network as a .pte."""
    call = read_case(case)["calls"][0]
    twin = case.with_name(case.name.partition("-")[0] + "_xnnpack")
    with tempfile.TemporaryDirectory() as cache:
        ours, twins = (Job(folder, call["inputs"], args.threads, Path(cache)) for folder in (case, twin))
        lite = lite_interpreter(ours)()
        lite()
        best = [math.inf] * 3
        for turn in range(args.rounds):
            if args.threads == 1:
                pin(turn)
            times = [
                bench(ours, args.preheat, args.seconds)["steady_ms"],
                # It runs on fewer turns because it takes far longer.
                steady_ms(lite, args.seconds) if turn % 5 == 0 else math.inf,
                bench(twins, args.preheat, args.seconds)["steady_ms"],
            ]
            best = list(map(min, best, times))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("match", nargs="?", default="", help="only cases whose path holds this regular expression")
    parser.add_argument("--preheat", default=DEFAULT_BINARY)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.02)
    parser.add_argument("--rounds", type=int, default=24)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # The lite interpreter is deprecated.

    print("| case | Preheat | lite interpreter | .pte twin | over lite | over twin |\n|---|---|---|---|---|---|")
    for case in find_cases([args.folder], args.match):
        if (case / "model.ptl").exists():
            ours, lite, twin = steady_times(case, args)
            cells = [f"{figure:.3g}" for figure in (ours, lite, twin, ours / lite, ours / twin)]
            print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
