#include "tests/fuzz/text_targets.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "tasks/common/failure.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"
#include "tasks/generation/generator.h"
#include "tasks/jinja/render.h"
#include "tasks/tokenizer/open.h"
#include "tasks/tokenizer/prepare.h"
#include "tests/support/paths.h"

namespace preheat::fuzz {
namespace {

constexpr char kProbe[] = " Hello World, it's 2024!\r\n\te\u0301 \uFB01 \u4F60\u597D \U0001F600 <s><think> <pad> ";

std::string TextFixture(const std::string& name) { return SourcePath("tests/fixtures/text/" + name); }

template <typename Body>
Error Outcome(const Body& body) {
  try {
    body();
    return {};
  } catch (const tasks::Failure& failure) {
    return {static_cast<Code>(failure.status()), "{}", failure.what()};
  }
}

void RequireUtf8(std::string_view text) {
  if (tasks::ValidLength(text) < text.size()) throw tasks::Failure(PREHEAT_INTERNAL_ERROR, "a result is not UTF-8");
}

void Exercise(const tasks::Tokenizer& tokenizer) {
  tasks::Ids ids = tokenizer.Encode(kProbe, true);
  tokenizer.EncodeGuarded(tasks::Text(kProbe, tasks::Author::kUser), false);
  for (int32_t id = 0; id < 1000; id += 37) ids.push_back(id);
  RequireUtf8(tokenizer.Decode({ids.data(), ids.size()}, false));
  tasks::TextStream stream(tokenizer, {"no such text"}, ids[0]);
  for (const int32_t id : ids) RequireUtf8(stream.Add(id));
  if (tokenizer.ChatTemplate(false).empty()) return;
  tokenizer.EncodeGuarded(tasks::RenderChat(tokenizer, {{"user", kProbe, std::nullopt}}, nullptr, true), false);
}

tasks::Sources SourcesIn(std::string_view input) {
  tasks::Sources sources;
  for (auto& source : sources) {
    const std::string_view file = input.substr(0, input.find('\0'));
    if (!file.empty()) source = file;
    input.remove_prefix(std::min(file.size() + 1, input.size()));
  }
  return sources;
}

// Both tasks/common/sections.cc and a snapshot have a header that ends with the size and the checksum of what follows.
// This mends the checksum, so that the reader is what is tested, and gives where the checked bytes end.
size_t MendChecksum(std::string& file, size_t header_end) {
  uint64_t bytes = 0;
  if (file.size() < header_end) return file.size();
  std::memcpy(&bytes, &file[header_end - 2 * sizeof(uint64_t)], sizeof(bytes));
  const std::string_view body = std::string_view(file).substr(header_end, bytes);
  const uint64_t checksum = tasks::HashBytes(body);
  std::memcpy(&file[header_end - sizeof(checksum)], &checksum, sizeof(checksum));
  return header_end + body.size();
}

constexpr size_t kSectionsHeaderBytes = 24;
constexpr size_t kSnapshotHeaderBytes = 40;

tasks::Generator& ToyGenerator() {
  static const std::unique_ptr<tasks::Generator> kGenerator = [] {
    preheat_options options = PREHEAT_OPTIONS_INIT;
    options.threads = 1;
    preheat_model* model = nullptr;
    tasks::CheckCore(preheat_open(TextFixture("models/hybrid.pt2").c_str(), &options, &model));
    auto generator =
        std::make_unique<tasks::Generator>(model, nullptr, tasks::OpenTokenizer(TextFixture("byte_level"), ""));
    preheat_close(model);
    return generator;
  }();
  return *kGenerator;
}

void ChatOnce(tasks::Generator& generator) {
  preheat_settings settings = generator.defaults();
  settings.max_tokens = 2;
  generator.StartChat("Hi", settings);
  while (generator.Next().finish == PREHEAT_UNFINISHED) continue;
}

}  // namespace

Error TryTokenizer(std::string_view input) {
  return Outcome([&] { Exercise(*tasks::MakeTokenizer(SourcesIn(input))); });
}

Inputs TokenizerSeeds(const std::string& /*folder*/) {
  Inputs seeds;
  for (const std::string& path : PathsIn(TextFixture(""), "/tokenizer.json")) {
    std::string& seed = seeds.emplace_back();
    for (const char* name : tasks::kSourceNames) seed += Contents(path.substr(0, path.rfind('/') + 1) + name) + '\0';
  }
  return seeds;
}

Error TryPreparedTokenizer(std::string_view input) {
  std::string file(input);
  MendChecksum(file, kSectionsHeaderBytes);
  return Outcome([&] { Exercise(tasks::Tokenizer(tasks::SectionReader(file, tasks::kTokenizerMagic), nullptr)); });
}

Inputs PreparedTokenizerSeeds(const std::string& folder) {
  Inputs seeds = TokenizerSeeds(folder);
  for (std::string& seed : seeds) seed = tasks::PrepareTokenizer(SourcesIn(seed), "");
  return seeds;
}

Error TryTemplate(std::string_view input) {
  constexpr uint64_t kFewSteps = 50'000;
  static const tasks::Value kChat = [] {
    const tasks::Value answers =
        tasks::ParseJson(Contents(TextFixture("templates/answers.json")), tasks::Author::kUser);
    return answers.Items("chats").back();
  }();
  const tasks::List& chat = kChat.AsList();
  const tasks::Dict variables = {{"messages", chat[0]}, {"tools", chat[1]["tools"]}, {"add_generation_prompt", true}};
  return Outcome([&] { RequireUtf8(tasks::jinja::Render(input, variables, kFewSteps).bytes()); });
}

Inputs TemplateSeeds(const std::string& /*folder*/) {
  Inputs seeds = PathsIn(TextFixture(""), ".jinja");
  for (std::string& seed : seeds) seed = Contents(seed);
  return seeds;
}

Error TryConversation(std::string_view input) {
  std::string file(input);
  MendChecksum(file, MendChecksum(file, kSectionsHeaderBytes) + kSnapshotHeaderBytes);
  return Outcome([&] {
    ToyGenerator().Restore(file);
    ChatOnce(ToyGenerator());
  });
}

Inputs ConversationSeeds(const std::string& /*folder*/) {
  const std::filesystem::path path = std::filesystem::temp_directory_path() / Format("preheat-fuzz-{}.chat", getpid());
  Inputs seeds;
  ToyGenerator().SetMessages({{"system", "Be brief.", R"({"name": "x"})"}});
  for (int turn = 0; turn < 2; ++turn) {
    ChatOnce(ToyGenerator());
    ToyGenerator().Save(path);
    seeds.push_back(Contents(path));
  }
  std::filesystem::remove(path);
  return seeds;
}

}  // namespace preheat::fuzz
