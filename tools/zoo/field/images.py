"""Networks that segment, restyle, enlarge and read images."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.export import Dim

from tools.zoo.field.export import Recipes, save
from tools.zoo.field.modules import Picked, Residual, settled, static_int8


def two_convs(a: int, b: int) -> nn.Module:
    units = [(nn.Conv2d(c, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.ReLU()) for c in (a, b)]
    return nn.Sequential(*units[0], *units[1])


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()
        self.down = nn.ModuleList(two_convs(a, b) for a, b in zip((3, *widths), widths, strict=False))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * c, c, 2, 2) for c in widths[-2::-1])
        self.mix = nn.ModuleList(two_convs(2 * c, c) for c in widths[-2::-1])
        self.out = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for down in self.down:
            skips.append(down(F.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for up, mix in zip(self.up, self.mix, strict=True):
            x = mix(torch.cat([up(x), skips.pop()], 1))
        return self.out(x)


def unet(folder: Path, kind: str) -> None:
    sample = (torch.rand(1, 3, 192, 192),)
    model = settled(UNet(), *sample)
    if kind == "f32":
        save(folder, model, sample, onnx=True)
    elif kind == "dynamic":
        axes = {2: 8 * Dim("h", min=2, max=64), 3: 8 * Dim("w", min=2, max=64)}
        save(folder, model, sample, (torch.rand(1, 3, 24, 328),), (torch.rand(1, 3, 136, 16),), shapes=(axes,))
    elif kind == "f16":
        save(folder, model.half(), (sample[0].half(),), db=35)
    else:
        save(folder, static_int8(model, sample, kind), sample, db=15)


def style(folder: Path) -> None:
    """Johnson's style network: reflection pads, instance norms, 9x9 convs and nearest upsampling."""

    def conv(a: int, b: int, k: int, s: int = 1) -> list[nn.Module]:
        return [nn.ReflectionPad2d(k // 2), nn.Conv2d(a, b, k, s), nn.InstanceNorm2d(b, affine=True), nn.ReLU()]

    up = partial(nn.Upsample, scale_factor=2)
    blocks = [Residual(*conv(64, 64, 3), *conv(64, 64, 3)[:3]) for _ in range(3)]
    layers = [
        *conv(3, 16, 9),
        *conv(16, 32, 3, 2),
        *conv(32, 64, 3, 2),
        *blocks,
        up(),
        *conv(64, 32, 3),
        up(),
        *conv(32, 16, 3),
    ]
    save(folder, nn.Sequential(*layers, *conv(16, 3, 9)[:2]).eval(), (torch.rand(1, 3, 256, 256),), onnx=True)


class SuperResolution(nn.Module):
    """Real-ESRGAN's compact network, with PReLU and a pixel shuffle, and a bicubic skip."""

    def __init__(self) -> None:
        super().__init__()
        layers = [m for a in (3, 32, 32, 32, 32) for m in (nn.Conv2d(a, 32, 3, padding=1), nn.PReLU(32))]
        self.body = nn.Sequential(*layers, nn.Conv2d(32, 48, 3, padding=1), nn.PixelShuffle(4))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.body(x) + F.interpolate(x, scale_factor=4.0, mode="bicubic")).clamp(0, 1)


def superres(folder: Path) -> None:
    save(folder, SuperResolution().eval(), (torch.rand(1, 3, 128, 128),), onnx=True)


def depth(folder: Path) -> None:
    backbone = transformers.Dinov2Config(
        hidden_size=384,
        num_hidden_layers=4,
        num_attention_heads=6,
        image_size=518,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    model = transformers.DepthAnythingForDepthEstimation(
        transformers.DepthAnythingConfig(backbone_config=backbone, initializer_range=0.05)
    )
    model.head.conv3.bias.fill_(1)
    save(folder, Picked(model, "predicted_depth").eval(), (torch.randn(1, 3, 252, 252),), onnx=True)


class Crnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = []
        for a, b, pool in [(1, 32, (2, 2)), (32, 64, (2, 2)), (64, 128, (2, 1)), (128, 128, (2, 1))]:
            layers += [nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(pool)]
        self.body, self.head = nn.Sequential(*layers), nn.Linear(256, 6625)
        self.rnn = nn.LSTM(128, 128, bidirectional=True, batch_first=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.rnn(self.body(x).mean(2).transpose(1, 2))[0]).log_softmax(-1).max(-1)[0]


def crnn(folder: Path) -> None:
    sample = (torch.rand(1, 1, 32, 96),)
    save(folder, settled(Crnn(), *sample), sample, onnx=True)


RECIPES: Recipes = {
    "unet_xnnpack": partial(unet, kind="f32"),
    "unet_f16_xnnpack": partial(unet, kind="f16"),
    "unet_int8_xnnpack": partial(unet, kind="i8"),
    "unet_u8_portable": partial(unet, kind="u8"),
    "unet_dynamic_xnnpack": partial(unet, kind="dynamic"),
    "style_xnnpack": style,
    "superres_xnnpack": superres,
    "depth_anything_xnnpack": depth,
    "crnn_xnnpack": crnn,
}
