"""Fuzzes the readers, and prints what each target reached. Build the fuzzer first: `cmake --workflow --preset fuzz`."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The sources that each target is there to test.
READERS = {
    "pte": "prepare/import/(pte|operators)/",
    "xnnpack": "prepare/import/xnnpack/",
    "ptd": "prepare/import/pte/(container|stored_data)",
    "bpte": "prepare/import/pte/bundled_tests",
    "plan": "runtime/",
    "migration": "support/migration/",
    "snapshot": "api/snapshot",
    "npy": "cli/npy",
    "safetensors": "api/preparer/safetensors",
    "ptl": "prepare/import/(ptl|eager)/",
    "pt2": "prepare/import/(pt2|eager)/",
    "tokenizer": "tasks/(common|tokenizer)/",
    "prepared_tokenizer": "tasks/tokenizer/",
    "template": "tasks/jinja/",
    "conversation": "tasks/generation/(context|saved_conversation)|api/snapshot",
}
# The entropic schedule is off, because with so many features it would take most of the time.
FLAGS = [
    "-entropic=0",
    "-max_len=40000",
    "-timeout=25",
    "-rss_limit_mb=2048",
    "-mutate_depth=16",
    "-print_final_stats=1",
]
# The quarantine of freed memory is smaller than by default, which saves a page fault for most allocations.
ASAN_OPTIONS = "quarantine_size_mb=16:malloc_context_size=4:handle_abort=1"
FUNCTION = re.compile(r"^(?:UN)?COVERED_FUNC: hits: \d+ edges: (\d+)/(\d+) .* (\S+):\d+$", re.M)


@dataclass
class Outcome:
    target: str
    log: Path
    cpu_seconds: float
    is_clean: bool


def fuzz(target: str, options: argparse.Namespace) -> Outcome:
    corpus = options.corpus / target
    corpus.mkdir(parents=True, exist_ok=True)
    command = [options.fuzzer, f"--target={target}"]
    for folder in options.seeds_from or ([] if any(corpus.iterdir()) else [ROOT / "tests/fixtures"]):
        subprocess.run([*command, f"--seeds-from={folder}", corpus], check=True)

    log = options.corpus / f"{target}.log"
    command += [*FLAGS, f"-max_total_time={round(options.minutes * 60)}", f"-artifact_prefix={corpus}-"]
    command += ["-print_coverage=1"] if options.coverage else []
    environment = {"ASAN_OPTIONS": ASAN_OPTIONS, "UBSAN_OPTIONS": "print_stacktrace=1", **os.environ}
    with log.open("w") as output:
        process = subprocess.Popen([*command, corpus], stdout=output, stderr=output, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    return Outcome(target, log, usage.ru_utime + usage.ru_stime, status == 0)


def last_number(pattern: str, text: str) -> int:
    return int([0, *re.findall(pattern, text)][-1])


def describe(outcome: Outcome) -> str:
    text = outcome.log.read_text(errors="replace")
    executions = last_number(r"number_of_executed_units: (\d+)", text)
    edges = last_number(r" cov: (\d+)", text)
    own = [row for row in FUNCTION.findall(text) if re.search(READERS[outcome.target], row[2])]
    reader = f"{sum(int(row[0]) for row in own)}/{sum(int(row[1]) for row in own)}" if own else "-"
    verdict = "none" if outcome.is_clean else f"see {outcome.log}"
    return f"{outcome.target:12} {executions:10} {outcome.cpu_seconds:6.0f} {edges:7} {reader:>13}  {verdict}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(READERS)} (default: all)")
    parser.add_argument("--minutes", type=float, default=20, help="for each target (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=1, help="how many targets run at a time")
    parser.add_argument("--corpus", type=Path, default=ROOT / "build/fuzz/corpus", help="holds a folder for each")
    parser.add_argument("--seeds-from", type=Path, action="append", help="adds seeds from a folder of models")
    parser.add_argument("--no-coverage", dest="coverage", action="store_false", help="skips the reader's own edges")
    parser.add_argument("--fuzzer", type=Path, default=ROOT / "build/fuzz/fuzzer")
    options = parser.parse_args()
    if options.minutes * 60 < 1:
        parser.error("a run takes a second at least")
    known = subprocess.run([options.fuzzer, "--list"], check=True, capture_output=True, text=True).stdout.split()
    if unknown := set(options.targets) - set(known):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")

    print(f"{'target':12} {'executions':>10} {'CPU s':>6} {'edges':>7} {'in its reader':>13}  finding", flush=True)
    is_clean = True
    with ThreadPoolExecutor(options.jobs) as pool:
        for outcome in pool.map(lambda target: fuzz(target, options), options.targets or known):
            print(describe(outcome), flush=True)
            is_clean &= outcome.is_clean
    return int(not is_clean)


if __name__ == "__main__":
    sys.exit(main())
