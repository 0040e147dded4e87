#include "kernels/portable/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/local_tensor.h"
#include "kernels/common/long_sum.h"
#include "kernels/common/operands.h"
#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

// Computes the attention of one query.
template <typename Working>
class Query {
 public:
  Query(const Call& call, const AttentionAttributes& attention, int64_t number, std::byte* scratch)
      : call_(call),
        attention_(attention),
        batch_(number / q().sizes[2] / q().sizes[1]),
        head_(number / q().sizes[2] % q().sizes[1]),
        position_(number % q().sizes[2]),
        group_(head_ / (q().sizes[1] / k().sizes[1])),
        scores_(reinterpret_cast<Working*>(scratch)) {}

  void Attend(const VisibleKeys& visible, const Tensor& mask) {
    const KeyRange range = visible.Of(batch_, position_);
    first_key_ = range.first;
    keys_ = range.count();
    const int64_t mask_offset = Offset(mask, head_, position_, first_key_);
    if (mask.present()) keys_ = UnmaskedKeys(mask, mask_offset, keys_);
    Score();
    const HiddenKeys hidden(mask, mask_offset, keys_);
    if (mask.present()) AddMask(mask, hidden);
    const Working factor = range.is_skipped() ? 0 : Exponentiate();
    if (keys_ > 0 || range.is_skipped() || attention_.blind_mask == 0) return MixValues(factor, hidden);

    first_key_ = 0;
    keys_ = k().sizes[2];
    Score();
    for (int64_t s = 0; s < keys_; ++s)
      scores_[s] = static_cast<Working>(attention_.blind_mask) + (attention_.mask_fills != 0 ? 0 : scores_[s]);
    MixValues(Exponentiate(), HiddenKeys(kAbsent, 0, 0));
  }

 private:
  const Tensor& q() const { return call_.input(attention_input::kQueries); }
  const Tensor& k() const { return call_.input(attention_input::kKeys); }
  const Tensor& v() const { return call_.input(attention_input::kValues); }

  int64_t Offset(const Tensor& tensor, int64_t head, int64_t row, int64_t column) const {
    return batch_ * tensor.strides[0] + head * tensor.strides[1] + row * tensor.strides[2] + column * tensor.strides[3];
  }
  void LoadRow(const Tensor& from, int64_t head, int64_t row, int64_t first, int64_t count, Working* to) const {
    LoadRun(from, Offset(from, head, row, first), from.strides[3], count, to);
  }

  void Score() {
    InRuns(keys_, [&](int64_t first_key, int64_t keys) {
      LongSums<Working, kRunCapacity> sums;
      InRuns(q().sizes[3], [&](int64_t first, int64_t count) {
        Working query[kRunCapacity];
        Working key[kRunCapacity];
        LoadRow(q(), head_, position_, first, count, query);
        for (int64_t s = 0; s < keys; ++s) {
          LoadRow(k(), group_, first_key_ + first_key + s, first, count, key);
          Working sum = 0;
          for (int64_t i = 0; i < count; ++i) sum += query[i] * key[i];
          sums.parts[s] += sum;
        }
        sums.EndTerm();
      });
      sums.Finish();
      for (int64_t s = 0; s < keys; ++s)
        scores_[first_key + s] = sums.parts[s] * static_cast<Working>(attention_.scale);
    });
  }

  void AddMask(const Tensor& mask, const HiddenKeys& hidden) {
    InRuns(keys_, [&](int64_t first, int64_t count) {
      Working run[kRunCapacity];
      LoadRow(mask, head_, position_, first_key_ + first, count, run);
      for (int64_t i = 0; i < count; ++i) {
        Working& score = scores_[first + i];
        const bool fills = attention_.mask_fills != 0 && run[i] != 0;
        score = fills || (!std::isfinite(score) && hidden.Has(first + i)) ? run[i] : score + run[i];
      }
    });
  }

