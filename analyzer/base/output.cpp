#include "analyzer/base/output.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

constexpr const char* kMark = "user.readshim.output";

// By its mark; or by how it starts, where the file system keeps no marks or a copy lost it.
bool is_our_output(const std::string& path) {
  const std::string start = read_text(path, 200).value_or("?");
  for (const char* signature :
       {"readshim report:", "readshim compare:", "# readshim ", "<!doctype html><!--readshim-->",
        "{\n  \"schema\": 1,\n  \"readshim\"", "fio version 3 iolog"}) {
    if (start.starts_with(signature)) return true;
  }
  return start.empty() || getxattr(path.c_str(), kMark, nullptr, 0) >= 0;
}

}  // namespace

Output::Output(std::string path, bool force, mode_t mode) : path_(std::move(path)), mode_(mode) {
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
  const bool is_link = lstat(path_.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
  if (!force && (is_link || (exists && !is_our_output(path_)))) {
    fail("'{}' exists and readshim did not write it; name another file, or add --force", printable(path_));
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
  fsetxattr(file_.fd(), kMark, "1", 1, 0);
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
  if ((durably && fsync(file_.fd()) != 0) || rename(draft_.c_str(), path_.c_str()) != 0) fail_to_write();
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
