// How gather and scatter address the elements of a tensor x.
#pragma once

#include "kernels/common/local_tensor.h"
#include "runtime/kernel.h"

namespace preheat {

// The index tensors are i32 or i64. What they address is called the selection.
struct Indexing {
  int64_t axis;
  // If 0, k index tensors broadcast to one shape, and address k axes from `axis` on. The selection has x's shape, with
  // theirs in place of those axes: x[:, i, j] in NumPy.
  // If 1, there is one index tensor, of x's rank and no larger on the other axes. The selection has its shape, and each
  // element keeps its own position on the other axes: torch.gather.
  int64_t per_element;
  int64_t allow_negative;  // Whether a negative index counts from the end.
};

#define PREHEAT_INDEXING_FIELDS "axis per_element:b allow_negative:b"

// Checks that each element of an integer tensor is a position along axis 0 of a tensor, which has this size.
Status CheckIndices(const Tensor& indices, int64_t size, bool allow_negative);

// The selection of a call whose input 0 is x, and whose inputs from `first_index` on are the index tensors.
class Selection {
 public:
  Selection(const Call& call, const Indexing& indexing, size_t first_index)
      : call_(call), indexing_(indexing), first_index_(first_index) {}

  // Checks the operands, and gives the selection's type.
  Status Infer(TensorType& type) const;
  Scratch ScratchNeed() const;

  // Checks every index. The selection's element p is then x.at(base[p] + offsets[p]), where `base` is x with the
  // selection's shape, and `offsets` is an i64 tensor in scratch that broadcasts to it.
  Status Resolve(const Tensor& x, LocalTensor& base, LocalTensor& offsets) const;
  // The part of Resolve that makes `base`, and adds axes to `offsets`, which must have the indices' broadcast shape.
  void Align(const Tensor& x, LocalTensor& base, LocalTensor& offsets) const;

 private:
  int index_count() const { return static_cast<int>(call_.inputs.size() - first_index_); }
  Status BroadcastIndices(TensorType& type) const;

  const Call& call_;
  Indexing indexing_;
  size_t first_index_;
};

}  // namespace preheat
