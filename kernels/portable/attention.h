#pragma once

#include "kernels/common/local_tensor.h"
#include "runtime/kernel.h"

namespace preheat {

struct AttentionAttributes {
  double scale;
  int64_t causal;  // Query i sees keys 0 to first_position + i.
  int64_t first_position;
  int64_t zero_masked_rows;  // A query that sees no key gives zeros, not NaN.
  int64_t cached = 0;        // The keys are the filled part of a KV cache, and must end at the last query.
  int64_t mask_fills = 0;    // A nonzero mask element replaces the score, as masked_fill does, even if that is NaN.
  // If this is not 0, a query that sees no key attends to all keys, with this as every element of its mask. That is
  // what a mask of the lowest finite number does.
  double blind_mask = 0;
};

#define PREHEAT_ATTENTION_FIELDS "scale:f causal:b first_position zero_masked_rows:b cached:b mask_fills:b blind_mask:f"

// attention(q[B, H, L, D], k[B, G, S, D], v[B, G, S, E], mask?, first_keys?, key_ends?) = softmax(scale q k' + mask) v,
// of shape [B, H, L, E]. Head h reads group h / (H / G), and the mask broadcasts to [B, H, L, S]. All have one float
// dtype, except that k and v may be of a half type if q is f32, and the mask may be f32 if q is of a half type.
//
// A query sees only the keys from its first key to just before its end. Both are i64, and broadcast to [B, 1, L, 1].
// A negative end marks a query that is not computed, and gives zeros.
extern const Kernel kAttention;

Status InferAttention(const Call& call, Results& results);

// The keys from `first` to just before `end`.
struct KeyRange {
  int64_t first;
  int64_t end;

  int64_t count() const { return end - first; }
  bool is_skipped() const { return first < 0; }  // The query is not computed, and the range is empty.
};

// The keys that each query sees before the mask is added. InferAttention must have passed.
class VisibleKeys {
 public:
  explicit VisibleKeys(const Call& call);

  KeyRange Of(int64_t batch, int64_t query) const;

 private:
  AttentionAttributes attention_;
  int64_t keys_;
  LocalTensor firsts_;
  LocalTensor ends_;
};

// An entry of a mask hides its key if it is at most this.
inline constexpr float kHighestHidingMask = -1e38F;

// How many of the first `keys` keys remain after dropping the trailing ones that this row of the mask hides, with -inf
// or a number near the lowest f32. Attention reads no further, so its cost follows the filled part of a KV cache. If
// the row hides every key, all remain, since adding the same finite number to every score hides nothing.
int64_t UnmaskedKeys(const Tensor& mask, int64_t row_offset, int64_t keys);

// The keys that a row of the mask hides, among those that UnmaskedKeys leaves. Neither they nor their values may affect
// the result, even if they are NaN or infinite. A row that would hide every key, or an absent mask, hides none.
class HiddenKeys {
 public:
  HiddenKeys(const Tensor& mask, int64_t row_offset, int64_t keys)
      : mask_(mask), row_offset_(row_offset), may_hide_(mask.present() && keys > 0 && !IsMasked(keys - 1)) {}

  bool Has(int64_t key) const { return may_hide_ && IsMasked(key); }

 private:
  bool IsMasked(int64_t key) const;

  const Tensor& mask_;
  int64_t row_offset_;
  bool may_hide_;
};

}  // namespace preheat
