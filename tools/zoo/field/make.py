"""Exports the field networks into FOLDER/field and the slow spots into FOLDER/probes. Cases that exist are kept.

All of them take about 20 minutes of one core, and 1.1 GB.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

import torch

from tools.zoo.field import audio, detection, images, slow_spots, text

GROUPS = {
    "field": detection.RECIPES | images.RECIPES | audio.RECIPES | text.RECIPES,
    "probes": slow_spots.RECIPES,
}


def main() -> None:
    names = ", ".join(name for recipes in GROUPS.values() for name in recipes)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {names}.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("match", nargs="?", default="", help="only cases whose name holds this regular expression")
    args = parser.parse_args()

    for group, recipes in GROUPS.items():
        for name, recipe in recipes.items():
            folder = args.folder.resolve() / group / name
            if re.search(args.match, name) and not (folder / "case.json").exists():
                print(name, flush=True)
                torch.manual_seed(0)
                with torch.no_grad():
                    recipe(folder)


if __name__ == "__main__":
    main()
