"""Times whole processes that generate one token with SmolLM2: against llama.cpp, and from a saved prefix.

Each time runs from the start of the process to the first byte of its answer, with all files in the page cache.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from tools.cases.runners import DEFAULT_BINARY

QUESTION = "The sky is blue because"
SENTENCE = "The old lighthouse keeper wrote down the weather, the ships and the birds that he saw. "
PREFIX_TOKENS = 500


def first_byte_ms(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout is not None
        answer, elapsed = child.stdout.read(1), time.perf_counter() - start
        child.stdout.read()
    if not answer or child.returncode != 0:
        raise SystemExit(f"this failed: {' '.join(command)}")
    return elapsed * 1000


def compare(title: str, ours: list[str], other: list[str], rounds: int) -> None:
    """The first round fills the caches, and does not count."""
    times = [(first_byte_ms(ours), first_byte_ms(other)) for _ in range(1 + rounds)][1:]
    our_ms, other_ms = (median(column) for column in zip(*times, strict=True))
    print(f"{title}: {our_ms:.1f} ms against {other_ms:.1f} ms, {other_ms / our_ms:.1f} times as quick", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="such as ZOO/smollm2_4bit/model.pte")
    parser.add_argument("tokenizer", help="its folder")
    parser.add_argument("--preheat", default=DEFAULT_BINARY)
    parser.add_argument("--llama", nargs=2, metavar=("LLAMA_COMPLETION", "GGUF"), help="its program, and the model")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:

        def generate(prompt: str, count: int, *more: str) -> list[str]:
            options = ["--tokenizer", args.tokenizer, "--cache", work, "--threads", args.threads, "--temperature", "0"]
            return [
                args.preheat,
                "generate",
                args.model,
                *options,
                "--prompt",
                prompt,
                "--max-tokens",
                str(count),
                *more,
            ]

        if args.llama:
            program, gguf = args.llama
            quickest = ["--no-warmup", "--no-conversation", "--fit", "off", "--ctx-size", "1024", "--no-display-prompt"]
            # It may exit before it has printed its last token, so it is asked for more than one.
            theirs = [program, "-m", gguf, "-p", QUESTION, "-n", "4", "-t", args.threads, "--temp", "0", *quickest]
            compare("Against llama.cpp", generate(QUESTION, 1), theirs, args.rounds)

        def tokenize(value: object, *options: str) -> object:
            command = [args.preheat, "tokenize", args.tokenizer, "--cache", work, *options]
            return json.loads(subprocess.check_output(command, input=json.dumps(value), text=True))

        ids = tokenize(SENTENCE * 100)
        assert isinstance(ids, list)
        prefix, saved = str(tokenize(ids[:PREFIX_TOKENS], "--decode")), Path(work, "prefix")
        subprocess.run(generate(prefix, 0, "--save", str(saved)), check=True)
        title = f"From {PREFIX_TOKENS} saved tokens ({saved.stat().st_size / 1e6:.0f} MB)"
        prompt = f"{prefix} {QUESTION}"
        compare(title, generate(prompt, 1, "--restore", str(saved)), generate(prompt, 1), args.rounds)


if __name__ == "__main__":
    main()
