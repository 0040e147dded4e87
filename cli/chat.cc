#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "cli/commands.h"
#include "cli/generating.h"
#include "cli/text.h"

namespace preheat::cli {
namespace {

constexpr const char* kChatHelp =
    "/retry      Answer the last question again\n"
    "/edit TEXT  Replace the last question\n"
    "/undo       Forget the last question and its answer\n"
    "/clear      Start again\n"
    "/save FILE  Save the conversation\n"
    "/load FILE  Go on with a saved one\n"
    "/quit       Leave, as Ctrl-D does\n"
    "Ctrl-C stops an answer. End a line with \\ to go on in the next.";

// While it lives, Ctrl-C stops the generation and not the program.
class InterruptGuard {
 public:
  explicit InterruptGuard(Generator& generator) {
    target = generator.get();
    previous_ = std::signal(SIGINT, [](int /*signal*/) { preheat_cancel_generation(target); });
  }
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard() { std::signal(SIGINT, previous_); }

 private:
  static inline std::atomic<preheat_generator*> target{nullptr};
  void (*previous_)(int);
};

// At a terminal it prompts, and goes on after a failure. From a pipe it prints only the answers, and a failure ends it.
class ChatSession {
 public:
  explicit ChatSession(const Arguments& arguments)
      : generator_(OpenGenerator(arguments)), settings_(SettingsOf(arguments, generator_)) {}

  void Run() {
    Note("Type a message, or /help.");
    for (std::optional<std::string> turn; (turn = ReadTurn()) && *turn != "/quit";) {
      try {
        Take(*turn);
      } catch (const Error& error) {
        if (!is_interactive_ || error.status() == PREHEAT_UNSUPPORTED) throw;
        Note(Printable(error.what()));
        if (generator_.Describe().finish == PREHEAT_CONTEXT_FULL) Note("Use /undo or /clear to make room.");
      }
    }
  }

  Generator& generator() { return generator_; }

 private:
  void Note(const std::string& text) const {
    if (is_interactive_) std::fprintf(stderr, is_styled_ ? "\033[2m%s\033[0m\n" : "%s\n", text.c_str());
  }

  std::optional<std::string> ReadTurn() const {
    std::string turn;
    for (std::string line;; turn.back() = '\n') {
      if (is_interactive_) std::fputs(!turn.empty() ? "  " : is_styled_ ? "\n\033[1m>\033[0m " : "\n> ", stderr);
      if (!std::getline(std::cin, line)) break;
      if (!line.empty() && line.back() == '\r') line.pop_back();
      turn += line;
      if (line.empty() || line.back() != '\\') return turn;
    }
    Note("");
    return turn.empty() ? std::nullopt : std::optional(turn);
  }

  // A line that is none of the commands is a message, even if it starts with a slash.
  void Take(const std::string& turn) {
    const std::string command = turn.substr(0, turn.find(' '));
    const std::string rest = turn.substr(std::min(command.size() + 1, turn.size()));
    if (turn.find_first_not_of(" \t\n") == std::string::npos) return;
    if (turn == "/help") return Note(kChatHelp);
    if (command == "/save" || command == "/load") {
      command == "/save" ? generator_.Save(WithHome(rest)) : generator_.Restore(WithHome(rest));
      return Note(Printf("%s %zu messages.", command == "/save" ? "Saved" : "Loaded", generator_.Messages().size()));
    }
    if (turn == "/clear") {
      while (DropLastTurn()) continue;
      return Note("The conversation starts again.");
    }
    if (turn != "/undo" && turn != "/retry" && (command != "/edit" || rest.empty())) return Answer(turn);
    const std::vector<Message> before = generator_.Messages();
    const std::optional<std::string> question = DropLastTurn();
    if (!question) return Note("There is no question yet.");
    if (turn == "/undo") return Note("Forgot the last question and its answer.");
    try {
      Answer(turn == "/retry" ? *question : rest);
    } catch (const Error&) {
      generator_.SetMessages(before);
      throw;
    }
  }

  // Removes the user's last message and all after it, and gives that message.
  std::optional<std::string> DropLastTurn() {
    std::vector<Message> messages = generator_.Messages();
    const auto last =
        std::find_if(messages.rbegin(), messages.rend(), [](const Message& one) { return one.role == "user"; });
    if (last == messages.rend()) return std::nullopt;
    std::string question = last->content.value_or("");
    messages.erase(last.base() - 1, messages.end());
    generator_.SetMessages(messages);
    return question;
  }

  void Answer(const std::string& question) {
    using Clock = std::chrono::steady_clock;
    generator_.StartChat(question, &settings_);
    ++settings_.seed;  // Another try then gives another answer.
    std::optional<InterruptGuard> guard;
    if (is_interactive_) guard.emplace(generator_);
    std::optional<Clock::time_point> first;
    while (const std::optional<preheat_piece> piece = generator_.Next()) {
      if (!first) first = Clock::now();
      PrintGenerated({piece->text, piece->bytes});
    }
    PrintGenerated("\n");
    const preheat_generation done = generator_.Describe();
    if (done.generated_tokens > 1) {
      const double seconds = std::chrono::duration<double>(Clock::now() - first.value_or(Clock::now())).count();
      Note(Printf("%s%zu tokens, %.0f a second. The context holds %zu%s.",
                  done.finish == PREHEAT_INTERRUPTED ? "Stopped after " : "", done.generated_tokens,
                  static_cast<double>(done.generated_tokens - 1) / seconds,
                  done.prompt_tokens + done.generated_tokens - 1,
                  done.context_tokens != 0 ? Printf(" of %zu", done.context_tokens).c_str() : ""));
    }
    if (done.finish == PREHEAT_CONTEXT_FULL) throw Error(PREHEAT_INVALID_ARGUMENT, "the context is full");
  }

  const bool is_interactive_ = isatty(STDIN_FILENO) != 0;
  const bool is_styled_ =
      isatty(STDERR_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;  // NOLINT(concurrency-mt-unsafe)
  Generator generator_;
  Settings settings_;
};

}  // namespace

void Chat(const Arguments& arguments) {
  ChatSession session(arguments);
  const auto save = [&] {
    if (arguments.text.save_path) session.generator().Save(*arguments.text.save_path);
  };
  try {
    session.Run();
  } catch (const Error& error) {
    try {
      save();
    } catch (const Error& also) {
      throw Error(error.status(), Printf("%s, and %s", error.what(), also.what()));
    }
    throw;
  }
  save();
}

}  // namespace preheat::cli
