#include "tests/random_graphs/check.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/common/elements.h"
#include "tests/random_graphs/rounding_noise.h"
#include "tests/random_graphs/unspecified.h"
#include "tests/support/graph_testing.h"
#include "tests/support/parse_graph.h"

namespace preheat::random_graphs {
namespace {

using testing::HostTensor;
using testing::HostTensors;
using testing::PreparedGraph;
using Kind = Verdict::Kind;
using Outcomes = std::vector<Expected<HostTensors>>;

constexpr double kTolerance = 1e-5;  // It is relative, and absolute near zero. Integers must be equal.
constexpr double kNoiseMargin = 4;

struct CallSetup {
  int64_t sizes[std::size(kVaryingSizes)];
  bool has_odd_numbers;
};

constexpr CallSetup kCalls[] = {{{7, 11}, false}, {{5, 8}, false}, {{2, 1}, false}, {{6, 9}, true}, {{0, 3}, false}};

HostTensor MakeInput(const std::string& name, const TensorType& type, size_t call) {
  testing::Shape shape(type.sizes, type.sizes + type.rank);
  for (size_t i = 0; i < std::size(kVaryingSizes) && !type.is_static(); ++i) {
    for (int axis = 0; axis < type.rank; ++axis) {
      if (type.sizes[axis] == kVaryingSizes[i]) shape[axis] = kCalls[call].sizes[i];
    }
  }
  std::mt19937 random(std::hash<std::string>()(name) + call);
  const bool is_count = type.dtype == DType::kI64 && type.rank == 0;
  const int64_t low = is_count || type.dtype == DType::kBool || type.dtype == DType::kU8 ? 0 : -9;
  const int64_t high = is_count ? kMaxCount : type.dtype == DType::kBool ? 1 : 9;
  std::vector<double> numbers(TensorType::Of(type.dtype, shape).ElementCount());
  for (double& number : numbers) {
    const uint32_t bits = random();
    number = IsFloat(type.dtype) ? bits * 0x1p-30 - 2 : static_cast<double>(low + bits % (high - low + 1));
  }
  if (kCalls[call].has_odd_numbers && IsFloat(type.dtype) && numbers.size() > 3) {
    constexpr double kOdd[] = {NAN, INFINITY, -INFINITY, 0};
    const double odd = kOdd[random() % std::size(kOdd)];
    numbers[random() % numbers.size()] = odd;
  }
  return {type.dtype, shape, numbers};
}

// Runs the calls in order, and stops after the first one that fails.
Outcomes RunCalls(PreparedGraph& graph, const std::vector<HostTensors>& calls) {
  Outcomes outcomes;
  for (const HostTensors& inputs : calls) {
    if (!outcomes.emplace_back(graph.Run(inputs)).ok()) break;
  }
  return outcomes;
}

bool SameBits(const Expected<HostTensors>& a, const Expected<HostTensors>& b) {
  const auto same = [](const HostTensor& x, const HostTensor& y) {
    return SameShape(x.shape(), y.shape()) && std::memcmp(x.data, y.data, TensorType::Of(x).ByteSize()) == 0;
  };
  return a.ok() && b.ok() && std::equal(a->begin(), a->end(), b->begin(), same);
}

// A difference from the plain Plan's result. It is accepted only if rounding noise moves the plain result as far.
struct Gap {
  static constexpr int64_t kShape = -1;
  static constexpr int64_t kFailure = -2;

