#include "api/preparer/auto_precision.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "api/find_method.h"
#include "kernels/common/half.h"
#include "prepare/targets/cpu/layer_choices.h"
#include "prepare/targets/cpu/lower_to_f16.h"
#include "prepare/targets/cpu/precision_search.h"

namespace preheat {
namespace {

// The real Plan may use this much more of the budget than the search aims for. It is 0.5 dB, half the least margin.
constexpr double kTolerance = 1.12;
constexpr int kMaxChecks = 4;
// A smaller predicted gain is within the error of the prediction, and not worth any noise.
constexpr double kLeastGain = 1.03;
constexpr size_t kRoughSamples = 4;

// The fractions of the progress at which the trial Plan is built, the search is over, and its result is checked.
constexpr double kBuilt = 0.35;
constexpr double kSearched = 0.75;
constexpr double kChecked = 0.9;

Progress PartOf(const Progress& whole, double from, double to) {
  return {[=](double fraction) { whole.report ? whole.report(from + fraction * (to - from)) : void(); },
          whole.is_cancelled};
}

// Tells a method from the others of its graph, and is the same in every graph of the model.
std::string KeyOf(const Method& method) {
  std::string key = Format("{}:{}", method.name.size(), method.name);
  if (!method.symbols.empty()) return key;  // It has no variants, and its types change when it grows.
  for (const Port& port : method.inputs) {
    key += Format("({} {} ", static_cast<int>(port.kind), static_cast<int>(port.only_real));
    key += port.literal ? Format("{} {} {}:{})", port.integer, BitCast<int64_t>(port.real), port.text.size(), port.text)
                        : ToString(port.type) + ")";
  }
  return key;
}

// Counts the samples that a rough trial needs: a few, and at least one for each method.
size_t RoughSampleCount(const std::vector<Sample>& samples) {
  std::set<std::optional<std::string>> seen;
  size_t count = std::min(samples.size(), kRoughSamples);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (seen.insert(samples[i].method).second) count = std::max(count, i + 1);
  }
  return count;
}

Error CheckInputCount(const Method& method, const Sample& sample) {
  if (method.needs_example || method.inputs.size() == sample.inputs.size()) return {};
  return BadArgument("method {} takes {} inputs, not {}", Quote(method.name), method.inputs.size(),
                     sample.inputs.size());
}

}  // namespace

AutoPrecision::AutoPrecision(Platform& platform, const Options& options, const CustomOperators& custom,
                             const PrepareOptions& prepare, Importer import)
    : platform_(platform), options_(options), custom_(custom), prepare_(prepare), import_(std::move(import)) {}

Expected<AutoPrecision::SampledGraph> AutoPrecision::ImportSampled() {
  PREHEAT_ASSIGN(std::unique_ptr<Graph> listing, import_({}));
  std::set<size_t> indices;
  std::set<uint64_t> shapes;
  std::deque<std::vector<preheat_value>> inputs;
  std::vector<Preparer::Variant> variants;
  for (size_t i = 0; i < options_.samples.size(); ++i) {
    const Sample& sample = options_.samples[i];
    const Expected<size_t> index =
        FindMethodByName(listing->methods.size(), sample.method ? sample.method->c_str() : nullptr,
                         [&](size_t method) -> std::string_view { return listing->methods[method].name; });
    PREHEAT_TRY(
        (index.ok() ? CheckInputCount(listing->methods[*index], sample) : index.error()).In(Format("sample {}", i)));
    if (!listing->methods[*index].needs_example) {
      indices.insert(*index);
    } else if (shapes.insert(sample.HashTypes()).second) {
      indices.insert(listing->methods.size() + variants.size());
      variants.push_back({listing->methods[*index].name, inputs.emplace_back(sample.Views())});
    }
  }
  SampledGraph sampled;
  PREHEAT_ASSIGN(sampled.graph, variants.empty() ? std::move(listing) : import_(variants));
  std::set<std::string> keys;
  for (const size_t index : indices) {
    Method& method = sampled.graph->methods[index];
    PREHEAT_TRY(method.failure.In(Format("method {}", Quote(method.name))));
    if (keys.insert(KeyOf(method)).second) sampled.methods.push_back(&method);
  }
  return sampled;
}

