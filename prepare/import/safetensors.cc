// The file is the header's length in 8 bytes, the header, and the data. The header is JSON:
// {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"key": "text"}}

#include "prepare/import/safetensors.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace preheat {
namespace {

using Json = nlohmann::json;
using Tensors = std::vector<std::pair<std::string, Replacement>>;

DType DTypeNamed(std::string_view name) {
  constexpr std::pair<std::string_view, DType> kDTypes[] = {
      {"BOOL", DType::kBool}, {"U8", DType::kU8},   {"I8", DType::kI8},   {"U16", DType::kU16}, {"I16", DType::kI16},
      {"U32", DType::kU32},   {"I32", DType::kI32}, {"U64", DType::kU64}, {"I64", DType::kI64}, {"F16", DType::kF16},
      {"BF16", DType::kBF16}, {"F32", DType::kF32}, {"F64", DType::kF64}, {"C64", DType::kC64}};
  for (const auto& [known, dtype] : kDTypes) {
    if (name == known) return dtype;
  }
  return DType::kNone;
}

// Parses the header as a stream of SAX events, so that a hostile header cannot make it build a large tree.
class HeaderReader final : public Json::json_sax_t {
 public:
  explicit HeaderReader(Bytes data) : data_(data) {}

  Expected<Tensors> Read(std::string_view header) {
    if (Json::sax_parse(header, static_cast<Json::json_sax_t*>(this))) return std::move(tensors_);
    return error_.ok() ? BadModel("its header does not describe tensors as a .safetensors file does") : error_;
  }

  bool start_object(size_t /*count*/) override { return ++depth_ <= kInTensor; }
  bool end_object() override { return depth_-- != kInTensor || IsMetadata() || AddTensor(); }
  bool start_array(size_t /*count*/) override { return ++depth_ == kInList; }
  bool end_array() override { return --depth_ == kInTensor; }

  bool key(std::string& text) override {
    if (depth_ != kInTensor) tensor_ = {};
    (depth_ == kInTensor ? field_ : tensor_.name) = text;
    return true;
  }
  bool string(std::string& text) override {
    if (field_ == "dtype") tensor_.dtype = text;
    return depth_ == kInTensor;
  }
  bool number_unsigned(uint64_t number) override {
    if (depth_ != kInList || number > static_cast<uint64_t>(kMaxBytes)) return false;
    if (field_ == "shape") tensor_.sizes.push_back(static_cast<int64_t>(number));
    if (field_ == "data_offsets") tensor_.offsets.push_back(static_cast<int64_t>(number));
    return tensor_.sizes.size() <= kMaxRank && tensor_.offsets.size() <= 2;
  }
  bool null() override { return depth_ > 0 && IsMetadata(); }

  bool boolean(bool /*value*/) override { return false; }
  bool number_integer(int64_t /*value*/) override { return false; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return false; }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kInTensor = 2;
  static constexpr int kInList = 3;

  struct Described {
    std::string name;
    std::string dtype;
    std::vector<int64_t> sizes;
    std::vector<int64_t> offsets;
  };

  bool IsMetadata() const { return tensor_.name == "__metadata__"; }

  Error CheckTensor(const TensorType& type) const {
    const std::vector<int64_t>& offsets = tensor_.offsets;
    if (type.dtype == DType::kNone) return Unsupported("no slot has the dtype {}", Quote(tensor_.dtype));
    if (!type.IsValid() || offsets.size() != 2 || offsets[1] - offsets[0] != type.ByteSize()) {
      return BadModel("its offsets {} do not fit {}", ToString(offsets), type);
    }
    if (static_cast<uint64_t>(offsets[1]) <= data_.size()) return {};
    return BadModel("the file is cut short: it has {} of {} bytes of data", data_.size(), offsets[1]);
  }

  bool AddTensor() {
    const TensorType type = TensorType::Of(DTypeNamed(tensor_.dtype), tensor_.sizes);
    error_ = CheckTensor(type).In(Quote(tensor_.name));
    if (error_.ok())
      tensors_.emplace_back(tensor_.name, Replacement{type, data_.subspan(tensor_.offsets[0], type.ByteSize())});
    return error_.ok();
  }

  Bytes data_;
  int depth_ = 0;
  std::string field_;
  Described tensor_;
  Tensors tensors_;
  Error error_;
};

}  // namespace

Expected<Tensors> ReadSafetensors(Bytes file) {
  uint64_t header_bytes = 0;
  if (file.size() <= sizeof(header_bytes) || file[sizeof(header_bytes)] != std::byte{'{'}) {
    return BadModel("it is not a .safetensors file");
  }
  std::memcpy(&header_bytes, file.data(), sizeof(header_bytes));
  const Bytes rest = file.subspan(sizeof(header_bytes), file.size() - sizeof(header_bytes));
  if (header_bytes > rest.size()) return BadModel("it is cut short within its header of {} bytes", header_bytes);
  const auto length = static_cast<size_t>(header_bytes);
  return HeaderReader(rest.subspan(length, rest.size() - length))
      .Read({reinterpret_cast<const char*>(rest.data()), length});
}

}  // namespace preheat
