#include "cli/npy.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "cli/text.h"
#include "runtime/arithmetic.h"

namespace preheat::cli {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 65535;
constexpr size_t kMaxNpyRank = 64;

constexpr std::pair<std::string_view, preheat_dtype> kCodes[] = {
    {"b1", PREHEAT_BOOL}, {"u1", PREHEAT_U8},  {"u2", PREHEAT_U16}, {"u4", PREHEAT_U32},
    {"u8", PREHEAT_U64},  {"i1", PREHEAT_I8},  {"i2", PREHEAT_I16}, {"i4", PREHEAT_I32},
    {"i8", PREHEAT_I64},  {"f2", PREHEAT_F16}, {"f4", PREHEAT_F32}, {"f8", PREHEAT_F64},
    {"V2", PREHEAT_BF16}, {"V4", PREHEAT_C32}, {"c8", PREHEAT_C64}, {"c16", PREHEAT_C128}};

struct Header {
  std::string descr;
  bool fortran_order = false;
  std::vector<int64_t> sizes;
};

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }, with its keys in any order.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    std::optional<std::string> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> sizes;
    Items("{", "}", [&] {
      const std::string key = String();
      Expect(":");
      if (key == "descr") {
        if (Take("[")) throw std::runtime_error("it holds records with named fields, not a plain array");
        descr = String();
      } else if (key == "fortran_order") {
        fortran_order = Take("True");
        if (!*fortran_order) Expect("False");
      } else if (key == "shape") {
        sizes.emplace();
        Items("(", ")", [&] { sizes->push_back(Size()); });
      } else {
        throw std::runtime_error("its header has the unknown key " + Quoted(key));
      }
    });
    if (!descr || !fortran_order || !sizes) throw std::runtime_error("its header lacks descr, fortran_order or shape");
    if (sizes->size() > kMaxNpyRank) throw std::runtime_error(Printf("its shape has %zu axes", sizes->size()));
    return {*descr, *fortran_order, *sizes};
  }

 private:
  [[noreturn]] void Fail() const {
    throw std::runtime_error("its header is damaged at " + Quoted(rest_.substr(0, 24)));
  }

  bool Take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (rest_.substr(0, token.size()) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Take(token)) Fail();
  }

  template <typename ReadItem>
  void Items(std::string_view open, std::string_view close, ReadItem read_item) {
    Expect(open);
    while (!Take(close)) {
      read_item();
      if (!Take(",")) return Expect(close);
    }
  }

  std::string String() {
    const std::string_view quote = Take("'") ? "'" : (Expect("\""), "\"");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    Expect(quote);
    return std::string(text);
  }

  int64_t Size() {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) Fail();
    rest_.remove_prefix(end - rest_.data());
    Take("L");  // Python 2 wrote an L after long integers.
    return size;
  }

  std::string_view rest_;
};

// Reads `count` bytes. The buffer grows only as data arrives, so a header cannot make it allocate terabytes.
template <typename Container>
Container Read(std::istream& stream, uint64_t count, const char* what) {
  constexpr uint64_t kFirstStep = 1 << 24;
  Container bytes;
  while (bytes.size() < count) {
    const size_t had = bytes.size();
    bytes.resize(std::min(count, std::max(kFirstStep, uint64_t{had} * 2)));
    if (!stream.read(reinterpret_cast<char*>(bytes.data()) + had, bytes.size() - had)) {
      throw std::runtime_error("it is cut short: " + std::to_string(had + stream.gcount()) + " of the " +
                               std::to_string(count) + " bytes of its " + what + " are there");
    }
  }
  return bytes;
}

void ReadMagic(std::istream& stream) {
  std::string start(kMagic.size(), '\0');
  stream.read(start.data(), start.size());
  if (start == kMagic) return;
  if (stream.bad()) throw std::runtime_error(std::strerror(errno));
  if (stream.gcount() == 0) throw std::runtime_error("it is empty");
  if (start.rfind("PK", 0) == 0) {
    throw std::runtime_error("it is a zip archive, such as .npz or .pt; save each input with numpy.save");
  }
  throw std::runtime_error("it is not a .npy file; save each input with numpy.save");
}

Header ReadHeader(std::istream& stream) {
  ReadMagic(stream);
  const int version = Read<std::vector<uint8_t>>(stream, 2, "version")[0];
  if (version < 1 || version > 3) throw std::runtime_error(Printf("its .npy format is %d, not 1, 2 or 3", version));
  const auto field = Read<std::string>(stream, version == 1 ? 2 : 4, "header length");
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  if (length > kMaxHeaderBytes) throw std::runtime_error(Printf("its header claims to be %u bytes long", length));
  return HeaderParser(Read<std::string>(stream, length, "header")).Parse();
}

