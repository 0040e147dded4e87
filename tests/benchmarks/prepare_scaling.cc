// Times the opening and preparing of .pte files of 5,000 and 50,000 nodes, in several shapes. Fails if a shape's larger
// file takes over 15 times as long.
//
//   prepare_scaling [SHAPE]...

#include <preheat/preheat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "tests/prepare/import/pte/files.h"

namespace preheat::testing {
namespace {

// A method from x: f32[4,4] and a predicate.
class Program {
 public:
  Program() : x(m.Input(m.Tensor({4, 4}))), predicate(m.Input(m.Tensor({1}))), one(m.Int(1)) {}

  int Call(const char* name, std::vector<int32_t> arguments, std::vector<int32_t> sizes = {4, 4}) {
    const int result = m.Tensor(std::move(sizes));
    arguments.insert(arguments.end(), {result, result});
    m.Call(name, std::move(arguments));
    return result;
  }
  int Sin(int a) { return Call("aten::sin.out", {a}); }
  int Add(int a, int b) { return Call("aten::add.out", {a, b, one}); }
  int MatMul(int a, int b) { return Call("aten::mm.out", {a, b}); }
  // Each is another function of x, so that none are merged.
  int Scaled(int a) { return Call("aten::mul.Scalar_out", {a, m.Int(m.here() + 2)}); }
  int Weight() {
    const int weight = m.Tensor({4, 4});
    constants.emplace_back(16, static_cast<float>(constants.size()));
    m.tensor(weight).data_index = static_cast<uint32_t>(constants.size());
    return weight;
  }
  int Sizes(const std::vector<int64_t>& sizes) {
    std::vector<int64_t> cells;
    cells.reserve(sizes.size());
    for (const int64_t size : sizes) cells.push_back(m.Int(size));
    return m.IntList(cells);
  }

  // Applies `step` to its own result, from x on, until the method has this many instructions.
  template <typename Step>
  int Chain(int nodes, const Step& step) {
    int y = x;
    while (m.here() < nodes) y = step(y);
    return y;
  }
  template <typename Make>
  std::vector<int32_t> Many(int nodes, const Make& make) {
    std::vector<int32_t> values;
    while (m.here() < nodes) values.push_back(make());
    return values;
  }
  int Sum(const std::vector<int32_t>& terms) {
    int sum = x;
    for (const int term : terms) sum = Add(sum, term);
    return sum;
  }

