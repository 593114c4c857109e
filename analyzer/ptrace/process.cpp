#include "analyzer/ptrace/process.h"

#include <algorithm>

namespace readshim::outside {

Process::Process(const TraceSettings& settings, FileSystems& systems, pid_t pid, pid_t parent,
                 abi::Origin origin)
    : trace(settings, pid, parent, origin),
      log(trace),
      names(trace, systems),
      mappings(trace),
      contexts(trace, log, names),
      rings(trace, log, names),
      pid_(pid),
      running_{pid} {}

void Process::start_program(const Process* before) {
  command_ = read_text(proc_path(pid_, "cmdline"), abi::kLongestCommand).value_or("");
  trace.append_fact(abi::CommandFact{}, command_);
  loader_ = find_loader(pid_);
  if (before != nullptr) ended_threads_device_bytes_ = before->ended_threads_device_bytes_;
  trace.header().start_usage = usage(pid_);
  trace.save_header();
}

void Process::start_as_child(const Process& parent, bool with_mappings) {
  command_ = parent.command_;
  trace.append_fact(abi::CommandFact{}, command_);
  loader_ = parent.loader_;
  if (with_mappings) mappings.inherit(parent.mappings, names);
  rings.inherit(parent.rings);
}

abi::Usage Process::usage(pid_t thread) const {
  abi::Usage usage = usage_of_process(thread);
  usage.device_bytes = ended_threads_device_bytes_;
  for (const pid_t each : running_) usage.device_bytes += device_bytes_of_thread(each);
  return usage;
}

// When another thread ends the process, the kernel may let this one go without a stop. So the first thread
// that learns of the end takes the final counts, and the last thread takes them again.
void Process::thread_is_ending(pid_t thread, int signal) {
  if (!running_.contains(thread)) return;
  if (!has_other_threads() || (signal != 0 && !had_last_look_)) take_last_look(thread);
  if (signal != 0) trace.append_fact(abi::FailureFact{{}, static_cast<uint16_t>(128 + signal), 1});
  ended_threads_device_bytes_ += device_bytes_of_thread(thread);
  running_.erase(thread);
  // Its parent may learn of the end before we do, and read the trace at once.
  if (running_.empty()) end(abi::Ending::exit);
}

void Process::thread_has_ended(pid_t thread) {
  running_.erase(thread);
  rings.end_thread(thread);
  log.end_thread(static_cast<uint32_t>(thread));
}

void Process::collect_results(pid_t thread) {
  contexts.collect_results(thread);
  rings.catch_up(thread);
}

void Process::take_last_look(pid_t thread) {
  note_if_hidden(thread);
  collect_results(thread);
  mappings.count_for_the_last_time(thread);
  trace.header().end_usage = usage(thread);
  if (const auto limit = read_number(proc_path(thread, "limits"), "Max open files"))
    trace.header().descriptor_limit = *limit;
  had_last_look_ = true;
}

void Process::exec_failed() {
  mappings.resume_counting();
  had_last_look_ = false;
}

void Process::end(abi::Ending ending) {
  log.assume_results(UINT64_MAX);
  if (had_last_look_) trace.header().ending = ending;
  trace.save_header();
  trace.close();
}

void Process::catch_up() {
  constexpr uint64_t kPatienceNs = 10'000'000'000;
  if (!running_.empty()) collect_results(*running_.begin());
  log.assume_results(std::max(monotonic_ns(), kPatienceNs) - kPatienceNs);
}

void Process::note_if_hidden(pid_t thread) {
  if ((trace.header().gaps & abi::kGapHidden) == 0 && is_hidden(thread)) trace.note_gap(abi::kGapHidden);
}

std::optional<Inode> Process::inode_of(Descriptor descriptor) {
  const std::optional<Inode> inode = descriptor.inode();
  if (!inode) note_if_hidden(descriptor.thread);
  return inode;
}

void Process::note_descriptor(int fd) {
  uint32_t& peak = trace.header().peak_descriptors;
  peak = std::max(peak, static_cast<uint32_t>(fd) + 1);
}

}  // namespace readshim::outside
