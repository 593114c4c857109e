// A folder for a command that may change to a user whom we cannot know beforehand.
//
// Any user may make files in it. But its name is random, and it lies in a folder that only we can list, so
// nobody finds it except by the command's environment, which the kernel shows only to the command's own user.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace readshim {

class SecretFolder {
 public:
  // In the first of these that all users can reach and we can write to. Check that there was one.
  explicit SecretFolder(const std::vector<std::filesystem::path>& parents);
  ~SecretFolder();
  SecretFolder(const SecretFolder&) = delete;
  SecretFolder& operator=(const SecretFolder&) = delete;

  explicit operator bool() const { return !path_.empty(); }
  const std::filesystem::path& path() const { return path_; }
  // Otherwise it is removed, with all that is in it.
  void keep() { path_.clear(); }

  static bool has_such_a_name(const std::filesystem::path& path);
  // Removes one that was kept, if that is what the path leads to.
  static void remove(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
};

}  // namespace readshim
