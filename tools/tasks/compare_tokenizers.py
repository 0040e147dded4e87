"""Compares ids, decoded text and speed with Hugging Face's tokenizers, on one thread."""

from __future__ import annotations

import argparse
import json
import os
import pydoc_data.topics
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import huggingface_hub.utils
import tokenizers

import preheat
from tools.tasks.texts import mixed_texts, train_tokenizers
from tools.tasks.timing import median_ms

NAMES = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "openai/whisper-tiny",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
)


def folder_of(name: str) -> Path:
    """Takes a folder, or else downloads a model's small files."""
    if Path(name).is_dir():
        return Path(name)
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=["*.json", "*.jinja"], ignore_patterns=["*/*"]))


def their_tokenizer(folder: Path) -> Any:
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def differences(folder: Path, count: int, every_character: bool) -> list[str]:
    ours, theirs = preheat.Tokenizer(folder, cache=None), their_tokenizer(folder)
    added = [token.content for token in theirs.get_added_tokens_decoder().values()]
    texts = mixed_texts(count, 0, added[:4] + added[-4:])
    if every_character:
        characters = [*range(0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE0200)]
        texts += [" ".join(f"a{chr(c)}b" for c in characters[i : i + 16]) for i in range(0, len(characters), 16)]
    rng, found = random.Random(0), []
    for text in texts:
        ids = theirs.encode(text).ids
        any_ids = [rng.randrange(ours.vocabulary_size + 1) for _ in range(rng.randrange(8))]
        if ours.encode(text) != ids:
            found.append(f"encoding {json.dumps(text)}")
        for tokens in (ids, any_ids):
            if ours.decode(tokens) != theirs.decode(tokens, skip_special_tokens=False):
                found.append(f"decoding {tokens}")
    return found


def describe_speed(folder: Path, cache: str) -> str:
    ours, theirs = preheat.Tokenizer(folder, cache=cache), their_tokenizer(folder)
    (our_open,) = median_ms(30, lambda: preheat.Tokenizer(folder, cache=cache))
    (their_open,) = median_ms(3, lambda: their_tokenizer(folder))
    report = f"opens in {our_open:.2f} ms against {their_open:.0f} ms"
    prose = "".join(pydoc_data.topics.topics.values())[:100_000].split("\n\n")
    for kind, texts in (("prose", prose), ("mixed text", mixed_texts(500, 0))):
        # encode_batch_fast is their quickest way, since it computes no offsets.
        our_ms, their_ms = median_ms(
            3,
            lambda texts=texts: [ours.encode(text) for text in texts],  # type: ignore[misc]
            lambda texts=texts: [encoding.ids for encoding in theirs.encode_batch_fast(texts)],  # type: ignore[misc]
        )
        megabytes = sum(len(text.encode()) for text in texts) / 1000
        report += f"; {kind} at {megabytes / our_ms:.1f} MB/s against {megabytes / their_ms:.1f}"
    return report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="folders or names on the hub (default: six, and six trained here)")
    parser.add_argument("--texts", type=int, default=10_000)
    parser.add_argument("--every-character", action="store_true", help="also try each character that Unicode has")
    parser.add_argument("--speed", action="store_true", help="measure instead")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    huggingface_hub.utils.disable_progress_bars()

    failed = False
    with tempfile.TemporaryDirectory() as work:
        folders = {name: folder_of(name) for name in args.names or NAMES}
        for name, tokenizer in ({} if args.names else train_tokenizers(2000)).items():
            folders[name] = Path(work, name)
            folders[name].mkdir()
            tokenizer.save(str(folders[name] / "tokenizer.json"))
        time.sleep(0.1)  # A file that has only just been written is not cached.
        for name, folder in folders.items():
            if args.speed:
                print(f"{name}: {describe_speed(folder, work)}", flush=True)
                continue
            found = differences(folder, args.texts, args.every_character)
            print(f"{name}: {len(found)} differences", *sorted(found, key=len)[:3], sep="\n  ", flush=True)
            failed = failed or bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
