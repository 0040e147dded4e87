"""Runs the kernels' tests and cases in QEMU on a core with SME2, at several vector lengths."""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools.sme2.packages import ROOT, emulator

FIXTURES = [ROOT / "tests/fixtures/cases", ROOT / "tests/fixtures/ptl"]


def machine_code(compiler: Sequence[str]) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        compiled, linked, code = (Path(name, file) for file in ("gemm.o", "gemm.so", "code"))
        subprocess.run([*compiler, f"-I{ROOT}", "-c", ROOT / "kernels/cpu/sme2/gemm.S", "-o", compiled], check=True)
        subprocess.run(["aarch64-linux-gnu-ld", "-shared", compiled, "-o", linked], check=True)  # Joins the sections.
        subprocess.run(["aarch64-linux-gnu-objcopy", "-O", "binary", "-j", ".text", linked, code], check=True)
        return code.read_bytes()


def encodings_are_right() -> bool:
    """Tells whether the macros that encode SME2 instructions give what Clang makes of the mnemonics."""
    from_mnemonics = machine_code(["clang-19", "--target=aarch64-linux-gnu", "-DPREHEAT_SME2_MNEMONICS"])
    return len(from_mnemonics) > 0 and machine_code(["aarch64-linux-gnu-gcc"]) == from_mnemonics


def passes(command: Sequence[str | Path]) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=FIXTURES, help="folders of cases")
    parser.add_argument("--build", type=Path, default=Path("build/aarch64"), help="has preheat and kernels_tests")
    parser.add_argument("--vector-bits", type=int, nargs="+", default=[512, 128])
    parser.add_argument("--match", default="", help="only cases whose path holds this regular expression")
    parser.add_argument("--tests", default="*", help="only the kernels' tests that this GoogleTest filter selects")
    args = parser.parse_args()

    outcomes = {"encodings": encodings_are_right()}
    tests = args.build / "kernels_tests"
    for bits in args.vector_bits:
        qemu = emulator(bits)
        # The tests leave out the microkernels that the CPU cannot run.
        listed = subprocess.check_output([*qemu, tests, "--gtest_list_tests"], text=True)
        outcomes[f"SME2 is detected at {bits} bits"] = "/f32_sme2" in listed
        outcomes[f"tests at {bits} bits"] = passes([*qemu, tests, "--gtest_brief=1", f"--gtest_filter={args.tests}"])
        options = ["--match", args.match, "--preheat", shlex.join([*qemu, str(args.build / "preheat")])]
        outcomes[f"cases at {bits} bits"] = passes([sys.executable, "-m", "tools.cases.check", *args.folders, *options])
    for name, outcome in outcomes.items():
        print(f"{'passed' if outcome else 'FAILED'}: {name}")
    return int(not all(outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
