#pragma once

#include <deque>
#include <string>
#include <vector>

#include "api/options.h"
#include "prepare/import/operators/op_call.h"

namespace preheat {

// Makes a lowering and a kernel of each operator that the app handed in. They belong to one model.
class CustomOperators {
 public:
  // `given` is kept.
  explicit CustomOperators(const std::vector<Options::CustomOperator>& given);
  CustomOperators(const CustomOperators&) = delete;
  CustomOperators& operator=(const CustomOperators&) = delete;

  OperatorTable operators() const { return operators_; }
  KernelList kernels() const { return kernel_list_; }

 private:
  std::deque<std::string> kernel_names_;
  std::deque<Kernel> kernels_;
  std::vector<const Kernel*> kernel_list_;
  std::vector<Operator> operators_;
};

}  // namespace preheat
