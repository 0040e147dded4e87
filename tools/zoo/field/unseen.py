"""Held-out networks with seeded weights and ONNX twins. Tune nothing on them: they show if a gain is general."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from tools.cases.writer import disturb
from tools.zoo.field.export import Inputs, Recipes, save
from tools.zoo.field.modules import Picked, settled

SETTLING_BATCH = 8


def with_healthy_signal(model: nn.Module, batch: Inputs) -> nn.Module:
    """Also raises the layer scales, which start so near zero that a fault in their branches would not show."""
    disturb(model)
    for name, parameter in model.named_parameters():
        if name.rpartition(".")[2].startswith("gamma"):
            parameter.uniform_(0.1, 0.5)
    has_statistics = any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in model.modules())
    return settled(model, *batch) if has_statistics else model.eval()


def network(folder: Path, build: Callable[[], nn.Module], draw: Callable[[int], Inputs]) -> None:
    """`draw` gives the inputs for a batch of some size."""
    torch.backends.mha.set_fastpath_enabled(False)  # ONNX has no form of the fused layer.
    save(folder, with_healthy_signal(build(), draw(SETTLING_BATCH)), draw(1), draw(1), db=60, onnx=True)


def pixels(*shape: int, count: int = 1) -> Callable[[int], Inputs]:
    return lambda batch: tuple(torch.rand(batch, *shape) for _ in range(count))


def classifier(name: str) -> Callable[[Path], None]:
    return partial(network, build=partial(timm.create_model, name), draw=pixels(3, 224, 224))


def mobilebert() -> nn.Module:
    """Its blocks have no norms, so the weights' spread is one that keeps the signal's size."""
    config = transformers.MobileBertConfig(vocab_size=1000, num_hidden_layers=4, initializer_range=0.05)
    return Picked(transformers.MobileBertModel(config, add_pooling_layer=False), "last_hidden_state")


def wav2vec2() -> nn.Module:
    config = transformers.Wav2Vec2Config(
        hidden_size=256, num_hidden_layers=3, num_attention_heads=4, intermediate_size=1024, conv_dim=[128] * 7
    )
    return Picked(transformers.Wav2Vec2ForCTC(config), "logits")


class OpticalFlow(nn.Module):
    """The small RAFT, with three refinements of the flow between two frames."""

    def __init__(self) -> None:
        super().__init__()
        self.raft = torchvision.models.optical_flow.raft_small()

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return self.raft(first, second, num_flow_updates=3)[-1]


def swin2sr() -> nn.Module:
    """The lightweight Swin2SR, which doubles an image's size, with two of its four stages."""
    config = transformers.Swin2SRConfig(
        image_size=48, embed_dim=60, depths=[2, 2], num_heads=[6, 6], upsampler="pixelshuffledirect"
    )
    return Picked(transformers.Swin2SRForImageSuperResolution(config), "reconstruction")


RECIPES: Recipes = {
    "efficientvit_xnnpack": classifier("efficientvit_b0"),
    "fastvit_xnnpack": classifier("fastvit_t8"),
    "rexnet_xnnpack": classifier("rexnet_100"),
    "tinynet_xnnpack": classifier("tinynet_c"),
    "xcit_xnnpack": partial(
        network, build=partial(timm.create_model, "xcit_nano_12_p16_224", depth=6), draw=pixels(3, 224, 224)
    ),
    "mobilebert_xnnpack": partial(network, build=mobilebert, draw=lambda n: (torch.randint(3, 1000, (n, 128)),)),
    "wav2vec2_xnnpack": partial(network, build=wav2vec2, draw=lambda n: (torch.randn(n, 48000),)),
    "s3d_xnnpack": partial(network, build=lambda: torchvision.models.video.s3d().features, draw=pixels(3, 8, 112, 112)),
    "raft_xnnpack": partial(network, build=OpticalFlow, draw=pixels(3, 128, 128, count=2)),
    "swin2sr_xnnpack": partial(network, build=swin2sr, draw=pixels(3, 48, 48)),
}
