// A task has some of the queries that share a key head. For each it keeps the largest score so far, and the sums of the
// weights and of the weighted values relative to that. A block of keys with a larger score scales both sums down.
#include "kernels/cpu/attention/tiled_attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/elements.h"
#include "kernels/common/operands.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

// A block's keys and values stay in the level 2 cache, and a tile's scores in level 1.
constexpr int64_t kBlockKeys = 256;
// A task packs each block anew, which needs no memory for all the keys. This many queries make that cheap.
constexpr int64_t kTaskQueries = 384;
constexpr int64_t kMinTaskQueries = 64;
// Fewer queries read the keys and values where they are.
constexpr int64_t kMinQueriesToPack = 5;

// The scores of at most this many queries exist at once.
constexpr int64_t kMaxTileQueries = 8;

constexpr float kMasked = -std::numeric_limits<float>::infinity();

// Where the parts of the worker scratch begin, in floats.
struct ScratchLayout {
  ScratchLayout(const Call& call, bool in_f16) {
    const Tensor& q = call.input(0);
    const int64_t rows = std::min(q.sizes[1] * q.sizes[2], kTaskQueries);
    const int64_t block = std::min(call.input(1).sizes[2], kBlockKeys);
    query_stride = RoundUp(q.sizes[3], kMaxLanes);
    sum_stride = RoundUp(call.input(2).sizes[3], kMaxLanes);
    score_stride = RoundUp(block, kMaxLanes);
    values = PackedFloats(block, q.sizes[3], kMaxDirectNr);
    queries = SaturatingAdd(values, PackedFloats(sum_stride, block, kMaxDirectNr));
    sums = SaturatingAdd(queries, SaturatingMultiply(rows, query_stride));
    scores = SaturatingAdd(sums, SaturatingMultiply(rows, sum_stride));
    mask = scores + kMaxTileQueries * score_stride;
    largest = mask + score_stride;
    totals = largest + rows;
    ranges = RoundUp(totals + rows, 2);
    const int64_t ranges_end = SaturatingAdd(ranges, rows * int64_t{sizeof(KeyRange) / sizeof(float)});
    halves = RoundUp(ranges_end, kMaxLanes);
    half_stride = std::max({query_stride, sum_stride, score_stride});
    const int64_t half_floats = SaturatingAdd(queries / 2, SaturatingMultiply(kMaxTileQueries, half_stride));
    end = in_f16 ? SaturatingAdd(halves, half_floats) : ranges_end;
  }

  int64_t query_stride, sum_stride, score_stride;
  int64_t values, queries, sums, scores, mask, largest, totals, ranges, end;  // The packed keys come first.
  // For products in f16: the packed keys and values again, a tile's left operand, and its result.
  int64_t halves, half_stride;
};

// Cuts the rows of one key head into tasks, none of which is empty. A row's rounding may depend on the rows that share
// its tile, so a task has whole tiles, and the tiles do not depend on the workers.
Partition TasksOfKeyHead(const Call& call, int64_t rows, int64_t tile_rows) {
  const int64_t wanted = DivideRoundingUp(TasksWanted(call, 1), call.input(1).sizes[0] * call.input(1).sizes[1]);
  const int64_t most =
      call.has_unequal_workers() ? std::clamp(rows / wanted, kMinTaskQueries, kTaskQueries) : kTaskQueries;
  Partition tasks{rows, tile_rows, 1};
  if (rows > kMinTaskQueries) tasks.parts = DivideRoundingUp(tasks.units(), most / tile_rows);
  return tasks;
}

// What the tasks share. The rows of a key head are the queries of each of its query heads in turn.
struct Problem {
  Problem(const Call& call, bool allows_f16)
      : attributes(call.attributes<AttentionAttributes>()),
        q(call.input(0)),
        k(call.input(1)),
        v(call.input(2)),
        mask(call.input(3)),
        out(call.output()),
        visible(call),
        layout(call, allows_f16),
        rows(q.sizes[1] / k.sizes[1] * q.sizes[2]),
        hides_keys(attributes.causal != 0 || call.inputs.size() > attention_input::kMask),
        packs(rows >= kMinQueriesToPack),
        in_f16(allows_f16 && packs && BestGemm(HostCpuFeatures(), GemmType::kF16) != nullptr),
        tasks(TasksOfKeyHead(call, rows, std::min(microkernel.mr(), kMaxTileQueries))) {
    const int64_t scores[] = {q.sizes[0], q.sizes[1], q.sizes[2], k.sizes[2]};
    mask.BroadcastTo(scores);
  }

