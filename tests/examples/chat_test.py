"""The chat examples answer as the command does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.command import PREHEAT
from tests.tasks.fixtures import BYTE_LEVEL, TEXT, changed_tokenizer

EXAMPLES: dict[str, list[str | Path]] = {
    "python": [sys.executable, Path(__file__).parents[2] / "examples/chat/chat.py"],
    "c++": [Path(PREHEAT[-1]).parent / "examples/chat/chat"],
}


@pytest.mark.parametrize("language", EXAMPLES)
def test_an_example_answers_each_line(tmp_path, language):
    if not os.path.exists(EXAMPLES[language][-1]):
        pytest.skip("the examples are not built")
    stops = {"generation_config.json": {"eos_token_id": list(range(0, 360, 9))}}
    model, tokenizer = TEXT / "models/cache.pt2", changed_tokenizer(tmp_path / "tokenizer", BYTE_LEVEL, stops)

    def answers(*command):
        return subprocess.run(command, input=b"Hello\nWhy?\n", capture_output=True, check=True, timeout=120).stdout

    expected = answers(*PREHEAT, "chat", model, "--tokenizer", tokenizer)
    assert len(expected) > 2 and answers(*EXAMPLES[language], model, tokenizer) == expected
    if language == "python":  # It finds a folder that is named after the model.
        tokenizer.with_suffix(".pt2").symlink_to(model)
        assert answers(*EXAMPLES[language], tokenizer.with_suffix(".pt2")) == expected
