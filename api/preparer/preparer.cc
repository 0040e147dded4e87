#include "api/preparer.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "api/preparer/auto_precision.h"
#include "api/preparer/model_files.h"
#include "prepare/graph/print.h"
#include "prepare/prepare.h"
#include "support/digest.h"

namespace preheat {
namespace {

Error CheckPassName(const std::string& name) {
  const std::vector<std::string> known = PassNames();
  if (name == "all" || std::find(known.begin(), known.end(), name) != known.end()) return {};
  std::string list = "all";
  for (const std::string& pass : known) list += ", " + pass;
  return BadArgument("there is no pass {}; the names are {}", Quote(name), list);
}

// Whether a method only returns constants, such as a language model's vocabulary size. Every Plan has these, so that
// asking for one never prepares the others again.
bool IsTrivial(const Method& method) {
  constexpr int64_t kFewBytes = 4096;
  const auto is_small = [](const Port& port) { return port.literal || port.type.ByteSize() <= kFewBytes; };
  return method.failure.ok() && !method.needs_example && method.inputs.empty() &&
         method.body->first == method.body->yield &&
         std::all_of(method.outputs.begin(), method.outputs.end(), is_small);
}

Expected<std::vector<Method*>> Choose(Graph& graph, const Preparer::Contents& contents) {
  const size_t method_count = graph.methods.size() - contents.variants.size();
  std::vector<Method*> methods;
  for (const size_t method : contents.methods) {
    if (method >= method_count || graph.methods[method].needs_example) {
      return BadModel("the file has changed since it was opened");
    }
    methods.push_back(&graph.methods[method]);
  }
  for (size_t i = method_count; i < graph.methods.size(); ++i) methods.push_back(&graph.methods[i]);
  return methods;
}

// Puts a method's only variant in its place, so that the saved Plan is like one from a file with shapes. A variant
// after the first `required` is dropped if it failed.
void MergeVariants(Graph& graph, size_t method_count, size_t required) {
  std::deque<Method> variants(std::make_move_iterator(graph.methods.begin() + static_cast<ptrdiff_t>(method_count)),
                              std::make_move_iterator(graph.methods.end()));
  graph.methods.resize(method_count);
  for (size_t i = 0; i < variants.size(); ++i) {
    if (i >= required && !variants[i].failure.ok()) continue;
    const auto same_name = [&](const Method& method) { return method.name == variants[i].name; };
    const auto owner = std::find_if(graph.methods.begin(), graph.methods.end(), same_name);
    if (owner != graph.methods.end() && std::count_if(variants.begin(), variants.end(), same_name) == 1) {
      *owner = variants[i];
    } else {
      graph.methods.push_back(variants[i]);
    }
  }
}

static_assert(PREHEAT_STRING == static_cast<int>(PortKind::kString));

Error CheckOneVariantEach(const std::vector<Preparer::Variant>& variants) {
  std::set<std::string_view> seen;
  for (const Preparer::Variant& variant : variants) {
    if (seen.insert(variant.method).second) continue;
    return BadArgument("firmware calls a method with one set of shapes, but {} was prepared for several",
                       Quote(variant.method));
  }
  return {};
}

bool CanGrow(const Method& method) {
  return std::any_of(method.symbols.begin(), method.symbols.end(),
                     [](const Symbol& symbol) { return symbol.bound < symbol.max; });
}

bool IsPlannedFor(const Graph& graph, const SymbolBounds& needed) {
  return std::all_of(graph.methods.begin(), graph.methods.end(), [&](const Method& method) {
    const auto own = needed.find(method.name);
    return own == needed.end() ||
           std::equal(own->second.begin(), own->second.end(), method.symbols.begin(), method.symbols.end(),
                      [](int64_t bound, const Symbol& symbol) { return bound == symbol.bound; });
  });
}

// A saved Plan cannot grow, since it has no graph.
Error CheckHasBounds(const Method& method) {
  for (size_t input = 0; input < method.inputs.size() && method.failure.ok() && CanGrow(method); ++input) {
    const std::vector<AxisRule>& rules = method.inputs[input].axes;
    for (size_t axis = 0; axis < rules.size(); ++axis) {
      if (rules[axis].symbol < 0) continue;
      const Symbol& symbol = method.symbols[rules[axis].symbol];
      if (symbol.bound == symbol.max) continue;
      return BadArgument(
          "method {}: axis {} of input {} has no {}, which a saved Plan needs: supply one when opening the "
          "model, as with --bound {}:{}=SIZE",
          Quote(method.name), axis, input,
          symbol.max == Symbol::kNoMax ? "upper bound" : "bound that is small enough to plan for", input, axis);
    }
  }
  return {};
}

class GraphPreparer final : public Preparer {
 public:
  GraphPreparer(Platform& platform, Source& source, const Options& options, const CustomOperators& custom)
      : platform_(platform), options_(options), custom_(custom), files_(platform, source, options, custom) {}

