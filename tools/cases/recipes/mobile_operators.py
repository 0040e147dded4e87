"""Expressions, one a line, for tools.cases.mobile_operators. They may use `inputs` by name, and `self.<layer>`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torchvision  # noqa: F401  (registers its operators)
from torch import Tensor, nn
from torch.ao import quantization


@dataclass
class Family:
    name: str
    expressions: str
    layers: Callable[[], dict[str, nn.Module]] = dict
    traced: bool = False
    min_sqnr_db: float | None = None


def inputs() -> dict[str, Tensor]:
    return {
        "x": torch.randn(3, 4),
        "y": torch.randn(3, 4),
        "v": torch.randn(4),
        "n": torch.randint(-5, 6, (3, 4)),
        "ids": torch.tensor([2, 0, 1, 2]),
        "seq": torch.randn(2, 5, 8),
        "img": torch.randn(1, 4, 5, 6),
        "vol": torch.randn(1, 2, 3, 4, 3),
        "boxes": (torch.rand(40, 2, 2) * 4).cumsum(1).flatten(1),
    }


def vision_layers() -> dict[str, nn.Module]:
    return {
        "conv1": nn.Conv1d(5, 2, 3, stride=2, padding=1),
        "same": nn.Conv2d(4, 2, (2, 3), padding="same", dilation=(1, 2)),
        "circular": nn.Conv2d(4, 2, 3, padding=1, groups=2, padding_mode="circular"),
        "conv3": nn.Conv3d(2, 2, 2),
        "up1": nn.ConvTranspose1d(5, 1, 3, stride=2),
        "up2": nn.ConvTranspose2d(4, 2, 2, stride=2, padding=1, output_padding=1, groups=2),
        "batch": nn.BatchNorm1d(5),
        "group": nn.GroupNorm(2, 4),
        "instance": nn.InstanceNorm2d(4, affine=True),
        "prelu": nn.PReLU(4),
        "bilinear": nn.Bilinear(4, 4, 2),
    }


def sequence_layers() -> dict[str, nn.Module]:
    return {
        "lstm": nn.LSTM(8, 3, 2, batch_first=True, bidirectional=True),
        "projected": nn.LSTM(8, 4, bias=False, proj_size=2),
        "gru": nn.GRU(8, 3, bidirectional=True),
        "rnn": nn.RNN(8, 3, nonlinearity="relu"),
        "lstm_cell": nn.LSTMCell(4, 3),
        "gru_cell": nn.GRUCell(4, 3),
        "rnn_cell": nn.RNNCell(4, 3),
        "attention": nn.MultiheadAttention(8, 2, batch_first=True),
        "encoder": nn.TransformerEncoderLayer(8, 2, 6, batch_first=True, norm_first=True),
        "decoder": nn.TransformerDecoderLayer(8, 2, 6, activation="gelu"),
        "bag": nn.EmbeddingBag(3, 4, padding_idx=1),
        "max_bag": nn.EmbeddingBag(3, 4, mode="max"),
    }


def static(example: str, *layers: nn.Module, per_channel: bool = False, fuse: bool = False) -> nn.Module:
    """Quantizes the layers to int8, calibrated on tensors like the input that `example` names."""
    module: Any = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub()).eval()
    module = quantization.fuse_modules(module, [["1", "2"]]) if fuse else module
    weight = quantization.default_per_channel_weight_observer if per_channel else quantization.default_weight_observer
    module.qconfig = quantization.QConfig(activation=quantization.MinMaxObserver, weight=weight)
    observed = quantization.prepare(module)
    for _ in range(4):
        observed(inputs()[example])
    return quantization.convert(observed)


def dynamic(layer: nn.Module, config: Any = quantization.default_dynamic_qconfig) -> nn.Module:
    return quantization.quantize_dynamic(nn.Sequential(layer), {type(layer): config})[0]


def static_layers() -> dict[str, nn.Module]:
    return {
        "conv1": static("seq", nn.Conv1d(5, 4, 3, stride=2, padding=1), nn.ReLU(), per_channel=True, fuse=True),
        "conv2": static("img", nn.ReLU6(), nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"), nn.MaxPool2d(2)),
        "up1": static("seq", nn.ConvTranspose1d(5, 2, 3, stride=2)),
        "up2": static("img", nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=1)),
        "linear": static("seq", nn.Linear(8, 6), nn.ReLU(), per_channel=True, fuse=True),
        "activations": static("img", nn.Hardswish(), nn.LeakyReLU(0.2), nn.ELU(), nn.Dropout(), nn.Hardsigmoid()),
        "norms": static("img", nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.LayerNorm(6), nn.Tanh()),
    }


def dynamic_layers() -> dict[str, nn.Module]:
    rows = quantization.float_qparams_weight_only_qconfig
    return {
        "linear": dynamic(nn.Linear(8, 6), quantization.per_channel_dynamic_qconfig),
        "lstm": dynamic(nn.LSTM(8, 4, 2, bidirectional=True)),
        "gru": dynamic(nn.GRU(8, 4, batch_first=True)),
        "lstm_cell": dynamic(nn.LSTMCell(4, 4)),
        "gru_cell": dynamic(nn.GRUCell(4, 4)),
        "embedding": dynamic(nn.Embedding(3, 8), rows),
        "bag": dynamic(nn.EmbeddingBag(3, 8, mode="sum"), rows),
    }


Q = "torch.quantize_per_tensor(img, 0.03, 120, torch.quint8)"
OTHER_Q = "torch.quantize_per_tensor(img.flip(1), 0.02, 135, torch.quint8)"

FAMILIES = [
    Family(
        "elementwise",
        """
        x + 2 * y, 1 - x, 3 / x, n / 2, n // 2, n % 3, x**2, 2**x, n * 0.5, torch.div(n, 2, rounding_mode="trunc")
        x.addcmul(y, y, value=2), x.addcdiv(y, y.exp()), x.lerp(y, 0.3), x.logaddexp(y), x.max(y), x.fmin(y.log())
        (x > 0) & (y < 0), (n >= 1) | ~(n != 0), n ^ 3, n << 1, x.log().isfinite(), x.isclose(y, 1.0, 0.1)
        torch.where(x > 0, n, 0.5), x.masked_fill(n > 0, -1.0), x.log().nan_to_num(2.0), n.clamp(-1.5, 2), x.clip(y)
        n.sin(), x.frac(), x.exp2(), x.erfc(), x.sinc(), x.rad2deg(), x.atan2(y), n.square(), x.angle()
        F.relu6(x * 6), F.selu(x), F.celu(x, 2.0), F.logsigmoid(x), F.softshrink(x), F.hardshrink(x), F.rrelu(x)
        F.gelu(x, approximate="tanh"), F.glu(x), F.softplus(x), F.mish(x), F.softsign(x), F.threshold(x, 0.1, 2.0)
        x.clone().mul_(y).clamp_min_(-1).sigmoid_().pow_(2), n.clone().floor_divide_(2), x.clone().zero_()
        torch.add(x, y, out=torch.empty(3, 4)), torch.mean(x, 1, out=torch.empty(3)), x.clone().copy_(ids)
        x.long(), n.type_as(x), x.to(torch.float16), x.to(n), torch.equal(x, x), torch.allclose(x, y)
        """,
    ),
    Family(
        "movement",
        """
        x.view(2, -1), x.T, seq.mT[0], vol.flatten(1, 3)[0, :2], x.unflatten(1, [2, -1]), vol.movedim(1, -1)[0, 0]
        v.expand_as(x), x[None, 1:, ::2].squeeze(), x.narrow(1, -3, 2), v.unfold(0, 2, 1), x.diagonal(1)
        x.split(3, 1)[1], x.split([1, 2])[1], x.chunk(2)[1], x.tensor_split(3, 1)[1], x.unbind(1)[2]
        x.clone().unsqueeze_(0).transpose_(1, 2), torch.cat([x, n], 1), torch.stack([v, v], 1), torch.vstack([x, v])
        torch.hstack([v, v]), torch.dstack([x, y]), torch.meshgrid([v, x[:, 0]], indexing="xy")[1]
        F.pad(x, [1, -1], value=2.0), F.pad(x[None], [2, 1], mode="reflect"), F.pad(x[None], [1, 2], mode="circular")
        v.repeat(2, 2), x.tile([2]), x.repeat_interleave(2, 0), v.repeat_interleave(ids, output_size=5)
        x.flip(1), x.roll(1, 1), x.rot90(), x.rot90(-1), x.triu(1), v.diag(-1), x.diag_embed(1, 0, 2)
        F.pixel_shuffle(img, 2)[..., 0], torch.channel_shuffle(img, 2)[..., 0], F.unfold(img, [2, 3], 1, 1, 3)
        F.fold(seq[:, :4, :6], [3, 4], [2, 2]), torch.broadcast_tensors(v, x)[0]
        x[ids], x[:, ids], x[ids, ids], x[x > 0], x.masked_select(y > 0), n.nonzero(), torch.where(n > 0)[1]
        x.index_add(1, ids, y, alpha=2), x.index_fill(1, ids, 2.0), x.index_copy(1, ids[:3], y[:, :3]), x.take(ids)
        x.gather(1, n.abs() % 4), x.take_along_dim(ids[None], 1), x.scatter(1, ids[None], 2.0), F.one_hot(ids, 3)
        x.clone().index_put_([ids], v, True), x.clone().scatter_add_(1, ids[None], y), torch.isin(n, ids)
        torch.tensor([[1.5, 2.0], [3.0, 4.0]]), torch.tensor([x.size(0), 2]), torch.full([2], 3), n.new_ones([2])
        torch.arange(1, 2, 0.3), torch.arange(x.size(1)), torch.linspace(-1, 2, 5), torch.eye(2, 3)
        torch.hann_window(6), torch.hamming_window(5, False), torch.zeros_like(x, dtype=torch.int32)
        """,
    ),
    Family(
        "reductions",
        """
        n.sum(), (x > 0).sum(1), x.prod(0), x.mean([0, 1], True), x.log().nanmean(1), n.count_nonzero(), x.trace()
        x.logsumexp(1), x.amax(0), x.max(), x.min(1)[0], x.max(0, True)[1], x.argmax(), (n > 0).all(1), n.any()
        x.var(), x.std(1), x.var(0, False), torch.std_mean(x, 1)[0], torch.var_mean(x)[1], x.var(1, correction=2)
        torch.norm(x), torch.norm(x, 1, 0), torch.linalg.norm(x, None, [1]), F.normalize(x), torch.cdist(x, y)
        F.cosine_similarity(x, y), F.pairwise_distance(x, y), F.mse_loss(x, y), torch._weight_norm(x, y[:, :1])
        n.cumsum(1), x.diff(), x.sort(0, True)[1], x.argsort(), x.topk(2)[0], x.kthvalue(2)[1], x.median(1)[0]
        torch.bucketize(x, v.sort()[0]), x.softmax(0), F.log_softmax(n, 1, dtype=torch.float32)
        x @ v, x.mm(y.t()), torch.addmm(v, x.t(), y, beta=2), torch.outer(v, v), torch.inner(x, y)
        torch.einsum("bij,bkj->bki", [seq, seq])[0], torch.einsum("...j,j", [x, v]), torch.einsum("ii", [x[:, :3]])
        torch.einsum("ij,ij,j->i", [x, y[:1], v]), torch.tensordot(x, y, [[0], [0]]), torch.cross(x, y, 0)
        torch.fft.rfft(x, 6).abs(), torch.fft.irfft(torch.fft.rfft(x, norm="ortho")), torch.fft.fft2(x).real
        torch.view_as_real(torch.stft(seq.flatten(), 8, 6, 6, torch.hann_window(6), return_complex=True))
        torch.istft(torch.stft(seq[0].flatten(), 8, return_complex=True), 8)
        """,
    ),
    Family(
        "vision",
        """
        self.conv1(seq), self.conv1(seq[0]), self.same(img), self.circular(img), self.conv3(vol)
        self.up1(seq), self.up2(img), self.bilinear(x, y)
        self.batch(seq), self.group(img), self.instance(img), self.prelu(img), F.local_response_norm(img, 2)
        F.max_pool1d(seq, 3, 2, 1), F.max_pool2d(img, 2, ceil_mode=True), F.max_pool3d(vol, 2)
        F.max_unpool2d(F.max_pool2d(img, 2), F.max_pool2d_with_indices(img, 2)[1], 2)
        F.avg_pool1d(seq, 3), F.avg_pool2d(img, 3, 2, 1, count_include_pad=False), F.lp_pool2d(img, 2.0, 2)
        F.adaptive_avg_pool1d(seq, 3), F.adaptive_avg_pool2d(img, [2, 4]), F.adaptive_max_pool1d(seq, 3)
        F.interpolate(img, scale_factor=0.7), F.interpolate(img, [3, 4], mode="bicubic", align_corners=True)
        F.interpolate(seq, 3, mode="linear"), F.interpolate(img, [2, 2], mode="area"), F.dropout2d(x, 0.5, False)
        F.grid_sample(img, F.affine_grid(x[None, :2, :3], [1, 4, 3, 2], False), align_corners=False)
        """,
        vision_layers,
        traced=True,
    ),
    Family(
        "sequences",
        """
        self.lstm(seq), self.projected(seq)[0]
        self.gru(seq), self.rnn(seq[0])
        self.lstm_cell(x), self.gru_cell(x, y[:, :3]), self.rnn_cell(x)
        self.attention(seq, seq, seq), self.attention(seq, seq, seq, seq[..., 0] > 1, False)[0]
        self.encoder(seq, torch.ones(5, 5).triu(1) > 0), self.encoder(seq, None, seq[..., 0] > 1)
        self.decoder(seq, seq[:1])
        self.bag(ids, ids[1:].sort()[0]), self.max_bag(ids.view(2, 2))
        """,
        sequence_layers,
        traced=True,
    ),
    Family(
        "static_int8",
        f"""
        self.conv1(seq), self.conv2(img), self.linear(seq)
        self.up1(seq), self.up2(img)
        self.activations(img), self.norms(img)
        {Q}.int_repr(), {Q}.permute(0, 2, 3, 1)[0, 1:].dequantize(), {Q}.sigmoid().dequantize()
        F.avg_pool2d({Q}, 2).dequantize(), {Q}.mean([2]).dequantize()
        F.interpolate({Q}, [3, 7], mode="bilinear").dequantize(), F.hardtanh({Q}, inplace=True).dequantize()
        torch.ops.quantized.add_relu({Q}, {OTHER_Q}, 0.03, 3).dequantize()
        torch.ops.quantized.mul({Q}, {OTHER_Q}, 0.04, 128).dequantize()
        torch.ops.quantized.cat([{Q}, {OTHER_Q}], 1, 0.025, 130).dequantize()
        torch.ops.quantized.add_scalar({Q}, 5.0).dequantize(), torch.ops.quantized.mul_scalar({Q}, -2.0).int_repr()
        torch.quantize_per_channel(x, v.abs() + 0.01, ids, 1, torch.qint8).dequantize()
        torch.fake_quantize_per_tensor_affine(x, 0.1, 3, 0, 15)
        """,
        static_layers,
        traced=True,
        min_sqnr_db=30,
    ),
    Family(
        "dynamic_int8",
        """
        self.linear(seq)
        self.lstm(seq), self.gru(seq)
        self.lstm_cell(x), self.gru_cell(x)
        self.embedding(ids.view(2, 2)), self.bag(ids, ids[1:].sort()[0])
        """,
        dynamic_layers,
        traced=True,
        min_sqnr_db=30,
    ),
    Family(
        "statistics",
        """
        torch.unique(n), torch.unique(n > 0), torch.unique(x.round(), return_inverse=True, return_counts=True)
        torch.unique(n % 2, return_inverse=True, return_counts=True, dim=1), torch.unique(img > 0, dim=-2)
        torch.unique(n[n > 0], return_counts=True), torch.unique(n[n > 9], return_inverse=True), torch._unique(v[0])
        torch.unique_consecutive(n // 4, return_inverse=True, return_counts=True)
        torch.unique_consecutive(seq[..., :1] > 0, return_inverse=True, return_counts=True, dim=1)
        torch.bincount(ids), torch.bincount(ids.byte(), v, 6), torch.bincount(ids, ids), torch.bincount(n[n > 9])
        torch.histc(img, 7), torch.histc(img.double(), 5, -1, 1.5), torch.histc(x.log(), 3, -2, 0), torch.histc(v[0])
        torch.histogram(x, 4), torch.histogram(x, v.sort()[0], weight=y.abs(), density=True)
        torch.mode(n // 3), torch.mode(img.round(), 2, True), torch.mode(n > 0, 0), torch.mode(v[0])
        torch.nanmedian(x.log(), 1), torch.nanmedian(img.sqrt(), 0, True)
        torch.nanmedian(x.log()), torch.median(v[:0])
        torch.quantile(img, 0.3), torch.quantile(img, v.sigmoid(), 2, True), torch.quantile(x, v.sigmoid(), None, True)
        torch.quantile(x, 0.4, 1, interpolation="lower"), torch.quantile(x, 0.4, 0, interpolation="higher")
        torch.quantile(x, 0.5, 1, interpolation="nearest"), torch.quantile(x, 0.4, -1, interpolation="midpoint")
        torch.quantile((x + 1).log(), 0.6, 1), torch.nanquantile(img.log(), v.sigmoid(), -1)
        x.index_reduce(1, ids, y, "mean"), x.index_reduce(1, ids, y, "prod", include_self=False)
        n.index_reduce(1, ids, n, "mean", include_self=False), y.clone().index_reduce_(0, ids[1:] // 2, x, "amax")
        torch.lgamma(img * 9), torch.lgamma(n), torch.lgamma(img), torch.lgamma(x.double())
        torch.mvlgamma(x.abs() + 2, 3)
        torch.logcumsumexp(img * 200, 2), torch.logcumsumexp(x.clamp(min=0).log(), 1), torch.logcumsumexp(v[0], 0)
        torch._embedding_bag(x, ids, ids[1:].sort()[0], False, 1, False, None, False, 2)[0]
        """,
    ),
    Family(
        "detection",
        """
        torch.ops.torchvision.nms(boxes, img.flatten()[:40], 0.3), torch.ops.torchvision.nms(boxes[:0], v[:0], 0.5)
        torch.ops.torchvision.nms(boxes.double(), boxes[:, 0].round().double(), 0.6)
        torch.ops.torchvision.roi_align(img, F.pad(boxes[:5] - 2, [1, 0]), 1.5, 2, 3, -1, True)
        torch.ops.torchvision.roi_align(img, F.pad(boxes[5:9], [1, 0]), 0.25, 3, 1, 2, False)
        torch.ops.torchvision.roi_align(img[0, :, None], F.pad(boxes[:2], [1, 0], value=2.0), 1.0, 2, 2, 0, True)
        """,
    ),
    Family(
        "storage",
        """
        x.as_strided([3, 3], [2, 1]), x.as_strided([2], [5], 3), x[1].as_strided([2, 3], [1, 2])
        x.t()[1:].as_strided([4], [3]), x.t()[1:].as_strided([4], [3], 0)
        x[1:].as_strided([2, 2], [1, 1])[1].as_strided([2], [2])
        img.contiguous(memory_format=torch.channels_last).as_strided([4, 3], [1, 7])
        torch.as_strided_copy(y, [2], [3], 1)
        (x + 1).as_strided([3], [5]).mul_(2).as_strided([12], [1], 0), y.clone().as_strided_([2, 2], [3, 1])
        torch.as_strided_scatter(x, v, [4], [3], 1), torch.as_strided_scatter(x.t(), v[:2], [2], [5])
        torch.ops.aten.view_copy(x, [2, 6]), torch.select_copy(x, 1, 2), torch.split_copy(x, 3, 1)
        """,
    ),
]
