#include "prepare/targets/cpu/share_tied_weights.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "kernels/common/tasks.h"
#include "kernels/cpu/gemm/pack_dynamic.h"
#include "kernels/cpu/matmul/pack_matmul.h"
#include "kernels/cpu/matmul/packed_gather.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/quantize.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/infer.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/rewrite.h"

namespace preheat {
namespace {

// A constant matrix with a row for each token.
struct Table {
  enum class Form : uint8_t { kRows, kColumns, kLowNibbleFirst, kHighNibbleFirst };

  static Table OfIntegers(const Value* constant, bool has_nibbles, int64_t high_first) {
    return {constant, !has_nibbles ? Form::kRows : high_first != 0 ? Form::kHighNibbleFirst : Form::kLowNibbleFirst};
  }

  const Value* constant;
  Form form = Form::kRows;
};

class TableReader {
 public:
  explicit TableReader(const Table& table) : form_(table.form), evaluated_(Evaluate(*table.constant)) {}

  bool ok() const { return evaluated_.ok(); }
  bool IsAt(const TableReader& other) const {
    return tensor().data == other.tensor().data && tensor().dtype == other.tensor().dtype &&
           stride(0) == other.stride(0) && stride(1) == other.stride(1) &&
           (form_ == other.form_ || std::max(form_, other.form_) == Table::Form::kColumns);
  }

  // Reads at most kRunCapacity numbers from an even column on. `to` has room for that many.
  void Read(int64_t row, int64_t column, int64_t count, float* to) const {
    if (form_ <= Table::Form::kColumns)
      return LoadRun(tensor(), row * stride(0) + column * stride(1), stride(1), count, to);
    for (int64_t i = 0; i < count; ++i) {
      const uint8_t pair = tensor().as<uint8_t>()[row * stride(0) + (column + i) / 2 * stride(1)];
      const bool is_high = (i % 2 == 0) == (form_ == Table::Form::kHighNibbleFirst);
      to[i] = static_cast<float>((is_high ? pair >> 4 : pair & 0xF) - 8);
    }
  }

 private:
  const Tensor& tensor() const { return evaluated_->tensor; }
  int64_t stride(int axis) const { return tensor().stride(form_ == Table::Form::kColumns ? 1 - axis : axis); }

  Table::Form form_;
  Expected<Evaluated> evaluated_;
};

// Compares square blocks, since one table may be stored transposed.
bool AreEqual(const Table& a, const Table& b, int64_t rows, int64_t columns) {
  const TableReader readers[] = {TableReader(a), TableReader(b)};
  if (!readers[0].ok() || !readers[1].ok()) return false;
  if (readers[0].IsAt(readers[1])) return true;
  for (int64_t first_row = 0; first_row < rows; first_row += kRunCapacity) {
    for (int64_t column = 0; column < columns; column += kRunCapacity) {
      const int64_t count = std::min(kRunCapacity, columns - column);
      for (int64_t row = first_row; row < std::min(first_row + kRunCapacity, rows); ++row) {
        float runs[2][kRunCapacity];
        for (int i = 0; i < 2; ++i) readers[i].Read(row, column, count, runs[i]);
        if (std::memcmp(runs[0], runs[1], count * sizeof(float)) != 0) return false;
      }
    }
  }
  return true;
}

// Returns the node that computes `value`, if that looks up rows of a constant matrix.
const Node* LookUpOf(const Value* value) {
  const Node* node = value->constant ? nullptr : value->producer;
  if (node == nullptr || !RunsAs(*node, kGather) || node->inputs.size() != 2) return nullptr;
  const auto indexing = node->attributes<Indexing>();
  const Value& table = *node->input(0);
  return indexing.axis == 0 && indexing.per_element == 0 && table.constant && table.type.rank == 2 ? node : nullptr;
}

class Sharing {
 public:
  explicit Sharing(const Method& method) {
    for (const Node* node : Prefetched(Walk(*method.body))) {
      const bool is_matmul = node->Is(kPackedMatMul) || node->Is(kDynamicMatMul) || node->Is(kWeightOnlyMatMul);
      const Node* pack = is_matmul ? node->input(gemm_input::kWeight)->producer : nullptr;
      if (pack == nullptr) continue;
      Values operands = ConstantOperands(*pack);
      if (operands.empty() || operands[0]->type.rank != 2) continue;
      if (pack->Is(kPackMatMul)) {
        const TensorType& matrix = operands[0]->type;
        packs_.insert({{matrix.size(1), matrix.size(0)}, {pack, operands, node->attributes<FloatTile>()}});
      } else if (pack->Is(kPackDynamic)) {
        const auto format = pack->attributes<WeightFormat>();
        packs_.insert({{format.n, format.k}, {pack, operands, {}}});
      }
    }
  }

