#include "prepare/import/eager/tensor_call.h"

#include <algorithm>

#include "kernels/portable/complex.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/eager/operators/signatures.h"
#include "prepare/import/eager/strided_call.h"

namespace preheat::eager {
namespace {

constexpr std::string_view kNativePrefix = "__torch__.torch.classes.";
constexpr int kMaxDepth = 8;

// Whether eager PyTorch may give this operator's results other strides than row-major, even for row-major arguments.
bool ChoosesItsStrides(std::string_view name) {
  constexpr std::string_view kParts[] = {"quantize", "attention", "transformer", "lstm",    "gru",    "rnn",
                                         "einsum",   "tensordot", "fft",         "stft",    "linalg", "nonzero",
                                         "argwhere", "where",     "index",       "strided", "inverse"};
  return std::any_of(std::begin(kParts), std::end(kParts),
                     [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

// Whether this operator's float results require gradients if an argument does.
bool PassesGradients(std::string_view name) {
  constexpr std::string_view kParts[] = {"::detach", "::data", "_like", "::new_"};
  return std::none_of(std::begin(kParts), std::end(kParts),
                      [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

class TensorCall {
 public:
  TensorCall(Machine& m, const Signature& signature, const Items& arguments, const CallOptions& options)
      : m_(m), signature_(signature), arguments_(arguments), options_(options) {}

  Items Run() {
    const bool is_in_place = signature_.in_place || signature_.out_count > 0;
    if (arguments_.size() < signature_.out_count + (signature_.in_place ? 1 : 0)) {
      m_.Fail(BadModel("it has only {} arguments", arguments_.size()));
      return {};
    }
    const size_t count = arguments_.size() - signature_.out_count;
    Data data;
    for (size_t i = 0; i < count; ++i) data.push_back(ToDatum(arguments_[i], 0));
    if (!m_.ok()) return {};
    if (count > 0 && data[0].kind == Datum::Kind::kTensor) self_ = data[0].value;

    CallContext context = options_.context;
    context.known = &m_.known;
    Expected<Data> lowered = Lower(m_.b, signature_, std::move(data), context);
    if (!lowered.ok()) {
      // A .ptl declares no shapes, so operands that do not fit are the fault of the call's inputs, not of the file.
      const Error& error = lowered.error();
      m_.Fail(error.code() == Code::kInvalidModel ? BadArgument("{}", error.message()) : error);
      return {};
    }
    Items results;
    for (size_t i = 0; i < lowered->size() && m_.ok(); ++i) {
      const Datum& result = (*lowered)[i];
      if (is_in_place && i < std::max<size_t>(signature_.out_count, 1)) {
        results.push_back(Store(result, arguments_[signature_.in_place ? 0 : count + i]));
      } else {
        results.push_back(FromDatum(result));
      }
    }
    for (const ConditionalWrite& write : kConditionalWrites) {
      if (write.op == signature_.name && m_.ok()) Apply(write, (*lowered)[0], results[0]);
    }
    if (any_requires_grad_ && m_.is_grad_enabled && PassesGradients(signature_.name)) RequireGradients(results);
    return results;
  }

 private:
  // The module's own tensors keep the flags that the file gives them.
  void RequireGradients(const Items& results) {
    for (const Item& result : results) {
      if (result.is_sequence()) RequireGradients(result.box->items);
      if (!m_.ok() || !result.Is(Kind::kTensor) || result.box->path != nullptr) continue;
      result.box->requires_grad = IsFloat(PartType(m_.tensors.ViewOf(result).type().dtype));
    }
  }

  // Makes the write if its flag is true. `result` is the operator's, and `returned` is what the call gives.
  void Apply(const ConditionalWrite& write, const Datum& result, Item& returned) {
    const Item flag = Argument(write.flag);
    const Item target = Argument(write.target);
    if (flag.Is(Kind::kComputed)) m_.Reject(flag, "a flag that is known while preparing");
    if (!flag.is_known_number() || flag.AsReal() == 0 || !target.Is(Kind::kTensor)) return;
    if (write.update.empty()) {
      // The result has the target's scale and zero point, but is i8 even if the target is a stored u8 tensor.
      const View& view = m_.tensors.ViewOf(target);
      const Datum levels = view.type().dtype == DType::kU8
                               ? Invoke(m_.b, *SignatureInDecomposition("int_repr"), {result}, options_.context)
                               : result;
      if (m_.ok()) m_.tensors.Write(target, Checked(levels.value), view.quantization);
      returned = target;
      return;
    }
    // The mutation analysis makes a running statistic state only if some method can observe it.
    if (!m_.tensors.IsWritable(*m_.tensors.ViewOf(target).storage)) return;
    Data data;
    for (const Item& argument : arguments_) data.push_back(ToDatum(argument, 0));
    const Datum next = Invoke(m_.b, *SignatureInDecomposition(write.update), std::move(data), options_.context);
    if (m_.ok()) m_.tensors.Write(target, Checked(next.value), std::nullopt);
  }

  Datum ToDatum(const Item& item, int depth) {
    m_.heap.Spend(sizeof(Datum));
    if (depth > kMaxDepth) m_.Fail(BadModel("an argument is nested too deeply"));
    if (!m_.Step() || item.Is(Kind::kNone)) return {};
    if (item.is_number()) return Datum::Number(m_.Scalar(item));
    if (item.Is(Kind::kString)) {
      m_.heap.Spend(item.text->size());
      return Datum::String(*item.text);
    }
    if (item.Is(Kind::kTensor)) {
      const View& view = m_.tensors.ViewOf(item);
      any_requires_grad_ = any_requires_grad_ || item.box->requires_grad;
      all_row_major_ =
          all_row_major_ && view.strides && view.strides == StridesOf(InMemoryFormat(view.type(), kContiguous));
      return Datum::Tensor(m_.tensors.Read(view), view.quantization);
    }
    const std::string_view native = item.Is(Kind::kObject) ? NativeName(*item.box) : "";
    if (!item.is_sequence() && native.empty()) {
      m_.Reject(item, "tensors, numbers or lists of them");
      return {};
    }
    Data items;
    for (const Item& part : m_.Read(item)) items.push_back(ToDatum(part, depth + 1));
    return native.empty() ? Datum::List(std::move(items)) : Datum::Object(std::string(native), std::move(items));
  }

  Value* Checked(Value* value) {
    if (value == nullptr) return nullptr;
    Bounded(value);
    if (options_.static_only && !value->type.is_static()) m_.Fail(Unsupported("a shape is known only at run time"));
    if (!options_.constants_only) return value;
    Value* constant = m_.known.Constant(value);
    return constant != nullptr ? constant : m_.b.Fail(Unsupported("its result is no constant"));
  }

  Item FromDatum(const Datum& datum) {
    Items items;
    for (const Datum& part : datum.items) items.push_back(FromDatum(part));
    switch (datum.kind) {
      case Datum::Kind::kTensor:
        if (datum.value == nullptr)
          return m_.heap.NewText(Kind::kPoison, "a result of " + signature_.name + " is not supported");
        return FromTensor(datum);
      case Datum::Kind::kNumber:
        return m_.Number(datum.value);
      case Datum::Kind::kString:
        return m_.heap.NewString(datum.text);
      case Datum::Kind::kList:
        return m_.heap.New(Kind::kList, std::move(items));
      case Datum::Kind::kObject: {
        const Item object = m_.heap.New(Kind::kObject, std::move(items));
        object.box->class_name = m_.heap.StoreText(std::string(kNativePrefix) + datum.text);
        return object;
      }
      default:
        return Item::None();
    }
  }

  Item Argument(std::string_view name) const {
    const int index = signature_.Find(name);
    return index >= 0 && static_cast<size_t>(index) < arguments_.size() ? arguments_[index] : Item::None();
  }

  int64_t MemoryFormat(int64_t fallback) const {
    const Item format = Argument("memory_format");
    return format.Is(Kind::kInt) ? format.integer : fallback;
  }

  Item FromTensor(const Datum& datum) {
    Value* value = Checked(datum.value);
    std::optional<Quantization> quantization = datum.quantization;
    if (quantization)
      quantization = {quantization->type, Checked(quantization->scale), Checked(quantization->zero_point),
                      quantization->axis};
    const auto fresh = [&](int64_t format) {
      const bool is_known =
          format != kPreserve || (all_row_major_ && !quantization && !ChoosesItsStrides(signature_.name));
      return m_.tensors.New(value, quantization,
                            is_known ? StridesOf(InMemoryFormat(value->type, format)) : std::nullopt);
    };
    if (signature_.sharing == Sharing::kNever || !m_.ok()) return fresh(MemoryFormat(kPreserve));
    if (self_ == nullptr) return SharingWithList(fresh(kPreserve));

    const View& self = m_.tensors.ViewOf(arguments_[0]);
    const auto perhaps_shared = [&](const Item& tensor) {
      m_.tensors.MayAlias(tensor, self);
      return tensor;
    };
    const auto in_format = [&](int64_t format) {
      if (format == kPreserve) return arguments_[0];
      if (!self.strides) return perhaps_shared(fresh(format));
      return InMemoryFormat(self.type(), format).HasLayout(self.strides->data()) ? arguments_[0] : fresh(format);
    };
    Strides strides;
    switch (signature_.sharing) {
      case Sharing::kIfContiguous:
        return in_format(MemoryFormat(kContiguous));
      case Sharing::kIfUnchanged: {
        const Item copy = Argument("copy");
        const bool is_copy = datum.value != self_ || (copy.is_known_number() && copy.integer != 0);
        if (is_copy) return fresh(MemoryFormat(kPreserve));
        // `to` returns its input unchanged if the strides merely suggest the format, so the result may alias it.
        const Item same = in_format(MemoryFormat(kPreserve));
        return same.IsIdentical(arguments_[0]) ? same : perhaps_shared(m_.tensors.New(value, quantization));
      }
      case Sharing::kUntracked:
        return perhaps_shared(m_.tensors.New(value, quantization));
      case Sharing::kIfViewable:
        if (!m_.tensors.FindStrides(self, self_, datum.value, strides)) return fresh(kContiguous);
        if (!strides && datum.value != self_) return perhaps_shared(m_.tensors.New(value, quantization));
        [[fallthrough]];
      default:
        if (options_.constants_only) return perhaps_shared(m_.tensors.New(value, quantization));
        return m_.tensors.NewView(self, self_, value, quantization);
    }
  }

  // Marks a result as a possible alias of each tensor in a list argument, as for broadcast_tensors or meshgrid.
  Item SharingWithList(const Item& tensor) {
    if (arguments_.empty() || !arguments_[0].is_sequence()) return tensor;
    for (const Item& other : m_.Read(arguments_[0])) {
      if (other.Is(Kind::kTensor)) m_.tensors.MayAlias(tensor, m_.tensors.ViewOf(other));
    }
    return tensor;
  }

  Item Store(const Datum& result, const Item& target) {
    const View& view = m_.tensors.ViewOf(target);
    if (result.kind != Datum::Kind::kTensor || result.value == nullptr) m_.Fail(Unsupported("it writes no tensor"));
    if (!m_.ok()) return target;
    Value* value = Checked(result.value);
    Item replacement;
    if (signature_.reshapes_in_place) {
      replacement = m_.tensors.NewView(view, options_.constants_only ? nullptr : self_, value, result.quantization);
    } else if (signature_.in_place) {
      m_.tensors.Write(target, value, result.quantization);
    } else if (view.type().is_static() && view.type().ElementCount() == 0) {
      replacement = m_.tensors.New(Checked(Cast(m_.b, value, view.type().dtype)), result.quantization);
    } else {
      m_.tensors.Write(target, Checked(Cast(m_.b, value, view.type().dtype)), result.quantization);
    }
    if (replacement.Is(Kind::kTensor)) {
      if (target.box->path != nullptr) m_.Fail(Unsupported("it changes the shape of {}", Describe(target)));
      m_.heap.Edit(*target.box).items = replacement.box->items;
    }
    return target;
  }

  Machine& m_;
  const Signature& signature_;
  const Items& arguments_;
  const CallOptions& options_;
  Value* self_ = nullptr;
  bool all_row_major_ = true;
  bool any_requires_grad_ = false;
};

Items CallAsItIs(Machine& m, const Signature& signature, const Items& arguments, const CallOptions& options) {
  return TensorCall(m, signature, arguments, options).Run();
}

}  // namespace

std::string_view NativeName(const Box& object) {
  const std::string_view name = *object.class_name;
  return name.substr(0, kNativePrefix.size()) == kNativePrefix ? name.substr(kNativePrefix.size()) : "";
}

Items CallTensorOperator(Machine& m, const Signature& signature, const Items& arguments, const CallOptions& options) {
  return AddressesStorage(signature) ? CallOnStorage(m, signature, arguments, options, CallAsItIs)
                                     : CallAsItIs(m, signature, arguments, options);
}

}  // namespace preheat::eager
