"""What firmware takes of flash, RAM and the C library."""

import re
import subprocess

import pytest

from tests.firmware.emulator import BUILD, CORE, TESTS, emulate, runners
from tools.firmware.cycles import Instruction, profile

KB = 1024
# Heap and system calls cannot even be linked: the start-up code defines none of what newlib needs for them.
FORBIDDEN = re.compile(r"_?malloc(_r)?|_Zn[wa]j|__cxa_\w+|__gxx_personality_v0|_Unwind_\w+|_ZTI\w+|_GLOBAL__sub_\w+")

on_m4 = pytest.mark.skipif(CORE != "cortex-m4", reason="the limits are those of a Cortex-M4")


def symbols(elf):
    listing = subprocess.run(["arm-none-eabi-nm", "--defined-only", elf], check=True, capture_output=True, text=True)
    return {name: int(address, 16) for address, _, name in map(str.split, listing.stdout.splitlines())}


def flash_bytes(elf):
    addresses = symbols(elf)
    return addresses["board_flash_end"] - addresses["board_flash_start"]


def benchmark(name):
    """The first number of each line that the benchmark prints, and its flash without the Plan and the harness."""
    script = BUILD / f"tools/firmware/benchmark_tiny_{name}_int8_xnnpack.sh"
    figures = {key: int(number) for key, number in re.findall(r"^  (\w+) +(\d+)", emulate(script), re.M)}
    return figures | {
        "code": flash_bytes(script.with_suffix(".elf")) - figures["flash"] - flash_bytes(TESTS / "empty.elf")
    }


@pytest.mark.parametrize("script", runners().values(), ids=lambda script: script.stem)
def test_no_heap_exceptions_rtti_or_static_initializers(script):
    addresses = symbols(script.with_suffix(".elf"))
    assert [name for name in addresses if FORBIDDEN.fullmatch(name)] == []
    assert addresses["board_constructors_start"] == addresses["board_constructors_end"]


@on_m4
def test_flash_of_the_runtime_core():
    core = flash_bytes(TESTS / "without_kernels.elf") - flash_bytes(TESTS / "empty.elf")
    print(f"\nthe runtime core: {core} bytes above the empty harness")
    assert core <= 32 * KB


@on_m4
def test_keywords():
    figures = benchmark("keywords")
    print(f"\nall code for tiny_keywords: {figures['code']} bytes above the empty harness")
    assert figures["code"] <= 20 * KB
    assert figures["stack"] <= 2 * KB
    assert figures["arena"] <= 20 * KB
    assert 0 < figures["instructions"] <= 3_300_000


@on_m4
def test_the_trace_behind_the_cycles_has_the_instructions_that_the_clock_counts():
    instructions, cycles = profile(BUILD / "tools/firmware/benchmark_tiny_anomaly_int8_xnnpack.sh")
    assert instructions.total() == pytest.approx(benchmark("anomaly")["instructions"], rel=1e-3)
    assert instructions.total() < cycles.total() <= 486_000


@pytest.mark.parametrize(
    ("before", "instruction", "cycles"),
    [
        ("nop", "smlad r0, r1, r2, r0", 1),
        ("nop", "ldr r0, [r1]", 2),
        ("ldr r0, [r1]", "ldr r1, [r2]", 1),
        ("ldr r0, [r1]", "ldr r1, [r0]", 2),
        ("adds r2, #4", "ldrsb.w r1, [r2]", 3),
        ("nop", "strb r0, [r1, #3]", 1),
        ("ldr r0, [r1]", "ldrd r3, r4, [lr], #8", 3),
        ("nop", "ldmia.w lr!, {r3, r4, r5, r6}", 5),
        ("nop", "vpush {d8-d9}", 5),
        ("vmul.f32 s15, s15, s0", "vcvtr.s32.f32 s15, s15", 2),
    ],
)
def test_cycles_follow_the_manual(before, instruction, cycles):
    first, second = (Instruction("", 4, *text.partition(" ")[::2]) for text in (before, instruction))
    assert second.cycles_after(first) == cycles


@on_m4
def test_the_arena_of_person():
    assert benchmark("person")["arena"] <= 64 * KB
