#include "kernels/portable/bitcast.h"

#include <gmock/gmock.h>

#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

TEST(Bitcast, KeepsTheBytesOfEachRowWithAnyStrides) {
  std::mt19937 random(1);
  const HostTensor floats(DType::kF32, {2, 1}, {1, -2});
  const HostTensor bytes(DType::kU8, {2, 4}, {0, 0, 0x80, 0x3F, 0, 0, 0, 0xC0});
  const auto as = [&](const HostTensor& x, DType dtype) {
    return RunOne(kBitcast, {x}, CastAttributes{dtype}, {1, &random});
  };
  for (int trial = 0; trial < 4; ++trial) {
    EXPECT_TRUE(Near(as(floats, DType::kU8), bytes));
    EXPECT_TRUE(Near(as(bytes, DType::kF32), floats));
    EXPECT_TRUE(Near(as(floats, DType::kI32), HostTensor(DType::kI32, {2, 1}, {0x3F800000, -0x40000000})));
  }
  EXPECT_FALSE(TryRun(kBitcast, {floats}, CastAttributes{DType::kF64}).ok());
  EXPECT_FALSE(TryRun(kBitcast, {HostTensor(DType::kF32, {}, {1})}, CastAttributes{DType::kU8}).ok());
  EXPECT_FALSE(TryRun(kBitcast, {floats}, CastAttributes{DType::kNone}).ok());
}

}  // namespace
}  // namespace preheat::testing