Expected<SampleRunner> AutoPrecision::Build(const SampledGraph& sampled, PrepareOptions prepare,
                                            const Progress& progress) {
  prepare.Disable(kFallbackSwitch);
  PlanStamp stamp;
  stamp.donor = donor_;
  stamp.is_donor = true;
  PREHEAT_ASSIGN(const PlanImage image, Prepare(*sampled.graph, sampled.methods, prepare, stamp, progress));
  prepare_.tuned_forms = prepare.tuned_forms;
  PREHEAT_ASSIGN(Memory memory, WritePlanToMemory(image, platform_, progress));
  PREHEAT_ASSIGN(const LoadedPlan::Shared loaded, LoadedPlan::Load(std::move(memory), custom_.kernels()));
  donor_ = {loaded, &loaded->plan()};
  return SampleRunner::Create(platform_, loaded, options_);
}

Expected<SampleRunner> AutoPrecision::BuildTrialPlan(std::vector<LayerCosts>& layers, const Progress& progress) {
  PREHEAT_ASSIGN(const SampledGraph sampled, ImportSampled());
  const CpuFeatures cpu = prepare_.target->cpu;
  std::map<const Method*, std::pair<SampledMethod*, Value*>> switched;
  PrepareOptions prepare = prepare_;
  prepare.requests.clear();
  prepare.arena_limit_bytes = 0;  // It holds every form of each layer, and is not kept.
  bool has_f16 = false;
  for (Method* method : sampled.methods) {
    SampledMethod* entry = &methods_[KeyOf(*method)];
    switched[method] = {entry, AddSwitchInput(*sampled.graph, *method)};
    has_f16 = has_f16 || HasF16Values(*method);
  }
  // Asking for f16 arithmetic would also change the layers that the file has in f16, and so the reference.
  if (HasF16Arithmetic(cpu) && !has_f16) prepare.requests.insert(Request::kHalfPrecision);
  prepare.lower_layers = [&](Graph& graph, Method& method) {
    const auto [entry, switches] = switched.at(&method);
    entry->first_layer = layers.size();
    entry->costs = EstimateCosts(method, cpu, /*allows_f16=*/!has_f16);
    layers.insert(layers.end(), entry->costs.layers.begin(), entry->costs.layers.end());
    return AddSwitchedForms(graph, method, cpu, entry->costs, switches, entry->first_layer);
  };
  return Build(sampled, prepare, progress);
}

PrepareOptions AutoPrecision::OptionsForChoices() {
  PrepareOptions prepare = prepare_;
  const CpuFeatures cpu = prepare_.target->cpu;
  if (HasF16Arithmetic(cpu)) prepare.requests.insert(Request::kHalfPrecision);
  // Any other method keeps f32 sums, even where the file has f16 tensors.
  prepare.gets_half_precision = [this](const Method& method) {
    const auto found = methods_.find(KeyOf(method));
    const auto is_half = [](const LayerChoice& choice) { return choice.half; };
    return found != methods_.end() && std::any_of(found->second.choices.begin(), found->second.choices.end(), is_half);
  };
  prepare.lower_layers = [this, cpu](Graph& graph, Method& method) -> Error {
    const auto found = methods_.find(KeyOf(method));
    if (found == methods_.end()) return {};
    SampledMethod& sampled = found->second;
    LayerChoices applied = sampled.choices;
    PREHEAT_ASSIGN(sampled.report.layers, LowerLayers(graph, method, cpu, applied));
    sampled.report.predicted_gain = sampled.costs.Gain(applied);
    return {};
  };
  return prepare;
}

