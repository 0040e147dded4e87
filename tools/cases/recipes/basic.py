"""Static float32 blocks of CNNs and transformers, and the odd things a method may take and return."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .recipe import BOTH, XNNPACK, Parts, Recipe, chain, ints, planning, rand, run_chain, shaped, twice, weight


def inverted_residual(m: Any, x: Tensor) -> Tensor:
    y = m.expand(x)
    return x + m.project(y * F.hardsigmoid(m.excite(y.mean((2, 3), keepdim=True))))


def inverted_residual_parts() -> Parts:
    expand = [nn.Conv2d(5, 13, 1, bias=False), nn.BatchNorm2d(13), nn.Hardswish()]
    depthwise = [nn.Conv2d(13, 13, 3, padding=1, groups=13, bias=False), nn.BatchNorm2d(13), nn.ReLU6()]
    return dict(
        expand=nn.Sequential(*expand, *depthwise),
        excite=nn.Sequential(nn.Conv2d(13, 4, 1), nn.ReLU(), nn.Conv2d(4, 13, 1)),
        project=nn.Sequential(nn.Conv2d(13, 5, 1), nn.BatchNorm2d(5)),
    )


def decoder_block(m: Any, x: Tensor) -> Tensor:
    def rotate(t: Tensor) -> Tensor:
        return t * m.angles.cos() + torch.cat([-t[..., 3:], t[..., :3]], -1) * m.angles.sin()

    q, k, v = (t.unflatten(-1, (-1, 6)).transpose(1, 2) for t in m.qkv(m.norm1(x)).split([24, 12, 12], -1))
    attended = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True, enable_gqa=True)
    x = x + m.out(attended.transpose(1, 2).flatten(2))
    gate, up = m.up(m.norm2(x)).chunk(2, -1)
    return x + m.down(F.silu(gate) * up)


def decoder_parts() -> Parts:
    linears = dict(
        qkv=nn.Linear(14, 48), out=nn.Linear(24, 14), up=nn.Linear(14, 38), down=nn.Linear(19, 14, bias=False)
    )
    return dict(norm1=nn.RMSNorm(14, 1e-5), norm2=nn.RMSNorm(14, 1e-5), angles=rand(7, 6), **linears)


def tied_parts() -> Parts:
    embed, head = nn.Embedding(23, 9), nn.Linear(9, 23, bias=False)
    head.weight = embed.weight
    return dict(embed=embed, mix=nn.Linear(9, 9), head=head)


def reshapes(m: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    a = x.view(6, 4).sin()
    b = a.view(2, 12).cumsum(1).view(4, 6).cos()
    c = (b.view(3, 8) @ m.w.view(8, 8)).view(24).tanh()
    return c.view(6, 4) + a, c.view(2, 3, 4)


def image_with_no_data_fill() -> tuple[Tensor]:
    image = rand(1, 16, 26, 26)
    image[0, 3, 9, 14] = 1e9
    return (image,)


def conv_with_an_infinite_weight() -> Parts:
    conv = nn.Conv2d(16, 16, 3)
    conv.weight[5, 2, 1, 0] = torch.inf
    return chain(conv)


RECIPES = [
    Recipe(
        "winograd_large_value_leaks",
        "One huge input value must not disturb the outputs of a 3x3 convolution that do not depend on it.",
        run_chain,
        lambda: [image_with_no_data_fill()],
        lambda: chain(nn.Conv2d(16, 16, 3)),
        tolerance={"rtol": 1e-3, "atol": 1e-3},
    ),
    Recipe(
        "winograd_infinite_weight",
        "An infinite weight of a 3x3 convolution gives infinities, not NaN.",
        run_chain,
        shaped((1, 16, 26, 26), calls=1),
        conv_with_an_infinite_weight,
    ),
    Recipe(
        "conv_grouped_dilated",
        "Strided, grouped and dilated convolutions with unequal axes.",
        run_chain,
        shaped((2, 3, 13, 11)),
        lambda: chain(
            nn.Conv2d(3, 6, (3, 2), (2, 1), (1, 0)), nn.ReLU(), nn.Conv2d(6, 9, 3, 1, (2, 3), (2, 3), groups=3)
        ),
        BOTH,
    ),
    Recipe(
        "conv_depthwise",
        "Depthwise convolutions, one with a channel multiplier.",
        run_chain,
        shaped((1, 5, 11, 9)),
        lambda: chain(nn.Conv2d(5, 5, 5, 1, 2, groups=5), nn.ReLU6(), nn.Conv2d(5, 15, 3, 2, 1, groups=5, bias=False)),
        BOTH,
    ),
    Recipe(
        "conv_transposed",
        "Transposed convolutions with stride, output padding, groups and dilation.",
        run_chain,
        shaped((1, 3, 4, 5)),
        lambda: chain(
            nn.ConvTranspose2d(3, 4, 3, 2, 1, 1), nn.ReLU(), nn.ConvTranspose2d(4, 6, (2, 3), groups=2, dilation=2)
        ),
        BOTH,
    ),
    Recipe(
        "conv_1d",
        "Plain, dilated depthwise and transposed 1-D convolutions.",
        run_chain,
        shaped((2, 3, 29)),
        lambda: chain(
            nn.Conv1d(3, 7, 5, 2, 2),
            nn.BatchNorm1d(7),
            nn.ELU(),
            nn.Conv1d(7, 7, 3, dilation=2, groups=7),
            nn.ConvTranspose1d(7, 2, 4, 2, 1),
        ),
        BOTH,
    ),
    Recipe(
        "conv_3d_circular",
        "A 3-D convolution with circular padding.",
        run_chain,
        shaped((1, 5, 6, 6, 6)),
        lambda: chain(nn.Conv3d(5, 5, 3, padding=1, padding_mode="circular")),
    ),
    Recipe(
        "conv_without_bias_then_batch_norm",
        "Folding the batch norm must give the convolution a bias.",
        run_chain,
        shaped((1, 3, 8, 8)),
        lambda: chain(nn.Conv2d(3, 7, 3, bias=False), nn.BatchNorm2d(7)),
        BOTH,
    ),
    Recipe(
        "pools",
        "Max, average, adaptive and global pooling, with padding, dilation and ceil mode.",
        lambda m, x: (
            F.max_pool2d(x, 3, 2, 1),
            F.max_pool2d(x, (2, 3), 1, 0, 2),
            F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            F.avg_pool2d(x, 2, 2, ceil_mode=True),
            F.adaptive_avg_pool2d(x, (4, 2)),
            F.adaptive_avg_pool2d(x, 1),
        ),
        shaped((1, 3, 11, 9)),
        on=BOTH,
    ),
    Recipe(
        "pad_then_average_pool",
        "Explicit zeros count in the average, so the pad may not become pool padding.",
        lambda m, x: F.avg_pool2d(F.pad(x, (1, 1, 1, 1)), 3, 1, count_include_pad=False),
        lambda: [(torch.ones(1, 1, 4, 4),), (rand(1, 1, 4, 4),)],
        on=BOTH,
    ),
    Recipe(
        "mlp",
        "Linear layers on a rank-3 input, with both forms of GELU and a softmax.",
        run_chain,
        twice(lambda: (3 * rand(2, 3, 17),)),
        lambda: chain(
            nn.Linear(17, 29),
            nn.GELU(),
            nn.Linear(29, 11, bias=False),
            nn.GELU("tanh"),
            nn.Linear(11, 5),
            nn.Softmax(-1),
        ),
        BOTH,
    ),
    Recipe(
        "inverted_residual",
        "A MobileNet block with batch norms and squeeze-and-excite.",
        inverted_residual,
        shaped((2, 5, 7, 9)),
        inverted_residual_parts,
        BOTH,
    ),
    Recipe(
        "norms",
        "Layer, group, instance and free-standing batch norm.",
        lambda m, x: (m.layer(x), m.group(x), m.each(x), m.batch(x)),
        shaped((2, 6, 3, 5)),
        lambda: dict(
            layer=nn.LayerNorm((3, 5)),
            group=nn.GroupNorm(2, 6),
            each=nn.InstanceNorm2d(6, affine=True),
            batch=nn.BatchNorm2d(6, eps=0.1),
        ),
        BOTH,
    ),
    Recipe(
        "encoder_layer",
        "A transformer encoder layer with a padding mask.",
        lambda m, x, pad: m.layer(x, src_key_padding_mask=pad),
        twice(lambda: (rand(2, 7, 12), torch.arange(7) >= ints(3, 7, 2, 1))),
        lambda: dict(layer=nn.TransformerEncoderLayer(12, 3, 21, 0.0, "gelu", batch_first=True)),
        BOTH,
    ),
    Recipe(
        "decoder_block",
        "RMS norm, rotary positions, grouped-query causal attention and SwiGLU.",
        decoder_block,
        shaped((1, 7, 14)),
        decoder_parts,
        BOTH,
    ),
    Recipe(
        "resize_and_concat",
        "Nearest and both kinds of bilinear resize, joined along the channels.",
        lambda m, x: m.conv(
            torch.cat(
                [
                    F.interpolate(x, (9, 11)),
                    F.interpolate(x, (9, 11), mode="bilinear"),
                    F.interpolate(x, (9, 11), mode="bilinear", align_corners=True),
                ],
                1,
            )
        ),
        shaped((1, 3, 4, 7)),
        lambda: dict(conv=nn.Conv2d(9, 4, 1)),
        BOTH,
    ),
    Recipe(
        "resize_by_fractional_factor",
        "Sampling follows the factor 1.5, not the ratio of the sizes 10 and 7.",
        lambda m, x: (
            F.interpolate(x, scale_factor=1.5, mode="bilinear"),
            F.interpolate(x, scale_factor=1.5, mode="bicubic"),
        ),
        shaped((1, 3, 7, 7)),
    ),
    Recipe(
        "add_with_alpha",
        "Addition and subtraction that scale their second operand.",
        lambda m, a, b: (torch.add(a, b, alpha=10) * a, torch.sub(a, b, alpha=10)),
        shaped((10,), (10,)),
        on=BOTH,
    ),
    Recipe(
        "broadcast_over_channels",
        "The second operand has one channel and a batch of two.",
        lambda m, a, b: (a + b, a - b, a / (b.abs() + 1)),
        shaped((2, 8, 6, 6), (2, 1, 6, 6)),
    ),
    Recipe(
        "delegated_elementwise",
        "Most of the delegate's elementwise nodes, with a slice, a pad and a batched product.",
        lambda m, a, b: (
            torch.maximum(a.sin(), b.cos()) - torch.minimum(a.floor(), b.ceil()),
            (a.abs() + 1).log() / (b.exp() + 1).sqrt(),
            F.leaky_relu(-a, 0.3).pow(2) * (b * b + 1).rsqrt(),
            F.pad(a[:, 1:3].tanh(), (2, 1), value=0.5),
            a.sigmoid() @ b.clamp(-0.5, 0.7).transpose(1, 2),
        ),
        shaped((2, 4, 5), (2, 4, 5)),
        on=XNNPACK,
    ),
    Recipe(
        "outputs_of_mixed_types",
        "Float, index and bool outputs of one head.",
        lambda m, x: (*m.fc(x).topk(3), *x.max(1), x.argmin(0), x > 0),
        shaped((4, 9)),
        lambda: dict(fc=nn.Linear(9, 7)),
        BOTH,
    ),
    Recipe(
        "scalar_inputs_and_outputs",
        "Int, float and bool inputs, baked in at export, and literal outputs.",
        lambda m, x, count, scale, negate: (
            (-x if negate else x).repeat(count, 1) * scale,
            count + 1,
            scale * 2,
            not negate,
        ),
        twice(lambda: (rand(2, 5), 3, 0.75, True)),
    ),
    Recipe(
        "outputs_that_are_not_computed",
        "Outputs that are an input, a constant, and the same value twice.",
        lambda m, x, unused: (x, m.table, (y := x.exp()), y),
        shaped((3, 5), (2,)),
        lambda: dict(table=rand(2, 7)),
    ),
    Recipe(
        "tied_weights",
        "The output layer shares the embedding table, and one layer is used twice.",
        lambda m, tokens: m.head(m.mix(m.mix(m.embed(tokens)).tanh())),
        twice(lambda: (ints(0, 23, 2, 5),)),
        tied_parts,
        BOTH,
    ),
    Recipe(
        "weights_computed_at_run_time",
        "A convolution filter and a linear weight that depend on inputs.",
        lambda m, x, style, w: F.linear(F.conv2d(x, m.filter * style.sigmoid(), padding=1).relu(), w.tanh(), m.bias),
        shaped((1, 3, 5, 7), (4, 1, 1, 1), (6, 7)),
        lambda: dict(filter=weight(4, 3, 3, 3), bias=weight(6)),
        BOTH,
    ),
    Recipe(
        "views_without_instructions",
        "Reshapes of an input, a constant and equal-sized results whose addresses are reused.",
        reshapes,
        shaped((2, 3, 4)),
        lambda: dict(w=weight(4, 16)),
    ),
    Recipe(
        "unplanned_inputs_and_outputs",
        "The file plans no memory for its inputs and outputs.",
        reshapes,
        shaped((2, 3, 4)),
        lambda: dict(w=weight(4, 16)),
        options=lambda: planning(alloc_graph_input=False, alloc_graph_output=False),
    ),
]