  MethodSpec m;
  std::vector<std::vector<float>> constants;
  const int x;
  const int predicate;
  const int one;
};

using Outputs = std::vector<int32_t>;

Outputs PlainChain(Program& p, int nodes) {
  return {p.Chain(nodes, [&](int y) { return p.Sin(y); })};
}

Outputs DynamicChain(Program& p, int nodes) {
  Outputs outputs = {p.Chain(nodes, [&](int y) { return p.Add(p.Sin(y), y); })};
  for (MethodSpec::Cell& cell : p.m.cells) cell.tensor.shape_kind = 1;
  return outputs;
}

Outputs ManyUsers(Program& p, int nodes) {
  return {p.Chain(nodes, [&](int y) { return p.Add(p.MatMul(y, p.x), p.x); })};
}

Outputs ManyTwins(Program& p, int nodes) {
  return {p.Sum(p.Many(nodes / 2, [&] { return p.Sin(p.x); }))};
}

Outputs ManyLiveValues(Program& p, int nodes) {
  return {p.Sum(p.Many(nodes / 2, [&] { return p.Scaled(p.x); }))};
}

// Each sum is of two products that lie far before it.
Outputs DistantProducts(Program& p, int nodes) {
  const Outputs products = p.Many(nodes / 2, [&] { return p.MatMul(p.x, p.Weight()); });
  Outputs sums;
  for (size_t i = 0; i + 1 < products.size(); i += 2) sums.push_back(p.Add(products[i], products[i + 1]));
  return {p.Sum(sums)};
}

// Eight values of mixed sizes are alive at a time, which leaves the planner gaps to fill.
Outputs MixedSizes(Program& p, int nodes) {
  Outputs recent;
  return {p.Chain(nodes, [&](int y) {
    const int rows = 1 + p.m.here() * 7 % 23;
    recent.push_back(p.Call("aten::sin.out",
                            {p.Call("aten::expand_copy.out", {y, p.Sizes({rows, 4, 4})}, {rows, 4, 4})}, {rows, 4, 4}));
    const int old = recent[recent.size() - std::min<size_t>(recent.size(), 8)];
    return p.Call("aten::amax.out", {old, p.Sizes({0}), p.m.Bool(false)});
  })};
}

Outputs ManyOutputs(Program& p, int nodes) {
  return p.Many(nodes, [&] { return p.Scaled(p.x); });
}

Outputs ManyConstants(Program& p, int nodes) {
  return {p.Chain(nodes, [&](int y) { return p.MatMul(y, p.Sin(p.Weight())); })};
}

Outputs ConstantChain(Program& p, int nodes) {
  const int weight = p.Weight();
  return {p.Add(p.x, p.Chain(nodes, [&](int y) { return p.Sin(y == p.x ? weight : y); }))};
}

// Each reshape can move up through all the products before it.
Outputs MovingViews(Program& p, int nodes) {
  const int weight = p.Weight();
  return {p.Chain(nodes, [&](int y) {
    const bool is_flat = p.m.tensor(y).sizes.size() == 2;
    const int product = p.Call("aten::matmul.out", {y, weight}, p.m.tensor(y).sizes);
    return is_flat ? p.Call("aten::view_copy.out", {product, p.Sizes({2, 2, 4})}, {2, 2, 4})
                   : p.Call("aten::view_copy.out", {product, p.Sizes({4, 4})});
  })};
}

Outputs ManyStates(Program& p, int nodes) {
  return {p.Chain(nodes, [&](int y) {
    const int state = p.m.Tensor({4, 4}, 64 * p.m.here());
    const int sum = p.Add(state, y);
    p.m.Call("aten::copy_", {state, sum, p.m.Bool(false), state});
    return sum;
  })};
}

Outputs ManyConds(Program& p, int nodes) {
  return {p.Chain(nodes, [&](int y) {
    const int result = p.m.Tensor({4, 4});
    Cond(
        p.m, p.predicate, [&] { p.m.Move(p.Sin(y), result); }, [&] { p.m.Move(p.Add(y, p.x), result); });
    return result;
  })};
}

Outputs ManyLoops(Program& p, int nodes) {
  const int count = p.m.Int(3);
  return {p.Chain(nodes, [&](int y) {
    const int carry = p.m.Tensor({4, 4});
    p.m.Call("aten::copy_", {carry, y, p.m.Bool(false), carry});
    Loop(p.m, count, [&](int /*counter*/) {
      p.m.Call("aten::copy_", {carry, p.Add(carry, p.x), p.m.Bool(false), carry});
    });
    return carry;
  })};
}

struct Shape {
  std::string_view name;
  Outputs (*build)(Program&, int nodes);
};

constexpr Shape kShapes[] = {
    {"chain", PlainChain},
    {"dynamic_chain", DynamicChain},
    {"many_users", ManyUsers},
    {"many_twins", ManyTwins},
    {"many_live_values", ManyLiveValues},
    {"distant_products", DistantProducts},
    {"mixed_sizes", MixedSizes},
    {"many_outputs", ManyOutputs},
    {"many_constants", ManyConstants},
    {"constant_chain", ConstantChain},
    {"moving_views", MovingViews},
    {"many_states", ManyStates},
    {"many_conds", ManyConds},
    {"many_loops", ManyLoops},
};

FileBytes FileOf(const Shape& shape, int nodes) {
  Program program;
  program.m.outputs = shape.build(program, nodes);
  return WriteProgram({program.m}, program.constants);
}

double CpuSecondsToPrepare(const FileBytes& file) {
  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.threads = 1;
  const std::clock_t start = std::clock();
  preheat_model* model = nullptr;
  if (preheat_open_buffer(file.data(), file.size(), &options, &model) != PREHEAT_OK ||
      preheat_prepare(model, nullptr, nullptr) != PREHEAT_OK) {
    std::fprintf(stderr, "%s\n", preheat_error_message());
    std::exit(2);
  }
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  preheat_close(model);
  return seconds;
}

// The medians of five, taken in turns since a shared core's speed drifts.
std::pair<double, double> SmallAndLargeSeconds(const Shape& shape) {
  const FileBytes files[] = {FileOf(shape, 5'000), FileOf(shape, 50'000)};
  std::vector<double> seconds[2];
  for (int turn = 0; turn < 10; ++turn) seconds[turn % 2].push_back(CpuSecondsToPrepare(files[turn % 2]));
  for (std::vector<double>& times : seconds) std::sort(times.begin(), times.end());
  return {seconds[0][2], seconds[1][2]};
}

}  // namespace
}  // namespace preheat::testing

int main(int count, char** arguments) {
  constexpr double kMaxRatio = 15;
  bool is_linear = true;
  std::printf("%-18s %10s %10s %6s\n", "shape", "5,000", "50,000", "ratio");
  for (const auto& shape : preheat::testing::kShapes) {
    if (count > 1 && std::count(arguments + 1, arguments + count, shape.name) == 0) continue;
    const auto [small, large] = SmallAndLargeSeconds(shape);
    std::printf("%-18s %7.0f ms %7.0f ms %6.1f\n", shape.name.data(), small * 1e3, large * 1e3, large / small);
    std::fflush(stdout);
    is_linear = is_linear && large <= kMaxRatio * small;
  }
  return is_linear ? 0 : 1;
}
