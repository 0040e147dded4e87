#include "tasks/generation/language_model.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "tasks/common/failure.h"
#include "tasks/common/halves.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

// A row of whole numbers, as a tensor of an input's dtype and rank.
class Row {
 public:
  template <typename NumberAt>
  Row(const preheat_value& type, size_t count, const NumberAt& number_at)
      : sizes_{1, static_cast<int64_t>(count)}, elements_(count) {
    const size_t bytes = preheat_dtype_bytes(type.dtype);
    auto* next = reinterpret_cast<char*>(elements_.data());
    if (type.dtype > PREHEAT_I64 && type.dtype != PREHEAT_F32) RefuseUnsupported("a mask must hold integers or f32");
    for (size_t i = 0; i < count; ++i, next += bytes) {
      const auto integer = static_cast<int64_t>(number_at(i));
      const auto real = static_cast<float>(integer);
      // Every supported CPU is little-endian, so a narrower integer is the start of a wide one.
      std::memcpy(next, type.dtype == PREHEAT_F32 ? static_cast<const void*>(&real) : &integer, bytes);
    }
    value_ = preheat_tensor(type.dtype, type.rank, sizes_ + 2 - type.rank, elements_.data());
  }
  Row(const Row&) = delete;
  Row& operator=(const Row&) = delete;

  const preheat_value& value() const { return value_; }

 private:
  int64_t sizes_[2];
  std::vector<int64_t> elements_;
  preheat_value value_;
};

template <typename Element, typename Widen>
void CopyLastRow(const preheat_value& tensor, std::vector<float>& row, const Widen& widen) {
  const int last = tensor.rank - 1;
  const auto* elements = static_cast<const Element*>(tensor.data);
  for (int axis = 0; axis < last; ++axis) elements += (tensor.sizes[axis] - 1) * tensor.strides[axis];
  const int64_t stride = tensor.strides[last];
  row.resize(static_cast<size_t>(tensor.sizes[last]));
  if (std::is_same_v<Element, float> && stride == 1) return void(std::copy_n(elements, row.size(), row.begin()));
  for (size_t i = 0; i < row.size(); ++i) row[i] = widen(elements[i * stride]);
}

std::string SnapshotOf(preheat_execution* execution) {
  size_t bytes = 0;
  CheckCore(preheat_compact_snapshot(execution, nullptr, 0, &bytes));
  std::string snapshot(bytes, '\0');
  CheckCore(preheat_compact_snapshot(execution, snapshot.data(), snapshot.size(), &bytes));
  return snapshot;
}

Ids ToIds(const std::vector<int64_t>& numbers) { return {numbers.begin(), numbers.end()}; }

}  // namespace

size_t TensorBytes(const preheat_value& tensor) {
  size_t bytes = preheat_dtype_bytes(tensor.dtype);
  for (int axis = 0; axis < tensor.rank; ++axis) bytes *= static_cast<size_t>(tensor.sizes[axis]);
  return bytes;
}

LanguageModel::Execution LanguageModel::NewExecution(preheat_model* model) {
  preheat_execution* execution = nullptr;
  if (model != nullptr) CheckCore(preheat_execution_create(model, &execution));
  return {execution, preheat_execution_destroy};
}

LanguageModel::LanguageModel(preheat_model* model, preheat_model* encoder)
    : decoding_(NewExecution(model)), own_encoding_(NewExecution(encoder)) {
  if (const preheat_method* method = FindEncoder(encoder != nullptr ? encoder : model, encoder != nullptr))
    encoder_ = ConventionOfEncoder(*method);
  const preheat_method& method = FindDecoder(model);
  const preheat_plan_info* info = nullptr;
  if (method.needs_shapes == 0) CheckCore(preheat_prepare(model, method.name, &info));
  has_state_ = info != nullptr && info->state_bytes > 0;
  decoder_ = ConventionOfDecoder(method, has_encoder(), has_state_);
  if (decoder_.Takes(Role::kEncoded)) {
    const preheat_method& encode = *encoder_->method;
    if (encoder_->output == encode.output_count || encode.outputs[encoder_->output].rank != 3)
      RefuseUnsupported("method ", Excerpt(encode.name), " gives no tensor [1, positions, features] for the decoder");
    if (encode.outputs[encoder_->output].sizes[1] == 1 && decoder_.TypeOf(Role::kEncoded).sizes[1] > 1)
      RefuseUnsupported("the encoder has state, so the model must be opened without last_position_only");
  }
  if (encoder != nullptr && !decoder_.Takes(Role::kEncoded))
    RefuseUnsupported("method ", Excerpt(method.name), " does not take the output of an encoder");
  if (has_encoder()) CheckCore(preheat_make_ready(encoding(), encoder_->method->name));
  ReadMetadata(model);
}

