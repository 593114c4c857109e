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
  if (file.is_replaced || (is_from_here && stat(file.path.c_str(), &status) != 0 && errno == ENOENT))
    return "deleted or replaced since the read";
  return "";
}

class FioLog {
 public:
  explicit FioLog(ExportJob& job) : job_(job), files_(job.trace.files.size()) {}

  void add(const TimedCall& timed) {
    const abi::Call& call = timed.call;
    if (!abi::is_read(call.kind.op) || call.result <= 0 || call.offset < 0 || timed.file == Trace::kNoFile ||
        job_.trace.files[timed.file].kind == abi::FileKind::pseudo)
      return;
    microseconds_ = std::max(microseconds_, std::floor(timed.start_ns / 1000));
    if (open(timed.file)) write(timed.file, fmt::format("read {} {}", call.offset, call.result));
  }

  void finish() {
    while (!open_.empty()) close_the_idlest();
    for (const auto& [why, files] : left_out_) {
      const std::string others =
          files.size() > 1 ? " and " + units::count(files.size() - 1, "other file") : "";
      job_.warnings.push_back(
          fmt::format("left out '{}'{}: {}", printable(job_.trace.files[files[0]].path), others, why));
    }
  }

 private:
  enum class State : uint8_t { new_file, left_out, closed, open };
  struct LoggedFile {
    State state = State::new_file;
    std::list<uint32_t>::iterator place;
  };

  void write(uint32_t index, std::string_view action) {
    job_.output.write(fmt::format("{:.0f} {} {}\n", microseconds_, job_.trace.files[index].path, action));
  }

  void close_the_idlest() {
    write(open_.front(), "close");
    files_[open_.front()].state = State::closed;
    open_.pop_front();
  }

  bool open(uint32_t index) {
    constexpr size_t kMostOpen = 200;  // well within the usual limit of 1,024 descriptors
    LoggedFile& file = files_[index];
    if (file.state == State::new_file) {
      const TracedFile& traced = job_.trace.files[index];
      const std::string why = why_left_out(traced, traced.host == host_);
      file.state = why.empty() ? State::closed : State::left_out;
      why.empty() ? write(index, "add") : left_out_[why].push_back(index);
    }
    if (file.state == State::open) open_.splice(open_.end(), open_, file.place);
    if (file.state != State::closed) return file.state == State::open;
    if (open_.size() == kMostOpen) close_the_idlest();
    write(index, "open");
    file = {State::open, open_.insert(open_.end(), index)};
    return true;
  }

  ExportJob& job_;
  std::string host_ = host_name();
  std::vector<LoggedFile> files_;
  std::list<uint32_t> open_;  // the idlest first
  std::map<std::string, std::vector<uint32_t>> left_out_;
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
