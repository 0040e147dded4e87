"""Converts the zoo's f32 networks for the other runtimes, into FOLDER/peers/<network>/.

It uses the converters that are installed. litert-torch pins another torch, so it needs an environment of its own.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import torch

from tools.zoo import models


def to_onnx(model: models.Model, folder: Path) -> None:
    torch.onnx.export(model.module, model.samples[0], folder / "model.onnx", external_data=False, verbose=False)


def to_mnn(model: models.Model, folder: Path) -> None:
    # This calls the converter's own entry point, because the `mnnconvert` wrapper also uploads usage logs.
    convert = [sys.executable, "-c", "import _tools, sys; _tools.mnnconvert(sys.argv)"]
    line = [*convert, "-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "model.mnn", "--bizCode", "zoo"]
    subprocess.run(line, cwd=folder, check=True, capture_output=True)


def to_ncnn(model: models.Model, folder: Path) -> None:
    torch.jit.trace(model.module, model.samples[0], check_trace=False).save(folder / "model.pt")
    shapes = ",".join(
        str(list(t.shape)).replace(" ", "") + ("f32" if t.is_floating_point() else "i64") for t in model.samples[0]
    )
    pnnx = Path(sys.executable).with_name("pnnx")
    subprocess.run([pnnx, "model.pt", f"inputshape={shapes}", "fp16=0"], cwd=folder, check=True, capture_output=True)
    for leftover in [folder / "model.pt", *folder.glob("*pnnx*"), *folder.glob("*.py")]:
        leftover.unlink(missing_ok=True)


def to_litert(model: models.Model, folder: Path) -> None:
    """Converts a model to LiteRT. Images stay channels-first, as for every other runtime."""
    import litert_torch

    litert_torch.convert(model.module, model.samples[0]).export(str(folder / "model.tflite"))


CONVERTERS: dict[str, tuple[str, Callable[[models.Model, Path], None]]] = {
    "model.onnx": ("onnxscript", to_onnx),
    "model.mnn": ("MNN", to_mnn),
    "model.ncnn.bin": ("pnnx", to_ncnn),
    "model.tflite": ("litert_torch", to_litert),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the zoo")
    parser.add_argument("match", nargs="?", default="", help="only networks whose name holds this regular expression")
    args = parser.parse_args()

    for name in models.MODELS:
        folder = args.folder.resolve() / "peers" / name
        missing = [
            file for file, (package, _) in CONVERTERS.items() if find_spec(package) and not (folder / file).exists()
        ]
        if re.search("^tiny_|_dynamic$", name) or not re.search(args.match, name) or not missing:
            continue
        folder.mkdir(parents=True, exist_ok=True)
        model = models.build(name)
        for file in missing:
            try:
                with torch.no_grad():
                    CONVERTERS[file][1](model, folder)
            except Exception as error:
                print(f"{name}: no {file}: {str(error)[:200]}", flush=True)


if __name__ == "__main__":
    main()
