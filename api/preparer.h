// The part of a Model that needs prepare/. It is implemented in api/preparer/.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/custom_operators.h"
#include "api/named_values.h"
#include "api/options.h"
#include "support/plan_cache.h"

namespace preheat {

// Without a preparer every model is a saved Plan. Knowing that lets the compiler drop what serves only the others.
#if defined(PREHEAT_NO_PREPARER)
inline constexpr bool kHasPreparer = false;
#else
inline constexpr bool kHasPreparer = true;
#endif

// Makes the Plans of one model, or finds them in the cache. Used by one thread at a time.
class Preparer {
 public:
  // A method that needs shapes, and inputs like those to prepare it for.
  struct Variant {
    std::string_view method;
    Span<const preheat_value> inputs;
  };

  // The methods and variants that a Plan is to have code for.
  struct Contents {
    std::vector<size_t> methods;
    std::vector<Variant> variants;
    SymbolBounds bounds = {};  // For each method that can grow.
  };

  // It exists only if kHasPreparer. All arguments are kept. It opens the files, but reads none of them.
  static Expected<std::unique_ptr<Preparer>> Create(Platform& platform, Source& source, const Options& options,
                                                    const CustomOperators& custom);
  virtual ~Preparer() = default;

  // Loads the Plan that the cache has for these very files, or says why there is none. There must be a cache folder.
  virtual Expected<LoadedPlan::Shared> LoadCached() = 0;
  // Makes LoadCached find a Plan that was made from equal files elsewhere, if there is one. It may hash the files.
  virtual bool AdoptCachedPlanOfEqualFiles() = 0;
  // Makes a Plan that lists every method, with code only for those that return constants.
  virtual Expected<LoadedPlan::Shared> ListMethods() = 0;

  // Makes a Plan, and stores it in the cache if there is one. If that fails, `note` gains the reason.
  virtual Expected<LoadedPlan::Shared> Build(const Contents& contents, CacheUse use, const Progress& progress,
                                             std::string& note) = 0;
  // Writes a Plan with every method that needs no shapes, and with the variants.
  virtual Error Save(const std::vector<Variant>& variants, const std::string& path, const Progress& progress) = 0;

  virtual Error ListSlots(NamedValues& slots) = 0;
  // Prints the graph of the one method or variant in `contents`, after the passes.
  virtual Expected<std::string> GraphText(const Contents& contents) = 0;
};

}  // namespace preheat
