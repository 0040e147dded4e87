// Short ways to call the public API. Whether its answers are PyTorch's is for the cases to show.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <preheat/preheat.hpp>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace preheat::api_testing {

using Floats = std::vector<float>;

inline Floats Wave(size_t count) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i) + 0.5F);
  return values;
}

inline Options Cached(const std::string& folder) {
  Options options;
  options.cache_dir = folder.c_str();
  return options;
}

// Calls a method whose inputs are tensors, and returns its first output. The inputs are at their bounds. Those of f32
// are waves, and the others are zeros.
inline Floats Answer(const Model& model, Execution& execution, const char* method = nullptr) {
  const preheat_method& types = model.FindMethod(method);
  std::vector<preheat_value> inputs;
  std::vector<Floats> elements;
  for (const preheat_value* type = types.inputs; type != types.inputs + types.input_count; ++type) {
    elements.push_back(type->dtype == PREHEAT_F32 ? Wave(ElementCount(*type)) : Floats(type->bytes));
    inputs.push_back(preheat_tensor(type->dtype, type->rank, type->sizes, elements.back().data()));
  }
  execution.Run(inputs, method);
  return execution.CopyOutput<float>(0);
}

inline Floats Answer(const Model& model, const char* method = nullptr) {
  Execution execution(model);
  return Answer(model, execution, method);
}

template <typename Body>
void ExpectError(preheat_status status, const std::string& part, const Body& body) {
  try {
    body();
    ADD_FAILURE() << "no error with: " << part;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    EXPECT_THAT(error.what(), ::testing::HasSubstr(part));
  }
}

}  // namespace preheat::api_testing