// export_llm gives get_max_seq_len for one call and get_max_context_len for the cache. Other exporters have only the
// former, for the cache.
void LanguageModel::ReadMetadata(const preheat_model* model) {
  const auto read = [&](std::initializer_list<const char*> names) {
    return ReadConstants(model, decoding_.get(), names);
  };
  const std::vector<int64_t> context = read({"get_max_context_len", "get_max_seq_len"});
  if (!context.empty()) context_tokens_ = static_cast<size_t>(std::clamp<int64_t>(context[0], 0, INT32_MAX));
  if (!has_state_) context_tokens_ = max_tokens() < INT32_MAX ? max_tokens() : 0;
  stop_tokens_ = ToIds(read({"get_eos_ids", "get_eos_id"}));
  decoder_start_ = ToIds(read({"decoder_start_token_id"}));
}

size_t LanguageModel::vocabulary_size() const {
  const preheat_value& logits = decoder_.method->outputs[decoder_.output];
  return static_cast<size_t>(logits.sizes[logits.rank - 1]);
}

void LanguageModel::CheckEncoderInput(const Ids& ids) const {
  if (!encoder_->Takes(Role::kTokens)) RefuseArgument("the model's encoder takes features, not text");
  if (ids.size() > encoder_->max_tokens)
    RefuseArgument("the prompt has ", ids.size(), " tokens, but the encoder takes at most ", encoder_->max_tokens);
}

void LanguageModel::CheckEncoderInput(const preheat_value& features) const {
  if (!has_encoder() || !encoder_->Takes(Role::kFeatures)) RefuseArgument("the model takes text, not features");
  const preheat_value& type = encoder_->TypeOf(Role::kFeatures);
  if (features.kind != PREHEAT_TENSOR || features.dtype != type.dtype || features.rank != type.rank ||
      features.sizes == nullptr || features.data == nullptr) {
    RefuseArgument("the features must be a tensor of ", preheat_dtype_name(type.dtype), " with ", type.rank, " axes");
  }
  const preheat_axis* axes = encoder_->method->input_axes[&type - encoder_->method->inputs];
  for (int64_t axis = features.rank - 1, stride = 1; axis >= 0; stride *= features.sizes[axis--]) {
    const int64_t size = features.sizes[axis];
    if (size < 1 || size > (axes != nullptr ? std::min<int64_t>(axes[axis].max, INT32_MAX) : type.sizes[axis]))
      RefuseArgument("axis ", axis, " of the features has the size ", size, ", but the model has ", type.sizes[axis]);
    if (features.strides != nullptr && size > 1 && features.strides[axis] != stride)
      RefuseArgument("the features must be row-major");
  }
  if (features.bytes != 0 && features.bytes < TensorBytes(features))
    RefuseArgument("the features' buffer is too short");
}

void LanguageModel::Call(preheat_execution* execution, const Convention& convention, Table<int32_t> ids,
                         size_t position, const preheat_value* tensor) const {
  std::deque<Row> rows;
  std::vector<preheat_value> inputs(convention.method->inputs, convention.method->inputs + convention.roles.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Role role = convention.roles[i];
    if (role == Role::kEncoded || role == Role::kFeatures) {
      inputs[i] = *tensor;
    } else if (role != Role::kFixed && inputs[i].kind == PREHEAT_INTEGER) {
      inputs[i].integer = static_cast<int64_t>(position);
      inputs[i].dynamic = 0;
    } else if (role != Role::kFixed) {
      const bool is_mask = role == Role::kMask || role == Role::kEncoderMask;
      const size_t count = role == Role::kFirstPosition ? 1 : role == Role::kEncoderMask ? encoded_length_ : ids.size();
      const auto number_at = [&](size_t k) { return role == Role::kTokens ? ids[k] : is_mask ? 1 : position + k; };
      inputs[i] = rows.emplace_back(inputs[i], count, number_at).value();
    }
  }
  CheckCore(preheat_run(execution, convention.method->name, inputs.data(), inputs.size()));
}

