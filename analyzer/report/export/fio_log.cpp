// A version 3 iolog of a trace's reads.
#include <fmt/format.h>
#include <sys/stat.h>

#include <cmath>
#include <list>
#include <map>

#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/export/exports.h"

namespace readshim {
namespace {

// Empty if fio can have the file. It would make a file that is missing.
std::string why_left_out(const TracedFile& file, bool is_from_here) {
  constexpr size_t kLongestPath = 256;
  if (file.path.size() > kLongestPath || file.path.find(' ') != std::string::npos ||
      printable(file.path) != file.path)
    return "fio takes no path with spaces or control characters, or over 256 characters";
  struct stat status {};
  if (file.is_replaced || (is_from_here && stat(file.path_here().c_str(), &status) != 0 && errno == ENOENT))
    return "deleted or replaced since the read";
  return "";
}

class FioLog {
 public:
  explicit FioLog(ExportJob& job) : job_(job), files_(job.trace.files.size()) {}

  void add(const TimedCall& timed) {
    const abi::Call& call = timed.call;
    if (!abi::is_read(call.kind.op) || call.result <= 0 || timed.file == Trace::kNoFile ||
        job_.trace.files[timed.file].kind == abi::FileKind::pseudo)
      return;
    if (call.offset < 0) {
      ++reads_without_offset_;
      return;
    }
    microseconds_ = std::max(microseconds_, std::floor(timed.start_ns / 1000));
    LoggedFile* file = logged_file(timed.file);
    if (file == nullptr) return;
    open(*file);
    write(*file, fmt::format("read {} {}", call.offset, call.result));
  }

  void finish() {
    while (!open_.empty()) close_the_idlest();
    for (const auto& [why, files] : left_out_) {
      const std::string others =
          files.size() > 1 ? " and " + units::count(files.size() - 1, "other file") : "";
      job_.warnings.push_back(
          fmt::format("left out '{}'{}: {}", printable(job_.trace.files[files[0]].path), others, why));
    }
    if (reads_without_offset_ > 0)
      job_.warnings.push_back("left out " + units::count(reads_without_offset_, "read") +
                              " with no known offset");
  }

 private:
  struct LoggedFile {
    std::string_view path;
    std::optional<std::list<LoggedFile*>::iterator> place = {};  // while it is open
  };

  void write(const LoggedFile& file, std::string_view action) {
    job_.output.write(fmt::format("{:.0f} {} {}\n", microseconds_, file.path, action));
  }

  // Null if it is left out. fio knows a file only by its path, so files of several hosts may be one to it.
  LoggedFile* logged_file(uint32_t index) {
    std::optional<LoggedFile*>& known = files_[index];
    if (known) return *known;
    const TracedFile& traced = job_.trace.files[index];
    if (const std::string why = why_left_out(traced, traced.host == host_); !why.empty()) {
      left_out_[why].push_back(index);
      return known.emplace(nullptr);
    }
    const auto [found, is_new] = by_path_.try_emplace(traced.path, LoggedFile{traced.path});
    if (is_new) write(found->second, "add");
    return known.emplace(&found->second);
  }

  void close_the_idlest() {
    write(*open_.front(), "close");
    open_.front()->place.reset();
    open_.pop_front();
  }

  void open(LoggedFile& file) {
    constexpr size_t kMostOpen = 200;  // well within the usual limit of 1,024 descriptors
    if (file.place) return open_.splice(open_.end(), open_, *file.place);
    if (open_.size() == kMostOpen) close_the_idlest();
    write(file, "open");
    file.place = open_.insert(open_.end(), &file);
  }

  ExportJob& job_;
  std::string host_ = host_name();
  std::map<std::string_view, LoggedFile> by_path_;
  std::vector<std::optional<LoggedFile*>> files_;  // as in the trace, and nothing before the first read
  std::list<LoggedFile*> open_;                    // the idlest first
  std::map<std::string, std::vector<uint32_t>> left_out_;
  uint64_t reads_without_offset_ = 0;
  double microseconds_ = 0;
};

}  // namespace

void write_fio_log(ExportJob& job) {
  job.output.write("fio version 3 iolog\n");
  FioLog log(job);
  job.visit_calls([&](const TimedCall& timed) { log.add(timed); });
  log.finish();
}

}  // namespace readshim
