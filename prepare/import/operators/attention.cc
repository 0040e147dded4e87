// Lowers PyTorch's attention, and the llama:: attention operators, whose KV caches are [batch, position, head,
// feature].
#include "kernels/portable/attention.h"

#include <cmath>
#include <limits>

#include "kernels/portable/scatter.h"
#include "kernels/portable/slice_update.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

using Attention = Dynamic<AttentionAttributes>;

// Sets the attention's scale from argument i. The default is 1 / sqrt(features). If the feature count is known only at
// run time, the queries are multiplied by the default instead.
void SetScale(OpCall& call, size_t i, const Dim& features, Attention& attention, Value*& queries) {
  Builder& b = call.b;
  if (!call.IsNone(i)) {
    attention.scale = call.Double(i);
  } else if (features.known()) {
    attention.scale = 1 / std::sqrt(static_cast<double>(features.estimate));
  } else {
    attention.scale = 1;
    Value* scale = Unary(b, UnaryOp::kRsqrt, Cast(b, features.value, OpMathType(queries->type.dtype)));
    queries = Binary(b, BinaryOp::kMultiply, queries, scale);
  }
}

// Converts a mask to the values that are added to the scores. A bool mask is true where a key is visible. A null mask
// stays null.
Value* AdditiveMask(Builder& b, Value* mask, DType dtype) {
  if (mask == nullptr || mask->type.dtype != DType::kBool) return Cast(b, mask, dtype);
  return Where(b, mask, b.Real(0, dtype), b.Real(-std::numeric_limits<double>::infinity(), dtype));
}

// Broadcasts the axes before the last three to `batch`, and merges them into one.
Value* MergeBatchAxes(Builder& b, Value* x, const Dims& batch) {
  x = RaiseRank(b, x, static_cast<int>(batch.size()) + 3);
  const Dims matrices = {SizeOf(b, x, -3), SizeOf(b, x, -2), SizeOf(b, x, -1)};
  Dims sizes = batch;
  sizes.insert(sizes.end(), matrices.begin(), matrices.end());
  x = Broadcast(b, x, sizes);
  if (batch.size() == 1) return x;
  Dim count = 1;
  for (const Dim& size : batch) count = Compute(b, BinaryOp::kMultiply, count, size);
  return Reshape(b, x, {count, matrices[0], matrices[1], matrices[2]});
}

// The arguments are (query, key, value, attn_mask?, dropout_p, is_causal, scale?, enable_gqa).
void LowerScaledDotProductAttention(OpCall& call) {
  Builder& b = call.b;
  if (call.Double(4) != 0) b.Fail(Unsupported("attention with dropout is for training"));
  Value* queries = TensorOfRank(call, 0, 2, kMaxRank);
  const int rank = queries->type.rank;
  Attention attention;
  attention.causal = call.Bool(5);
  attention.zero_masked_rows = 1;
  SetScale(call, 6, SizeOf(b, queries, -1), attention, queries);
  Values operands = {queries, TensorOfRank(call, 1, 2, rank), TensorOfRank(call, 2, 2, rank),
                     AdditiveMask(b, call.OptionalTensor(3), queries->type.dtype)};
  if (!b.ok()) return;

  Dims sizes = ShapeOf(b, queries);
  const Dims batch = rank > 3 ? Dims(sizes.begin(), sizes.end() - 3) : Dims();
  for (Value*& operand : operands) {
    if (operand == nullptr) continue;
    operand = RaiseRank(b, operand, 4);
    const bool shared_by_batch = rank == 4 && operand->type.sizes[0] < batch[0].estimate && &operand != &operands[3];
    if (rank > 4 || shared_by_batch) operand = MergeBatchAxes(b, operand, batch);
  }
  Value* y = b.Add(kAttention, operands, attention);
  sizes.back() = SizeOf(b, y, -1);
  call.Return(rank == 4 ? y : Reshape(b, y, sizes));
}

// Writes `update` into the cache in argument i, starting at position `start`, and returns the updated cache.
Value* WriteCache(OpCall& call, size_t i, Value* update, const Dim& start) {
  Dynamic<SliceUpdateAttributes> slice;
  slice.axis = 1;
  slice.step = 1;
  slice.Set(slice.start, start);
  Value* cache = call.b.Add(kSliceUpdate, {call.Tensor(i), update}, slice);
  call.Mutate(i, cache);
  return cache;
}

// The arguments are (value, cache, start_pos). The operator's result is a dummy that nothing reads.
void LowerUpdateCache(OpCall& call) {
  WriteCache(call, 1, call.Tensor(0), call.GetDim(2));
  call.Return(nullptr);
}

