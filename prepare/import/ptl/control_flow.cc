#include "prepare/import/ptl/control_flow.h"

#include <algorithm>

#include "prepare/import/eager/control.h"
#include "prepare/import/ptl/python/python_call.h"

namespace preheat::ptl {
namespace {

// The limit on nested data-dependent branches. A loop whose tensors keep growing takes one level for each iteration.
constexpr int kMaxDepth = 256;
// An open-ended loop fails the call if it has not ended after this many iterations.
constexpr int64_t kMaxRounds = (int64_t{1} << 24) - 1;
constexpr int kMaxTrials = 6;

constexpr size_t kCondition = 0;
constexpr size_t kIndex = 1;

void MoveNodes(Region& from, Region& to) {
  while (from.first != from.yield) Graph::MoveBefore(*from.first, *to.yield);
}

}  // namespace

Item ControlFlow::Check(Value* condition, const Error& error) {
  return Item::Computed(Require(m_.b, condition, condition, error.message()));
}

void ControlFlow::AddCheck(const Item& passed) {
  const Item all = Arithmetic(m_, BinaryOp::kAnd, checks_.items[0], passed);
  m_.heap.Edit(checks_).items[0] = all;
}

void ControlFlow::KeepChecks(Values& results) {
  if (!checks_.items[0].Is(Kind::kComputed)) return;
  if (results.empty()) {
    m_.Fail(Unsupported("it raises an error for some data, but computes no result"));
    return;
  }
  results[0] = Require(m_.b, results[0], checks_.items[0].value, "");
}

Items ControlFlow::Branch(Value* predicate, const Arm& first, const Arm& second) {
  if (depth_ == kMaxDepth) m_.Fail(Unsupported("branches on data are nested more than {} deep", kMaxDepth));
  if (!m_.ok()) return {};
  Builder& b = m_.b;
  Region& home = b.region();
  const size_t first_new = m_.heap.next_serial();
  Node& cond = b.BeginCond(predicate);
  Side sides[2];
  Error raised[2];
  for (const int arm : {0, 1}) {
    b.AppendTo(*(sides[arm].region = cond.regions[arm]));
    m_.heap.Record();
    ++depth_;
    sides[arm].items = arm == 0 ? first() : second();
    --depth_;
    sides[arm].changes = m_.heap.Undo();
    b.AppendTo(home);
    raised[arm] = b.TakeError();
    if (raised[arm].ok() || (raised[arm].code() == Code::kInvalidArgument && (arm == 0 || raised[0].ok()))) continue;
    m_.Fail(raised[arm]);
    return {};
  }

  for (const int arm : {0, 1}) {
    if (raised[1 - arm].ok()) continue;
    const Item passed = Check(arm == 0 ? predicate : Unary(b, UnaryOp::kBitwiseNot, predicate), raised[1 - arm]);
    MoveNodes(*sides[arm].region, home);
    Graph::Erase(cond);
    m_.heap.Redo(sides[arm].changes);
    AddCheck(passed);
    return sides[arm].items;
  }

  Values results[2];
  std::map<std::pair<Value*, Value*>, Value*> outputs;
  const auto combine = [&](Value* x, Value* y, const TensorType& type) {
    Value*& output = outputs[{x, y}];
    if (x == y || output != nullptr) return x == y ? x : output;
    results[0].push_back(x);
    results[1].push_back(y);
    return output = b.graph().AddOutput(cond, type);
  };
  Side merged = Merger(m_, sides[0], sides[1], first_new, combine).Run();
  m_.heap.Redo(merged.changes);
  for (const int arm : {0, 1}) Graph::SetInputs(*cond.regions[arm]->yield, results[arm]);
  if (results[0].empty()) Graph::Erase(cond);
  return std::move(merged.items);
}

Items ControlFlow::Advance(Items state, const Body& body) {
  const size_t size = state.size();
  const Item index = state[kIndex];
  state.erase(state.begin());
  state = body(std::move(state));
  if (state.size() + 1 != size) m_.Fail(BadModel("a loop's body leaves {} values, not {}", state.size(), size - 1));
  if (!m_.ok()) return Items(size);
  state[kCondition] = Convert(m_, state[kCondition], DType::kBool);
  state.insert(state.begin() + kIndex, Arithmetic(m_, BinaryOp::kAdd, index, Item::Int(1)));
  return state;
}

// Runs the body once, on a state that covers both the initial one and the one that `iteration.before` left. Returns
// true at a fixed point, that is, if this state also covers the body's outcome.
bool ControlFlow::TryIteration(const Items& state, const Body& body, size_t first_new, Iteration& iteration,
                               Side& after) {
  Builder& b = m_.b;
  Region& home = b.region();
  const auto add_parameter = [&](Value* x, Value* y, const TensorType& type) {
    if (x == y) return x;
    iteration.initial.push_back(x);
    return iteration.parameters.emplace_back(b.graph().AddValue(type));
  };
  m_.heap.Record();
  const Side entry = Merger(m_, {&home, {}, state}, iteration.before, first_new, add_parameter).LetRowsGrow().Run();
  m_.heap.Redo(entry.changes);
  iteration.state = entry.items;
  iteration.next.resize(iteration.parameters.size());

  b.AppendTo(*iteration.region);
  m_.heap.Record();
  after = {iteration.region, {}, m_.ok() ? Advance(entry.items, body) : Items()};
  after.changes = m_.heap.Undo();

  // The body may change each value of the entry state, or carry it on unchanged.
  Side start{iteration.region, entry.changes, entry.items};
  bool is_stable = true;
  std::map<const Value*, size_t> positions;
  for (const Value* parameter : iteration.parameters) positions.emplace(parameter, positions.size());
  const auto carry = [&](Value* x, Value* y, const TensorType& type) {
    const auto found = positions.find(x);
    if (found == positions.end()) {
      is_stable = is_stable && x == y;
      return x;
    }
    Value*& next = iteration.next[found->second];
    is_stable = is_stable && (next == nullptr || next == y) && type.dynamism == x->type.dynamism &&
                SameShape(type.shape(), x->type.shape());
    next = y;
    return x;
  };
  Merger check(m_, start, after, first_new, carry);
  if (m_.ok()) check.Run();
  b.AppendTo(home);
  m_.heap.Redo(after.changes);
  after.changes = m_.heap.Undo();
  for (size_t i = 0; i < iteration.next.size(); ++i) {
    if (iteration.next[i] == nullptr) iteration.next[i] = iteration.parameters[i];
  }
  return is_stable && !check.widened();
}

// Builds the loop node around `iteration`, and returns the final values of its parameters.
Values ControlFlow::Repeat(const Iteration& iteration, const Item& limit, const Item& index, Item& has_ended) {
  Builder& b = m_.b;
  const auto is_running = [&](const Values& carries) {
    const auto current = [&](const Item& item) {
      const auto found = std::find(iteration.parameters.begin(), iteration.parameters.end(), m_.Scalar(item));
      return found != iteration.parameters.end() ? Item::Computed(carries[found - iteration.parameters.begin()]) : item;
    };
    const Item is_below = Arithmetic(m_, BinaryOp::kLess, current(iteration.state[kIndex]), limit);
    return m_.Scalar(Arithmetic(m_, BinaryOp::kAnd, current(iteration.state[kCondition]), is_below));
  };
  const bool is_counted = iteration.state[kCondition].Is(Kind::kBool) && !limit.IsIdentical(Item::Int(INT64_MAX));
  const auto with_condition = [&](Values carries) {
    if (!is_counted) carries.insert(carries.begin(), is_running(carries));
    return carries;
  };
  const Values initial = with_condition(iteration.initial);
  std::vector<TensorType> types = TypesOf(iteration.parameters);
  if (!is_counted) types.insert(types.begin(), initial[0]->type);
  Node& loop = is_counted ? b.BeginLoop(m_.Scalar(Arithmetic(m_, BinaryOp::kSubtract, limit, index)), initial, types)
                          : BeginWhile(b, b.Integer(kMaxRounds), initial, types);
  Region& body = *loop.regions[0];
  b.AppendTo(body);
  MoveNodes(*iteration.region, body);
  b.Yield(with_condition(iteration.next));
  const size_t first = body.parameters.size() - iteration.parameters.size();
  for (size_t i = 0; i < iteration.parameters.size(); ++i) {
    Graph::Replace(*iteration.parameters[i], *body.parameters[first + i]);
  }
  Values last = b.Finish(loop);
  if (is_counted || !m_.ok()) return last;
  const Error endless = BadArgument("a loop has not ended after {} rounds", kMaxRounds);
  has_ended = Check(Unary(b, UnaryOp::kBitwiseNot, last[0]), endless);
  last.erase(last.begin());
  return last;
}

Items ControlFlow::LoopAtRunTime(const Items& state, const Item& limit, const Body& body) {
  Builder& b = m_.b;
  const size_t first_new = m_.heap.next_serial();
  std::vector<Region*> trials;
  Iteration iteration;
  Side after{&b.region(), {}, state};
  bool is_stable = false;
  while (!is_stable && m_.ok() && trials.size() < kMaxTrials) {
    iteration = {std::move(after), trials.emplace_back(b.graph().AddRegion()), {}, {}, {}, {}};
    is_stable = TryIteration(state, body, first_new, iteration, after);
  }
  if (!is_stable) m_.Fail(Unsupported("a loop that depends on data carries values whose shapes keep changing"));

  Side merged;
  if (m_.ok()) {
    Item has_ended = Item::Bool(true);
    const Values last = Repeat(iteration, limit, state[kIndex], has_ended);
    size_t next = 0;
    const auto take_last = [&](Value* x, Value* y, const TensorType&) {
      return x != y && next < last.size() ? last[next++] : x;
    };
    merged = Merger(m_, {&b.region(), {}, state}, iteration.before, first_new, take_last).Run();
    m_.heap.Redo(merged.changes);
    AddCheck(has_ended);
  }
  for (const Region* trial : trials) {
    while (trial->first != trial->yield) Graph::Erase(*trial->yield->previous);
  }
  return m_.ok() ? merged.items : Items(state.size());
}

// Unrolls the iterations that are known to happen. Returns true if the loop has then ended.
bool ControlFlow::Unroll(Items& state, const Item& limit, const Body& body) {
  while (m_.Step()) {
    if (state[kCondition].IsIdentical(Item::Bool(false))) return true;
    if (!limit.Is(Kind::kInt)) return false;
    if (state[kIndex].integer >= limit.integer) return true;
    if (!state[kCondition].Is(Kind::kBool)) return false;
    state = Advance(std::move(state), body);
  }
  return true;
}

// Lowers each iteration as a branch nested in the previous one. This terminates only if the loop has a known maximum
// count, as a `for` does.
Items ControlFlow::LoopAsBranches(Items state, const Item& limit, const Body& body) {
  if (Unroll(state, limit, body)) return state;
  const auto next_iteration = [&] { return LoopAsBranches(Advance(state, body), limit, body); };
  const Item is_below = Arithmetic(m_, BinaryOp::kLess, state[kIndex], limit);
  Value* continues = m_.Scalar(Arithmetic(m_, BinaryOp::kAnd, state[kCondition], is_below));
  return Branch(continues, next_iteration, [&] { return state; });
}

Items ControlFlow::Loop(Items state, const Item& limit, const Body& body, bool may_depend_on_data) {
  if (!state[kIndex].IsIdentical(Item::Int(0))) m_.Reject(state[kIndex], "a first index of 0");
  state[kCondition] = Convert(m_, state[kCondition], DType::kBool);
  const Item count = Convert(m_, limit, DType::kI64);
  if (!Unroll(state, count, body)) {
    if (!may_depend_on_data) m_.Fail(Unsupported("a loop's length is known only at run time"));
    if (!m_.ok()) return {};
    Items last = LoopAtRunTime(state, count, body);
    if (const Error error = m_.b.TakeError(); !error.ok()) {
      last = LoopAsBranches(state, count, body);
      if (!m_.b.TakeError().ok()) m_.Fail(Unsupported("{}", error.message()));
    }
    state = std::move(last);
  }
  return m_.ok() ? Items(state.begin() + kIndex + 1, state.end()) : Items();
}

}  // namespace preheat::ptl
