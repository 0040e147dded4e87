// Rules that are each right can still be wrong together. These graphs mix the nodes that the passes look for.

#include <algorithm>
#include <numeric>

#include "tests/support/graph_testing.h"

namespace preheat::testing {
namespace {

constexpr int64_t kBound = 3;

struct Item {
  std::string name;
  Shape shape;  // A negative size is a multiple of the one dynamic size.
};

class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : random_(seed), dynamic_(seed % 3 == 0) {
    Shape shape(2 + Below(3));
    for (int64_t& size : shape) size = 1 + Below(4);
    const size_t axis = Below(shape.size());
    if (dynamic_) shape[axis] = -1;
    input_ = shape;
    body_ = Format("method(%in: f32[{}{}) {\n %n = size(%in) axis={}\n", dynamic_ ? "<=" : "",
                   ToString(InputAt(kBound)).substr(1), axis);
    items_.push_back({"%in", shape});
    Add("reshape(%in) sizes=" + Sizes(shape), shape);
    while (items_.size() < 14) AddStep(Below(5) == 0 ? Any() : items_.back());
    body_ += Format("yield({}, {}) }", items_.back().name, Below(3) == 0 ? Any().name : "%in");
  }

  std::string text() const { return constants_ + body_; }
  Trials trials() const {
    return {dynamic_ ? std::vector<std::vector<Shape>>{{InputAt(1)}, {InputAt(2)}} : std::vector<std::vector<Shape>>(),
            {},
            2e-3};
  }

 private:
  int64_t Below(size_t count) { return static_cast<int64_t>(random_() % count); }
  Item Any() { return items_[Below(items_.size())]; }

  Shape InputAt(int64_t size) const {
    Shape shape = input_;
    std::replace(shape.begin(), shape.end(), int64_t{-1}, size);
    return shape;
  }

  std::string Sizes(const Shape& shape) {
    std::string text;
    for (const int64_t size : shape) {
      text += text.empty() ? "[" : ",";
      if (size < -1) body_ += Format("%size{} = binary(%n, i64({})) op=multiply\n", ++names_, -size);
      text += size < -1 ? Format("%size{}", names_) : size == -1 ? "%n" : ToString(size);
    }
    return text + "]";
  }

  std::string Constant(const Shape& shape) {
    constants_ += Format("$c{}: f32{} = random(0.2, 0.7)\n", ++names_, shape);
    return Format("$c{}", names_);
  }

  std::string Add(const std::string& node, const Shape& shape) {
    items_.push_back({Format("%v{}", ++names_), shape});
    body_ += Format("{} = {}\n", items_.back().name, node);
    return items_.back().name;
  }

  // An earlier value or a constant that broadcasts to this shape.
  std::string Operand(const Shape& shape) {
    for (int tries = 0; tries < 3; ++tries) {
      const Item item = Any();
      const auto fits = [](int64_t size, int64_t to) { return size == 1 || size == to; };
      if (item.shape.size() <= shape.size() &&
          std::equal(item.shape.rbegin(), item.shape.rend(), shape.rbegin(), fits)) {
        return item.name;
      }
    }
    Shape sizes(shape.begin() + Below(shape.size() + 1), shape.end());
    for (int64_t& size : sizes) size = size < 0 || Below(2) == 0 ? 1 : size;
    return Constant(sizes);
  }

  std::string Permute(const Item& x, const Shape& axes) {
    Shape shape;
    for (const int64_t axis : axes) shape.push_back(x.shape[axis]);
    return Add(Format("permute({}) axes={}", x.name, axes), shape);
  }

  void Reshape(const Item& x, size_t axis) {
    Shape shape = x.shape;
    const auto place = shape.begin() + static_cast<int64_t>(axis);
    if (axis > 0 && shape.size() > 2 && Below(2) == 0 && (place[0] > 0 || place[-1] > 0)) {
      place[-1] *= place[0];
      shape.erase(place);
    } else if (shape.size() < 5) {
      const int64_t part = *place % 2 == 0 ? 2 : 1;
      *place /= part;
      shape.insert(place + Below(2), part);
    }
    Add(Format("reshape({}) sizes={}", x.name, Sizes(shape)), shape);
  }

