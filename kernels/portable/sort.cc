// Elements of every dtype are loaded as integer keys that compare as they do, so each kernel is compiled once.
#include "kernels/portable/sort.h"

#include <cstring>
#include <limits>

#include "kernels/common/axis_spans.h"
#include "kernels/common/half.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"

namespace preheat {
namespace {

constexpr int64_t kLargestKey = std::numeric_limits<int64_t>::max();

bool IsNanKey(const AxisSpan& span, int64_t key) { return key == kLargestKey && IsFloat(span.tensor.dtype); }

// Loads at most kRunCapacity elements as keys.
void LoadKeys(const AxisSpan& span, int64_t start, int64_t count, int64_t* keys) {
  if (!IsFloat(span.tensor.dtype)) {
    span.Load(start, count, keys);
    return FlipIfUnsigned(span.tensor.dtype, keys, count);
  }
  double values[kRunCapacity];
  span.Load(start, count, values);
  for (int64_t i = 0; i < count; ++i) {
    const auto magnitude = BitCast<int64_t>(std::fabs(values[i]));
    keys[i] = IsNan(values[i]) ? kLargestKey : values[i] < 0 ? -magnitude : magnitude;
  }
}

template <typename Visit>
void ForEachKey(const AxisSpan& span, int64_t length, const Visit& visit) {
  InRuns(length, [&](int64_t start, int64_t count) {
    int64_t keys[kRunCapacity];
    LoadKeys(span, start, count, keys);
    for (int64_t i = 0; i < count; ++i) visit(start + i, keys[i]);
  });
}

// Writes input element `index`, and that index, at `position` of the results. `spans` are input, values and indices.
void Pick(const AxisSpan* spans, int64_t position, int64_t index) {
  std::memcpy(spans[1].at(position), spans[0].at(index), static_cast<size_t>(ElementBytes(spans[0].tensor.dtype)));
  std::memcpy(spans[2].at(position), &index, sizeof(index));
}

Status CheckSortable(const Tensor& in, int64_t axis) {
  return IsReal(in.dtype) ? CheckAxis(axis, in.rank) : Invalid("complex values have no order");
}

Status AddValuesAndIndices(const Tensor& in, int64_t axis, int64_t length, Results& results) {
  for (const DType dtype : {in.dtype, DType::kI64}) results.Add(dtype, in.shape()).sizes[axis] = length;
  return Ok();
}

Status InferSort(const Call& call, Results& results) {
  const auto sort = call.attributes<SortAttributes>();
  const Tensor& in = call.input(0);
  PREHEAT_TRY(CheckSortable(in, sort.axis));
  const int64_t size = in.sizes[sort.axis];
  const bool fits = sort.count >= 0 && sort.count <= size;
  if (!fits && sort.count != -1 && !call.sizes_are_bounds) {
    return Invalid("cannot take {} elements from axis {}, of size {}", sort.count, sort.axis, size);
  }
  return AddValuesAndIndices(in, sort.axis, fits ? sort.count : size, results);
}

struct Entry {
  int64_t key;
  int64_t index;

