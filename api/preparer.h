// All of a Model that needs prepare/. A build links either api/preparer/ or api/no_preparer/.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/custom_operators.h"
#include "api/named_values.h"
#include "api/options.h"
#include "api/source.h"
#include "support/loaded_plan.h"
#include "support/progress.h"

namespace preheat {

// Makes the Plans of one model, or finds them in the cache. Used by one thread at a time.
class Preparer {
 public:
  // A method that needs shapes, and inputs like those to prepare it for.
  struct Variant {
    std::string_view method;
    Span<const preheat_value> inputs;
  };

  // What a Plan is to have code for.
  struct Contents {
    std::vector<size_t> methods;
    std::vector<Variant> variants;
  };

  struct Built {
    std::shared_ptr<const LoadedPlan> plan;
    Error not_stored;  // Why the cache did not take it, if so.
  };

  // Null in a build without prepare/. All arguments are kept. Reads none of the files.
  static Expected<std::unique_ptr<Preparer>> Create(Platform& platform, Source& source, const Options& options,
                                                    const CustomOperators& custom);
  virtual ~Preparer() = default;

  // The error says why there is none. There must be a cache folder.
  virtual Expected<std::shared_ptr<const LoadedPlan>> LoadCached() = 0;
  // A Plan with code only for the methods that give constants.
  virtual Expected<std::shared_ptr<const LoadedPlan>> ListMethods() = 0;

  virtual Expected<Built> Build(const Contents& contents, const Progress& progress) = 0;
  // With every method that needs no shapes, and the variants.
  virtual Error Save(const std::vector<Variant>& variants, const std::string& path, const Progress& progress) = 0;

  virtual Error ListSlots(NamedValues& slots) = 0;
  // The graph of the one method or variant, after the passes.
  virtual Expected<std::string> GraphText(const Contents& contents) = 0;
};

}  // namespace preheat