  // Turns the scores into weights, and gives the factor that makes them add up to 1.
  Working Exponentiate() {
    constexpr Working kMasked = -std::numeric_limits<Working>::infinity();
    Working largest = kMasked;
    for (int64_t s = 0; s < keys_; ++s) largest = Maximum(largest, scores_[s]);
    if (largest == kMasked) {
      keys_ = 0;
      return attention_.zero_masked_rows != 0 || k().sizes[2] == 0 ? 0 : std::numeric_limits<Working>::quiet_NaN();
    }
    double sum = 0;
    for (int64_t s = 0; s < keys_; ++s) {
      scores_[s] = std::exp(scores_[s] - largest);
      sum += scores_[s];
    }
    return static_cast<Working>(1 / sum);
  }

  void MixValues(Working factor, const HiddenKeys& hidden) const {
    const Tensor& result = call_.output();
    InRuns(v().sizes[3], [&](int64_t first, int64_t count) {
      LongSums<Working, kRunCapacity> sums;
      Working value[kRunCapacity];
      for (int64_t s = 0; s < keys_; ++s) {
        if (scores_[s] == 0 && hidden.Has(s)) continue;
        LoadRow(v(), group_, first_key_ + s, first, count, value);
        for (int64_t i = 0; i < count; ++i) sums.parts[i] += scores_[s] * value[i];
        sums.EndTerm();
      }
      sums.Finish();
      for (int64_t i = 0; i < count; ++i) sums.parts[i] *= factor;
      StoreRun(sums.parts, count, result, Offset(result, head_, position_, first), result.strides[3]);
    });
  }

  const Call& call_;
  const AttentionAttributes& attention_;
  int64_t batch_;
  int64_t head_;
  int64_t position_;
  int64_t group_;
  Working* scores_;
  int64_t first_key_ = 0;  // The scores are those of `keys_` keys from this one on.
  int64_t keys_ = 0;
};

Status RunAttention(const Call& call) {
  const auto attention = call.attributes<AttentionAttributes>();
  const Tensor& q = call.input(attention_input::kQueries);
  const int64_t scores[] = {q.sizes[0], q.sizes[1], q.sizes[2], call.input(attention_input::kKeys).sizes[2]};
  LocalTensor mask(call.input(attention_input::kMask));
  mask.BroadcastTo(scores);
  const VisibleKeys visible(call);
  ForEachRange(call, scores[0] * scores[1] * scores[2], scores[3] * q.sizes[3],
               [&](int64_t begin, int64_t end, std::byte* scratch) {
                 for (int64_t number = begin; number < end; ++number) {
                   IsDouble(q.dtype) ? Query<double>(call, attention, number, scratch).Attend(visible, mask)
                                     : Query<float>(call, attention, number, scratch).Attend(visible, mask);
                 }
               });
  return Ok();
}

Scratch RowOfScores(const Call& call) {
  const Tensor& k = call.input(attention_input::kKeys);
  return {0, k.sizes[2] * ElementBytes(k.dtype == DType::kF64 ? DType::kF64 : DType::kF32)};
}

Status CheckPositions(const Call& call) {
  const auto attention = call.attributes<AttentionAttributes>();
  const int64_t first = attention.first_position;
  const int64_t queries = call.input(attention_input::kQueries).sizes[2];
  const int64_t keys = call.input(attention_input::kKeys).sizes[2];
  if (first < -kMaxBytes || first > kMaxBytes) return Invalid("the first position, {}, is out of range", first);
  if (attention.cached == 0 || call.Agree(SaturatingAdd(first, queries), keys)) return Ok();
  return Invalid("{} queries from position {} on are out of range for a cache of {} keys", queries, first, keys);
}

}  // namespace

VisibleKeys::VisibleKeys(const Call& call)
    : attention_(call.attributes<AttentionAttributes>()),
      keys_(call.input(attention_input::kKeys).sizes[2]),
      firsts_(call.input(attention_input::kFirstKeys)),
      ends_(call.input(attention_input::kKeyEnds)) {
  const Tensor& q = call.input(attention_input::kQueries);
  const int64_t queries[] = {q.sizes[0], 1, q.sizes[2], 1};
  firsts_.BroadcastTo(queries);
  ends_.BroadcastTo(queries);
}

