"""Times a call through C, Python and Java, and the copy of a camera frame in each layout, in microseconds.

It needs a release build with the targets time_calls, preheat_python and preheat_jni. Each figure is the quickest of
many batches of calls on one thread.
"""

from __future__ import annotations

import argparse
import sys
import timeit
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tools.cases.runners import execute
from tools.interfaces.models import HEIGHT, MODELS, WIDTH, model_file

ROOT = Path(__file__).resolve().parents[2]
BATCHES = 60


def time_python(path: Path, inputs: list[Any], calls: int) -> float:
    run = import_module("preheat").load(path, threads=1, cache=None).run
    return min(timeit.repeat(lambda: run(*inputs), number=calls, repeat=BATCHES)) / calls * 1e6


def compare_interfaces(build: Path, folder: Path) -> None:
    import torch

    sources = (ROOT / "platforms/android/src/main/java/org/preheat").glob("*.java")
    execute(["javac", "-d", str(folder), str(Path(__file__).with_name("TimeCalls.java")), *map(str, sources)])
    java = ["java", f"-Djava.library.path={build / 'tests/jni'}", "-cp", str(folder), "TimeCalls"]
    print("| call | C | Python, NumPy | Python, PyTorch | Java | Java, bound outputs |\n|---|---|---|---|---|---|")
    for name, (_, dtype, shapes) in MODELS.items():
        if dtype == "uint8":
            continue
        path, arrays = model_file(name, folder), [np.ones(shape, dtype) for shape in shapes]
        calls = 2000 if arrays[0].size < 1000 else 40
        words = [str(path), str(calls), str(BATCHES)]
        times = [
            float(execute([str(build / "time_calls"), *words])),
            time_python(path, arrays, calls),
            time_python(path, [torch.from_numpy(array) for array in arrays], calls),
            *map(float, execute([*java, *words]).split()),
        ]
        print(f"| {name} | {' | '.join(f'{time:.1f}' for time in times)} |", flush=True)


def compare_frames(folder: Path) -> None:
    frames = {
        "planar RGB": np.ones((1, 3, HEIGHT, WIDTH), np.uint8).transpose(0, 2, 3, 1),
        "interleaved RGB": np.ones((1, HEIGHT, WIDTH, 3), np.uint8),
        "RGB with padded rows": np.ones((1, HEIGHT, WIDTH + 16, 3), np.uint8)[:, :, :WIDTH],
        "RGBA": np.ones((1, HEIGHT, WIDTH, 4), np.uint8)[..., :3],
        "BGR": np.ones((1, HEIGHT, WIDTH, 3), np.uint8)[..., ::-1],
    }
    print(f"\n| a frame of {WIDTH}x{HEIGHT} | into planes | into pixels |\n|---|---|---|")
    for name, frame in frames.items():
        planar = time_python(model_file("planar frame", folder), [frame.transpose(0, 3, 1, 2)], 1)
        print(f"| {name} | {planar:.0f} | {time_python(model_file('interleaved frame', folder), [frame], 1):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    build = parser.parse_args().build.resolve()
    folder = build / "interfaces"
    folder.mkdir(exist_ok=True)
    sys.path.insert(0, str(build / "python"))
    compare_interfaces(build, folder)
    compare_frames(folder)


if __name__ == "__main__":
    main()