  AttentionAttributes attributes;
  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  LocalTensor mask;
  const Tensor& out;
  VisibleKeys visible;
  ScratchLayout layout;
  int64_t rows;
  bool hides_keys;
  bool packs;
  bool in_f16;
  const GemmMicrokernel& microkernel = BestDirectGemm(HostCpuFeatures(), in_f16 ? GemmType::kF16 : GemmType::kF32);
  Partition tasks;
  const VectorKernels& vectors = HostVectorKernels();
};

bool AreFinite(const float* values, int64_t count) {
  return std::all_of(values, values + count, [](float value) { return std::isfinite(value); });
}

bool HasNan(const float* values, int64_t count) {
  return std::any_of(values, values + count, [](float value) { return std::isnan(value); });
}

class Task {
 public:
  Task(const Problem& problem, int64_t index, std::byte* scratch)
      : p_(problem),
        layout_(problem.layout),
        microkernel_(problem.microkernel.ForThisCore()),
        floats_(reinterpret_cast<float*>(scratch)),
        batch_(index / p_.tasks.parts / p_.k.sizes[1]),
        key_head_(index / p_.tasks.parts % p_.k.sizes[1]),
        first_row_(p_.tasks.Start(index % p_.tasks.parts)),
        rows_(p_.tasks.Start(index % p_.tasks.parts + 1) - first_row_) {}

  void Run() {
    const auto [first, keys] = FindKeys();
    Start();
    // The blocks are the same in every task, so that no result depends on which rows share one.
    for (first_key_ = first - first % kBlockKeys; first_key_ < keys; first_key_ += kBlockKeys) {
      block_keys_ = std::min(kBlockKeys, keys - first_key_);
      if (p_.packs) PackBlock();
      for (int64_t row = 0, count = 0; row < rows_; row += count) {
        count =
            p_.rows <= kMinTaskQueries ? TileRows(rows_ - row, p_.tasks.unit) : std::min(rows_ - row, p_.tasks.unit);
        PrefetchKeys(kBlockKeys * row / rows_, kBlockKeys * (row + count) / rows_, keys);
        AttendTile(row, count);
      }
    }
    RepairRows();
    for (int64_t row = 0; p_.attributes.blind_mask != 0 && row < rows_; ++row) {
      if (total(row) == 0 && !range(row).is_skipped()) AttendBlindly(row);
    }
    Finish();
  }

 private:
  float* query(int64_t row) const { return floats_ + layout_.queries + row * layout_.query_stride; }
  float* sums(int64_t row) const { return floats_ + layout_.sums + row * layout_.sum_stride; }
  float* scores(int64_t row_of_tile) const { return floats_ + layout_.scores + row_of_tile * layout_.score_stride; }
  Float16* halves() const { return reinterpret_cast<Float16*>(floats_ + layout_.halves); }
  float& largest(int64_t row) const { return floats_[layout_.largest + row]; }
  float& total(int64_t row) const { return floats_[layout_.totals + row]; }
  KeyRange& range(int64_t row) const { return reinterpret_cast<KeyRange*>(floats_ + layout_.ranges)[row]; }

  // Calls visit(first row, count, position of that row, its offset in the tensor) for each query head's part of
  // rows [begin, end).
  template <typename Visit>
  void ForEachHead(const Tensor& tensor, int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t queries = p_.q.sizes[2];
    const int64_t number = key_head_ * p_.rows + first_row_ + begin;
    for (int64_t head = number / queries, position = number % queries; begin < end; ++head, position = 0) {
      const int64_t count = std::min(end - begin, queries - position);
      visit(begin, count, position,
            batch_ * tensor.strides[0] + head * tensor.strides[1] + position * tensor.strides[2]);
      begin += count;
    }
  }
  std::byte* BlockOf(const Tensor& tensor) const {
    return tensor.at(batch_ * tensor.strides[0] + key_head_ * tensor.strides[1] + first_key_ * tensor.strides[2]);
  }

