#include "analyzer/run/process/descendants.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

// Nothing if the process is gone. The fields are numbered as in proc(5).
std::optional<Descendant> read_process(const fs::path& folder) {
  static const auto kTicksASecond = static_cast<double>(sysconf(_SC_CLK_TCK));
  const std::string line = read_text(folder / "stat").value_or("");
  const size_t name_begin = line.find('(') + 1;
  const size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = split(line.substr(name_end + 2), ' ');
  if (fields.size() < 20) return std::nullopt;
  const auto field = [&](size_t number) { return std::strtoull(fields[number - 3].c_str(), nullptr, 10); };
  Descendant process{std::stoi(line),
                     static_cast<pid_t>(field(4)),
                     line.substr(name_begin, name_end - name_begin),
                     fields[0] == "Z" && field(20) <= 1,
                     field(11),
                     {}};
  process.usage.minor_faults = field(10) + field(11);
  process.usage.major_faults = field(12) + field(13);
  process.usage.user_seconds = static_cast<double>(field(14) + field(16)) / kTicksASecond;
  process.usage.system_seconds = static_cast<double>(field(15) + field(17)) / kTicksASecond;
  process.own_cpu_seconds = static_cast<double>(field(14) + field(15)) / kTicksASecond;
  process.start_ticks = field(22);
  return process;
}

void add_counts(Descendant& process) {
  const std::string folder = fmt::format("/proc/{}/", process.pid);
  process.usage.device_bytes = read_number(folder + "io", "read_bytes:").value_or(0);
  process.usage.read_chars = read_number(folder + "io", "rchar:");
  if (const auto peak = read_number(folder + "status", "VmHWM:"))
    process.usage.peak_memory_bytes = *peak * 1024;
}

std::vector<Descendant> scan(pid_t ancestor) {
  std::error_code error;
  std::multimap<pid_t, Descendant> by_parent;
  for (const auto& entry : fs::directory_iterator("/proc", error)) {
    if (std::isdigit(static_cast<unsigned char>(entry.path().filename().c_str()[0])) == 0) continue;
    if (auto process = read_process(entry.path())) by_parent.emplace(process->parent, *process);
  }
  std::vector<Descendant> found;
  for (size_t done = 0; done <= found.size(); ++done) {
    const pid_t parent = done == 0 ? ancestor : found[done - 1].pid;
    while (auto child = by_parent.extract(parent)) found.push_back(std::move(child.mapped()));
  }
  std::ranges::for_each(found, add_counts);
  return found;
}

// A child's counts move to its parent when that waits for it. In mid-scan they would be lost or counted
// twice.
bool has_reaped_since(const Descendant& process) {
  const auto now = read_process(fmt::format("/proc/{}", process.pid));
  return !now || now->faults_of_children != process.faults_of_children;
}

}  // namespace

std::optional<Descendant> describe_process(pid_t pid) {
  std::optional<Descendant> process = read_process(fmt::format("/proc/{}", pid));
  if (process) add_counts(*process);
  return process;
}

std::vector<Descendant> descendants_of(pid_t ancestor) {
  std::error_code error;
  if (fs::read_symlink("/proc/self", error) != std::to_string(getpid())) return {};
  constexpr int kMostScans = 3;
  for (int scans = 1;; ++scans) {
    std::vector<Descendant> found = scan(ancestor);
    if (scans == kMostScans || std::ranges::none_of(found, has_reaped_since)) return found;
  }
}

}  // namespace readshim
