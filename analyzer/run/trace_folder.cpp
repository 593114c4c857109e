#include "analyzer/run/trace_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/trace.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

bool is_ours(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(path, error))) return false;
  return path.ends_with(abi::kTraceSuffix) ? looks_like_image(path)
                                           : path.ends_with(kNotesSuffix) && looks_like_notes(path);
}

// Returns whether the folder holds a trace.
bool require_only_a_trace(const std::string& folder) {
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0) return false;
  const char* problem = S_ISLNK(status.st_mode)      ? "is a symbolic link"
                        : !S_ISDIR(status.st_mode)   ? "is not a folder"
                        : status.st_uid != geteuid() ? "belongs to another user"
                                                     : nullptr;
  if (problem != nullptr)
    fail("'{}' {}; move it, or choose another folder with -o", printable(folder), problem);
  const std::vector<std::string> entries = list_files(folder, "");
  for (const std::string& entry : entries) {
    if (is_ours(entry)) continue;
    fail("'{}' holds '{}', which is not part of a trace; move it, or choose another folder with -o",
         printable(folder), printable(fs::path(entry).filename().string()));
  }
  return !entries.empty();
}

void remove_trace(const std::string& folder) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (is_ours(entry.path())) unlink(entry.path().c_str());
  }
  rmdir(folder.c_str());
}

[[noreturn]] void fail_to_make(const std::string& folder) {
  fail("cannot write a trace to '{}': {}; choose another folder with -o", printable(folder),
       describe_errno());
}

void set_old_trace_aside(const std::string& folder) {
  if (!require_only_a_trace(folder)) return;
  const std::string old = folder + ".old";
  require_only_a_trace(old);
  remove_trace(old);
  if (rename(folder.c_str(), old.c_str()) != 0) fail_to_make(folder);
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const std::string here = fs::current_path(error).string() + "/";
  const char* chosen = getenv("TMPDIR");
  for (const char* parent : {chosen != nullptr ? chosen : "", "/tmp", "/var/tmp", "/dev/shm"}) {
    path_ = fs::canonical(parent, error) / "readshim-XXXXXX";
    if (!error && !path_.starts_with(here) && mkdtemp(path_.data()) != nullptr) return;
  }
  fail("cannot make a temporary folder: {}; set TMPDIR to a writable one", describe_errno());
}

TemporaryFolder::~TemporaryFolder() {
  if (!keep_) remove_trace(path_);
}

void TemporaryFolder::move_to(const std::string& folder) {
  keep_ = true;
  try {
    set_old_trace_aside(folder);
    if (rename(path_.c_str(), folder.c_str()) == 0) return;
    make_trace_folder(folder);
    fs::copy(path_, folder);
  } catch (const std::exception& error) {
    fail("{} (this run's trace is in {})", printable(error.what()), printable(path_));
  }
  keep_ = false;
}

std::string check_trace_folder(const std::string& folder) {
  std::error_code error;
  std::string path = fs::absolute(folder, error);
  while (path.size() > 1 && (path.ends_with('/') || path.ends_with("/."))) path.pop_back();
  if (folder.empty() || error)
    fail("'{}' cannot be a trace folder; choose another with -o", printable(folder));
  const bool holds_trace = require_only_a_trace(path);
  if (holds_trace) require_only_a_trace(path + ".old");
  fs::path existing = holds_trace ? fs::path(path).parent_path() : fs::path(path);
  while (!fs::exists(existing, error) && existing.has_relative_path()) existing = existing.parent_path();
  if (access(existing.c_str(), W_OK | X_OK) != 0) fail_to_make(path);
  return path;
}

void make_trace_folder(const std::string& folder) {
  set_old_trace_aside(folder);
  std::error_code ignored;
  fs::create_directories(fs::path(folder).parent_path(), ignored);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail_to_make(folder);
  require_only_a_trace(folder);
  if (chmod(folder.c_str(), 0700) != 0) fail_to_make(folder);
}

}  // namespace readshim
