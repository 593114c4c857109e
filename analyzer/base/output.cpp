#include "analyzer/base/output.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <utility>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

constexpr const char* kMark = "user.readshim.output";

// The size and time that we left the file with, so that one edited since is no longer ours.
std::string mark_for(const struct stat& status) {
  return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// Whether nothing of the user's would be lost: the file is absent, empty, or ours.
bool may_replace(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return true;
  if (!S_ISREG(status.st_mode)) return false;
  if (status.st_size == 0) return true;
  std::array<char, 64> mark{};
  if (getxattr(path.c_str(), kMark, mark.data(), mark.size() - 1) >= 0)
    return mark.data() == mark_for(status);
  // Some file systems keep no marks, and a shell's `>` makes none. Only readshim starts a file like this.
  const std::string start = read_text(path, 200).value_or("");
  static const RE2 kOurs(
      R"((# )?readshim (report|compare|tune|replay|diff): |<!doctype html><!--readshim-->|)"
      R"(\{\n  "schema": 1,\n  "readshim")",
      RE2::Latin1);
  return kOurs.Match(start, 0, start.size(), RE2::ANCHOR_START, nullptr, 0);
}

}  // namespace

Output::Output(Private /*tag*/, std::string path) : path_(std::move(path)), force_(true), mode_(0600) {}

Output::Output(std::string path, bool force) : path_(std::move(path)), force_(force), mode_(0666) {
  if (path_.empty() || path_ == "-" || path_ == "/dev/stdout") {
    path_ = "standard output";
    file_ = File(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
    if (!file_) fail_to_write();
    return;
  }
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    file_ = File(path_, O_WRONLY);
    if (!file_) fail_to_write();
    return;
  }
  if (!force && !may_replace(path_)) {
    fail("'{}' exists and is not as readshim wrote it; name another file, or add --force", printable(path_));
  }
  const std::string folder = std::filesystem::path(path_).parent_path();
  if (access(folder.empty() ? "." : folder.c_str(), W_OK | X_OK) != 0) fail_to_write();
}

Output::~Output() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void Output::fail_to_write() const {
  fail("cannot write {}: {}; free some space or choose another place with -o", printable(path_),
       describe_errno());
}

void Output::open_draft() {
  const std::string draft =
      std::filesystem::path(path_).replace_filename(fmt::format(".readshim-{}.part", getpid()));
  file_ = File(draft, O_WRONLY | O_CREAT | O_EXCL, mode_);
  if (!file_) fail_to_write();
  draft_ = draft;
}

void Output::write(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() > 1 << 18) flush();
}

void Output::flush() {
  if (!file_) open_draft();
  const auto previous = std::signal(SIGXFSZ, SIG_IGN);  // a size limit is an error like any other
  const bool written = file_.write_all(buffer_);
  std::signal(SIGXFSZ, previous);
  if (!written) fail_to_write();
  buffer_.clear();
}

void Output::commit(bool durably) {
  flush();
  if (draft_.empty()) return;
  if (durably && fsync(file_.fd()) != 0) fail_to_write();
  if (struct stat status{}; fstat(file_.fd(), &status) == 0) {
    const std::string mark = mark_for(status);
    fsetxattr(file_.fd(), kMark, mark.data(), mark.size(), 0);
  }
  if (!force_ && !may_replace(path_)) {
    fail("something else wrote '{}' meanwhile, so the result is in '{}'", printable(path_),
         printable(std::exchange(draft_, "")));
  }
  if (rename(draft_.c_str(), path_.c_str()) != 0) fail_to_write();
  draft_.clear();
}

bool Output::wants_colour() const { return file_ && readshim::wants_colour(file_.fd()); }

bool wants_colour(int fd) {
  const char* no_colour = getenv("NO_COLOR");
  const char* terminal = getenv("TERM");
  return isatty(fd) == 1 && (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace readshim
