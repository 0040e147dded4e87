// The exporter emits these two patterns, which nest properly:
//
//   cond:  jump unless predicate -> else        loop:  copy_(carry, initial)...
//          ...; move result...                   head: ...
//          jump unless false -> end                    copy_(carry, next)...
//    else: ...; move result...                         et_copy_index(stack, row, i)...
//    end:                                              i = i + 1; done = i == count
//                                                      jump unless done -> head
//                                                      i = i - count

#include "prepare/import/pte/control_flow.h"

#include <algorithm>
#include <map>

#include "runtime/limits.h"

namespace preheat::pte {
namespace {

constexpr std::string_view kCopyName = "aten::copy_";

class Parser {
 public:
  explicit Parser(const MethodCode& code) : code_(code), steps_(code.steps) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].kind == Step::Kind::kJump && steps_[i].destination <= i) jumps_back_[steps_[i].destination] = i;
    }
  }

  Expected<Block> Parse(size_t begin, size_t end, int depth) {
    if (depth > kMaxNesting) return Unsupported("control flow is nested more than {} deep", kMaxNesting);
    Block block;
    for (size_t at = begin; at < end;) {
      Statement statement;
      statement.step = at;
      if (auto loop = jumps_back_.extract(at)) {
        statement.step = loop.mapped();
        PREHEAT_ASSIGN(at, ParseLoop(at, end, depth, block, statement));
      } else if (steps_[at].kind == Step::Kind::kJump) {
        PREHEAT_ASSIGN(at, ParseCond(end, depth, statement));
      } else if (steps_[at].kind == Step::Kind::kStackRow) {
        return Unrecognized(at);
      } else if (steps_[at++].kind == Step::Kind::kNothing) {
        continue;
      }
      block.push_back(std::move(statement));
    }
    return block;
  }

 private:
  Error Unrecognized(size_t step) const {
    return Unsupported("its control flow is not that of a cond, a map or a scan").In(code_.Place(step));
  }

  bool IsLiteral(int index, Cell::Kind kind, int64_t number) const {
    const Cell& cell = code_.cells[index];
    return cell.kind == kind && !cell.written && cell.integer == number;
  }

  // Whether the step is `result = name(first, anything)`.
  static bool Computes(const Step& step, std::string_view name, int first, int result) {
    return step.Calls(name) && step.inputs.size() == 2 && step.inputs[0] == first && step.results == Indices{result};
  }

  static bool IsCopy(const Step& step) { return step.Calls(kCopyName) && step.inputs.size() >= 2; }

  // Parses the cond that starts at `cond.step`, and returns the position after it.
  Expected<size_t> ParseCond(size_t end, int depth, Statement& cond) {
    const size_t at = cond.step;
    const size_t otherwise = steps_[at].destination;
    if (otherwise < at + 2 || otherwise > end) return Unrecognized(at);
    const Step& skip = steps_[otherwise - 1];
    if (skip.kind != Step::Kind::kJump || !IsLiteral(skip.inputs[0], Cell::Kind::kBool, 0) ||
        skip.destination < otherwise || skip.destination > end) {
      return Unrecognized(at);
    }
    cond.kind = Statement::Kind::kCond;
    PREHEAT_ASSIGN(cond.blocks.emplace_back(), Parse(at + 1, otherwise - 1, depth + 1));
    PREHEAT_ASSIGN(cond.blocks.emplace_back(), Parse(otherwise, skip.destination, depth + 1));
    return skip.destination;
  }

  bool MatchCounter(size_t jump, Statement& loop) const {
    const Step& increment = steps_[jump - 2];
    const Step& compare = steps_[jump - 1];
    const Step& rewind = steps_[jump + 1];
    if (compare.inputs.size() != 2) return false;
    loop.counter = compare.inputs[0];
    loop.count = compare.inputs[1];
    const Cell& counter = code_.cells[loop.counter];
    return counter.kind == Cell::Kind::kInt && counter.integer == 0 && code_.cells[loop.count].is_number() &&
           Computes(increment, "executorch_prim::add.Scalar", loop.counter, loop.counter) &&
           IsLiteral(increment.inputs[1], Cell::Kind::kInt, 1) &&
           Computes(compare, "executorch_prim::eq.Scalar", loop.counter, steps_[jump].inputs[0]) &&
           Computes(rewind, "executorch_prim::sub.Scalar", loop.counter, loop.counter) &&
           rewind.inputs[1] == loop.count;
  }

  // Parses the loop that starts at `head`, and returns the position after it. The copies that initialize a scan's
  // carries are removed from the end of `before`.
  Expected<size_t> ParseLoop(size_t head, size_t end, int depth, Block& before, Statement& loop) {
    const size_t jump = loop.step;
    if (jump < head + 2 || jump + 1 >= end || !MatchCounter(jump, loop)) return Unrecognized(jump);
    loop.kind = Statement::Kind::kLoop;

    size_t body_end = jump - 2;
    for (; body_end > head && steps_[body_end - 1].kind == Step::Kind::kStackRow; --body_end) {
      const Step& store = steps_[body_end - 1];
      if (store.inputs[1] != loop.counter) return Unrecognized(body_end - 1);
      loop.stacks.push_back({store.results[0], store.inputs[0]});
    }
    for (; body_end > head && !before.empty(); --body_end, before.pop_back()) {
      const Step& open = steps_[before.back().step];
      const Step& close = steps_[body_end - 1];
      if (!IsCopy(open) || !IsCopy(close) || open.inputs[0] != close.inputs[0]) break;
      if (!code_.cells[open.inputs[1]].is_tensor() || !code_.cells[close.inputs[1]].is_tensor()) break;
      loop.carries.push_back({open.inputs[0], open.inputs[1], close.inputs[1]});
    }
    std::reverse(loop.stacks.begin(), loop.stacks.end());
    std::reverse(loop.carries.begin(), loop.carries.end());
    PREHEAT_ASSIGN(loop.blocks.emplace_back(), Parse(head, body_end, depth + 1));
    return jump + 2;
  }

  const MethodCode& code_;
  const std::vector<Step>& steps_;
  // Maps the head of each loop that is not parsed yet to the position of its backward jump.
  std::map<size_t, size_t> jumps_back_;
};

}  // namespace

Expected<Block> RecoverControlFlow(const MethodCode& code) { return Parser(code).Parse(0, code.steps.size(), 0); }

}  // namespace preheat::pte
