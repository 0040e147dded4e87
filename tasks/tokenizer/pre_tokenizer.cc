#include "tasks/tokenizer/pre_tokenizer.h"

#include <algorithm>

#include "tasks/tokenizer/byte_tokens.h"
#include "tasks/tokenizer/components.h"
#include "tasks/tokenizer/unicode.h"

namespace preheat::tasks {
namespace {

using Step = PreTokenizer::Step;

// What becomes of a delimiter.
enum class Behavior : uint8_t { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

Behavior ReadBehavior(const Value& component) {
  constexpr std::string_view kNames[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"};
  const std::string name = component.String("behavior", "Isolated");
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) RefuseUnsupported("there is no behavior ", Excerpt(name));
  return static_cast<Behavior>(found - kNames);
}

bool JoinsPrevious(Behavior behavior, bool is_delimiter, bool follows_delimiter) {
  if (behavior == Behavior::kMergedWithPrevious) return is_delimiter && !follows_delimiter;
  if (behavior == Behavior::kMergedWithNext) return !is_delimiter && follows_delimiter;
  return behavior == Behavior::kContiguous && is_delimiter == follows_delimiter;
}

using Finder = std::function<void(std::string_view word, std::vector<Range>& matches)>;

// Splits each word at the matches, or with `is_inverted` at what lies between them.
Step SplitAt(Finder find, Behavior behavior, bool is_inverted = false) {
  return [find = std::move(find), behavior, is_inverted](Words& words) {
    std::vector<Range> parts, matches;
    for (const Range& word : words.ranges) {
      size_t done = word.start;
      const size_t first = parts.size();
      bool follows_delimiter = false;
      const auto take = [&](size_t end, bool is_match) {
        const bool is_delimiter = is_match != is_inverted;
        if (parts.size() > first && JoinsPrevious(behavior, is_delimiter, follows_delimiter)) {
          parts.back().end = end;
        } else if (!is_delimiter || behavior != Behavior::kRemoved) {
          parts.push_back({done, end});
        }
        done = end;
        follows_delimiter = is_delimiter;
      };
      find(word.In(words.text), matches);
      for (const Range& match : matches) {
        if (word.start + match.start > done) take(word.start + match.start, false);
        take(word.start + match.end, true);
      }
      if (done < word.end) take(word.end, false);
    }
    const auto is_empty = [](const Range& part) { return part.start == part.end; };
    parts.erase(std::remove_if(parts.begin(), parts.end(), is_empty), parts.end());
    words.ranges = std::move(parts);
  };
}

Finder Each(bool (*is_match)(char32_t)) {
  return [is_match](std::string_view word, std::vector<Range>& matches) {
    matches.clear();
    for (size_t end = 0; end < word.size();) {
      const size_t start = end;
      if (is_match(NextCharacter(word, end))) matches.push_back({start, end});
    }
  };
}

Finder Each(Pattern pattern) {
  return [pattern = std::move(pattern)](std::string_view word, std::vector<Range>& matches) {
    pattern.FindAll(word, matches);
  };
}

// Replaces each word with what append(text, word, is_first) adds to the new text.
template <typename Append>
Step Rewrite(Append append) {
  return [append](Words& words) {
    std::string text;
    text.reserve(2 * words.text.size());
    words.is_first = words.is_first && !words.ranges.empty() && words.ranges[0].start == 0;
    for (Range& range : words.ranges) {
      const size_t start = text.size();
      append(text, range.In(words.text), words.is_first && start == 0);
      range = {start, text.size()};
    }
    words.text = std::move(text);
  };
}

Step MarkSpaces(const Metaspace& metaspace) {
  return Rewrite([metaspace](std::string& text, std::string_view word, bool is_first) {
    const bool prepends = metaspace.prepend == Metaspace::Prepend::kAlways ||
                          (metaspace.prepend == Metaspace::Prepend::kFirst && is_first);
    if (prepends && word[0] != ' ' && !StartsWith(word, metaspace.replacement)) text += metaspace.replacement;
    for (const char byte : word) byte == ' ' ? text += metaspace.replacement : text += byte;
  });
}

constexpr std::string_view kByteLevelPattern =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view kWhitespacePattern = R"([\w\x{200C}\x{200D}]+|[^\w\x{200C}\x{200D}\s]+)";

}  // namespace

PreTokenizer::PreTokenizer(const Value& description) {
  ForEachComponent(description, "pre_tokenizer", "pretokenizers",
                   [&](const std::string& type, const Value& component) { Add(type, component); });
}

void PreTokenizer::Add(const std::string& type, const Value& component) {
  if (type == "ByteLevel") {
    if (component.Flag("add_prefix_space", true)) {
      steps_.push_back(Rewrite([](std::string& text, std::string_view word, bool /*is_first*/) {
        text.append(word[0] == ' ' ? "" : " ").append(word);
      }));
    }
    if (component.Flag("use_regex", true))
      steps_.push_back(SplitAt(Each(Pattern::Expression(kByteLevelPattern)), Behavior::kIsolated));
    steps_.push_back(
        Rewrite([](std::string& text, std::string_view word, bool /*is_first*/) { AppendByteLevel(text, word); }));
  } else if (type == "Metaspace") {
    const Metaspace metaspace(component);
    steps_.push_back(MarkSpaces(metaspace));
    if (component.Flag("split", true))
      steps_.push_back(SplitAt(Each(Pattern::Literal(metaspace.replacement)), Behavior::kMergedWithNext));
  } else if (type == "Split") {
    steps_.push_back(
        SplitAt(Each(Pattern::Read(component["pattern"])), ReadBehavior(component), component.Flag("invert", false)));
  } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    steps_.push_back(SplitAt(Each(IsWhiteSpace), Behavior::kRemoved));
    if (type == "BertPreTokenizer") steps_.push_back(SplitAt(Each(IsPunctuation), Behavior::kIsolated));
  } else if (type == "Whitespace") {
    steps_.push_back(SplitAt(Each(Pattern::Expression(kWhitespacePattern)), Behavior::kRemoved, true));
  } else if (type == "Punctuation") {
    steps_.push_back(SplitAt(Each(IsPunctuation), ReadBehavior(component)));
  } else if (type == "Digits") {
    const bool is_each_alone = component.Flag("individual_digits", false);
    steps_.push_back(SplitAt(Each(IsNumeric), is_each_alone ? Behavior::kIsolated : Behavior::kContiguous));
  } else if (type == "CharDelimiterSplit") {
    steps_.push_back(SplitAt(Each(Pattern::Literal(component.String("delimiter"))), Behavior::kRemoved));
  } else {
    RefuseComponent();
  }
}

Words PreTokenizer::Apply(std::string_view text, bool is_first) const {
  Words words{std::string(text), {}, is_first};
  if (!text.empty()) words.ranges.push_back({0, text.size()});
  for (const Step& step : steps_) {
    step(words);
    CheckGrowth(words.text.size(), text.size());
  }
  return words;
}

}  // namespace preheat::tasks