  void Attend(const Item& x, Shape axes) {
    std::swap(axes.end()[-1], axes.end()[-2]);
    Shape scores = x.shape;
    scores.back() = scores.end()[-2];
    const std::string mask = Operand(scores);
    const std::string small = Add(Format("unary({}) op=tanh", x.name), x.shape);
    std::string s = Add(Format("matmul({}, {})", small, Permute({small, x.shape}, axes)), scores);
    s = Add(Format("binary({}, {}) op=add", s, mask), scores);
    s = Add(Format("softmax({}) axis={}", s, axes.size() - 1), scores);
    Add(Format("matmul({}, {})", s, x.name), x.shape);
  }

  void Product(const Item& x) {
    Shape shape = x.shape;
    const int64_t depth = std::exchange(shape.back(), 1 + Below(4));
    if (depth < 0) return;
    if (shape.size() == 3 && Below(2) == 0) {
      Add(Format("conv({}, {}) stride=[1] dilation=[1] pad_before=[1] groups=1", x.name,
                 Constant({shape.back(), 2, depth})),
          shape);
    } else {
      Add(Format("matmul({}, {})", x.name, Constant({depth, shape.back()})), shape);
    }
  }

  void AlongAxis(const Item& x, size_t axis) {
    Shape shape = x.shape;
    const int64_t size = shape[axis];
    const int64_t kind = Below(6);
    if (kind == 0) {
      shape[axis] *= 2;
      Add(Format("concat({}, {}) axis={}", x.name, x.name, axis), shape);
    } else if (kind == 1 && size > 1) {
      --shape[axis];
      Add(Format("slice({}) axis={} start=1 stop=99 step=1", x.name, axis), shape);
    } else if (kind == 2 && size > 0) {
      Shape amounts(shape.size());
      amounts[axis] = 1;
      shape[axis] += 2;
      Add(Format("pad({}) before={} after={}", x.name, amounts, amounts), shape);
    } else if (kind == 3 && shape.size() > 2) {
      shape.erase(shape.begin() + static_cast<int64_t>(axis));
      Add(Below(2) == 0 ? Format("select({}) axis={}", x.name, axis)
                        : Format("reduce({}) op=mean axes={}", x.name, 1 << axis),
          shape);
    } else if (size == 1) {
      shape[axis] = dynamic_ && Below(2) == 0 ? -1 : 2;
      Add(Format("broadcast({}) sizes={}", x.name, Sizes(shape)), shape);
    } else {
      shape[axis] = 1;
      Add(Format("reduce({}) op=mean axes={} keep_axes=1", x.name, 1 << axis), shape);
    }
  }

  void AddStep(Item x) {  // NOLINT(performance-unnecessary-value-param): `items_` grows.
    Shape axes(x.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    const size_t axis = Below(axes.size());
    const int64_t kind = Below(16);
    if (kind < 3) {
      for (size_t i = axes.size(); i > 1; --i) std::swap(axes[i - 1], axes[Below(i)]);
      Permute(x, axes);
    } else if (kind < 6) {
      Reshape(x, axis);
    } else if (kind < 9) {
      const std::string y = Operand(x.shape);
      Add(Format(Below(2) == 0 ? "binary({}, {}) op=multiply" : "binary({}, {}) op=add", x.name, y), x.shape);
    } else if (kind < 10) {
      Add(Format("unary({}) op=clamp alpha=-1 beta={}", x.name, Below(3)), x.shape);
    } else if (kind < 12) {
      Product(x);
    } else if (kind < 15) {
      AlongAxis(x, axis);
    } else {
      Attend(x, axes);
    }
  }

  std::mt19937 random_;
  bool dynamic_;
  Shape input_;
  std::string constants_;
  std::string body_;
  std::vector<Item> items_;
  int names_ = 0;
};

TEST(RandomGraphs, AllPassesTogetherKeepResults) {
  for (uint32_t seed = 0; seed < 600; ++seed) {
    const RandomGraph graph(seed);
    ASSERT_TRUE(KeepsResults(graph.text(), {}, graph.trials())) << "seed " << seed << "\n" << graph.text();
  }
}

}  // namespace
}  // namespace preheat::testing