Expected<Noise> AutoPrecision::Check(const LayerChoices& choices, const SampleOutputs& reference,
                                     const Progress& progress) {
  bool is_lowered = false;
  for (auto& [key, method] : methods_) {
    const auto first = choices.begin() + static_cast<ptrdiff_t>(method.first_layer);
    method.choices.assign(first, first + static_cast<ptrdiff_t>(method.costs.layers.size()));
    const bool gains = method.costs.Gain(method.choices) >= kLeastGain;
    if (!gains) method.choices.assign(method.choices.size(), {});
    is_lowered = is_lowered || gains;
  }
  if (!is_lowered) return Noise{};
  PREHEAT_ASSIGN(const SampledGraph sampled, ImportSampled());
  PREHEAT_ASSIGN(SampleRunner runner, Build(sampled, OptionsForChoices(), progress));
  return runner.Compare(reference, reference.size(), progress);
}

Error AutoPrecision::Search(const Progress& progress) {
  std::vector<LayerCosts> layers;
  PREHEAT_ASSIGN(SampleRunner runner, BuildTrialPlan(layers, PartOf(progress, 0, kBuilt)));
  std::vector<uint8_t> switches(2 * kMaxSwitchedLayers);
  const auto switch_count = static_cast<int64_t>(switches.size());
  runner.last_input = preheat_tensor(PREHEAT_BOOL, 1, &switch_count, switches.data());
  PREHEAT_ASSIGN(const SampleOutputs reference, runner.Record(progress));

  const double budget = std::pow(10, -options_.min_db / 10);
  const auto share_of = [&](const Noise& noise) { return noise.with_margin > 0 ? noise.with_margin / budget : 0; };
  Progress searching = PartOf(progress, kBuilt, kSearched);
  Progress checking = PartOf(progress, kSearched, kChecked);
  double trials = 0;
  PrecisionSearch search(layers, [&](const LayerChoices& choices, bool is_rough) -> Expected<double> {
    PREHEAT_TRY(searching.Advance(std::min(trials++ / PrecisionSearch::kUsualTrials, 1.0)));
    for (size_t i = 0; i < choices.size(); ++i) {
      switches[2 * i] = choices[i].half ? 1 : 0;
      switches[2 * i + 1] = choices[i].int8 ? 1 : 0;
    }
    const size_t count = is_rough ? RoughSampleCount(options_.samples) : reference.size();
    PREHEAT_ASSIGN(const Noise noise, runner.Compare(reference, count, progress));
    return share_of(noise);
  });

  double share = 1;
  for (int checks = 0;; ++checks) {
    PREHEAT_ASSIGN(const LayerChoices choices, checks < kMaxChecks ? search.Fit(share) : LayerChoices(layers.size()));
    PREHEAT_ASSIGN(const Noise noise, Check(choices, reference, checking));
    if (share_of(noise) <= kTolerance) {
      for (auto& [key, method] : methods_) {
        method.report.min_db = options_.min_db;
        method.report.measured_db = -10 * std::log10(noise.measured);
      }
      return {};
    }
    share /= std::min(share_of(noise) * kTolerance, 10.0);
    searching.report = checking.report = nullptr;  // The fraction never goes back.
  }
}

Expected<Progress> AutoPrecision::Choose(const Progress& progress) {
  if (has_chosen_) return progress;
  if (const Error error = Search(progress); !error.ok()) {
    methods_.clear();
    donor_.reset();
    return error;
  }
  has_chosen_ = true;
  return PartOf(progress, kChecked, 1);
}

Expected<PlanImage> AutoPrecision::PrepareAsChosen(Graph& graph, const std::vector<Method*>& methods, PlanStamp stamp,
                                                   const Progress& progress) {
  if (donor_ != nullptr) stamp.donor = std::move(donor_);
  for (const Method* method : methods) {
    if (const auto found = methods_.find(KeyOf(*method)); found != methods_.end())
      stamp.reports[method] = &found->second.report;
  }
  return Prepare(graph, methods, OptionsForChoices(), stamp, progress);
}

}  // namespace preheat
