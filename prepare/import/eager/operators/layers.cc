// Convolutions, pools, norms, resampling and dropout.
#include "prepare/import/operators/layers.h"

#include "prepare/import/eager/operators/composite_call.h"

namespace preheat::eager {
namespace {

// Returns the "same" padding for the arguments (weight, dilation), in the order that constant_pad_nd takes. An odd
// total puts the extra element at the end.
Datum LowerSamePadding(CompositeCall& call) {
  Builder& b = call.b;
  Value* weight = TensorOfRank(call, 0, 3, kMaxRank);
  if (!b.ok()) return call.Fail({});
  const Dims dilation = SpatialDims(call, 1, weight->type.rank - 2);
  Dims amounts;
  for (int axis = weight->type.rank - 1; axis >= 2; --axis) {
    const Dim gaps = Compute(b, BinaryOp::kSubtract, SizeOf(b, weight, axis), 1);
    const Dim total = Compute(b, BinaryOp::kMultiply, gaps, dilation[axis - 2]);
    amounts.push_back(Compute(b, BinaryOp::kFloorDivide, total, 2));
    amounts.push_back(Compute(b, BinaryOp::kSubtract, total, amounts.back()));
  }
  return call.Integers(amounts);
}

constexpr Definition kDefinitions[] = {
    {"own::convolve(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)",
     Shared{"convolution.out"}},
    {"convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)",
     "batched = rank(input) == rank(weight);"
     "y = convolve(batched ? input : unsqueeze(input, 0), weight, bias, stride, padding, dilation, transposed,"
     "  output_padding, groups);"
     "batched ? y : select(y, 0, 0)"},
    {"_convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups, benchmark, "
     "deterministic, cudnn_enabled, allow_tf32)",
     Shared{"convolution.out"}},
    {"_convolution.deprecated(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups, "
     "benchmark, deterministic, cudnn_enabled)",
     Shared{"convolution.out"}},
    {"conv1d conv2d conv3d(input, weight, bias=None, stride=[1], padding=[0], dilation=[1], groups=1)",
     "convolution(input, weight, bias, stride, padding, dilation, False, [0], groups)"},
    {"own::same_padding(weight, dilation)", LowerSamePadding},
    {"conv1d.padding conv2d.padding conv3d.padding _convolution_mode(input, weight, bias=None, stride=[1], "
     "padding='valid', dilation=[1], groups=1)",
     "x = padding == 'same' ? constant_pad_nd(input, same_padding(weight, dilation)) :"
     "  padding == 'valid' ? input : refuse('there is no such padding');"
     "conv2d(x, weight, bias, stride, [0], dilation, groups)"},
    {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input(input, weight, bias=None, stride=[1], "
     "padding=[0], output_padding=[0], groups=1, dilation=[1])",
     "convolution(input, weight, bias, stride, padding, dilation, True, output_padding, groups)"},

    {"max_pool2d max_pool3d(self, kernel_size, stride=[], padding=[0], dilation=[1], ceil_mode=False)",
     Shared{"*_with_indices.out", DTypeRule::kSameAndIndex}},
    {"max_pool2d_with_indices max_pool3d_with_indices(self, kernel_size, stride=[], padding=[0], dilation=[1], "
     "ceil_mode=False) -> 2",
     Shared{"*.out", DTypeRule::kSameAndIndex}},
    {"own::without_height(both)", "[select(both[0], -2, 0), select(both[1], -2, 0)]"},
    {"max_pool1d_with_indices(self, kernel_size, stride=[], padding=[0], dilation=[1], ceil_mode=False) -> 2",
     "without_height(max_pool2d_with_indices(unsqueeze(self, -2), [1] + kernel_size, stride ? [1] + stride : [],"
     "  [0] + padding, [1] + dilation, ceil_mode))"},
    {"max_pool1d(self, kernel_size, stride=[], padding=[0], dilation=[1], ceil_mode=False)",
     "max_pool1d_with_indices(self, kernel_size, stride, padding, dilation, ceil_mode)[0]"},
    {"max_unpool2d max_unpool3d(self, indices, output_size, stride=None, padding=None)",
     "first = 0 - len(output_size); x = flatten(self, first); area = 1; area = loop(n, output_size, area, area * n);"
     "blank = new_zeros(x, part(size(x), 0, rank(x) - 1) + [area]);"
     "unflatten(scatter(blank, -1, flatten(indices, first), x), -1, output_size)"},
    // The windows of each plane start at positions that its samples choose. `at` has the flat positions of each window.
    {"fractional_max_pool2d fractional_max_pool3d(self, kernel_size, output_size, random_samples) -> 2",
     "n = len(output_size); planes = part(size(self), 0, rank(self) - n);"
     "u = len(planes) == 1 ? select(random_samples, 0, 0) : narrow(random_samples, 0, 0, planes[0]);"
     "at = zeros(planes + [1, 1], int64);"
     "at = loop(d, upto(n), at, ("
     "  k = kernel_size[len(kernel_size) == 1 ? 0 : d]; count = output_size[d]; room = size(self, d - n) - k;"
     "  i = arange(count);"
     "  sample = narrow(u, -1, n == 2 ? 1 - d : d, 1);"
     "  alpha = scalar_tensor(room, dtype(u)) / (count > 1 ? count - 1 : 1);"
     "  starts = masked_fill(to((i + sample) * alpha, int64) - to(sample * alpha, int64), i == count - 1, room);"
     "  along = reshape(unsqueeze(starts, -1) + arange(k), planes + [1, count, 1, k]);"
     "  flatten(flatten(unsqueeze(unsqueeze(at, -1), -3) * size(self, d - n) + along, -2), -3, -2)));"
     "top = max.dim(reshape(gather(flatten(self, 0 - n), -1, flatten(at, -2)), size(at)), -1, True);"
     "[reshape(top[0], planes + output_size), reshape(gather(at, -1, top[1]), planes + output_size)]"},
    {"avg_pool1d(self, kernel_size, stride=[], padding=[0], ceil_mode=False, count_include_pad=True)", Shared{"*.out"}},
    {"avg_pool2d avg_pool3d(self, kernel_size, stride=[], padding=[0], ceil_mode=False, count_include_pad=True, "
     "divisor_override=None)",
     Shared{"*.out"}},
    {"adaptive_avg_pool1d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d(self, output_size)",
     Shared{"*.out"}},
    // Like PyTorch, this uses a plain mean where the output size makes that equivalent.
    {"adaptive_avg_pool2d(self, output_size)",
     "same_size(output_size[0] * output_size[-1], 1) ? mean.dim(self, [-1, -2], True) :"
     "_adaptive_avg_pool2d(self, output_size)"},
    {"adaptive_max_pool2d adaptive_max_pool3d(self, output_size) -> 2", Shared{"*.out", DTypeRule::kSameAndIndex}},
    {"adaptive_max_pool1d(self, output_size) -> 2",
     "without_height(adaptive_max_pool2d(unsqueeze(self, -2), [1] + output_size))"},

    {"softmax.int log_softmax.int(self, dim, dtype=None)", Shared{"*.int_out"}},
    {"special_softmax(self, dim, dtype=None)", "softmax(self, dim, dtype)"},
    {"special_log_softmax(self, dim, dtype=None)", "log_softmax(self, dim, dtype)"},
    {"_safe_softmax(self, dim, dtype=None)", Shared{"*.out"}},
    {"_softmax _log_softmax(self, dim, half_to_float)", Shared{"*.out"}},
    {"own::batch_statistics(input, weight, bias, mean, variance, training, momentum, eps) -> 3",
     Shared{"native_batch_norm.out"}},
    // A norm that trains does not read its running statistics. It updates them by these helpers: see ConditionalWrite.
    {"own::blended(running, statistic, momentum)",
     "to(running * (1 - momentum) + statistic * momentum, dtype(running))"},
    {"own::next_batch_mean(x, weight, bias, running, running_var, training, momentum, eps, cudnn_enabled)",
     "blended(running, mean.dim(flatten(transpose(x, 0, 1), 1), [1]), momentum)"},
    {"own::next_batch_variance(x, weight, bias, running_mean, running, training, momentum, eps, cudnn_enabled)",
     "blended(running, var.dim(flatten(transpose(x, 0, 1), 1), [1]), momentum)"},
    {"own::next_instance_variance(x, weight, bias, running_mean, running, training, momentum, eps, cudnn_enabled)",
     "blended(running, mean.dim(var.dim(flatten(x, 2), [2]), [0]), momentum)"},
    {"batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, cudnn_enabled)",
     "batch_statistics(input, weight, bias, training ? None : running_mean, training ? None : running_var, training,"
     "  momentum, eps)[0]"},
    {"_native_batch_norm_legit_no_training(input, weight, bias, running_mean, running_var, momentum, eps) -> 3",
     "[batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps, False),"
     "  new_zeros(running_mean, [0]), new_zeros(running_var, [0])]"},
    {"_native_batch_norm_legit_functional(input, weight, bias, running_mean, running_var, training, momentum, eps) -> "
     "5",
     "[batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, False), None, None,"
     " training ? next_batch_mean(input, None, None, running_mean, None, True, momentum, eps, False) : running_mean,"
     " training ? next_batch_variance(input, None, None, None, running_var, True, momentum, eps, False) :"
     " running_var]"},
    {"instance_norm(input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, cudnn_enabled)",
     "use_input_stats ? group_norm(input, size(input, 1), weight, bias, eps) :"
     "batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps, False)"},
    {"native_group_norm(input, weight, bias, N, C, HxW, group, eps) -> 3", Shared{"*.out"}},
    {"group_norm(input, num_groups, weight=None, bias=None, eps=1e-05, cudnn_enabled=True)",
     "area = rank(input) > 2 ? size(flatten(input, 2), 2) : 1;"
     "native_group_norm(input, weight, bias, size(input, 0), size(input, 1), area, num_groups, eps)[0]"},
    {"native_layer_norm(input, normalized_shape, weight, bias, eps) -> 3", Shared{"*.out"}},
    {"layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05, cudnn_enable=True)",
     "native_layer_norm(input, normalized_shape, weight, bias, eps)[0]"},
    {"rms_norm(input, normalized_shape, weight=None, eps=None)", Shared{"*.out"}},

    {"upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec _upsample_nearest_exact1d.vec "
     "_upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec(input, output_size, scale_factors)",
     Shared{"*.out"}},
    {"upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec upsample_bicubic2d.vec "
     "_upsample_bilinear2d_aa.vec _upsample_bicubic2d_aa.vec(input, output_size, align_corners, scale_factors)",
     Shared{"*.out"}},
    {"upsample_nearest1d _upsample_nearest_exact1d(self, output_size, scales=None)", Shared{"*.out"}},
    {"upsample_nearest2d _upsample_nearest_exact2d(self, output_size, scales_h=None, scales_w=None)", Shared{"*.out"}},
    {"upsample_nearest3d _upsample_nearest_exact3d(self, output_size, scales_d=None, scales_h=None, scales_w=None)",
     Shared{"*.out"}},
    {"upsample_linear1d(self, output_size, align_corners, scales=None)", Shared{"*.out"}},
    {"upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa(self, output_size, "
     "align_corners, scales_h=None, scales_w=None)",
     Shared{"*.out"}},
    {"upsample_trilinear3d(self, output_size, align_corners, scales_d=None, scales_h=None, scales_w=None)",
     Shared{"*.out"}},
    {"grid_sampler grid_sampler_2d grid_sampler_3d(input, grid, interpolation_mode, padding_mode, align_corners)",
     Shared{"grid_sampler_2d.out"}},
    {"own::grid_line(n, align_corners, dtype)",
     "n < 2 ? zeros([n], dtype) : linspace(-1, 1, n, dtype) * (align_corners ? 1 : (n - 1) / n)"},
    {"affine_grid_generator(theta, size, align_corners)",
     "lines = []; lines = loop(n, part(size, 2, len(size)), lines,"
     "  lines + [grid_line(n, align_corners, dtype(theta))]);"
     "all = []; all = loop(x, meshgrid(lines), all, [x] + all); points = stack(all + [ones_like(all[0])], -1);"
     "unflatten(matmul(flatten(points, 0, -2), mT(theta)), 1, part(size, 2, len(size)))"},
    {"native_dropout(input, p, train) -> 2", Shared{"*.out"}},
    {"dropout(input, p, train)", "train ? native_dropout(input, p, True)[0] : input", Sharing::kIfUnchanged},
    {"own::kept_channels(x, p)", "rand(part(size(x), 0, 2) + repeated(1, rank(x) - 2)) >= p"},
    {"feature_dropout(input, p, train)",
     "train * p ? input * kept_channels(input, p) * (p == 1 ? 0 : 1 / (1 - p)) : input", Sharing::kIfUnchanged},
    // A dropped element becomes the least value of SELU, and the result is scaled to keep the mean and the variance.
    {"own::alpha_dropped(x, p, is_kept)",
     "alpha = 1.7580993408473766;"
     "p == 1 ? x * 0 : (where.self(is_kept, x,"
     "  0 - alpha) + alpha * p) * number(rsqrt(wide((alpha * alpha * p + 1) * (1 - p))))"},
    {"alpha_dropout(input, p, train)", "train * p ? alpha_dropped(input, p, rand(size(input)) >= p) : input",
     Sharing::kIfUnchanged},
    {"feature_alpha_dropout(input, p, train)", "train * p ? alpha_dropped(input, p, kept_channels(input, p)) : input",
     Sharing::kIfUnchanged},
};

}  // namespace

Definitions LayerDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
