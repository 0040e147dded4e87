#include "tasks/common/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

#if defined(MAP_POPULATE)
constexpr int kMapFlags = MAP_PRIVATE | MAP_POPULATE;  // Every byte is about to be read, for its checksum.
#else
constexpr int kMapFlags = MAP_PRIVATE;
#endif

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  int number;
};

[[noreturn]] void FailToAccess(const char* verb, const std::string& path, const std::string& reason) {
  throw Failure(PREHEAT_IO_ERROR, Concatenate("cannot ", verb, " ", Excerpt(path), ": ", reason));
}

std::string SystemReason() { return std::generic_category().message(errno); }

bool WriteAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace

// Opening does not block, so that a named pipe is refused rather than waited for.
FileMapping::FileMapping(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file.number < 0 || fstat(file.number, &status) != 0) FailToAccess("read", path, SystemReason());
  if (!S_ISREG(status.st_mode)) FailToAccess("read", path, "it is not a regular file");
  size_ = static_cast<size_t>(status.st_size);
  if (size_ > 0) address_ = mmap(nullptr, size_, PROT_READ, kMapFlags, file.number, 0);
  if (address_ == MAP_FAILED) FailToAccess("read", path, SystemReason());
}

FileMapping::~FileMapping() {
  if (address_ != nullptr) munmap(address_, size_);
}

std::string ReadStart(const std::string& path, size_t count) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string start(count, '\0');
  const ssize_t length = file.number >= 0 ? read(file.number, start.data(), count) : -1;
  if (length < 0) FailToAccess("read", path, SystemReason());
  start.resize(static_cast<size_t>(length));
  return start;
}

void CheckReplaceable(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    FailToAccess("write", path, "it is not a regular file");
  if (path.empty()) FailToAccess("write", path, "it has no name");
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  if (access(folder.c_str(), W_OK) != 0) FailToAccess("write", path, SystemReason());
}

void ReplaceFile(const std::string& path, std::initializer_list<std::string_view> parts, bool is_durable) {
  CheckReplaceable(path);
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(mkstemp(temporary.data()));
  if (file.number < 0) FailToAccess("write", path, SystemReason());
  bool is_written = true;
  for (const std::string_view part : parts) is_written = is_written && WriteAll(file.number, part);
  if (is_written && (!is_durable || fsync(file.number) == 0) && std::rename(temporary.c_str(), path.c_str()) == 0)
    return;
  const std::string reason = SystemReason();
  unlink(temporary.c_str());
  FailToAccess("write", path, reason);
}

}  // namespace preheat::tasks
