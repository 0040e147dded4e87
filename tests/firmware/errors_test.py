"""Firmware that is handed another Plan than its own runs it, or says what it lacks."""

import pytest

from tests.firmware.emulator import CORE, TESTS, answer, emulate, prepare_on_host, runners
from tools.cases.case import FIXTURES, Refused, check_case

MLP = FIXTURES / "basic/mlp"
RUNNER = runners()[CORE, MLP]
PLAIN_RUNNER = TESTS / "plain_runner.sh"  # With the portable kernel `binary`, for f32.


def refusal(work, case, *flags, runner=RUNNER):
    prepare_on_host(FIXTURES / case / "model.pte", work / "update.plan", *flags)
    with pytest.raises(Refused) as refused:
        emulate(runner, work)
    return str(refused.value)


def test_a_plan_that_needs_no_more_kernels_runs(tmp_path):
    other = FIXTURES / "basic/mlp_xnnpack"
    prepare_on_host(other / "model.pte", tmp_path / "update.plan", "--target", CORE)
    check_case(other, lambda _, case: answer(RUNNER, case, tmp_path)[0])


def test_a_plan_for_the_host_runs_if_its_kernels_are_portable(tmp_path):
    add = FIXTURES / "basic/add_with_alpha"
    prepare_on_host(add / "model.pte", tmp_path / "update.plan", "--disable-pass", "select_kernels")
    check_case(add, lambda _, case: answer(PLAIN_RUNNER, case, tmp_path)[0])


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_released_plan_runs_unless_its_weights_are_damaged(version, tmp_path):
    case = "control/cond_with_weights"
    released = FIXTURES.parent / "formats" / version / "by_cpu" / case / f"{CORE}.plan"
    if not released.exists():
        pytest.skip("no release has saved this Plan for this core")
    runner, plan = runners()[CORE, FIXTURES / case], bytearray(released.read_bytes())
    (tmp_path / "update.plan").write_bytes(plan)
    check_case(FIXTURES / case, lambda _, calls: answer(runner, calls, tmp_path)[0])
    plan[-100] ^= 1
    (tmp_path / "update.plan").write_bytes(plan)
    with pytest.raises(Refused, match="the checksum of its weights is wrong"):
        emulate(runner, tmp_path)


def test_firmware_without_updates_refuses_even_a_copy_of_its_own_plan(tmp_path):
    case = FIXTURES.parent / "zoo/tiny_keywords_int8_xnnpack"
    assert "built without updates" in refusal(tmp_path, case, "--target", CORE, runner=runners()[CORE, case])


def test_a_plan_for_another_core_names_both(tmp_path):
    other = "cortex-m7" if CORE != "cortex-m7" else "cortex-m4"
    message = refusal(tmp_path, "basic/mlp", "--target", other)
    assert f"the Plan is for '{other}', but this firmware is for '{CORE}'" in message


def test_a_plan_for_the_host_says_so(tmp_path):
    assert f"the Plan is for the host, not for '{CORE}'" in refusal(tmp_path, "basic/mlp")


def test_a_kernel_that_was_left_out_is_named(tmp_path):
    message = refusal(tmp_path, "dtypes/shift_operators", "--target", CORE)
    assert "this firmware was built without the kernel 'binary'" in message


def test_a_dtype_that_was_left_out_is_named(tmp_path):
    message = refusal(tmp_path, "dtypes/shift_operators", "--target", CORE, runner=PLAIN_RUNNER)
    assert "this firmware was built without the dtype 'i32'" in message
