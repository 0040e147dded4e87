"""Exports samples of torch's OpInfo and module databases as cases. A second run goes on where the first one stopped.

The work goes in rounds that each take one sample from every operator, so that a short run is already a broad one.
journal.jsonl, in the output folder, says what became of each attempt.
"""

from __future__ import annotations

import argparse
import gc
import json
import logging
import multiprocessing
import random
import re
import signal
import sys
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tools.cases.writer import Call, write_case
from tools.conformance.samples import Sample, Subject, channels_last, dtype_name, subjects
from tools.conformance.truth import Truth, Unfit, truth_of

ROUNDS = 30
CPU_LIMIT_S = 60  # The limit applies to each attempt.
MAX_REFUSALS = 2  # An operator that has never exported is dropped after the exporter refuses this many samples.
MAX_DRAWS = 12  # This many samples are drawn in search of a usable one.


@dataclass(frozen=True)
class Format:
    model: str
    lower: Callable[[Sample, Truth], Iterator[tuple[str, bytes]]]


def chosen_format(mobile: bool, pt2: bool, dynamic: bool) -> Format:
    """Returns the format to write. No single release of PyTorch can write both .pte and .ptl."""
    if mobile:
        from tools.conformance.tracing import trace

        return Format("model.ptl", trace)
    from tools.cases.exporter_caches import speed_up_exporter

    speed_up_exporter()
    if pt2 or dynamic:
        from tools.conformance.archiving import archive

        return Format("model.pt2", partial(archive, is_dynamic=dynamic))
    from tools.conformance.lowering import lower

    return Format("model.pte", lower)


def seed_of(text: str) -> int:
    return zlib.crc32(text.encode())


@dataclass(frozen=True)
class Attempt:
    """One export of an operator. Of every three rounds, one has the usual dtype, one another dtype, and one
    channels-last inputs.
    """

    subject: Subject
    round: int

    @property
    def is_channels_last(self) -> bool:
        return self.round % 3 == 2

    @property
    def dtype(self) -> torch.dtype:
        usual, *others = self.subject.dtypes
        if not others or self.round % 3 == 0 or self.round % 6 == 2:
            return usual
        return others[(seed_of(self.subject.name) + self.round // 2) % len(others)]

    @property
    def name(self) -> str:
        return f"{self.subject.name}/{self.round}_{dtype_name(self.dtype)}" + "_channels_last" * self.is_channels_last


class Journal:
    """Records each attempt as a crash before it starts, and again when it ends. The last entry counts."""

    def __init__(self, top: Path) -> None:
        self.path = top / "journal.jsonl"
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.entries: dict[str, dict[str, Any]] = {entry["name"]: entry for entry in map(json.loads, lines)}

    def enter(self, attempt: Attempt, outcome: str, reason: str = "", files: int = 0) -> None:
        self.entries[attempt.name] = {"name": attempt.name, "outcome": outcome, "files": files, "reason": reason}
        with self.path.open("a") as file:
            print(json.dumps(self.entries[attempt.name]), file=file)

    def files(self) -> int:
        return sum(entry["files"] for entry in self.entries.values())

    def is_hopeless(self, subject: Subject) -> bool:
        names = (Attempt(subject, n).name for n in range(ROUNDS))
        outcomes = Counter(self.entries[name]["outcome"] for name in names if name in self.entries)
        return not outcomes["exported"] and outcomes["refused"] + outcomes["crashed"] >= MAX_REFUSALS


def candidates(attempt: Attempt) -> list[Sample]:
    """Returns the operator's samples in a seeded order. Each round starts further along it."""
    torch.manual_seed(seed_of(attempt.name))
    random.seed(seed_of(attempt.name))
    try:
        samples = attempt.subject.samples(attempt.dtype)
    except Exception as error:
        raise Unfit("the database cannot make its samples") from error
    random.Random(attempt.subject.name).shuffle(samples)
    start = attempt.round % max(len(samples), 1)
    samples = samples[start:] + samples[:start]
    # The databases are full of empty and 0-d tensors, but an operator's first file should do real work.
    if attempt.round == 0:
        samples.sort(key=lambda sample: bool(sample.inputs) and sample.inputs[0].numel() < 2)
    if attempt.is_channels_last:
        samples.sort(key=lambda sample: all(t.dim() != 4 for t in sample.inputs))
        return [sample for sample in map(channels_last, samples) if sample]
    return samples


def draw(attempt: Attempt) -> tuple[Sample, Truth]:
    unfit = Unfit("it has no such sample")
    for sample in candidates(attempt)[:MAX_DRAWS]:
        try:
            return sample, truth_of(attempt.subject, attempt.dtype, sample)
        except Unfit as error:
            unfit = error
    raise unfit


def carry_out(attempt: Attempt, top: Path, journal: Journal, form: Format) -> None:
    journal.enter(attempt, "crashed")
    files = 0
    try:
        sample, truth = draw(attempt)
        for suffix, program in form.lower(sample, truth):
            calls, about = [Call(sample.inputs, truth.outputs)], f"{attempt.subject.name}: {sample}"
            write_case(top / (attempt.name + suffix), program, calls, about, truth.tolerance, model=form.model)
            files += 1
            journal.enter(attempt, "exported", files=files)
    except Unfit as unfit:
        journal.enter(attempt, "unfit", str(unfit))
    except Exception as error:  # the exporter raises many kinds
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        journal.enter(attempt, "exported" if files else "refused", reason, files)


def attempts(chosen: Sequence[Subject]) -> Iterator[Attempt]:
    mixed = sorted(chosen, key=lambda subject: seed_of(subject.name))
    return (Attempt(subject, n) for n in range(ROUNDS) for subject in mixed)


@torch.no_grad()
def work(chosen: Sequence[Subject], top: Path, count: int, form: Format) -> None:
    journal = Journal(top)
    for attempt in attempts(chosen):
        if attempt.name in journal.entries or journal.is_hopeless(attempt.subject):
            continue
        if journal.files() >= count:
            return
        signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_S)  # Its signal ends the process.
        carry_out(attempt, top, journal, form)
        print(f"{journal.files()} files; {attempt.name}: {journal.entries[attempt.name]['outcome']}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=1700, help="stop when the folder has this many files")
    parser.add_argument("--match", default="", help="only operators whose name holds this regular expression")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--pt2", action="store_true", help="save .pt2 files instead, as exported and decomposed")
    formats.add_argument("--dynamic", action="store_true", help="save .pt2 files instead, with dynamic axes")
    formats.add_argument("--mobile", action="store_true", help="trace to .ptl files instead, under torch 2.12.1")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    form = chosen_format(args.mobile, args.pt2, args.dynamic)
    args.folder.mkdir(parents=True, exist_ok=True)
    chosen = [subject for subject in subjects() if re.search(args.match, subject.name)]
    gc.freeze()  # Garbage collections would otherwise walk the databases over and over.
    while True:  # One worker runs all attempts, and is replaced only if an attempt kills it.
        before = len(Journal(args.folder).entries)
        worker = multiprocessing.get_context("fork").Process(
            target=work, args=(chosen, args.folder, args.count, form), daemon=True
        )
        worker.start()
        worker.join()
        journal = Journal(args.folder)
        if worker.exitcode == 0 or len(journal.entries) == before:
            break
    outcomes = Counter(entry["outcome"] for entry in journal.entries.values())
    print(f"{journal.files()} files. Attempts: {', '.join(f'{n} {outcome}' for outcome, n in outcomes.most_common())}")
    return 0 if worker.exitcode == 0 and journal.files() else 1


if __name__ == "__main__":
    sys.exit(main())
