#include "analyzer/run/process/secret_folder.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "analyzer/run/process/user.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "readshim-shared-";
constexpr mode_t kUnlisted = 0711;
constexpr mode_t kWriteOnly = S_ISVTX | 0733;

bool is_ours(const fs::path& folder, mode_t mode) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && status.st_mode == (S_IFDIR | mode) &&
         status.st_uid == geteuid();
}

}  // namespace

SecretFolder::SecretFolder(const std::vector<fs::path>& parents) {
  std::random_device random;
  for (const fs::path& parent : parents) {
    std::string outer = parent / fmt::format("{}XXXXXX", kPrefix);
    if (!is_open_to_all(parent, S_IXOTH) || mkdtemp(outer.data()) == nullptr) continue;
    path_ = fs::path(outer) / fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
    if (mkdir(path_.c_str(), 0700) == 0 && chmod(path_.c_str(), kWriteOnly) == 0 &&
        chmod(outer.c_str(), kUnlisted) == 0 && is_ours(outer, kUnlisted))
      return;
    rmdir(path_.c_str());
    rmdir(outer.c_str());
    path_.clear();
  }
}

SecretFolder::~SecretFolder() { remove(path_); }

bool SecretFolder::has_such_a_name(const fs::path& path) {
  return path.parent_path().filename().string().starts_with(kPrefix);
}

// It does not descend, since another user could make a folder in it and swap that for a link.
void SecretFolder::remove(const fs::path& path) {
  const fs::path outer = path.parent_path();
  if (!has_such_a_name(path) || !is_ours(outer, kUnlisted) || !is_ours(path, kWriteOnly)) return;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(path, error)) unlink(entry.path().c_str());
  rmdir(path.c_str());
  rmdir(outer.c_str());
}

}  // namespace readshim
