// Lowers one PyTorch operator on given arguments, and computes its results with the portable kernels:
//
//   HostTensor sum = LowerOne("aten::add.out", {x, y, 2}, {Type(DType::kF32, {2, 3})});
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "prepare/import/operators/op_call.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {

// An argument as Python would write it. The default is None, and so is an absent tensor.
struct Given {
  Given() = default;
  Given(HostTensor value) : kind(value.present() ? Kind::kTensor : Kind::kNone), tensor(std::move(value)) {}
  Given(bool number) : Given(Kind::kNumber, HostTensor(DType::kBool, {}, {number ? 1.0 : 0.0})) {}
  Given(double number) : Given(Kind::kNumber, HostTensor(DType::kF64, {}, {number})) {}
  Given(int number) : Given(int64_t{number}) {}
  Given(int64_t number);
  Given(const char* string) : kind(Kind::kString), text(string) {}

  static Given List(std::vector<Given> items);
  // Returns a number that the lowering sees as computed at run time.
  static Given AtRunTime(Given number);

  using Kind = Argument::Kind;
  Kind kind = Kind::kNone;
  HostTensor tensor;
  std::string text;
  std::vector<Given> items;
  bool at_run_time = false;

 private:
  Given(Kind given_kind, HostTensor value) : kind(given_kind), tensor(std::move(value)) {}
};

inline const Given kNoArgument;
inline Given Ints(const std::vector<int64_t>& numbers) { return Given::List({numbers.begin(), numbers.end()}); }
inline TensorType Type(DType dtype, const Shape& shape) { return TensorType::Of(dtype, shape); }

struct LowerOptions {
  // The lowering sees each tensor with dynamic sizes, whose bounds are this much larger than the true ones.
  int64_t slack = 0;
};

struct Lowered {
  // The results, absent where one is not computed, and then the new contents of each mutated argument.
  std::vector<HostTensor> results;
  std::vector<std::string> kernels;  // The kernels of the nodes that the results need, in order.
};

// `declared` is what a file would say of the results, and they are checked against it.
Expected<Lowered> TryLower(std::string_view name, const std::vector<Given>& arguments,
                           const std::vector<TensorType>& declared, const LowerOptions& options = {});

// Returns the first result. An error fails the test, and gives an absent tensor.
HostTensor LowerOne(std::string_view name, const std::vector<Given>& arguments, const std::vector<TensorType>& declared,
                    const LowerOptions& options = {});

// Whether the operator gives these results (see Near), both with static shapes and with dynamic ones.
::testing::AssertionResult Gives(std::string_view name, const std::vector<Given>& arguments,
                                 const std::vector<HostTensor>& expected, double tolerance = 0);

}  // namespace preheat::testing
