// What a summary knows of the run as a whole, apart from its reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/summary/device_time.h"
#include "analyzer/trace/policy.h"
#include "analyzer/trace/run_notes.h"
#include "shim/abi/trace_format.h"

namespace readshim {

// What was run, and how it was traced.
struct Invocation {
  std::vector<std::string> command;
  std::vector<std::string> options;  // see RunNotes
  bool command_is_whole = true;      // the shim keeps only the start of a long one
  std::string folder;                // where the command ran, if that is known and is not the current one
  std::string input;
  bool had_nameless_input = false;
  std::string policy_text;  // as the trace has it
  Policy policy;            // `native` if that is empty, or from a later version
  std::vector<std::string> hosts;
  abi::LogMode log = abi::LogMode::calls;
  abi::TouchMode touch = abi::TouchMode::bound;
  bool is_by_ptrace = false;
  std::optional<Attachment> attachment;
  ContainerWay container;
  bool changed_user = false;
  std::optional<int> exit_status;
  std::optional<double> ready_seconds;

  bool is_on_standby() const { return attachment && attachment->reads_by == "library"; }
  // No policy reaches the program, and it cannot be run again under one. So only its reads can be.
  bool needs_replay() const { return is_by_ptrace || attachment; }
};

// What the run took of the machine, and its limits. These are of all files, whatever the filter.
struct Resources {
  std::optional<uint64_t> device_bytes;
  std::string uncounted_file;  // whose file system leaves those unknown, if one does
  std::optional<Usage> usage;  // the launcher's counts, if they are of all the processes and of the same time
  Device device;
  double eviction_seconds = 0;                   // of the run's time, in which the shim made its files cold
  std::vector<std::string> read_ahead_settings;  // see RunNotes
  std::optional<uint64_t> minor_faults;
  std::optional<uint64_t> major_faults;
  std::optional<uint64_t> swap_bytes;
  std::optional<uint64_t> memory_bytes;  // that it could have used
  std::optional<CapUsage> cap;
  bool was_reclaimed = false;   // by the cap
  uint64_t bytes_past_cap = 0;  // of files that were cached at the end, and did not count against the cap
  uint64_t trace_bytes = 0;
  Amount copy_memory_bytes = 0;  // the most that preread's copies took at once, in all processes
  std::optional<uint64_t> peak_mappings;
  std::optional<uint64_t> max_map_count;
  std::optional<uint64_t> peak_descriptors;
  std::optional<uint64_t> descriptor_limit;

  Amount device_requests() const {
    return !device_bytes ? Amount() : *device_bytes == 0 ? Amount(0) : usage ? requests_of(*usage) : Amount();
  }
  std::optional<Usage> usage_without_eviction() const {
    std::optional<Usage> own = usage;
    if (!own || eviction_seconds >= own->wall_seconds) return own;
    own->wall_seconds -= eviction_seconds;
    own->system_seconds = std::max(0.0, own->system_seconds - eviction_seconds);
    return own;
  }
};

}  // namespace readshim
