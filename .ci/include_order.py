#!/usr/bin/env python3
"""Checks that each folder includes only itself and those before it, and that XNNPACK stays in its one folder."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ORDER = ["schema", "runtime", "kernels", "support", "prepare", "api", "tasks", "platforms", "cli", "tools", "tests"]
PUBLIC_ONLY = ("api/include/", "tasks/include/", "examples/")
# Within kernels/ and prepare/, the same rule holds among these folders.
INNER_ORDERS = [
    ["kernels/common/", "kernels/portable/", "kernels/cpu/", "kernels/cortex_m/"],
    ["prepare/graph/", "prepare/passes/", "prepare/targets/"],
]
XNNPACK_USERS = ("kernels/cpu/xnnpack/", "kernels/cortex_m/", "tests/firmware/loops/")
XNNPACK_HEADERS = ("xnnpack.h", "xnnpack/", "pthreadpool.h", "fxdiv.h")
PRIVATE_HEADERS = ("flatbuffers/", "xxhash.h", "cpuinfo.h", *(f"{folder}/" for folder in ORDER))
SUFFIXES = {".c", ".cc", ".h", ".hpp", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def fault(file: str, header: str, quoted: bool) -> str | None:
    """Says why `file`, given from the project root, may not include `header`."""
    if header.startswith("/") or ".." in header.split("/"):
        return "write the path from the project root"
    if header.startswith(XNNPACK_HEADERS):
        return (
            None
            if file.startswith(XNNPACK_USERS)
            else "only kernels/cpu/xnnpack/ and kernels/cortex_m/ include XNNPACK"
        )
    if file.startswith(PUBLIC_ONLY):
        return "only public and system headers belong here" if header.startswith(PRIVATE_HEADERS) else None

    for order in INNER_ORDERS:
        if later := [
            b for i, a in enumerate(order) for b in order[i + 1 :] if file.startswith(a) and header.startswith(b)
        ]:
            return f"this folder comes before {later[0]}"

    own = file.split("/")[0]
    other = header.split("/")[0]
    if other == "preheat":
        other = "tasks" if header.startswith("preheat/tasks.") else "api"
    elif own == "tasks" and other in ORDER and other != own:
        return "tasks/ uses the core only through its public header"
    if other in ORDER:
        return f"{own}/ comes before {other}/" if ORDER.index(other) > ORDER.index(own) else None
    if quoted and ((ROOT / file).parent / header).exists():
        return "write the path from the project root"
    return None


def main() -> int:
    files = sorted(f for folder in [*ORDER, "examples"] for f in (ROOT / folder).rglob("*") if f.suffix in SUFFIXES)
    faults = 0
    for path in files:
        file = path.relative_to(ROOT).as_posix()
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            if (include := INCLUDE.match(line)) and (reason := fault(file, include[2], include[1] == '"')):
                print(f"{file}:{number}: includes {include[2]}: {reason}")
                faults += 1
    print(f"include order: {len(files)} files, {faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
