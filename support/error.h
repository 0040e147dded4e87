#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/status.h"
#include "runtime/tensor.h"

namespace preheat {

std::string ToString(double number);
std::string ToString(DType dtype);
std::string ToString(Span<const int64_t> numbers);  // [1,2,3]
std::string ToString(const TensorType& type);       // f32[1,8], or f32[<=1,8] with bounds, or f32[~1,8] without
inline std::string ToString(std::string_view text) { return std::string(text); }
template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
std::string ToString(Integer number) {
  return std::to_string(number);
}

// Makes text from a file fit for a message: it is quoted and cut short, and control characters and bad UTF-8 are
// escaped.
std::string Quote(std::string_view text);

// Refers to anything that ToString takes. It lets one function format all messages, which keeps their callers small.
class FormatItem {
 public:
  template <typename Item>
  explicit FormatItem(const Item& item)
      : item_(&item), print_([](const void* given) { return ToString(*static_cast<const Item*>(given)); }) {}
  explicit FormatItem(const char* text) : item_(text), print_(PrintText) {}

  std::string Print() const { return print_(item_); }

 private:
  static std::string PrintText(const void* text);

  const void* item_;
  std::string (*print_)(const void*);
};

std::string FormatItems(const char* pattern, std::initializer_list<FormatItem> items);

// Replaces each "{}" with the next item.
template <typename... Items>
std::string Format(const char* pattern, const Items&... items) {
  return FormatItems(pattern, {FormatItem(items)...});
}

// An outcome with a message of any length. A default-constructed Error is success, and so is one that was moved from.
// Success is a null pointer, so passing it on takes next to no code.
class [[nodiscard]] Error {
 public:
  Error() = default;
  Error(const Status& status);  // NOLINT(google-explicit-constructor)
  template <typename... Items>
  Error(Code code, const char* pattern, const Items&... items)
      : details_(NewDetails(code, pattern, {FormatItem(items)...})) {}
  Error(const Error& other);
  Error(Error&& other) noexcept : details_(std::exchange(other.details_, nullptr)) {}
  Error& operator=(Error other) noexcept {
    std::swap(details_, other.details_);
    return *this;
  }
  ~Error() {
    if (details_ != nullptr) Delete(details_);
  }

  bool ok() const { return details_ == nullptr; }
  Code code() const { return ok() ? Code::kOk : details_->code; }
  const std::string& message() const;

  // Returns the same outcome, with "place: " before its message.
  Error In(std::string_view place) const;

 private:
  struct Details {
    Code code;
    std::string message;
  };

  static const Details* NewDetails(Code code, const char* pattern, std::initializer_list<FormatItem> items);
  [[gnu::noinline]] static void Delete(const Details* details) noexcept;

  const Details* details_ = nullptr;
};

template <typename... Items>
Error BadModel(const char* pattern, const Items&... items) {
  return Error(Code::kInvalidModel, pattern, items...);
}
template <typename... Items>
Error BadArgument(const char* pattern, const Items&... items) {
  return Error(Code::kInvalidArgument, pattern, items...);
}
template <typename... Items>
Error Unsupported(const char* pattern, const Items&... items) {
  return Error(Code::kUnsupported, pattern, items...);
}

// Holds a value, or the error that says why there is none.
template <typename T>
class [[nodiscard]] Expected {
 public:
  Expected(T value) : value_(std::move(value)) {}      // NOLINT(google-explicit-constructor)
  Expected(Error error) : error_(std::move(error)) {}  // NOLINT(google-explicit-constructor)
  Expected(const Status& status) : error_(status) {}   // NOLINT(google-explicit-constructor)

  bool ok() const { return value_.has_value(); }
  const Error& error() const& { return error_; }
  Error error() && { return std::move(error_); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Error error_;
};

}  // namespace preheat

#define PREHEAT_JOIN_EXPANDED(a, b) a##b
#define PREHEAT_JOIN(a, b) PREHEAT_JOIN_EXPANDED(a, b)

// `target = *expression;`, or returns the Expected's error from the enclosing function.
#define PREHEAT_ASSIGN(target, expression)                                                                  \
  auto PREHEAT_JOIN(expected_, __LINE__) = (expression);                                                    \
  if (!PREHEAT_JOIN(expected_, __LINE__).ok()) return std::move(PREHEAT_JOIN(expected_, __LINE__)).error(); \
  target = std::move(*PREHEAT_JOIN(expected_, __LINE__))  // NOLINT(bugprone-macro-parentheses)