// The arguments are (value, cache, start_pos, indices[batch, token]). The operator's result is a dummy that nothing
// reads.
void LowerUpdateCacheWithIndices(OpCall& call) {
  Builder& b = call.b;
  Value* update = TensorOfRank(call, 0, 4, 4);
  Value* positions = Unsqueeze(b, Unsqueeze(b, TensorOfRank(call, 3, 2, 2), -1), -1);
  positions = Broadcast(b, positions, ShapeOf(b, update));
  const ScatterAttributes scatter{{/*axis=*/1, /*per_element=*/1, /*allow_negative=*/0}, ScatterOp::kReplace};
  call.Mutate(1, b.Add(kScatter, {call.Tensor(1), update, positions}, scatter));
  call.Return(nullptr);
}

// Builds attention over a KV cache, for queries that start at position `start`. `options` is the index of the first of
// the arguments (attn_mask?, dropout, is_causal, scale?).
class CachedAttention {
 public:
  CachedAttention(OpCall& call, const Dim& start, size_t options, bool heads_first = false)
      : call_(call), b_(call.b), start_(start), options_(options), heads_first_(heads_first) {
    if (!call.IsNone(options)) return;
    end_ = Compute(b_, BinaryOp::kAdd, start, SizeOf(b_, call.Tensor(0), position_axis()));
    // If the end position depends on data, only the cache's length bounds it.
    if (!end_.known() && !end_.value->estimate) end_.estimate = kMaxBytes;
  }

  // Returns the part of a cache that attention reads: all of it with a mask, and otherwise only up to the last query.
  Value* Filled(Value* cache) const { return Slice(b_, cache, position_axis(), 0, end_); }

  // Adds the attention node as the call's result. `cache` is the whole key cache, whose last axis gives the default
  // scale.
  void Return(Value* queries, Value* keys, Value* values, Value* cache) const {
    Attention attention;
    attention.causal = !call_.IsNone(options_ + 2) && call_.Bool(options_ + 2);
    attention.Set(attention.first_position, start_);
    attention.zero_masked_rows = 1;
    attention.cached = call_.IsNone(options_);
    SetScale(call_, options_ + 3, SizeOf(b_, cache, -1), attention, queries);
    const auto swap = [&](Value* x) { return heads_first_ ? x : Transpose(b_, x, 1, 2); };
    Value* mask = AdditiveMask(b_, call_.OptionalTensor(options_), queries->type.dtype);
    call_.Return(swap(b_.Add(kAttention, {swap(queries), swap(keys), swap(values), mask}, attention)));
  }

 private:
  int64_t position_axis() const { return heads_first_ ? 2 : 1; }

  OpCall& call_;
  Builder& b_;
  Dim start_;
  Dim end_ = kMaxBytes;
  size_t options_;
  bool heads_first_;
};

// The arguments are (query, key, value, start_pos, attn_mask?, dropout, is_causal, scale?).
void LowerCustomSdpa(OpCall& call) {
  const CachedAttention attention(call, call.GetDim(3), 4);
  Value* keys = attention.Filled(call.Tensor(1));
  attention.Return(call.Tensor(0), keys, attention.Filled(call.Tensor(2)), call.Tensor(1));
}

// The arguments are (query, key, value, key_cache, value_cache, start_pos, seq_len, attn_mask?, dropout, is_causal,
// scale?).
void LowerSdpaWithKvCache(OpCall& call) {
  const Dim start = call.GetDim(5);
  const CachedAttention attention(call, start, 7);
  Value* keys = attention.Filled(WriteCache(call, 3, call.Tensor(1), start));
  Value* values = attention.Filled(WriteCache(call, 4, call.Tensor(2), start));
  attention.Return(call.Tensor(0), keys, values, call.Tensor(3));
}

// The arguments are (query, key, value, start_pos, attn_mask?, dropout, is_causal, scale?), then a zero point and a
// scale for each of query, key and value, and last is_seq_at_dim_2.
void LowerQuantizedSdpa(OpCall& call) {
  Builder& b = call.b;
  const CachedAttention attention(call, call.GetDim(3), 4, !call.IsNone(14) && call.Bool(14));
  Values operands;
  for (size_t i = 0; i < 3; ++i) {
    const auto read = [&](size_t argument) {
      return Cast(b, i == 0 ? call.Tensor(argument) : attention.Filled(call.Tensor(argument)), DType::kF32);
    };
    Value* levels = read(i);
    levels = Binary(b, BinaryOp::kSubtract, levels, read(8 + 2 * i));
    operands.push_back(Binary(b, BinaryOp::kMultiply, levels, read(9 + 2 * i)));
  }
  attention.Return(operands[0], operands[1], operands[2], call.Tensor(1));
}

constexpr Operator kOperators[] = {
    {"aten::scaled_dot_product_attention.out", LowerScaledDotProductAttention},
    {"llama::custom_quantized_sdpa.out", LowerQuantizedSdpa},
    {"llama::custom_sdpa.out", LowerCustomSdpa},
    {"llama::sdpa_with_kv_cache.out", LowerSdpaWithKvCache},
    {"llama::update_cache.out", LowerUpdateCache},
    {"llama::update_cache_with_indices.out", LowerUpdateCacheWithIndices},
};

}  // namespace

OperatorTable AttentionOperators() { return Selected<kOperators>(); }

}  // namespace preheat
