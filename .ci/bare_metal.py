#!/usr/bin/env python3
"""Compiles runtime/ and the portable kernels for a Cortex-M4, and checks that they need nothing that firmware lacks."""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import ROOT, load_flags

COMPILER = ["arm-none-eabi-g++", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
# The files are not optimized, so that a reference counts even where one compiler version would remove it.
OPTIONS = ["-O0", "-fno-exceptions", "-fno-rtti", "-Wno-psabi", "-ffunction-sections", "-fdata-sections"]
FORBIDDEN = {
    "the heap": r"_?(malloc|calloc|realloc|free|memalign|sbrk)(_r)?|aligned_alloc|posix_memalign|strn?dup"
    r"|operator (new|delete)(\[\])?\((?!.*, void\*\)).*",  # Placement new and delete are fine.
    "exceptions": r"__cxa_(allocate_exception|throw|rethrow|begin_catch)|std::__throw_.*|__gxx_person.*|_Unwind_.*",
    "RTTI": r"typeinfo .*|__dynamic_cast",
    "static initializers": r"_GLOBAL__sub_[ID]_.*|__cxa_guard_.*|guard variable .*|(__cxa_|__aeabi_)?atexit",
}


def forbidden_symbols(binary: Path) -> list[str]:
    command = ["arm-none-eabi-nm", "--demangle", "--format=just-symbols", str(binary)]
    symbols = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [f"{need} ({s})" for s in symbols for need, pattern in FORBIDDEN.items() if re.fullmatch(pattern, s)]


def check_file(source: Path, flags: tuple[str, ...], output: Path) -> list[str]:
    name = source.relative_to(ROOT)
    if subprocess.run([*COMPILER, *flags, *OPTIONS, "-c", source, "-o", output]).returncode != 0:
        return [f"{name} does not compile"]
    return [f"{name} needs {need}" for need in forbidden_symbols(output)]


def check_libraries(objects: list[Path], output: Path) -> list[str]:
    """Links newlib in, since some of its functions (printf, for one) use the heap on their caller's behalf."""
    options = ["-nostartfiles", "--specs=nano.specs", "-Wl,--entry=0,--unresolved-symbols=ignore-all"]
    subprocess.run([*COMPILER, *options, *objects, "-o", output], check=True)
    return [f"a C library function that is called needs {need}" for need in forbidden_symbols(output)]


def is_freestanding(source: Path) -> bool:
    name = source.relative_to(ROOT).as_posix()
    return name.startswith(("runtime/", "kernels/")) and not re.search(r"^kernels/(cpu|cortex_m)/", name)


def main() -> int:
    flags = load_flags()
    sources = sorted(filter(is_freestanding, flags))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = [Path(scratch, f"{index}.o") for index in range(len(sources))]
        results = pool.map(check_file, sources, [flags[source] for source in sources], objects)
        faults = [fault for result in results for fault in result] or check_libraries(objects, Path(scratch, "all.elf"))
    for fault in faults:
        print(fault)
    print(f"bare metal: {len(sources)} files, {len(faults)} faults")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
