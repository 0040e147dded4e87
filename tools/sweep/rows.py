"""The rows of the sweep. Each line crosses its expressions, separated by semicolons, with its sets of operands."""

from __future__ import annotations

from tools.sweep.row import Row


def cross(family: str, expressions: str, *operands: str) -> list[Row]:
    return [Row(family, text.strip(), each) for text in expressions.split(";") for each in operands]


def layers(family: str, makers: str, *operands: str, quantization: str = "") -> list[Row]:
    return [Row(family, "m(x)", each, text.strip(), quantization) for text in makers.split(";") for each in operands]


SMALL, LARGE = "f32[16,128]", "f32[512,768]"
FIRST, LAST = "f32[1,64,56,56]", "f32[1,64,56,56]cl"
RGB_FIRST, RGB_LAST = "f32[1,3,256,256]", "f32[1,3,256,256]cl"
VOLUME, SIGNAL = "f32[1,16,16,32,32]", "f32[1,64,4000]"
HALVES = ("f16[512,768]", "bf16[512,768]")
SDPA = "F.scaled_dot_product_attention"

# fmt: off
ROWS = [
    *cross("elementwise", "x.relu(); x.sigmoid(); F.gelu(x)", SMALL, LARGE, HALVES[0]),
    *cross("elementwise", "x.exp(); x.abs().log(); x.tanh(); x.erf(); x.sin(); x.atan(); x.expm1(); x.floor();"
           "x.sign();"
           "F.mish(x); F.softplus(x); F.elu(x); x.abs() ** 1.7; x ** 3; x % 0.3; x.isnan(); x > 0", LARGE),
    *cross("elementwise", "x + y; x * y + x; x < y; torch.where(x > 0, x, y)", f"{SMALL} {SMALL}", f"{LARGE} {LARGE}",
           "bf16[512,768] bf16[768]", "i64[512,768] i64[512,768]"),
    *cross("elementwise", "torch.atan2(x, y); x.abs() ** y; torch.lerp(x, y, 0.3)", f"{LARGE} {LARGE}"),
    *cross("elementwise", "x * y", f"{FIRST} f32[64,1,1]", f"{RGB_LAST} f32[3,1,1]", f"{FIRST} {LAST}"),
    *cross("elementwise", "x & y; ~x", "bool[512,768] bool[512,768]", "i32[512,768] i32[512,768]"),
    *cross("elementwise", "x // 7; x.clamp(3, 50); x.float()", "i32[512,768]", "u8[512,768]"),
    *cross("elementwise", "x.masked_fill(y, 0)", f"{LARGE} bool[768]"),
    *cross("elementwise", "x.half(); x.bfloat16(); x.long(); x.abs().byte(); x.bool()", LARGE),

    *layers("conv", "nn.Conv2d(64, 64, 3, padding=1); nn.Conv2d(64, 128, 1);"
            "nn.Conv2d(64, 64, 3, padding=1, groups=64)",
            FIRST, LAST, "f32[1,64,7,7]"),
    *layers("conv", "nn.Conv2d(64, 1, 3); nn.Conv2d(64, 3, 7); nn.Conv2d(64, 64, 3, groups=16);"
            "nn.Conv2d(64, 64, 3, groups=32);"
            "nn.Conv2d(64, 64, 7, groups=64); nn.Conv2d(64, 64, 3, dilation=4); nn.ConvTranspose2d(64, 32, 4, 2, 1);"
            "nn.ConvTranspose2d(64, 64, 4, 2, 1, groups=64)", LAST),
    *layers("conv", "nn.Conv2d(3, 32, 3, 2); nn.Conv2d(3, 3, 5, groups=3); nn.Conv2d(3, 192, 16, 16)", RGB_FIRST),
    *layers("conv", "nn.Conv1d(64, 64, 7); nn.Conv1d(64, 64, 31, groups=64); nn.ConvTranspose1d(64, 32, 16, 8)",
            SIGNAL),
    *layers("conv", "nn.Conv3d(16, 16, 3); nn.Conv3d(16, 16, 3, groups=16)", VOLUME),

    *layers("matmul", "nn.Linear(768, 768)", "f32[1,768]", "f32[128,768]", "f16[1,768]", "bf16[1,768]",
            "bf16[128,768]"),
    *layers("matmul", "nn.Linear(768, 2)", LARGE),
    *cross("matmul", "x @ y", "f32[16,16] f32[16,16]", "f32[256,256] f32[256,256]", "f32[12,128,64] f32[12,64,128]",
           "f32[4096,3,3] f32[4096,3,3]", "f32[768,768] f32[768]", "f32[768] f32[768,768]", "f32[65536,3] f32[3,3]",
           "i32[64,64] i32[64,64]"),
    *cross("matmul", "x @ y.T; x.T @ y", "f32[256,256] f32[256,256]"),
    *cross("matmul", "torch.cdist(x, y); torch.cdist(x, y, 1)", "f32[256,64] f32[256,64]"),

    *[row for kind in ("static", "dynamic", "4-bit")
      for row in layers("quantized", "nn.Linear(768, 768)", "f32[1,768]", "f32[128,768]", quantization=kind)],
    *layers("quantized", "nn.Conv2d(64, 64, 3); nn.Conv2d(64, 64, 3, groups=64); nn.Conv2d(64, 64, 3, groups=4);"
            "nn.ConvTranspose2d(64, 32, 2, 2)", FIRST, quantization="static"),

    *cross("attention", f"{SDPA}(x, y, y); {SDPA}(x, y, y, is_causal=True)", "f32[1,4,16,32] f32[1,4,16,32]",
           "f32[1,4,512,64] f32[1,4,512,64]", "bf16[1,4,512,64] bf16[1,4,512,64]"),
    *cross("attention", f"{SDPA}(x, y, y)", "f32[1,8,1,64] f32[1,8,1024,64]", "f16[1,8,1,64] f16[1,8,1024,64]",
           "f32[64,3,49,32] f32[64,3,49,32]"),
    *cross("attention", f"{SDPA}(x, x, x, y)", "f32[1,4,256,64] bool[256,256]", "f32[1,4,256,64] f32[1,4,256,256]"),

    *cross("fft", "torch.view_as_real(torch.fft.rfft(x))", "f32[1,512]", "f32[1,960]", "f32[500,400]", "f32[500,512]",
           "f32[100,441]", "f32[100,509]", "f32[1,65536]"),
    *cross("fft", "torch.fft.irfft(torch.view_as_complex(x))", "f32[1,481,2]", "f32[500,257,2]"),
    *cross("fft", "torch.view_as_real(torch.fft.rfft2(x))", "f32[16,64,64]"),
    *cross("fft", "torch.view_as_real(torch.fft.rfft(x, dim=0))", LARGE),

    *cross("grid_sample", "F.grid_sample(x, y, align_corners=False)", f"{RGB_FIRST} f32[1,256,256,2]<1",
           f"{RGB_LAST} f32[1,256,256,2]<1", f"{FIRST} f32[1,56,56,2]<1", f"{LAST} f32[1,56,56,2]<1",
           "f32[1,1,16,16] f32[1,16,16,2]<1"),
    *cross("grid_sample", "F.grid_sample(x, y, 'nearest', 'border', True);"
           "F.grid_sample(x, y, 'bicubic', 'reflection', False)",
           f"{RGB_FIRST} f32[1,128,128,2]<1"),

    *cross("reduce", "x.sum(-1); x.sum(0); x.amax(-1); x.var(-1)", SMALL, LARGE, HALVES[1]),
    *cross("reduce", "x.sum(); x.amin(0); x.var(0); x.prod(-1); x.prod(0); x.norm(dim=-1); x.logsumexp(-1)", LARGE),
    *cross("reduce", "x.sum(-1); x.amax(-1); x.sum(0)", "f32[100000,2]", "f32[20000,17]"),
    *cross("reduce", "x.mean((2, 3)); x.mean(1)", FIRST, LAST, RGB_LAST),
    *cross("reduce", "x.sum(-1); x.sum(0); x.amax(-1)", "i64[512,768]", "i32[512,768]", "u8[512,768]"),
    *cross("reduce", "x.any(-1); x.all(0); x.sum()", "bool[512,768]"),

    *cross("extremum", "x.max(-1); x.min(0); x.argmax()", SMALL, LARGE),
    *cross("extremum", "x.argmax(-1)", "f32[8400,80]", "f32[50000,4]", "bf16[1,150000]", "i64[512,768]"),
    *cross("extremum", "x.argmax(1)", "f32[1,21,128,128]", "f32[1,21,128,128]cl"),

    *cross("sort", "x.sort(stable=True)", SMALL, "f32[1,50000]", "f32[128,768]", "f32[8000,8]", "i64[1,50000]<1000000"),
    *cross("sort", "x.sort(dim=0, descending=True, stable=True)", "f32[512,128]"),
    *cross("sort", "x.topk(5)", SMALL, "f32[1,150000]", LARGE, "f32[4000,16]"),
    *cross("sort", "x.topk(300)[0]", "f32[1,24000]", "bf16[1,150000]"),

    *cross("statistics", "x.median(-1); x.kthvalue(100); x.median(); x.nanmedian(-1); x.quantile(0.3, -1); x.histc(64);"
           "x.histc(64, -2, 2)", "f32[128,768]"),
    *cross("statistics", "x.mode()[0]; x.unique(); x.unique(return_inverse=True, return_counts=True); x.bincount()",
           "i64[50000]<30"),
    *cross("statistics", "x.unique_consecutive(); x.unique_consecutive(return_counts=True)", "i64[1000]<30",
           "i64[50000]<30"),
    *cross("statistics", "x.unique(dim=0)", "i64[2000,4]<5"),
    *cross("statistics", "x.lgamma(); (x.abs() * 20).lgamma(); x.logcumsumexp(-1); x.logcumsumexp(0);"
           "torch.fmax(x, x[0]); x.view(torch.uint8).clone()", "f32[128,768]"),
    *cross("statistics", "x.index_reduce(0, y, x, 'amax'); x.index_reduce(0, y, x, 'mean', include_self=False)",
           f"{LARGE} i64[512]<512"),
    *cross("statistics", "x.scatter(1, y, x, reduce='multiply'); x.scatter_reduce(1, y, x, 'amax')",
           f"{LARGE} i64[512,768]<512"),
    *cross("statistics", "F.embedding_bag(y, x, mode='sum'); F.embedding_bag(y, x); F.embedding_bag(y, x, mode='max')",
           "f32[4000,64] i64[64,20]<4000"),

    *cross("detection", "ops.nms(torch.cat([x, x + y.abs()], 1), z, 0.5)", "f32[100,2]<2 f32[100,2] f32[100]",
           "f32[3000,2]<9 f32[3000,2] f32[3000]"),
    *cross("detection", "ops.roi_align(x, F.pad(torch.cat([y, y + z], 1), (1, 0)).float(), 7, 1.0, 2);"
           "ops.roi_align(x, F.pad(torch.cat([y, y + z], 1), (1, 0)).float(), 14, 1.0, -1, True)",
           f"{FIRST} i64[50,2]<30 i64[50,2]<26", "f32[1,3,56,56] i64[50,2]<30 i64[50,2]<26"),

    *cross("scan", "x.cumsum(-1); x.cumsum(0)", SMALL, LARGE, "i64[512,768]"),
    *cross("scan", "x.cumsum(-1)", "f32[1,150000]", "bool[512,768]"),

    *cross("softmax", "x.softmax(-1); x.softmax(0); x.log_softmax(-1)", SMALL, LARGE, HALVES[1]),
    *cross("softmax", "x.softmax(-1)", "f32[50000,2]", "f32[20000,12]", "f32[1,150000]"),
    *cross("softmax", "x.softmax(1); x.log_softmax(1)", "f32[1,21,128,128]", "f32[1,21,128,128]cl"),

    *layers("norm", "nn.LayerNorm(768); nn.RMSNorm(768)", "f32[1,768]", LARGE, HALVES[1]),
    *layers("norm", "nn.LayerNorm(16)", "f32[20000,16]"),
    *layers("norm", "nn.GroupNorm(32, 64); nn.GroupNorm(1, 64); nn.InstanceNorm2d(64, affine=True); nn.BatchNorm2d(64)",
            FIRST, LAST),
    *cross("norm", "F.normalize(x, dim=1); F.layer_norm(x.permute(0, 2, 3, 1), [64]).permute(0, 3, 1, 2)", FIRST, LAST),

    *cross("pool", "F.max_pool2d(x, 2); F.max_pool2d(x, 3, 2, 1); F.avg_pool2d(x, 3, 1, 1)",
           FIRST, LAST, RGB_FIRST, RGB_LAST),
    *cross("pool", "F.max_pool2d(x, 2, return_indices=True); F.adaptive_avg_pool2d(x, 5); F.max_pool2d(x, 9, 1, 4)",
           FIRST, LAST),
    *cross("pool", "F.max_pool2d(x, 2)", "f32[1,8,16,16]", "f16[1,64,56,56]cl", "u8[1,64,56,56]"),
    *cross("pool", "F.max_pool3d(x, 2); F.avg_pool3d(x, 2)", VOLUME),
    *cross("pool", "F.max_pool1d(x, 4); F.avg_pool1d(x, 4)", SIGNAL),

    *cross("resize", "F.interpolate(x, scale_factor=2.0); F.interpolate(x, scale_factor=2.0, mode='bilinear')",
           FIRST, LAST, RGB_FIRST, RGB_LAST, "f32[1,1,16,16]"),
    *cross("resize", "F.interpolate(x, (100, 100), mode='bilinear'); F.interpolate(x, (300, 300), mode='bicubic');"
           "F.interpolate(x, (100, 100), mode='bilinear', antialias=True)", RGB_FIRST, RGB_LAST),
    *cross("resize", "F.interpolate(x, scale_factor=2.0); F.interpolate(x, scale_factor=2.0, mode='linear')", SIGNAL),
    *cross("resize", "F.interpolate(x, scale_factor=2.0)", "u8[1,3,256,256]", "f16[1,64,56,56]cl"),

    *cross("pad", "F.pad(x, (2, 2, 2, 2)); F.pad(x, (2, 2, 2, 2), 'reflect'); F.pad(x, (2, 2, 2, 2), 'replicate');"
           "F.pad(x, (2, 2, 2, 2), 'circular')", FIRST, LAST),
    *cross("pad", "F.pad(x, (2, 2, 2, 2), 'reflect')", RGB_LAST, "f32[1,8,16,16]"),
    *cross("pad", "F.pad(x, (200, 200), 'reflect')", "f32[1,160000]"),

    *cross("gather", "x.gather(1, y); x.gather(0, y)", f"{SMALL} i64[16,128]<16", f"{LARGE} i64[512,768]<512"),
    *cross("gather", "x.gather(1, y[:, :, None].expand(-1, -1, 256))", "f32[1,2100,256] i64[1,300]<2100"),
    *cross("gather", "x.index_select(0, y); x.index_select(1, y)", f"{LARGE} i64[400]<512", "u8[512,768] i64[400]<512"),
    *cross("gather", "F.embedding(y, x)", "f32[4000,384] i64[1,128]<4000", "f32[4000,384] i64[1,1]<4000",
           "f32[256,4] i64[50000]<256"),
    *cross("gather", "x[y, z]", f"{LARGE} i64[50000]<512 i64[50000]<768"),
    *cross("gather", "x[:, :, y[:, None], y]", f"{FIRST} i64[64]<56", f"{LAST} i64[64]<56"),

    *cross("scatter", "x.scatter_add(1, y, x); x.scatter_add(0, y, x); x.scatter(1, y, 1.0)",
           f"{LARGE} i64[512,768]<512"),
    *cross("scatter", "x.index_add(0, y, x); x.index_put((y,), x, accumulate=True)", f"{SMALL} i64[16]<16",
           f"{LARGE} i64[512]<512"),
    *cross("scatter", "x.index_put((y, y), z, accumulate=True)", f"{LARGE} i64[50000]<512 f32[50000]"),
    *cross("scatter", "x.slice_scatter(x[:, :384], 1, step=2); F.one_hot(y, 100)", f"{LARGE} i64[4000]"),

    *cross("copy", "x.T.contiguous()", SMALL, LARGE, HALVES[0], "u8[512,768]", "i64[512,768]"),
    *cross("copy", "x.permute(0, 2, 3, 1).contiguous()", FIRST, RGB_FIRST),
    *cross("copy", "x.permute(0, 3, 1, 2).contiguous()", "f32[1,256,256,3]", "u8[1,480,640,3]"),
    *cross("copy", "x.transpose(1, 2).contiguous()", "f32[1,512,12,64]"),
    *cross("copy", "F.pixel_shuffle(x, 2); F.pixel_shuffle(x, 4); F.pixel_unshuffle(x, 2); torch.cat([x, x], 1)",
           FIRST, LAST),
    *cross("copy", "x.flip(-1); x.flip(0); x.roll(5, 1); x.repeat(2, 2); x.repeat_interleave(2, 1);"
           "x[:, ::2].contiguous();"
           "torch.stack([x, x], -1); x.tril(); x.unfold(1, 16, 8).contiguous()", LARGE),
    *cross("copy", "x.flip(1); x.flip(3)", RGB_LAST),
    *cross("copy", "F.unfold(x, 3)", "f32[1,16,56,56]"),
]
# fmt: on
