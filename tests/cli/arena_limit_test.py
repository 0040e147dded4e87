"""`--arena-limit`, on a trained network."""

import re

import numpy as np
import pytest

from tests.cli.command import DIGITS, SEVEN, preheat, report


def least_arena(*options):
    complaint = preheat("inspect", DIGITS, *options, "--arena-limit", 1, status=1)
    return int(re.search(r"the least that can be had is (\d+) bytes", complaint)[1])


@pytest.mark.parametrize("target", ["host", "armv8-dotprod", "cortex-m4"])
def test_the_least_arena_can_be_had_and_keeps_the_answer(tmp_path, target):
    least = least_arena("--target", target)
    assert least < report("inspect", DIGITS, "--target", target)["arena_bytes"]
    options = ["--target", target, "--arena-limit", least]
    assert report("inspect", DIGITS, *options)["arena_bytes"] <= least
    preheat("run", DIGITS, "-i", SEVEN, "-o", tmp_path / "whole")
    preheat("run", DIGITS, *options, "-i", SEVEN, "-o", tmp_path / "tiled")
    np.testing.assert_allclose(np.load(tmp_path / "tiled/0.npy"), np.load(tmp_path / "whole/0.npy"), atol=1e-4)


def test_a_saved_plan_keeps_its_limit_on_any_number_of_threads(tmp_path):
    least, plan = least_arena(), tmp_path / "tiled.plan"
    preheat("prepare", DIGITS, "--arena-limit", least, "-o", plan)
    assert report("bench", plan, "--threads", 8, "--seconds", 0)["arena_bytes"] <= least
    assert "already prepared" in preheat("inspect", plan, "--arena-limit", least, status=1)


def test_the_limit_applies_to_the_arena_that_firmware_declares(tmp_path):
    least = least_arena("--target", "cortex-m4")
    preheat("embed", DIGITS, "--target", "cortex-m4", "--arena-limit", least, "-o", tmp_path)
    assert int(re.search(r"MODEL_ARENA_BYTES\s+(\d+)", (tmp_path / "model.h").read_text())[1]) <= least


def test_a_limit_of_zero_is_wrong_usage():
    assert "above 0" in preheat("inspect", DIGITS, "--arena-limit", 0, status=2)