  Value* ShareFloats(Builder& b, const Node& node) const {
    if (LookUpOf(node.output()) == nullptr) return nullptr;
    const Value* table = node.input(0);
    const int64_t n = table->type.size(0);
    const int64_t k = table->type.size(1);
    const Pack* pack = Find(n, k, [&](const Pack& other) {
      return other.node->Is(kPackMatMul) && other.operands[0]->type.dtype == table->type.dtype &&
             AreEqual({table}, {other.operands[0], Table::Form::kColumns}, n, k);
    });
    if (pack == nullptr) return nullptr;
    return b.Add(kPackedGather, {node.input(1), b.AddLike(*pack->node, pack->operands)[0]},
                 PackedGatherAttributes{pack->tile, n, k, node.attributes<Indexing>().allow_negative});
  }

  Value* ShareIntegers(Builder& b, const Node& node) const {
    const Node* look_up = RunsAs(node, kDequantize) && node.dynamic_words.empty() ? LookUpOf(node.input(0)) : nullptr;
    const auto stored = node.attributes<DequantizeAttributes>();
    if (look_up == nullptr || stored.packed_bits == 2) return nullptr;
    const Table table = Table::OfIntegers(look_up->input(0), stored.packed_bits == 4, stored.high_first);
    const int64_t n = table.constant->type.size(0);
    const int64_t k = node.output()->type.size(-1);
    const Pack* pack = Find(n, k, [&](const Pack& other) {
      const Value* integers = other.operands[0];
      const int64_t high_first = other.node->attributes<PackDynamicAttributes>().high_first;
      return other.node->Is(kPackDynamic) &&
             AreEqual(table, Table::OfIntegers(integers, integers->type.dtype == DType::kU8, high_first), n, k);
    });
    if (pack == nullptr) return nullptr;
    const auto weights = pack->node->attributes<QuantizedWeightAttributes>();
    const Values found =
        b.AddAll(kQuantizedPackedGather, {look_up->input(1), b.AddLike(*pack->node, pack->operands)[0]},
                 QuantizedPackedGatherAttributes{weights, look_up->attributes<Indexing>().allow_negative});

    const Node* scales = LookUpOf(node.input(1));
    const int64_t sizes[] = {n, weights.format.groups()};
    const bool shares_scales = scales != nullptr && scales->input(1) == look_up->input(1) &&
                               SameShape(scales->input(0)->type.shape(), sizes) &&
                               SameShape(pack->operands[1]->type.shape(), sizes) &&
                               AreEqual({scales->input(0)}, {pack->operands[1]}, sizes[0], sizes[1]);
    return b.Add(kDequantize, {found[0], shares_scales ? found[1] : node.input(1), node.input(2)},
                 DequantizeAttributes{stored.dtype, stored.group_size, 0, 0, 0});
  }

 private:
  struct Pack {
    const Node* node;
    Values operands;
    FloatTile tile;
  };

  // Returns nothing if an operand is computed.
  static Values ConstantOperands(const Node& pack) {
    const auto is_constant = [](const Value* operand) { return operand == nullptr || operand->constant; };
    return std::all_of(pack.inputs.begin(), pack.inputs.end(), is_constant)
               ? Values(pack.inputs.begin(), pack.inputs.end())
               : Values();
  }

  // The last layers come first, and a file with very many layers of the table's size is not searched in full.
  template <typename Accepts>
  const Pack* Find(int64_t n, int64_t k, const Accepts& accepts) const {
    constexpr int kMaxCandidates = 8;
    auto [begin, end] = packs_.equal_range({n, k});
    for (int tried = 0; end != begin && tried < kMaxCandidates; ++tried) {
      if (accepts((--end)->second)) return &end->second;
    }
    return nullptr;
  }

  std::multimap<std::pair<int64_t, int64_t>, Pack> packs_;  // By N and K.
};

}  // namespace

Error ShareTiedWeights(Graph& graph, Method& method) {
  if (!graph.MayHave({&kGather})) return {};
  const Sharing sharing(method);
  return ApplyRules(graph, method, {},
                    {[&](Rewriter& b, Node& node) { return sharing.ShareFloats(b, node); },
                     [&](Rewriter& b, Node& node) { return sharing.ShareIntegers(b, node); }});
}

}  // namespace preheat
