// Chains steps together, and puts regions and state around them.
#include "tests/random_graphs/generate.h"

#include <algorithm>

#include "tests/random_graphs/steps.h"

namespace preheat::random_graphs {
namespace {

constexpr int kMaxDepth = 2;

// Lists all steps, each one as many times as its weight says.
const Steps& AllSteps() {
  static const Steps kAll = [] {
    Steps all;
    for (const Steps& family :
         {ArithmeticSteps(), LanguageSteps(), LayerSteps(), MovementSteps(), PatternSteps(), QuantizedSteps()}) {
      for (const Step& step : family) all.insert(all.end(), step.weight, step);
    }
    return all;
  }();
  return kAll;
}

std::string NamesOf(const Items& items) {
  std::vector<std::string> names;
  for (const Item& item : items) names.push_back(item.name);
  return Joined(names);
}

class Generator {
 public:
  explicit Generator(uint32_t seed) : w_(seed) {}

  Sketch Run() {
    Items states;
    for (int left = w_.OneIn(4) ? w_.Between(1, 2) : 0; left > 0; --left) states.push_back(AddState());
    const Item last = Chain(w_.scope.empty() || w_.OneIn(4) ? Source() : Any(), w_.Between(1, 7), 0);
    for (size_t i = 0; i < states.size(); ++i) w_.sketch.states[i].result = Successor(states[i], last).name;
    Items outputs = {last};
    while (w_.OneIn(3)) outputs.push_back(Any());
    if (!states.empty() && w_.OneIn(2)) outputs.push_back(states[0]);
    for (const Item& output : outputs)
      w_.sketch.outputs.push_back({output.name, output.type() + w_.AnyOrder(output.rank())});
    return w_.sketch;
  }

 private:
  Item Any() { return w_.scope[w_.Below(w_.scope.size())]; }

  Extents AnyShape(bool may_vary) {
    Item item{"", DType::kNone, Extents(w_.OneOf({0, 1, 2, 2, 3, 3, 4, 4, 4, 5}))};
    for (Extent& size : item.shape) {
      size = may_vary ? w_.AnyExtent() : w_.AnySize();
      if (item.count() > w_.most_elements()) size = 1;
    }
    return item.shape;
  }

  Item Source() {
    if (w_.OneIn(10)) return w_.scope.emplace_back(w_.Constant(w_.AnyDType(), AnyShape(/*may_vary=*/false)));
    return w_.Input(w_.AnyDType(), AnyShape(/*may_vary=*/true));
  }

  Item AddState() {
    const Item state{w_.NewName(), w_.AnyDType(), AnyShape(/*may_vary=*/false)};
    const std::string initial = w_.OneIn(3) ? "" : w_.Constant(state.dtype, state.shape).name;
    w_.sketch.states.push_back({{state.name, state.type() + w_.AnyOrder(state.rank())}, initial, ""});
    return w_.scope.emplace_back(state);
  }

  // Returns the next value of a state or a carry: an earlier value, or the old one partly or wholly overwritten.
  Item Successor(const Item& old, const Item& news) {
    for (const Item& item : Items(w_.scope.rbegin(), w_.scope.rend())) {
      if (item.dtype == old.dtype && item.shape == old.shape && w_.OneIn(4)) return item;
    }
    const int axis = old.rank() == 0 ? -1 : w_.Below(old.rank());
    if (axis < 0 || !old.shape[axis].known() || old.shape[axis].bound < 2 || w_.OneIn(2)) {
      const Item whole = w_.Refit(news, old.dtype, old.shape);
      return w_.OneIn(2) ? whole : w_.Commuted("add", old, whole);
    }
    Extents row = old.shape;
    row[axis] = 1;
    const Item update = w_.Refit(news, old.dtype, row);
    if (w_.OneIn(3)) return w_.Concat({w_.Slice(old, axis, 1, old.shape[axis].bound), update}, axis);
    const std::string start = old.shape[axis].bound > kMaxCount ? w_.Count().name : "1";
    return w_.Emit(old.dtype, old.shape,
                   Format("slice_update({}, {}) axis={} start={} step=1", old.name, update.name, axis, start));
  }

  Item Chain(Item x, int length, int depth) {
    for (; length > 0; --length) {
      if (w_.OneIn(8)) x = Join(x, Any());
      x = Bounded(x);
      const auto visible = static_cast<ptrdiff_t>(w_.scope.size());
      x = depth >= kMaxDepth || !w_.OneIn(9) ? AllSteps()[w_.Below(AllSteps().size())].write(w_, x)
          : w_.OneIn(2)                      ? Cond(x, depth + 1)
                                             : Loop(x, depth + 1);
      // Usually hides a step's inner values from later steps, since another reader would keep them from being fused.
      if (!w_.OneIn(4)) w_.scope.erase(w_.scope.begin() + visible, w_.scope.end());
      w_.scope.push_back(x);
    }
    return x;
  }

