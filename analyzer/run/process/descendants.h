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
};

// Empty if /proc is missing, or shows another pid namespace, whose numbers would mean other processes.
std::vector<Descendant> descendants_of(pid_t ancestor);

// Adds up the counts, and keeps the larger peak of memory. Leaves the wall time and the exit status.
void add_usage(Usage& sum, const Usage& more);
// What the counts grew by. The peak of memory, the wall time and the exit status are those of `after`.
Usage usage_between(const Usage& before, Usage after);

}  // namespace readshim