  Error Open() {
    for (const std::string& pass : options_.disabled_passes) {
      PREHEAT_TRY(CheckPassName(pass));
      prepare_.Disable(pass);
    }
    if (options_.precision == PREHEAT_HALF_PRECISION) prepare_.requests.insert(Request::kHalfPrecision);
    if (options_.precision == PREHEAT_INT8_WEIGHTS) prepare_.requests.insert(Request::kInt8Weights);
    prepare_.arena_limit_bytes = options_.arena_limit_bytes;
    if (options_.tune) prepare_.requests.insert(Request::kTuning);
    if (!options_.target.value_or("").empty()) {
      PREHEAT_ASSIGN(prepare_.target, FindTarget(*options_.target));
    }
    if (options_.precision == PREHEAT_AUTO_PRECISION) {
      auto_.emplace(platform_, options_, custom_, prepare_,
                    [this](const std::vector<Variant>& variants) { return TakeGraph(variants); });
    }
    return files_.Open();
  }

  Expected<LoadedPlan::Shared> LoadCached() override {
    const uint64_t settings = Digest().Add(options_.Hash()).Add(options_.data_files.size()).value();
    cache_.emplace(platform_, *options_.cache_dir, options_.cache_limit_bytes, settings, files_.Sources());
    PREHEAT_ASSIGN(LoadedPlan::Shared plan, cache_->Load(custom_.kernels(), options_.check_weights));
    model_hash_ = plan->plan().tables().model_hash();
    return plan;
  }

  bool AdoptCachedPlanOfEqualFiles() override { return cache_->AdoptPlanOfEqualSources(); }

  Expected<LoadedPlan::Shared> ListMethods() override {
    PREHEAT_ASSIGN(unused_graph_, files_.Import({}));
    std::vector<Method*> trivial;
    for (Method& method : unused_graph_->methods) {
      if (IsTrivial(method)) trivial.push_back(&method);
    }
    PREHEAT_ASSIGN(const PlanImage image, Emit(*unused_graph_, trivial, {}, {}));
    return Load(WritePlanToMemory(image, platform_, {}));
  }

  Expected<LoadedPlan::Shared> Build(const Contents& contents, CacheUse use, const Progress& whole,
                                     std::string& note) override {
    SetBounds(contents.bounds);
    PREHEAT_ASSIGN(const Progress progress, ChoosePrecisions(whole));
    PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, TakeGraph(contents.variants));
    PREHEAT_ASSIGN(const std::vector<Method*> methods, Choose(*graph, contents));
    const bool is_stored = cache_ && use != CacheUse::kBypass;
    const LoadedPlan::Shared base = is_stored && use == CacheUse::kReuse ? cache_->FindBase() : nullptr;
    PlanStamp stamp;
    if (is_stored) stamp.cache_key = cache_->Key();
    if (base != nullptr) stamp.base = &base->plan();
    // Without a cached file to append to, a method that grows copies its packed weights from the Plan before.
    stamp.is_donor = !is_stored && std::any_of(graph->methods.begin(), graph->methods.end(), CanGrow);
    if (const LoadedPlan::Shared donor = donor_.lock()) stamp.donor = {donor, &donor->plan()};
    PREHEAT_ASSIGN(const PlanImage image, Emit(*graph, methods, stamp, progress));
    PREHEAT_ASSIGN(LoadedPlan::Shared plan, Load(is_stored ? cache_->Store(image, base.get(), progress, note)
                                                           : WritePlanToMemory(image, platform_, progress)));
    if (stamp.is_donor) donor_ = plan;
    return plan;
  }

  Error Save(const std::vector<Variant>& variants, const std::string& path, const Progress& whole) override {
    PREHEAT_TRY(files_.CheckNoneIsAt(path));
    if (prepare_.target->is_firmware) PREHEAT_TRY(CheckOneVariantEach(variants));
    PREHEAT_ASSIGN(const Progress progress, ChoosePrecisions(whole));
    PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, GraphToSave(variants));
    std::vector<Method*> methods;
    for (Method& method : graph->methods) {
      PREHEAT_TRY(CheckHasBounds(method));
      if (!method.needs_example) methods.push_back(&method);
    }
    PREHEAT_ASSIGN(const PlanImage image, Emit(*graph, methods, {}, progress));
    static std::atomic<uint32_t> count{0};
    const PlanFile file{
        path, Format("{}.{}-{}-{}.tmp", path, platform_.ProcessId(), platform_.MonotonicNanoseconds(), count++)};
    const Expected<Memory> written = WritePlanToFile(image, platform_, file, progress);
    return written.ok() ? Error() : written.error().In("cannot write " + Quote(path));
  }

