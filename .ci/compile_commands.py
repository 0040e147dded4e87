"""Tells the checks how the release build compiles each of the project's files."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"


def load_flags() -> dict[Path, tuple[str, ...]]:
    """Maps each source file to those of its flags that any compiler understands and that change its meaning."""
    if not (BUILD / "compile_commands.json").exists():
        sys.exit("Run `cmake --preset release` first.")
    # Building the generated headers also adds files that are new since the last build to compile_commands.json.
    subprocess.run(["cmake", "--build", BUILD, "--target", "preheat_generated"], check=True, stdout=subprocess.DEVNULL)

    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        if file.is_relative_to(ROOT) and not file.is_relative_to(ROOT / "build"):
            flags[file] = _portable_flags(shlex.split(entry["command"]))
    return flags


def _portable_flags(command: list[str]) -> tuple[str, ...]:
    kept = []
    words = iter(command)
    for word in words:
        if word == "-isystem":
            kept.append(word + next(words))
        elif word.startswith("-mstringop"):  # Only GCC knows it, and it changes no meaning.
            continue
        elif word.startswith(("-I", "-isystem", "-D", "-std=", "-m", "-Wall", "-Wextra", "-fno-exc", "-fno-rtti")):
            kept.append(word)
    return tuple(kept)
