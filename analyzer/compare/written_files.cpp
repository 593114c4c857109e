#include "analyzer/compare/written_files.h"

#include <sys/stat.h>

#include <filesystem>
#include <set>
#include <utility>

#include "analyzer/analysis/file_ledger.h"
#include "analyzer/run/capture.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

// All of them are read again after each run.
constexpr uint64_t kMostBytes = uint64_t{4} << 30;

struct Status {
  uint64_t inode = 0;
  uint64_t size = 0;
  uint64_t changed_ns = 0;  // 0 unless it is a regular file
};

Status status_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {status.st_ino, static_cast<uint64_t>(status.st_size),
          status.st_ctim.tv_sec * 1'000'000'000ULL + status.st_ctim.tv_nsec};
}

std::optional<uint64_t> digest_of(const std::string& path) {
  const File file = File::regular(path);
  if (!file) return std::nullopt;
  Capture content;
  while (content.read_from(file.fd())) {
  }
  return content.digest();
}

// Programs write under a passing name and then rename the file, which the trace does not show.
std::set<std::string> paths_written_in(const Summary& profile) {
  std::set<std::string> paths;
  std::map<fs::path, std::set<uint64_t>> renamed;
  for_each_file(profile, [&](const FileSummary& file) {
    if (!file.opened_to_write || file.is_system || file.kind != abi::FileKind::regular) return true;
    if (status_of(file.path).inode == file.inode) {
      paths.insert(file.path);
    } else {
      renamed[fs::path(file.path).parent_path()].insert(file.inode);
    }
    return true;
  });
  for (const auto& [folder, inodes] : renamed) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      if (inodes.contains(status_of(entry->path()).inode)) paths.insert(entry->path());
    }
  }
  return paths;
}

}  // namespace

void WrittenFiles::learn(const Summary& profile, uint64_t start_realtime_ns) {
  constexpr uint64_t kTickNs = 10'000'000;  // files are stamped by a clock that lags by up to this
  has_learned_ = true;
  uint64_t bytes = 0;
  for (const std::string& path : paths_written_in(profile)) {
    const Status status = status_of(path);
    if (status.changed_ns + kTickNs < start_realtime_ns) continue;
    if (bytes + status.size > kMostBytes) {
      too_large_.push_back(path);
    } else if (const auto digest = digest_of(path)) {
      bytes += status.size;
      files_[path] = {digest, status.changed_ns};
    }
  }
}

std::vector<std::string> WrittenFiles::check(bool is_baseline) {
  std::vector<std::string> differing;
  for (auto& [path, known] : files_) {
    if (known.varies) continue;
    const Status status = status_of(path);
    const bool was_written = std::exchange(known.changed_ns, status.changed_ns) != status.changed_ns;
    // A run that left the file alone is not to blame for what an earlier one put there.
    if (!was_written) continue;
    const bool is_same = status.size <= kMostBytes && digest_of(path) == known.digest;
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
