"""Runs cases through `preheat run` and compares with eager PyTorch's answers. Needs only NumPy."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from tools.cases.case import Failure, check_case, find_cases
from tools.cases.runners import add_runner_arguments, chosen_runner


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="searched for case.json at any depth")
    parser.add_argument("--match", default="", help="only cases whose path holds this regular expression")
    add_runner_arguments(parser)
    args = parser.parse_args()

    run, folders, failed = chosen_runner(args), find_cases(args.folders, args.match), 0
    for folder in folders:
        try:
            check_case(folder, run)
        except Failure as failure:
            failed += 1
            print(f"{folder}: {failure}", flush=True)
    print(f"{len(folders) - failed} passed, {failed} failed")
    return 1 if failed or not folders else 0


if __name__ == "__main__":
    sys.exit(main())