  bool operator<(const Entry& other) const { return key != other.key ? key < other.key : index < other.index; }
};

Scratch SortScratch(const Call& call) {
  return {0, SaturatingMultiply(call.input(0).sizes[call.attributes<SortAttributes>().axis], sizeof(Entry))};
}

Status RunSort(const Call& call) {
  const auto sort = call.attributes<SortAttributes>();
  const int64_t length = call.input(0).sizes[sort.axis];
  const int64_t count = call.output().sizes[sort.axis];
  const auto sort_span = [&](const AxisSpan* spans, std::byte* scratch) {
    auto* entries = reinterpret_cast<Entry*>(scratch);
    ForEachKey(spans[0], length, [&](int64_t i, int64_t key) { entries[i] = {sort.descending != 0 ? ~key : key, i}; });
    if (count < length / 2) {
      std::partial_sort(entries, entries + count, entries + length);
    } else {
      std::sort(entries, entries + length);
    }
    for (int64_t i = 0; i < count; ++i) Pick(spans, i, entries[i].index);
  };
  ForEachAxisSpan(call, sort.axis, {&call.input(0), &call.output(0), &call.output(1), &kAbsent}, sort_span);
  return Ok();
}

Status InferExtremum(const Call& call, Results& results) {
  const auto extremum = call.attributes<ExtremumAttributes>();
  const Tensor& in = call.input(0);
  PREHEAT_TRY(CheckSortable(in, extremum.axis));
  const int64_t size = in.sizes[extremum.axis];
  if (extremum.running == 0 && size == 0 && !call.sizes_are_bounds) {
    return Invalid("axis {} is empty, and so has no minimum or maximum", extremum.axis);
  }
  return AddValuesAndIndices(in, extremum.axis, extremum.running != 0 ? size : 1, results);
}

Status RunExtremum(const Call& call) {
  const auto extremum = call.attributes<ExtremumAttributes>();
  const bool running = extremum.running != 0;
  const auto scan_span = [&](const AxisSpan* spans, std::byte* /*scratch*/) {
    Entry best{std::numeric_limits<int64_t>::min(), 0};
    ForEachKey(spans[0], call.input(0).sizes[extremum.axis], [&](int64_t i, int64_t key) {
      const int64_t merit = extremum.largest != 0 || IsNanKey(spans[0], key) ? key : ~key;
      if (merit > best.key || (running && merit == best.key)) best = {merit, i};
      if (running) Pick(spans, i, best.index);
    });
    if (!running) Pick(spans, 0, best.index);
  };
  ForEachAxisSpan(call, extremum.axis, {&call.input(0), &call.output(0), &call.output(1), &kAbsent}, scan_span);
  return Ok();
}

Status InferSearch(const Call& call, Results& results) {
  const Tensor& sorted = call.input(0);
  const Tensor& values = call.input(1);
  PREHEAT_TRY(CheckSortable(sorted, 0));
  if (values.dtype != sorted.dtype) return Invalid("the operands have different dtypes");
  if (sorted.rank > 1 && sorted.rank != values.rank) return Invalid("ranks {} and {} differ", sorted.rank, values.rank);
  for (int axis = 0; axis < sorted.rank - 1; ++axis) {
    if (!call.Agree(sorted.sizes[axis], values.sizes[axis])) {
      return Invalid("sizes {} and {} differ along axis {}", sorted.sizes[axis], values.sizes[axis], axis);
    }
  }
  results.Add(DType::kI64, values.shape());
  return Ok();
}

Status RunSearch(const Call& call) {
  const bool right = call.attributes<SearchAttributes>().right != 0;
  const Tensor& sorted = call.input(0);
  const Tensor& values = call.input(1);
  LocalTensor starts(sorted);
  starts.own_sizes[sorted.rank - 1] = 1;
  const StridedWalk walk({&call.output(), &values, &starts});
  ForEachShortRun(call, walk, [&](const int64_t* offsets, int64_t length) {
    int64_t found[kRunCapacity];
    LoadKeys(AxisSpan(values, offsets[1], walk.run_stride(1)), 0, length, found);
    for (int64_t i = 0; i < length; ++i) {
      const AxisSpan span(sorted, offsets[2] + i * walk.run_stride(2), sorted.stride(-1));
      int64_t low = 0;
      for (int64_t high = sorted.size(-1); low < high;) {
        const int64_t middle = low + (high - low) / 2;
        int64_t key = 0;
        LoadKeys(span, middle, 1, &key);
        if (key < found[i] || (right && key == found[i]) || IsNanKey(span, key)) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      found[i] = low;
    }
    StoreRun(found, length, call.output(), offsets[0], walk.run_stride(0));
  });
  return Ok();
}

}  // namespace

constexpr Kernel kSort = Kernel("sort")
                             .Attributes<SortAttributes>(PREHEAT_SORT_FIELDS)
                             .Inputs(1)
                             .Infer(InferSort)
                             .NeedsScratch(SortScratch)
                             .Run(RunSort);
constexpr Kernel kExtremum = Kernel("extremum")
                                 .Attributes<ExtremumAttributes>(PREHEAT_EXTREMUM_FIELDS)
                                 .Inputs(1)
                                 .Infer(InferExtremum)
                                 .Run(RunExtremum);
constexpr Kernel kSearch =
    Kernel("search").Attributes<SearchAttributes>("right:b").Inputs(2).Infer(InferSearch).Run(RunSearch);

}  // namespace preheat
