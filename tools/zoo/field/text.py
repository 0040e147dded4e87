"""Language models and text encoders, of one or two layers each."""

from __future__ import annotations

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.export import Dim

from tools.cases.writer import Call, write_case
from tools.zoo.field.export import Inputs, Recipes, save, write
from tools.zoo.field.modules import Picked, torchao_quantized


def causal_lm(folder: Path, model: nn.Module, db: float = 70, context: int = 1024) -> None:
    """A prompt of 32 tokens, then single tokens, through transformers' own exporter."""
    tokens = torch.randint(0, model.config.vocab_size, (1, 35))
    logits = model(tokens, use_cache=False).logits
    calls = [
        Call([tokens[:, a:b], torch.arange(a, b)], [logits[:, a:b]]) for a, b in [(0, 32), (32, 33), (33, 34), (34, 35)]
    ]
    cache = {"batch_size": 1, "max_cache_len": context}
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config=cache
    )
    n = Dim("n", max=128)
    wrapper = transformers.integrations.executorch.TorchExportableModuleWithStaticCache(model)
    example = {"input_ids": tokens[:, :3].clone(), "cache_position": torch.arange(3)}
    exported = torch.export.export(
        wrapper, (), example, dynamic_shapes={"input_ids": {1: n}, "cache_position": {0: n}}, strict=True
    )
    write(folder, exported, calls, db, do_quant_fusion_and_const_prop=True)


def qwen3(folder: Path, kind: str) -> None:
    """Two layers of Qwen3-0.6B, with a vocabulary of 8,192."""
    config = transformers.Qwen3Config(
        vocab_size=8192,
        hidden_size=1024,
        intermediate_size=3072,
        num_hidden_layers=2,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=128,
    )
    model = transformers.Qwen3ForCausalLM(config).eval()
    model = model if kind == "f32" else model.bfloat16() if kind == "bf16" else torchao_quantized(model, kind)
    causal_lm(folder, model, db=70 if kind == "f32" else 22)


def gemma3(folder: Path) -> None:
    """One sliding and one full layer of Gemma3-270M, with a window of 16 so that the prompt crosses it."""
    config = transformers.Gemma3TextConfig(
        vocab_size=8192,
        hidden_size=640,
        intermediate_size=2048,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=1,
        sliding_window=16,
        layer_types=["sliding_attention", "full_attention"],
    )
    causal_lm(folder, transformers.Gemma3ForCausalLM(config).eval())


def moe(folder: Path) -> None:
    """One Qwen3-MoE layer: 4 of 16 experts."""
    config = transformers.Qwen3MoeConfig(
        vocab_size=2048,
        hidden_size=512,
        moe_intermediate_size=256,
        num_hidden_layers=1,
        num_attention_heads=8,
        num_key_value_heads=4,
        num_experts=16,
        num_experts_per_tok=4,
        experts_implementation="batched_mm",
    )
    causal_lm(folder, transformers.Qwen3MoeForCausalLM(config).eval(), context=256)


def t5(folder: Path) -> None:
    """Two and two layers of T5-small, by transformers' own exporter. Call 0 encodes; the others decode a token."""
    from transformers.integrations.executorch import Seq2SeqLMExportableModule

    model = transformers.T5ForConditionalGeneration(
        transformers.T5Config(num_layers=2, num_decoder_layers=2, vocab_size=8192)
    ).eval()
    source, target = torch.randint(2, 8192, (1, 64)), torch.randint(2, 8192, (1, 3))
    result = model(input_ids=source, decoder_input_ids=target, use_cache=False)
    hidden = result.encoder_last_hidden_state
    result.logits.mul_(model.config.d_model**0.5)  # The exporter's wrapper leaves out T5's scaling of the logits.
    calls = [Call([source], [hidden], "encode")]
    calls += [Call([target[:, i : i + 1], hidden, torch.tensor([i])], [result.logits[:, i : i + 1]]) for i in range(3)]
    both = Seq2SeqLMExportableModule(model, max_hidden_seq_length=256, max_cache_length=256).export()
    write(folder, {"encode": both.exported_encoder, "forward": both.exported_decoder}, calls)


