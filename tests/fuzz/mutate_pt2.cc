// Edits one entry of a .pt2: a JSON document by whole values and calls, and a tensor subclass by its pickle.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "prepare/import/eager/operators/signatures.h"
#include "tests/fuzz/block.h"
#include "tests/fuzz/mutators.h"
#include "tests/fuzz/zipped.h"

namespace preheat::fuzz {
namespace {

using Json = nlohmann::ordered_json;

// A value of a document. An item of an array has the array's key with "[]" after it.
struct Place {
  std::string key;
  Json* value;
};
using Places = std::vector<Place>;

void Collect(const std::string& key, Json& value, Places& places) {  // NOLINT(misc-no-recursion)
  places.push_back({key, &value});
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) Collect(value.is_array() ? key + "[]" : item.key(), item.value(), places);
}

class Document {
 public:
  explicit Document(std::string_view text) : root_(Json::parse(text, nullptr, /*allow_exceptions=*/false)) {
    Collect("", root_, places_);
  }

  bool is_valid() const { return !root_.is_discarded(); }
  std::string Text() const { return root_.dump(-1, ' ', false, Json::error_handler_t::replace); }

  // Returns one of the places that fit, or null if there is none. An edit of a container ends the use of all places.
  template <typename Fits>
  const Place* Choose(Dice& dice, Fits fits) const {
    std::vector<const Place*> fitting;
    for (const Place& place : places_) {
      if (fits(place)) fitting.push_back(&place);
    }
    return fitting.empty() ? nullptr : dice.Pick(fitting);
  }

  // Returns a copy of a value that has this key, or null.
  Json Any(Dice& dice, const std::string& key) const {
    const Place* place = Choose(dice, [&](const Place& other) { return other.key == key; });
    return place != nullptr ? *place->value : Json();
  }

  // Makes the declared sizes symbolic, so that results whose sizes have changed still get past the importer.
  void LoosenSizes() {
    for (const Place& place : places_) {
      if (place.key != "graph" || !place.value->contains("tensor_values") || !place.value->contains("inputs")) continue;
      const std::string inputs = (*place.value)["inputs"].dump();
      for (const auto& declared : (*place.value)["tensor_values"].items()) {
        if (!declared.value().contains("sizes") || inputs.find('"' + declared.key() + '"') != std::string::npos)
          continue;
        for (Json& size : declared.value()["sizes"]) size = {{"as_expr", {{"expr_str", "Integer(64)"}}}};
      }
      return;
    }
  }

