// Tests the verifier on Plans that Preheat would never write. tests/fuzz has many more.

#include "runtime/verifier.h"

#include <gmock/gmock.h>

#include <cstring>

#include "kernels/portable/binary.h"
#include "runtime/limits.h"
#include "support/error.h"
#include "tests/fuzz/block.h"

namespace preheat {
namespace {

using ::testing::HasSubstr;

struct PlanSpec {
  std::string method_name = "forward";
  int method_copies = 1;  // The method is listed this many times, with one table.
  uint64_t arena_bytes = 1024;
  uint64_t state_bytes = 0;
  // The sizes and strides of two tensors at one address.
  std::vector<int64_t> numbers = {2, 3, 3, 1, 2, 3, 3, 1};
  bool divides = false;  // The code divides the first tensor by itself, into the second.
};

std::string Verdict(const PlanSpec& spec) {
  flatbuffers::FlatBufferBuilder out;
  std::vector<plan::Instruction> instructions;
  std::vector<int64_t> numbers = spec.numbers;
  if (spec.divides) instructions.emplace_back(64, 0, 0, numbers.size(), 0, 0, 0, plan::Opcode::Call, 2, 1, 0, 1);
  numbers.push_back(static_cast<int64_t>(BinaryOp::kFloorDivide));
  std::vector<plan::Tensor> tensors;
  for (const uint32_t first : {0, 4}) {
    tensors.emplace_back(64, 64, static_cast<uint32_t>(plan::Space::Arena), first, 0, -1,
                         static_cast<uint8_t>(DType::kU8), 2, plan::Locate::Static);
  }
  const std::vector<uint32_t> operands = {0, 0, 1};
  const std::vector<plan::PortBuffer> buffers;
  const std::vector<flatbuffers::Offset<plan::Port>> ports;
  const auto code = plan::CreateCodeDirect(out, &instructions, &tensors, &operands, &numbers, &buffers, &buffers, 3,
                                           spec.arena_bytes);
  const std::vector methods(spec.method_copies,
                            plan::CreateMethodDirect(out, spec.method_name.c_str(), &ports, &ports, code));
  const std::vector<flatbuffers::Offset<flatbuffers::String>> names = {out.CreateString("binary")};
  const std::vector<flatbuffers::Offset<plan::StateEntry>> states;
  out.Finish(plan::CreatePlanDirect(out, &names, &names, &methods, &states, spec.state_bytes));

  const fuzz::Block file(kWeightsAlignment);
  PlanHeader header{{}, kPlanVersion, out.GetSize(), file.size(), file.size(), 0, {sizeof(PlanHeader)}, 0, 0};
  std::memcpy(header.magic, kPlanMagic, sizeof(kPlanMagic));
  std::memcpy(file.data(), &header, sizeof(header));
  std::memcpy(file.data() + sizeof(header), out.GetBufferPointer(), out.GetSize());
  Plan plan;
  const Status opened = plan.Open(file.bytes());
  const Kernel* const kernels[] = {&kBinary};
  return Error(opened.ok() ? plan.Link(kernels) : opened).message();
}

TEST(Verifier, LimitsTheArenaAndTheState) {
  for (uint64_t PlanSpec::*bytes : {&PlanSpec::arena_bytes, &PlanSpec::state_bytes}) {
    PlanSpec spec;
    spec.*bytes = kMaxMemoryBytes;
    EXPECT_EQ(Verdict(spec), "");
    spec.*bytes += 1;
    EXPECT_THAT(Verdict(spec), HasSubstr("needs 68719476737 bytes of memory, beyond the limit"));
  }
}

TEST(Verifier, RefusesTablesThatRepeatTheirParts) {
  PlanSpec spec;
  spec.method_name.assign(1000, 'a');
  EXPECT_EQ(Verdict(spec), "");
  spec.method_copies = 100;
  EXPECT_THAT(Verdict(spec), HasSubstr("repeat their parts"));
}

TEST(Verifier, LimitsTheStridesOfAnEmptyTensorToo) {
  PlanSpec spec;
  spec.numbers = {0, 1 << 20, 1 << 20, 1, 2, 3, 3, 1};
  EXPECT_EQ(Verdict(spec), "");
  spec.numbers[3] = kMaxBytes;
  EXPECT_THAT(Verdict(spec), HasSubstr("tensor 0 is damaged"));
}

// The divisors are checked for zeros first, so a quotient must not land on one that is yet to be read.
TEST(Verifier, AResultLiesOverItsOperandElementForElement) {
  PlanSpec spec;
  spec.divides = true;
  EXPECT_EQ(Verdict(spec), "");
  spec.numbers = {2, 3, 0, 1, 2, 3, 3, 1};
  EXPECT_THAT(Verdict(spec), HasSubstr("an operand of another layout"));
  spec.numbers = {2, 3, 1, 1, 2, 3, 1, 1};
  EXPECT_THAT(Verdict(spec), HasSubstr("may not write result 0"));
}

}  // namespace
}  // namespace preheat
