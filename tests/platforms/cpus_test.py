"""The same models on several kinds of CPU, and their Plans taken from each to the others.

A command that starts with QEMU is run on emulated cores, and a native one with some of this CPU's features disabled.
PREHEAT_OTHER_BINARIES may name more commands than PREHEAT_BINARY, with semicolons between them.
"""

import json
import os
import platform
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from tools.cases.case import FIXTURES, Refused, check_case, find_cases
from tools.cases.runners import DEFAULT_BINARY, execute, preheat_runner, run_calls

# QEMU's name for a core, and what Preheat should find in it.
EMULATED = {
    "qemu-aarch64": {
        "cortex-a53": "",
        "a64fx": "fp16",
        "cortex-a76": "fp16,dotprod",
        "max,sve=off,pauth=off": "fp16,dotprod,i8mm",
    },
    "qemu-arm": {"cortex-a9": "", "cortex-a7": "fp16"},
}

# Each Arm target, and the emulated core that has just its features.
ARM_TARGETS = {"armv8": "cortex-a53", "armv8-dotprod": "cortex-a76", "armv8-i8mm": "max"}

# Each instruction set builds on those before it. The values are the flags by which Linux knows it.
X86_LADDER = {"sse4": {"sse4_1"}, "avx": {"avx"}, "avx2": {"avx2"}, "avx512": {"avx512f"}}
VNNI_FLAGS = {"avx_vnni", "avx512_vnni"}

# Between them, these cases have each kind of packed weight.
PACKED = [
    "packed/float_layers",
    "packed/winograd",
    "packed/int8_layers_xnnpack",
    "quantized/dynamic_linear_xnnpack",
    "quantized/int4_grouped_linear_xnnpack",
]
# The cases with kernels that depend on the CPU.
CASES = find_cases([FIXTURES / "quantized", FIXTURES / "packed"])
CASES += find_cases([FIXTURES / "basic", FIXTURES / "dtypes"], "_xnnpack$")


@dataclass(frozen=True)
class Cpu:
    name: str
    binary: str
    features: str
    core: str = ""
    disabled: str = ""

    @property
    def command(self):
        emulator = ["env", f"QEMU_CPU={self.core}"] if self.core else []
        return [*emulator, *shlex.split(self.binary)]

    @property
    def flags(self):
        return ["--disable-cpu-features", self.disabled] if self.disabled else []

    def report(self, command, model, *flags):
        return json.loads(execute([*self.command, command, str(model), *self.flags, *flags, "--json"]))


def native_cpus(binary):
    if platform.machine() != "x86_64" or platform.system() != "Linux":
        return []
    flags = set(Path("/proc/cpuinfo").read_text().split())
    ladder = [name for name, known_as in X86_LADDER.items() if known_as <= flags]
    cpus = [Cpu(f"x86-no-{name}", binary, ",".join(ladder[:i]), disabled=name) for i, name in enumerate(ladder)]
    if flags & VNNI_FLAGS:
        cpus.append(Cpu("x86-no-vnni", binary, ",".join(ladder), disabled="vnni"))
        ladder.append("vnni")
    if "avx_vnni" in flags and "avx512" in ladder:
        cpus[3] = Cpu("x86-no-avx512", binary, "sse4,avx,avx2,vnni", disabled="avx512")
    return [*cpus, Cpu("x86", binary, ",".join(ladder))]


def cpus_of(binary):
    cores = EMULATED.get(Path(shlex.split(binary)[0]).name)
    if cores is None:
        return native_cpus(binary)
    return [Cpu(core.split(",")[0], binary, features, core) for core, features in cores.items()]


BINARIES = [os.environ.get("PREHEAT_BINARY", DEFAULT_BINARY), *os.environ.get("PREHEAT_OTHER_BINARIES", "").split(";")]
CPUS = [cpu for binary in BINARIES if binary for cpu in cpus_of(binary)]

every_cpu = pytest.mark.parametrize("cpu", CPUS, ids=lambda cpu: cpu.name)


def model(case):
    return FIXTURES / case / "model.pte"


def features_in_use(cpu, *flags):
    return cpu.report("bench", model("basic/mlp"), "--no-cache", "--seconds", "0", *flags)["cpu_features"]


@every_cpu
def test_features_are_found_and_can_be_disabled(cpu, monkeypatch):
    assert features_in_use(cpu) == cpu.features
    *rest, last = cpu.features.split(",")
    assert features_in_use(cpu, "--disable-cpu-features", last) == ",".join(rest)
    monkeypatch.setenv("PREHEAT_DISABLE_CPU_FEATURES", "sse4, fp16,dotprod")
    assert features_in_use(cpu) == ""


