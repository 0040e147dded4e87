#pragma once

#include <set>
#include <string>

#include "prepare/prepare.h"
#include "runtime/executor.h"
#include "tests/random_graphs/sketch.h"

namespace preheat::random_graphs {

// The configuration that is compared with the plain Plan, which has every pass off.
struct Subject {
  PrepareOptions options;
  Observer* observer = nullptr;  // A test can plant a fault through this.
};

struct Verdict {
  enum class Kind {
    kAgrees,
    kInvalid,     // The graph cannot be prepared even without passes.
    kRefused,     // The subject fails where the plain Plan does not.
    kDiffers,     // The results differ by more than rounding explains.
    kUnrepeated,  // Another start, thread count or poison gives other bits.
  };

  Kind kind = Kind::kAgrees;
  std::string reason = {};
  int compared_calls = 0;  // Calls end early if the plain Plan fails one, as for an image that is too small.
  int noisy_calls = 0;     // The calls that missed the tight tolerance, and were explained by noise or excused.
  std::set<std::string> kernels = {};  // The kernels in the subject's Plan.
};

// Compares several calls that share the state: at the bounds, with other sizes, with NaN and infinities, and with empty
// inputs. Each input's elements are seeded by its name. It takes many noisy runs to explain a gap that needs several
// roundings to go the same way.
Verdict Check(const Sketch& sketch, const Subject& subject = {}, uint32_t noisy_runs = 48);

}  // namespace preheat::random_graphs
