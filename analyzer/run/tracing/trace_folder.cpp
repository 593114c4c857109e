#include "analyzer/run/tracing/trace_folder.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/container.h"
#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/storage.h"
#include "analyzer/base/text.h"
#include "analyzer/run/tracing/annex.h"
#include "analyzer/run/tracing/sampler.h"
#include "analyzer/trace/first_touches.h"
#include "analyzer/trace/trace.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

bool is_ours(const std::string& path) {
  std::error_code error;
  if (fs::path(path).filename() == kAnnexLink && fs::is_symlink(path, error))
    return SecretFolder::has_such_a_name(fs::read_symlink(path, error));
  if (!fs::is_regular_file(fs::symlink_status(path, error))) return false;
  if (path.ends_with(kTouchesSuffix)) return looks_like_touches(path);
  return path.ends_with(abi::kTraceSuffix) ? looks_like_image(path)
                                           : path.ends_with(kNotesSuffix) && looks_like_notes(path);
}

bool is_own_folder(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

// A file system that has no locks for folders is no reason to refuse a run.
bool try_lock(const File& folder, int kind) {
  return flock(folder.fd(), kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool is_locked(const std::string& folder) { return !try_lock(File(folder, O_RDONLY | O_DIRECTORY), LOCK_SH); }

// A process that outlived its launcher, or never had one, and still writes to the folder.
std::optional<uint32_t> writer_of(const std::string& folder) {
  for (const std::string& path : list_trace_files(folder)) {
    abi::Header header{};
    File::regular(path).read_at(&header, sizeof header, 0);
    const std::string name = fs::weakly_canonical(path).parent_path().filename() / fs::path(path).filename();
    if (header.pid != 0 && header.ending == abi::Ending::none &&
        view_if_traced(header.pid, header, path, name))
      return header.pid;
  }
  return std::nullopt;
}

[[noreturn]] void fail_in_use(const std::string& folder, const std::string& user) {
  fail("'{}' is in use by {}; wait for it to end, or choose another folder with -o", printable(folder), user);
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
  if (const auto pid = writer_of(folder))
    fail_in_use(folder, fmt::format("process {}, which is being traced", *pid));
  return !entries.empty();
}

bool require_free(const std::string& folder) {
  if (is_locked(folder)) fail_in_use(folder, "another run");
  return require_only_a_trace(folder);
}

void remove_trace(const std::string& folder) {
  Annex::remove(folder);
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (is_ours(entry.path())) unlink(entry.path().c_str());
  }
  rmdir(folder.c_str());
}

// With the temporary folder in which it went on, once that is idle.
void remove_old_trace(const std::string& folder) {
  if (!require_free(folder)) return;
  for (const std::string& path : list_files(folder, kNotesSuffix)) {
    try {
      const std::string other = continuation_of(load_notes(path), folder);
      const bool is_temporary = fs::path(other).filename().string().starts_with("readshim-");
      if (is_temporary && is_own_folder(other) && !writer_of(other)) remove_trace(other);
    } catch (const Error&) {
      continue;  // damaged notes name no folder
    }
  }
  remove_trace(folder);
}

[[noreturn]] void fail_to_make(const std::string& folder) {
  fail("cannot write a trace to '{}': {}; choose another folder with -o", printable(folder),
       describe_errno());
}

File make_and_lock(const std::string& folder) {
  std::error_code ignored;
  fs::create_directories(fs::path(folder).parent_path(), ignored);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail_to_make(folder);
  File lock(folder, O_RDONLY | O_DIRECTORY);
  if (!lock) fail_to_make(folder);
  // Another run may have renamed the folder between our open and our lock.
  struct stat held {};
  struct stat named {};
  if (!try_lock(lock, LOCK_EX) || fstat(lock.fd(), &held) != 0 || stat(folder.c_str(), &named) != 0 ||
      held.st_ino != named.st_ino)
    fail_in_use(folder, "another run");
  return lock;
}

std::string absolute_folder(const std::string& folder) {
  std::error_code error;
  std::string path = fs::absolute(folder, error);
  while (path.size() > 1 && (path.ends_with('/') || path.ends_with("/."))) path.pop_back();
  return error ? "" : path;
}

std::string temporary_prefix(const std::string& destination) {
  std::error_code ignored;
  return fmt::format("readshim-{:08x}-",
                     static_cast<uint32_t>(fs::hash_value(fs::weakly_canonical(destination, ignored))));
}

constexpr const char* kAccessList = "system.posix_acl_access";

// By an access list, so that the folder stays ours and closed to everyone else. The sticky bit keeps the user
// from our files in it.
bool let_in(const User& user, const File& folder, const std::string& path) {
  constexpr uint16_t kAll = ACL_READ | ACL_WRITE | ACL_EXECUTE;
  constexpr auto kNoId = static_cast<uint32_t>(ACL_UNDEFINED_ID);
  const struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 5> entries;
  } list{{POSIX_ACL_XATTR_VERSION},
         {{{ACL_USER_OBJ, kAll, kNoId},
           {ACL_USER, kAll, user.id},
           {ACL_GROUP_OBJ, 0, kNoId},
           {ACL_MASK, kAll, kNoId},
           {ACL_OTHER, 0, kNoId}}}};
  return fchmod(folder.fd(), S_ISVTX | S_IRWXU) == 0 &&
         fsetxattr(folder.fd(), kAccessList, &list, sizeof list, 0) == 0 &&
         user.may_access(path, W_OK | X_OK);
}

}  // namespace

