"""Runs the files of tools.conformance.export and sorts the failures by cause. Needs only NumPy.

It fails on any wrong answer or crash, and if under 99% of the files pass.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from tools.cases.case import Crashed, Failure, Refused, Wrong, check_case, find_cases
from tools.cases.runners import add_runner_arguments, chosen_runner

REQUIRED_SHARE = 0.99
KINDS = {Refused: "refused with an error", Wrong: "silently wrong", Crashed: "crashed"}


def cause_of(folder: Path, failure: Failure) -> str:
    """Names a failure's cause: a refusal's message without paths and numbers, or otherwise the operator."""
    if not isinstance(failure, Refused):
        return folder.parent.name
    message = re.sub(r"^exit \d+: |\S*model\.pt[el2]\S*", "", str(failure))
    return " ".join(re.sub(r"-?\b\d+\b(, ?-?\d+\b)*", "N", message).split())


def print_by_cause(failures: Mapping[Path, Failure], examples: int) -> None:
    groups = defaultdict(list)
    for folder, failure in failures.items():
        groups[cause_of(folder, failure)].append(folder)
    for cause, folders in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"{len(folders):5}  {cause}")
        for folder in folders[:examples]:
            detail = "" if isinstance(failures[folder], Refused) else f": {failures[folder]}"
            print(f"         {folder.parent.name}/{folder.name}{detail}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="", help="only files whose path holds this regular expression")
    parser.add_argument("--examples", type=int, default=3, help="how many files to name for each cause")
    add_runner_arguments(parser)
    args = parser.parse_args()

    run, folders = chosen_runner(args), find_cases([args.folder], args.match)
    if not folders:
        parser.error(f"no matching cases in {args.folder}")
    failures: dict[type[Failure], dict[Path, Failure]] = {kind: {} for kind in KINDS}
    for folder in folders:
        try:
            check_case(folder, run)
        except Failure as failure:
            failures[type(failure)][folder] = failure

    for kind, title in KINDS.items():
        if failures[kind]:
            print(f"{title.capitalize()}:")
            print_by_cause(failures[kind], args.examples)
    passed = len(folders) - sum(map(len, failures.values()))
    counts = ", ".join(f"{len(failures[kind])} {title}" for kind, title in KINDS.items())
    operators = len({folder.parent for folder in folders})
    print(f"{len(folders)} files of {operators} operators: {passed} passed ({passed / len(folders):.1%}), {counts}")
    return 1 if failures[Wrong] or failures[Crashed] or passed < REQUIRED_SHARE * len(folders) else 0


if __name__ == "__main__":
    sys.exit(main())