@pytest.mark.parametrize("cpu", CPUS[:1], ids=lambda cpu: cpu.name)
def test_a_misspelt_feature_is_an_error(cpu, monkeypatch):
    with pytest.raises(Refused, match=r"exit 2: .*no CPU feature 'avx3'; the names are sse4, avx,"):
        features_in_use(cpu, "--disable-cpu-features", "avx,avx3")
    monkeypatch.setenv("PREHEAT_DISABLE_CPU_FEATURES", "neon")
    with pytest.raises(Refused, match=r"exit 1: .*PREHEAT_DISABLE_CPU_FEATURES: there is no CPU feature 'neon'"):
        features_in_use(cpu)


@every_cpu
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_answers_are_pytorchs(cpu, folder):
    check_case(folder, preheat_runner(cpu.command, ["--no-cache", *cpu.flags]))


def test_a_cached_plan_is_rebuilt_on_another_cpu(tmp_path):
    case, cache = PACKED[-1], ["--cache", str(tmp_path), "--threads", "1"]
    for before, cpu in zip([None, *CPUS, *CPUS[::-1]], [*CPUS, *CPUS[::-1]], strict=False):
        found = cpu.report("inspect", model(case), *cache)
        if before and (before.binary, before.features) == (cpu.binary, cpu.features):
            assert found["cache"] == "hit", cpu.name
        else:
            assert found["cache"] == "miss", cpu.name
            assert before is None or "CPU" in found["cache_note"], cpu.name
        check_case(FIXTURES / case, preheat_runner(cpu.command, [*cache, *cpu.flags]))


@every_cpu
@pytest.mark.parametrize("case", PACKED)
def test_a_saved_plan_runs_on_every_other_cpu(cpu, case, tmp_path):
    plan = str(tmp_path / "saved.plan")
    execute([*cpu.command, "prepare", str(model(case)), "--no-cache", *cpu.flags, "-o", plan])
    assert cpu.report("inspect", plan, "--no-cache")["cache_note"] == ""
    for other in CPUS:
        run = [*other.command, "run", plan, "--no-cache", *other.flags]
        check_case(FIXTURES / case, lambda _, calls, run=run: run_calls(run, calls))


@pytest.mark.parametrize("target", ARM_TARGETS)
@pytest.mark.parametrize("case", PACKED)
def test_an_arm_target_is_inspected_as_it_is_and_runs_here(target, case, tmp_path):
    here, plan = Cpu("here", BINARIES[0], ""), tmp_path / "target.plan"
    options = ["--target", target, "--threads", "2"]
    execute([*here.command, "prepare", str(model(case)), "--no-cache", *options, "-o", str(plan)])
    for source in (model(case), plan):
        assert here.report("inspect", source, "--no-cache", *options)["plan_bytes"] == plan.stat().st_size
    for _start in ("cold", "warm"):
        check_case(FIXTURES / case, preheat_runner(here.command, ["--cache", str(tmp_path / "cache"), *options]))
    with pytest.raises(Refused, match="cannot be tuned"):
        here.report("inspect", model(case), "--no-cache", "--tune", *options)


@pytest.mark.parametrize("target", ARM_TARGETS)
@pytest.mark.parametrize("precision", ["full", "half"])
@pytest.mark.parametrize("folder", find_cases([FIXTURES / "packed"]), ids=lambda folder: folder.name)
def test_a_plan_for_an_arm_target_is_the_one_that_its_core_prepares(target, precision, folder, tmp_path):
    hosts = [cpu for cpu in CPUS if cpu.name == "x86"]
    cores = [cpu for cpu in CPUS if cpu.name == ARM_TARGETS[target]]
    if not hosts or not cores:
        pytest.skip("it needs both an x86-64 and an aarch64 command")
    host, core, plan = hosts[0], cores[0], str(tmp_path / "target.plan")
    options = [str(folder / "model.pte"), "--no-cache", "--threads", "2", "--precision", precision]

    def described(cpu, *flags):
        report = cpu.report("inspect", *options, "--graph", *flags)
        return [method["graph"] for method in report["methods"]], report["arena_bytes"]

    assert described(host, "--target", target) == described(core)
    execute([*host.command, "prepare", *options, "--target", target, "-o", plan])
    there = core.report("inspect", plan, "--cache", str(tmp_path / "cache"), "--threads", "2")
    assert (there["cache"], there["cache_note"], there["arena_bytes"]) == ("off", "", described(core)[1])
    if precision == "full" or folder.name == "half_arithmetic":  # The other cases' tolerances are for f32.
        check_case(folder, lambda _, case: run_calls([*core.command, "run", plan, "--no-cache"], case))
