"""The chat example keeps a model's state in step with its tokens, whatever kind of state that is."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

VOCABULARY = 1009


class Recurrent:
    """Its state depends on every token since the last reset, and no position can rewind it."""

    def __init__(self):
        self.methods = {"forward": SimpleNamespace(inputs=[np.empty((1, 2)), np.empty(2)])}
        self.seen, self.tokens_run = [], 0

    def reset_state(self):
        self.seen = []

    def run(self, tokens, positions):
        assert list(positions) == list(range(len(self.seen), len(self.seen) + tokens.shape[1]))
        self.seen += list(tokens[0])
        self.tokens_run += tokens.shape[1]
        return [np.eye(VOCABULARY)[[answer(self.seen)]]]


def answer(tokens):
    return sum(token * (place + 1) for place, token in enumerate(tokens)) % VOCABULARY


@pytest.fixture
def language_model():
    absent = dict.fromkeys(["transformers", "tokenizers", "tokenizers.decoders"], mock.MagicMock())
    with mock.patch.dict(sys.modules, absent):
        return runpy.run_path(str(Path(__file__).parents[2] / "examples/chat/chat.py"))["LanguageModel"](
            Recurrent(), 64
        )


@pytest.mark.parametrize("second", [[1, 2, 9, 4, 5, 6], [1, 2, 3], [1, 2, 3, 4, 5], [7]])
def test_going_back_gives_the_answer_of_a_fresh_model(language_model, second):
    language_model.next_token([1, 2, 3, 4, 5])
    assert language_model.next_token(second) == answer(second)


def test_going_on_runs_only_the_new_tokens(language_model):
    language_model.next_token([1, 2, 3])
    assert language_model.next_token([1, 2, 3, 4, 5, 6]) == answer([1, 2, 3, 4, 5, 6])
    assert language_model.model.tokens_run == 6
