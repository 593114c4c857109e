#include "analyzer/compare/written_files.h"

#include <sys/stat.h>

#include <filesystem>
#include <set>
#include <thread>
#include <utility>

#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/base/machine.h"
#include "analyzer/run/process/capture.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

// All of them are read again after each run.
constexpr uint64_t kMostBytes = uint64_t{4} << 30;

constexpr uint64_t kSecondNs = 1'000'000'000;

struct Status {
  uint64_t inode = 0;
  uint64_t size = 0;
  uint64_t changed_ns = 0;  // 0 unless it is a regular file
};

Status status_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {status.st_ino, static_cast<uint64_t>(status.st_size), in_ns(status.st_ctim)};
}

std::optional<uint64_t> digest_of(const std::string& path) {
  const File file = File::regular(path);
  if (!file) return std::nullopt;
  Capture content;
  while (content.read_from(file.fd())) {
  }
  return content.digest();
}

// Files are stamped by a clock that lags by up to this.
constexpr uint64_t kTickNs = 10'000'000;

// Looks for these inodes in and under the nearest folder that is still there. A rename moves the change time
// of what is renamed, so older folders need not be entered.
void find_renamed(fs::path folder, const std::set<uint64_t>& inodes, uint64_t start_ns,
                  std::set<std::string>& paths) {
  std::error_code error;
  while (folder.has_relative_path() && !fs::is_directory(folder, error)) folder = folder.parent_path();
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    struct stat status {};
    if (lstat(entry->path().c_str(), &status) != 0 || in_ns(status.st_ctim) + kTickNs < start_ns) {
      entry.disable_recursion_pending();
    } else if (S_ISREG(status.st_mode) && inodes.contains(status.st_ino)) {
      paths.insert(entry->path());
    }
  }
}

// Programs write under a passing name and then rename the file or its folder, which the trace does not show.
std::set<std::string> paths_written_in(const Summary& profile, uint64_t start_ns) {
  std::set<std::string> paths;
  std::map<fs::path, std::set<uint64_t>> renamed;
  for_each_file(profile, [&](const FileSummary& file) {
    if (!file.opened_to_write || file.kind != abi::FileKind::regular) return true;
    if (status_of(file.path).inode == file.inode) {
      paths.insert(file.path);
    } else {
      renamed[fs::path(file.path).parent_path()].insert(file.inode);
    }
    return true;
  });
  for (const auto& [folder, inodes] : renamed) find_renamed(folder, inodes, start_ns, paths);
  return paths;
}

// So that the next run's write moves the file's change time.
void wait_for_next_tick(uint64_t changed_ns) {
  const uint64_t now = realtime_ns();
  if (changed_ns + kTickNs > now)
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(kTickNs, changed_ns + kTickNs - now)));
}

}  // namespace

void WrittenFiles::learn(const Summary& profile, uint64_t start_realtime_ns) {
  has_learned_ = true;
  uint64_t bytes = 0;
  for (const std::string& path : paths_written_in(profile, start_realtime_ns)) {
    const Status status = status_of(path);
    if (status.changed_ns + kTickNs < start_realtime_ns) continue;
    if (bytes + status.size > kMostBytes) {
      too_large_.push_back(path);
    } else if (const auto digest = digest_of(path)) {
      bytes += status.size;
      files_[path] = {digest, status.changed_ns};
      wait_for_next_tick(status.changed_ns);
    }
  }
}

std::vector<std::string> WrittenFiles::check(bool is_baseline) {
  std::vector<std::string> differing;
  for (auto& [path, known] : files_) {
    if (known.varies) continue;
    const Status status = status_of(path);
    // What an earlier run left there does not pass for this one's work. Times in whole seconds cannot tell.
    const bool was_written = std::exchange(known.changed_ns, status.changed_ns) != status.changed_ns ||
                             status.changed_ns % kSecondNs == 0;
    const bool is_same = was_written && status.size <= kMostBytes && digest_of(path) == known.digest;
    wait_for_next_tick(status.changed_ns);
    if (!is_same) differing.push_back(path);
    if (is_baseline) (is_same ? known.was_repeated : known.varies) = true;
  }
  return differing;
}

WrittenFiles::Report WrittenFiles::report() const {
  Report report{.too_large = too_large_};
  for (const auto& [path, known] : files_) {
    if (known.varies || known.was_repeated) (known.varies ? report.varying : report.compared).push_back(path);
  }
  return report;
}

}  // namespace readshim
