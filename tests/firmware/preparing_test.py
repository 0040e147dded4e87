"""Firmware that prepares on the device gives eager PyTorch's answers to every case that is a single file."""

import shutil

import pytest

from tests.firmware.emulator import CORE, TESTS, answer, prepare_on_host
from tools.cases.case import FIXTURES, check_case, find_cases

TINY = find_cases([FIXTURES.parent / "zoo"])
WITH_COMPOSITE_OPERATORS = {FIXTURES / "backends" / "cpu_backend", FIXTURES / "backends" / "rare_operators"}
CASES = [
    folder
    for folder in find_cases([FIXTURES])
    if (folder / "model.pte").exists() and not any(folder.glob("*.ptd")) and folder not in WITH_COMPOSITE_OPERATORS
]


def check(folder, work):
    """Gives what the firmware printed."""
    printed = []

    def run(_, case):
        outputs, text = answer(TESTS / "preparing_runner.sh", case, work)
        printed.append(text)
        return outputs

    shutil.copy(folder / "model.pte", work)
    check_case(folder, run)
    return printed[0]


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_case(folder, tmp_path):
    if folder.name.startswith("outer_difference"):
        pytest.skip("its arena of 4 MiB is more than the emulated board has")
    check(folder, tmp_path)


@pytest.mark.parametrize("folder", TINY, ids=lambda folder: folder.name)
def test_a_tiny_network_gets_the_same_plan_as_on_the_host(folder, tmp_path):
    print(f"\n{folder.name}: {check(folder, tmp_path)}", end="")
    prepare_on_host(folder / "model.pte", tmp_path / "host.plan", "--target", CORE)
    assert (tmp_path / "device.plan").read_bytes() == (tmp_path / "host.plan").read_bytes()
