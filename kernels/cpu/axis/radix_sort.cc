// Each element becomes an entry: a 32-bit key above its index. Short lines are ranked by comparing all pairs, a few of
// many elements are kept in a heap, and other lines get a radix sort.
#include "kernels/cpu/axis/radix_sort.h"

#include <utility>

#include "kernels/common/axis_spans.h"
#include "kernels/cpu/axis/sort_loops.h"
#include "kernels/cpu/copy/copy_loops.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/unroll.h"
#include "kernels/portable/sort.h"

namespace preheat {
namespace {

using Entry = uint64_t;
constexpr int kKeyShift = 32;
constexpr int kMaxDigitBits = 11;
constexpr int64_t kMaxCounters = 3 << kMaxDigitBits;
constexpr int64_t kMaxRanked = 256;  // No set of loops ranks more.

Entry EntryOf(int32_t key, int64_t index) {
  return Entry{static_cast<uint32_t>(key) ^ 0x80000000U} << kKeyShift | static_cast<Entry>(index);
}

// Puts an entry at `place` in a heap that has the largest on top, or further down.
void SiftDown(Entry* heap, int64_t size, int64_t place, Entry entry) {
  for (int64_t child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
    child += static_cast<int64_t>(heap[std::min(child + 1, size - 1)] > heap[child]);
    if (heap[child] < entry) break;
    heap[place] = heap[child];
  }
  heap[place] = entry;
}

// Sorts by the keys alone, and stably. It returns whichever of the two arrays holds the result.
template <int kBits>
Entry* SortByDigits(Entry* entries, Entry* spare, int64_t count, uint32_t* counters) {
  constexpr int kDigits = (32 + kBits - 1) / kBits;
  constexpr uint32_t kValues = 1U << kBits;
  const auto digit_of = [](Entry entry, int digit) { return entry >> (kKeyShift + digit * kBits) & (kValues - 1); };
  std::fill_n(counters, kDigits * kValues, 0);
  for (int64_t i = 0; i < count; ++i) {
    PREHEAT_UNROLL
    for (int digit = 0; digit < kDigits; ++digit) ++counters[digit * kValues + digit_of(entries[i], digit)];
  }
  for (int digit = 0; digit < kDigits; ++digit) {
    uint32_t* places = counters + digit * kValues;
    if (places[digit_of(entries[0], digit)] == count) continue;
    for (uint32_t value = 0, place = 0; value < kValues; ++value) place += std::exchange(places[value], place);
    for (int64_t i = 0; i < count; ++i) spare[places[digit_of(entries[i], digit)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

class Sorting {
 public:
  Sorting(const Call& call, int64_t lowest_integer)
      : sort_(call.attributes<SortAttributes>()),
        length_(call.input(0).sizes[sort_.axis]),
        count_(call.output().sizes[sort_.axis]),
        lowest_integer_(lowest_integer) {}

  // The spans are those of the input, the values and the indices.
  void Sort(const AxisSpan* spans, std::byte* scratch) const {
    auto* entries = reinterpret_cast<Entry*>(scratch);
    if (count_ <= length_ / 16 && length_ > loops_.most_ranked / 2) {
      KeepFirst(spans[0], entries);
    } else if (length_ <= loops_.most_ranked) {
      Rank(spans[0], entries);
    } else {
      InRuns(length_, [&](int64_t first, int64_t count) {
        int32_t keys[kRunCapacity];
        LoadKeys(spans[0], first, count, keys);
        for (int64_t i = 0; i < count; ++i) entries[first + i] = EntryOf(keys[i], first + i);
      });
      const auto sort = length_ < 2 * kMaxCounters ? SortByDigits<8> : SortByDigits<kMaxDigitBits>;
      entries = sort(entries, entries + length_, length_, reinterpret_cast<uint32_t*>(entries + 2 * length_));
    }
    auto* indices = reinterpret_cast<int64_t*>(spans[2].at(0));
    for (int64_t i = 0, stride = spans[2].stride; i < count_; ++i) {
      entries[i] &= UINT32_MAX;
      indices[i * stride] = static_cast<int64_t>(entries[i]);
    }
    const int64_t bytes = ElementBytes(spans[0].tensor.dtype);
    HostLoops<CopyLoops>().gather({spans[0].at(0), 0, spans[1].at(0), spans[1].stride * bytes,
                                   reinterpret_cast<const int64_t*>(entries), 1, spans[0].stride * bytes, count_,
                                   bytes});
  }

 private:
  // Loads at most kRunCapacity keys, and returns the least.
  int32_t LoadKeys(const AxisSpan& span, int64_t first, int64_t count, int32_t* keys) const {
    if (IsFloat(span.tensor.dtype)) {
      RunBuffer buffer;
      const float* run = FetchRun(span.tensor, span.offset + first * span.stride, span.stride, count, buffer.values);
      return loops_.make_keys(run, count, sort_.descending != 0, keys);
    }
    int64_t values[kRunCapacity];
    span.Load(first, count, values);
    int32_t least = INT32_MAX;
    for (int64_t i = 0; i < count; ++i) {
      keys[i] = static_cast<int32_t>(values[i] - lowest_integer_ + INT32_MIN) ^ (sort_.descending != 0 ? -1 : 0);
      least = std::min(least, keys[i]);
    }
    return least;
  }

  void Rank(const AxisSpan& span, Entry* entries) const {
    int32_t keys[kMaxRanked];
    int32_t positions[kMaxRanked];
    InRuns(length_, [&](int64_t first, int64_t count) { LoadKeys(span, first, count, keys + first); });
    loops_.rank(keys, length_, positions);
    for (int64_t i = 0; i < length_; ++i) entries[positions[i]] = static_cast<Entry>(i);
  }

  // The top of the heap is the entry to beat. Most runs have none that does, and are passed over as a whole.
  void KeepFirst(const AxisSpan& span, Entry* heap) const {
    const int64_t size = count_;
    std::fill_n(heap, size, UINT64_MAX);
    InRuns(length_, [&](int64_t first, int64_t count) {
      int32_t keys[kRunCapacity];
      if (EntryOf(LoadKeys(span, first, count, keys), first) > heap[0]) return;
      int32_t candidates[kRunCapacity];
      int64_t found = 0;
      const Entry bar = heap[0];
      for (int32_t i = 0; i < count; ++i) {
        candidates[found] = i;
        found += static_cast<int64_t>(EntryOf(keys[i], first) < bar);
      }
      for (int64_t i = 0; i < found; ++i) {
        const Entry entry = EntryOf(keys[candidates[i]], first + candidates[i]);
        if (entry < heap[0]) SiftDown(heap, size, 0, entry);
      }
    });
    for (int64_t left = size - 1; left > 0; --left) SiftDown(heap, left, 0, std::exchange(heap[left], heap[0]));
  }

  const SortLoops& loops_ = HostLoops<SortLoops>();
  SortAttributes sort_;
  int64_t length_;
  int64_t count_;
  int64_t lowest_integer_;
};

Status InferSort(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  const DType dtype = call.input(0).dtype;
  return dtype != DType::kF64 && dtype != DType::kU64 ? Ok() : Failure(Code::kUnsupported, "the keys have 32 bits");
}

// Two arrays of entries, which is what the portable kernel needs too, and the counters of a radix sort.
Scratch SortScratch(const Call& call) {
  const int64_t length = call.input(0).sizes[call.attributes<SortAttributes>().axis];
  const int64_t counters = length < 2 * kMaxCounters ? 4 << 8 : kMaxCounters;
  return {0, SaturatingAdd(SaturatingMultiply(length, 2 * sizeof(Entry)), counters * int64_t{sizeof(uint32_t)})};
}

// Integers that span more than 32 bits, and tensors of over 2 GiB, are left to the portable kernel.
Status RunSort(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.attributes<SortAttributes>().axis;
  int64_t lowest = 0;
  int64_t highest = 0;
  if (!IsFloat(x.dtype)) {
    lowest = highest = Load<int64_t>(x);
    ForEachValue<int64_t>(x, [&](int64_t value) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    });
  }
  const bool is_wide = static_cast<uint64_t>(highest) - static_cast<uint64_t>(lowest) > UINT32_MAX;
  if (is_wide || std::max(x.ExtentBytes(), x.sizes[axis]) > INT32_MAX) return kSort.run(call);
  const Sorting sorting(call, lowest);
  ForEachAxisSpan(call, axis, {&x, &call.output(0), &call.output(1), &kAbsent},
                  [&](const AxisSpan* spans, std::byte* scratch) { sorting.Sort(spans, scratch); });
  return Ok();
}

}  // namespace

constexpr Kernel kRadixSort = Kernel("radix_sort")
                                  .Replaces(kSort)
                                  .Attributes<SortAttributes>(PREHEAT_SORT_FIELDS)
                                  .Inputs(1)
                                  .Infer(InferSort)
                                  .NeedsScratch(SortScratch)
                                  .Run(RunSort);

}  // namespace preheat
