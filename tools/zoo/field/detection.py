"""Networks that find objects."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from torch import nn

from tools.zoo.field.export import Recipes, save
from tools.zoo.field.modules import Picked, settled, static_int8


def conv_unit(a: int, b: int, k: int = 1, s: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(a, b, k, s, k // 2, bias=False), nn.BatchNorm2d(b), nn.SiLU())


def head(c: int, n: int) -> nn.Module:
    return nn.Sequential(conv_unit(c, n, 3), conv_unit(n, n, 3), nn.Conv2d(n, n, 1))


class C2f(nn.Module):
    def __init__(self, a: int, b: int, n: int = 1, shortcut: bool = True) -> None:
        super().__init__()
        c, self.shortcut = b // 2, shortcut
        self.first, self.last = conv_unit(a, b), conv_unit((2 + n) * c, b)
        self.blocks = nn.ModuleList(nn.Sequential(conv_unit(c, c, 3), conv_unit(c, c, 3)) for _ in range(n))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            y.append(y[-1] + block(y[-1]) if self.shortcut else block(y[-1]))
        return self.last(torch.cat(y, 1))


class Yolo(nn.Module):
    """YOLOv8n's backbone, neck and heads."""

    def __init__(self) -> None:
        super().__init__()
        self.p3 = nn.Sequential(
            conv_unit(3, 16, 3, 2), conv_unit(16, 32, 3, 2), C2f(32, 32), conv_unit(32, 64, 3, 2), C2f(64, 64, 2)
        )
        self.p4 = nn.Sequential(conv_unit(64, 128, 3, 2), C2f(128, 128, 2))
        self.p5 = nn.Sequential(conv_unit(128, 256, 3, 2), C2f(256, 256), conv_unit(256, 128))
        self.spp, self.d3, self.d4 = conv_unit(512, 256), conv_unit(64, 64, 3, 2), conv_unit(128, 128, 3, 2)
        self.neck = nn.ModuleList(C2f(a, b, 1, False) for a, b in [(384, 128), (192, 64), (192, 128), (384, 256)])
        self.box, self.cls = (nn.ModuleList(head(c, n) for c in (64, 128, 256)) for n in (64, 80))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        p3 = self.p3(x)
        p4 = self.p4(p3)
        y = [self.p5(p4)]
        for _ in range(3):
            y.append(F.max_pool2d(y[-1], 5, 1, 2))
        p5, up = self.spp(torch.cat(y, 1)), partial(F.interpolate, scale_factor=2.0)
        p4 = self.neck[0](torch.cat([up(p5), p4], 1))
        p3 = self.neck[1](torch.cat([up(p4), p3], 1))
        p4 = self.neck[2](torch.cat([self.d3(p3), p4], 1))
        p5 = self.neck[3](torch.cat([self.d4(p4), p5], 1))
        levels = zip((p3, p4, p5), self.box, self.cls, strict=True)
        return torch.cat([torch.cat([box(p), cls(p)], 1).flatten(2) for p, box, cls in levels], 2)


class CameraYolo(nn.Module):
    """A u8 NHWC camera frame in, resized in the graph; box decoding and YOLOv10's top-k out."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body
        grids = [(torch.cartesian_prod(*[torch.arange(320 // s) + 0.5] * 2).flip(1), s) for s in (8, 16, 32)]
        self.register_buffer("anchors", torch.cat([g for g, _ in grids]).T.contiguous())
        self.register_buffer("strides", torch.cat([torch.full((len(g),), float(s)) for g, s in grids]))
        self.dfl = nn.Conv2d(16, 1, 1, bias=False)
        self.dfl.weight.copy_(torch.arange(16.0).view(1, 16, 1, 1))

    def forward(self, frame: torch.Tensor) -> torch.Tensor:
        x = F.interpolate(frame.permute(0, 3, 1, 2).float() / 255, (320, 320), mode="bilinear")
        box, cls = self.body(x).split((64, 80), 1)
        near, far = self.dfl(box.view(1, 4, 16, -1).transpose(2, 1).softmax(1)).view(1, 4, -1).chunk(2, 1)
        boxes = torch.cat([self.anchors - near, self.anchors + far], 1) * self.strides
        scores = cls.sigmoid().transpose(1, 2)
        index = scores.amax(-1).topk(100)[1].unsqueeze(-1)
        best, flat = scores.gather(1, index.repeat(1, 1, 80)).flatten(1).topk(100)
        boxes = boxes.transpose(1, 2).gather(1, index.repeat(1, 1, 4))[0, flat[0] // 80]
        return torch.cat([boxes, best.T, (flat % 80).T.float()], 1)


def yolo_camera(folder: Path) -> None:
    frame = torch.randint(0, 256, (1, 480, 640, 3), dtype=torch.uint8)
    save(folder, settled(CameraYolo(Yolo()), frame), (frame,), onnx=True)


def yolo_int8(folder: Path) -> None:
    sample = (torch.rand(1, 3, 320, 320),)
    save(folder, static_int8(settled(Yolo(), *sample), sample, "i8"), sample, db=5)


def rtdetr(folder: Path) -> None:
    backbone = transformers.RTDetrResNetConfig(
        depths=[1, 1, 1, 1],
        hidden_sizes=[32, 64, 128, 256],
        embedding_size=32,
        layer_type="basic",
        out_indices=[2, 3, 4],
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[64, 128, 256],
        hidden_expansion=0.25,
        decoder_layers=2,
        num_labels=80,
        num_denoising=0,
        freeze_backbone_batch_norms=False,
        initializer_range=0.05,
    )
    sample = (torch.rand(1, 3, 320, 320),)
    model = settled(Picked(transformers.RTDetrForObjectDetection(config), "logits", "pred_boxes"), *sample)
    save(folder, model, sample, onnx=True, db=20)  # Two of the 300 queries tie in the top-k, and may swap.


RECIPES: Recipes = {
    "yolo_camera_xnnpack": yolo_camera,
    "yolo_int8_xnnpack": yolo_int8,
    "rtdetr_xnnpack": rtdetr,
}
