#include "tests/random_graphs/shrink.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>

namespace preheat::random_graphs {
namespace {

using Lines = std::vector<std::string>;
using Sketches = std::vector<Sketch>;

constexpr char kNameEnds[] = " ,:()[]~\n";

// The items between `open` and its closing bracket, without the commas that lie outside inner brackets.
Lines ListAt(const std::string& line, size_t open) {
  Lines items = {""};
  int depth = 0;
  for (size_t i = open + 1; i < line.size(); ++i) {
    depth += line[i] == '(' || line[i] == '[' ? 1 : line[i] == ')' || line[i] == ']' ? -1 : 0;
    if (depth < 0) break;
    if (depth == 0 && line[i] == ',') {
      items.emplace_back();
    } else if (line[i] != ' ' || !items.back().empty()) {
      items.back() += line[i];
    }
  }
  return items[0].empty() ? Lines() : items;
}

std::vector<Named> Declarations(const Lines& items) {
  std::vector<Named> declared;
  for (const std::string& item : items)
    declared.push_back({item.substr(0, item.find(':')), item.substr(item.find(':') + 2)});
  return declared;
}

// Returns the results that a line defines. A yield and the end of a region define none.
std::vector<Named> Results(const std::string& line) {
  const size_t equals = line.find(" = ");
  return equals == std::string::npos ? std::vector<Named>() : Declarations(ListAt("(" + line.substr(0, equals), 0));
}

Lines Operands(const std::string& line) { return ListAt(line, line.find('(')); }

// Calls visit(position, length) for the name of each value or constant, from the last.
template <typename Visit>
void ForEachName(const std::string& text, const Visit& visit) {
  for (size_t at = text.find_last_of("%$"); at != std::string::npos;
       at = at == 0 ? std::string::npos : text.find_last_of("%$", at - 1)) {
    visit(at, std::min(text.find_first_of(kNameEnds, at), text.size()) - at);
  }
}

void Rename(Sketch& sketch, const std::string& from, const std::string& to) {
  const auto rename = [&](std::string& text) {
    ForEachName(std::string(text), [&](size_t at, size_t length) {
      if (text.compare(at, length, from) == 0) text.replace(at, length, to);
    });
  };
  for (std::string& line : sketch.body) rename(line);
  for (Named& output : sketch.outputs) rename(output.name);
  for (Sketch::State& state : sketch.states) rename(state.result);
}

// The line that closes the region which line `open` opens.
size_t RegionEnd(const Lines& body, size_t open) {
  size_t end = open + 1;
  while (body[end].front() != '}') {
    while (body[end].back() == '{') end = RegionEnd(body, end);
    ++end;
  }
  return end;
}

size_t StatementEnd(const Lines& body, size_t line) {
  while (body[line].back() == '{') line = RegionEnd(body, line);
  return line + 1;
}

Sketch Without(Sketch sketch, size_t line) {
  const auto start = sketch.body.begin();
  sketch.body.erase(start + static_cast<ptrdiff_t>(line),
                    start + static_cast<ptrdiff_t>(StatementEnd(sketch.body, line)));
  return sketch;
}

// Returns the sketch without the statements that nothing reads.
Sketch Pruned(Sketch sketch) {
  for (size_t size = 0; size != sketch.body.size() + 1;) {
    size = sketch.body.size() + 1;
    const std::string text = sketch.Text();
    std::map<std::string, int> mentions;
    ForEachName(text, [&](size_t at, size_t length) { ++mentions[text.substr(at, length)]; });
    const auto is_unused = [&](const Named& value) { return mentions[value.name] == 1; };
    const auto is_dead = [&](const std::string& line) {
      const std::vector<Named> results = Results(line);
      return !results.empty() && std::all_of(results.begin(), results.end(), is_unused);
    };
    for (size_t line = sketch.body.size(); line-- > 0;) {
      if (is_dead(sketch.body[line])) sketch = Without(std::move(sketch), line);
    }
    sketch.inputs.erase(std::remove_if(sketch.inputs.begin(), sketch.inputs.end(), is_unused), sketch.inputs.end());
    sketch.constants.erase(std::remove_if(sketch.constants.begin(), sketch.constants.end(), is_dead),
                           sketch.constants.end());
  }
  return sketch;
}

void WithFewerOutputs(const Sketch& sketch, Sketches& edits) {
  for (size_t line = 0; line < sketch.body.size(); line = StatementEnd(sketch.body, line)) {
    for (const Named& result : Results(sketch.body[line])) edits.emplace_back(sketch).outputs = {result};
  }
  for (size_t i = 0; i < sketch.outputs.size() && sketch.outputs.size() > 1; ++i) {
    std::vector<Named>& outputs = edits.emplace_back(sketch).outputs;
    outputs.erase(outputs.begin() + static_cast<ptrdiff_t>(i));
  }
}

void WithoutAState(const Sketch& sketch, Sketches& edits) {
  for (size_t i = 0; i < sketch.states.size(); ++i) {
    const Sketch::State& state = sketch.states[i];
    Sketch& edit = edits.emplace_back(sketch);
    edit.inputs.push_back(state.parameter);
    edit.outputs.push_back({state.result, state.parameter.type});
    edit.states.erase(edit.states.begin() + static_cast<ptrdiff_t>(i));
  }
}

// Adds the edits that replace a cond or a loop by one run of one of its regions.
void WithARegionInlined(const Sketch& sketch, Sketches& edits) {
  for (size_t line = 0; line < sketch.body.size(); ++line) {
    const std::string& head = sketch.body[line];
    const std::vector<Named> results = Results(head);
    for (size_t open = line; !results.empty() && sketch.body[open].back() == '{'; open = RegionEnd(sketch.body, open)) {
      const auto yield = sketch.body.begin() + static_cast<ptrdiff_t>(RegionEnd(sketch.body, open)) - 1;
      Sketch& edit = edits.emplace_back(Without(sketch, line));
      edit.body.insert(edit.body.begin() + static_cast<ptrdiff_t>(line),
                       sketch.body.begin() + static_cast<ptrdiff_t>(open) + 1, yield);
      for (size_t i = 0; i < results.size(); ++i) Rename(edit, results[i].name, Operands(*yield)[i]);
      if (head.find("= loop(") == std::string::npos) continue;
      const std::vector<Named> parameters = Declarations(ListAt(head, head.rfind('(')));
      for (size_t i = 0; i < parameters.size(); ++i)
        Rename(edit, parameters[i].name, i == 0 ? "i64(0)" : Operands(head)[i]);
    }
  }
}

// Adds the edits that remove a node, and replace its results by new inputs or by one of its operands.
void WithoutANode(const Sketch& sketch, Sketches& edits) {
  for (size_t line = sketch.body.size(); line-- > 0;) {
    const std::vector<Named> results = Results(sketch.body[line]);
    if (results.empty()) continue;
    std::vector<Named>& inputs = edits.emplace_back(Without(sketch, line)).inputs;
    inputs.insert(inputs.end(), results.begin(), results.end());
    for (const std::string& operand : Operands(sketch.body[line])) {
      if (operand[0] == '%') Rename(edits.emplace_back(Without(sketch, line)), results[0].name, operand);
    }
  }
}

void WithoutADetail(const Sketch& sketch, Sketches& edits) {
  for (size_t line = 0; line < sketch.body.size(); ++line) {
    const std::string& text = sketch.body[line];
    if (text.back() == '{') continue;
    for (size_t space = text.find(' ', text.rfind(')')); space != std::string::npos;
         space = text.find(' ', space + 1)) {
      edits.emplace_back(sketch).body[line].erase(space, text.find(' ', space + 1) - space);
    }
  }
  for (const auto ports : {&Sketch::inputs, &Sketch::outputs}) {
    for (size_t i = 0; i < (sketch.*ports).size(); ++i) {
      const size_t order = (sketch.*ports)[i].type.find(" order");
      if (order != std::string::npos) (edits.emplace_back(sketch).*ports)[i].type.erase(order);
    }
  }
}

// Every accepted edit lowers this measure, so shrinking comes to an end.
auto Size(const Sketch& sketch) { return std::tuple(sketch.states.size(), sketch.body.size(), sketch.Text().size()); }

}  // namespace

Sketch Shrink(Sketch sketch, const std::function<bool(const Sketch&)>& fails) {
  std::set<std::string> tried;
  const auto take = [&](const Sketch& edit) {
    Sketch pruned = Pruned(edit);
    if (Size(pruned) >= Size(sketch) || !tried.insert(pruned.Text()).second || !fails(pruned)) return false;
    sketch = std::move(pruned);
    return true;
  };
  for (bool shrank = true; shrank;) {
    shrank = take(sketch);
    for (const auto propose : {WithoutAState, WithFewerOutputs, WithARegionInlined, WithoutANode, WithoutADetail}) {
      for (bool again = true; again; shrank = shrank || again) {
        Sketches edits;
        propose(sketch, edits);
        again = std::any_of(edits.begin(), edits.end(), take);
      }
    }
  }
  return sketch;
}

}  // namespace preheat::random_graphs
