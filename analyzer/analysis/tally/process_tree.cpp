#include "analyzer/analysis/tally/process_tree.h"

#include <functional>
#include <set>

namespace readshim {
namespace {

constexpr uint64_t kUnknown = abi::Usage::kUnknown;
constexpr std::array<std::string_view, 2> kViaPtrace{"--via", "ptrace"};

bool is_only_for_mappings(const Image& image) { return (image.header.gaps & abi::kBesideLibrary) != 0; }

std::string name_of_program(const Image& image) {
  return image.command.empty() ? "" : std::string(abi::base_name(image.command[0]));
}

}  // namespace

ProcessTree::ProcessTree(const Trace& trace) : trace_(trace), nodes_(trace.images.size()) {
  const auto latest = [&](const std::string& host, uint32_t pid) {
    const auto found = by_pid_.find({host, pid});
    return found != by_pid_.end() ? found->second.back() : kNone;
  };
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Image& image = trace.images[i];
    if (is_only_for_mappings(image)) continue;
    const size_t earlier =
        image.header.origin == abi::Origin::exec ? latest(image.host, image.header.pid) : kNone;
    nodes_[i].replaces_parent = earlier != kNone && trace.images[earlier].header.ending == abi::Ending::exec;
    nodes_[i].parent = nodes_[i].replaces_parent ? earlier : latest(image.host, image.header.parent_pid);
    if (nodes_[i].replaces_parent) nodes_[earlier].is_replaced = true;
    by_pid_[{image.host, image.header.pid}].push_back(i);
  }
}

std::vector<ProcessSummary> ProcessTree::arrange(std::vector<ProcessSummary> rows) const {
  constexpr unsigned kDeepest = 32;
  std::vector<std::vector<size_t>> children(nodes_.size());
  std::vector<size_t> pending;
  for (size_t i = nodes_.size(); i-- > 0;)
    (nodes_[i].parent == kNone ? pending : children[nodes_[i].parent]).push_back(i);
  std::vector<ProcessSummary> ordered;
  while (!pending.empty()) {
    const size_t i = pending.back();
    pending.pop_back();
    for (const size_t child : children[i]) {
      rows[child].depth = std::min(kDeepest, rows[i].depth + (nodes_[child].replaces_parent ? 0 : 1));
      pending.push_back(child);
    }
    const bool only_a_fork = trace_.images[i].header.origin == abi::Origin::fork && nodes_[i].is_replaced &&
                             rows[i].read_calls == 0U && children[i].size() == 1;
    if (!only_a_fork && !is_only_for_mappings(trace_.images[i])) ordered.push_back(std::move(rows[i]));
  }
  return ordered;
}

// What the shim saw in one image, plus what the loader read before the shim began.
uint64_t ProcessTree::explained_by(size_t index) const {
  constexpr uint64_t kMostForLoader = 256 << 10;  // it reads under 1 KiB of each library
  const abi::Header& header = trace_.images[index].header;
  uint64_t explained = 0;
  for (const abi::Stripe& stripe : header.explained_chars) explained += stripe.value;
  if (header.start_usage.read_chars == kUnknown) return explained;
  const Node& node = nodes_[index];
  const uint64_t before = node.replaces_parent ? trace_.images[node.parent].header.end_usage.read_chars : 0;
  const uint64_t at_start = excess(header.start_usage.read_chars, before);
  // With no launcher, what a first process read before the library was preloaded is not this run's.
  return explained +
         (node.parent == kNone && trace_.runs.empty() ? at_start : std::min(at_start, kMostForLoader));
}

// A process's count includes the children that it waited for, and we cannot tell which those were. So each
// subtree takes the larger of two lower bounds: its root's count less all that is explained, or its parts'.
std::vector<ProcessTree::Subtree> ProcessTree::add_up_subtrees() const {
  std::vector<Subtree> subtrees(nodes_.size() + 1);
  Subtree& all = subtrees.back();
  for (size_t i = nodes_.size(); i-- > 0;) {
    const abi::Header& header = trace_.images[i].header;
    Subtree& own = subtrees[i];
    own.explained += explained_by(i);
    if (own.counted == kUnknown && header.ending != abi::Ending::none)
      own.counted = header.end_usage.read_chars;
    if (own.counted != kUnknown && !nodes_[i].replaces_parent) {
      all.counted = 0;
      own.unseen = std::max(own.unseen, excess(own.counted, own.explained));
    }
    Subtree& parent = nodes_[i].parent == kNone ? all : subtrees[nodes_[i].parent];
    parent.explained += own.explained;
    parent.unseen += own.unseen;
    if (nodes_[i].replaces_parent) parent.counted = own.counted;
  }
  return subtrees;
}

std::optional<uint64_t> ProcessTree::most_read_by(const std::vector<Subtree>& subtrees, size_t image,
                                                  uint32_t child_pid,
                                                  std::optional<uint64_t> all_unseen) const {
  while (image != kNone && (trace_.images[image].header.pid == child_pid || nodes_[image].replaces_parent))
    image = nodes_[image].parent;
  if (image == kNone) return std::nullopt;
  // A parent's count lacks a child that outlived it. The whole run's has it, and may be the larger for no
  // other reason than that the shim stood down somewhere.
  return any_stood_down_ && subtrees[image].counted != kUnknown ? subtrees[image].unseen : all_unseen;
}

