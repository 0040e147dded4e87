#pragma once

#include <string>
#include <vector>

namespace preheat {

// Returns the path of the model of a committed case, such as "basic/mlp".
std::string CasePath(const std::string& name);

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& contents);

// An empty folder that is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::vector<std::string> Files() const;  // Returns the paths of all files, at any depth.

 private:
  std::string path_;
};

}  // namespace preheat
