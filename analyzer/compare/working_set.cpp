#include "analyzer/compare/working_set.h"

#include <sys/stat.h>

#include <chrono>
#include <set>
#include <thread>

#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/run/memory/page_cache.h"
#include "analyzer/run/memory/read_ahead.h"

namespace readshim {
namespace {

using namespace std::chrono_literals;

// An overlay does not pass a sync on to its lower layer. Evicting starts the writing, but does not wait.
bool evict_within(const File& file, std::chrono::seconds patience) {
  for (const auto deadline = std::chrono::steady_clock::now() + patience;;
       std::this_thread::sleep_for(20ms)) {
    evict(file);
    if (least_resident_bytes(file).value_or(0) <= file.size() / 20) return true;
    if (std::chrono::steady_clock::now() >= deadline) return false;
  }
}

}  // namespace

void WorkingSet::add(const Summary& profile) {
  std::set<std::string> known;
  for (const Member& member : members_) known.insert(member.path);
  const size_t first = members_.size();
  uint64_t whole_size = 0;
  uint64_t touched = 0;
  for_each_file(profile, [&](const FileSummary& file) {
    if (file.is_system || file.kind != abi::FileKind::regular || file.is_replaced ||
        file.read_bytes + file.mapped_bytes == 0 || known.contains(file.path))
      return true;
    if (members_.empty()) report_.storage = file.storage;
    members_.push_back({file, file.touched.extents(), file.touched.extents()});
    whole_size += file.size;
    touched += file.touched_bytes.value_or(file.size);
    return true;
  });
  report_.memory_bytes = memory_limit();
  // Whole files where they fit, so that a run that strays from the profile is warm too.
  const bool whole = report_.bytes + whole_size <= report_.memory_bytes / 2;
  for (size_t i = first; i < members_.size() && whole; ++i) members_[i].to_warm = {{0, kMaxOffset}};
  whole_size_ += whole_size;
  report_.files = members_.size();
  report_.bytes += whole ? whole_size : touched;
}

void WorkingSet::set_state(CacheState state) {
  for (const Member& member : members_) {
    const File file =
        state != CacheState::keep || &member == members_.data() ? File::regular(member.path) : File();
    if (!file && state != CacheState::keep && report_.vanished.empty()) report_.vanished = member.path;
    if (!file) continue;
    if (state == CacheState::warm) warm(file, member.to_warm);
    if (state == CacheState::cold) {
      const bool is_first_failure = report_.not_evicted.empty();
      if (!evict_within(file, is_first_failure ? 1s : 0s) && is_first_failure)
        report_.not_evicted = member.path;
    } else if (&member == members_.data()) {
      report_.bytes_per_fault = bytes_per_fault(file);
    }
  }
}

void WorkingSet::set_state(CacheState state, ControlGroup& group) {
  if (!group.caps_memory()) return set_state(state);
  set_state(CacheState::cold);
  if (state != CacheState::warm || members_.empty()) return;
  // Where not all fits, only what the program uses; and the busiest file last, so that it stays.
  const bool fits = whole_size_ <= group.cap_bytes() / 2;
  group.run_inside([&] {
    for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
      const File file = File::regular(member->path);
      if (!fits) posix_fadvise(file.fd(), 0, 0, POSIX_FADV_RANDOM);
      warm(file, fits ? member->to_warm : member->touched);
    }
  });
}

uint64_t WorkingSet::cached_bytes() const {
  uint64_t sum = 0;
  for (const Member& member : members_) sum += resident_bytes(File::regular(member.path)).value_or(0);
  return sum;
}

const std::set<std::string>& WorkingSet::read_ahead_settings() {
  std::set<dev_t> devices;
  for (; looked_up_ < members_.size(); ++looked_up_) {
    const std::string& path = members_[looked_up_].path;
    if (struct stat status{}; stat(path.c_str(), &status) != 0 || !devices.insert(status.st_dev).second)
      continue;
    const std::string setting = looked_up_ == 0 ? read_ahead_setting_of(path)
                                                : storage_of(path).value_or(Storage{}).read_ahead_setting;
    if (!setting.empty()) read_ahead_settings_.insert(setting);
  }
  return read_ahead_settings_;
}

WorkingSet::Stamps WorkingSet::stamps() const {
  Stamps stamps;
  for (const Member& member : members_) {
    struct stat status {};
    stat(member.path.c_str(), &status);
    stamps.push_back({status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec});
  }
  return stamps;
}

std::vector<FileNames> WorkingSet::changed_since(const Stamps& before) const {
  const Stamps after = stamps();
  std::vector<FileNames> changed;
  for (size_t i = 0; i < members_.size(); ++i) {
    if (after[i] != before[i]) changed.push_back(members_[i]);
  }
  return changed;
}

}  // namespace readshim
