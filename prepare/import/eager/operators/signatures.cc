#include "prepare/import/eager/operators/signatures.h"

#include <algorithm>

namespace preheat::eager {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Out overloads that are not named after the overload whose arguments they take.
constexpr std::pair<std::string_view, std::string_view> kIrregularOuts[] = {
    {"aten::all.all_out", "aten::all"},
    {"aten::all.out", "aten::all.dim"},
    {"aten::any.all_out", "aten::any"},
    {"aten::any.out", "aten::any.dim"},
    {"aten::arange.start_out", "aten::arange.start_step"},
    {"aten::div.out_mode", "aten::div.Tensor_mode"},
    {"aten::kthvalue.values", "aten::kthvalue"},
    {"aten::max.dim_max", "aten::max.dim"},
    {"aten::max.out", "aten::max.other"},
    {"aten::max.unary_out", "aten::max"},
    {"aten::mean.dtype_out", "aten::mean"},
    {"aten::mean.out", "aten::mean.dim"},
    {"aten::median.dim_values", "aten::median.dim"},
    {"aten::min.dim_min", "aten::min.dim"},
    {"aten::min.out", "aten::min.other"},
    {"aten::min.unary_out", "aten::min"},
    {"aten::mode.values", "aten::mode"},
    {"aten::nanmedian.dim_values", "aten::nanmedian.dim"},
    {"aten::norm.out", "aten::norm.ScalarOpt_dim"},
    {"aten::prod.int_out", "aten::prod.dim_int"},
    {"aten::sort.values", "aten::sort"},
    {"aten::sort.values_stable", "aten::sort.stable"},
    {"aten::std.out", "aten::std.dim"},
    {"aten::sum.IntList_out", "aten::sum.dim_IntList"},
    {"aten::topk.values", "aten::topk"},
    {"aten::var.out", "aten::var.dim"},
};

std::vector<std::string_view> Split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end == kNowhere ? text.size() : end + separator.size());
  }
  return parts;
}

