#!/usr/bin/env python3
"""Runs clang-tidy on the given source files, or on all of them. Headers are linted with the files that include them.

clang-tidy spends most of its time in the standard library's and GoogleTest's headers, so files that share their flags
are linted as one unit. A unit that does not compile is split, which makes the verdict independent of the grouping.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from compile_commands import ROOT, load_flags

MAX_FILES_PER_UNIT = 40
# An unindented line declares the name that is the last word before its parameters, value, bases or body.
DECLARATION = re.compile(r"^(?!namespace|template|static_assert)\w[^\n(={;]*? [*&]*([\w:]+)(?:[(\[]| [={:])", re.M)
HEADER = re.compile(r'^#include "(.*\.h)"', re.M)
# Many files give their local constants the same names, so within a unit each constant gets a name of its own.
LOCAL_CONSTANT = re.compile(r"^constexpr (?!Kernel )[^\n(={;]*?\b(k[A-Z]\w*)(?:\[\w*\])* =", re.M)


@dataclass
class Unit:
    flags: tuple[str, ...]
    kind: tuple[str, bool]
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


@cache
def uses_cpp_api(file: Path) -> bool:
    """Tells whether a file includes preheat.hpp, whose Error cannot share a unit with the library's own Error."""
    text = file.read_text() if file.exists() else ""
    is_direct = re.search(r"<preheat/\w+\.hpp>\n", text) is not None
    return is_direct or any(uses_cpp_api(ROOT / name) for name in HEADER.findall(text))


def local_constants(text: str) -> set[str]:
    return {name for name in LOCAL_CONSTANT.findall(text) if not re.search(rf"(::|\.){name}\b", text)}


def group(files: list[Path], flags: dict[Path, tuple[str, ...]]) -> list[Unit]:
    """Puts each file into the first unit that has its flags and its namespace, and none of its names."""
    units: list[Unit] = []
    for file in files:
        text = file.read_text()
        names = set(DECLARATION.findall(text)) - local_constants(text)
        kind = ("".join(re.findall(r"^namespace (\S+) {", text, re.M)[:1]), uses_cpp_api(file))
        for unit in units:
            is_alike = (unit.flags, unit.kind) == (flags[file], kind)
            if is_alike and len(unit.files) < MAX_FILES_PER_UNIT and unit.names.isdisjoint(names):
                break
        else:
            unit = Unit(flags[file], kind)
            units.append(unit)
        unit.files.append(file)
        unit.names |= names
    return units


def before_conditions(text: str) -> str:
    return re.split(r"^#if", text, maxsplit=1, flags=re.M)[0]


def unit_text(files: list[Path]) -> str:
    """Gives the source of a unit. Its headers come first, so that the renaming of constants does not reach them."""
    texts = [file.read_text() for file in files]
    lines = [f'#include "{name}"' for text in texts for name in HEADER.findall(before_conditions(text))]
    taken: set[str] = set()
    for number, (file, text) in enumerate(zip(files, texts, strict=True)):
        clashes = taken & local_constants(text)
        taken.update(DECLARATION.findall(text), LOCAL_CONSTANT.findall(text))
        lines += [f"#define {name} {name}{number}" for name in clashes]
        lines += [f'#include "{file}"', *(f"#undef {name}" for name in clashes)]
    return "\n".join(lines) + "\n"


def lint(files: list[Path], flags: tuple[str, ...]) -> str:
    """Returns clang-tidy's complaints, or nothing."""
    with tempfile.NamedTemporaryFile("w", suffix=files[0].suffix) as source:
        source.write(unit_text(files) if len(files) > 1 else f'#include "{files[0]}"\n')
        source.flush()
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", source.name, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        return ""
    if len(files) > 1 and "[clang-diagnostic-error]" in result.stdout:
        error = re.findall(r".*clang-diagnostic-error.*", result.stdout.replace("error: too many errors", "\n"))
        print(f"splitting a unit of {len(files)}: {error[:2]}", flush=True)
        apart = [file for file in files if f"{file}:" in "".join(error)]
        apart = apart if 0 < len(apart) < len(files) else files[: len(files) // 2]
        return lint(apart, flags) + lint([file for file in files if file not in apart], flags)
    return result.stdout or f"clang-tidy ended with status {result.returncode}\n{result.stderr}"


def main() -> int:
    flags = load_flags()
    files = [Path(argument).resolve() for argument in sys.argv[1:]] or list(flags)
    files = sorted(file for file in files if file.suffix not in (".h", ".hpp"))
    if not files:
        sys.exit("Name a source file: headers are linted with the files that include them.")
    for file in files:
        if file not in flags:
            sys.exit(f"{file} is not compiled by the release build.")

    units = group(files, flags)
    failed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for complaints in pool.map(lambda unit: lint(unit.files, unit.flags), units):
            print(complaints, end="", flush=True)
            failed |= bool(complaints)
    print(f"clang-tidy: {len(files)} files in {len(units)} units, {'FAILED' if failed else 'clean'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
