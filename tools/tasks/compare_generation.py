"""Checks that greedy tokens equal those of transformers. It exports each model as a .pt2 into a folder, once."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.integrations.executorch import Seq2SeqLMExportableModule

import preheat
from tools.cases.writer import archive_of
from tools.tasks.compare_tokenizers import folder_of

TOKENS = 64
# Each has a name on the hub and a prompt, which is long enough to be read in two chunks or to last for all tokens.
MODELS = {
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "It was a quiet village by the sea. " * 16 + "One morning,"),
    "t5": (
        "google-t5/t5-small",
        "translate English to German: The house is small, but the garden behind it is large and full of old trees. "
        "Every morning the children walk through the village to the school, and in the evening they come home by bus. "
        "Their parents work in the city, and they often buy bread, cheese and fresh vegetables at the market.",
    ),
}


def export(model: Any) -> bytes:
    """Exports as transformers itself does."""
    if model.config.is_encoder_decoder:
        both = Seq2SeqLMExportableModule(model, max_hidden_seq_length=256, max_cache_length=256).export()
        return archive_of({"encoder": both.exported_encoder, "text_decoder": both.exported_decoder})
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config={"batch_size": 1, "max_cache_len": 1024}
    )
    length = torch.export.Dim("length", max=128)
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    return archive_of(
        transformers.convert_and_export_with_cache(model, torch.tensor([[1, 2, 3]]), torch.arange(3), shapes)
    )


@torch.no_grad()
def is_equal(kind: str, path: Path) -> bool:
    name, prompt = MODELS[kind]
    loader = transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    model = loader.from_pretrained(name, dtype=torch.float32).eval()
    inputs = transformers.AutoTokenizer.from_pretrained(name)(prompt, return_tensors="pt")
    never = model.config.vocab_size
    expected = model.generate(**inputs, do_sample=False, max_new_tokens=TOKENS, eos_token_id=never)[
        0, -TOKENS:
    ].tolist()
    if not path.exists():
        path.write_bytes(export(model))
    generator = preheat.Generator(path, folder_of(name), cache=None)
    generation = generator.generate(prompt, temperature=0, max_tokens=TOKENS, ignore_stop_tokens=True)
    text = generation.read()
    equal = sum(ours == theirs for ours, theirs in zip(generation.ids, expected, strict=True))
    print(f"{kind}: {equal} of {TOKENS} tokens are equal, after a prompt of {generation.prompt_tokens}: {text!r}")
    return equal == TOKENS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exports are kept")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    return int(not all([is_equal(kind, args.folder / f"{kind}.pt2") for kind in MODELS]))


if __name__ == "__main__":
    sys.exit(main())
