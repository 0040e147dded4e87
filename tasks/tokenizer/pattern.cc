#include "tasks/tokenizer/pattern.h"

#include <pcre2.h>

#include <algorithm>
#include <new>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

constexpr uint32_t kOptions =
    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_ANCHORED | PCRE2_ALT_EXTENDED_CLASS | PCRE2_NEVER_BACKSLASH_C;

PCRE2_SPTR UnitsOf(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string ReasonOf(int error) {
  PCRE2_UCHAR reason[128] = {};
  pcre2_get_error_message(error, reason, sizeof(reason));
  return reinterpret_cast<const char*>(reason);
}

std::shared_ptr<const void> Compile(std::string_view expression, int& error) {
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(UnitsOf(expression), expression.size(), kOptions, &error, &offset, nullptr);
  return code != nullptr ? std::shared_ptr<const void>(code, pcre2_code_free) : nullptr;
}

// Gives the length of the "{n,m}+" with which `rest` starts, or 0. That is possessive in PCRE2, but Oniguruma repeats
// the interval, which for n = 1 is the same as "+".
size_t RepeatedIntervalLength(std::string_view rest) {
  if (rest[0] != '{') return 0;
  const size_t end = std::min(rest.find_first_not_of("0123456789,", 1), rest.size());
  if (end == 1 || rest.substr(end, 2) != "}+") return 0;
  if (!StartsWith(rest, "{1,") || rest.substr(end + 2, 1) == "?")
    RefuseUnsupported("the repeated interval ", Excerpt(rest.substr(0, end + 2)), " in a pattern");
  return end + 2;
}

// Rewrites a pattern of Oniguruma, which `tokenizers` uses, for PCRE2.
// It spells out the classes that mean something else to PCRE2. It takes U+180E for a space, has fewer word characters,
// and counts the punctuation that a script shares with others as the script's own.
std::string Translate(std::string_view expression) {
  constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}])";
  std::string translated;
  size_t class_depth = 0;
  size_t class_start = 0;  // A "]" here is an ordinary character.
  for (size_t i = 0; i < expression.size(); ++i) {
    if (const size_t length = class_depth == 0 ? RepeatedIntervalLength(expression.substr(i)) : 0; length > 0) {
      translated += '+';
      i += length - 1;
      continue;
    }
    if (const char next = expression[i]; next != '\\' || i + 1 == expression.size()) {
      if (next == '[') {
        ++class_depth;
        class_start = expression.substr(i + 1, 1) == "^" ? i + 2 : i + 1;
      }
      if (next == ']' && class_depth > 0 && i != class_start) --class_depth;
      if (class_depth > 0 && (next == '|' || next == '~')) translated += '\\';  // Doubled, they are operators in PCRE2.
      translated += next;
      continue;
    }
    const char letter = expression[++i];
    if (letter == 's' || letter == 'S') {
      translated += letter == 's' ? R"(\p{White_Space})" : R"(\P{White_Space})";
    } else if (letter == 'w' || letter == 'W') {
      translated += Concatenate(letter == 'w' ? "[" : "[^", kWord);
    } else if (letter == 'h' || letter == 'H') {
      translated += letter == 'h' ? "[0-9A-Fa-f]" : "[^0-9A-Fa-f]";
    } else if (letter == 'u') {
      translated += Concatenate(R"(\x{)", expression.substr(i + 1, 4), "}");
      i += 4;
    } else if ((letter == 'x' || letter == 'o') && expression.substr(i + 1, 1) == "{") {
      translated += {'\\', letter, expression[++i]};  // This brace starts no interval.
    } else {
      translated += {'\\', letter};
      if ((letter != 'p' && letter != 'P') || expression.substr(i + 1, 1) != "{") continue;
      const std::string_view name = expression.substr(i + 2, expression.substr(i + 2, 64).find('}'));
      int error = 0;
      if (name.size() > 2 && Compile(Concatenate(R"(\p{sc:)", name, "}"), error) != nullptr) {
        translated += "{sc:";
        ++i;
      }
    }
  }
  return translated;
}

