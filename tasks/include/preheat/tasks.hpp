// This thin C++17 layer adds ownership and exceptions to tasks.h, which says what each call does.
//
//   preheat::Tokenizer tokenizer("smollm2", "cache");
//   preheat::Generator generator("smollm2.pte", tokenizer);
//   generator.StartChat("Why is the sky blue?");
//   while (auto piece = generator.Next()) std::cout << piece->text << std::flush;
#pragma once

#include <preheat/tasks.h>

#include <memory>
#include <optional>
#include <preheat/preheat.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace preheat {
inline namespace v1 {

inline void CheckTask(preheat_status status) {
  if (status != PREHEAT_OK) throw Error(status, preheat_tasks_error_message());
}

struct Message {
  std::string role;
  std::optional<std::string> content;
  std::optional<std::string> fields = std::nullopt;  // A JSON object with more fields, such as "tool_calls".
};

namespace detail {

inline const char* OrNull(const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; }

inline std::vector<preheat_message> MessageViews(const std::vector<Message>& messages) {
  std::vector<preheat_message> views;
  views.reserve(messages.size());
  for (const Message& one : messages) views.push_back({one.role.c_str(), OrNull(one.content), OrNull(one.fields)});
  return views;
}

}  // namespace detail

// It is movable, and may be used from any number of threads at once.
class Tokenizer {
 public:
  explicit Tokenizer(const std::string& path, const char* cache_dir = nullptr) {
    preheat_tokenizer* tokenizer = nullptr;
    CheckTask(preheat_tokenizer_open(path.c_str(), cache_dir, &tokenizer));
    tokenizer_.reset(tokenizer);
  }

  size_t VocabularySize() const { return preheat_vocabulary_size(get()); }

  std::vector<int32_t> Encode(std::string_view text, int32_t flags = 0) const {
    const int32_t* ids = nullptr;
    size_t count = 0;
    CheckTask(preheat_encode(get(), text.data(), text.size(), flags, &ids, &count));
    return {ids, ids + count};
  }
  std::string Decode(const std::vector<int32_t>& ids, bool skip_special_tokens = false) const {
    const char* text = nullptr;
    size_t bytes = 0;
    CheckTask(preheat_decode(get(), ids.data(), ids.size(), skip_special_tokens ? 1 : 0, &text, &bytes));
    return {text, bytes};
  }

  std::string RenderChat(const std::vector<Message>& messages, bool add_generation_prompt = true,
                         const char* variables = nullptr) const {
    return Chat<std::string>(preheat_render_chat, messages, add_generation_prompt, variables);
  }
  std::vector<int32_t> EncodeChat(const std::vector<Message>& messages, bool add_generation_prompt = true,
                                  const char* variables = nullptr) const {
    return Chat<std::vector<int32_t>>(preheat_encode_chat, messages, add_generation_prompt, variables);
  }

  preheat_tokenizer* get() const noexcept { return tokenizer_.get(); }

 private:
  template <typename Result, typename Function>
  Result Chat(Function function, const std::vector<Message>& messages, bool add_prompt, const char* variables) const {
    const std::vector<preheat_message> views = detail::MessageViews(messages);
    const preheat_chat chat = {views.data(), views.size(), variables, add_prompt ? 1 : 0};
    const typename Result::value_type* items = nullptr;
    size_t count = 0;
    CheckTask(function(get(), &chat, &items, &count));
    return Result(items, items + count);
  }

  struct Close {
    void operator()(preheat_tokenizer* tokenizer) const { preheat_tokenizer_close(tokenizer); }
  };
  std::unique_ptr<preheat_tokenizer, Close> tokenizer_;
};

// The settings of tasks.h, under the same names, in a struct that owns its strings and can be copied. Get one from
// Generator::DefaultSettings.
struct Settings : preheat_settings {
  explicit Settings(const preheat_settings& defaults) : preheat_settings(defaults) {}
  Settings(const Settings& other) : Settings(preheat_settings{}) { *this = other; }
  Settings& operator=(const Settings&) = default;

  detail::ListOption<const char*> stop_strings{preheat_settings::stop_strings, stop_string_count};
  detail::StringOption variables{preheat_settings::variables};
  detail::StringOption decoder_prompt{preheat_settings::decoder_prompt};
};

// It is movable, and may be used from one thread at a time, except for Cancel. Null settings are the defaults.
class Generator {
 public:
  Generator(const std::string& path, const Tokenizer& tokenizer, const preheat_options& options = Options()) {
    preheat_generator* generator = nullptr;
    CheckTask(preheat_generator_open(path.c_str(), &options, tokenizer.get(), &generator));
    generator_.reset(generator);
  }
  Generator(const Model& model, const Tokenizer& tokenizer, const Model* encoder = nullptr) {
    preheat_generator* generator = nullptr;
    CheckTask(preheat_generator_create(model.get(), encoder != nullptr ? encoder->get() : nullptr, tokenizer.get(),
                                       &generator));
    generator_.reset(generator);
  }

  Settings DefaultSettings() const {
    preheat_settings settings = {};
    CheckTask(preheat_default_settings(get(), &settings, sizeof(settings)));
    return Settings(settings);
  }

  void StartText(std::string_view text, const preheat_settings* settings = nullptr) {
    CheckTask(preheat_start_text(get(), text.data(), text.size(), settings));
  }
  void StartIds(const std::vector<int32_t>& ids, const preheat_settings* settings = nullptr) {
    CheckTask(preheat_start_ids(get(), ids.data(), ids.size(), settings));
  }
  // Without a text, it replies to the messages as they are.
  void StartChat(const std::optional<std::string>& text, const preheat_settings* settings = nullptr) {
    CheckTask(preheat_start_chat(get(), detail::OrNull(text), settings));
  }
  void StartFeatures(const Input& features, const preheat_settings* settings = nullptr) {
    const preheat_value value = features.get();
    CheckTask(preheat_start_features(get(), &value, settings));
  }

  // Gives nothing once the last piece has been given.
  std::optional<preheat_piece> Next() {
    if (Describe().finish != PREHEAT_UNFINISHED) return std::nullopt;
    preheat_piece piece = {};
    CheckTask(preheat_next(get(), &piece));
    return piece;
  }
  void Cancel() const { preheat_cancel_generation(get()); }
  preheat_generation Describe() const { return preheat_describe_generation(get()); }

  std::vector<Message> Messages() {
    const preheat_message* views = nullptr;
    size_t count = 0;
    CheckTask(preheat_messages(get(), &views, &count));
    const auto copy = [](const char* text) {
      return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
    };
    std::vector<Message> messages;
    for (size_t i = 0; i < count; ++i)
      messages.push_back({views[i].role, copy(views[i].content), copy(views[i].fields)});
    return messages;
  }
  void SetMessages(const std::vector<Message>& messages) {
    CheckTask(preheat_set_messages(get(), detail::MessageViews(messages).data(), messages.size()));
  }
  void Save(const std::string& path) { CheckTask(preheat_save_conversation(get(), path.c_str())); }
  static void CheckSavePath(const std::string& path) { CheckTask(preheat_check_save_path(path.c_str())); }
  void Restore(const std::string& path) { CheckTask(preheat_restore_conversation(get(), path.c_str())); }

  preheat_generator* get() const noexcept { return generator_.get(); }

 private:
  struct Destroy {
    void operator()(preheat_generator* generator) const { preheat_generator_destroy(generator); }
  };
  std::unique_ptr<preheat_generator, Destroy> generator_;
};

// `input` is a tensor whose elements are written.
inline preheat_transform FillImage(const preheat_frame& frame, const preheat_value& input,
                                   const preheat_image_options& options = {}) {
  preheat_transform transform = {};
  CheckTask(preheat_fill_image(&frame, &options, &input, &transform));
  return transform;
}

}  // namespace v1
}  // namespace preheat