  // Some of the block's keys or values, where they lie.
  StoredRows KeysOf(const Tensor& tensor, int64_t first, int64_t count) const {
    return {BlockOf(tensor) + first * tensor.strides[2] * ElementBytes(tensor.dtype), tensor.dtype, tensor.strides[2],
            count, tensor.sizes[3]};
  }

  int64_t UnmaskedKeysAt(int64_t offset, int64_t keys) const {
    const Tensor& mask = p_.mask;
    if (!HasFloatRuns(mask, mask.strides[3])) return UnmaskedKeys(mask, offset, keys);
    const int64_t count = p_.vectors.count_unmasked(mask.as<float>() + offset, keys);
    return count > 0 ? count : keys;
  }

  // Sets each row's range, without the keys at its end that the mask hides. Returns a range that holds them all. Rows
  // that share a row of the mask search it only once.
  KeyRange FindKeys() const {
    const Tensor& mask = p_.mask.present() ? p_.mask : p_.q;
    const int64_t queries = p_.q.sizes[2];
    KeyRange all{p_.k.sizes[2], 0};
    ForEachHead(mask, 0, rows_, [&](int64_t first, int64_t count, int64_t position, int64_t offset) {
      KeyRange before{};
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = first + i;
        const KeyRange visible = p_.visible.Of(batch_, position + i);
        KeyRange& own = range(row) = visible;
        if (p_.mask.present() && visible.count() > 0) {
          const bool repeats = mask.strides[2] == 0 && visible.first == before.first && visible.end == before.end;
          const int64_t start = offset + i * mask.strides[2] + visible.first * mask.strides[3];
          own.end = mask.strides[1] == 0 && row >= queries ? range(row - queries).end
                    : repeats                              ? range(row - 1).end
                                                           : visible.first + UnmaskedKeysAt(start, visible.count());
        }
        if (own.count() > 0) all = {std::min(all.first, own.first), std::max(all.end, own.end)};
        before = visible;
      }
    });
    return all;
  }

  void Start() const {
    const auto scale = static_cast<float>(p_.attributes.scale);
    const Tensor& q = p_.q;
    ForEachHead(q, 0, rows_, [&](int64_t first, int64_t count, int64_t /*position*/, int64_t offset) {
      FloatRows from{query(first), layout_.query_stride, false};
      if (q.dtype == DType::kF32) {
        from = {q.as<float>() + offset, q.strides[2], false};
      } else {
        for (int64_t i = 0; i < count; ++i)
          ConvertToF32(q.dtype, q.at(offset + i * q.strides[2]), q.sizes[3], query(first + i));
      }
      p_.vectors.combine(BinaryOp::kMultiply, from, {&scale, 0, true}, count, q.sizes[3], query(first),
                         layout_.query_stride);
    });
    Reset(0, rows_);
  }

  void Reset(int64_t begin, int64_t end) const {
    std::fill(sums(begin), sums(end), 0.0F);
    std::fill(&largest(begin), &largest(end), kMasked);
    std::fill(&total(begin), &total(end), 0.0F);
  }

  void PackBlock() const {
    const int64_t width = microkernel_.nr();
    const int64_t key_sizes[] = {block_keys_, p_.k.sizes[3]};
    const int64_t value_sizes[] = {p_.v.sizes[3], block_keys_};
    const int64_t value_strides[] = {1, p_.v.strides[2]};
    PackPanels({BlockOf(p_.k), p_.k.dtype, 2, key_sizes, p_.k.strides + 2}, kAbsent, width, floats_);
    PackPanels({BlockOf(p_.v), p_.v.dtype, 2, value_sizes, value_strides}, kAbsent, width, floats_ + layout_.values);
    if (!p_.in_f16) return;
    ConvertFromF32(floats_, PackedFloats(block_keys_, p_.k.sizes[3], width), DType::kF16, halves());
    ConvertFromF32(floats_ + layout_.values, PackedFloats(p_.v.sizes[3], block_keys_, width), DType::kF16,
                   halves() + layout_.values);
  }

  // Prefetches part of the next block, whose rows are often too far apart for the hardware to foresee.
  void PrefetchKeys(int64_t begin, int64_t end, int64_t keys) const {
    if (!p_.packs) return;
    asm volatile("");  // GCC drops a function that only prefetches, as one without effect.
    end = std::min(end, keys - first_key_ - kBlockKeys);
    for (const Tensor* tensor : {&p_.k, &p_.v}) {
      const int64_t bytes = ElementBytes(tensor->dtype);
      for (int64_t key = kBlockKeys + begin; key < kBlockKeys + end; ++key) {
        const std::byte* row = BlockOf(*tensor) + key * tensor->strides[2] * bytes;
        for (int64_t i = 0; i < tensor->sizes[3] * bytes; i += kAlignment) __builtin_prefetch(row + i, 0, 2);
      }
    }
  }

  void AttendTile(int64_t first, int64_t count) const {
    int64_t hidden[kMaxTileQueries];  // How many of the block's first keys lie before each row's range.
    int64_t seen[kMaxTileQueries];
    for (int64_t i = 0; i < count; ++i) {
      hidden[i] = std::clamp<int64_t>(range(first + i).first - first_key_, 0, block_keys_);
      seen[i] = std::min(range(first + i).end - first_key_, block_keys_);
      if (seen[i] <= hidden[i]) seen[i] = 0;
    }
    const KeyRange keys{*std::min_element(hidden, hidden + count), *std::max_element(seen, seen + count)};
    if (keys.end == 0) return;
    ScoreKeys(first, count, keys);
    for (int64_t i = 0; i < count; ++i) {
      if (hidden[i] > 0) std::fill_n(scores(i), hidden[i], kMasked);
    }
    Weigh(first, count, seen, keys.end);
    AddValues(first, count, keys);
  }

  // Masks the scores of a tile, and turns them into weights.
  void Weigh(int64_t first, int64_t count, const int64_t* seen, int64_t keys) const {
    const float* masks[kMaxTileQueries];
    const bool adds_in_place =
        p_.mask.present() && HasFloatRuns(p_.mask, p_.mask.strides[3]) && p_.attributes.mask_fills == 0;
    if (p_.mask.present()) {
      ForEachHead(p_.mask, first, first + count, [&](int64_t row, int64_t rows, int64_t /*position*/, int64_t offset) {
        offset += first_key_ * p_.mask.strides[3];
        for (int64_t i = row - first; rows > 0; ++i, --rows, offset += p_.mask.strides[2]) {
          if (adds_in_place) masks[i] = p_.mask.as<float>() + offset;
          if (!adds_in_place) ApplyMask(offset, scores(i), seen[i]);
        }
      });
    }
    p_.vectors.weigh_scores({count, keys, scores(0), layout_.score_stride, seen, adds_in_place ? masks : nullptr,
                             &largest(first), &total(first), sums(first), layout_.sum_stride});
  }

  void ScoreKeys(int64_t first, int64_t count, const KeyRange& keys) const {
    if (p_.packs) {
      const int64_t depth = p_.q.sizes[3];
      const int64_t start = keys.first - keys.first % microkernel_.nr();
      return MultiplyTile(query(first), layout_.query_stride, count, depth, floats_ + start * (1 + depth), depth,
                          keys.end - start, {scores(0) + start, layout_.score_stride});
    }
    for (int64_t i = 0; i < count; ++i) {
      p_.vectors.dot_rows(query(first + i), KeysOf(p_.k, keys.first, keys.count()), scores(i) + keys.first);
    }
  }

  void AddValues(int64_t first, int64_t count, const KeyRange& keys) const {
    if (p_.packs) {
      return MultiplyTile(scores(0), layout_.score_stride, count, keys.end, floats_ + layout_.values, block_keys_,
                          p_.v.sizes[3], {sums(first), layout_.sum_stride, sums(first), layout_.sum_stride});
    }
    for (int64_t i = 0; i < count; ++i) {
      p_.vectors.add_rows(scores(i) + keys.first, KeysOf(p_.v, keys.first, keys.count()), sums(first + i));
    }
  }

  // If the output has an addend, that is its own data.
  void MultiplyTile(const float* lhs, int64_t lhs_stride, int64_t m, int64_t k, const float* panels, int64_t packed_k,
                    int64_t n, const FloatOutput& to) const {
    const int64_t bytes = p_.in_f16 ? sizeof(Float16) : sizeof(float);
    GemmArgs args{m,
                  n,
                  k,
                  reinterpret_cast<const std::byte*>(lhs),
                  lhs_stride * bytes,
                  reinterpret_cast<const std::byte*>(panels),
                  (1 + packed_k) * microkernel_.nr() * bytes,
                  to};
    if (!p_.in_f16) return microkernel_.Multiply(args);

    const int64_t stride = layout_.half_stride;
    Float16* left = halves() + layout_.queries;
    Float16* product = left + kMaxTileQueries * stride;
    for (int64_t row = 0; row < m; ++row) ConvertFromF32(lhs + row * lhs_stride, k, DType::kF16, left + row * stride);
    args.lhs = reinterpret_cast<const std::byte*>(left);
    args.lhs_stride = stride * bytes;
    args.panels = reinterpret_cast<const std::byte*>(halves() + (panels - floats_));
    args.f16_out = {product, stride};
    microkernel_.Multiply(args);
    constexpr float kOne = 1;
    for (int64_t row = 0; row < m; ++row, product += stride) {
      float* out = to.data + row * to.stride;
      to.addend != nullptr ? p_.vectors.add_rows(&kOne, {product, DType::kF16, 0, 1, n}, out)
                           : ConvertToF32(DType::kF16, product, n, out);
    }
  }

  void ApplyMask(int64_t offset, float* scores, int64_t count) const {
    if (count == 0) return;
    const Tensor& mask = p_.mask;
    const float* addend = FetchRun(mask, offset, mask.strides[3], count, floats_ + layout_.mask);
    if (p_.attributes.mask_fills == 0) {
      return p_.vectors.combine(BinaryOp::kAdd, {scores, 0, false}, {addend, 0, false}, 1, count, scores, 0);
    }
    for (int64_t i = 0; i < count; ++i) scores[i] = addend[i] != 0 ? addend[i] : scores[i];
  }

  // A tile gives hidden keys a weight of zero, which does not cancel a NaN or an infinity in them or their values.
  void RepairRows() {
    if (!p_.hides_keys) return;
    const auto sum_of = [&](const float* from, int64_t count) {
      return p_.vectors.fold_run(FoldOp::kSum, from, count);
    };
    if (std::isfinite(sum_of(&total(0), rows_) + sum_of(sums(0), rows_ * layout_.sum_stride))) return;
    for (int64_t row = 0; row < rows_; ++row) {
      const bool is_finite = std::isfinite(total(row)) && AreFinite(sums(row), p_.v.sizes[3]);
      if (!is_finite && !HasNan(query(row), p_.q.sizes[3])) AttendKeyByKey(row);
    }
  }

  // Computes a row again, without reading its hidden keys.
  void AttendKeyByKey(int64_t row) {
    int64_t mask_offset = 0;
    if (p_.mask.present()) {
      ForEachHead(p_.mask, row, row + 1, [&](int64_t, int64_t, int64_t, int64_t offset) { mask_offset = offset; });
    }
    const KeyRange keys = range(row);
    const HiddenKeys hidden(p_.mask, mask_offset + keys.first * p_.mask.strides[3], keys.count());
    Reset(row, row + 1);
    float* weights = scores(0);
    for (first_key_ = keys.first; first_key_ < keys.end; first_key_ += kBlockKeys) {
      const int64_t count = std::min(kBlockKeys, keys.end - first_key_);
      const int64_t done = first_key_ - keys.first;
      std::fill_n(weights, count, kMasked);
      for (int64_t key = 0; key < count; ++key) {
        if (hidden.Has(done + key)) continue;
        p_.vectors.dot_rows(query(row), KeysOf(p_.k, key, 1), weights + key);
      }
      Weigh(row, 1, &count, count);
      for (int64_t key = 0; key < count; ++key) {
        if (weights[key] == 0 && hidden.Has(done + key)) continue;
        p_.vectors.add_rows(weights + key, KeysOf(p_.v, key, 1), sums(row));
      }
    }
  }

  // Computes a row that sees no key over all keys, as AttentionAttributes::blind_mask asks.
  void AttendBlindly(int64_t row) {
    const auto fill = static_cast<float>(p_.attributes.blind_mask);
    Reset(row, row + 1);
    float* weights = scores(0);
    for (first_key_ = 0; first_key_ < p_.k.sizes[2]; first_key_ += kBlockKeys) {
      const int64_t count = std::min(kBlockKeys, p_.k.sizes[2] - first_key_);
      p_.vectors.dot_rows(query(row), KeysOf(p_.k, 0, count), weights);
      for (int64_t key = 0; key < count; ++key)
        weights[key] = fill + (p_.attributes.mask_fills != 0 ? 0 : weights[key]);
      p_.vectors.weigh_scores({1, count, weights, layout_.score_stride, &count, nullptr, &largest(row), &total(row),
                               sums(row), layout_.sum_stride});
      p_.vectors.add_rows(weights, KeysOf(p_.v, 0, count), sums(row));
    }
  }

  // Divides the sums by their totals.
  void Finish() const {
    const bool zero = p_.attributes.zero_masked_rows != 0 || p_.k.sizes[2] == 0;
    for (int64_t row = 0; row < rows_; ++row) {
      if (total(row) == 0) std::fill_n(sums(row), layout_.sum_stride, zero || range(row).is_skipped() ? 0 : NAN);
      total(row) = total(row) == 0 ? 1 : 1 / total(row);
    }
    const Tensor& out = p_.out;
    const bool is_f32 = out.dtype == DType::kF32;
    ForEachHead(out, 0, rows_, [&](int64_t first, int64_t count, int64_t /*position*/, int64_t offset) {
      p_.vectors.combine(BinaryOp::kMultiply, {sums(first), layout_.sum_stride, false}, {&total(first), 1, true}, count,
                         out.sizes[3], is_f32 ? out.as<float>() + offset : sums(first),
                         is_f32 ? out.strides[2] : layout_.sum_stride);
      for (int64_t i = 0; i < count && !is_f32; ++i) {
        ConvertFromF32(sums(first + i), out.sizes[3], out.dtype, out.at(offset + i * out.strides[2]));
      }
    });
  }

  const Problem& p_;
  const ScratchLayout& layout_;
  const GemmMicrokernel& microkernel_;
  float* floats_;
  int64_t batch_;
  int64_t key_head_;
  int64_t first_row_;
  int64_t rows_;
  int64_t first_key_ = 0;
  int64_t block_keys_ = 0;
};

