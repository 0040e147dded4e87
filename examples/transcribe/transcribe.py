"""Prints the speech in a WAV file, with the Whisper that export.py has written."""

import argparse
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
import transformers
from numpy.typing import NDArray
from scipy.io import wavfile
from scipy.signal import resample_poly

import preheat


def read_mono(path: Path, rate: int) -> NDArray[np.float32]:
    """Reads a WAV file of any sample type, rate and channel count as mono samples in [-1, 1] at `rate`."""
    file_rate, samples = wavfile.read(path)
    mono = samples.mean(axis=1) if samples.ndim == 2 else samples.astype(np.float64)
    if samples.dtype.kind != "f":
        half = 2 ** (8 * samples.dtype.itemsize - 1)
        mono = mono / half - (samples.dtype.kind == "u")
    return resample_poly(mono, rate, file_rate).astype(np.float32)


def windows(samples: NDArray[np.float32], length: int, rate: int) -> Iterator[NDArray[np.float32]]:
    """Cuts sound into windows of at most `length` samples. Each ends in the quietest fifth of a second of its last
    third, so that no word is split between two windows."""
    pause, earliest = rate // 5, length * 2 // 3
    while len(samples) > length:
        energy = np.cumsum(np.square(samples[earliest:length], dtype=np.float64))
        end = earliest + int(np.argmin(energy[pause:] - energy[:-pause])) + pause // 2
        yield samples[:end]
        samples = samples[end:]
    if len(samples):
        yield samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.pte")
    parser.add_argument("sound", type=Path, metavar="SOUND.wav")
    parser.add_argument("--processor", default="openai/whisper-tiny", help="the exported model's hub name or folder")
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()

    extractor = transformers.WhisperFeatureExtractor.from_pretrained(args.processor)
    folder = args.processor
    if not Path(folder).is_dir():
        folder = huggingface_hub.snapshot_download(folder, allow_patterns=["*.json"])
    try:
        samples = read_mono(args.sound, extractor.sampling_rate)
    except (OSError, ValueError, struct.error) as error:
        sys.exit(f"transcribe: cannot read {args.sound}: {error}")
    try:
        generator = preheat.Generator(args.model, folder, threads=args.threads)
        for window in windows(samples, extractor.n_samples, extractor.sampling_rate):
            spectrogram = extractor(window, sampling_rate=extractor.sampling_rate, return_tensors="np").input_features
            print(generator.generate(spectrogram).read().strip(), flush=True)
    except preheat.Error as error:
        sys.exit(f"transcribe: {error}")


if __name__ == "__main__":
    main()
