"""Firmware from preheat_add_model() gives eager PyTorch's answers."""

import pytest

from tests.firmware.emulator import answer, runners
from tools.cases.case import check_case

RUNNERS = runners()


@pytest.mark.parametrize("key", RUNNERS, ids=lambda key: f"{key[0]}/{key[1].name}")
def test_case(key, tmp_path):
    check_case(key[1], lambda _, case: answer(RUNNERS[key], case, tmp_path)[0])


def test_every_core_runs_the_tiny_networks_and_a_cond():
    assert RUNNERS
    for core, _ in RUNNERS:
        names = {folder.name for other, folder in RUNNERS if other == core}
        assert {f"tiny_{name}_int8_xnnpack" for name in ("anomaly", "cifar", "keywords", "person")} <= names
        assert "cond_with_weights" in names or core.endswith("-by-tiles")
