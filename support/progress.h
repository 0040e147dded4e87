#pragma once

#include <functional>

#include "support/error.h"

namespace preheat {

// Reports to the caller who waits for a Plan, and lets that caller cancel. Either function may be empty.
struct Progress {
  std::function<void(double)> report;  // Receives the fraction that is done.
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
