#include "kernels/portable/delta_rule.h"

#include <algorithm>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

enum Input : uint8_t { kQueries, kKeys, kValues, kDecay, kBeta, kState };

// The state's columns are independent, so each task keeps this many in its scratch while it runs through all tokens.
constexpr int64_t kColumns = 32;
using StateRow = float[kColumns];

void RunColumns(const Call& call, const Tensor& decay, int64_t batch, int64_t group, int64_t first, StateRow* state) {
  const Tensor& keys = call.input(kKeys);
  const int64_t key_size = keys.sizes[3];
  const int64_t count = std::min(kColumns, call.input(kValues).sizes[3] - first);
  const int64_t heads = call.input(kQueries).sizes[1] / keys.sizes[1];
  const auto offset = [&](const Tensor& tensor, int64_t head, int64_t row, int64_t column) {
    return batch * tensor.strides[0] + head * tensor.strides[1] + row * tensor.strides[2] + column * tensor.stride(-1);
  };
  const auto load = [&](const Tensor& from, int64_t row, float* to) {
    std::fill_n(to, kColumns, 0);
    LoadRun(from, offset(from, group, row, first), from.strides[3], count, to);
  };
  const auto store = [&](const float* from, const Tensor& to, int64_t head, int64_t row) {
    StoreRun(from, count, to, offset(to, head, row, first), to.strides[3]);
  };

  for (int64_t d = 0; d < key_size; ++d) load(call.input(kState), d, state[d]);
  for (int64_t token = 0; token < keys.sizes[2]; ++token) {
    const auto element = [&](const Tensor& from, int64_t head, int64_t d) {
      return Load<float>(from, offset(from, head, token, d));
    };
    StateRow error;
    load(call.input(kValues), token, error);
    for (int64_t d = 0; d < key_size; ++d) {
      const float kept = element(decay, group, d);
      const float key = element(keys, group, d);
      for (float& cell : state[d]) cell *= kept;
      for (int64_t i = 0; i < kColumns; ++i) error[i] -= key * state[d][i];
    }
    const float beta = element(call.input(kBeta), group, 0);
    for (int64_t d = 0; d < key_size; ++d) {
      const float step = beta * element(keys, group, d);
      for (int64_t i = 0; i < kColumns; ++i) state[d][i] += step * error[i];
    }
    for (int64_t head = group * heads; head < (group + 1) * heads; ++head) {
      StateRow sums = {};
      for (int64_t d = 0; d < key_size; ++d) {
        const float query = element(call.input(kQueries), head, d);
        for (int64_t i = 0; i < kColumns; ++i) sums[i] += query * state[d][i];
      }
      store(sums, call.output(0), head, token);
    }
  }
  for (int64_t d = 0; d < key_size; ++d) store(state[d], call.output(1), group, d);
}

Status RunDeltaRule(const Call& call) {
  const Tensor& values = call.input(kValues);
  const LocalTensor decay = LocalTensor(call.input(kDecay)).BroadcastTo(call.input(kKeys).shape());
  const int64_t groups = values.sizes[1];
  const int64_t across = DivideRoundingUp(values.sizes[3], kColumns);
  call.ParallelFor(values.sizes[0] * groups * across, [&](int64_t task, std::byte* scratch) {
    RunColumns(call, decay, task / across / groups, task / across % groups, task % across * kColumns,
               reinterpret_cast<StateRow*>(scratch));
  });
  return Ok();
}

Scratch ColumnsOfState(const Call& call) {
  return {0, SaturatingMultiply(call.input(kKeys).sizes[3], sizeof(StateRow))};
}

Status CheckShape(const Call& call, Input input, std::initializer_list<int64_t> shape) {
  const Tensor& tensor = call.input(input);
  const auto agree = [&](int64_t a, int64_t b) { return call.Agree(a, b); };
  const bool fits = std::equal(shape.begin(), shape.end(), tensor.sizes, tensor.sizes + tensor.rank, agree);
  return fits && tensor.dtype == DType::kF32 ? Ok() : Invalid("operand {} must be f32, and fit the keys' shape", input);
}

Status InferDeltaRule(const Call& call, Results& results) {
  const Tensor& queries = call.input(kQueries);
  const Tensor& keys = call.input(kKeys);
  if (queries.rank != 4 || keys.rank != 4 || call.input(kValues).rank != 4 || keys.dtype != DType::kF32) {
    return Invalid("queries, keys and values must be f32, of rank 4");
  }
  const int64_t* k = keys.sizes;
  const int64_t width = call.input(kValues).sizes[3];
  PREHEAT_TRY(CheckShape(call, kQueries, {k[0], queries.sizes[1], k[2], k[3]}));
  PREHEAT_TRY(CheckShape(call, kValues, {k[0], k[1], k[2], width}));
  PREHEAT_TRY(CheckBroadcastsTo(call, kDecay, DType::kF32, keys.shape()));
  PREHEAT_TRY(CheckShape(call, kBeta, {k[0], k[1], k[2]}));
  PREHEAT_TRY(CheckShape(call, kState, {k[0], k[1], k[3], width}));
  if (!call.Agree(k[1] == 0 ? queries.sizes[1] : queries.sizes[1] % k[1], 0)) {
    return Invalid("{} query heads cannot share {} key heads", queries.sizes[1], k[1]);
  }
  results.Add(DType::kF32, queries.shape()).sizes[3] = width;
  results.Add(DType::kF32, call.input(kState).shape());
  return Ok();
}

}  // namespace

constexpr Kernel kDeltaRule =
    Kernel("delta_rule").Inputs(6).Infer(InferDeltaRule).NeedsScratch(ColumnsOfState).Run(RunDeltaRule);

}  // namespace preheat