class Embedder(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        hidden, weights = self.model(tokens, attention_mask=mask).last_hidden_state, mask[..., None].float()
        return F.normalize((hidden * weights).sum(1) / weights.sum(1).clamp(min=1e-9))


def mpnet(folder: Path) -> None:
    """Two layers of all-mpnet-base-v2, with pooling. Both the batch and the length are dynamic."""
    model = Embedder(
        transformers.MPNetModel(transformers.MPNetConfig(num_hidden_layers=2, vocab_size=4096), add_pooling_layer=False)
    ).eval()

    def batch(b: int, n: int) -> Inputs:
        return torch.randint(2, 4096, (b, n)), (torch.arange(n) < torch.randint(n // 2, n + 1, (b, 1))).long()

    axes = {0: Dim("b", max=8), 1: Dim("n", max=256)}
    save(folder, model, batch(8, 48), batch(1, 7), batch(3, 200), shapes=(axes, axes), onnx=True)


def mamba(folder: Path) -> None:
    """One layer of Mamba-130M on a prompt of 16 tokens."""
    model = transformers.MambaModel(transformers.MambaConfig(vocab_size=1024, num_hidden_layers=1, use_cache=False))
    save(folder, Picked(model, "last_hidden_state").eval(), (torch.randint(0, 1024, (1, 16)),), onnx=True)


HYBRIDS: dict[str, dict[str, Any]] = {
    "qwen3_5": dict(
        dim=1024,
        hidden_dim=3584,
        n_heads=8,
        n_kv_heads=2,
        head_dim=256,
        use_q_gate=True,
        rms_norm_add_unit_offset=True,
        partial_rotary_factor=0.25,
        linear_key_head_dim=128,
        linear_value_head_dim=128,
        linear_num_key_heads=16,
        linear_num_value_heads=16,
        layer_types=["linear_attention", "full_attention"],
    ),
    "lfm2": dict(dim=1024, hidden_dim=4608, n_heads=16, n_kv_heads=8, layer_types=["conv", "full_attention"]),
}


def export_llm(folder: Path, family: str, model_class: str, quantized_cache: bool = False) -> None:
    """Two layers by ExecuTorch's own recipe, in 8da4w. Call 0 is a prompt, and the others are tokens."""
    from executorch.examples.models.llama import export_llama_lib
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs
    from executorch.extension.llm.export.config.llm_config import LlmConfig, ModelType

    from tools.zoo.llm import program_by_export_llm

    shape = dict(
        HYBRIDS[family], n_layers=2, vocab_size=8192, use_hf_rope=True, use_qk_norm=True, qk_norm_before_rope=True
    )
    with tempfile.TemporaryDirectory() as name:
        work, config = Path(name), LlmConfig()
        torch.save(construct_transformer(ModelArgs(**shape)).state_dict(), work / "weights.pt")
        (work / "params.json").write_text(json.dumps(shape))
        config.base.model_class = ModelType[model_class]
        config.base.checkpoint, config.base.params = str(work / "weights.pt"), str(work / "params.json")
        config.model.use_kv_cache = config.model.use_sdpa_with_kv_cache = True
        config.model.quantize_kv_cache = quantized_cache
        config.model.enable_dynamic_shape = dynamic = family != "qwen3_5"
        config.export.max_seq_length, config.export.max_context_length = 128, 2048
        config.export.output_dir, config.export.output_name = name, str(work / "model.pte")
        config.backend.xnnpack.enabled = config.backend.xnnpack.extended_ops = True
        config.quantization.qmode, config.quantization.group_size, config.quantization.embedding_quantize = (
            "8da4w",
            32,
            "8,0",
        )
        eager, calls, at = export_llama_lib._prepare_for_llama_export(config).model, [], 0
        for n in (32 if dynamic else 1, 1, 1, 1):
            tokens, start, at = torch.randint(0, 8192, (1, n)), torch.tensor([at]), at + n
            calls.append(Call([tokens, start], [eager(tokens, {"input_pos": start})]))
        write_case(folder, program_by_export_llm(config, folder), calls, folder.name, {"min_sqnr_db": 20})


RECIPES: Recipes = {
    **{f"qwen3_{kind}_xnnpack": partial(qwen3, kind=kind) for kind in ("8da4w", "bf16", "f32")},
    "gemma3_xnnpack": gemma3,
    "moe_xnnpack": moe,
    "t5_xnnpack": t5,
    "mpnet_batch8_xnnpack": mpnet,
    "mamba_xnnpack": mamba,
    "qwen3_5_export_llm": partial(export_llm, family="qwen3_5", model_class="qwen3_5_0_8b"),
    "lfm2_export_llm": partial(export_llm, family="lfm2", model_class="lfm2_350m", quantized_cache=True),
}
