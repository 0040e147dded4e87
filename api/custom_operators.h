#pragma once

#include <deque>
#include <string>
#include <vector>

#include "api/options.h"
#include "runtime/kernel.h"

namespace preheat {

// A custom kernel's name is this prefix followed by its operator's name.
inline constexpr char kCustomPrefix[] = "custom:";

struct CustomAttributes {
  int64_t argument_count;
  int64_t kinds[kMaxInputs];    // Each is a preheat_kind.
  int64_t numbers[kMaxInputs];  // Numbers are attributes, so that the shape rule sees them while preparing.
};

// Makes a kernel of each operator that the app handed in. They belong to one model.
class CustomOperators {
 public:
  // `given` is kept.
  explicit CustomOperators(const std::vector<Options::CustomOperator>& given);
  CustomOperators(const CustomOperators&) = delete;
  CustomOperators& operator=(const CustomOperators&) = delete;

  KernelList kernels() const { return kernel_list_; }

 private:
  std::deque<std::string> kernel_names_;
  std::deque<Kernel> kernels_;
  std::vector<const Kernel*> kernel_list_;
};

}  // namespace preheat
