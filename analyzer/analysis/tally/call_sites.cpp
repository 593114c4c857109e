#include "analyzer/analysis/tally/call_sites.h"

#include <algorithm>

#include "analyzer/base/progress.h"
#include "shim/abi/glob.h"

namespace readshim {

void CallSites::start_image(const Image& image) {
  const ModuleName* no_module = &*modules_.emplace().first;
  std::unordered_map<uint64_t, const ModuleName*> by_id;
  for (const auto& module : image.modules) {
    const std::string build_id(module.build_id.begin(), module.build_id.begin() + module.build_id_length);
    by_id[module.id] = &*modules_.insert({module.tail, build_id}).first;
  }
  sites_of_image_.clear();
  for (const auto& fact : image.stacks) {
    Stack stack;
    for (const abi::Frame frame : fact.tail) {
      const auto module = by_id.find(frame.module);
      stack.emplace_back(module != by_id.end() ? module->second : no_module, frame.address);
    }
    if (!stack.empty()) sites_of_image_[fact.id] = &sites_[stack];
  }
}

void CallSites::add(const TouchNotes& notes, uint32_t stack, double bytes) {
  if (stack >= notes.stacks.size() || notes.stacks[stack].empty()) return;
  CallSite*& site = sites_of_faults_[&notes.stacks[stack]];
  if (site == nullptr) {
    Stack frames;
    for (const auto& [index, address] : notes.stacks[stack]) {
      const TouchNotes::Module module =
          index < notes.modules.size() ? notes.modules[index] : TouchNotes::Module{};
      frames.emplace_back(
          &*modules_.insert({module.path, {module.build_id.begin(), module.build_id.end()}}).first, address);
    }
    site = &sites_[frames];
  }
  ++site->faults;
  site->fault_bytes += bytes;
}

void CallSites::finish(Summary& summary) {
  Symbolizer symbolizer(summary.trace ? summary.trace->mounts : nullptr);
  Progress progress;
  for (auto& [stack, site] : sites_) {
    if (site.read_calls == 0 && site.mmap_calls == 0 && site.faults == 0) continue;
    progress.show(
        fmt::format("finding names: {} of {} call sites", summary.call_sites.size(), sites_.size()));
    for (const auto& [module, address] : stack) {
      std::ranges::copy(symbolizer.frames_at(*module, address), std::back_inserter(site.frames));
      // A fault's instruction is kept as a return address would be, one byte further on.
      if (site.faults == 0 || &address != &stack[0].second) continue;
      for (SourceFrame& frame : site.frames) frame.offset -= std::min<uint64_t>(frame.offset, 1);
    }
    summary.call_sites.push_back(std::move(site));
  }
  std::ranges::stable_sort(summary.call_sites, std::greater(), [&](const CallSite& site) {
    return std::tuple(summary.uses_mappings() ? site.fault_bytes : 0, site.read_ns, site.fault_bytes,
                      site.mmap_bytes);
  });
  summary.changed_modules = symbolizer.changed_modules();
}

std::vector<SourceFrame> telling_frames(const CallSite& site) {
  std::vector<SourceFrame> frames;
  for (const SourceFrame& frame : site.frames) {
    const std::string module = frame.module.value_or("");
    const bool is_runtime = abi::glob_matches("libc.so*", module) ||
                            abi::glob_matches("libstdc++*", module) ||
                            frame.file.value_or("").starts_with("/usr/include/");
    if (!is_runtime && (frames.empty() || frame.function)) frames.push_back(frame);
  }
  return frames.empty() ? site.frames : frames;
}

}  // namespace readshim
