"""Exports a Hugging Face language model with a KV cache, by the exporter that comes with transformers."""

import argparse
from pathlib import Path

import torch
import transformers
from executorch.exir import to_edge_transform_and_lower


def export(model: transformers.PreTrainedModel, context: int, longest_input: int) -> bytes:
    """forward(tokens[1, n], positions[n]) gives logits[1, n, vocabulary], and adds the tokens to the cache."""
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config={"batch_size": 1, "max_cache_len": context}
    )
    length = torch.export.Dim("length", max=longest_input)
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    exported = transformers.convert_and_export_with_cache(
        model, torch.tensor([[1, 2, 3]]), torch.arange(3), shapes, strict=True
    )
    edge = to_edge_transform_and_lower(exported, constant_methods={"get_max_context_len": context})
    return edge.to_executorch().buffer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUT.pte")
    parser.add_argument("--tokenizer", type=Path, help="the folder to save the tokenizer in (default: OUT)")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--context", type=int, default=2048, help="tokens that the cache holds")
    parser.add_argument("--longest-input", type=int, default=128, help="tokens that one call takes")
    args = parser.parse_args()
    if not 3 <= args.longest_input < args.context:
        parser.error("--longest-input must be at least 3, and less than --context")

    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).eval()
    folder = args.tokenizer or args.output.with_suffix("")
    model.generation_config.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(args.model).save_pretrained(folder)
    args.output.write_bytes(export(model, args.context, args.longest_input))


if __name__ == "__main__":
    main()