 private:
  Json root_;
  Places places_;
};

Json AnyReal(Dice& dice) {
  const double real = dice.Real();
  return std::isfinite(real) ? Json(real) : Json(std::isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
}

Json AnyArgument(const Document& document, Dice& dice) {
  Json integers = Json::array();
  for (size_t i = dice.Below(5); i > 0; --i) integers.push_back(dice.Integer());
  const Json tensor = document.Any(dice, "as_tensor");
  const std::pair<const char*, Json> forms[] = {{"as_tensor", tensor},
                                                {"as_tensor", tensor},
                                                {"as_tensors", Json::array({tensor, document.Any(dice, "as_tensor")})},
                                                {"as_int", dice.Integer()},
                                                {"as_int", dice.Between(-2, 3)},
                                                {"as_ints", integers},
                                                {"as_float", AnyReal(dice)},
                                                {"as_bool", dice.OneIn(2)},
                                                {"as_none", true},
                                                {"as_scalar_type", dice.Between(1, 13)},
                                                {"as_sym_int", document.Any(dice, "as_sym_int")}};
  const auto& [form, value] = dice.Pick(forms);
  return Json::object({{form, value}});
}

// Makes a node call another operator, with the arguments that it has and as many more as that needs.
void ReplaceOperator(Document& document, Dice& dice) {
  const Place* place = document.Choose(dice, [](const Place& p) {
    return p.key == "nodes[]" && p.value->contains("inputs") && p.value->at("inputs").is_array();
  });
  if (place == nullptr) return;
  const auto& signatures = eager::PureSignatures();
  const eager::Signature& signature =
      std::next(signatures.begin(), static_cast<ptrdiff_t>(dice.Below(signatures.size())))->second;
  std::string name = signature.name;
  const size_t dot = std::min(name.find('.'), name.size());
  name = name.substr(0, dot) + (dice.OneIn(8) ? "_" : "") + (dot < name.size() ? name.substr(dot) : ".default");

  const Json old = place->value->at("inputs");
  Json inputs = Json::array();
  for (const eager::Signature::Parameter& parameter : signature.parameters) {
    if (!parameter.fallback.empty() && dice.OneIn(2)) break;
    const size_t i = inputs.size();
    const bool keeps = i < old.size() && old[i].contains("arg") && (i == 0 || dice.OneIn(2));
    inputs.push_back({{"name", parameter.name}, {"arg", keeps ? old[i]["arg"] : AnyArgument(document, dice)}});
  }
  Json& node = *place->value;
  node["target"] = "torch.ops." + name.replace(name.find("::"), 2, ".");
  node["inputs"] = inputs;
  if (signature.result_count > 1 && node["outputs"].is_array()) {
    while (node["outputs"].size() < signature.result_count) node["outputs"].push_back({{"as_none", true}});
  }
}

void EditArray(Json& array, Dice& dice) {
  const size_t at = dice.Below(array.size());
  const size_t other = dice.Below(array.size());
  const size_t way = dice.Below(3);
  if (way == 0) {
    array.erase(at);
  } else if (way == 1) {
    array.insert(array.begin() + static_cast<ptrdiff_t>(at), Json(array[other]));
  } else {
    std::swap(array[at], array[other]);
  }
}

// Gives a number in the text of an expression, a guard or a tree spec another value.
void EditText(std::string& text, Dice& dice) {
  const size_t start = text.find_first_of("0123456789", dice.Below(text.size()));
  if (start == std::string::npos || dice.OneIn(3)) return MutateBytes(text);
  text.replace(start, text.find_first_not_of("0123456789", start) - start, ToString(dice.Integer()));
}

void EditDocument(Document& document, const Document& donor, Dice& dice) {
  const auto edit = [&](auto fits, auto change) {
    if (const Place* place = document.Choose(dice, fits)) change(*place->value, place->key);
  };
  const size_t way = dice.Below(16);
  if (way < 4) {
    const bool is_argument = dice.OneIn(2);
    edit(
        [&](const Place& p) {
          return p.value->is_number() && (!is_argument || p.key == "as_ints[]" || p.key == "as_float");
        },
        [&](Json& value, const std::string&) {
          value = value.is_number_float() ? AnyReal(dice) : Json(dice.Integer());
        });
  } else if (way < 6) {
    const Json argument = AnyArgument(document, dice);
    edit([](const Place& p) { return p.key == "arg"; }, [&](Json& value, const std::string&) { value = argument; });
  } else if (way < 10) {
    ReplaceOperator(document, dice);
  } else if (way < 13) {
    edit([](const Place& p) { return !p.key.empty(); },
         [&](Json& value, const std::string& key) { value = (dice.OneIn(2) ? donor : document).Any(dice, key); });
  } else if (way < 14) {
    edit([](const Place& p) { return p.value->is_array() && !p.value->empty(); },
         [&](Json& value, const std::string&) { EditArray(value, dice); });
  } else if (way < 15) {
    edit([](const Place& p) { return p.value->is_string() && p.key != "name"; },
         [&](Json& value, const std::string&) { EditText(value.get_ref<std::string&>(), dice); });
  } else {
    document.LoosenSizes();
  }
}

// A tensor subclass is an archive of its own.
void EditSubclass(std::string& contents, Dice& dice) {
  Graph owner;
  const Block file(contents);
  eager::Archive saved = Unzipped(file.bytes(), owner, eager::ArchiveKind::kSaved);
  if (saved.empty()) return MutateBytes(contents);
  std::string pickle(TextOf(saved["data.pkl"]));
  MutatePickle(pickle, std::string(pickle), dice);
  const Block changed(pickle);
  saved["data.pkl"] = changed.bytes();
  contents = Zipped(saved);
}

}  // namespace

bool MutatePt2(Mutation& mutation) {
  Graph owner;
  const Block file(mutation.input);
  const Block donor(mutation.donor);
  eager::Archive archive = Unzipped(file.bytes(), owner, eager::ArchiveKind::kExport);
  Dice& dice = mutation.dice;
  const std::string start = dice.OneIn(4) ? "data/" : "models/";
  std::vector<std::string> names;
  for (const auto& [name, contents] : archive) {
    if (name.rfind(start, 0) == 0) names.push_back(name);
  }
  if (names.empty()) return false;
  const std::string name = dice.Pick(names);
  std::string contents(TextOf(archive[name]));

  Document document(contents);
  if (document.is_valid() && !dice.OneIn(32)) {
    EditDocument(document, Document(TextOf(Unzipped(donor.bytes(), owner, eager::ArchiveKind::kExport)[name])), dice);
    contents = document.Text();
  } else {
    EditSubclass(contents, dice);
  }
  const Block changed(contents);
  archive[name] = changed.bytes();
  mutation.input = Zipped(archive);
  return true;
}

}  // namespace preheat::fuzz