  size_t call;
  size_t output;
  int64_t element;
  double actual = 0;
  double expected = 0;
};

// Returns the distance between two numbers, which is infinite if only one of them is finite.
double Distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

double Tolerance(DType dtype, double expected) {
  return IsFloat(dtype) && std::isfinite(expected) ? kTolerance * (1 + std::abs(expected)) : 0;
}

void FindGaps(size_t call, const Expected<HostTensors>& actual, const HostTensors& expected, std::vector<Gap>& gaps) {
  if (!actual.ok()) return gaps.push_back({call, 0, Gap::kFailure});
  for (size_t output = 0; output < expected.size(); ++output) {
    if (!SameShape((*actual)[output].shape(), expected[output].shape())) {
      gaps.push_back({call, output, Gap::kShape});
      continue;
    }
    const std::vector<double> got = (*actual)[output].Values();
    const std::vector<double> wanted = expected[output].Values();
    for (size_t i = 0; i < got.size(); ++i) {
      if (Distance(got[i], wanted[i]) <= Tolerance(expected[output].dtype, wanted[i])) continue;
      gaps.push_back({call, output, static_cast<int64_t>(i), got[i], wanted[i]});
    }
  }
}

// Drops the gaps of the first call whose results are unspecified, and of all later ones, since the state may carry
// them.
void ExcuseUnspecified(PreparedGraph& graph, bool is_plain, const std::vector<HostTensors>& calls,
                       std::vector<Gap>& gaps) {
  if (gaps.empty()) return;
  UnspecifiedWatch watch(is_plain);
  graph.Restart();
  graph.environment.observer = &watch;
  for (size_t call = 0; !gaps.empty() && call <= gaps.back().call; ++call) {
    if (!graph.Run(calls[call]).ok() || !watch.has_seen()) continue;
    const auto is_excused = [&](const Gap& gap) { return gap.call >= call && gap.element != Gap::kFailure; };
    gaps.erase(std::remove_if(gaps.begin(), gaps.end(), is_excused), gaps.end());
  }
  graph.environment.observer = nullptr;
}

// Removes the gaps that a run with rounding noise explains.
void ExplainByNoise(PreparedGraph& plain, const std::vector<HostTensors>& calls, const Outcomes& expected,
                    uint32_t runs, std::vector<Gap>& gaps) {
  for (uint32_t run = 0; run < runs && !gaps.empty(); ++run) {
    RoundingNoise noise(run);
    plain.Restart();
    plain.environment.observer = &noise;
    for (size_t call = 0; !gaps.empty() && call <= gaps.back().call; ++call) {
      const Expected<HostTensors> noisy = plain.Run(calls[call]);
      const auto is_explained = [&](const Gap& gap) {
        if (!noisy.ok()) return gap.call >= call;
        if (gap.call != call) return false;
        const HostTensor& moved = (*noisy)[gap.output];
        if (!SameShape(moved.shape(), (*expected[call])[gap.output].shape())) return true;
        return gap.element >= 0 && Distance(gap.actual, gap.expected) <=
                                       kNoiseMargin * Distance(Load<double>(moved, gap.element), gap.expected) +
                                           Tolerance(moved.dtype, gap.expected);
      };
      gaps.erase(std::remove_if(gaps.begin(), gaps.end(), is_explained), gaps.end());
    }
    plain.environment.observer = nullptr;
  }
}

std::string Describe(const Gap& gap, const Outcomes& actual, const Outcomes& expected) {
  if (gap.element == Gap::kFailure) return Format("call {} fails: {}", gap.call, actual[gap.call].error().message());
  const TensorType type = TensorType::Of((*expected[gap.call])[gap.output]);
  const std::string place = Format("call {}, output {}, {}", gap.call, gap.output, type);
  return gap.element == Gap::kShape
             ? Format("{}: the type is {}", place, TensorType::Of((*actual[gap.call])[gap.output]))
             : Format("{}: element {} is {}, not {}", place, gap.element, gap.actual, gap.expected);
}

// Says which run gives other bits than `first`, if any does.
std::string FindOtherBits(const std::string& text, const Subject& subject, const std::vector<HostTensors>& calls,
                          const Outcomes& first) {
  PreparedGraph again(text, subject.options);
  testing::ReversingPool pool(3);
  again.environment.observer = subject.observer;
  for (const bool is_warm : {false, true}) {
    // A warm start has only the Plan's bytes. This one also runs with fewer threads.
    testing::ReversingPool smaller_pool(2);
    if (is_warm) again.Restart();
    again.environment.pool = is_warm ? &smaller_pool : &pool;
    again.poison = is_warm ? 0x00 : 0x7B;
    for (size_t call = 0; call < first.size() && first[call].ok(); ++call) {
      if (!SameBits(again.Run(calls[call]), first[call])) {
        return Format("call {} gives other bits {}", call, is_warm ? "warm, on 2 threads" : "on 3 threads");
      }
    }
  }
  return "";
}

}  // namespace

Verdict Check(const Sketch& sketch, const Subject& subject, uint32_t noisy_runs) {
  const std::string text = sketch.Text();
  Graph parsed;
  if (const Error error = Parse(text, parsed); !error.ok()) return {Kind::kInvalid, error.message()};
  PreparedGraph plain(text, testing::OnlyPasses({}));
  if (!plain.error().ok()) return {Kind::kInvalid, plain.error().message()};
  PreparedGraph tested(text, subject.options);
  if (!tested.error().ok()) return {Kind::kRefused, tested.error().message()};

  std::vector<HostTensors> calls(std::size(kCalls));
  for (size_t call = 0; call < calls.size(); ++call) {
    for (size_t i = 0; i < sketch.inputs.size(); ++i) {
      calls[call].push_back(MakeInput(sketch.inputs[i].name, parsed.methods[0].inputs[i].type, call));
    }
  }
  const Outcomes expected = RunCalls(plain, calls);
  calls.resize(expected.size() - (expected.back().ok() ? 0 : 1));
  tested.environment.observer = subject.observer;
  const Outcomes actual = RunCalls(tested, calls);

  Verdict verdict;
  std::vector<Gap> gaps;
  for (size_t call = 0; call < actual.size(); ++call) {
    FindGaps(call, actual[call], *expected[call], gaps);
    ++verdict.compared_calls;
    if (!gaps.empty() && gaps.back().call == call) ++verdict.noisy_calls;
  }
  ExcuseUnspecified(plain, /*is_plain=*/true, calls, gaps);
  ExcuseUnspecified(tested, /*is_plain=*/false, calls, gaps);
  ExplainByNoise(plain, calls, expected, noisy_runs, gaps);
  if (!gaps.empty()) {
    return {gaps[0].element == Gap::kFailure ? Kind::kRefused : Kind::kDiffers, Describe(gaps[0], actual, expected)};
  }
  verdict.reason = FindOtherBits(text, subject, calls, actual);
  if (!verdict.reason.empty()) verdict.kind = Kind::kUnrepeated;
  for (const std::string& kernel : tested.Kernels()) verdict.kernels.insert(kernel);
  return verdict;
}

}  // namespace preheat::random_graphs