template <bool kInF16>
Status InferTiled(const Call& call, Results& results) {
  if (kInF16 && call.input(0).dtype != DType::kF16) return Invalid("takes only f16");
  if (!ComputesInF32(call.input(0).dtype)) return Invalid("takes only f32, f16 and bf16");
  return kAttention.infer(call, results);
}

template <bool kInF16>
Scratch TiledScratch(const Call& call) {
  return {0, SaturatingMultiply(ScratchLayout(call, kInF16).end, sizeof(float))};
}

int LastAxisExceptOfMasks(const Call& call, size_t operand) {
  return operand >= attention_input::kMask && operand < call.inputs.size() ? kAnyAxis : 3;
}

// The multiply-adds of the scores are shared among a row's results.
int64_t AttentionMacs(const Call& call) {
  const Tensor& v = call.input(2);
  return v.sizes[2] + v.sizes[2] * call.input(0).sizes[3] / std::max<int64_t>(v.sizes[3], 1);
}

Status RunTiled(const Call& call, bool allows_f16) {
  const Problem problem(call, allows_f16);
  const Tensor& k = problem.k;
  const int64_t cost = SaturatingMultiply(std::min(problem.rows, kTaskQueries), k.sizes[2] * k.sizes[3]);
  ForEachRange(call, k.sizes[0] * k.sizes[1] * problem.tasks.parts, cost,
               [&](int64_t begin, int64_t end, std::byte* scratch) {
                 for (int64_t index = begin; index < end; ++index) Task(problem, index, scratch).Run();
               });
  return Ok();
}

template <bool kInF16>
constexpr Kernel AttentionKernel(const char* name) {
  return Kernel(name)
      .Attributes<AttentionAttributes>(PREHEAT_ATTENTION_FIELDS)
      .Inputs(3, 3)
      .Infer(InferTiled<kInF16>)
      .NeedsScratch(TiledScratch<kInF16>)
      .NeedsUnitAxis(LastAxisExceptOfMasks)
      .Run([](const Call& call) { return RunTiled(call, kInF16); })
      .CountsMacs(AttentionMacs)
      .Replaces(kAttention);
}

}  // namespace

constexpr Kernel kTiledAttention = AttentionKernel<false>("tiled_attention");
constexpr Kernel kF16Attention = AttentionKernel<true>("f16_attention");

}  // namespace preheat
