"""The files that `python -m tools.tasks.make_fixtures` writes. Importing this skips a module if there is no package."""

import json
import shutil

import pytest

from tools.cases.case import FIXTURES

preheat = pytest.importorskip("preheat")

TEXT = FIXTURES.parent / "text"
BYTE_LEVEL = TEXT / "byte_level"


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def changed_tokenizer(folder, source=BYTE_LEVEL, files=None, **fields):
    """Copies a tokenizer, with other fields in its tokenizer.json and with other files beside that."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps({**read_json(source / "tokenizer.json"), **fields}))
    for name, contents in (files or {}).items():
        if contents is None:
            (folder / name).unlink()
        else:
            (folder / name).write_text(
                contents if isinstance(contents, str) else json.dumps(contents), encoding="utf-8"
            )
    return folder
