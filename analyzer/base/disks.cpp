#include "analyzer/base/disks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

// The columns are described in the kernel's Documentation/admin-guide/iostats.rst.
std::map<std::string, DiskUse> read_counts() {
  constexpr uint64_t kSector = 512;
  std::map<std::string, DiskUse> disks;
  for (const std::string& line : split(read_text("/proc/diskstats").value_or(""), '\n')) {
    std::istringstream in(line);
    std::string name;
    std::array<uint64_t, 10> column{};
    in >> name >> name >> name;
    for (uint64_t& number : column) in >> number;
    if (in)
      disks[name] = {column[0], column[2] * kSector, units::ratio(column[3], 1000),
                     units::ratio(column[9], 1000)};
  }
  return disks;
}

bool is_hardware(const std::string& name) {
  return access(("/sys/block/" + name + "/device").c_str(), F_OK) == 0;
}

}  // namespace

void DiskUse::add(const DiskUse& more) {
  requests += more.requests;
  bytes += more.bytes;
  request_seconds += more.request_seconds;
  busy_seconds += more.busy_seconds;
}

DiskMeter::DiskMeter() : before_(read_counts()) {}

DiskUse DiskMeter::nearest_to(uint64_t bytes) const {
  if (bytes == 0) return {};
  // A volume that lies on hardware has the same bytes as that, but its requests are not yet merged or split.
  // So hardware comes first, and wins a tie.
  std::vector<DiskUse> candidates(1);
  for (const auto& [name, now] : read_counts()) {
    const auto found = before_.find(name);
    const DiskUse then = found != before_.end() ? found->second : DiskUse{};
    if (now.bytes <= then.bytes) continue;
    const DiskUse use{excess(now.requests, then.requests), now.bytes - then.bytes,
                      std::max(0.0, now.request_seconds - then.request_seconds),
                      std::max(0.0, now.busy_seconds - then.busy_seconds)};
    const bool is_first_choice = is_hardware(name);
    if (is_first_choice) candidates[0].add(use);
    candidates.insert(is_first_choice ? candidates.begin() + 1 : candidates.end(), use);
  }
  return std::ranges::min(candidates, {}, [&](const DiskUse& use) {
    return excess(use.bytes, bytes) + excess(bytes, use.bytes);
  });
}

std::vector<std::string> disk_numbers() {
  std::vector<std::string> numbers;
  std::error_code missing;
  for (const auto& disk : std::filesystem::directory_iterator("/sys/block", missing)) {
    const std::vector<std::string> lines = split(read_text(disk.path() / "dev").value_or(""), '\n');
    if (read_number(disk.path() / "size") > 0U && !lines.empty()) numbers.push_back(lines[0]);
  }
  return numbers;
}

}  // namespace readshim
