// A running process, as it is seen from outside, and its trace file.
#pragma once

#include <mutex>
#include <set>

#include "analyzer/ptrace/call_log.h"
#include "analyzer/ptrace/mapping_table.h"
#include "analyzer/run/process/descendants.h"
#include "analyzer/run/tracing/fault_events.h"

namespace readshim::outside {

class Watched {
 public:
  Watched(const TraceSettings& settings, FileSystems& systems, pid_t pid, pid_t parent);

  // For a process that was there before us: its open files, its mappings with their hints, and their present
  // pages. Returns events that stand for its threads and mappings.
  std::vector<FaultEvent> take_stock();
  // Enters a mapping, unless it is known, or is no file, or is part of a program.
  void add_mapping(const FaultEvent& mapping);
  // `mappings` are all that it had at the time `as_of`, by the real-time clock.
  void keep_only(const std::vector<FaultEvent>& mappings, uint64_t as_of);
  void end(abi::Ending ending);

  TraceWriter trace;
  CallLog log;
  FileNames names;

 private:
  FileNames::Name name_mapped(const FaultEvent& mapping);
  void log_call(abi::Op op, const Mapping& mapping, uint64_t detail, int argument);
  void note_open_files();
  void note_hints();

  pid_t pid_;
  MappingTable mappings_;
  std::map<std::pair<std::string, uint64_t>, FileNames::Name>
      mapped_files_;  // by path and inode; null if it holds no data
  uint64_t newest_mapping_ns_ = 0;
};

// All the processes of a trace. Hold `mutex` for any use.
class WatchedFamily {
 public:
  explicit WatchedFamily(TraceSettings settings) : settings_(std::move(settings)) {}

  // Makes one if it is new.
  Watched& of(pid_t pid, pid_t parent = 0);
  void receive(const FaultEvent& event);
  // Ends the traces of those that are gone. It takes the mutex itself, as little as it can.
  void catch_up(const std::vector<Descendant>& running);
  void flush();
  void finish();

  std::mutex mutex;

 private:
  TraceSettings settings_;
  FileSystems systems_{false};
  std::map<pid_t, Watched> processes_;
  std::set<pid_t> missed_once_;
};

}  // namespace readshim::outside
