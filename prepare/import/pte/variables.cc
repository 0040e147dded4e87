// Which tensors a loop's body updates is known only once the body is lowered. So every outer tensor that the body
// touches starts as a carry, and FinishLoop turns the unchanged ones into plain captures.

#include "prepare/import/pte/variables.h"

#include <algorithm>

namespace preheat::pte {

TensorType LogicalType(const TensorType& type) {
  TensorType logical = TensorType::Of(type.dtype, type.shape());
  logical.dynamism = type.dynamism;
  return logical;
}

Value* Variables::Peek(int cell) const {
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    if (const auto found = frame->values.find(cell); found != frame->values.end()) return found->second;
  }
  return static_cast<size_t>(cell) < outermost_.size() ? outermost_[cell] : nullptr;
}

Value* Variables::Get(int cell) {
  Value* value = Peek(cell);
  if (value == nullptr) return nullptr;
  const auto holder = std::find_if(frames_.rbegin(), frames_.rend(), [&](Frame& f) { return f.values.count(cell); });
  for (auto inner = holder.base(); inner != frames_.end(); ++inner) {
    if (inner->loop != nullptr) value = Carry(*inner, {cell, value, nullptr, false}, value->type);
  }
  return value;
}

void Variables::Set(int cell, Value* value) {
  Get(cell);
  if (frames_.empty()) {
    outermost_.resize(std::max<size_t>(outermost_.size(), cell + 1));
    outermost_[cell] = value;
  } else {
    frames_.back().values[cell] = value;
  }
}

bool Variables::InLoop() const {
  return std::any_of(frames_.begin(), frames_.end(), [](const Frame& frame) { return frame.loop != nullptr; });
}

void Variables::EnterBranch(Region& branch) {
  b_.AppendTo(branch);
  frames_.emplace_back();
}

Variables::Scope Variables::LeaveBranch() {
  Scope values = std::move(frames_.back().values);
  frames_.pop_back();
  return values;
}

void Variables::FinishCond(Node& cond, const Scope& if_true, const Scope& if_false) {
  std::map<int, std::pair<Value*, Value*>> changed;
  for (const auto& [cell, value] : if_true) changed[cell].first = value;
  for (const auto& [cell, value] : if_false) changed[cell].second = value;
  std::vector<int> cells;
  Values results[2];
  for (const auto& [cell, values] : changed) {
    Value* first = values.first != nullptr ? values.first : Get(cell);
    Value* second = values.second != nullptr ? values.second : Get(cell);
    if (first == nullptr || second == nullptr) continue;
    cells.push_back(cell);
    results[0].push_back(first);
    results[1].push_back(second);
  }
  for (size_t i = 0; i < 2; ++i) Graph::SetInputs(*cond.regions[i]->yield, results[i]);
  const Values outputs = b_.Finish(cond);
  for (size_t i = 0; i < cells.size(); ++i) Set(cells[i], outputs[i]);
}

void Variables::EnterLoop(Node& loop) {
  b_.AppendTo(*loop.regions[0]);
  frames_.emplace_back().loop = &loop;
}

Value* Variables::AddCarry(int cell, Value* initial, const TensorType& type) {
  return Carry(frames_.back(), {cell, initial, nullptr, true}, type);
}

Value* Variables::Carry(Frame& frame, Carried carried, const TensorType& type) {
  carried.parameter = b_.graph().AddValue(LogicalType(type));
  frame.carried.push_back(carried);
  return frame.values[carried.cell] = carried.parameter;
}

void Variables::FinishLoop() {
  Frame frame = std::move(frames_.back());
  frames_.pop_back();
  Node& loop = *frame.loop;
  const auto unchanged = std::stable_partition(frame.carried.begin(), frame.carried.end(), [&](const Carried& carried) {
    return carried.is_new || frame.values[carried.cell] != carried.parameter;
  });
  Values inputs = loop.inputs;
  Values results;
  for (auto carried = frame.carried.begin(); carried != unchanged; ++carried) {
    inputs.push_back(carried->initial);
    loop.regions[0]->parameters.push_back(carried->parameter);
    results.push_back(frame.values[carried->cell]);
  }
  Graph::SetInputs(loop, std::move(inputs));
  b_.Yield(results);
  for (auto carried = unchanged; carried != frame.carried.end(); ++carried) {
    Graph::Replace(*carried->parameter, *carried->initial);
  }
  const Values outputs = b_.Finish(loop);
  for (size_t i = 0; i < outputs.size(); ++i) Set(frame.carried[i].cell, outputs[i]);
}

}  // namespace preheat::pte
