// The exporter writes no instruction for a static view. The view is a cell that nothing writes, planned at the address
// of its base. Addresses are reused, so the base is the tensor last defined at that address on the path to the reader.
// If no tensor was ever defined there, the cell is state.

#include "prepare/import/pte/aliases.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace preheat::pte {
namespace {

bool SameElements(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype && a.ElementCount() == b.ElementCount();
}

class AliasFinder {
 public:
  explicit AliasFinder(const MethodCode& code) : code_(code), cells_(code.cells), resolved_(cells_.size()) {
    found_.owners.resize(cells_.size());
    std::iota(found_.owners.begin(), found_.owners.end(), 0);
  }

  Expected<Aliases> Run(const Block& body) {
    FindFirstCells();
    for (const int input : code_.inputs) PREHEAT_TRY(Define(input));
    // A mutated input is also an output, so it keeps its address until the method ends.
    for (const int output : code_.outputs) {
      if (resolved_[output] && HasAddress(output)) persistent_[*cells_[output].address] = output;
    }
    PREHEAT_TRY(Visit(body));
    for (const int output : code_.outputs) PREHEAT_TRY(Read(output).In("the outputs"));
    std::sort(found_.states.begin(), found_.states.end());
    return std::move(found_);
  }

 private:
  // The key that a tensor shares with its views: its address or stored data, its dtype and its element count.
  using Storage = std::tuple<std::optional<Address>, std::string_view, uint32_t, DType, int64_t>;

  Storage StorageOf(int index) const {
    const Cell& cell = cells_[index];
    const bool by_data = cell.is_constant() && !cell.external;
    return {cell.address, cell.address ? std::string_view() : cell.text, by_data ? cell.tensor->data_index() : 0,
            cell.type().dtype, cell.type().ElementCount()};
  }

  bool HasAddress(int index) const { return cells_[index].address && cells_[index].type().ElementCount() > 0; }

  // The exporter numbers parameters and buffers first, then inputs, and then results and views as they arise.
  void FindFirstCells() {
    first_computed_ = static_cast<int>(cells_.size());
    for (int i = first_computed_ - 1; i >= 0; --i) {
      if (cells_[i].is_tensor()) first_with_storage_[StorageOf(i)] = i;
    }
    for (const Step& step : code_.steps) {
      if (step.op != nullptr && step.op->form == Operator::Form::kInPlace) continue;
      for (const int result : step.results) first_computed_ = std::min(first_computed_, result);
    }
    for (const int input : code_.inputs) last_input_ = std::max(last_input_, input);
  }

  Error Visit(const Block& block) {
    for (const Statement& statement : block) {
      if (statement.kind == Statement::Kind::kCond) {
        PREHEAT_TRY(VisitCond(statement));
      } else if (statement.kind == Statement::Kind::kLoop) {
        PREHEAT_TRY(VisitLoop(statement));
      } else if (const Error error = VisitStep(code_.steps[statement.step]); !error.ok()) {
        return error.In(code_.Place(statement.step));
      }
    }
    return {};
  }

  Error VisitStep(const Step& step) {
    for (const int input : step.inputs) PREHEAT_TRY(Read(input));
    const bool in_place = step.op != nullptr && step.op->form == Operator::Form::kInPlace;
    if (in_place || step.kind == Step::Kind::kView) return Alias(step.results[0], step.inputs[0]);
    for (const int result : step.results) PREHEAT_TRY(Define(result));
    return {};
  }

  Error VisitCond(const Statement& cond) {
    PREHEAT_TRY(Read(code_.steps[cond.step].inputs[0]).In(code_.Place(cond.step)));
    for (const Block& branch : cond.blocks) {
      const size_t mark = EnterRegion();
      PREHEAT_TRY(Visit(branch));
      LeaveRegion(mark);
    }
    for (const Statement& statement : cond.blocks[0]) {
      const Step& step = code_.steps[statement.step];
      if (step.kind == Step::Kind::kMove) PREHEAT_TRY(Define(step.results[0]));
    }
    return {};
  }

  Error VisitLoop(const Statement& loop) {
    const std::string place = code_.Place(loop.step);
    for (const Carry& carry : loop.carries) PREHEAT_TRY(Read(carry.initial).In(place));
    for (const Carry& carry : loop.carries) PREHEAT_TRY(Define(carry.cell).In(place));
    const size_t mark = EnterRegion();
    PREHEAT_TRY(Visit(loop.blocks[0]));
    for (const Carry& carry : loop.carries) PREHEAT_TRY(Read(carry.next).In(place));
    for (const Stack& stack : loop.stacks) PREHEAT_TRY(Read(stack.row).In(place));
    LeaveRegion(mark);
    for (const Stack& stack : loop.stacks) PREHEAT_TRY(Define(stack.cell).In(place));
    return {};
  }