bool EndsWith(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

std::string Joined(std::string_view name, std::string_view overload) {
  return overload.empty() ? std::string(name) : Format("{}.{}", name, overload);
}

struct Index {
  Index() {
    for (const Definitions family : {AffineDefinitions(),    AttentionDefinitions(),   BitDefinitions(),
                                     CalculusDefinitions(),  ContractionDefinitions(), CreationDefinitions(),
                                     DetectionDefinitions(), ElementwiseDefinitions(), FourierDefinitions(),
                                     IndexingDefinitions(),  LayerDefinitions(),       LinearAlgebraDefinitions(),
                                     LossDefinitions(),      PackedDefinitions(),      PackedSequenceDefinitions(),
                                     PropertyDefinitions(),  QuantizedDefinitions(),   RearrangingDefinitions(),
                                     RecurrentDefinitions(), ReductionDefinitions(),   SpecialDefinitions(),
                                     SpectralDefinitions(),  StatisticsDefinitions(),  ViewDefinitions()}) {
      for (const StoredDefinition& definition : family) Add(definition);
    }
  }

  void Add(const StoredDefinition& definition) {
    const std::string_view schema = definition.schema();
    const size_t open = schema.find('(');
    const size_t close = schema.rfind(')');
    Signature signature;
    signature.definition = &definition;
    signature.sharing = definition.sharing;
    signature.result_count = schema.back() == ')' ? 1 : schema.back() - '0';
    for (const std::string_view parameter : Split(schema.substr(open + 1, close - open - 1), ", ")) {
      const size_t equals = parameter.find('=');
      signature.parameters.push_back(
          {parameter.substr(0, equals), equals == kNowhere ? std::string_view() : parameter.substr(equals + 1)});
    }
    for (const std::string_view name : Split(schema.substr(0, open), " ")) {
      signature.name = name.find("::") == kNowhere ? Format("aten::{}", name) : std::string(name);
      const Signature& added = by_name.emplace(signature.name, signature).first->second;
      first_overloads.emplace(signature.name.substr(0, signature.name.find('.')), &added);
    }
  }

  const Signature* Exactly(std::string_view name) const {
    const auto found = by_name.find(name);
    return found != by_name.end() ? &found->second : nullptr;
  }

  const Signature* OrFirstOverload(std::string_view name) const {
    if (const Signature* exact = Exactly(name)) return exact;
    const auto found = first_overloads.find(name);
    return found != first_overloads.end() ? found->second : nullptr;
  }

  std::map<std::string, Signature, std::less<>> by_name;
  std::map<std::string, const Signature*, std::less<>> first_overloads;
};

const Index& TheIndex() {
  static const Index kIndex;
  return kIndex;
}

// Finds the pure operator of an in-place one, such as aten::add for aten::add_, or aten::__and__ for aten::__iand__.
const Signature* PureOfInPlace(std::string_view name, std::string_view overload) {
  if (!EndsWith(name, "_")) return nullptr;
  const size_t dunder = name.find("::__i");
  const std::string pure =
      dunder != kNowhere ? std::string(name).erase(dunder + 4, 1) : std::string(name.substr(0, name.size() - 1));
  if (const Signature* exact = TheIndex().Exactly(Joined(pure, overload))) return exact;
  // PyTorch names it so if the plain name has another meaning, as for normal_.
  if (const Signature* functional = TheIndex().Exactly(pure + "_functional")) return functional;
  // The main overloads of the in-place and the pure operator may be named differently, as transpose_ and transpose.int
  // are.
  return overload.empty() || overload == "Tensor" ? TheIndex().OrFirstOverload(pure) : nullptr;
}

const Signature* PureOfOut(std::string_view name, std::string_view overload) {
  for (const auto& [out, pure] : kIrregularOuts) {
    if (out == Joined(name, overload)) return TheIndex().Exactly(pure);
  }
  if (name.substr(0, 6) != "aten::" && name.substr(0, 13) != "torchvision::") return nullptr;
  if (overload == "out") return TheIndex().OrFirstOverload(name);
  if (!EndsWith(overload, "_out")) return nullptr;
  return TheIndex().Exactly(Joined(name, overload.substr(0, overload.size() - 4)));
}

// The out variant of a factory takes dtype, layout and device from its out tensor.
void DropTensorOptions(Signature& signature) {
  const int layout = signature.Find("layout");
  if (layout > 0) signature.parameters.resize(layout - 1);
}

}  // namespace

int Signature::Find(std::string_view parameter) const {
  const auto found =
      std::find_if(parameters.begin(), parameters.end(), [&](const Parameter& p) { return p.name == parameter; });
  return found != parameters.end() ? static_cast<int>(found - parameters.begin()) : -1;
}

const std::map<std::string, Signature, std::less<>>& PureSignatures() { return TheIndex().by_name; }

const Signature* SignatureInDecomposition(std::string_view name) {
  for (const char* space : {"own::", "aten::", ""}) {
    if (const Signature* found = TheIndex().OrFirstOverload(Format("{}{}", space, name))) return found;
  }
  return nullptr;
}

std::optional<Signature> FindSignature(std::string_view name, std::string_view overload) {
  if (name.substr(0, 5) == "own::") return std::nullopt;
  if (const Signature* pure = TheIndex().Exactly(Joined(name, overload))) return *pure;
  const Signature* overwriting = PureOfInPlace(name, overload);
  const Signature* pure = overwriting != nullptr ? overwriting : PureOfOut(name, overload);
  if (pure == nullptr || (overwriting != nullptr && pure->result_count != 1)) return std::nullopt;
  Signature variant = *pure;
  variant.pure = pure;
  variant.name = Joined(name, overload);
  variant.in_place = overwriting != nullptr;
  variant.reshapes_in_place = variant.in_place && pure->sharing == Sharing::kAlways;
  if (!variant.reshapes_in_place) variant.sharing = Sharing::kNever;
  if (!variant.in_place) {
    variant.out_count = pure->result_count;
    DropTensorOptions(variant);
  }
  return variant;
}

}  // namespace preheat::eager
