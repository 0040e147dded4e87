// Defines the C API's opaque types.
#pragma once

#include <preheat/preheat.h>

#include <atomic>
#include <memory>

#include "api/execution.h"
#include "api/model.h"

struct preheat_model {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<preheat::Model> model;
};

struct preheat_execution {  // NOLINT(readability-identifier-naming)
  explicit preheat_execution(std::unique_ptr<preheat::Execution> made) : execution(std::move(made)) {}

  std::unique_ptr<preheat::Execution> execution;
  std::atomic<bool> is_in_use{false};
};
