// Attention, and the operators that are a whole block of a transformer.
#include "prepare/import/ptl/operators/definition.h"

namespace preheat::ptl {
namespace {

constexpr Definition kDefinitions[] = {
    {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, "
     "enable_gqa=False)",
     Shared{"*.out"}},
    // Projects x[batch, token, feature] by one third of the weights, to [batch, head, token, feature].
    {"own::heads(x, weight, bias, third, count)",
     "n = size(weight, 0) // 3;"
     "y = linear(x, narrow(weight, 0, third * n, n), narrow(bias, 0, third * n, n));"
     "transpose(unflatten(y, -1, [count, n // count]), 1, 2)"},
    // The mask is nonzero where a key is hidden. Mask type 1 has a row for each batch item, and type 0 has one for each
    // query.
    {"_native_multi_head_attention(query, key, value, embed_dim, num_head, qkv_weight, qkv_bias, proj_weight, "
     "proj_bias, mask=None, need_weights=True, average_attn_weights=True, mask_type=None) -> 2",
     "q = heads(query, qkv_weight, qkv_bias, 0, num_head);"
     "k = heads(key, qkv_weight, qkv_bias, 1, num_head);"
     "v = heads(value, qkv_weight, qkv_bias, 2, num_head);"
     "seen = mask ? logical_not((rank(mask) == 2) * (mask_type != 0) ? unsqueeze(unsqueeze(mask, 1), 1) : mask) : None;"
     "y = linear(flatten(transpose(scaled_dot_product_attention(q, k, v, seen), 1, 2), 2), proj_weight, proj_bias);"
     "[y, need_weights ? ("
     "  scores = matmul(q, mT(k)) * rsqrt(scalar_tensor(size(q, -1), float64));"
     "  weights = softmax(seen ? where.self(seen, scores, 0 - inf) : scores, -1);"
     "  average_attn_weights ? mean.dim(weights, [1]) : weights) : None]"},
    // Keeps nn.TransformerEncoder off nested tensors. It then masks the padding, as it does when gradients are on.
    {"_nested_tensor_from_mask_left_aligned(t, mask)", "False"},
    {"_transformer_encoder_layer_fwd(src, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias, "
     "use_gelu, norm_first, eps, norm_weight_1, norm_bias_1, norm_weight_2, norm_bias_2, ffn_weight_1, ffn_bias_1, "
     "ffn_weight_2, ffn_bias_2, mask=None, mask_type=None)",
     "x = norm_first ? layer_norm(src, [embed_dim], norm_weight_1, norm_bias_1, eps) : src;"
     "x = src + _native_multi_head_attention(x, x, x, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight,"
     "  proj_bias, mask, False, True, mask_type)[0];"
     "x = norm_first ? x : layer_norm(x, [embed_dim], norm_weight_1, norm_bias_1, eps);"
     "y = linear(norm_first ? layer_norm(x, [embed_dim], norm_weight_2, norm_bias_2, eps) : x, ffn_weight_1, "
     "ffn_bias_1);"
     "y = x + linear(use_gelu ? gelu(y) : relu(y), ffn_weight_2, ffn_bias_2);"
     "norm_first ? y : layer_norm(y, [embed_dim], norm_weight_2, norm_bias_2, eps)"},
};

}  // namespace

Definitions AttentionDefinitions() { return kDefinitions; }

}  // namespace preheat::ptl
