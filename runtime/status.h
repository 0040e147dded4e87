#pragma once

#include <cstddef>
#include <cstdint>

namespace preheat {

// The kinds of failure, told apart by what the caller can do about them. The numbers are those of the C API.
enum class Code : uint8_t {
  kOk = 0,
  kInvalidArgument = 1,  // An input or an option is at fault: correct it and call again.
  kInvalidModel = 2,     // The file is damaged or foreign.
  kUnsupported = 3,      // The file is sound, but asks for what this build or CPU lacks.
  kIo = 4,               // A file could not be read or written.
  kOutOfMemory = 5,      // Memory could not be had, or the block given is too small.
  kInternal = 6,         // A fault of Preheat's own.
  kCancelled = 7,        // The caller asked for a stop.
};

// The outcome of a step that may not allocate. Each "{}" in `what` stands for the next of `numbers`.
struct [[nodiscard]] Status {
  static constexpr size_t kMaxNumbers = 4;

  Code code = Code::kOk;
  int32_t instruction = -1;  // The instruction that failed, or -1.
  const char* what = "";     // It must outlive the Status, so it is usually a literal.
  int64_t numbers[kMaxNumbers] = {};

  constexpr bool ok() const { return code == Code::kOk; }

  // Writes the message, cut to fit and always terminated.
  void Describe(char* buffer, size_t capacity) const;
};

constexpr Status Ok() { return {}; }

template <typename... Numbers>
constexpr Status Failure(Code code, const char* what, Numbers... numbers) {
  return {code, -1, what, {static_cast<int64_t>(numbers)...}};
}

template <typename... Numbers>
constexpr Status Invalid(const char* what, Numbers... numbers) {
  return Failure(Code::kInvalidArgument, what, numbers...);
}

}  // namespace preheat

// Returns the outcome of `expression` from the enclosing function, unless it is ok.
#define PREHEAT_TRY(expression)                        \
  do {                                                 \
    auto preheat_outcome = (expression);               \
    if (!preheat_outcome.ok()) return preheat_outcome; \
  } while (false)
