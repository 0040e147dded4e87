#pragma once

#include <functional>

namespace preheat {

// Runs deeply recursive work on a stack of several MiB and waits for it, since an app may call from a thread that has
// only 128 KiB. The work may run on another thread, so it must not call back into the app. What it throws is thrown
// here. Each hosted platform defines this.
void RunOnLargeStack(const std::function<void()>& work);

}  // namespace preheat
