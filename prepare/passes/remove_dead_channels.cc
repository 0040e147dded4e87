#include "prepare/passes/remove_dead_channels.h"

#include <algorithm>

#include "kernels/common/operands.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/quantized_pool.h"
#include "kernels/portable/views.h"
#include "prepare/graph/prefetched.h"
#include "prepare/graph/value_map.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/layer_weights.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

int64_t ChannelsOf(const Value* value) { return value->type.rank > 0 ? value->type.size(-1) : 1; }

// Whether a function keeps NaN, and gives finite numbers for finite ones.
bool IsActivation(const UnaryAttributes& unary) { return unary.op <= UnaryOp::kElu; }

// Whether each filter of a layer reads all channels.
bool MixesChannels(const Node& node) { return LayerWeights::Suit(node) && !LayerWeights::IsDepthwise(node); }

// Whether a node computes each channel of its result from that channel of its computed operands alone.
bool IsChannelwise(const Node& node) {
  if (node.outputs.size() != 1 || !node.dynamic_words.empty() || node.output()->type.rank == 0) return false;
  for (const Value* input : node.inputs) {
    if (input != nullptr && !input->constant && ChannelsOf(input) != ChannelsOf(node.output())) return false;
  }
  const bool is_binary = node.Is(kBinary) || node.Is(kQuantizedBinary);
  if (!is_binary && (node.input(0) == nullptr || node.input(0)->constant)) return false;
  if (LayerWeights::Suit(node)) return LayerWeights::IsDepthwise(node);
  if (node.Is(kUnary)) return IsActivation(node.attributes<UnaryAttributes>());
  if (node.Is(kBinary)) {
    const auto binary = node.attributes<BinaryAttributes>();
    return binary.op <= BinaryOp::kMultiply && IsActivation(binary.activation);
  }
  if (node.Is(kReduce)) {
    const auto reduce = node.attributes<ReduceAttributes>();
    const TensorType& x = node.input(0)->type;
    return reduce.op == ReduceOp::kMean && x.is_static() && x.ElementCount() > 0 && reduce.axes >> (x.rank - 1) == 0;
  }
  if (node.Is(kReshape)) return node.input(0)->type.is_static();
  if (node.Is(kLookUp)) return node.input(1)->constant;
  return node.Is(kPool) || node.Is(kQuantizedPool) || node.Is(kQuantizedBinary);
}

// Whether a pool of one number gives that number everywhere.
bool IgnoresPadding(const PoolAttributes& pool) {
  if (pool.adaptive != 0) return true;
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    const int64_t padding = std::max(pool.window.pad_before[axis], pool.window.pad_after[axis]);
    if (padding > 0 && (padding >= pool.size[axis] || pool.window.dilation[axis] > 1)) return false;
  }
  return pool.op == PoolOp::kMaximum || (pool.divisor == 0 && (pool.count_padding == 0 || !HasPadding(pool.window)));
}

Value* ConstantVector(Builder& b, const std::vector<double>& numbers, DType dtype) {
  const int64_t sizes[] = {static_cast<int64_t>(numbers.size())};
  return FoldNewNode(b, Cast(b, b.graph().AddLiteral(TensorType::Of(DType::kF64, sizes), numbers.data()), dtype));
}

template <typename Attributes>
void SetAttributes(Node& node, const Attributes& attributes) {
  const Words<Attributes> words(attributes);
  node.attribute_words.assign(words.data(), words.data() + node.kernel->attribute_words);
}

// Values that have the same channels, since channelwise nodes join them. Only layers that mix channels lead in and out.
struct Group {
  Values values;
  std::vector<Node*> writers;
  std::vector<Node*> readers;
};

class Pruner {
 public:
  Pruner(Graph& graph, const Method& method) : graph_(graph), nodes_(Walk(*method.body)) {
    for (const Node* node : Prefetched(nodes_)) {
      if (MixesChannels(*node) && group_of_[node->output()] == kNoGroup) FindGroup(node->output());
    }
  }

