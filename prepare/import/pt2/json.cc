#include "prepare/import/pt2/json.h"

#include <nlohmann/json.hpp>

namespace preheat::pt2 {
namespace {

// A nested graph takes six levels, and a graph's own contents about a dozen.
constexpr size_t kMaxJsonDepth = 512;
// PyTorch writes more than a dozen bytes for each value. A denser file would take far more memory than its size.
constexpr size_t kSpareValues = 1 << 16;
constexpr size_t kBytesPerValue = 8;

class TreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  TreeBuilder(Json& top, std::unordered_set<std::string>& strings, size_t room)
      : open_{&top}, strings_(strings), room_(room) {}

  Error error;

  bool null() override { return Add(Json::Kind::kNull) != nullptr; }
  bool boolean(bool value) override { return Add(Json::Kind::kBool, &Json::integer, int64_t{value ? 1 : 0}); }
  bool number_integer(int64_t value) override { return Add(Json::Kind::kInteger, &Json::integer, value); }
  bool number_unsigned(uint64_t value) override {
    return value <= INT64_MAX ? number_integer(static_cast<int64_t>(value))
                              : number_float(static_cast<double>(value), {});
  }
  bool number_float(double value, const std::string& /*text*/) override {
    return Add(Json::Kind::kReal, &Json::real, value);
  }
  bool string(std::string& text) override {
    return skipped_levels_ > 0 || Add(Json::Kind::kString, &Json::string, Intern(text));
  }
  bool binary(nlohmann::json::binary_t& /*value*/) override { return false; }

  bool key(std::string& text) override {
    if (skipped_levels_ == 0) key_ = Intern(text);
    return true;
  }
  bool start_object(size_t /*count*/) override { return Open(Json::Kind::kObject); }
  bool start_array(size_t /*count*/) override { return Open(Json::Kind::kArray); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool parse_error(size_t position, const std::string& /*token*/, const nlohmann::json::exception& /*why*/) override {
    error = BadModel("it is no valid JSON at byte {}", position);
    return false;
  }

 private:
  const std::string* Intern(const std::string& text) { return &*strings_.insert(text).first; }

  // Returns the new value, or null if there is no room for it.
  Json* Add(Json::Kind kind) {
    if (skipped_levels_ > 0) return &ignored_;
    if (room_-- == 0 || open_.size() > kMaxJsonDepth) {
      error = Unsupported("it holds too many values, or nests them too deeply");
      return nullptr;
    }
    Json& added = open_.back()->items.emplace_back();
    added.kind = kind;
    if (open_.back()->Is(Json::Kind::kObject)) added.name = key_;
    return &added;
  }

  template <typename Field>
  bool Add(Json::Kind kind, Field Json::*field, Field value) {
    Json* added = Add(kind);
    if (added != nullptr) added->*field = value;
    return added != nullptr;
  }

  bool Open(Json::Kind kind) {
    if (skipped_levels_ > 0 || (open_.back()->at(0).key() == "target" && *key_ == "metadata")) {
      ++skipped_levels_;
      return true;
    }
    return open_.emplace_back(Add(kind)) != nullptr;
  }

  bool Close() {
    if (skipped_levels_ > 0) {
      --skipped_levels_;
    } else {
      open_.back()->items.shrink_to_fit();
      open_.pop_back();
    }
    return true;
  }

  std::vector<Json*> open_;
  std::unordered_set<std::string>& strings_;
  size_t room_;
  const std::string* key_ = nullptr;
  size_t skipped_levels_ = 0;
  Json ignored_;
};

}  // namespace

const Json& Json::at(size_t i) const {
  static const Json kNothing{};
  return i < items.size() ? items[i] : kNothing;
}

const Json& Json::operator[](std::string_view wanted) const {
  // No object of the schema has more fields. The tables that do are never searched in this way.
  constexpr size_t kMaxFields = 32;
  size_t i = 0;
  while (i < std::min(items.size(), kMaxFields) && items[i].key() != wanted) ++i;
  return at(i < kMaxFields ? i : items.size());
}

Error JsonDocument::Parse(std::string_view text) {
  TreeBuilder builder(top_, strings_, kSpareValues + text.size() / kBytesPerValue);
  nlohmann::json::sax_parse(text, static_cast<nlohmann::json::json_sax_t*>(&builder));
  return builder.error;
}

}  // namespace preheat::pt2
