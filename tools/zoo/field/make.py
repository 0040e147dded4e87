"""Exports the field networks into FOLDER/field, stock models into FOLDER/libraries, the held-out networks into
FOLDER/unseen, and the slow spots into FOLDER/probes. Cases that exist are kept.

All of them take about 25 minutes of one core, and 1.3 GB.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

import torch

from tools.cases.writer import archive_name
from tools.zoo.field import audio, detection, images, libraries, slow_spots, text, unseen

GROUPS = {
    "field": detection.RECIPES | images.RECIPES | audio.RECIPES | text.RECIPES,
    "libraries": libraries.RECIPES,
    "unseen": unseen.RECIPES,
    "probes": slow_spots.RECIPES,
}


def main() -> None:
    names = ", ".join(name for recipes in GROUPS.values() for name in recipes)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {names}.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("match", nargs="?", default="", help="only cases whose name holds this regular expression")
    parser.add_argument("--pt2", action="store_true", help="save each network with torch.export.save, as NAME_pt2")
    args = parser.parse_args()

    for group, recipes in GROUPS.items():
        for name, recipe in recipes.items():
            folder = args.folder.resolve() / group / (archive_name(name) if args.pt2 else name)
            if re.search(args.match, name) and not (folder / "case.json").exists():
                print(folder.name, flush=True)
                torch.manual_seed(0)
                with torch.no_grad():
                    recipe(folder)


if __name__ == "__main__":
    main()
