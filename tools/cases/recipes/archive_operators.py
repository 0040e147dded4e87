"""Families of composite operators, which have no kernels of their own. f64 shows even small faults in them."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fft, linalg, special

from .recipe import Inputs, Recipe, ints, over, rand, twice

BATCH = torch.export.Dim("batch", min=2, max=6)
PRECISE = {"rtol": 1e-7, "atol": 1e-8}
OF_ANY_REAL = [
    "digamma",
    "entr",
    "erfcx",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "log_ndtr",
    "modified_bessel_k0",
    "scaled_modified_bessel_k1",
    "spherical_bessel_j0",
    "airy_ai",
]
POLYNOMIALS = ["chebyshev_polynomial_v", "shifted_chebyshev_polynomial_u", "hermite_polynomial_h"]
POLYNOMIALS += ["laguerre_polynomial_l", "legendre_polynomial_p"]


def doubles(*shape: int) -> Tensor:
    return rand(*shape, dtype=torch.float64)


def special_functions(m: Any, x: Tensor, p: Tensor, n: Tensor) -> list[Tensor]:
    return [
        *(getattr(special, name)(x) for name in OF_ANY_REAL),
        *(getattr(special, name)(x, n) for name in POLYNOMIALS),
        *(function(p * 4) for function in (special.bessel_j0, special.bessel_j1, special.bessel_y0, special.bessel_y1)),
        *(function(n.abs() * 1.5, x.abs()) for function in (special.gammainc, special.gammaincc)),
        special.ndtri(p),
        special.erfinv(2 * p - 1),
        special.polygamma(3, x),
        special.zeta(p * 4 + 1, x.abs()),
        special.xlog1py(n, x),
    ]


def special_inputs() -> Inputs:
    x = torch.cat([doubles(9) * 4, torch.tensor([0, 1e-9, -2, 30, -11.5], dtype=torch.float64)])
    p = torch.cat([torch.rand(9), torch.tensor([0, 1, 0.5, 1e-12, 1e-3])]).double()
    return x, p, ints(-1, 8, 14)


def factorizations(m: Any, a: Tensor, b: Tensor) -> list[Tensor]:
    positive, symmetric = a @ a.mT, a + a.mT
    lu, pivots = linalg.lu_factor(a)
    ld, ld_pivots = linalg.ldl_factor(symmetric)
    return [
        *(lu, pivots, linalg.lu_solve(lu, pivots, b, adjoint=True), *linalg.lu(b)),
        *(ld, ld_pivots, linalg.ldl_solve(ld, ld_pivots, b)),
        *(linalg.solve(a, b), linalg.solve_triangular(a, b, upper=True), linalg.det(a), *linalg.slogdet(a)),
        *(linalg.cholesky(positive), *linalg.qr(b), *linalg.qr(b, mode="complete")),
        *(linalg.matrix_exp(a * 3), linalg.matrix_power(a, -3)),
    ]


def spectra(m: Any, a: Tensor, b: Tensor) -> list[Tensor]:
    return [
        *(linalg.svdvals(b), linalg.svdvals(b.mT), linalg.eigvalsh(a, "U")),
        *(linalg.pinv(b), linalg.pinv(b @ b.mT, rtol=1e-9), linalg.matrix_rank(b @ b.mT, rtol=1e-9)),
        *(linalg.matrix_norm(b, order) for order in ("nuc", 2, -1)),
        *(linalg.cond(a), linalg.cond(a, 1)),
    ]


def vectors(m: Any, a: Tensor, b: Tensor) -> list[Tensor]:
    """The signs are compared too, for each way in which the shape or the triangle decides them."""
    return [
        *(*linalg.svd(a), *linalg.svd(b), *linalg.svd(b.mT, full_matrices=False), *torch.svd(a[..., :4])),
        *(*linalg.svd(b[..., :1]), *linalg.eigh(a), *linalg.eigh(a, "U")),
    ]


def degenerate(m: Any, points: Tensor, scale: Tensor) -> list[Tensor]:
    """What does not depend on signs, for points in a plane, which repeat a singular value of 0 once they are padded."""
    flat = F.pad(torch.cat([points, points[:, :1] - points[:, 1:]], 1), (0, 1)) * scale
    u, s, vh = linalg.svd(flat, full_matrices=False)
    values, axes = linalg.eigh(flat.mT @ (flat / scale))
    return [s / scale, u * (s / scale) @ vh, u.mT @ u, vh @ vh.mT, values / scale, axes * (values / scale) @ axes.mT]


def losses(m: Any, x: Tensor, y: Tensor, labels: Tensor) -> list[Tensor]:
    weight = y[0].abs()
    return [
        F.cross_entropy(x, labels, weight, ignore_index=1, label_smoothing=0.1),
        F.cross_entropy(x, y.softmax(1), reduction="none"),
        F.nll_loss(x, labels, reduction="sum"),
        F.binary_cross_entropy_with_logits(x, y.sigmoid(), pos_weight=weight),
        F.binary_cross_entropy(x.sigmoid(), y.sigmoid()),
        F.kl_div(x, y.softmax(1), reduction="sum"),
        *(F.huber_loss(x, y, delta=0.5), F.smooth_l1_loss(x, y), F.soft_margin_loss(x, y.sign())),
        *(F.multi_margin_loss(x, labels, p=2), F.triplet_margin_loss(x, y, x.flip(0), swap=True)),
        F.multilabel_margin_loss(x[0], labels[:4]),
        F.cosine_embedding_loss(x, y, labels % 2 * 2 - 1),
    ]


def miscellany(m: Any, x: Tensor, y: Tensor, n: Tensor) -> list[Tensor]:
    return [
        *(torch.trapezoid(x, y), torch.cumulative_trapezoid(x, dx=2), *torch.gradient(x, edge_order=2), x.diff(2)),
        *(torch.nextafter(x, y) - x > 0, *torch.frexp(x), torch.ldexp(x, n), torch.gcd(n * 6, n + 4)),
        *(torch.kron(x[:2], y[0]), torch.block_diag(x, y[0]), torch.combinations(x[0], 3)),
        *(fft.fftshift(x), fft.irfftn(fft.rfftn(x), (4, 6)), fft.hfft(fft.ihfft(x, norm="ortho"))),
        *(torch.diagonal_scatter(x, y[0, :4], 1), torch.nonzero_static(x > 1, size=5)),
        torch.kaiser_window(5, dtype=x.dtype) * torch.blackman_window(5, dtype=x.dtype) * x,
    ]


def extremes(m: Any, x: Tensor, counts: Tensor) -> list[Tensor]:
    small, scaled = counts.to(torch.uint8), torch.stack([x[:2].diag() / 8, torch.eye(2) * -1e18])
    return [
        *(x.erfc(), x.double().erfc(), torch.lerp(x * 1e9, x, 1.0), torch.lerp(x * 1e9, x, counts * 0 + 1.0)),
        *(torch.angle(x / 0), torch.isclose(small, small.flip(0), atol=2), torch.einsum("i->", small * 80)),
        *(linalg.matrix_exp(scaled), x[x > 99].median(), torch.histc(x[x > 99], 3)),
    ]


def extreme_inputs() -> Inputs:
    return torch.tensor([-3, 0.3, 3.5, 5]) + rand(4) / 10, ints(0, 4, 4)


def varying_batch(m: Any, a: Tensor, counts: Tensor) -> list[Tensor]:
    repeated = a.repeat_interleave(counts, 0)
    torch._check(repeated.shape[0] <= 30)
    frames = torch.complex(a, a).flatten(0, 1).T
    return [
        *(linalg.inv(a), linalg.solve(a, a.mT), linalg.solve(a, a[:, 0]), linalg.svdvals(a), linalg.pinv(a)),
        *(linalg.eigvalsh(a), a.sum_to_size(1, 4, 1), repeated, a.repeat_interleave(torch.tensor([1, 3, 0, 2]), 1)),
        *(fft.irfft(frames), torch.istft(frames, 6, window=torch.ones(6, dtype=a.dtype))),
        F.adaptive_avg_pool2d(a.transpose(0, 1), (None, 1)),
    ]


def matrices() -> Inputs:
    return doubles(3, 5, 5), doubles(3, 5, 3)


RECIPES = [
    Recipe(
        "special",
        "torch.special, with its poles and ends.",
        special_functions,
        twice(special_inputs),
        tolerance=PRECISE,
    ),
    Recipe("factorizations", "LU, LDL, Cholesky and QR.", factorizations, twice(matrices), tolerance=PRECISE),
    Recipe("spectra", "What follows from singular values.", spectra, twice(matrices), tolerance=PRECISE),
    Recipe("vectors", "Singular vectors and eigenvectors.", vectors, twice(matrices), tolerance=PRECISE),
    Recipe(
        "degenerate",
        "Decompositions of matrices of low rank, with a dynamic number of rows and at extreme scales.",
        degenerate,
        over(
            lambda n, scale: (doubles(n, 2), torch.tensor(scale, dtype=torch.float64)), (9, 1), (5, 1e200), (40, 1e-200)
        ),
        dynamic=({0: torch.export.Dim("points", min=5, max=64)}, None),
        tolerance=PRECISE,
    ),
    Recipe(
        "losses",
        "Loss functions.",
        losses,
        twice(lambda: (doubles(6, 4), doubles(6, 4), ints(0, 4, 6))),
        tolerance=PRECISE,
    ),
    Recipe(
        "recurrent",
        "An LSTM on a sequence that is unrolled, and on one that is a loop.",
        lambda m, short, long: (m.lstm(short), m.lstm(long)),
        twice(lambda: (rand(3, 2, 4), rand(40, 2, 4))),
        lambda: {"lstm": torch.nn.LSTM(4, 3, bidirectional=True)},
    ),
    Recipe(
        "extremes",
        "Arguments for which the plain formula loses digits, wraps around or has no element.",
        extremes,
        twice(extreme_inputs),
        tolerance={"rtol": 1e-5, "atol": 0},
    ),
    Recipe(
        "varying_batch",
        "Operators whose decompositions ask for sizes, when one of those is dynamic.",
        varying_batch,
        lambda: [(doubles(n, 4, 4), ints(1, 5, n)) for n in (5, 3)],
        dynamic=({0: BATCH}, {0: BATCH}),
        tolerance=PRECISE,
    ),
    Recipe(
        "miscellany",
        "Calculus, bits, transforms and windows.",
        miscellany,
        twice(lambda: (doubles(4, 5), doubles(4, 5), ints(-5, 9, 4, 5))),
        tolerance=PRECISE,
    ),
]