  // Known numbers travel forwards. Dropping a filter may leave an earlier channel unread, so groups shrink backwards.
  Error Run() {
    for (Node* node : Prefetched(nodes_)) {
      const size_t group = node->outputs.size() == 1 ? group_of_.Get(node->output()) : kNoGroup;
      if (group != kNoGroup && !groups_[group].values.empty()) known_[node->output()] = Known(*node);
    }
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
      if (group->values.empty()) continue;
      const std::vector<bool> kept = KeptChannels(*group);
      if (std::count(kept.begin(), kept.end(), false) > 0 && HasFiniteConstants(*group)) {
        PREHEAT_TRY(Narrow(*group, kept));
      }
    }
    return {};
  }

 private:
  static constexpr size_t kNoGroup = SIZE_MAX;

  // The group is left empty if any other kind of node computes or reads one of its values.
  void FindGroup(Value* first) {
    Group group;
    bool is_closed = true;
    const auto add = [&](Value* value) {
      if (value != nullptr && !value->constant && group_of_[value] == kNoGroup) {
        group_of_[value] = groups_.size();
        group.values.push_back(value);
      }
    };
    add(first);
    for (size_t i = 0; i < group.values.size(); ++i) {
      const Value* value = group.values[i];
      if (value->producer != nullptr && MixesChannels(*value->producer)) {
        group.writers.push_back(value->producer);
      } else if (value->producer != nullptr && IsChannelwise(*value->producer)) {
        for (Value* input : value->producer->inputs) add(input);
      } else {
        is_closed = false;
      }
      for (Node* user : value->users) {
        if (MixesChannels(*user)) {
          group.readers.push_back(user);
        } else if (IsChannelwise(*user)) {
          add(user->output());
        } else {
          is_closed = false;
        }
      }
    }
    groups_.push_back(is_closed ? std::move(group) : Group());
  }

  KnownChannels Known(Node& node) {
    const KnownChannels& input = known_[node.input(0)];
    if (LayerWeights::Suit(node)) {
      const std::optional<LayerWeights> weights = LayerWeights::Of(node);
      return weights ? weights->KnownResults(input) : KnownChannels();
    }
    if (node.Is(kReshape) || node.Is(kReduce)) return input;
    if (!node.Is(kPool) && !node.Is(kQuantizedPool)) return KnownOfElementwise(node);
    const auto pool = node.attributes<QuantizedPoolAttributes>();  // These begin with a float pool's attributes.
    KnownChannels results = IgnoresPadding(pool.pool) ? input : KnownChannels();
    for (std::optional<double>& number : results) {
      if (!number || node.Is(kPool)) continue;
      const auto steps = static_cast<float>(*number - static_cast<double>(pool.input_zero_point));
      number = Requantizer(pool.result)(steps * static_cast<float>(pool.multiplier));
    }
    return results;
  }

  // Evaluates the node on one pixel.
  KnownChannels KnownOfElementwise(Node& node) {
    const auto varies = [&](const Value* x) {
      return x->constant ? x->type.ElementCount() != ChannelsOf(x) : known_[x].empty();
    };
    if (std::any_of(node.inputs.begin(), node.inputs.end(), varies)) return {};
    Builder b(graph_, node);
    KnownChannels results(ChannelsOf(node.output()), 0.0);
    Values pixels = node.inputs;
    for (Value*& operand : pixels) {
      if (operand->constant) continue;
      std::vector<double> pixel;
      for (const std::optional<double>& number : known_[operand]) {
        if (!number) results[pixel.size()].reset();
        pixel.push_back(number.value_or(0));
      }
      operand = ConstantVector(b, pixel, operand->type.dtype);
    }
    const std::optional<std::vector<double>> numbers = Elements(FoldNewNode(b, b.AddLike(node, pixels)[0]));
    if (!b.ok() || !numbers || numbers->size() != results.size()) return {};
    for (size_t channel = 0; channel < results.size(); ++channel) {
      if (results[channel]) results[channel] = (*numbers)[channel];
    }
    return results;
  }

  // Returns a channel's number if a layer can take it into its bias.
  std::optional<double> Foldable(const Node& reader, const LayerWeights& weights, size_t channel) {
    const KnownChannels& input = known_[reader.input(0)];
    return !input.empty() && input[channel] && weights.CanFold(*input[channel]) ? input[channel] : std::nullopt;
  }

  // Returns nothing if the group must stay as it is.
  std::vector<bool> KeptChannels(const Group& group) {
    std::vector<bool> kept(ChannelsOf(group.values[0]));
    for (const Node* writer : group.writers) {
      if (writer->Is(kQuantizedConv)) continue;
      const KnownChannels& results = known_[writer->output()];
      const auto witness = std::find_if(results.begin(), results.end(), [](const auto& number) { return number; });
      if (witness == results.end()) return {};
      kept[witness - results.begin()] = true;
    }
    for (const Node* reader : group.readers) {
      const std::optional<LayerWeights> weights = LayerWeights::Of(*reader);
      if (!weights) return {};
      for (size_t channel = 0; channel < kept.size(); ++channel) {
        if (Foldable(*reader, *weights, channel)) continue;
        for (int64_t filter = 0; filter < ChannelsOf(reader->output()) && !kept[channel]; ++filter) {
          kept[channel] = weights->Reads(filter, static_cast<int64_t>(channel));
        }
      }
    }
    if (std::count(kept.begin(), kept.end(), true) == 0) kept[0] = true;
    return kept;
  }

  // Otherwise a dropped channel might have been the only one to give NaN.
  static bool HasFiniteConstants(const Group& group) {
    const auto is_fine = [](const Node* node) {
      return std::all_of(node->inputs.begin(), node->inputs.end(), [](const Value* x) {
        return x == nullptr || !x->constant || !IsFloat(x->type.dtype) || IsFiniteConstant(x);
      });
    };
    return std::all_of(group.readers.begin(), group.readers.end(), is_fine) &&
           std::all_of(group.values.begin(), group.values.end(), [&](const Value* x) { return is_fine(x->producer); });
  }

  Error FoldIntoBias(Node& reader, const std::vector<bool>& kept) {
    const std::optional<LayerWeights> weights = LayerWeights::Of(reader);
    if (!weights) return BadModel("the weights of {} cannot be read", reader.origin);
    std::vector<double> sums(ChannelsOf(reader.output()));
    for (size_t channel = 0; channel < kept.size(); ++channel) {
      const std::optional<double> number = kept[channel] ? std::nullopt : Foldable(reader, *weights, channel);
      for (size_t filter = 0; number && filter < sums.size(); ++filter) {
        sums[filter] += weights->Contribution(static_cast<int64_t>(filter), static_cast<int64_t>(channel), *number);
      }
    }
    if (std::all_of(sums.begin(), sums.end(), [](double sum) { return sum == 0; })) return {};
    Builder b(graph_, reader);
    Values inputs = reader.inputs;
    inputs.resize(std::max(inputs.size(), gemm_input::kBias + 1));
    Value*& bias = inputs[gemm_input::kBias];
    Value* addend = ConstantVector(b, sums, reader.Is(kQuantizedConv) ? DType::kI32 : DType::kF32);
    bias = bias != nullptr ? FoldNewNode(b, Binary(b, BinaryOp::kAdd, bias, addend)) : addend;
    if (b.ok()) Graph::SetInputs(reader, inputs);
    return b.TakeError();
  }

  // Keeps these positions of an axis of a node's constant operand.
  Error Keep(Node& node, size_t input, int64_t axis, const std::vector<double>& positions) {
    Builder b(graph_, node);
    const Values operands = {node.input(input), ConstantVector(b, positions, DType::kI64)};
    Value* part = FoldNewNode(b, b.Add(kGather, operands, Indexing{axis, 0, 0}));
    if (b.ok()) Graph::SetInput(node, input, part);
    return b.TakeError();
  }

  Error NarrowProducer(Node& node, const std::vector<double>& channels) {
    const auto count = static_cast<int64_t>(channels.size());
    const bool is_layer = node.Is(kConv) || node.Is(kMatMul) || node.Is(kQuantizedConv);
    for (size_t i = is_layer ? gemm_input::kWeight : 0; i < node.inputs.size() && !node.Is(kLookUp); ++i) {
      const Value* x = node.input(i);
      if (x == nullptr || !x->constant) continue;
      const int axis = is_layer && i == gemm_input::kWeight ? LayerWeights::FilterAxis(node) : x->type.rank - 1;
      if (axis >= 0 && x->type.sizes[axis] > 1) PREHEAT_TRY(Keep(node, i, axis, channels));
    }
    TensorType& type = node.output()->type;
    type.sizes[type.rank - 1] = count;
    node.output()->source = -1;
    if (node.Is(kReshape)) SetAttributes(node, ReshapeAttributes{IntList::Of(type.shape())});
    if (is_layer && LayerWeights::IsDepthwise(node)) {
      auto attributes = node.attributes<QuantizedConvAttributes>();
      attributes.conv.groups = count;
      SetAttributes(node, attributes);
    }
    return {};
  }

  Error Narrow(const Group& group, const std::vector<bool>& kept) {
    std::vector<double> channels;
    for (size_t channel = 0; channel < kept.size(); ++channel) {
      if (kept[channel]) channels.push_back(static_cast<double>(channel));
    }
    for (Node* reader : group.readers) {
      PREHEAT_TRY(FoldIntoBias(*reader, kept));
      PREHEAT_TRY(Keep(*reader, gemm_input::kWeight, LayerWeights::ChannelAxis(*reader), channels));
    }
    for (const Value* value : group.values) PREHEAT_TRY(NarrowProducer(*value->producer, channels));
    return {};
  }

  Graph& graph_;
  const std::vector<Node*> nodes_;
  std::vector<Group> groups_;
  ValueMap<size_t> group_of_{kNoGroup};
  ValueMap<KnownChannels> known_;
};

}  // namespace

Error RemoveDeadChannels(Graph& graph, Method& method) {
  if (!graph.MayHave({&kConv, &kMatMul, &kQuantizedConv})) return {};
  return Pruner(graph, method).Run();
}

}  // namespace preheat
