#!/usr/bin/env python3
"""Estimates the cycles that a Cortex-M4 needs for the first call of a benchmark, from a trace of it in QEMU.

The timings are those of Arm's Cortex-M4 Technical Reference Manual. docs/firmware.md lists what else is assumed.
"""

import argparse
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

ENTRY = "preheat_fw_run"
REFILL = 2  # A taken branch adds 1 to 3 cycles.
CONDITION = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
FIXED_CYCLES = {
    "ldrd|strd": 3,
    "vldr|vstr|tbb|tbh|mla|mls": 2,
    "sdiv|udiv": 7,  # They take 2 to 12.
    "vn?ml[as]|vfn?m[as]": 3,
    "vdiv|vsqrt": 14,
}
FLOAT_ARITHMETIC = "vadd|vsub|vn?mul|vn?ml[as]|vfn?m[as]|vdiv|vsqrt|vcvtr?"


def registers(text: str) -> set[str]:
    """The core and float registers that operands name. A double counts as its two halves."""
    text = re.sub(
        r"\b([rsd])(\d+)-\1(\d+)", lambda m: " ".join(f"{m[1]}{i}" for i in range(int(m[2]), int(m[3]) + 1)), text
    )
    text = re.sub(r"\bd(\d+)", lambda m: f"s{2 * int(m[1])} s{2 * int(m[1]) + 1}", text)
    return set(re.findall(r"\b(?:[rs]\d+|sl|fp|ip|sp|lr|pc)\b", text))


@dataclass
class Instruction:
    function: str
    size: int
    name: str
    operands: str

    def matches(self, names: str) -> bool:
        return re.fullmatch(rf"(?:{names}){CONDITION}(?:\..*)?", self.name) is not None

    @cached_property
    def result(self) -> set[str]:
        return registers(self.operands.partition(",")[0])

    @cached_property
    def address(self) -> set[str]:
        found = re.search(r"\[.*\]", self.operands)
        return registers(found[0]) if found else set()

    def cycles_after(self, previous: "Instruction") -> int:
        """Leaves out the refill after a taken branch."""
        waits_for_float = previous.matches(FLOAT_ARITHMETIC) and previous.result & registers(self.operands)
        computes = not previous.matches(r"v?ld.*|v?st.*|v?push|v?pop|cmp|cmn|tst|teq|cbn?z|b|bl|bx|blx")
        waits_for_address = computes and previous.result & self.address
        return self.own_cycles(previous) + bool(waits_for_float or waits_for_address)

    def own_cycles(self, previous: "Instruction") -> int:
        if self.matches("v?(?:ldm|stm)(?:ia|db)?|v?push|v?pop"):
            return 1 + len(registers(self.operands.partition("{")[2]))
        if self.matches("ldrs?[bh]?|str[bh]?"):
            is_store_by_constant = self.name.startswith("str") and len(self.address) == 1
            follows_load = previous.matches("ldrs?[bh]?") and not previous.result & self.address
            updates_base = re.search(r"\]!|\],", self.operands + previous.operands)
            return 1 if is_store_by_constant or (follows_load and not updates_base) else 2
        if self.matches("vmov") and self.operands.count(",") > 1:
            return 2
        return next((cycles for names, cycles in FIXED_CYCLES.items() if self.matches(names)), 1)


def disassemble(elf: Path) -> dict[int, Instruction]:
    command = ["arm-none-eabi-objdump", "--disassemble", "--demangle", str(elf)]
    code, function = {}, ""
    for line in subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines():
        if label := re.fullmatch(r"\w+ <(.*)>:", line):
            function = label[1]
        elif found := re.match(r" *(\w+):\t(\w{4}(?: \w{4})?) *\t(\S+)\t?([^@;]*)", line):
            code[int(found[1], 16)] = Instruction(function, len(found[2]) // 4 * 2, found[3], found[4])
    return code


def traced_blocks(script: Path) -> Iterator[tuple[int, int]]:
    """The address and the bytes of each block of straight code that QEMU runs, in order."""
    command = [str(script), "-d", "in_asm,exec,nochain", "-D", "/dev/stdout"]
    blocks: dict[str, tuple[int, int]] = {}  # By the address of their translation.
    start = size = 0
    pending = None
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as qemu:
        try:
            for line in qemu.stdout or ():
                if line.startswith("Trace"):
                    if pending:
                        yield pending
                    key = line.split(maxsplit=3)[2]
                    if size:
                        blocks[key], size = (start, size), 0
                    pending = blocks[key]
                elif line.startswith("Stopped execution"):
                    pending = None
                elif listed := re.match(r"0x(\w+): +((?:\w{4} )*)", line):
                    # QEMU lists each instruction, or without a disassembler only the address of the block.
                    start = start if size else int(listed[1], 16)
                    size += len(listed[2]) // 5 * 2
                elif line.startswith("OBJD-T: "):
                    size += len(line[8:].strip()) // 2
        finally:
            qemu.kill()


def profile(script: Path) -> tuple[Counter[str], Counter[str]]:
    """The instructions and the cycles of the first call, for each function."""
    code = disassemble(script.with_suffix(".elf"))
    pairs: Counter[tuple[tuple[int, int], tuple[int, int]]] = Counter()
    last, caller = (0, 0), None
    for block in traced_blocks(script):
        function = code[block[0]].function
        if caller is None and function == ENTRY:
            caller = code[last[0]].function
        if function == caller:
            break
        if caller:
            pairs[last, block] += 1
        last = block
    if not pairs:
        raise SystemExit(f"{script} did not call {ENTRY}")

    def listing(address: int, size: int) -> list[Instruction]:
        return [code[at] for at in range(address, address + size, 2) if at in code]

    instructions: Counter[str] = Counter()
    cycles: Counter[str] = Counter()
    for (before, block), count in pairs.items():
        previous = listing(*before)[-1]
        if sum(before) != block[0] or "pc}" in previous.operands:
            cycles[previous.function] += count * REFILL
        for instruction in listing(*block):
            instructions[instruction.function] += count
            cycles[instruction.function] += count * instruction.cycles_after(previous)
            previous = instruction
    return instructions, cycles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", type=Path, help="the script that runs a benchmark, beside its .elf file")
    parser.add_argument("--functions", type=int, default=0, help="also list this many of the costliest functions")
    arguments = parser.parse_args()
    instructions, cycles = profile(arguments.script.resolve())
    print(f"  cycles        {cycles.total()} a call (estimated for a Cortex-M4, from {instructions.total()} traced)")
    for function, count in cycles.most_common(arguments.functions):
        print(f"  {count:>12} cycles {instructions[function]:>10} instructions  {function[:100]}")


if __name__ == "__main__":
    main()
