#include "prepare/import/eager/strided_call.h"

#include <algorithm>

namespace preheat::eager {
namespace {

// Returns the axes of a storage's first tensor from the outermost in memory on, if it is known to be dense.
std::optional<Axes> MemoryOrder(const Tensors& tensors, const View& whole) {
  TensorType type = TensorType::Of(whole.type().dtype, whole.type().shape());
  if (whole.strides) {
    type.SetDimOrderFromStrides(whole.strides->data());
    if (!type.HasLayout(whole.strides->data())) return std::nullopt;
  } else {
    const auto long_axes = std::count_if(type.sizes, type.sizes + type.rank, [](int64_t size) { return size > 1; });
    if (long_axes > 1 || tensors.IsUncertain(*whole.storage)) return std::nullopt;
  }
  return Axes(type.dim_order, type.dim_order + type.rank);
}

}  // namespace

bool AddressesStorage(const Signature& signature) { return signature.Find("storage_offset") > 0; }

Items CallOnStorage(Machine& m, const Signature& signature, Items arguments, const CallOptions& options,
                    TensorCallFunction lower) {
  Tensors& tensors = m.tensors;
  const auto offset_index = static_cast<size_t>(signature.Find("storage_offset"));
  if (signature.out_count > 0) return {m.Fail(Unsupported("it cannot write to an out tensor"))};
  if (arguments.size() == offset_index) arguments.push_back(Item::None());
  if (arguments.size() <= offset_index) return {m.Fail(BadModel("it has only {} arguments", arguments.size()))};

  const Item self = arguments[0];
  const View& view = tensors.ViewOf(self);
  const View& whole = view.whole();
  const std::optional<Axes> order = MemoryOrder(tensors, whole);
  Item& offset = arguments[offset_index];
  // A tensor that may be a view of another may also begin anywhere in PyTorch's storage.
  bool is_known = !tensors.IsUncertain(*view.storage);
  if (offset.Is(Kind::kNone)) {
    const std::optional<int64_t> start = tensors.FindOffset(view);
    is_known = start.has_value();
    offset = Item::Int(start.value_or(0));
  }
  if (!order || !is_known) {
    m.Fail(
        Unsupported("the way in which PyTorch would store this tensor is not known: pass it a clone with "
                    "memory_format=torch.contiguous_format"));
  }
  if (!m.ok()) return {};

  Value* elements = tensors.Read(whole);
  arguments[0] = tensors.NewView(whole, elements, Permute(m.b, elements, *order), whole.quantization);
  Items results = lower(m, signature, arguments, options);
  if (!m.ok()) return {};
  if (signature.in_place) {
    if (self.box->path != nullptr) m.Fail(Unsupported("it changes the shape of {}", Describe(self)));
    m.heap.Edit(*self.box).items = results[0].box->items;
    return {self};
  }
  if (signature.Find("src") < 0) return results;

  // as_strided_scatter has given a new storage, of which the result is the part that `self` is of the old one.
  Axes inverse(order->size());
  for (size_t i = 0; i < inverse.size(); ++i) inverse[(*order)[i]] = static_cast<int64_t>(i);
  Value* updated = Permute(m.b, tensors.Read(tensors.ViewOf(results[0])), inverse);
  return {tensors.New(tensors.Read(view, Contents{{Item::Computed(updated)}}), view.quantization)};
}

}  // namespace preheat::eager
