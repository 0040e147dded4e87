// Lowers prepacked contexts and packed parameters. Here they only hold plain tensors, which the passes later pack for
// the target.
#include <algorithm>

#include "kernels/common/elements.h"
#include "prepare/graph/evaluate.h"
#include "prepare/import/eager/operators/composite_call.h"

namespace preheat::eager {
namespace {

constexpr std::string_view kClasses[] = {
    "quantized.Conv2dPackedParamsBase",
    "quantized.Conv3dPackedParamsBase",
    "quantized.EmbeddingPackedParamsBase",
    "quantized.LinearPackedParamsBase",
    "rnn.CellParamsBase",
    "xnnpack.Conv2dOpContext",
    "xnnpack.LinearOpContext",
    "xnnpack.TransposeConv2dOpContext",
};

Datum LowerObject(CompositeCall& call) { return Datum::Object(call.String(0), call[1].items); }

Datum LowerState(CompositeCall& call) {
  const bool fits = call[0].kind == Datum::Kind::kObject && call[0].text == call.String(1);
  return fits ? Datum::List(call[0].items) : call.Fail(BadModel("an argument must be of the class {}", call.String(1)));
}

// Appends the integers of a number or of a short stored tensor.
void AppendIntegers(CompositeCall& call, const Datum& datum, Dims& integers) {
  if (datum.kind != Datum::Kind::kTensor) return integers.push_back(call.IntIn(datum));
  const TensorType& type = datum.value->type;
  const bool readable = datum.value->constant && type.rank == 1 && type.sizes[0] <= kMaxRank && IsInteger(type.dtype);
  const Expected<Evaluated> stored =
      readable ? Evaluate(*datum.value) : BadModel("a convolution's settings are malformed");
  if (!stored.ok()) call.Fail(stored.error());
  for (int64_t i = 0; stored.ok() && i < type.sizes[0]; ++i) {
    integers.emplace_back(Load<int64_t>(stored->tensor, i * stored->tensor.strides[0]));
  }
}

// Returns [weight, bias, stride, padding, dilation, output padding, groups, transposed] from a packed conv in any form
// that PyTorch has saved.
Datum LowerConvState(CompositeCall& call) {
  const Datum& state = call[0];
  const auto item = [&](int64_t i, int64_t j) { return call.Item(call.Item(state, i), j); };
  if (state.kind != Datum::Kind::kObject || state.text.rfind("quantized.Conv", 0) != 0) {
    return call.Fail(BadModel("an argument must be a convolution's packed parameters"));
  }
  Data fields;
  Dims settings;  // The settings are the number of spatial axes, and then the fields from the stride on.
  const Datum::Kind form = call.Item(state, 0).kind;
  if (form == Datum::Kind::kString) {
    fields = {item(1, 1), item(2, 0)};
    AppendIntegers(call, item(1, 0), settings);
  } else if (form == Datum::Kind::kNumber) {
    fields = {item(2, 1), item(2, 2)};
    for (const Datum& number : call.Item(state, 1).items) AppendIntegers(call, number, settings);
  } else {
    fields = {call.Item(state, 0), call.Item(state, 1)};
    const size_t rank = call.Item(state, 2).items.size();
    settings.emplace_back(static_cast<int64_t>(rank));
    for (const int64_t field : {2, 3, 4}) {
      for (const Datum& number : call.Item(state, field).items) AppendIntegers(call, number, settings);
    }
    settings.insert(settings.end(), rank, 0);
    AppendIntegers(call, call.Item(state, 5), settings);
    settings.emplace_back(0);
  }
  const int64_t rank = settings.empty() ? 0 : settings[0].estimate;
  if ((rank != 2 && rank != 3) || static_cast<int64_t>(settings.size()) != 4 * rank + 3) {
    return call.Fail(BadModel("a convolution's settings are malformed"));
  }
  auto next = settings.begin() + 1;
  for (; next != settings.end() - 2; next += rank) fields.push_back(call.Integers({next, next + rank}));
  fields.push_back(call.Integer(next[0]));
  fields.push_back(call.Integer(next[1].estimate & 1));
  return Datum::List(std::move(fields));
}

constexpr Definition kDefinitions[] = {
    {"own::object(name, state)", LowerObject},
    {"own::state(object, name)", LowerState},

    {"prepacked::conv2d_clamp_prepack(W, B, stride, padding, dilation, groups, output_min=None, output_max=None)",
     "object('xnnpack.Conv2dOpContext', [W, B, stride, padding, dilation, groups, output_min, output_max])"},
    {"prepacked::conv2d_clamp_run(X, W_prepack)",
     "s = state(W_prepack, 'xnnpack.Conv2dOpContext'); clamp(conv2d(X, s[0], s[1], s[2], s[3], s[4], s[5]), s[6], "
     "s[7])"},
    {"prepacked::conv2d_transpose_clamp_prepack(W, B, stride, padding, output_padding, dilation, groups, "
     "output_min=None, output_max=None)",
     "object('xnnpack.TransposeConv2dOpContext',"
     "  [W, B, stride, padding, output_padding, dilation, groups, output_min, output_max])"},
    {"prepacked::conv2d_transpose_clamp_run(X, W_prepack)",
     "s = state(W_prepack, 'xnnpack.TransposeConv2dOpContext');"
     "clamp(conv_transpose2d(X, s[0], s[1], s[2], s[3], s[4], s[6], s[5]), s[7], s[8])"},
    {"prepacked::linear_clamp_prepack(W, B=None, output_min=None, output_max=None)",
     "object('xnnpack.LinearOpContext', [W, B, output_min, output_max])"},
    {"prepacked::linear_clamp_run(X, W_prepack)",
     "s = state(W_prepack, 'xnnpack.LinearOpContext'); clamp(linear(X, s[0], s[1]), s[2], s[3])"},

    {"quantized::linear_prepack(W, B=None)", "object('quantized.LinearPackedParamsBase', [W, B])"},
    {"quantized::linear_unpack(W_prepack) -> 2", "state(W_prepack, 'quantized.LinearPackedParamsBase')"},
    {"quantized::embedding_bag_prepack(weight)",
     "object('quantized.EmbeddingPackedParamsBase', [1, [weight], [], [8]])"},
    {"quantized::embedding_bag_unpack(W_prepack)", "state(W_prepack, 'quantized.EmbeddingPackedParamsBase')[1][0]"},
    {"quantized::make_quantized_cell_params_dynamic(w_ih, w_hh, bias_ih, bias_hh, reduce_range=False)",
     "object('rnn.CellParamsBase', ['quantized_dynamic', [bias_ih, bias_hh], [], [reduce_range], [w_ih, w_hh]])"},

    {"own::conv_state(packed)", LowerConvState},
    {"own::conv_object(weight, bias, stride, padding, dilation, output_padding, groups, transposed)",
     "object(len(stride) == 3 ? 'quantized.Conv3dPackedParamsBase' : 'quantized.Conv2dPackedParamsBase',"
     "  [3, [len(stride)] + stride + padding + dilation + output_padding + [groups, transposed], [None, weight, "
     "bias]])"},
    {"quantized::conv2d_prepack quantized::conv3d_prepack quantized::conv_prepack(weight, bias, stride, padding, "
     "dilation, groups)",
     "conv_object(weight, bias, stride, padding, dilation, repeated(0, len(stride)), groups, 0)"},
    {"quantized::conv1d_prepack(weight, bias, stride, padding, dilation, groups)",
     "conv_object(weight, bias, [1, stride[0]], [0, padding[0]], [1, dilation[0]], [0, 0], groups, 0)"},
    {"quantized::conv_transpose2d_prepack quantized::conv_transpose3d_prepack(weight, bias, stride, padding, "
     "output_padding, dilation, groups)",
     "conv_object(weight, bias, stride, padding, dilation, output_padding, groups, 1)"},
    {"quantized::conv_transpose1d_prepack(weight, bias, stride, padding, output_padding, dilation, groups)",
     "conv_object(weight, bias, [1, stride[0]], [0, padding[0]], [1, dilation[0]], [0, output_padding[0]], groups, 1)"},
    {"quantized::conv2d_unpack quantized::conv3d_unpack quantized::conv_transpose2d_unpack(packed_weights) -> 2",
     "s = conv_state(packed_weights); [s[0], s[1]]"},
};

}  // namespace

Definitions PackedDefinitions() { return Stored<kDefinitions>(); }

bool IsKnownClass(std::string_view name) { return std::count(std::begin(kClasses), std::end(kClasses), name) != 0; }

}  // namespace preheat::eager
