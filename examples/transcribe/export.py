"""Exports Whisper as two methods of one file, which share their caches.

encode(spectrogram[1, bands, 3000]) listens to 30 seconds, and keeps the keys and values that the decoder attends to.
decode(token[1, 1], position[1]) gives the logits[vocabulary] of the next token.
"""

import argparse
from pathlib import Path

import torch
import transformers
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class CachedAttention(nn.Module):
    """One of the decoder's attention layers, with room for `length` keys and values."""

    def __init__(self, weights: nn.Module, length: int) -> None:
        super().__init__()
        self.weights = weights
        for name in ("keys", "values"):
            self.register_buffer(name, torch.zeros(1, weights.num_heads, length, weights.head_dim))

    def heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.weights.num_heads, -1)).transpose(1, 2)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.heads(self.weights.k_proj(x)), self.heads(self.weights.v_proj(x))

    def forward(self, x: Tensor, visible: Tensor | None = None) -> Tensor:
        mixed = scaled_dot_product_attention(self.heads(self.weights.q_proj(x)), self.keys, self.values, visible)
        return self.weights.out_proj(mixed.transpose(1, 2).flatten(2))


class Method(nn.Module):
    """One exported method. Buffers are shared by name, so every method holds the same tree of modules."""

    def __init__(self, whisper: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder, self.head = whisper.model.encoder, whisper.model.decoder, whisper.proj_out
        layers, config = self.decoder.layers, whisper.config
        self.text = nn.ModuleList(CachedAttention(x.self_attn, config.max_target_positions) for x in layers)
        self.audio = nn.ModuleList(CachedAttention(x.encoder_attn, config.max_source_positions) for x in layers)


class Encode(Method):
    def forward(self, spectrogram: Tensor) -> Tensor:
        encoded = self.encoder(spectrogram).last_hidden_state
        for audio in self.audio:
            keys, values = audio.keys_and_values(encoded)
            audio.keys.copy_(keys)
            audio.values.copy_(values)
        return encoded


class Decode(Method):
    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        x = self.decoder.embed_tokens(token) + self.decoder.embed_positions.weight[position]
        visible = torch.arange(self.decoder.max_target_positions) <= position[:, None]
        for layer, text, audio in zip(self.decoder.layers, self.text, self.audio, strict=True):
            normalized = layer.self_attn_layer_norm(x)
            text.keys[:, :, position], text.values[:, :, position] = text.keys_and_values(normalized)
            x = x + text(normalized, visible)
            x = x + audio(layer.encoder_attn_layer_norm(x))
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.head(self.decoder.layer_norm(x)).flatten()


@torch.no_grad()
def export(whisper: nn.Module) -> bytes:
    spectrogram = torch.zeros(1, whisper.config.num_mel_bins, 2 * whisper.config.max_source_positions)
    methods = {
        "encode": torch.export.export(Encode(whisper), (spectrogram,)),
        "decode": torch.export.export(Decode(whisper), (torch.tensor([[0]]), torch.tensor([0]))),
    }
    sharing = ExecutorchBackendConfig(
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True), emit_mutable_buffer_names=True
    )
    return to_edge_transform_and_lower(methods).to_executorch(sharing).buffer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path, metavar="OUT.pte")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a name on the hub, or a folder")
    args = parser.parse_args()

    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(args.model, dtype=torch.float32).eval()
    args.output.write_bytes(export(whisper))


if __name__ == "__main__":
    main()
