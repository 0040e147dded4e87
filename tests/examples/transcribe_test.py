"""The transcription example cuts long sound between words."""

import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

RATE = 1000
WINDOW = 30 * RATE


@pytest.fixture
def windows():
    absent = dict.fromkeys(["huggingface_hub", "transformers", "scipy", "scipy.io", "scipy.signal"], mock.MagicMock())
    with mock.patch.dict(sys.modules, absent):
        return runpy.run_path(str(Path(__file__).parents[2] / "examples/transcribe/transcribe.py"))["windows"]


def test_no_word_is_cut_and_no_sample_is_lost(windows):
    is_word = np.arange(100 * RATE) % 1100 < 850  # One of these words spans the end of the first 30 seconds.
    samples = (np.random.default_rng(0).normal(size=is_word.size) * np.where(is_word, 1, 0.05)).astype(np.float32)
    pieces = list(windows(samples, WINDOW, RATE))
    assert np.array_equal(np.concatenate(pieces), samples)
    assert max(map(len, pieces)) <= WINDOW
    assert is_word[WINDOW]
    assert not is_word[np.cumsum([len(piece) for piece in pieces[:-1]])].any()


@pytest.mark.parametrize(("length", "count"), [(0, 0), (1, 1), (WINDOW, 1), (WINDOW + 1, 2)])
def test_sound_is_cut_only_if_it_is_too_long(windows, length, count):
    assert len(list(windows(np.zeros(length, np.float32), WINDOW, RATE))) == count
