// The parts of this library report a failure by throwing, and the C API turns that into a status and a message.
#pragma once

#include <preheat/preheat.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace preheat::tasks {

class Failure : public std::runtime_error {
 public:
  Failure(preheat_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  preheat_status status() const { return status_; }

 private:
  preheat_status status_;
};

// Joins strings and integers.
template <typename... Parts>
std::string Concatenate(const Parts&... parts) {
  std::string text;
  const auto append = [&](const auto& part) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn]] void RefuseArgument(const Parts&... parts) {
  throw Failure(PREHEAT_INVALID_ARGUMENT, Concatenate(parts...));
}
template <typename... Parts>
[[noreturn]] void RefuseFile(const Parts&... parts) {
  throw Failure(PREHEAT_INVALID_MODEL, Concatenate(parts...));
}
template <typename... Parts>
[[noreturn]] void RefuseUnsupported(const Parts&... parts) {
  throw Failure(PREHEAT_UNSUPPORTED, Concatenate(parts...));
}

// Passes on a failure of the core library.
inline void CheckCore(preheat_status status) {
  if (status != PREHEAT_OK) throw Failure(status, preheat_error_message());
}

// Calls `body`, and puts "place: " before the message of any failure.
template <typename Body>
auto At(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const Failure& failure) {
    throw Failure(failure.status(), Concatenate(place, ": ", failure.what()));
  }
}

}  // namespace preheat::tasks
