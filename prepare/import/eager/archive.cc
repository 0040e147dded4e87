#include "prepare/import/eager/archive.h"

#include <unzip.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace preheat::eager {
namespace {

constexpr uint64_t kSpareInflatedBytes = 16 << 20;
constexpr uint64_t kInflationFactor = 8;
// Source code and debug records are inflated only to check their CRCs, and compress far better than weights do.
constexpr uint64_t kSpareCheckedBytes = 256 << 20;
constexpr uint64_t kCheckingFactor = 64;
constexpr size_t kMaxNameBytes = 1024;

struct Cursor {
  Bytes file;
  uint64_t position = 0;
};

// Lets minizip read from memory.
zlib_filefunc64_def FunctionsFor(Cursor& cursor) {
  zlib_filefunc64_def functions{};
  functions.opaque = &cursor;
  functions.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
  functions.zread_file = [](void* opaque, void*, void* buffer, uLong wanted) -> uLong {
    Cursor& at = *static_cast<Cursor*>(opaque);
    const auto count = static_cast<size_t>(std::min<uint64_t>(wanted, at.file.size() - at.position));
    std::copy_n(at.file.data() + at.position, count, static_cast<std::byte*>(buffer));
    at.position += count;
    return count;
  };
  functions.ztell64_file = [](void* opaque, void*) -> ZPOS64_T { return static_cast<Cursor*>(opaque)->position; };
  functions.zseek64_file = [](void* opaque, void*, ZPOS64_T offset, int origin) -> long {
    Cursor& at = *static_cast<Cursor*>(opaque);
    const uint64_t base = origin == ZLIB_FILEFUNC_SEEK_SET   ? 0
                          : origin == ZLIB_FILEFUNC_SEEK_CUR ? at.position
                                                             : at.file.size();
    if (base + offset > at.file.size()) return -1;
    at.position = base + offset;
    return 0;
  };
  functions.zclose_file = [](void*, void*) { return 0; };
  functions.zerror_file = [](void*, void*) { return 0; };
  return functions;
}

bool IsIn(std::string_view name, std::initializer_list<std::string_view> folders) {
  return std::any_of(folders.begin(), folders.end(), [&](std::string_view folder) {
    return name.size() > folder.size() && name.substr(0, folder.size()) == folder && name.back() != '/';
  });
}

bool IsNeeded(std::string_view name, ArchiveKind kind) {
  if (name == "byteorder" || IsIn(name, {"extra/"})) return true;
  if (kind == ArchiveKind::kExport) {
    return name == "archive_version" || IsIn(name, {"models/", "data/weights/", "data/constants/"});
  }
  return IsIn(name, {"data/", "constants/", "bytecode/"}) || name == "bytecode.pkl" || name == "data.pkl" ||
         name == "version" || name == ".data/version";
}

// Whether an archive with this entry is of this kind.
bool IsTelling(std::string_view name, ArchiveKind kind) {
  if (kind == ArchiveKind::kExport) return IsIn(name, {"models/"}) && name.find(".json") != std::string_view::npos;
  return name == (kind == ArchiveKind::kMobile ? "bytecode.pkl" : "data.pkl");
}

// Guesses whether a zip that has lost its directory was of this kind. PyTorch writes extra files, weights and source
// code before the program.
bool MayHaveBeen(std::string_view file, ArchiveKind kind) {
  const auto has = [&](std::string_view name) { return file.find(name) != std::string_view::npos; };
  if (kind == ArchiveKind::kExport) return has("/data/weights/");
  return has("/bytecode.pkl") || has("/code/") || has("/data/0") || has("/extra/");
}

class Reader {
 public:
  Reader(Bytes file, Graph& owner, bool check_crcs, ArchiveKind kind)
      : cursor_{file},
        owner_(owner),
        check_crcs_(check_crcs),
        kind_(kind),
        inflatable_bytes_(kind == ArchiveKind::kSaved ? 0 : kSpareInflatedBytes + kInflationFactor * file.size()),
        checkable_bytes_(kSpareCheckedBytes + kCheckingFactor * file.size()) {}

  using Result = Expected<std::optional<Archive>>;

  Result Read() {
    zlib_filefunc64_def functions = FunctionsFor(cursor_);
    zip_.reset(unzOpen2_64("", &functions));
    if (zip_ == nullptr)
      return MayHaveBeen(AsText(cursor_.file), kind_) ? Result(CutShort()) : Result(std::optional<Archive>());
    std::vector<std::pair<std::string, unz64_file_pos>> wanted;
    bool is_of_kind = false;
    for (int status = unzGoToFirstFile(zip_.get()); status != UNZ_END_OF_LIST_OF_FILE;
         status = unzGoToNextFile(zip_.get())) {
      char path[kMaxNameBytes + 1] = {};
      unz64_file_pos position{};
      if (status != UNZ_OK || unzGetFilePos64(zip_.get(), &position) != UNZ_OK ||
          unzGetCurrentFileInfo64(zip_.get(), nullptr, path, kMaxNameBytes, nullptr, 0, nullptr, 0) != UNZ_OK) {
        return IsCutShort() ? CutShort() : BadModel("the directory of this zip archive is damaged");
      }
      const std::string_view name = std::string_view(path).substr(std::string_view(path).find('/') + 1);
      is_of_kind = is_of_kind || IsTelling(name, kind_);
      if (check_crcs_ || IsNeeded(name, kind_)) wanted.emplace_back(name, position);
    }
    if (!is_of_kind) return IsCutShort() ? Result(CutShort()) : Result(std::optional<Archive>());

    Archive archive;
    for (const auto& [name, position] : wanted) {
      const Expected<Bytes> contents = ReadEntry(position, IsNeeded(name, kind_));
      if (!contents.ok()) return contents.error().In("the entry " + Quote(name));
      if (IsNeeded(name, kind_) && !archive.emplace(name, *contents).second)
        return BadModel("two entries are named {}", Quote(name));
    }
    return std::optional(std::move(archive));
  }

