// Attention, and the operators that are a whole block of a transformer.
#include "prepare/import/eager/operators/composite_call.h"

namespace preheat::eager {
namespace {

Datum LowerNest(CompositeCall& call) {
  if (call.Tensor(0)->type.rank != 3 || call.Tensor(1)->type.rank != 2) {
    return call.Fail(BadModel("the tensor must have rank 3, and the mask rank 2"));
  }
  return Datum::Object(std::string(kNestedTensor), {call[0], call[1]});
}

constexpr Definition kDefinitions[] = {
    {"own::attend(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)",
     Shared{"scaled_dot_product_attention.out"}},
    {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, "
     "enable_gqa=False)",
     "extra = rank(key) - rank(query); q = extra > 0 ? expand(query, part(size(key), 0, extra) + size(query)) : query;"
     "attend(q, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)"},
    {"_scaled_dot_product_flash_attention_for_cpu(query, key, value, dropout_p=0.0, is_causal=False, attn_mask=None, "
     "scale=None) -> 2",
     "keys = repeat_interleave(opmath(key), size(query, 1) // size(key, 1), 1);"
     "scores = matmul(opmath(query), mT(keys)) * otherwise(scale,"
     "  rsqrt(wide(size(query, -1)))) + otherwise(attn_mask, 0);"
     "scores = is_causal ? masked_fill(scores, row_numbers(scores) < column_numbers(scores), 0 - inf) : scores;"
     "[scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, scale, True),"
     "  logsumexp(scores, [-1])]"},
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
    // nn.TransformerEncoder nests its input only if all padding is at the end. Here any mask may be nested, and
    // to_padded_tensor makes up for it: with another mask it keeps the padding's values, as the encoder then does.
    {"_nested_tensor_from_mask_left_aligned(t, mask)", "True"},
    {"_nested_tensor_from_mask(t, mask, mask_check=True)", LowerNest},
    {"to_padded_tensor(self, padding, output_size=None)",
     "len(self) == 0 ? refuse('the tensor is not nested') : ("
     "  kept = to(self[1], int64);"
     "  is_padding = logical_and(logical_not(kept), all(eq(cummin(kept, 1)[0], kept)));"
     "  y = masked_fill(self[0], unsqueeze(is_padding, -1), padding);"
     "  output_size ? broadcast_to(y, output_size) : slice(y, 1, 0, "
     "number(max(sum.dim_IntList(logical_not(is_padding), [1])))))"},
    {"_transformer_encoder_layer_fwd(src, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias, "
     "use_gelu, norm_first, eps, norm_weight_1, norm_bias_1, norm_weight_2, norm_bias_2, ffn_weight_1, ffn_bias_1, "
     "ffn_weight_2, ffn_bias_2, mask=None, mask_type=None)",
     "kept = len(src) ? src[1] : None;"
     "src = kept ? src[0] : src;"
     "x = norm_first ? layer_norm(src, [embed_dim], norm_weight_1, norm_bias_1, eps) : src;"
     "x = src + _native_multi_head_attention(x, x, x, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight,"
     "  proj_bias, kept ? logical_not(kept) : mask, False, True, kept ? 1 : mask_type)[0];"
     "x = norm_first ? x : layer_norm(x, [embed_dim], norm_weight_1, norm_bias_1, eps);"
     "y = linear(norm_first ? layer_norm(x, [embed_dim], norm_weight_2, norm_bias_2, eps) : x, ffn_weight_1, "
     "ffn_bias_1);"
     "y = x + linear(use_gelu ? gelu(y) : relu(y), ffn_weight_2, ffn_bias_2);"
     "y = norm_first ? y : layer_norm(y, [embed_dim], norm_weight_2, norm_bias_2, eps);"
     "kept ? _nested_tensor_from_mask(y, kept) : y"},
};

}  // namespace

Definitions AttentionDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