std::optional<uint64_t> ProcessTree::unseen_bytes() const {
  const Subtree all = add_up_subtrees().back();
  bool measured = all.counted != kUnknown;
  uint64_t counted = 0;
  for (const RunNotes& run : trace_.runs) {
    if (!run.logged) return std::nullopt;
    measured = measured || run.usage.read_chars;
    counted += run.usage.read_chars.value_or(0);
  }
  return measured ? std::optional(std::max(all.unseen, excess(counted, all.explained))) : std::nullopt;
}

const Image* ProcessTree::image_after(const std::string& host, uint32_t pid, uint64_t monotonic_ns) const {
  const auto found = by_pid_.find({host, pid});
  if (found == by_pid_.end()) return nullptr;
  for (const size_t i : found->second) {
    const abi::Header& header = trace_.images[i].header;
    if (header.origin == abi::Origin::exec && header.start.monotonic_ns >= monotonic_ns)
      return &trace_.images[i];
  }
  return nullptr;
}

std::vector<UntracedProgram> ProcessTree::untraced_programs() const {
  const std::string this_host = host_name();
  // In a new pid namespace a program knows itself by another number than its parent does, so only its name
  // shows that it was traced.
  std::set<std::string> parentless;
  for (size_t i = 1; i < nodes_.size(); ++i) {
    if (nodes_[i].parent == kNone) parentless.insert(name_of_program(trace_.images[i]));
  }
  std::map<std::string, InspectedProgram> inspected;
  std::map<std::string, UntracedProgram> untraced;
  const auto check = [&](const std::string& host, const std::string& path, const Image* image,
                         abi::Obstacle obstacle, const std::function<std::optional<uint64_t>()>& bound) {
    const auto [found, is_new] = inspected.try_emplace(path, InspectedProgram{ProgramKind::ordinary, path});
    if (is_new && host == this_host) found->second = inspect_program(path);
    const InspectedProgram& program = found->second;
    const bool can_load_library =
        program.kind == ProgramKind::ordinary || program.kind == ProgramKind::privileged;
    // A static program may run a traced one under its pid. But if that has its name, the file has changed
    // since.
    const bool left_trace = image != nullptr
                                ? can_load_library || name_of_program(*image) == abi::base_name(path)
                                : can_load_library && obstacle == abi::Obstacle::none &&
                                      parentless.contains(std::string(abi::base_name(path)));
    if (left_trace && program.kind != ProgramKind::go) return;
    UntracedProgram& entry = untraced[program.path];
    // A Go program that left a trace has reads of its own in it, and is no helper.
    const auto most = left_trace ? std::nullopt : bound();
    const bool is_bounded = most && (entry.starts == 0 || entry.most_read_bytes);
    entry = {program, std::max(entry.obstacle, obstacle), entry.starts + 1,
             is_bounded ? std::max(most, entry.most_read_bytes) : std::nullopt};
  };
  for (const RunNotes& run : trace_.runs) {
    // A tracer sees every kind of program, and its images name none that they started.
    const bool by_ptrace = std::search(run.options.begin(), run.options.end(), kViaPtrace.begin(),
                                       kViaPtrace.end()) != run.options.end();
    if (run.logged && !by_ptrace && !run.attachment)
      check(run.host, run.program, image_after(run.host, run.pid, 0), abi::Obstacle::none,
            [] { return std::nullopt; });
  }
  const std::vector<Subtree> subtrees = add_up_subtrees();
  const std::optional<uint64_t> all_unseen = unseen_bytes();
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Image& image = trace_.images[i];
    std::map<uint64_t, abi::Obstacle> obstacles;
    for (const abi::ObstacleFact& fact : image.obstacles) obstacles[fact.monotonic_ns] = fact.obstacle;
    for (const auto& exec : image.execs) {
      if (exec.failed == 0)
        check(image.host, exec.tail, image_after(image.host, exec.pid, exec.monotonic_ns),
              obstacles[exec.monotonic_ns], [&] { return most_read_by(subtrees, i, exec.pid, all_unseen); });
    }
  }
  return map_to(untraced, [](const auto& entry) { return entry.second; });
}

uint64_t ProcessTree::count_unless_stopped(bool (*counts)(const Image&)) const {
  // A server that outlasted its load was sampled then, and how it was stopped takes nothing from the figures.
  std::set<std::pair<std::string_view, uint32_t>> stopped;
  for (const RunNotes& run : trace_.runs) {
    if (!run.load) continue;
    for (const uint32_t pid : run.load->running_pids) stopped.emplace(run.host, pid);
  }
  return std::ranges::count_if(trace_.images, [&](const Image& image) {
    return counts(image) && !stopped.contains({image.host, image.header.pid});
  });
}

uint64_t ProcessTree::unfinished() const {
  return count_unless_stopped([](const Image& image) {
    return image.header.ending == abi::Ending::none && (image.header.gaps & abi::kAttached) == 0;
  });
}

uint64_t ProcessTree::killed() const {
  return count_unless_stopped([](const Image& image) { return image.failure.was_killed != 0; });
}

std::optional<int> ProcessTree::failed_status() const {
  for (const Image& image : trace_.images) {
    if (image.failure.exit_status != 0 && !by_pid_.contains({image.host, image.header.parent_pid}))
      return image.failure.exit_status;
  }
  return std::nullopt;
}

}  // namespace readshim