preheat_dtype DTypeOf(const std::string& descr) {
  const std::string_view code = std::string_view(descr).substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const auto& [known, dtype] : kCodes) {
    if (code == known) return dtype;
  }
  if (code.substr(0, 1) == "O") throw std::runtime_error("it holds pickled Python objects, not an array of numbers");
  throw std::runtime_error("no tensor has its dtype, " + Quoted(descr));
}

Value FromFortranOrder(const Value& stored) {
  std::vector<int64_t> strides;
  int64_t stride = 1;
  for (const int64_t size : stored.sizes) strides.push_back(std::exchange(stride, stride * size));
  preheat_value view = stored.View();
  view.strides = strides.data();
  return Value::CopyOf(view);
}

void WriteArray(const std::string& descr, const std::vector<int64_t>& sizes, const void* data, size_t bytes,
                std::ostream& stream) {
  std::string header = "{'descr': '" + descr + "', 'fortran_order': False, 'shape': (";
  for (size_t i = 0; i < sizes.size(); ++i) header += (i == 0 ? "" : ", ") + std::to_string(sizes[i]);
  header += sizes.size() == 1 ? ",), }" : "), }";
  constexpr int64_t kBeforeHeader = kMagic.size() + 4;
  header.resize(RoundUp(kBeforeHeader + header.size() + 1, 64) - kBeforeHeader, ' ');
  header.back() = '\n';
  stream << kMagic << '\1' << '\0' << static_cast<char>(header.size()) << static_cast<char>(header.size() >> 8)
         << header;
  stream.write(static_cast<const char*>(data), bytes);
}

// Converts UTF-8 to the UTF-32 that NumPy stores. An empty string becomes one zero, because NumPy has no strings of
// width 0.
std::u32string CodePoints(const std::string& utf8) {
  std::u32string points;
  for (const uint8_t byte : utf8) {
    if ((byte & 0xC0) == 0x80 && !points.empty()) {
      points.back() = std::min<char32_t>(points.back() << 6 | (byte & 0x3F), 0x10FFFF);
    } else {
      points += static_cast<char32_t>(byte & (byte < 0x80 ? 0x7F : byte < 0xE0 ? 0x1F : byte < 0xF0 ? 0x0F : 0x07));
    }
  }
  return points.empty() ? std::u32string(1, 0) : points;
}

}  // namespace

Value ReadNpy(std::istream& stream) {
  const Header header = ReadHeader(stream);
  const preheat_dtype dtype = DTypeOf(header.descr);
  auto bytes = static_cast<int64_t>(preheat_dtype_bytes(dtype));
  for (const int64_t size : header.sizes) bytes = SaturatingMultiply(bytes, size);
  if (!IsSize(bytes)) throw std::runtime_error("its shape is too large for any memory");

  Value tensor = {PREHEAT_TENSOR, dtype, header.sizes, Read<std::vector<std::byte>>(stream, bytes, "elements")};
  if (header.descr[0] == '>') {
    const size_t width = preheat_dtype_bytes(PartDType(dtype));
    for (auto part = tensor.bytes.begin(); part != tensor.bytes.end(); part += width) std::reverse(part, part + width);
  }
  if (dtype == PREHEAT_BOOL) {
    for (std::byte& element : tensor.bytes) element = static_cast<std::byte>(element != std::byte{0});
  }
  if (header.fortran_order && bytes > 0) return FromFortranOrder(tensor);
  return tensor;
}

Value ReadNpyFile(const std::string& path) {
  try {
    std::ifstream stream(path, std::ios::binary);
    if (!stream) throw std::runtime_error(std::strerror(errno));
    return ReadNpy(stream);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot read " + Quoted(path) + ": " + error.what());
  }
}

void WriteNpy(const Value& value, std::ostream& stream) {
  if (value.kind == PREHEAT_STRING) {
    const std::u32string points = CodePoints(value.Text());
    return WriteArray("<U" + std::to_string(points.size()), {}, points.data(), points.size() * 4, stream);
  }
  if (value.kind == PREHEAT_NONE) throw std::runtime_error("None has no .npy form");
  if (value.kind != PREHEAT_TENSOR) return WriteNpy(AsTensor(value), stream);
  for (const auto& [code, dtype] : kCodes) {
    if (dtype != value.dtype) continue;
    const char order = code[0] == 'V' || preheat_dtype_bytes(dtype) == 1 ? '|' : '<';
    WriteArray(order + std::string(code), value.sizes, value.bytes.data(), value.bytes.size(), stream);
  }
}

void WriteNpyFile(const Value& value, const std::string& path) {
  std::ofstream stream(path, std::ios::binary);
  if (stream) WriteNpy(value, stream);
  if (stream) stream.close();
  if (!stream) throw std::runtime_error("cannot write " + Quoted(path) + ": " + std::strerror(errno));
}

}  // namespace preheat::cli
