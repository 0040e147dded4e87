"""A copy of the example builds outside the checkout, with CMake and with make."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.firmware.emulator import BUILD, CORE, PREHEAT

ROOT = Path(__file__).resolve().parents[2]
CMAKE = os.environ["CMAKE_COMMAND"]
LAUNCHER = os.environ["PREHEAT_LAUNCHER"]
JOBS = f"-j{os.cpu_count()}"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(ROOT / "examples/firmware", tmp_path / "my firmware")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def succeed(*command, cwd):
    status, printed = run(*command, cwd=cwd)
    assert status == 0, printed
    return printed


def configure_command():
    sources = ["XNNPACK", "PTHREADPOOL", "FXDIV", "FLATBUFFERS", "XXHASH"]
    options = [f"-DPREHEAT_{name}_SOURCE_DIR={os.environ[name + '_DIR']}" for name in sources]
    options += [
        f"-DPREHEAT_DIR={ROOT}",
        f"-DPREHEAT_HOST_COMMAND={PREHEAT}",
        f"-DCMAKE_CXX_COMPILER_LAUNCHER={LAUNCHER}",
    ]
    return [CMAKE, "-B", "build", "--toolchain", ROOT / "cmake/toolchains/cortex-m.cmake", *options]


def move_flags_to_a_target(copy, arguments):
    """Returns the options that leave the core's flags to the target `classify` alone."""
    flags = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard"
    text = (copy / "CMakeLists.txt").read_text().partition("preheat_add_model(")[0]
    (copy / "CMakeLists.txt").write_text(
        f"""{text}
        block()
          set(CMAKE_C_FLAGS "{flags}")  # Only for choosing the board.
          add_firmware(classify SOURCES classify.c picture.c)
        endblock()
        target_compile_options(classify PRIVATE {flags})
        target_link_options(classify PRIVATE {flags})
        unset(PREHEAT_CORE)
        preheat_add_model(digits "${{model}}" NO_UPDATES {arguments})
        target_link_libraries(classify PRIVATE digits)
        """
    )
    return ["-DCMAKE_C_FLAGS=", "-DCMAKE_CXX_FLAGS="]


def test_with_cmake_and_the_flags_on_a_target(copy):
    succeed(*configure_command(), *move_flags_to_a_target(copy, "FLAGS_FROM classify"), cwd=copy)
    succeed(CMAKE, "--build", "build", JOBS, cwd=copy)
    assert "It is a 7" in succeed("build/classify.sh", cwd=copy)


def test_flags_that_preheat_does_not_get_stop_the_build(copy):
    options = move_flags_to_a_target(copy, "")
    assert "name that with FLAGS_FROM" in " ".join(run(*configure_command(), *options, cwd=copy)[1].split())
    lists = copy / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("unset(PREHEAT_CORE)", ""))
    succeed(*configure_command(), *options, cwd=copy)
    status, printed = run(CMAKE, "--build", "build", "--target", "digits", "--parallel", "1", cwd=copy)
    assert status != 0
    assert "not being compiled for a Cortex-M" in printed


def test_as_a_module_of_a_stand_in_for_zephyr(copy):
    """Zephyr adds a module's folder before the application's own lines, and has all its flags on one target."""
    (copy / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.25)
        project(stand_in C CXX)
        unset(PREHEAT_CORE)
        set(CONFIG_PREHEAT y)
        add_custom_target(zephyr_generated_headers COMMAND ${CMAKE_COMMAND} -E touch autoconf.h)
        add_library(zephyr_interface INTERFACE)
        add_subdirectory("${PREHEAT_DIR}/zephyr" modules/preheat)
        target_compile_options(zephyr_interface INTERFACE -mcpu=cortex-m55+nomve -mthumb -Os
          "SHELL:-imacros \\"${CMAKE_BINARY_DIR}/autoconf.h\\"")
        preheat_add_model(digits "${PREHEAT_DIR}/examples/digits/model.pte" NO_UPDATES)
        """
    )
    succeed(*configure_command(), "-DCMAKE_C_FLAGS=", "-DCMAKE_CXX_FLAGS=", cwd=copy)
    assert "for cortex-m33" in (copy / "build/digits.model/digits.h").read_text()
    succeed(CMAKE, "--build", "build", JOBS, cwd=copy)
    assert "v8.1-M" in succeed("arm-none-eabi-readelf", "-A", "build/libpreheat_runtime.a", cwd=copy)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("preheat_add_model(other picture.c)", "Cannot make other from picture.c"),
        (
            "preheat_add_model(other ${model} RUNTIME own)\ntarget_link_libraries(classify PRIVATE other)",
            "PREHEAT_RUNTIME",
        ),
    ],
)
def test_a_mistake_stops_cmake(copy, lines, message):
    with (copy / "CMakeLists.txt").open("a") as file:
        file.write(lines)
    status, printed = run(*configure_command(), cwd=copy)
    assert status != 0
    assert message in printed


@pytest.mark.skipif(CORE != "cortex-m4", reason="the Makefile is for a Cortex-M4")
def test_with_make(copy):
    succeed("make", JOBS, f"PREHEAT={PREHEAT}", f"PREHEAT_DIR={ROOT}", f"CXX={LAUNCHER} arm-none-eabi-g++", cwd=copy)
    assert "It is a 7" in succeed(BUILD / "examples/firmware/classify.sh", "-kernel", "build/classify.elf", cwd=copy)
