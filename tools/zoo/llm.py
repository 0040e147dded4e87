"""SmolLM2-135M-Instruct with a KV cache, exported the two ways that users export language models."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.examples.models.llama import export_llama_lib
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.llm.export.config.llm_config import LlmConfig, ModelType

from tools.cases.writer import Call, archive_of, wants_archive, write_case

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT, LONGEST_PROMPT, STEPS = 1024, 128, 8
LLAMA_NAMES = {
    "model.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    "self_attn": "attention",
    "mlp": "feed_forward",
    "q_proj": "wq",
    "k_proj": "wk",
    "v_proj": "wv",
    "o_proj": "wo",
    "gate_proj": "w1",
    "down_proj": "w2",
    "up_proj": "w3",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
}
Step = Callable[[torch.Tensor, int], Call]


def pretrained() -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).eval()


def greedy_calls(step: Step) -> list[Call]:
    """Records one call for the whole prompt, and then one call for each generated token."""
    question = [{"role": "user", "content": "Why is the sky blue?"}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    tokens = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt", return_dict=True)[
        "input_ids"
    ]
    calls, position = [], 0
    for _ in range(STEPS):
        calls.append(step(tokens, position))
        position += tokens.shape[1]
        logits = calls[-1].outputs[0]
        tokens = logits.reshape(-1, logits.shape[-1])[-1].argmax().reshape(1, 1)
    return calls


def llama_checkpoint(work: Path) -> None:
    model, weights = pretrained(), {}
    for name, weight in model.state_dict().items():
        for old, new in LLAMA_NAMES.items():
            name = name.replace(old, new)
        weights[name] = weight
    torch.save(weights, work / "weights.pt")
    c = model.config
    shape = {
        "dim": c.hidden_size,
        "hidden_dim": c.intermediate_size,
        "n_layers": c.num_hidden_layers,
        "vocab_size": c.vocab_size,
        "n_heads": c.num_attention_heads,
        "n_kv_heads": c.num_key_value_heads,
        "norm_eps": c.rms_norm_eps,
        "rope_theta": c.rope_parameters["rope_theta"],
        "use_hf_rope": True,
    }
    (work / "params.json").write_text(json.dumps(shape))


def program_by_export_llm(config: LlmConfig, folder: Path) -> bytes:
    if wants_archive(folder):
        return archive_of(export_llama_lib._prepare_for_llama_export(config)._export())
    return Path(export_llama_lib.export_llama(config)).read_bytes()


def with_export_llm(folder: Path, four_bit: bool) -> None:
    """Exports by ExecuTorch's own recipe: its Llama definition and attention operators, and XNNPACK for the rest."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        llama_checkpoint(work)
        config = LlmConfig()
        config.base.model_class = ModelType.smollm2
        config.base.checkpoint, config.base.params = str(work / "weights.pt"), str(work / "params.json")
        config.base.metadata = json.dumps({"get_bos_id": 1, "get_eos_ids": [2]})
        config.model.use_kv_cache = config.model.use_sdpa_with_kv_cache = True
        config.export.max_seq_length, config.export.max_context_length = LONGEST_PROMPT, CONTEXT
        config.export.output_dir, config.export.output_name = name, str(work / "model.pte")
        config.backend.xnnpack.enabled = config.backend.xnnpack.extended_ops = True
        if four_bit:
            config.quantization.qmode, config.quantization.group_size = "8da4w", 32
            config.quantization.embedding_quantize = "8,0"
        eager = export_llama_lib._prepare_for_llama_export(config).model

        def step(tokens: torch.Tensor, position: int) -> Call:
            start = torch.tensor([position])
            return Call([tokens, start], [eager(tokens, {"input_pos": start})])

        calls = greedy_calls(step)
        program = program_by_export_llm(config, folder)
    write_case(folder, program, calls, f"{NAME} by export_llm", {"min_sqnr_db": 8 if four_bit else 70})


def with_transformers(folder: Path) -> None:
    """Exports the stock Hugging Face model, with attention in small operators and a functional cache update."""
    model = pretrained()
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config={"batch_size": 1, "max_cache_len": CONTEXT}
    )
    length = torch.export.Dim("length", max=LONGEST_PROMPT)
    exported = transformers.convert_and_export_with_cache(
        model,
        torch.tensor([[1, 2, 3]]),
        torch.arange(3),
        {"input_ids": {1: length}, "cache_position": {0: length}},
        strict=True,
    )
    if wants_archive(folder):
        program = archive_of(exported)
    else:
        program = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()]).to_executorch().buffer
    reference, seen = pretrained(), []

    def step(tokens: torch.Tensor, position: int) -> Call:
        seen.append(tokens)
        logits = reference(torch.cat(seen, 1)).logits[:, position:]
        return Call([tokens, torch.arange(position, position + tokens.shape[1])], [logits])

    write_case(folder, program, greedy_calls(step), f"{NAME} by transformers", {"min_sqnr_db": 70})
