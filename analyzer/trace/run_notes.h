// What the launcher saw from outside. Kept as JSON beside the trace files of the run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "analyzer/base/device.h"
#include "analyzer/base/disks.h"
#include "analyzer/base/mounts.h"

namespace readshim {

inline constexpr std::string_view kNotesSuffix = ".rsrun";

// What the kernel counted in the control group of --memory.
struct CapUsage {
  uint64_t cap_bytes = 0;
  std::optional<uint64_t> peak_bytes;  // with the page cache; from Linux 5.19
  uint64_t refault_bytes = 0;          // fetched again after the cap had pushed them out
  uint64_t reclaimed_bytes = 0;
  uint64_t cached_bytes = 0;  // at the end, at most
  uint64_t kills = 0;
  bool was_killed_by_oomd = false;  // systemd-oomd ends a whole group that is long short of memory
};

// Of a command and all its descendants.
struct Usage {
  double wall_seconds = 0;
  double user_seconds = 0;
  double system_seconds = 0;
  double unticked_seconds = 0;          // the CPU time that those two lack, where it is known that finely
  std::optional<double> ready_seconds;  // of a server, from its start until --ready succeeded
  uint64_t minor_faults = 0;
  uint64_t major_faults = 0;
  uint64_t device_bytes = 0;
  DiskUse disk;                               // that those seem to have come from
  std::optional<uint64_t> peak_memory_bytes;  // of the largest process
  std::optional<uint64_t> read_chars;
  int exit_status = 0;  // 128 + N for signal N
  std::optional<CapUsage> cap;

  bool was_killed_by_cap() const { return cap && cap->kills > 0; }
  double cpu_seconds() const { return user_seconds + system_seconds + unticked_seconds; }
};

// Adds up the counts, and keeps the larger peak of memory. Leaves the wall time and the exit status.
void add_usage(Usage& sum, const Usage& more);
// What the counts grew by. The disk, the peak of memory, the wall time and the exit status are those of
// `after`.
Usage usage_between(const Usage& before, Usage after);

// Pages of one mapping that were present when the launcher looked.
struct SampledPages {
  std::string image;  // the trace file's name
  uint32_t mapping = 0;
  uint32_t file = 0;
  std::vector<std::pair<uint64_t, uint64_t>> extents;
  // The extents have nothing that the prefaults among so many of the image's counts of pages made present.
  uint64_t settled_counts = 0;
};

struct FinalState {
  std::string path;
  uint64_t size = 0;
  std::optional<uint64_t> resident_bytes;
  std::optional<uint64_t> allocated_bytes;  // only on a disk, whose reads the kernel counts
  std::optional<uint64_t> modified_ns;
  bool counts_fetches = true;  // see abi::FileSystem
};

// The part of a server's life in which it was under the load.
struct Stretch {
  uint64_t from_realtime_ns = 0;
  uint64_t to_realtime_ns = 0;
  Usage usage;  // the server's; its peak of memory is of its whole life
  std::optional<uint64_t> unseen_bytes;
  std::vector<uint32_t> running_pids;  // at its end
};

// See first_touches.h.
struct TouchNotes {
  struct Module {
    std::string path;
    std::vector<uint8_t> build_id;
  };
  using Stack = std::vector<std::pair<uint32_t, uint64_t>>;  // modules and addresses, as in abi::Frame

  std::string source;     // "faults", "samples", or nothing
  std::string no_faults;  // why the samples had to do
  uint64_t count = 0;
  uint64_t missed = 0;  // events that the kernel or the launcher had no room for
  std::vector<std::pair<std::string, uint32_t>> files;  // a trace file's name, and an id in it
  std::vector<Module> modules;
  std::vector<Stack> stacks;
};

// Of a trace that `attach` made, or a profile of a process on standby.
struct Attachment {
  uint32_t pid = 0;
  std::string reads_by = {};        // "library", "tracepoints", or nothing
  std::string no_tracepoints = {};  // why not
  uint64_t lost_events = 0;
  // Reads of descriptors that were closed before they could be named. These were of files, and are in the
  // trace.
  uint64_t unnamed_reads = 0;
  uint64_t unnamed_bytes = 0;
  // These may as well have been of sockets or pipes, and are not.
  uint64_t doubtful_reads = 0;
  uint64_t doubtful_bytes = 0;
  bool has_ended = false;  // the process, before the trace did
  ForeignMounts mounts = {};
};

// For a command such as `docker run`, which only asks for the program to be started elsewhere.
struct ContainerWay {
  std::string client;  // empty for any other command
  // A shell command that starts readshim beside the program, and lacks only its arguments. May be empty.
  std::string start = {};
  std::vector<std::string> command = {};  // the program's, in there
  std::string advice = {};                // whole sentences
};

struct RunNotes {
  std::string host;
  std::vector<std::string> command;
  std::vector<std::string> options;  // --load, --user and the like, which a suggested command needs too
  std::string program;               // the file that was executed
  std::string input;                 // its standard input, if that was a file
  bool had_nameless_input = false;   // such as a pipe, which a suggested command cannot give it again
  std::string folder;                // the current one
  std::string written_in;  // the trace folder, if processes outlived the command and went on writing there
  std::string policy;
  bool logged = true;
  uint32_t pid = 0;
  uint64_t start_realtime_ns = 0;
  Usage usage;
  std::optional<Stretch> load;  // or for which we were attached
  std::optional<Attachment> attachment;
  ContainerWay container;
  bool changed_user = false;  // some process wrote its trace in the annex
  Device device;
  std::vector<std::string> read_ahead_settings;  // that were changed for it; see Storage
  std::optional<uint64_t> swap_bytes;
  std::optional<uint64_t> max_map_count;
  std::optional<uint64_t> memory_bytes;
  uint64_t peak_mappings = 0;
  uint32_t gaps = 0;
  std::vector<SampledPages> samples;
  TouchNotes touches;
  std::vector<FinalState> files;
};

std::string file_name_of(const RunNotes& notes);

// Both throw Error.
void save_notes(const RunNotes& notes, const std::string& folder);
RunNotes load_notes(const std::string& path);

bool looks_like_notes(const std::string& path);

}  // namespace readshim
