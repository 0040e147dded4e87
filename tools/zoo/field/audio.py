"""Networks that detect, clean, analyse and make sound."""

from __future__ import annotations

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

from tools.zoo.field.export import Inputs, Recipes, save
from tools.zoo.field.modules import Residual


class Vad(nn.Module):
    """Silero VAD v5's shape: a conv STFT, four small convs and an LSTM cell, for 32 ms of sound."""

    def __init__(self) -> None:
        super().__init__()
        self.stft, self.cell, self.out = (
            nn.Conv1d(1, 258, 256, 128, bias=False),
            nn.LSTMCell(128, 128),
            nn.Conv1d(128, 1, 1),
        )
        shapes = [(129, 128, 1), (128, 64, 2), (64, 64, 2), (64, 128, 1)]
        self.body = nn.Sequential(*[m for a, b, s in shapes for m in (nn.Conv1d(a, b, 3, s, 1), nn.ReLU())])

    def forward(self, x: torch.Tensor, h: torch.Tensor, c: torch.Tensor) -> Inputs:
        re, im = self.stft(F.pad(x[:, None], (0, 64), mode="reflect")).chunk(2, 1)
        h, c = self.cell(self.body((re**2 + im**2).sqrt()).reshape(1, 128), (h, c))
        return self.out(h.relu()[..., None]).sigmoid().mean(-1), h, c


def vad(folder: Path) -> None:
    save(folder, Vad().eval(), (torch.randn(1, 576), torch.randn(1, 128), torch.randn(1, 128)), onnx=True)


class Denoiser(nn.Module):
    """DeepFilterNet's shape for one 10 ms hop at 48 kHz: a 960-point FFT, GRUs, a mask and the inverse FFT."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(960).sqrt())
        self.first, self.gru, self.mask = nn.Linear(481, 128), nn.GRU(128, 128, 2), nn.Linear(128, 481)

    def forward(self, x: torch.Tensor, h: torch.Tensor) -> Inputs:
        spectrum = torch.view_as_real(torch.fft.rfft(x * self.window))
        y, h = self.gru(self.first((spectrum.square().sum(-1) + 1e-6).log()).relu()[None], h)
        return torch.fft.irfft(torch.view_as_complex(spectrum * self.mask(y[0]).sigmoid()[..., None])) * self.window, h


def denoiser(folder: Path) -> None:
    save(folder, Denoiser().eval(), (torch.randn(1, 960), torch.randn(2, 1, 128)))


class LogMel(nn.Module):
    """Whisper's front end."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(400))
        self.register_buffer("mel", torch.rand(80, 201))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        power = torch.view_as_real(torch.stft(x, 400, 160, window=self.window, return_complex=True)).square().sum(-1)
        logs = (self.mel @ power[..., :-1]).clamp(min=1e-10).log10()
        return (torch.maximum(logs, logs.max() - 8) + 4) / 4


def logmel(folder: Path) -> None:
    save(folder, LogMel(), (torch.randn(480000),))


def dilated_unit(c: int, k: int, d: int) -> nn.Module:
    return Residual(nn.LeakyReLU(0.1), nn.Conv1d(c, c, k, dilation=d, padding=d * (k // 2)))


class HifiGan(nn.Module):
    """Piper's vocoder."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(80, 256, 7, padding=3), nn.Conv1d(32, 1, 7, padding=3)
        stages = [(256, 8), (128, 8), (64, 4)]
        self.ups = nn.ModuleList(nn.ConvTranspose1d(c, c // 2, 2 * s, s, s // 2) for c, s in stages)
        kinds = [(3, (1, 2)), (5, (2, 6)), (7, (3, 12))]
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Sequential(*[dilated_unit(c // 2, k, d) for d in ds]) for k, ds in kinds)
            for c, _ in stages
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.first(x)
        for up, (a, b, c) in zip(self.ups, self.blocks, strict=True):
            x = up(F.leaky_relu(x, 0.1))
            x = (a(x) + b(x) + c(x)) / 3
        return self.last(F.leaky_relu(x)).tanh()


def hifigan(folder: Path) -> None:
    save(folder, HifiGan().eval(), (torch.randn(1, 80, 64),), onnx=True)


RECIPES: Recipes = {
    "vad_xnnpack": vad,
    "denoiser_xnnpack": denoiser,
    "logmel_xnnpack": logmel,
    "hifigan_xnnpack": hifigan,
}
