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

std::string FormatStrings(std::string_view pattern, std::initializer_list<std::string> items);

// Replaces each "{}" with the next item.
template <typename... Items>
std::string Format(std::string_view pattern, const Items&... items) {
  return FormatStrings(pattern, {ToString(items)...});
}

// An outcome with a message of any length. A default-constructed Error is success.
class [[nodiscard]] Error {
 public:
  Error() = default;
  Error(const Status& status);  // NOLINT(google-explicit-constructor)
  template <typename... Items>
  Error(Code code, std::string_view pattern, const Items&... items)
      : code_(code), message_(Format(pattern, items...)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

  // Returns the same outcome, with "place: " before its message.
  Error In(std::string_view place) const { return ok() ? Error() : Error(code_, "{}: {}", place, message_); }

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

template <typename... Items>
Error BadModel(std::string_view pattern, const Items&... items) {
  return Error(Code::kInvalidModel, pattern, items...);
}
template <typename... Items>
Error BadArgument(std::string_view pattern, const Items&... items) {
  return Error(Code::kInvalidArgument, pattern, items...);
}
template <typename... Items>
Error Unsupported(std::string_view pattern, const Items&... items) {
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
  const Error& error() const { return error_; }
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
#define PREHEAT_ASSIGN(target, expression)                                                       \
  auto PREHEAT_JOIN(expected_, __LINE__) = (expression);                                         \
  if (!PREHEAT_JOIN(expected_, __LINE__).ok()) return PREHEAT_JOIN(expected_, __LINE__).error(); \
  target = std::move(*PREHEAT_JOIN(expected_, __LINE__))  // NOLINT(bugprone-macro-parentheses)
