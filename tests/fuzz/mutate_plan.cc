// Most changes to a Plan's numbers make its instructions disagree, and so test only the verifier. To test the shape
// rules as well, one instruction is now and then set apart, with room for whatever its rule comes to.

#include "kernels/list.h"
#include "kernels/portable/list.h"
#include "runtime/instruction.h"
#include "support/loaded_plan.h"
#include "tests/fuzz/mutators.h"

namespace preheat::fuzz {
namespace {

const FlatFormat& PlanFormat() {
  static const FlatFormat kFormat("plan");
  return kFormat;
}

class Isolation {
 public:
  explicit Isolation(Item& code) : old_(code), code_(code) {}

  // Its inputs become static tensors of the arena, which RunChecked fills, and its results dynamic ones.
  bool Keep(Item instruction, bool is_view) {
    constexpr int64_t kScratchBytes = 32 << 10;
    for (const char* list : {"instructions", "tensors", "operands", "numbers", "inputs", "outputs"})
      code_[list].items.clear();
    const int64_t inputs = instruction["input_count"].integer;
    for (int64_t i = 0; i < inputs + instruction["output_count"].integer; ++i) {
      const int64_t tensor = Old("operands", instruction["operands"].integer + i);
      const bool exists = static_cast<uint64_t>(tensor) < old_["tensors"].items.size();
      Append("operands", exists ? static_cast<int64_t>(code_["tensors"].items.size()) : kNoTensor);
      if (exists && !AddTensor(old_["tensors"].items[tensor], i >= inputs, is_view)) return false;
    }
    const auto first_word = static_cast<int64_t>(code_["numbers"].items.size());
    for (int64_t i = 0; i < static_cast<int64_t>(kMaxAttributeWords); ++i) {
      if (i < instruction["word_count"].integer + 2)
        Append("numbers", Old("numbers", instruction["words"].integer + i));
    }
    instruction["words"].integer = first_word;
    instruction["operands"].integer = instruction["binding_count"].integer = instruction["origin"].integer =
        instruction["kernel"].integer = 0;
    instruction["scratch_offset"].integer = end_;
    instruction["scratch_bytes"].integer =
        RoundUp(instruction["scratch_bytes"].integer & 0x3FFFF, kAlignment) + kScratchBytes;
    code_["table_words"].integer = kTableWords;
    code_["arena_bytes"].integer = end_ + instruction["scratch_bytes"].integer + kOverreadBytes;
    code_["instructions"].items = {instruction};
    return true;
  }

 private:
  static constexpr int64_t kTableWords = 256;

  int64_t Old(const char* list, int64_t index) {
    std::vector<Item>& items = old_[list].items;
    return static_cast<uint64_t>(index) < items.size() ? items[index].integer : 0;
  }

  void Append(const char* list, int64_t number) {
    code_[list].items.emplace_back(PlanFormat().NewElement(code_[list])).integer = number;
  }

  bool AddTensor(Item tensor, bool is_result, bool is_view) {
    constexpr int64_t kSpareBytes = 2 << 10;
    TensorType type;
    type.dtype = static_cast<DType>(tensor["dtype"].integer);
    type.rank = static_cast<int>(tensor["rank"].integer);
    if (type.rank < 0 || type.rank > kMaxRank) return false;
    const bool is_static = tensor["locate"].integer == static_cast<int>(plan::Locate::Static);
    int64_t strides[kMaxRank];
    for (int axis = 0; axis < type.rank; ++axis) {
      type.sizes[axis] = Old("numbers", tensor["numbers"].integer + axis);
      strides[axis] = Old("numbers", tensor["numbers"].integer + type.rank + axis);
      if (!is_static) type.dim_order[axis] = static_cast<uint8_t>(strides[axis]);
    }
    if (!type.IsValid()) return false;
    if (is_static) type.SetDimOrderFromStrides(strides);
    type.GetStrides(strides);

    tensor["numbers"].integer = static_cast<int64_t>(code_["numbers"].items.size());
    for (const int64_t size : type.shape()) Append("numbers", size);
    for (int axis = 0; axis < type.rank; ++axis) Append("numbers", is_result ? type.dim_order[axis] : strides[axis]);
    tensor["space"].integer = static_cast<int>(plan::Space::Arena);
    tensor["locate"].integer = static_cast<int>(!is_result ? plan::Locate::Static
                                                : is_view  ? plan::Locate::View
                                                           : plan::Locate::Bounded);
    tensor["descriptor"].integer = is_result ? std::exchange(next_word_, next_word_ + DescriptorWords(type.rank)) : 0;
    const int64_t start = is_result && is_view ? kTableWords * 8 : end_;
    end_ += RoundUp(2 * type.ByteSize(), kAlignment) + kSpareBytes;
    tensor["offset"].integer = start;
    tensor["bytes"].integer = end_ - start;
    code_["tensors"].items.push_back(tensor);
    return true;
  }

