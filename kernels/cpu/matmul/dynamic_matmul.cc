#include "kernels/cpu/matmul/dynamic_matmul.h"

#include "kernels/cpu/gemm/epilogue.h"

namespace preheat {
namespace {

class MatrixRows final : public dynamic::LeftRows {
 public:
  explicit MatrixRows(const Tensor& a) : a_(a) {}

  const int8_t* Get(int64_t row, int8_t /*zero_point*/, int8_t* /*buffer*/) const override {
    int64_t offset = 0;
    for (int axis = a_.rank - 2; row > 0; --axis) {
      offset += row % a_.sizes[axis] * a_.strides[axis];
      row /= a_.sizes[axis];
    }
    return a_.as<int8_t>() + offset;
  }

 private:
  const Tensor& a_;
};

Status Infer(const Call& call, Results& results) {
  const auto [product, matmul] = call.attributes<DynamicMatMulAttributes>();
  const int64_t sizes[] = {product.layout.format.depth, product.layout.format.columns};
  return dynamic::InferProduct(call, kMatMul, sizes, Words<MatMulAttributes>(matmul), results);
}

Status Run(const Call& call) {
  return RunProduct(call, MatrixRows(call.input(0)), call.attributes<DynamicMatMulAttributes>().matmul.activation);
}

}  // namespace

constexpr Kernel kDynamicMatMul =
    Kernel("dynamic_matmul")
        .Attributes<DynamicMatMulAttributes>(PREHEAT_DYNAMIC_PRODUCT_FIELDS " " PREHEAT_UNARY_FIELDS("activation"))
        .Inputs(2, 3)
        .Infer(Infer)
        .NeedsScratch(dynamic::ProductScratch)
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(Run)
        .CountsMacs(RowLength)
        .MayOverwriteInput(3);

}  // namespace preheat
