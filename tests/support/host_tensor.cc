#include "tests/support/host_tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/common/elements.h"

namespace preheat::testing {
namespace {

std::shared_ptr<std::byte> Poisoned(int64_t bytes) {
  constexpr std::align_val_t kAligned{kAlignment};
  void* block = std::memset(::operator new(bytes + kOverreadBytes, kAligned), 0xFF, bytes + kOverreadBytes);
  return {static_cast<std::byte*>(block), [](std::byte* owned) { ::operator delete(owned, kAligned); }};
}

std::vector<Tensor> Views(const std::vector<HostTensor>& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace

HostTensor::HostTensor(const TensorType& type) : LocalTensor(type, nullptr) { AllocateExtent(); }

HostTensor::HostTensor(DType element, const Shape& shape, const std::vector<double>& values)
    : HostTensor(TensorType::Of(element, shape)) {
  EXPECT_EQ(static_cast<int64_t>(values.size()), ElementCount());
  StoreRun(values.data(), std::min<int64_t>(ElementCount(), static_cast<int64_t>(values.size())), *this, 0, 1);
}

void HostTensor::AllocateExtent() {
  storage_ = Poisoned(ExtentBytes());
  data = storage_.get();
}

HostTensor HostTensor::Random(DType element, const Shape& shape, std::mt19937& random, double low, double high) {
  std::vector<double> values(TensorType::Of(element, shape).ElementCount());
  for (double& value : values) {
    value = std::uniform_real_distribution<double>(low, high)(random);
    if (!IsFloat(element)) value = std::round(value);
  }
  return {element, shape, values};
}

HostTensor HostTensor::CopyOf(const Tensor& tensor) {
  HostTensor copy(TensorType::Of(tensor));
  CopyElements(tensor, copy);
  return copy;
}

HostTensor HostTensor::Scrambled(std::mt19937& random, int unit_axis) const {
  if (!present()) return *this;
  std::vector<int> inner_first(rank);
  std::iota(inner_first.begin(), inner_first.end(), 0);
  std::shuffle(inner_first.begin(), inner_first.end(), random);
  std::stable_partition(inner_first.begin(), inner_first.end(), [&](int axis) { return axis == unit_axis; });
  HostTensor scrambled = *this;
  int64_t stride = unit_axis == kAnyAxis && random() % 4 == 0 ? 2 : 1;
  for (const int axis : inner_first) {
    scrambled.own_strides[axis] = stride;
    stride = stride * std::max<int64_t>(sizes[axis], 1) + static_cast<int64_t>(random() % 2);
  }
  scrambled.AllocateExtent();
  CopyElements(*this, scrambled);
  return scrambled;
}

std::vector<double> HostTensor::Values() const {
  std::vector<double> values(present() ? ElementCount() : 0);
  if (present()) CopyElements(*this, LocalTensor(TensorType::Of(DType::kF64, shape()), values.data()));
  return values;
}

Expected<std::vector<HostTensor>> RunWords(const Kernel& kernel, std::vector<HostTensor> inputs,
                                           Span<const int64_t> words, const RunOptions& options) {
  std::vector<Tensor> input_views = Views(inputs);
  Call call;
  call.kernel = &kernel;
  call.inputs = input_views;
  call.attribute_words = words;
  Results results;
  PREHEAT_TRY(InferResults(call, results));
  std::vector<HostTensor> outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs.emplace_back(results[i]);
  const std::vector<Tensor> output_views = Views(outputs);
  call.outputs = output_views;

  for (size_t i = 0; options.scramble != nullptr && i < inputs.size() + outputs.size(); ++i) {
    HostTensor& operand = i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
    const int axis = kernel.unit_axis != nullptr && operand.present() ? kernel.unit_axis(call, i) : kAnyAxis;
    operand = operand.Scrambled(*options.scramble, axis);
  }
  input_views = Views(inputs);
  const std::vector<Tensor> final_outputs = Views(outputs);
  call.inputs = input_views;
  call.outputs = final_outputs;
  PREHEAT_TRY(CheckUnitAxes(call));

  if (kernel.view != nullptr) {
    ViewLayout layout;
    if (!kernel.view(call, layout)) return Unsupported("no view has these strides");
    const Tensor& result = outputs[0];
    CopyElements(
        {inputs[0].as<std::byte>() + layout.offset_bytes, result.dtype, result.rank, result.sizes, layout.strides},
        result);
    return outputs;
  }
  const Scratch need = ScratchOf(call);
  const std::shared_ptr<std::byte> scratch = Poisoned(need.shared_bytes + need.worker_bytes * options.workers);
  AssignScratch(call, need, scratch.get());
  ReversingPool pool(options.workers);
  uint64_t random_state = 0;
  call.pool = &pool;
  call.workers = options.workers;
  call.random_state = &random_state;
  PREHEAT_TRY(RunKernel(call));
  return outputs;
}

HostTensor FirstResult(const Expected<std::vector<HostTensor>>& results) {
  EXPECT_TRUE(results.ok()) << results.error().message();
  return results.ok() ? results->front() : HostTensor();
}

::testing::AssertionResult Near(const HostTensor& actual, const HostTensor& expected, double tolerance) {
  if (!actual.present() || actual.dtype != expected.dtype || !SameShape(actual.shape(), expected.shape())) {
    return ::testing::AssertionFailure() << Format("{}, expected {}", TensorType::Of(actual), TensorType::Of(expected));
  }
  const std::vector<double> got = actual.Values();
  const std::vector<double> want = expected.Values();
  for (size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (!same && !(std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= tolerance * (1 + std::abs(want[i])))) {
      return ::testing::AssertionFailure()
             << Format("element {} of {} is {}, expected {}", i, TensorType::Of(actual), got[i], want[i]);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace preheat::testing
