"""Checks that compiling files as one unit, as cmake/unity.cmake does, never changes what a name in them means."""

import subprocess
from pathlib import Path

import pytest

UNITY = Path(__file__).resolve().parent.parent / "cmake" / "unity.cmake"
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(sample CXX)
set(PREHEAT_UNITY ON)
include("{UNITY}")
add_executable(program "${{PROJECT_SOURCE_DIR}}/src/a.cc" "${{PROJECT_SOURCE_DIR}}/src/b.cc")
target_include_directories(program PRIVATE .)
preheat_unite(program)
target_sources(program PRIVATE main.cc)
"""
MAIN = '#include "both.h"\nint main() { return 10 * sample::A() + sample::B(); }\n'
HEADERS = {
    "both.h": "int A();\nint B();",
    "outer.h": "inline int Pick(long) { return 2; }",
    "member.h": "struct Limits {\n  static constexpr int kLimit = 2;\n};",
}

# A row has what a.cc declares and an expression that is 1 there, what b.cc declares or includes and an expression that
# is 2 there, and whether the two files should share a unit.
PAIRS = {
    "other names": ("int One() { return 1; }", "One()", "int Two() { return 2; }", "Two()", True),
    "constants": ("constexpr int kLimit = 1;", "kLimit", "constexpr int kNo = 0, kLimit = 2;", "kLimit + kNo", True),
    "functions": ("int Pick() { return 1; }", "Pick()", "int Pick() { return 2; }", "Pick()", False),
    "overloads": ("int Pick(int) { return 1; }", "Pick(0)", "int Pick(long) { return 2; }", "Pick(0)", False),
    "a header's overload": ("int Pick(int) { return 1; }", "Pick(0)", "outer.h", "Pick(0)", False),
    "types": ("struct S {\n  int n = 1;\n};", "S().n", "class S final {\n public:\n  int n = 2;\n};", "S().n", False),
    "enumerators": ("enum { kZero, kLast };", "kLast", "enum Step {\n  kA,\n  kB,\n  kLast,\n};", "kLast", True),
    "a member's name": ("constexpr int kLimit = 1;", "kLimit", "member.h", "Limits::kLimit", True),
    "macros": ("#define VALUE 1", "VALUE", "constexpr int VALUE = 2;", "VALUE", False),
}


def write_source(folder, function, local, expression):
    include, local = (f'#include "{local}"\n', "") if local in HEADERS else ("", local)
    (folder / "src" / f"{function.lower()}.cc").write_text(
        f'#include "both.h"\n{include}\nnamespace sample {{\nnamespace {{\n\n{local}\n\n}}  // namespace\n\n'
        f"int {function}() {{ return {expression}; }}\n\n}}  // namespace sample\n"
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unity")
    (folder / "src").mkdir()
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "main.cc").write_text(MAIN)
    for name, text in HEADERS.items():
        (folder / name).write_text(f"#pragma once\n\nnamespace sample {{\n\n{text}\n\n}}  // namespace sample\n")
    write_source(folder, "A", "", "0")
    write_source(folder, "B", "", "0")
    subprocess.run(["cmake", "-S", folder, "-B", folder / "build"], check=True)
    return folder


# The project is configured only once, so each case also shows that an edit groups the files again.
@pytest.mark.parametrize("pair", PAIRS)
def test_each_file_keeps_its_own_names(project, pair):
    *parts, is_united = PAIRS[pair]
    write_source(project, "A", *parts[:2])
    write_source(project, "B", *parts[2:])
    unit = project / "build" / "units" / "src" / "a.cc"
    unit.unlink(missing_ok=True)
    subprocess.run(["cmake", "--build", project / "build"], check=True)
    assert subprocess.run([project / "build" / "program"]).returncode == 12
    assert unit.exists() == is_united
