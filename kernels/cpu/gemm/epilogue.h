#pragma once

#include <optional>

#include "kernels/common/local_tensor.h"
#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/formula/formula_epilogue.h"
#include "runtime/kernel.h"

namespace preheat {

// The way from the sums of a matmul or conv to its result: it adds the bias (if that was not packed) and the
// residual, applies the activation, stores the result and applies the call's formula to that, a block at a time while
// it is in the cache. As much as possible is left to the microkernel.
class Epilogue {
 public:
  // A block has at most this many elements, unless it is computed in place.
  static constexpr int64_t kBlockCapacity = 4096;
  // The worker scratch that Block needs.
  static int64_t ScratchBytes(const Call& call);

  // Where a block's rows begin in the result and the residual, and the offset of their bias. Strides count elements.
  struct Rows {
    int64_t count;
    std::byte* out;
    int64_t out_stride;
    std::byte* residual;
    int64_t residual_stride;
    int64_t bias = 0;
  };

  Epilogue(const Call& call, const UnaryAttributes& activation);

  // The residual, broadcast to the result's shape.
  const Tensor& residual() const { return residual_; }

  // Whether Finish may have anything to do.
  bool needs_finish() const { return activation_.rest.op != UnaryOp::kIdentity || formula_.has_value(); }

  // Whether a microkernel can use the result and the residual where they are. In f16 arithmetic it always can.
  template <typename T = float>
  bool is_in_place() const {
    return !std::is_same_v<T, float> || in_place_;
  }
  // The output for these rows from this column on, if it is in place.
  template <typename T>
  Output<T> InPlace(const Rows& rows, int64_t column) const {
    Output<T> to = activation_.Into(reinterpret_cast<T*>(rows.out) + column, rows.out_stride);
    if (residual_.present()) to.addend = reinterpret_cast<const T*>(rows.residual) + column;
    to.addend_stride = rows.residual_stride;
    return to;
  }

  // Calls compute(Output<T>) for columns [column, column + columns) of these rows. They must then get to Finish, as
  // must those that are computed through InPlace.
  template <typename T = float, typename Compute>
  void Store(const Rows& rows, int64_t column, int64_t columns, std::byte* scratch, const Compute& compute) const {
    if constexpr (std::is_same_v<T, float>) {
      if (!in_place_) {
        FloatOutput to = activation_.bounds;
        Stage(rows, column, columns, reinterpret_cast<float*>(scratch), to);
        compute(to);
        return Unstage(rows, column, columns, to);
      }
    }
    compute(InPlace<T>(rows, column));
  }

  // Completes stored results. It is quickest for FormulaEpilogue::kEfficientElements or more at once.
  template <typename T = float>
  void Finish(const Rows& rows, int64_t column, int64_t columns) const {
    if (!needs_finish()) return;
    std::byte* first = rows.out + column * ElementBytes(out_.dtype);
    if (is_in_place<T>())
      activation_.Finish(Output<T>{reinterpret_cast<T*>(first), rows.out_stride}, rows.count, columns);
    if (formula_) formula_->Apply({first, rows.out_stride, 1}, rows.count, columns);
  }

  // Does Store and Finish.
  template <typename T = float, typename Compute>
  void Block(const Rows& rows, int64_t column, int64_t columns, std::byte* scratch, const Compute& compute) const {
    Store<T>(rows, column, columns, scratch, compute);
    Finish<T>(rows, column, columns);
  }

 private:
  void Stage(const Rows& rows, int64_t column, int64_t columns, float* block, FloatOutput& to) const;
  void Unstage(const Rows& rows, int64_t column, int64_t columns, const FloatOutput& to) const;

  const Tensor& out_;
  const Tensor& bias_;
  LocalTensor residual_;
  SplitActivation activation_;
  bool in_place_;
  std::optional<FormulaEpilogue> formula_;
};

}  // namespace preheat