  Error ListSlots(NamedValues& slots) override {
    PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, files_.Import({}));
    std::set<std::string_view> listed;
    for (const NamedWeight& weight : graph->weights) {
      for (const std::string& name : weight.names) {
        if (listed.insert(name).second) slots.AddType(name, weight.type);
      }
    }
    return {};
  }

  Expected<std::string> GraphText(const Contents& contents) override {
    SetBounds(contents.bounds);
    PREHEAT_TRY(ChoosePrecisions({}).error());
    PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, TakeGraph(contents.variants));
    PREHEAT_ASSIGN(const std::vector<Method*> methods, Choose(*graph, contents));
    Method& method = *methods[0];
    PREHEAT_TRY(RunPasses(*graph, method, auto_ ? auto_->OptionsForChoices() : prepare_)
                    .In(Format("method {}", Quote(method.name))));
    return Print(*graph, method);
  }

 private:
  void SetBounds(const SymbolBounds& bounds) {
    if (unused_graph_ != nullptr && !IsPlannedFor(*unused_graph_, bounds)) unused_graph_.reset();
    files_.SetNeededBounds(bounds);
  }

  Expected<Progress> ChoosePrecisions(const Progress& progress) { return auto_ ? auto_->Choose(progress) : progress; }

  Expected<std::unique_ptr<Graph>> TakeGraph(const std::vector<Variant>& variants) {
    std::unique_ptr<Graph> unused = std::move(unused_graph_);
    if (unused != nullptr && variants.empty()) {
      PREHEAT_TRY(files_.CheckUnchanged());
      return unused;
    }
    unused.reset();
    return files_.Import(variants);
  }

  // A method without inputs needs no shapes, and so is saved even if it was never called.
  Expected<std::unique_ptr<Graph>> GraphToSave(std::vector<Variant> variants) {
    PREHEAT_ASSIGN(std::unique_ptr<Graph> listing, TakeGraph({}));
    const size_t required = variants.size();
    for (const Method& method : listing->methods) {
      if (!method.needs_example) continue;
      const auto is_its = [&](const Variant& variant) { return variant.method == method.name; };
      if (method.inputs.empty() && std::none_of(variants.begin(), variants.end(), is_its)) {
        variants.push_back({method.name, {}});
      } else if (required == 0) {
        return BadArgument("the file has no shapes: prepare method {} for some inputs before saving",
                           Quote(method.name));
      }
    }
    if (variants.empty()) return listing;
    PREHEAT_ASSIGN(std::unique_ptr<Graph> graph, files_.Import(variants));
    MergeVariants(*graph, graph->methods.size() - variants.size(), required);
    return graph;
  }

  Expected<PlanImage> Emit(Graph& graph, const std::vector<Method*>& methods, PlanStamp stamp,
                           const Progress& progress) {
    if (!model_hash_ && !graph.states.empty()) {
      PREHEAT_ASSIGN(model_hash_, files_.HashContents());
    }
    stamp.model_hash = model_hash_.value_or(0);
    PREHEAT_ASSIGN(PlanImage image, auto_ ? auto_->PrepareAsChosen(graph, methods, stamp, progress)
                                          : Prepare(graph, methods, prepare_, stamp, progress));
    image.check_sources = [this] { return files_.CheckUnchanged(); };
    return image;
  }

  Expected<LoadedPlan::Shared> Load(Expected<Memory> memory) const {
    if (!memory.ok()) return memory.error();
    return LoadedPlan::Load(std::move(*memory), custom_.kernels());
  }

  Platform& platform_;
  const Options& options_;
  const CustomOperators& custom_;
  PrepareOptions prepare_;
  ModelFiles files_;
  std::optional<AutoPrecision> auto_;
  std::optional<CacheEntry> cache_;
  std::optional<uint64_t> model_hash_;
  std::weak_ptr<const LoadedPlan> donor_;
  std::unique_ptr<Graph> unused_graph_;  // The graph of ListMethods, which the first method to be prepared can use.
};

}  // namespace

Expected<std::unique_ptr<Preparer>> Preparer::Create(Platform& platform, Source& source, const Options& options,
                                                     const CustomOperators& custom) {
  auto preparer = std::make_unique<GraphPreparer>(platform, source, options, custom);
  PREHEAT_TRY(preparer->Open());
  return std::unique_ptr<Preparer>(std::move(preparer));
}

}  // namespace preheat
