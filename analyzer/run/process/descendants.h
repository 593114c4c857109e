// The processes below one process, as /proc shows them.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "analyzer/trace/run_notes.h"

namespace readshim {

struct Descendant {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  bool is_zombie = false;
  uint64_t faults_of_children = 0;  // of those that it has waited for
  Usage usage;                      // so far, with that of the children that it has waited for
  double own_cpu_seconds = 0;       // without them
  uint64_t start_ticks = 0;         // which tells it from a later process with its pid
};

// The process itself. Nothing if it is gone.
std::optional<Descendant> describe_process(pid_t pid);

// Empty if /proc is missing, or shows another pid namespace, whose numbers would mean other processes.
std::vector<Descendant> descendants_of(pid_t ancestor);

}  // namespace readshim