KeyRange VisibleKeys::Of(int64_t batch, int64_t query) const {
  const auto read = [&](const Tensor& limits, int64_t otherwise) {
    return limits.present() ? limits.as<int64_t>()[batch * limits.strides[0] + query * limits.strides[2]] : otherwise;
  };
  int64_t end = std::min(read(ends_, keys_), keys_);
  if (end < 0) return {-1, -1};
  if (attention_.causal != 0) end = std::clamp<int64_t>(attention_.first_position + query + 1, 0, end);
  return {std::clamp<int64_t>(read(firsts_, 0), 0, end), end};
}

int64_t UnmaskedKeys(const Tensor& mask, int64_t row_offset, int64_t keys) {
  float run[kRunCapacity];
  for (int64_t end = keys; end > 0; end -= kRunCapacity) {
    const int64_t count = std::min(end, kRunCapacity);
    LoadRun(mask, row_offset + (end - count) * mask.strides[3], mask.strides[3], count, run);
    std::fill(run + count, run + kRunCapacity, kHighestHidingMask);
    int hidden = 0;
    for (const float addend : run)
      hidden += addend <= kHighestHidingMask ? 1 : 0;  // The fixed length lets the compiler vectorize.
    if (hidden == kRunCapacity) continue;
    int64_t kept = count;
    while (run[kept - 1] <= kHighestHidingMask) --kept;
    return end - count + kept;
  }
  return keys;
}

bool HiddenKeys::IsMasked(int64_t key) const {
  return Load<float>(mask_, row_offset_ + key * mask_.strides[3]) <= kHighestHidingMask;
}

Status InferAttention(const Call& call, Results& results) {
  const Tensor& q = call.input(attention_input::kQueries);
  const Tensor& k = call.input(attention_input::kKeys);
  const Tensor& v = call.input(attention_input::kValues);
  if (q.rank != 4 || k.rank != 4 || v.rank != 4) {
    return Invalid("queries, keys and values must have rank 4, not {}, {} and {}", q.rank, k.rank, v.rank);
  }
  const bool has_narrow_keys = q.dtype == DType::kF32 && IsHalf(k.dtype);
  if (!IsFloat(q.dtype) || (k.dtype != q.dtype && !has_narrow_keys) || v.dtype != k.dtype) {
    return Invalid("queries, keys and values must have one float dtype");
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (!call.Agree(k.sizes[axis], v.sizes[axis])) {
      return Invalid("keys and values have sizes {} and {} along axis {}", k.sizes[axis], v.sizes[axis], axis);
    }
  }
  for (const int axis : {0, 3}) {
    if (!call.Agree(q.sizes[axis], k.sizes[axis])) {
      return Invalid("queries and keys have sizes {} and {} along axis {}", q.sizes[axis], k.sizes[axis], axis);
    }
  }
  if (!call.Agree(k.sizes[1] == 0 ? q.sizes[1] : q.sizes[1] % k.sizes[1], 0)) {
    return Invalid("{} query heads cannot share {} key heads", q.sizes[1], k.sizes[1]);
  }
  PREHEAT_TRY(CheckPositions(call));
  const int64_t scores[] = {q.sizes[0], q.sizes[1], q.sizes[2], k.sizes[2]};
  const bool has_wide_mask = IsHalf(q.dtype) && call.input(attention_input::kMask).dtype == DType::kF32;
  PREHEAT_TRY(CheckBroadcastsTo(call, attention_input::kMask, has_wide_mask ? DType::kF32 : q.dtype, scores));
  const int64_t queries[] = {q.sizes[0], 1, q.sizes[2], 1};
  for (const size_t limits : {attention_input::kFirstKeys, attention_input::kKeyEnds})
    PREHEAT_TRY(CheckBroadcastsTo(call, limits, DType::kI64, queries));
  results.Add(q.dtype, q.shape()).sizes[3] = v.sizes[3];
  return Ok();
}

constexpr Kernel kAttention = Kernel("attention")
                                  .Attributes<AttentionAttributes>(PREHEAT_ATTENTION_FIELDS)
                                  .Inputs(3, 3)
                                  .Infer(InferAttention)
                                  .NeedsScratch(RowOfScores)
                                  .Run(RunAttention);

}  // namespace preheat
