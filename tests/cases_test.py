"""Every committed case gives eager PyTorch's answers, by every route from a file to a result."""

import os
import shlex
import shutil

import pytest

from tools.cases.case import FIXTURES, check_case, find_cases
from tools.cases.runners import DEFAULT_BINARY, execute, model_arguments, preheat_runner, repeating_runner, run_calls

GROUPS = [
    "backends",
    "basic",
    "control",
    "dtypes",
    "dynamic",
    "external",
    "layout",
    "packed",
    "quantized",
    "releases",
    "state",
]

PREHEAT = shlex.split(os.environ.get("PREHEAT_BINARY", DEFAULT_BINARY))
PTE_CASES = find_cases(FIXTURES / group for group in GROUPS)
PT2_CASES = find_cases([FIXTURES.parent / "pt2"])
PTL_CASES = find_cases([FIXTURES.parent / "ptl"])


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: f"{folder.parent.name}/{folder.name}")


every_case = each(PTE_CASES + PT2_CASES + PTL_CASES)
one_and_two_threads = pytest.mark.parametrize("threads", ["1", "2"])


def check(folder, *flags):
    check_case(folder, preheat_runner(PREHEAT, flags))


def inodes(cache):
    """A Plan is written by renaming, so one that is prepared again has another inode."""
    return {path: path.stat().st_ino for path in cache.rglob("*") if path.is_file()}


def test_every_group_has_cases():
    assert {folder.parent.name for folder in PTE_CASES} == set(GROUPS)
    assert {folder.parent.name for folder in PT2_CASES} == {"composites", "oldest", "programs", "twins"}
    assert {folder.parent.name for folder in PTL_CASES} == {"mobile", "operators", "replaced", "scripts"}


@every_case
def test_same_bits_without_cache_cold_warm_and_on_any_threads(folder):
    check_case(folder, repeating_runner(PREHEAT))


@every_case
@one_and_two_threads
def test_cold_then_from_the_cache(folder, threads, tmp_path):
    flags = ["--cache", str(tmp_path), "--threads", threads]
    check(folder, *flags)
    written = inodes(tmp_path)
    assert written
    check(folder, *flags)
    assert inodes(tmp_path) == written


@every_case
def test_without_passes(folder):
    check(folder, "--no-cache", "--disable-pass", "all")


@each(PTE_CASES + [folder for folder in PT2_CASES if not folder.name.startswith(("unbounded", "generous"))])
def test_saved_plan_needs_no_other_file(folder, tmp_path):
    def run_from_plan(folder, case):
        copy, plan = shutil.copytree(folder, tmp_path / "original"), str(tmp_path / "saved.plan")
        execute([*PREHEAT, "prepare", *model_arguments(copy, case), "--no-cache", "-o", plan])
        shutil.rmtree(copy)
        return run_calls([*PREHEAT, "run", plan, "--no-cache"], case)

    check_case(folder, run_from_plan)


@pytest.mark.parametrize("folder", find_cases([FIXTURES.parent / "formats"]), ids=lambda folder: folder.name)
def test_a_plan_of_each_format_version_still_runs(folder):
    check(folder, "--no-cache")