void LanguageModel::Encode(const Ids& ids, const preheat_value* features) {
  Reset();
  if (own_encoding_ != nullptr) CheckCore(preheat_reset_state(own_encoding_.get()));
  const std::string fresh = is_decoder_reached_ ? "" : SnapshotOf(encoding());
  Call(encoding(), *encoder_, {ids.data(), ids.size()}, 0, features);
  encoded_length_ = ids.size();
  if (decoder_.Takes(Role::kEncoded)) KeepEncoded();
  if (!is_decoder_reached_) CheckDecoderIsReached(fresh);
}

// No file says which state its methods were meant to share, so this tries whether the logits change with it.
void LanguageModel::CheckDecoderIsReached(std::string_view fresh) {
  const std::string written = SnapshotOf(encoding());
  is_decoder_reached_ = written == fresh && decoder_.Takes(Role::kEncoded);
  if (!is_decoder_reached_ && own_encoding_ == nullptr) {
    const int32_t token = 0;
    std::vector<float> with, without;
    Decode({&token, 1}, 0, with);
    Reset();
    Decode({&token, 1}, 0, without);
    Restore(written);
    is_decoder_reached_ =
        std::memcmp(with.data(), without.data(), std::min(with.size(), without.size()) * sizeof(float)) != 0;
  }
  if (is_decoder_reached_) return;
  RefuseUnsupported("method ", Excerpt(decoder_.method->name), " does not see the state that method ",
                    Excerpt(encoder_->method->name),
                    " leaves. Only the methods of one .pte that was exported with share_mutable_buffers share state. "
                    "Otherwise the encoder must write no buffer, and the decoder must take its output");
}

void LanguageModel::KeepEncoded() {
  preheat_value output = {};
  CheckCore(preheat_output(encoding(), encoder_->output, &output));
  encoded_length_ = static_cast<size_t>(output.sizes[1]);
  encoded_sizes_.assign(output.sizes, output.sizes + output.rank);
  // The padding lets each of the decoder's calls read it in place.
  encoded_elements_.resize((TensorBytes(output) + PREHEAT_PADDING) / sizeof(uint64_t) + 1);
  encoded_ = preheat_tensor(output.dtype, output.rank, encoded_sizes_.data(), encoded_elements_.data());
  encoded_.bytes = encoded_elements_.size() * sizeof(uint64_t);
  CheckCore(preheat_copy_output(encoding(), encoder_->output, encoded_.data, encoded_.bytes));
}

void LanguageModel::Decode(Table<int32_t> ids, size_t position, std::vector<float>& logits) {
  Call(decoding_.get(), decoder_, ids, position, &encoded_);
  preheat_value output = {};
  CheckCore(preheat_output(decoding_.get(), decoder_.output, &output));
  if (TensorBytes(output) == 0) RefuseFile("the model gave no logits");
  if (output.dtype == PREHEAT_F32) return CopyLastRow<float>(output, logits, [](float logit) { return logit; });
  if (output.dtype == PREHEAT_F16)
    return CopyLastRow<uint16_t>(output, logits, [](uint16_t b) { return FromFloat16(b); });
  CopyLastRow<uint16_t>(output, logits, [](uint16_t bits) { return FromBFloat16(bits); });
}

void LanguageModel::Reset() { CheckCore(preheat_reset_state(decoding_.get())); }

std::string LanguageModel::Snapshot() const { return SnapshotOf(decoding_.get()); }

void LanguageModel::Restore(std::string_view snapshot) {
  CheckCore(preheat_restore_state(decoding_.get(), snapshot.data(), snapshot.size()));
}

}  // namespace preheat::tasks