  // Either continues from an earlier value, which leaves x for later readers, or combines that value with x.
  Item Join(const Item& x, const Item& earlier) {
    return w_.OneIn(2) ? earlier : w_.Commuted("add", x, w_.Refit(earlier, x.dtype, x.shape));
  }

  // Returns x, changed if need be so that it is neither empty nor too large for a step.
  Item Bounded(Item x) {
    if (x.count() == 0) return Source();
    while (x.count() > w_.most_elements()) {
      const auto is_less = [](const Extent& a, const Extent& b) { return a.bound < b.bound; };
      const auto longest = std::max_element(x.shape.begin(), x.shape.end(), is_less);
      x = w_.Slice(x, static_cast<int>(longest - x.shape.begin()), 0, (longest->bound + 1) / 2);
    }
    return x;
  }

  void EndRegion(const Items& results, const std::string& closing, size_t visible) {
    w_.sketch.body.push_back(Format("yield({})", NamesOf(results)));
    w_.sketch.body.push_back(closing);
    w_.scope.resize(visible);
  }

  // Begins a cond or a loop. Its results come into scope only after its regions.
  Items BeginControl(const Items& types, const std::string& node) {
    Items results = w_.EmitAll(types, node);
    w_.scope.resize(w_.scope.size() - results.size());
    return results;
  }

  Item Predicate(const Item& x) {
    if (w_.OneIn(8)) return Writer::Number(DType::kBool, w_.Below(2));
    if (w_.OneIn(4)) return w_.Binary("less", w_.Refit(x, x.dtype, {}), 0);
    const auto varying = std::find_if(x.shape.begin(), x.shape.end(), [](const Extent& size) { return !size.known(); });
    if (varying != x.shape.end() && w_.OneIn(2)) return w_.Binary("less", {w_.SizeText(*varying), DType::kI64}, 4);
    return w_.Input(DType::kBool, {});
  }

  Item Cond(const Item& x, int depth) {
    const Items olds = w_.OneIn(2) ? Items{x} : Items{x, Bounded(Any())};
    // The branches may disagree on a size.
    const bool differs = x.rank() > 0 && w_.OneIn(5);
    Items types = olds;
    if (differs) types[0].shape[0] = Extent::Varying(x.shape[0].bound);
    const Items results = BeginControl(types, Format("cond({}) {", Predicate(x).name));
    for (const std::string closing : {"} {", "}"}) {
      const size_t visible = w_.scope.size();
      const Item news = Chain(x, w_.Below(3), depth);
      Items yielded;
      for (const Item& old : olds) yielded.push_back(Successor(old, news));
      if (differs && closing == "}") yielded[0] = w_.Slice(yielded[0], 0, 0, 1);
      EndRegion(yielded, closing, visible);
    }
    w_.scope.insert(w_.scope.end(), results.begin(), results.end());
    return results[0];
  }

  // Adds a loop, which may collect a row from each iteration, as a map does.
  Item Loop(const Item& x, int depth) {
    Items initial = w_.OneIn(2) ? Items{x} : Items{x, Bounded(Any())};
    const size_t carry_count = initial.size();
    const int rows = x.is_static() && x.rank() < 5 && w_.OneIn(3) ? w_.Between(1, 3) : 0;
    if (rows > 0) {
      Extents stack = x.shape;
      stack.insert(stack.begin(), rows);
      initial.push_back(w_.Constant(x.dtype, stack));
    }
    const Item count =
        rows > 0 || w_.OneIn(3) ? Writer::Number(DType::kI64, rows > 0 ? rows : w_.Below(3)) : w_.Count();
    const Item index{w_.NewName(), DType::kI64};
    Items carries = initial;
    std::vector<std::string> parameters = {index.name + ": i64[]"};
    for (Item& carry : carries) {
      carry.name = w_.NewName();
      parameters.push_back(carry.name + ": " + carry.type());
    }
    const Items results =
        BeginControl(initial, Format("loop({}, {}) ({}) {", count.name, NamesOf(initial), Joined(parameters)));
    const size_t visible = w_.scope.size();
    w_.scope.push_back(index);
    w_.scope.insert(w_.scope.end(), carries.begin(), carries.begin() + static_cast<ptrdiff_t>(carry_count));
    const Item news = Chain(carries[0], w_.Below(3), depth);
    for (size_t i = 0; i < carry_count; ++i) carries[i] = Successor(carries[i], news);
    if (rows > 0) {
      const Item row = w_.Refit(news, x.dtype, x.shape);
      carries.back() =
          w_.Emit(x.dtype, carries.back().shape,
                  Format("stack_row({}, {}) index={} count={}", carries.back().name, row.name, index.name, rows));
    }
    EndRegion(carries, "}", visible);
    w_.scope.insert(w_.scope.end(), results.begin(), results.end());
    return rows > 0 ? results.back() : results[0];
  }

  Writer w_;
};

}  // namespace

Sketch Generate(uint32_t seed) { return Generator(seed).Run(); }

}  // namespace preheat::random_graphs