// Matches at one place after another. PCRE2 limits only each attempt, so the few that need many steps are repeated with
// higher limits, which are paid from one budget.
class Matcher {
 public:
  Matcher() : data_(pcre2_match_data_create(1, nullptr)), context_(pcre2_match_context_create(nullptr)) {}
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher() {
    pcre2_match_data_free(data_);
    pcre2_match_context_free(context_);
  }

  void Begin(size_t text_bytes) {
    constexpr uint32_t kMaxHeapKibibytes = 64 << 10;
    if (data_ == nullptr || context_ == nullptr) throw std::bad_alloc();
    pcre2_set_heap_limit(context_, kMaxHeapKibibytes);
    budget_ = uint64_t{kFreeSteps} * (text_bytes + 4096);
  }

  // Gives PCRE2's result for a match that begins at `start`, and sets `end` if there is one.
  int Match(const pcre2_code* code, std::string_view text, size_t start, size_t& end) {
    for (uint64_t limit = kFreeSteps;; budget_ -= limit) {
      pcre2_set_match_limit(context_, static_cast<uint32_t>(std::min<uint64_t>(limit, UINT32_MAX)));
      const int result = pcre2_match(code, UnitsOf(text), text.size(), start, PCRE2_NO_UTF_CHECK, data_, context_);
      if (result >= 0) end = pcre2_get_ovector_pointer(data_)[1];
      if (result != PCRE2_ERROR_MATCHLIMIT || (limit *= 4) > budget_) return result;
    }
  }

 private:
  static constexpr uint32_t kFreeSteps = 256;

  pcre2_match_data* data_;
  pcre2_match_context* context_;
  uint64_t budget_ = 0;
};

}  // namespace

Pattern Pattern::Literal(std::string text) {
  if (text.empty()) return Expression("");
  Pattern pattern;
  pattern.source_ = std::move(text);
  return pattern;
}

Pattern Pattern::Expression(std::string_view expression) {
  Pattern pattern;
  pattern.source_ = expression;
  int error = 0;
  pattern.compiled_ = Compile(Translate(expression), error);
  if (pattern.compiled_ == nullptr) RefuseUnsupported("the pattern ", Excerpt(expression), ": ", ReasonOf(error));
  return pattern;
}

Pattern Pattern::Read(const Value& description) {
  return At("pattern", [&] {
    return description["Regex"].is_missing() ? Literal(description.String("String"))
                                             : Expression(description.String("Regex"));
  });
}

void Pattern::FindAll(std::string_view text, std::vector<Range>& matches) const {
  matches.clear();
  if (compiled_ == nullptr) {
    for (size_t start = 0; (start = FindText(text, source_, start)) != std::string_view::npos; start += source_.size())
      matches.push_back({start, start + source_.size()});
    return;
  }
  if (text.empty()) return;
  thread_local Matcher matcher;
  matcher.Begin(text.size());
  for (size_t start = 0;;) {
    size_t end = start;
    const int result = matcher.Match(static_cast<const pcre2_code*>(compiled_.get()), text, start, end);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
      RefuseFile("the tokenizer's pattern ", Excerpt(source_), " backtracks too much: ", ReasonOf(result));
    // An empty match does not count at the end of another.
    if (result >= 0 && (end > start || matches.empty() || matches.back().end != start)) matches.push_back({start, end});
    if (start == text.size()) return;
    if (end == start) NextCharacter(text, end);
    start = end;
  }
}

std::string Pattern::ReplaceAll(std::string_view text, std::string_view replacement) const {
  std::vector<Range> matches;
  FindAll(text, matches);
  std::string replaced;
  size_t done = 0;
  for (const Range& match : matches) {
    replaced.append(text.substr(done, match.start - done)).append(replacement);
    CheckGrowth(replaced.size(), text.size());
    done = match.end;
  }
  return replaced.append(text.substr(done));
}

void CheckGrowth(size_t result_bytes, size_t input_bytes) {
  constexpr size_t kMaxFactor = 64;  // NFKD can make a text 11 times as long, and ByteLevel twice.
  constexpr size_t kSlackBytes = 1024;
  if (result_bytes / kMaxFactor > input_bytes + kSlackBytes)
    RefuseFile("the tokenizer makes a text more than ", kMaxFactor, " times as long");
}

}  // namespace preheat::tasks
