// Edits one entry of a .ptl, and a pickle by whole values.

#include <algorithm>
#include <sstream>

#include "prepare/import/eager/operators/signatures.h"
#include "prepare/import/ptl/python/python.h"
#include "tests/fuzz/block.h"
#include "tests/fuzz/mutators.h"
#include "tests/fuzz/zipped.h"

namespace preheat::fuzz {
namespace {

// Each token is an opcode with its operand.
using Tokens = std::vector<std::string>;

bool IsText(const std::string& token) { return token[0] == 'X'; }
bool IsInteger(const std::string& token) { return std::string_view("JKM\x8a").find(token[0]) != std::string::npos; }
std::string Text(const std::string& text) { return "X" + Packed(static_cast<uint32_t>(text.size())) + text; }
std::string Integer(int64_t number) {
  return number >= 0 && number < 256 ? "K" + Packed(static_cast<uint8_t>(number)) : "\x8a\x08" + Packed(number);
}

size_t TokenBytes(const std::string& pickle, size_t at) {
  const auto is_any_of = [&](std::string_view opcodes) { return opcodes.find(pickle[at]) != std::string::npos; };
  if (is_any_of("Khq\x80")) return 2;
  if (is_any_of("M")) return 3;
  if (is_any_of("Jjr")) return 5;
  if (is_any_of("G")) return 9;
  if (is_any_of("X")) return size_t{5} + NumberAt<uint32_t>(pickle, at + 1);
  if (is_any_of("\x8a")) return 2 + NumberAt<uint8_t>(pickle, at + 1);
  if (is_any_of("c")) return std::min(pickle.find('\n', pickle.find('\n', at) + 1), pickle.size()) + 1 - at;
  return 1;
}

// Strings are spelled out at each use, so that any can be moved or changed alone.
Tokens Split(const std::string& pickle) {
  Tokens tokens;
  std::map<uint32_t, std::string> texts;
  for (size_t at = 0; at < pickle.size();) {
    const std::string token = pickle.substr(at, TokenBytes(pickle, at));
    at += token.size();
    const auto key = NumberAt<uint32_t>(token, 1);
    if ((token[0] == 'q' || token[0] == 'r') && !tokens.empty() && IsText(tokens.back())) {
      texts[key] = tokens.back();
    } else {
      tokens.push_back((token[0] == 'h' || token[0] == 'j') && texts.count(key) != 0 ? texts[key] : token);
    }
  }
  return tokens;
}

// Returns a place where tokens fit, or else the count.
template <typename Fits>
size_t Choose(const Tokens& tokens, size_t length, Dice& dice, Fits fits) {
  std::vector<size_t> places;
  for (size_t i = 0; i + length <= tokens.size(); ++i) {
    if (fits(&tokens[i])) places.push_back(i);
  }
  return places.empty() ? tokens.size() : dice.Pick(places);
}

struct Operator {
  std::string name;
  std::string overload;
  size_t least;
  size_t most;
};

std::vector<Operator> AllOperators() {
  std::vector<Operator> all;
  for (const auto& [whole, signature] : eager::PureSignatures()) {
    const size_t dot = std::min(whole.find('.'), whole.size());
    const auto is_required = [](const auto& parameter) { return parameter.fallback.empty(); };
    const auto least =
        static_cast<size_t>(std::count_if(signature.parameters.begin(), signature.parameters.end(), is_required));
    all.push_back({whole.substr(0, dot), Tail(whole, dot + 1), least, signature.parameters.size()});
  }
  for (const ptl::PythonOperators table :
       {ptl::ContainerOperators(), ptl::NumberOperators(), ptl::PropertyOperators(), ptl::StringOperators()}) {
    for (const ptl::PythonOperator& op : table) {
      std::istringstream overloads(op.overloads);
      const auto count = static_cast<size_t>(op.arguments);
      for (std::string overload; overloads >> overload;)
        all.push_back({op.name, overload == "-" ? "" : overload, count, count});
    }
  }
  return all;
}

// The operator is swapped for one that takes as many arguments.
void ReplaceOperator(Tokens& tokens, Dice& dice) {
  static const std::vector<Operator> kOperators = AllOperators();
  const size_t at = Choose(tokens, 3, dice, [](const std::string* run) {
    return IsText(run[0]) && run[0].find("::") != std::string::npos && IsText(run[1]);
  });
  if (at == tokens.size()) return;
  const size_t count = NumberAt<uint8_t>(tokens[at + 2], 1);
  const Operator* chosen = &dice.Pick(kOperators);
  for (int i = 0; i < 32 && (count < chosen->least || count > chosen->most); ++i) chosen = &dice.Pick(kOperators);
  tokens[at] = Text(chosen->name + (dice.OneIn(8) ? "_" : ""));
  tokens[at + 1] = Text(chosen->overload);
}

void EditInstruction(Tokens& tokens, const Tokens& donor, Dice& dice) {
  constexpr size_t kLength = 4;
  const auto is_instruction = [](const std::string* run) {
    return IsText(run[0]) && IsInteger(run[1]) && IsInteger(run[2]) && run[3] == "\x87";
  };
  const size_t at = Choose(tokens, kLength, dice, is_instruction);
  const size_t from = Choose(donor, kLength, dice, is_instruction);
  if (at == tokens.size() || from == donor.size()) return;
  const Tokens other(&donor[from], &donor[from] + kLength);
  auto place = tokens.begin() + static_cast<ptrdiff_t>(at);
  const size_t way = dice.Below(4);
  if (way != 0) place = tokens.erase(place, place + kLength);
  if (way != 1) tokens.insert(place, other.begin(), other.end());
}

std::string AnyValue(Dice& dice) {
  std::string real = Packed(dice.Real());
  std::reverse(real.begin(), real.end());
  const std::string values[] = {"N", "\x88", "\x89", "]", ")", "}", "G" + real, "G" + real, Integer(dice.Integer())};
  return dice.Pick(values);
}

}  // namespace

void MutatePickle(std::string& pickle, const std::string& donor, Dice& dice) {
  Tokens tokens = Split(pickle);
  const Tokens others = dice.OneIn(2) ? Split(donor) : tokens;
  const auto replace = [&](auto fits, const std::string& token) {
    const size_t at = Choose(tokens, 1, dice, [&](const std::string* run) { return fits(run[0]); });
    if (at < tokens.size()) tokens[at] = token;
  };
  const auto is_value = [](const std::string& token) {
    return IsInteger(token) || token.find_first_of("GN\x88\x89") == 0;
  };
  const size_t way = dice.Below(10);
  if (way < 3) {
    replace(IsInteger, Integer(dice.Integer()));
  } else if (way < 4) {
    replace(is_value, AnyValue(dice));
  } else if (way < 5) {
    const size_t from = Choose(others, 1, dice, [](const std::string* run) { return IsText(run[0]); });
    std::string text = from < others.size() ? Tail(others[from], 5) : "";
    if (dice.OneIn(3)) MutateBytes(text);
    replace(IsText, Text(text));
  } else if (way < 8) {
    ReplaceOperator(tokens, dice);
  } else {
    EditInstruction(tokens, others, dice);
  }
  pickle.clear();
  for (const std::string& token : tokens) pickle += token;
}

bool MutatePtl(Mutation& mutation) {
  Graph owner;
  const auto read = [&](const Block& file) { return Unzipped(file.bytes(), owner, eager::ArchiveKind::kMobile); };
  const Block file(mutation.input);
  const Block donor(mutation.donor);
  eager::Archive archive = read(file);
  if (archive.empty()) return false;

  Dice& dice = mutation.dice;
  constexpr const char* kStarts[] = {
      "bytecode.pkl", "bytecode.pkl", "bytecode.pkl", "bytecode.pkl", "data.pkl", "extra/", ""};
  const std::string start = dice.Pick(kStarts);
  std::vector<std::string> names;
  for (const auto& [name, contents] : archive) {
    if (name.rfind(start, 0) == 0) names.push_back(name);
  }
  if (names.empty()) return false;
  const std::string name = dice.Pick(names);
  std::string contents(TextOf(archive[name]));
  if (name.find(".pkl") != std::string::npos && !dice.OneIn(10)) {
    MutatePickle(contents, std::string(TextOf(read(donor)[name])), dice);
  } else if (start == "extra/" && !contents.empty() && !dice.OneIn(4)) {
    dice.Pick(contents) = static_cast<char>(dice.Between(0, 16));
  } else {
    MutateBytes(contents);
  }
  const Block changed(contents);
  archive[name] = changed.bytes();
  mutation.input = Zipped(archive);
  return true;
}

}  // namespace preheat::fuzz
