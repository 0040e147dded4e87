#include "prepare/targets/cortex_m/fuse_int8_matmul.h"

#include "kernels/portable/matmul.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_matmul.h"
#include "kernels/portable/views.h"
#include "prepare/graph/ops.h"
#include "prepare/passes/int8_encoding.h"
#include "prepare/passes/rewrite.h"

namespace preheat {
namespace {

// A term is below 2^16, so no sum of this many leaves 32 bits.
constexpr int64_t kMaxTerms = 1 << 15;

// Earlier passes may have moved a permute behind the dequantize node.
std::optional<Int8Source> PermutedSource(Builder& b, const Value* real) {
  const Node* permute = real->producer != nullptr && real->producer->Is(kPermute) ? real->producer : nullptr;
  std::optional<Int8Source> source = SourceOf(b.graph(), permute != nullptr ? permute->input(0) : real);
  if (source && permute != nullptr) source->numbers = b.AddLike(*permute, {source->numbers})[0];
  return source;
}

Value* FuseMatMul(Rewriter& b, Node& quantize) {
  const Node* matmul = quantize.Is(kQuantize) ? ExclusiveProducer(quantize.input(0), kMatMul) : nullptr;
  if (matmul == nullptr || matmul->input(2) != nullptr || matmul->input(3) != nullptr ||
      matmul->attributes<MatMulAttributes>().activation.op != UnaryOp::kIdentity ||
      matmul->input(0)->type.size(-1) > kMaxTerms) {
    return nullptr;
  }
  const std::optional<Int8Encoding> result = EncodingOf(b.graph(), quantize);
  const std::optional<Int8Source> x = PermutedSource(b, matmul->input(0));
  const std::optional<Int8Source> y = PermutedSource(b, matmul->input(1));
  if (!result || !x || !y) return nullptr;
  const auto range = quantize.attributes<QuantizeAttributes>();
  const double multiplier = double{x->encoding.scale} * y->encoding.scale / result->scale;
  return b.Add(
      kQuantizedMatMul, {x->numbers, Transpose(b, y->numbers, -2, -1)},
      QuantizedMatMulAttributes{
          x->encoding.zero_point, y->encoding.zero_point, multiplier, {result->zero_point, range.min, range.max}});
}

}  // namespace

Error FuseInt8MatMul(Graph& graph, Method& method) { return ApplyRules(graph, method, {FuseMatMul}); }

}  // namespace preheat
