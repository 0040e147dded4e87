"""Stock models of torchvision, timm and transformers, with random weights, that nothing was tuned on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from tools.cases.writer import disturb
from tools.zoo.field.export import Inputs, Recipes, save


class Outputs(nn.Module):
    """Returns what `pick` takes from a model's result."""

    def __init__(self, inner: nn.Module, pick: Callable[[Any], Any]) -> None:
        super().__init__()
        self.inner, self.pick = inner, pick

    def forward(self, x: Tensor) -> Any:
        return self.pick(self.inner(x))


def images(size: int) -> list[Inputs]:
    return [(torch.rand(1, 3, size, size),) for _ in range(2)]


def calibrated(model: nn.Module, size: int) -> nn.Module:
    """Gives the batch norms real statistics, without which a deep network's signal fades or explodes."""
    disturb(model.eval())
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        model(torch.rand(2, 3, size, size))
    return model.eval()


def classifier(folder: Path, build: Callable[[], nn.Module]) -> None:
    save(folder, calibrated(build(), 224), *images(224), db=60)


def segmenter(folder: Path) -> None:
    model = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)
    save(folder, Outputs(calibrated(model, 320), lambda result: result["out"]), *images(320), db=60)


def batched_nms(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Any:
    """Stands in for torchvision's, which branches on the number of boxes and so cannot be exported. Each label's boxes
    are moved by more than the image's size, so that they overlap no others.
    """
    return torchvision.ops.nms(boxes + labels[:, None] * 512.0, scores, threshold)


def ssdlite(folder: Path) -> None:
    """The whole detector, with its box decoding and its NMS. ExecuTorch cannot export it."""
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=4, detections_per_img=20
    )
    detector = Outputs(
        calibrated(model, 320), lambda found: tuple(found[0][key] for key in ("boxes", "scores", "labels"))
    )
    with mock.patch("torchvision.ops.boxes.batched_nms", batched_nms):
        save(folder, detector, *images(320), db=60)


def text_model(folder: Path, config: Any) -> None:
    model = Outputs(transformers.AutoModel.from_config(config).eval(), lambda result: result.last_hidden_state)
    save(folder, model, *[(torch.randint(3, 1000, (1, 64)),) for _ in range(2)])


RECIPES: Recipes = {
    "ssdlite_pt2": ssdlite,
    "lraspp_xnnpack": segmenter,
    "mnasnet_xnnpack": partial(classifier, build=torchvision.models.mnasnet1_0),
    "resnet34_xnnpack": partial(classifier, build=torchvision.models.resnet34),
    "edgenext_xnnpack": partial(classifier, build=partial(timm.create_model, "edgenext_xx_small")),
    "levit_xnnpack": partial(classifier, build=partial(timm.create_model, "levit_128s")),
    "poolformer_xnnpack": partial(classifier, build=partial(timm.create_model, "poolformer_s12")),
    "distilbert_xnnpack": partial(text_model, config=transformers.DistilBertConfig(vocab_size=1000, n_layers=3)),
    "gpt2_xnnpack": partial(text_model, config=transformers.GPT2Config(vocab_size=1000, n_layer=3, use_cache=False)),
    "deberta_xnnpack": partial(
        text_model,
        config=transformers.DebertaV2Config(
            vocab_size=1000,
            num_hidden_layers=3,
            hidden_size=384,
            num_attention_heads=6,
            intermediate_size=1536,
            relative_attention=True,
        ),
    ),
}
