#pragma once

#include <set>
#include <unordered_map>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Adds up calls by stack, joining equal stacks from different processes.
class CallSites {
 public:
  void start_image(const Image& image);

  void add(const abi::Call& call, double ns_per_tick) {
    const auto found = sites_of_image_.find(call.stack);
    if (found == sites_of_image_.end()) return;
    CallSite& site = *found->second;
    if (abi::is_read(call.kind.op)) {
      ++site.read_calls;
      site.read_bytes += call.bytes();
      site.read_ns += static_cast<double>(call.duration) * ns_per_tick;
    } else {
      ++site.mmap_calls;
      site.mmap_bytes += call.length;
    }
  }

  // A fault, by its index in the notes' stacks.
  void add(const TouchNotes& notes, uint32_t stack, double bytes);

  // Resolves the frames, and fills in the summary's call sites and changed modules.
  void finish(Summary& summary);

 private:
  using Stack = std::vector<std::pair<const ModuleName*, uint64_t>>;
  std::set<ModuleName> modules_;
  std::map<Stack, CallSite> sites_;
  std::unordered_map<uint32_t, CallSite*> sites_of_image_;
  std::map<const TouchNotes::Stack*, CallSite*> sites_of_faults_;
};

// The frames worth showing: outside libc and the C++ library, the innermost and then those that have names.
std::vector<SourceFrame> telling_frames(const CallSite& site);

}  // namespace readshim
