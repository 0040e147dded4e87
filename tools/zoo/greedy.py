"""Checks that SmolLM2's f32 cases pick the same greedy tokens as transformers.

Preheat is fed the tokens of transformers, one a call. If it picks each next one, it would have generated them all.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np
import torch

from tools.cases.case import Failure, Runner, Wrong, read_case
from tools.cases.runners import add_runner_arguments, chosen_runner
from tools.zoo.llm import pretrained


@torch.no_grad()
def greedy_tokens(model: torch.nn.Module, prompt: list[int], count: int) -> list[int]:
    """Generates greedily. It continues past an end of text, so that there are always `count` tokens."""
    tokens, never = torch.tensor([prompt]), model.config.vocab_size
    generated = model.generate(
        tokens, attention_mask=torch.ones_like(tokens), do_sample=False, max_new_tokens=count, eos_token_id=never
    )
    return generated[0, len(prompt) :].tolist()


def check(folder: Path, run: Runner, model: torch.nn.Module, count: int) -> None:
    case = read_case(folder)
    first = case["calls"][0]
    prompt = first["inputs"][0][0].tolist()
    expected = greedy_tokens(model, prompt, count)
    case["calls"] = [first] + [
        {**first, "inputs": [np.array([[token]], np.int64), np.array([position], np.int64)]}
        for position, token in enumerate(expected[:-1], len(prompt))
    ]
    for n, (logits, *_), token in zip(range(count), run(folder, case), expected, strict=True):
        picked = logits.reshape(-1, logits.shape[-1])[-1].argmax()
        if picked != token:
            raise Wrong(f"token {n} is {picked}, expected {token}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders written by tools.zoo.make")
    parser.add_argument("--tokens", type=int, default=64)
    add_runner_arguments(parser)
    args = parser.parse_args()

    model, run, failed = pretrained(), chosen_runner(args), False
    for folder in args.cases:
        try:
            check(folder, run, model, args.tokens)
            print(f"{folder.name}: all {args.tokens} tokens are equal", flush=True)
        except Failure as failure:
            print(f"{folder.name}: FAILED: {failure}", flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