  // The exporter plans all regions over the same addresses, so LeaveRegion forgets what a region defined. Returns the
  // mark to pass to LeaveRegion.
  size_t EnterRegion() {
    ++depth_;
    return replaced_.size();
  }
  void LeaveRegion(size_t mark) {
    --depth_;
    for (; replaced_.size() > mark; replaced_.pop_back()) latest_[replaced_.back().first] = replaced_.back().second;
  }

  void Occupy(const Address& address, int owner) {
    int& latest = latest_.try_emplace(address, kNoCell).first->second;
    replaced_.emplace_back(address, std::exchange(latest, owner));
  }

  Error Define(int index) {
    const Cell& cell = cells_[index];
    if (!cell.is_tensor()) return {};
    const bool was_resolved = resolved_[index];
    resolved_[index] = true;
    if (!HasAddress(index)) return {};
    const auto persistent = persistent_.find(*cell.address);
    if (persistent == persistent_.end()) {
      found_.activation_memories.insert(cell.address->first);
      Occupy(*cell.address, found_.owners[index]);
    } else if (!SameElements(cells_[persistent->second].type(), cell.type())) {
      return BadModel("value {} is planned on top of value {}, which is in use", index, persistent->second);
    } else if (!was_resolved) {
      found_.owners[index] = persistent->second;
    }
    return {};
  }

  Error Alias(int index, int base) {
    const int owner = found_.owners[base];
    if (resolved_[index]) {
      return found_.owners[index] == owner ? Error() : BadModel("value {} cannot also be value {}", index, base);
    }
    resolved_[index] = true;
    found_.owners[index] = owner;
    if (HasAddress(index) && persistent_.count(*cells_[index].address) == 0) Occupy(*cells_[index].address, owner);
    return {};
  }

  Error Read(int index) {
    Error error;
    code_.ForEachItem(index, [&](int item) {
      if (error.ok() && cells_[item].is_tensor() && !resolved_[item]) error = Resolve(item);
    });
    return error;
  }

  // Decides whether a tensor that is read before any instruction defines it is a constant, a view or state.
  Error Resolve(int index) {
    resolved_[index] = true;
    const Cell& cell = cells_[index];
    const int first = first_with_storage_.at(StorageOf(index));
    if (cell.type().ElementCount() == 0) return {};
    if (cell.is_constant()) {
      // The exporter stores equal bytes once, so shared data does not prove a view. A constant is treated as a view
      // only if that changes its element order or gives it a name.
      const bool reordered = !cells_[first].type().IsRowMajor() && cell.type().IsRowMajor() && index > last_input_;
      if (reordered || !cell.text.empty()) found_.owners[index] = first;
      return {};
    }
    if (const int base = BaseAt(cell.address); base != kNoCell && SameElements(cells_[base].type(), cell.type())) {
      found_.owners[index] = base;
      return {};
    }
    const bool reused = cell.address && (latest_.count(*cell.address) > 0 || persistent_.count(*cell.address) > 0);
    const bool marked = !cells_[first].text.empty() || cells_[first].has_contents;
    if (depth_ > 0 && cell.address && (reused || (!marked && first > first_computed_))) {
      return Unsupported(
          "value {}, of {}, is a view whose base the file does not record. The exporter loses a reshape of a carry, a "
          "captured tensor or a weight inside map or scan: reshape it outside, or export with remove_view_copy=False",
          index, cell.type());
    }
    if (reused || !(cell.address || marked)) return BadModel("value {} is read before anything writes it", index);
    AddState(index, first);
    return {};
  }

  int BaseAt(const std::optional<Address>& address) const {
    if (!address) return kNoCell;
    if (const auto persistent = persistent_.find(*address); persistent != persistent_.end()) return persistent->second;
    const auto latest = latest_.find(*address);
    return latest != latest_.end() ? latest->second : kNoCell;
  }

  void AddState(int index, int first) {
    found_.owners[index] = first;
    if (!states_.insert(first).second) return;
    resolved_[first] = true;
    found_.owners[first] = first;
    found_.states.push_back(first);
    if (cells_[first].address) persistent_[*cells_[first].address] = first;
  }

  const MethodCode& code_;
  const Cells& cells_;
  Aliases found_;
  std::vector<bool> resolved_;  // For each cell, whether its owner is known.
  std::map<Storage, int> first_with_storage_;
  int first_computed_ = 0;
  int last_input_ = kNoCell;
  std::set<int> states_;
  // The owners that keep their address for the whole method. A result that is placed at such an address updates its
  // owner.
  std::map<Address, int> persistent_;
  // For each reusable address, the owner last defined there, or kNoCell if there is none on this path.
  std::map<Address, int> latest_;
  std::vector<std::pair<Address, int>> replaced_;  // The undo log of `latest_`.
  int depth_ = 0;
};

}  // namespace

Expected<Aliases> FindAliases(const MethodCode& code, const Block& body) { return AliasFinder(code).Run(body); }

}  // namespace preheat::pte
