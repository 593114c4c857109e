#include "analyzer/run/tracing/fault_log.h"

#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/machine.h"
#include "analyzer/trace/module_file.h"
#include "analyzer/trace/trace.h"
#include "shim/abi/glob.h"

namespace readshim {
namespace {

constexpr size_t kMostTouches = 2'000'000;
constexpr size_t kMostStacks = 20'000;
constexpr uint32_t kNoFile = UINT32_MAX;

bool is_a_file(std::string_view path) {
  return path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/dev/zero") &&
         !path.starts_with("/SYSV") && !path.ends_with(abi::kTraceSuffix);
}

}  // namespace

void FaultLog::add(const FaultEvent& event) {
  switch (event.kind) {
    case FaultEvent::Kind::fault:
      return fault(event);
    case FaultEvent::Kind::mapping:
      return map(event);
    case FaultEvent::Kind::fork:
      spaces_[event.pid] = Space(spaces_[event.parent]);
      return;
    case FaultEvent::Kind::new_thread:
      ++other_threads_[event.pid];
      return;
    case FaultEvent::Kind::end_of_thread:
      if (other_threads_[event.pid]-- > 0) return;
      [[fallthrough]];
    case FaultEvent::Kind::exec:
      spaces_.erase(event.pid);
      other_threads_.erase(event.pid);
      return;
    case FaultEvent::Kind::lost:
      missed_ += event.length;
  }
}

const FaultLog::Region* FaultLog::find(const Space& space, uint64_t address) {
  auto found = space.upper_bound(address);
  return found != space.begin() && address < (--found)->second.end ? &found->second : nullptr;
}

// There is no event for munmap, but there is one for whatever comes in its place, unless mremap moves it
// there.
void FaultLog::map(const FaultEvent& event) {
  Space& space = spaces_[event.pid];
  const uint64_t end = event.address + event.length;
  if (const Region* last = find(space, end)) space.emplace(end, *last);
  const auto beyond = space.erase(space.lower_bound(event.address), space.lower_bound(end));
  if (beyond != space.begin()) {
    Region& before = std::prev(beyond)->second;
    before.end = std::min(before.end, event.address);
  }
  if (event.path.ends_with(abi::kTraceSuffix))
    pids_.try_emplace(std::string(abi::base_name(event.path)), event.pid);
  // A fault where there is no access touches nothing, and mprotect has an event too.
  if (!is_a_file(event.path) || event.protection == PROT_NONE) return;
  const std::string& path = inodes_.insert_or_assign(event.path, event.inode).first->first;
  space[event.address] = {end, event.offset - event.address, event.inode, &path,
                          (event.protection & PROT_EXEC) != 0};
}

void FaultLog::fault(const FaultEvent& event) {
  const Space& space = spaces_[event.pid];
  const Region* region = find(space, event.address);
  if (region == nullptr || region->is_code) return;
  if (touches_.size() == kMostTouches) {
    ++missed_;
    return;
  }
  static const uint64_t kPage = page_size();
  const uint64_t page = (event.address + region->to_offset) / kPage;
  uint64_t& seen = seen_[{region->path, region->inode, page / 64}];
  if ((seen >> page % 64 & 1) != 0) return;
  seen |= uint64_t{1} << page % 64;
  const Place place{event.pid, region->to_offset, region->inode};
  FirstTouch touch{event.time_ns, page * kPage, 0, places_.try_emplace(place, places_.size()).first->second,
                   event.thread};
  if (with_stacks_ && stacks_.size() < kMostStacks)
    touch.stack = stacks_.try_emplace(frames_of(space, event), stacks_.size()).first->second;
  touches_.push_back(touch);
}

// The instruction; and if that is in libc, whose memcpy and its kin call nothing, the caller.
FaultLog::Frames FaultLog::frames_of(const Space& space, const FaultEvent& event) {
  const Region* code = find(space, event.instruction);
  if (code == nullptr || !code->is_code) return {{nullptr, 0}};
  Frames frames{{code->path, event.instruction + code->to_offset + 1}};  // as if it were a return address
  const Region* caller = find(space, event.top_of_stack);
  if (abi::base_name(*code->path).starts_with("libc.so") && caller != nullptr && caller->is_code)
    frames.emplace_back(caller->path, event.top_of_stack + caller->to_offset);
  return frames;
}

// For each place, an index in the notes' files.
std::vector<uint32_t> FaultLog::find_files(const std::string& folder, TouchNotes& notes) const {
  std::vector<uint32_t> files(places_.size(), kNoFile);
  if (places_.empty()) return files;
  for_each_image(folder, [&](const Image& image) {
    std::unordered_map<uint32_t, const Image::With<abi::FileFact, std::string>*> by_id;
    for (const auto& file : image.files) by_id[file.id] = &file;
    const std::string name = std::filesystem::path(image.path).filename();
    const uint32_t pid = pids_.contains(name) ? pids_.at(name) : image.header.pid;
    for (const Image::Mapping& mapping : image.mappings) {
      const auto* file = by_id[mapping.file];
      if (file == nullptr) continue;
      const uint64_t to_offset = mapping.offset - mapping.address;
      auto place = places_.find({pid, to_offset, file->inode});
      // On an overlay of several file systems, the event may have the inode number that the layer has.
      if (const auto named = inodes_.find(file->tail); place == places_.end() && named != inodes_.end())
        place = places_.find({pid, to_offset, named->second});
      if (place == places_.end() || files[place->second] != kNoFile) continue;
      files[place->second] = static_cast<uint32_t>(notes.files.size());
      notes.files.emplace_back(name, mapping.file);
    }
  });
  return files;
}

void FaultLog::add_stacks(TouchNotes& notes, const ForeignMounts& mounts) const {
  std::map<const std::string*, std::pair<uint32_t, ModuleFile>> modules;
  notes.stacks.resize(stacks_.size());
  for (const auto& [frames, index] : stacks_) {
    for (const auto& [path, offset] : frames) {
      if (!modules.contains(path)) {
        const std::string name = path != nullptr ? *path : "";
        const ModuleFile file(mounts ? mounts.find(name).value_or("") : name);
        modules.emplace(path, std::pair(notes.modules.size(), file));
        notes.modules.push_back({name, file.build_id()});
      }
      const auto& [module, file] = modules.at(path);
      notes.stacks[index].emplace_back(module, file.address_of(offset));
    }
  }
}

std::vector<FirstTouch> FaultLog::finish(const std::string& folder, RunNotes& run) {
  const std::vector<uint32_t> files = find_files(folder, run.touches);
  std::vector<FirstTouch> kept;
  for (; !touches_.empty(); touches_.pop_front()) {
    FirstTouch touch = touches_.front();
    touch.time_ns -= std::min(touch.time_ns, run.start_realtime_ns);
    touch.file = files[touch.file];
    if (touch.file != kNoFile) kept.push_back(touch);
  }
  if (!kept.empty()) add_stacks(run.touches, run.attachment.value_or(Attachment{}).mounts);
  run.touches.missed = missed_;
  return kept;
}

}  // namespace readshim
