"""Measures the peak of dirty memory (RssAnon + RssShmem) while a model is prepared into an empty cache. Linux only.

The kernel keeps no peak of these, so they are sampled every millisecond.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tools.cases.runners import DEFAULT_BINARY


def dirty_mb_of(process: int | str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status))) / 1024


def peak_while_preparing(binary: str, model: Path) -> float:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as report:
        child = subprocess.Popen([binary, "inspect", str(model), "--cache", cache, "--json"], stdout=report)
        peak = 0.0
        while child.poll() is None:
            peak = max(peak, dirty_mb_of(child.pid))
            time.sleep(0.001)
        report.seek(0)
        if child.returncode != 0 or json.load(report)["cache"] != "miss":
            sys.exit(f"{model} was not prepared into the cache")
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--preheat", default=DEFAULT_BINARY)
    parser.add_argument("--limit-mb", type=float, default=200, help="fail above this")
    args = parser.parse_args()

    failed = False
    for model in args.models:
        peak = peak_while_preparing(args.preheat, model)
        failed |= peak > args.limit_mb
        print(f"{model}: {peak:.0f} MB dirty at the peak, for a file of {model.stat().st_size / 2**20:.0f} MB")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
