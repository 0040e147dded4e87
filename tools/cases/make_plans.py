"""Saves Plans of the committed cases for each kind of CPU, as fixtures of a release's Plan format.

Run it once for each format version, with that release's builds, on an x86-64 CPU with AVX-512, VNNI and bf16. A Plan
gets the path <group>/<case>/<CPU>[+<variant>].plan, and is judged by that case's answers.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from tools.cases.case import FIXTURES
from tools.cases.runners import execute

# A name for each CPU, with its build preset, the emulator that runs that build, and the options that make it that CPU.
CPUS = {
    "avx512-vnni": ("release", "", ""),
    "avx512": ("release", "", "--disable-cpu-features vnni"),
    "avx-vnni": ("release", "", "--disable-cpu-features avx512"),
    "avx2": ("release", "", "--disable-cpu-features avx512,vnni"),
    "avx": ("release", "", "--disable-cpu-features avx2"),
    "sse4": ("release", "", "--disable-cpu-features avx"),
    "sse2": ("release", "", "--disable-cpu-features sse4"),
    "armv8-i8mm": ("aarch64", "qemu-aarch64 -cpu max,sve=off,pauth=off", ""),
    "armv8-dotprod": ("aarch64", "qemu-aarch64 -cpu cortex-a76", ""),
    "armv8": ("aarch64", "qemu-aarch64 -cpu cortex-a53", ""),
    "armv7": ("armv7", "qemu-arm -cpu cortex-a7", ""),
    **{core: ("release", "", f"--target {core}") for core in ("cortex-m3", "cortex-m4", "cortex-m55")},
}
VARIANTS = {
    "+half": "--precision half",
    "+unfolded": "--disable-pass fold_prepack",
    "+weight-only": "--disable-pass fold_constants",  # Small weights are otherwise dequantized ahead of time.
}

FLOAT_CPUS = ["avx512-vnni", "avx2", "avx", "sse2", "armv8", "armv7"]
CORTEX_M = [name for name in CPUS if name.startswith("cortex-m")]
APPLICATION_CPUS = [name for name in CPUS if name not in CORTEX_M]

# Each row is a case, a variant, and the CPUs whose Plans for it can differ.
PLANS = [
    ("packed/float_layers", "", [*FLOAT_CPUS, *CORTEX_M]),
    ("packed/float_layers", "+unfolded", ["avx512-vnni", "sse2"]),
    ("packed/winograd", "", ["avx512-vnni", "avx", "sse2", "armv8"]),
    ("packed/winograd", "+unfolded", ["avx512-vnni", "armv8"]),
    ("packed/operands_as_weights", "", FLOAT_CPUS),
    ("packed/half_arithmetic", "+half", ["avx512-vnni", "armv8-dotprod"]),
    ("packed/half_arithmetic", "+half+unfolded", ["avx512-vnni", "armv8-dotprod"]),
    ("dtypes/f16_cnn", "", ["avx512-vnni", "sse2", "armv8"]),
    ("dtypes/bf16_mlp", "", ["avx512-vnni", "sse2", "armv8"]),
    ("dynamic/image_size", "", ["avx512-vnni", "avx", "armv7"]),
    ("dynamic/sequence_attention", "", ["avx512-vnni", "avx", "armv7"]),
    ("control/cond_with_weights", "", ["avx512-vnni", "cortex-m4"]),
    ("state/initial_state", "", ["avx512-vnni", "cortex-m4"]),
    ("packed/int8_layers_xnnpack", "", list(CPUS)),
    ("packed/int8_layers_xnnpack", "+unfolded", ["avx512-vnni", "sse4", "armv8-dotprod"]),
    ("quantized/static_per_channel_xnnpack", "", CORTEX_M),
    ("packed/dynamic_8bit", "", APPLICATION_CPUS),
    ("packed/dynamic_4bit", "", APPLICATION_CPUS),
    ("packed/dynamic_4bit", "+unfolded", ["avx512-vnni", "armv8-i8mm"]),
    ("packed/three_groups_xnnpack", "", APPLICATION_CPUS),
    ("quantized/int4_grouped_linear_xnnpack", "", APPLICATION_CPUS),
    ("packed/grouped_weights", "+weight-only", ["avx512-vnni", "avx512", "avx", "sse2", "armv8-dotprod", "armv7"]),
    ("packed/grouped_weights", "+weight-only+unfolded", ["avx2"]),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", type=Path, help="the folder that holds the builds release, aarch64 and armv7")
    parser.add_argument("output", type=Path, help="such as tests/fixtures/formats/1/by_cpu")
    parser.add_argument("--cpus", nargs="+", default=list(CPUS), choices=CPUS, help="leaves out the other CPUs")
    args = parser.parse_args()
    for case, variant, cpus in PLANS:
        options = " ".join(flags for name, flags in VARIANTS.items() if name in variant)
        for cpu in (cpu for cpu in cpus if cpu in args.cpus):
            preset, emulator, flags = CPUS[cpu]
            plan = args.output / case / f"{cpu}{variant}.plan"
            plan.parent.mkdir(parents=True, exist_ok=True)
            command = [*emulator.split(), str(args.builds / preset / "preheat"), "prepare"]
            words = f"--no-cache --threads 1 {flags} {options}".split()
            execute([*command, str(FIXTURES / case / "model.pte"), *words, "-o", str(plan)])


if __name__ == "__main__":
    main()
