// The loss functions of torch.nn, with which a model may score its inputs.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

constexpr Definition kDefinitions[] = {
    // Applies a reduction, of which 1 is the mean and 2 the sum, and converts to the dtype that the operands give.
    {"own::loss(y, reduction, input, target=None)",
     "narrowed(reduction == 1 ? mean(y) : reduction == 2 ? sum(y) : y, input, target)"},
    {"mse_loss(self, target, reduction=1)", "loss(square(opmath(self) - target), reduction, self, target)"},
    {"l1_loss(self, target, reduction=1)",
     "y = abs(opmath(self) - target); is_complex(self) ? loss(y, reduction, y) : loss(y, reduction, self, target)"},
    {"own::huber(z, delta)", "where.self(z < delta, z * z / 2, delta * (z - delta / 2))"},
    {"huber_loss(self, target, reduction=1, delta=1.0)",
     "loss(huber(abs(opmath(self) - target), delta), reduction, self, target)"},
    {"smooth_l1_loss(self, target, reduction=1, beta=1.0)",
     "z = abs(opmath(self) - target); loss(beta == 0 ? z : huber(z, beta) / beta, reduction, self, target)"},
    {"soft_margin_loss(self, target, reduction=1)", "loss(neg(log_sigmoid(opmath(self) * target)), reduction, self)"},
    {"binary_cross_entropy(self, target, weight=None, reduction=1)",
     "x = opmath(self); t = opmath(target); y = (t - 1) * clamp_min(log1p(neg(x)), -100) - t * clamp_min(log(x), -100);"
     "loss(y * otherwise(weight, 1), reduction, self)"},
    {"binary_cross_entropy_with_logits(self, target, weight=None, pos_weight=None, reduction=1)",
     "x = opmath(self); t = opmath(target);"
     "y = (1 - t) * x - log_sigmoid(x) * (pos_weight ? (opmath(pos_weight) - 1) * t + 1 : 1);"
     "loss(y * otherwise(weight, 1), reduction, self, target)"},
    {"kl_div(self, target, reduction=1, log_target=False)",
     "t = opmath(target); loss(log_target ? exp(t) * (t - self) : xlogy(t, t) - t * self, reduction, self, target)"},
    {"poisson_nll_loss(input, target, log_input, full, eps, reduction)",
     "x = opmath(input); t = opmath(target); y = log_input ? exp(x) - t * x : x - t * log(x + eps);"
     "loss(full ? y + masked_fill(t * log(t) - t + log(2 * pi * t) / 2, t <= 1, 0) : y, reduction, input, target)"},

    {"hinge_embedding_loss(self, target, margin=1.0, reduction=1)",
     "x = opmath(self);"
     "loss(masked_fill(clamp_min(margin - x, 0), target == 1, 0) + masked_fill(x, target == -1, 0), reduction, self)"},
    {"margin_ranking_loss(input1, input2, target, margin=0.0, reduction=1)",
     "loss(clamp_min(neg(target) * (opmath(input1) - input2) + margin, 0), reduction, input1, target)"},
    {"cosine_embedding_loss(input1, input2, target, margin=0.0, reduction=1)",
     "x = opmath(input1); y = opmath(input2);"
     "c = total(x * y, -1) / sqrt((total(x * x, -1) + 1e-12) * (total(y * y, -1) + 1e-12));"
     "loss(where.self(target == 1, 1 - c, masked_fill(clamp_min(c - margin, 0), target != -1, 0)), reduction, input1,"
     "  input2)"},
    {"triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2, eps=1e-06, swap=False, reduction=1)",
     "far = pairwise_distance(opmath(anchor), negative, p, eps);"
     "far = swap ? minimum(far, pairwise_distance(opmath(positive), negative, p, eps)) : far;"
     "loss(clamp_min(margin + pairwise_distance(opmath(anchor), positive, p, eps) - far, 0), reduction, anchor)"},
    {"multi_margin_loss(self, target, p=1, margin=1, weight=None, reduction=1)",
     "x = atleast_2d(opmath(self)); t = reshape(target, [size(x, 0), 1]);"
     "z = masked_fill(pow(clamp_min(margin - gather(x, 1, t) + x, 0), p), t == arange(size(x, 1)), 0);"
     "loss(reshape(mean.dim(weight ? z * take(weight, t) : z, [1]), size(target)), reduction, self)"},
    // The labels of a row end at its first negative one.
    {"multilabel_margin_loss_forward(self, target, reduction) -> 2",
     "x = atleast_2d(opmath(self)); t = atleast_2d(target); is_label = unsqueeze(cumsum(t < 0, 1) == 0, 2);"
     "is_target = any.dim(is_label & unsqueeze(t, 2) == arange(size(x, 1)), 1, True);"
     "z = clamp_min(1 - unsqueeze(gather(x, 1, clamp_min(t, 0)), 2) + unsqueeze(x, 1), 0);"
     "y = mean.dim(total(where.self(is_label & logical_not(is_target), z, 0), 1), [1]);"
     "[loss(rank(self) < 2 ? reshape(y, []) : y, reduction, self), narrowed(reshape(is_target, size(target)), self)]"},
    {"multilabel_margin_loss(self, target, reduction=1)", "multilabel_margin_loss_forward(self, target, reduction)[0]"},

    // Multiplies by a weight for each class. The classes are along axis 1, or along the only axis.
    {"own::class_weighted(x, weight)",
     "weight ? x * reshape(weight, [-1] + repeated(1, rank(x) > 2 ? rank(x) - 2 : 0)) : x"},
    // Gives the loss of log-probabilities for the numbers of classes, and the total weight of those that are not
    // ignored.
    {"own::class_loss(x, target, weight, reduction, ignore_index, smoothing)",
     "c = rank(x) > 1 ? 1 : 0; t = c ? target : reshape(target, []); is_ignored = t == ignore_index;"
     "t = masked_fill(to(t, int64), is_ignored, 0); x = class_weighted(x, weight);"
     "y = select(gather(x, c, unsqueeze(t, c)), c, 0);"
     "y = masked_fill(neg(smoothing ? y * (1 - smoothing) + mean.dim(x, [c]) * smoothing : y), is_ignored, 0);"
     "mass = sum(masked_fill(weight ? opmath(take(weight, t)) : ones_like(y), is_ignored, 0));"
     "[reduction == 1 ? sum(y) / mass : reduction == 2 ? sum(y) : y, mass]"},
    {"nll_loss_forward nll_loss2d_forward(self, target, weight, reduction, ignore_index) -> 2",
     "r = class_loss(opmath(self), target, weight, reduction, ignore_index, 0);"
     "[narrowed(r[0], self), narrowed(reduction == 0 & rank(self) > 1 ? zeros_like(r[1]) : r[1], self)]"},
    {"nll_loss nll_loss2d nll_loss_nd(self, target, weight=None, reduction=1, ignore_index=-100)",
     "nll_loss_forward(self, target, weight, reduction, ignore_index)[0]"},
    {"cross_entropy_loss(self, target, weight=None, reduction=1, ignore_index=-100, label_smoothing=0.0)",
     "c = rank(self) > 1 ? 1 : 0; x = log_softmax(opmath(self), c);"
     "is_float(target) ? ("
     "  t = opmath(target) * (1 - label_smoothing) + label_smoothing / size(x, c);"
     "  loss(neg(total(class_weighted(x * t, weight), c)), reduction, self)) :"
     "narrowed(class_loss(x, target, weight, reduction, ignore_index, label_smoothing)[0], self)"},
    {"torch_nn::_linear_cross_entropy_batch_chunked(input, linear_weight, target, linear_bias, weight, reduction, "
     "ignore_index, label_smoothing, batch_chunk_size, acc_policy, acc_dtype, allow_retain_graph=False, "
     "compute_input_grad=False, compute_linear_weight_grad=False, compute_linear_bias_grad=False) -> 4",
     "x = linear(opmath(input), opmath(linear_weight), linear_bias ? opmath(linear_bias) : None);"
     "how = reduction == 'mean' ? 1 : reduction == 'sum' ? 2 : 0;"
     "[narrowed(cross_entropy_loss(x, target, weight, how, ignore_index, label_smoothing), input), None, None, None]"},
    {"torch_nn::_linear_cross_entropy_batch_chunked_no_reduction(input, linear_weight, target, linear_bias, weight, "
     "ignore_index, batch_chunk_size, acc_policy, acc_dtype)",
     "torch_nn::_linear_cross_entropy_batch_chunked(input, linear_weight, target, linear_bias, weight, 'none',"
     "  ignore_index, 0.0, batch_chunk_size, acc_policy, acc_dtype)[0]"},
};

}  // namespace

Definitions LossDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
