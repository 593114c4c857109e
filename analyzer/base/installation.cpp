#include "analyzer/base/installation.h"

#include <unistd.h>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "shim/abi/environment.h"

namespace readshim {

namespace fs = std::filesystem;

fs::path own_program() {
  std::error_code error;
  fs::path program = fs::read_symlink("/proc/self/exe", error);
  if (error) fail("readshim needs /proc, which is not mounted here; mount it");
  return program;
}

std::string own_command() {
  static const std::string command = [] {
    const char* path = getenv("PATH");
    for (const std::string& folder : split(path != nullptr ? path : "", ':')) {
      const fs::path found = fs::path(folder) / "readshim";
      std::error_code ignored;
      if (access(found.c_str(), X_OK) == 0)
        return fs::equivalent(found, own_program(), ignored) ? "readshim" : own_program().string();
    }
    return own_program().string();
  }();
  return command;
}

std::string own_line(const std::string& rest) { return shell_word(own_command()) + " " + rest; }

fs::path own_library() {
  const fs::path folder = own_program().parent_path();
  for (const fs::path& candidate : {folder / "libreadshim.so", folder.parent_path() / "lib/libreadshim.so"}) {
    if (access(candidate.c_str(), R_OK) == 0) return candidate;
  }
  fail("libreadshim.so is neither in '{}' nor in ../lib from there; run make, or install again",
       printable(folder.string()));
}

std::optional<fs::path> bundle_folder() {
  const fs::path folder = own_program().parent_path().parent_path() / "lib" / abi::kBundleFolder;
  return access((folder / "player").c_str(), F_OK) == 0 ? std::optional(folder) : std::nullopt;
}

std::optional<fs::path> portable_folder() {
  const fs::path folder = own_program().parent_path();
  if (bundle_folder()) return folder.parent_path();
  return access((folder / "portable/bin/readshim").c_str(), X_OK) == 0 ? std::optional(folder / "portable")
                                                                       : std::nullopt;
}

}  // namespace readshim