 private:
  struct Close {
    void operator()(void* zip) const { unzClose(zip); }
  };

  // A .pt2 holds further zips, of which minizip takes the last one's directory if the file's own is lost.
  bool IsCutShort() const {
    constexpr size_t kEndRecordBytes = 22;
    const std::string_view file = AsText(cursor_.file);
    return file.rfind("PK\x05\x06") + kEndRecordBytes != file.size() && MayHaveBeen(file, kind_);
  }

  static Error CutShort() {
    return BadModel("this zip archive has no directory, so it is cut short: the download or copy probably failed");
  }

  static Error WrongCrc() {
    return BadModel("its CRC does not match, so the file is damaged: copy or download it again");
  }

  // Returns an entry's contents. Without `keep`, a deflated entry is only checked, and the result is empty.
  Expected<Bytes> ReadEntry(const unz64_file_pos& position, bool keep) {
    constexpr uLong kEncrypted = 1;
    unz_file_info64 info{};
    if (unzGoToFilePos64(zip_.get(), &position) != UNZ_OK ||
        unzGetCurrentFileInfo64(zip_.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK) {
      return BadModel("its record is damaged");
    }
    if ((info.flag & kEncrypted) != 0) return Unsupported("it is encrypted");
    if (info.compression_method != 0 && info.compression_method != Z_DEFLATED) {
      return Unsupported("it is compressed by method {}, which is not deflate", info.compression_method);
    }
    const uint64_t cost = std::max<uint64_t>(info.uncompressed_size, info.compressed_size);
    if (cost > checkable_bytes_) return Unsupported("the entries add up to over {} times the file", kCheckingFactor);
    checkable_bytes_ -= cost;
    if (unzOpenCurrentFile(zip_.get()) != UNZ_OK) return BadModel("its header is damaged");
    if (info.compression_method == Z_DEFLATED) return keep ? Inflate(info, cost) : Discard();

    const uint64_t start = unzGetCurrentFileZStreamPos64(zip_.get());
    const Bytes file = cursor_.file;
    if (start > file.size() || info.uncompressed_size > file.size() - start)
      return BadModel("it lies outside the file");
    const Bytes contents = file.subspan(static_cast<size_t>(start), static_cast<size_t>(info.uncompressed_size));
    if (check_crcs_ && crc32_z(0, reinterpret_cast<const Bytef*>(contents.data()), contents.size()) != info.crc) {
      return WrongCrc();
    }
    return contents;
  }

  // Inflates the current entry piece by piece, only so that minizip checks its CRC.
  Expected<Bytes> Discard() {
    constexpr unsigned kPieceBytes = 1 << 14;
    std::vector<std::byte> piece(kPieceBytes);
    for (int count = 1; count != 0;) {
      count = unzReadCurrentFile(zip_.get(), piece.data(), kPieceBytes);
      if (count < 0) return BadModel("its compressed data is damaged");
    }
    // minizip skips the CRC of a stream that ends early.
    if (unzeof(zip_.get()) != 1 || unzCloseCurrentFile(zip_.get()) != UNZ_OK) return WrongCrc();
    return Bytes();
  }

  // Inflates the current entry and keeps it. `cost` covers its compressed bytes too, since entries may share those.
  Expected<Bytes> Inflate(const unz_file_info64& info, uint64_t cost) {
    constexpr size_t kPieceBytes = 1 << 20;
    if (cost > std::min<uint64_t>(inflatable_bytes_, SIZE_MAX / 2)) {
      return Unsupported("the archive inflates to more than {} times its size: zip it without compression",
                         kInflationFactor);
    }
    inflatable_bytes_ -= cost;
    std::vector<std::byte> contents(static_cast<size_t>(info.uncompressed_size));
    for (size_t done = 0; done < contents.size();) {
      const auto piece = static_cast<unsigned>(std::min(kPieceBytes, contents.size() - done));
      const int count = unzReadCurrentFile(zip_.get(), &contents[done], piece);
      if (count <= 0) return BadModel("its compressed data is damaged");
      done += static_cast<size_t>(count);
    }
    if (unzCloseCurrentFile(zip_.get()) != UNZ_OK) return WrongCrc();
    const int64_t size[] = {static_cast<int64_t>(contents.size())};
    return owner_.AddLiteral(TensorType::Of(DType::kU8, size), contents.data())->slot->bytes;
  }

  Cursor cursor_;
  Graph& owner_;
  bool check_crcs_;
  ArchiveKind kind_;
  uint64_t inflatable_bytes_;
  uint64_t checkable_bytes_;
  std::unique_ptr<void, Close> zip_;
};

}  // namespace

bool IsZip(Bytes file) { return AsText(file).substr(0, 4) == "PK\x03\x04"; }

Expected<std::optional<Archive>> ReadArchive(Bytes file, Graph& owner, bool check_crcs, ArchiveKind kind) {
  return Reader(file, owner, check_crcs, kind).Read();
}

}  // namespace preheat::eager
