// How a trace's images descend from one another, and what that shows to be missing.
#pragma once

#include <algorithm>
#include <vector>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

class ProcessTree {
 public:
  explicit ProcessTree(const Trace& trace);

  // Orders one row for each image as a tree. Leaves out a fork that only went on to exec.
  std::vector<ProcessSummary> arrange(std::vector<ProcessSummary> rows) const;

  // What the kernel says was read, less what the shim accounts for.
  std::optional<uint64_t> unseen_bytes() const;

  // Programs that were started and whose reads could not be seen.
  std::vector<UntracedProgram> untraced_programs() const;

  // Images with no end, such as those that were killed.
  uint64_t unfinished() const;
  // Those that the tracer saw being killed, and whose traces it could finish.
  uint64_t killed() const;
  // Of a process that no traced one started, if it is known not to be 0.
  std::optional<int> failed_status() const;

 private:
  static constexpr size_t kNone = SIZE_MAX;
  struct Node {
    size_t parent = kNone;  // the image that forked it, or that it replaced by exec
    bool replaces_parent = false;
    bool is_replaced = false;
  };

  struct Subtree {
    uint64_t explained = 0;
    uint64_t unseen = 0;
    uint64_t counted = abi::Usage::kUnknown;  // by the kernel, for the last image of this process
  };

  uint64_t count_unless_stopped(bool (*counts)(const Image&)) const;
  uint64_t explained_by(size_t index) const;
  // One for each image, and then one for them all.
  std::vector<Subtree> add_up_subtrees() const;
  // The most that an untraced process can have read, which an image has started or become. Nothing for the
  // command itself.
  std::optional<uint64_t> most_read_by(const std::vector<Subtree>& subtrees, size_t image, uint32_t child_pid,
                                       std::optional<uint64_t> all_unseen) const;
  // The first program that this process ran from that time on, or null.
  const Image* image_after(const std::string& host, uint32_t pid, uint64_t monotonic_ns) const;

  const Trace& trace_;
  const bool any_stood_down_ = std::ranges::any_of(
      trace_.images, [](const Image& each) { return each.header.ending == abi::Ending::stopped; });
  std::vector<Node> nodes_;
  std::map<std::pair<std::string, uint32_t>, std::vector<size_t>> by_pid_;
};

}  // namespace readshim
