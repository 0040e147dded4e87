#pragma once

#include <functional>

#include "support/error.h"

namespace preheat {

// The line to whoever waits for a Plan. Either function may be empty.
struct Progress {
  std::function<void(double)> report;  // Hears the part that is done.
  std::function<bool()> is_cancelled;

  Error Check() const {
    return is_cancelled && is_cancelled() ? Error(Code::kCancelled, "preparing was cancelled") : Error();
  }

  Error Advance(double fraction) const {
    if (report) report(fraction);
    return Check();
  }
};

}  // namespace preheat
