"""Real processes on one cache folder: killed at random moments, and racing.

PREHEAT_CACHE_CASE names another case's folder, such as a large one from the zoo.
"""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.cli.command import PREHEAT
from tools.cases.case import FIXTURES, compare, read_case

FOLDER = Path(os.environ.get("PREHEAT_CACHE_CASE", FIXTURES / "basic/encoder_layer"))


class Site:
    def __init__(self, folder):
        self.folder, self.cache, self.case = folder, folder / "cache", read_case(FOLDER)
        self.model = shutil.copy(FOLDER / self.case["model"], folder)
        self.words = [*PREHEAT, "run", self.model, "--cache", self.cache, "--threads", "1"]
        for number, value in enumerate(self.case["calls"][0]["inputs"]):
            np.save(folder / f"{number}.npy", value)
            self.words += ["-i", folder / f"{number}.npy"]

    def start(self, name="outputs"):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return subprocess.Popen([*self.words, "-o", self.folder / name], stdout=subprocess.DEVNULL)

    def finish(self, process, name="outputs"):
        assert process.wait(timeout=300) == 0
        for number, expected in enumerate(self.case["calls"][0]["outputs"]):
            compare(np.load(self.folder / name / f"{number}.npy"), expected, self.case)

    def suffixes(self):
        return [path.suffix for path in self.cache.glob("*")]

    def make_cold(self, by_removal):
        """Either there is no Plan, or a stale one is to be replaced."""
        if by_removal:
            shutil.rmtree(self.cache, ignore_errors=True)
        else:
            os.utime(self.model)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_200_kills_leave_no_wrong_answer_and_no_litter(site):
    draw = random.Random(7)
    start = time.monotonic()
    site.finish(site.start())
    whole = time.monotonic() - start
    while_writing = 0
    for kill in range(200):
        site.make_cold(draw.random() < 0.5)
        victim = site.start()
        while kill % 2 and victim.poll() is None and ".tmp" not in site.suffixes():  # Half aim at the writing.
            time.sleep(0)
        time.sleep(draw.random() ** (4 if kill % 2 else 1) * whole)
        victim.kill()
        victim.wait()
        while_writing += ".tmp" in site.suffixes()
        site.finish(site.start())
        assert site.suffixes() == [".plan"]
    print(f"{while_writing} kills came while the Plan was being written")


def test_8_racing_processes_all_succeed(site):
    for race in range(10):
        site.make_cold(race % 2 == 0)
        racers = [site.start(f"racer{number}") for number in range(8)]
        for number, racer in enumerate(racers):
            site.finish(racer, f"racer{number}")
        assert site.suffixes() == [".plan"]