// Another user may have put anything in the folder, and a link must not lead us to a file that they cannot
// read.
void copy_regular_file(const fs::path& from, const fs::path& to) {
  const File opened(from, O_PATH | O_NOFOLLOW);
  struct stat status {};
  if (fstat(opened.fd(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  fs::copy_file(path_of(opened), to);
  fs::permissions(to, fs::perms::owner_read | fs::perms::owner_write);
}

std::vector<fs::path> temporary_parents(bool prefers_disk, bool may_be_here) {
  const char* chosen = getenv("TMPDIR");
  const std::string here = current_folder() + "/";
  std::vector<fs::path> parents;
  for (const char* parent : {chosen != nullptr ? chosen : "", "/tmp", "/var/tmp", "/dev/shm"}) {
    std::error_code error;
    if (fs::path path = fs::canonical(parent, error);
        !error && (may_be_here || !(path.string() + "/").starts_with(here)))
      parents.push_back(std::move(path));
  }
  // Under a memory cap, such as a container's, pages of a trace that have no disk behind them could never be
  // reclaimed.
  if (prefers_disk || (chosen == nullptr && is_in_container()))
    std::stable_partition(parents.begin(), parents.end(), [](const fs::path& parent) {
      return !storage_of(parent).value_or(Storage{}).in_memory;
    });
  return parents;
}

// A container's /dev/shm has only 64 MiB by default, and the program may need it too.
uint64_t room_for_trace(const std::string& folder) {
  if (!storage_of(folder).value_or(Storage{}).in_memory) return abi::kDefaultMaxTrace;
  std::error_code ignored;
  return std::min({abi::kDefaultMaxTrace, memory_limit() / 16, fs::space(folder, ignored).available / 8});
}

TemporaryFolder::TemporaryFolder(const std::optional<User>& user, const std::string& destination,
                                 bool prefers_disk)
    : destination_(destination), is_shared_(user.has_value()) {
  for (const fs::path& parent : temporary_parents(prefers_disk)) {
    if (make_in(parent, user)) return;
  }
  if (user) {
    fail(
        "cannot make a trace folder that {} can write to; set TMPDIR to one that this user can reach, on a "
        "file "
        "system with access lists",
        printable(user->name));
  }
  fail("cannot make a temporary folder: {}; set TMPDIR to a writable one{}", describe_errno(),
       granted_by("-v /var/tmp"));
}

// The process may keep its files mapped after we are done, so they are always copied.
TemporaryFolder::TemporaryFolder(const RunningProcess& process, const std::string& destination)
    : destination_(destination), is_shared_(true) {
  for (const char* parent : {"/tmp", "/var/tmp", "/dev/shm"}) {
    // By a descriptor, which outlasts the process.
    inner_parent_ =
        File(proc_path(process.contained_pid(), "root") + parent, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    if (!inner_parent_ || !make_in(path_of(inner_parent_), process.user())) continue;
    inner_path_ = parent / fs::path(path_).filename();
    // The process may own that parent, and put something else under the name.
    path_ = path_of(lock_);
    return;
  }
  fail(
      "cannot make a trace folder that process {} can write to, in its /tmp, /var/tmp or /dev/shm; run "
      "readshim as its user",
      process.pid());
}

bool TemporaryFolder::make_in(const std::string& parent, const std::optional<User>& user) {
  path_ = fs::path(parent) / (temporary_prefix(destination_) + "XXXXXX");
  if (mkdtemp(path_.data()) == nullptr) return false;
  lock_ = File(path_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat status {};
  if (inner_parent_ &&
      (fstat(lock_.fd(), &status) != 0 || status.st_uid != geteuid() || !fs::is_empty(path_of(lock_))))
    return false;
  flock(lock_.fd(), LOCK_EX);
  if (!user || let_in(*user, lock_, path_)) return true;
  rmdir(path_.c_str());
  return false;
}

TemporaryFolder::~TemporaryFolder() {
  if (keep_) return;
  remove_trace(path_);
  if (inner_parent_) unlinkat(inner_parent_.fd(), fs::path(inner_path_).filename().c_str(), AT_REMOVEDIR);
}

void TemporaryFolder::move_to_destination(bool is_still_written) {
  keep_ = true;
  try {
    const File claim = claim_trace_folder(destination_);
    if (!is_still_written && !is_shared_ && rename(path_.c_str(), destination_.c_str()) == 0) return;
    for (const fs::path from : list_files(path_, "")) {
      const fs::path to = destination_ / from.filename();
      if (is_shared_ || link(from.c_str(), to.c_str()) != 0) copy_regular_file(from, to);
    }
  } catch (const std::exception& error) {
    fail("{} (this run's trace is in {})", printable(error.what()), printable(path_for_process()));
  }
  keep_ = is_still_written;
}

std::string check_trace_folder(const std::string& folder) {
  std::string path = absolute_folder(folder);
  if (path.empty()) fail("'{}' cannot be a trace folder; choose another with -o", printable(folder));
  const bool holds_trace = require_free(path);
  if (holds_trace) require_free(path + ".old");
  std::error_code error;
  fs::path existing = holds_trace ? fs::path(path).parent_path() : fs::path(path);
  while (!fs::exists(existing, error) && existing.has_relative_path()) existing = existing.parent_path();
  if (access(existing.c_str(), W_OK | X_OK) != 0) fail_to_make(path);
  return path;
}

File claim_trace_folder(const std::string& folder) {
  File lock = make_and_lock(folder);
  if (require_only_a_trace(folder)) {
    const std::string old = folder + ".old";
    remove_old_trace(old);
    if (rename(folder.c_str(), old.c_str()) != 0) fail_to_make(folder);
    lock = make_and_lock(folder);
  }
  if (fchmod(lock.fd(), 0700) != 0) fail_to_make(folder);
  return lock;
}

std::optional<std::string> find_run_in_progress(const std::string& folder) {
  if (is_locked(folder)) return folder;
  const std::string prefix = temporary_prefix(absolute_folder(folder));
  for (const fs::path& parent : temporary_parents(false, true)) {
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(parent, error)) {
      const fs::path& path = entry.path();
      if (path.filename().string().starts_with(prefix) && is_own_folder(path) && is_locked(path)) return path;
    }
  }
  return std::nullopt;
}

}  // namespace readshim
