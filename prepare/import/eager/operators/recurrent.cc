// Recurrent layers, with float or dynamically quantized weights. Each direction of a layer is one loop, or is unrolled.
#include "kernels/portable/scatter.h"
#include "prepare/import/eager/control.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/eager/operators/packed_sequences.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/movement.h"

namespace preheat::eager {
namespace {

// Returns the position of a parameter that every kind of layer has. It depends on whether the input is packed.
size_t At(const CompositeCall& call, std::string_view parameter) { return call.signature().Find(parameter); }

// The steps to take. For a packed sequence, `is_active` is [step, batch, 1], and tells which sequences have each step.
struct Steps {
  Dim count;
  Value* is_active = nullptr;
};

// A loop costs a few copies in each step, which shows in a small layer. So a short sequence gets no loop.
constexpr int64_t kMostUnrolledSteps = 32;

// The weights of one direction of one layer.
struct Cell {
  Datum input_weight;
  Datum hidden_weight;
  Datum input_bias;
  Datum hidden_bias;
  Datum projection;
};

Cell CellAt(CompositeCall& call, int64_t index, int64_t count) {
  const Datum& all = call[At(call, "params")];
  if (call.Item(all, 0).kind == Datum::Kind::kObject) {
    const Datum weights = call.Evaluate("state(p, 'rnn.CellParamsBase')[4]", {{"p", call.Item(all, index)}});
    return {call.Item(weights, 0), call.Item(weights, 1), {}, {}, {}};
  }
  const int64_t each = static_cast<int64_t>(all.items.size()) / count;
  const auto item = [&](int64_t i) { return call.Item(all, index * each + i); };
  const bool biased = call.Bool(At(call, "has_biases"));
  return {item(0), item(1), biased ? item(2) : Datum(), biased ? item(3) : Datum(),
          each % 2 == 1 ? item(each - 1) : Datum()};
}

Datum TensorList(const Values& tensors) {
  Data items;
  for (Value* tensor : tensors) items.push_back(Datum::Tensor(tensor));
  return Datum::List(std::move(items));
}

// Loops over x[step, batch, feature], and returns the outputs of all steps. `state` holds the initial states on entry
// and the final ones on return.
Value* Scan(CompositeCall& call, const char* step, const Cell& cell, Value* x, const Steps& steps, Values& state,
            bool backwards) {
  Builder& b = call.b;
  Value* inputs =
      call.TensorFrom("project(x, w, b)", {{"x", Datum::Tensor(x)}, {"w", cell.input_weight}, {"b", cell.input_bias}});
  const auto advance = [&](const Values& before, const Dim& position) {
    const auto at = [&](Value* all) {
      return position.known() ? Select(b, all, 0, position) : Take(b, all, 0, position.value);
    };
    const Datum next = call.Evaluate(step, {{"x", Datum::Tensor(at(inputs))},
                                            {"s", TensorList(before)},
                                            {"w", cell.hidden_weight},
                                            {"b", cell.hidden_bias},
                                            {"p", cell.projection}});
    Value* is_active = steps.is_active != nullptr ? at(steps.is_active) : nullptr;
    Values after;
    for (size_t i = 0; i < before.size(); ++i) {
      Value* value = call.TensorIn(call.Item(next, static_cast<int64_t>(i)));
      after.push_back(is_active != nullptr ? Where(b, is_active, value, before[i]) : value);
    }
    return after;
  };
  const Dim length = SizeOf(b, x, 0);
  if (length.known() && steps.count.Is(length.estimate) && length.estimate >= 1 &&
      length.estimate <= kMostUnrolledSteps) {
    Values rows(length.estimate);
    for (int64_t i = 0; i < length.estimate; ++i) {
      const int64_t position = backwards ? length.estimate - 1 - i : i;
      state = advance(state, position);
      rows[position] = Unsqueeze(b, state[0], 0);
    }
    return Concat(b, rows, 0);
  }

  Dims sizes = ShapeOf(b, state[0]);
  sizes.insert(sizes.begin(), length);
  Values carries = state;
  carries.push_back(Broadcast(b, b.Integer(0, x->type.dtype), sizes));
  Value* last = b.Scalar(Compute(b, BinaryOp::kSubtract, steps.count, 1));
  if (!b.ok()) return x;

  Node& loop = b.BeginLoop(b.Scalar(steps.count), carries, TypesOf(carries));
  const Values parameters = loop.regions[0]->parameters;
  b.AppendTo(*loop.regions[0]);
  Value* position = backwards ? Binary(b, BinaryOp::kSubtract, last, parameters[0]) : parameters[0];
  carries = advance({parameters.begin() + 1, parameters.end() - 1}, Dim::Of(position));
  carries.push_back(b.Add(kScatter, {parameters.back(), carries[0], position}, ScatterAttributes{}));
  b.Yield(carries);
  const Values results = b.Finish(loop);
  state.assign(results.begin(), results.end() - 1);
  return results.back();
}

// Lowers a recurrent operator. `step` is the decomposition for the next states, in terms of the projected input x, the
// states s, and the cell's weight w, bias b and projection p.
Datum Recur(CompositeCall& call, const char* step) {
  Builder& b = call.b;
  if (call.Bool(At(call, "train")) && call.Double(At(call, "dropout")) != 0)
    return call.Fail(Unsupported("dropout is for training"));
  const Values initial = call[At(call, "hx")].kind == Datum::Kind::kList ? RequiredTensors(call, At(call, "hx"))
                                                                         : Values{call.Tensor(At(call, "hx"))};
  const int64_t layers = call.Int(At(call, "num_layers"));
  const int64_t directions = call.Bool(At(call, "bidirectional")) ? 2 : 1;
  if (layers < 1 || layers > static_cast<int64_t>(call[At(call, "params")].items.size()) ||
      initial.size() + 1 != call.signature().result_count) {
    return call.Fail(BadModel("the parameters and states do not fit {} layers", layers));
  }
  const bool is_packed = call.signature().Find("batch_sizes") >= 0;
  const auto swapped = [&](Value* x) { return call.Bool(At(call, "batch_first")) ? Transpose(b, x, 0, 1) : x; };
  Value* x = is_packed ? TensorOfRank(call, 0, 2, 2) : swapped(TensorOfRank(call, 0, 3, 3));
  Steps steps{SizeOf(b, is_packed ? TensorOfRank(call, 1, 1, 1) : x, 0)};
  if (is_packed) {
    const PaddedSequences padded(call, x, call.Tensor(1), steps.count.estimate, SizeOf(b, initial[0], 1));
    x = padded.rows;
    steps.is_active = Unsqueeze(b, padded.is_active, -1);
  }
  std::vector<Values> finals(initial.size());
  for (int64_t layer = 0; b.ok() && layer < layers; ++layer) {
    Values outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      Values state;
      for (Value* all : initial) state.push_back(Select(b, all, 0, index));
      outputs.push_back(Scan(call, step, CellAt(call, index, layers * directions), x, steps, state, direction == 1));
      for (size_t i = 0; i < state.size(); ++i) finals[i].push_back(Unsqueeze(b, state[i], 0));
    }
    x = Concat(b, outputs, -1);
  }
  Values results = {is_packed ? call.TensorFrom("index(x, [select(active, -1, 0)])",
                                                {{"x", Datum::Tensor(x)}, {"active", Datum::Tensor(steps.is_active)}})
                              : swapped(x)};
  for (const Values& states : finals) results.push_back(Concat(b, states, 0));
  return TensorList(results);
}

Datum LowerLstm(CompositeCall& call) {
  return Recur(call, "n = lstm_step(x, s, w, b); p ? [linear(n[0], p), n[1]] : n");
}
Datum LowerGru(CompositeCall& call) { return Recur(call, "[gru_step(x, s[0], w, b)]"); }
Datum LowerTanh(CompositeCall& call) { return Recur(call, "[tanh(project(s[0], w, b) + x)]"); }
Datum LowerRelu(CompositeCall& call) { return Recur(call, "[relu(project(s[0], w, b) + x)]"); }

// Applies a cell's linear layer. Packed weights hold their own bias.
Datum LowerProject(CompositeCall& call) {
  return call.Evaluate(call[1].kind == Datum::Kind::kObject ? "quantized::linear_dynamic(x, w)" : "linear(x, w, b)");
}

#define PREHEAT_LAYERS "(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first"
#define PREHEAT_PACKED_LAYERS "(data, batch_sizes, hx, params, has_biases, num_layers, dropout, train, bidirectional"
#define PREHEAT_CELL "(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)"

constexpr Definition kDefinitions[] = {
    {"own::project(x, w, b)", LowerProject},
    {"own::lstm_step(x, s, w, b) -> 2",
     "gates = cut_gates(project(s[0], w, b) + x, 4);"
     "c = sigmoid(gates[1]) * s[1] + sigmoid(gates[0]) * tanh(gates[2]); [sigmoid(gates[3]) * tanh(c), c]"},
    {"own::gru_step(x, h, w, b)",
     "given = cut_gates(x, 3); kept = cut_gates(project(h, w, b), 3);"
     "new = tanh(given[2] + sigmoid(given[0] + kept[0]) * kept[2]); new + sigmoid(given[1] + kept[1]) * (h - new)"},
    {"lstm.input" PREHEAT_LAYERS ") -> 3", LowerLstm},
    {"quantized_lstm.input" PREHEAT_LAYERS ", dtype=None, use_dynamic=False) -> 3", LowerLstm},
    {"gru.input quantized_gru.input" PREHEAT_LAYERS ") -> 2", LowerGru},
    {"rnn_tanh.input" PREHEAT_LAYERS ") -> 2", LowerTanh},
    {"rnn_relu.input" PREHEAT_LAYERS ") -> 2", LowerRelu},
    {"lstm.data" PREHEAT_PACKED_LAYERS ") -> 3", LowerLstm},
    {"quantized_lstm.data" PREHEAT_PACKED_LAYERS ", dtype=None, use_dynamic=False) -> 3", LowerLstm},
    {"gru.data quantized_gru.data" PREHEAT_PACKED_LAYERS ") -> 2", LowerGru},
    {"rnn_tanh.data" PREHEAT_PACKED_LAYERS ") -> 2", LowerTanh},
    {"rnn_relu.data" PREHEAT_PACKED_LAYERS ") -> 2", LowerRelu},
    {"lstm_cell quantized::quantized_lstm_cell_dynamic" PREHEAT_CELL " -> 2",
     "lstm_step(project(input, w_ih, b_ih), hx, w_hh, b_hh)"},
    {"gru_cell quantized::quantized_gru_cell_dynamic" PREHEAT_CELL,
     "gru_step(project(input, w_ih, b_ih), hx, w_hh, b_hh)"},
    {"rnn_tanh_cell quantized::quantized_rnn_tanh_cell_dynamic" PREHEAT_CELL,
     "tanh(project(hx, w_hh, b_hh) + project(input, w_ih, b_ih))"},
    {"rnn_relu_cell quantized::quantized_rnn_relu_cell_dynamic" PREHEAT_CELL,
     "relu(project(hx, w_hh, b_hh) + project(input, w_ih, b_ih))"},
};

}  // namespace

Definitions RecurrentDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
