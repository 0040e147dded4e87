#include "kernels/portable/counting.h"

#include <algorithm>

#include "kernels/common/tasks.h"

namespace preheat {
namespace {

Status InferBincount(const Call& call, Results& results) {
  const Tensor& indices = call.input(0);
  const Tensor& weights = call.input(1);
  if (!IsInteger(indices.dtype) || indices.rank != 1) return Invalid("the input must be a row of integers");
  if (weights.present() && (!IsFloat(weights.dtype) || IsHalf(weights.dtype) || weights.rank != 1 ||
                            !call.Agree(weights.sizes[0], indices.sizes[0]))) {
    return Invalid("the weights must be a row of {} f32 or f64 numbers", indices.sizes[0]);
  }
  const int64_t sizes[] = {call.attributes<BincountAttributes>().length};
  results.Add(weights.present() ? weights.dtype : DType::kI64, sizes);
  return Ok();
}

template <typename T>
Status AddToBins(const Call& call) {
  const Tensor& indices = call.input(0);
  const Tensor& weights = call.input(1);
  const int64_t length = call.output().sizes[0];
  T* bins = call.output().as<T>();
  std::fill_n(bins, length, 0);
  T amounts[kRunCapacity];
  std::fill_n(amounts, kRunCapacity, 1);
  for (int64_t first = 0; first < indices.sizes[0]; first += kRunCapacity) {
    const int64_t count = std::min(kRunCapacity, indices.sizes[0] - first);
    int64_t run[kRunCapacity];
    LoadRun(indices, first * indices.strides[0], indices.strides[0], count, run);
    if (weights.present()) LoadRun(weights, first * weights.strides[0], weights.strides[0], count, amounts);
    for (int64_t i = 0; i < count; ++i) {
      if (run[i] < 0 || run[i] >= length) return Invalid("{} is in none of the {} bins", run[i], length);
      bins[run[i]] += amounts[i];
    }
  }
  return Ok();
}

Status RunBincount(const Call& call) {
  return WithWorkingType(call.output().dtype, [&](auto zero) { return AddToBins<decltype(zero)>(call); });
}

// Sets the flag of each of `count` rows from row `first` on that differs from the row before it.
template <typename T>
void MarkChanges(const Tensor& x, int64_t first, int64_t count, uint8_t* __restrict flags) {
  for (int64_t column = 0; column < x.sizes[1]; ++column) {
    T values[kRunCapacity + 1];
    LoadRun(x, (first - 1) * x.strides[0] + column * x.strides[1], x.strides[0], count + 1, values);
    for (int64_t i = 0; i < count; ++i) flags[i] |= static_cast<uint8_t>(values[i] != values[i + 1]);
  }
}

// Calls visit(row, flag) for each row after the first, with a flag of 1 if a run begins there and of 0 otherwise.
template <typename Visit>
[[gnu::always_inline]] inline void ForEachLaterRow(const Tensor& x, const Visit& visit) {
  if (x.dtype == DType::kI64 && x.sizes[1] == 1) {  // Token ids and labels need no conversion.
    const int64_t* values = x.as<int64_t>();
    const int64_t rows = x.sizes[0];
    const int64_t step = x.strides[0];
    for (int64_t row = 1; row < rows; ++row, values += step) visit(row, values[0] != values[step] ? 1 : 0);
    return;
  }
  const auto mark = WithWorkingType(x.dtype, [](auto zero) { return &MarkChanges<decltype(zero)>; });
  InRuns(x.sizes[0] - 1, [&](int64_t before, int64_t count) {
    uint8_t flags[kRunCapacity] = {};
    mark(x, before + 1, count, flags);
    for (int64_t i = 0; i < count; ++i) visit(before + 1 + i, flags[i]);
  });
}

Status InferRunEdges(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  if (!IsReal(x.dtype) || x.rank != 2) return Invalid("the input must be a matrix of real numbers");
  int64_t runs = x.sizes[0];
  if (x.data != nullptr && x.sizes[0] > 0) {
    runs = 1;
    if (x.sizes[1] > 0) ForEachLaterRow(x, [&](int64_t /*row*/, int64_t flag) { runs += flag; });
  }
  const int64_t sizes[] = {runs + 1};
  results.Add(DType::kI64, sizes);
  return Ok();
}

int AxisOfResults(const Call& call, size_t operand) { return operand < call.inputs.size() ? kAnyAxis : 0; }

Status RunRunEdges(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t runs = call.output().sizes[0] - 1;
  auto* edges = call.output().as<int64_t>();
  int64_t found = std::min<int64_t>(x.sizes[0], 1);
  edges[0] = 0;
  // Every row is written as the start of the next run, and stays if it is one, so no branch depends on the data.
  ForEachLaterRow(x, [&](int64_t row, int64_t flag) {
    edges[std::min(found, runs)] = row;
    found += flag;
  });
  edges[runs] = x.sizes[0];
  return found == runs ? Ok() : Invalid("there are {} runs, not {}", found, runs);
}

}  // namespace

constexpr Kernel kBincount = Kernel("bincount")
                                 .Attributes<BincountAttributes>("length")
                                 .Inputs(1, 1)
                                 .Infer(InferBincount)
                                 .NeedsUnitAxis(AxisOfResults)
                                 .Run(RunBincount)
                                 .CanFail();

constexpr Kernel kRunEdges = Kernel("run_edges")
                                 .Inputs(1)
                                 .Infer(InferRunEdges)
                                 .NeedsUnitAxis(AxisOfResults)
                                 .Run(RunRunEdges)
                                 .CanFail()
                                 .ShapeFromData();

}  // namespace preheat
