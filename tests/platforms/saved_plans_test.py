"""The Plans that earlier releases saved on each kind of CPU, run on every CPU of cpus_test.py."""

import pytest

from tests.platforms.cpus_test import every_cpu
from tools.cases.case import FIXTURES, check_case
from tools.cases.runners import run_calls

PLANS = sorted((FIXTURES.parent / "formats").glob("*/by_cpu/*/*/*.plan"))


def case_of(plan):
    return FIXTURES / plan.parent.parent.name / plan.parent.name


@every_cpu
@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: f"{plan.parents[3].name}/{plan.parent.name}/{plan.stem}")
def test_a_released_plan_gives_pytorchs_answers(cpu, plan):
    command = [*cpu.command, "run", str(plan), "--no-cache", "--threads", "2", *cpu.flags]
    check_case(case_of(plan), lambda _, case: run_calls(command, case))