  Item old_;
  Item& code_;
  int64_t end_ = kTableWords * 8;
  int64_t next_word_ = static_cast<int>(plan::Space::Ports);
};

bool Isolate(Item& plan, Dice& dice) {
  if (plan["methods"].items.empty() || plan["origins"].items.empty()) return false;
  Item method = dice.Pick(plan["methods"].items);
  if (!method["code"].present || method["code"]["instructions"].items.size() < 2) return false;
  Item instruction = dice.Pick(method["code"]["instructions"].items);
  if (static_cast<uint64_t>(instruction["kernel"].integer) >= plan["kernels"].items.size()) return false;
  const Item name = plan["kernels"].items[instruction["kernel"].integer];
  const Kernel* kernel = FindKernel(name.text, {});
  if (kernel == nullptr || !Isolation(method["code"]).Keep(instruction, kernel->view != nullptr)) return false;
  method["inputs"].items.clear();
  method["outputs"].items.clear();
  plan["methods"].items = {method};
  plan["kernels"].items = {name};
  plan["origins"].items.resize(1);
  plan["states"].items.clear();
  return true;
}

// What a shape rule sees of a lone instruction: a number, or else the dtype or rank of some tensors.
bool MutateLoneInstruction(Item& plan, Dice& dice) {
  if (plan["methods"].items.size() != 1 || plan["kernels"].items.empty()) return false;
  Item& code = plan["methods"].items[0]["code"];
  if (!code.present || code["instructions"].items.size() != 1 || code["numbers"].items.empty()) return false;
  const size_t way = dice.Below(12);
  if (way == 0) {
    const KernelList kernels = dice.OneIn(2) ? PortableKernels() : FastKernels();
    plan["kernels"].items[0].text = dice.Pick(kernels)->name;
  } else if (way < 3) {
    const int64_t dtype = dice.Between(1, static_cast<int64_t>(DType::kC128));
    const bool for_all = dice.OneIn(2);
    for (Item& tensor : code["tensors"].items) {
      if (for_all || dice.OneIn(2)) tensor["dtype"].integer = dtype;
    }
  } else {
    Item& number = dice.Pick(code["numbers"].items);
    const int64_t old = std::exchange(number.integer, dice.Integer());
    for (Item& other : code["numbers"].items) {
      if (way < 7 && old > 1 && other.integer == old) other.integer = number.integer;
    }
  }
  return true;
}

}  // namespace

bool MutatePlan(Mutation& mutation) {
  Dice& dice = mutation.dice;
  auto header = NumberAt<PlanHeader>(mutation.input, 0);
  std::optional<Item> plan = PlanFormat().Read(Tail(mutation.input, sizeof(header)));
  if (!plan) return false;
  std::string weights = Tail(mutation.input, header.weights_offset);
  if (dice.OneIn(6) && Isolate(*plan, dice)) {
    weights.assign(kOverreadBytes, '\0');
  } else if (dice.OneIn(3) || !MutateLoneInstruction(*plan, dice)) {
    std::optional<Item> donor = dice.OneIn(4) ? PlanFormat().Read(Tail(mutation.donor, sizeof(header))) : std::nullopt;
    PlanFormat().Mutate(*plan, donor ? *donor : *plan, dice);
  }
  const std::string tables = PlanFormat().Write(*plan, nullptr);
  header.table_bytes = static_cast<uint32_t>(tables.size());
  header.weights_offset = RoundUp(int64_t{sizeof(header)} + header.table_bytes, kWeightsAlignment);
  header.total_bytes = header.weights_offset + weights.size();
  mutation.input = Packed(header) + tables;
  mutation.input.resize(header.weights_offset);
  mutation.input += weights;
  return true;
}

}  // namespace preheat::fuzz
