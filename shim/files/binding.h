// A binding is a rule, its strategy and that strategy's state, for one open file.
//
// The file publishes its current binding in one pointer, so a reader sees all three together, and rebind() in
// core/bindings.h can swap them while other threads read. A binding that is swapped out keeps what it has
// mapped or opened, ready to be swapped in again, and lives as long as its file. So whoever has pinned the
// file may go on using any of its bindings.
#pragma once

#include <cstddef>

#include "shim/abi/policy.h"
#include "shim/base/lane.h"
#include "shim/base/lock.h"
#include "shim/files/guard_state.h"

namespace readshim::shim {

struct OpenFile;
class Binding;

// A file that `entry` has pinned, the binding that this read uses, and the program's descriptor.
struct Access {
  const Entry& entry;
  OpenFile& file;
  Binding& binding;
  int fd;
};

struct Served {
  size_t bytes = 0;                        // put at the start of the buffer
  abi::Reason reason = abi::Reason::none;  // why no more, or why not in the way asked for
  bool at_end = false;                     // the file ends here; otherwise the caller reads the rest
};

// What a strategy needs of the rest of the shim. Each costs the program something, so it is done only if
// some rule of the policy needs it.
struct Needs {
  bool reads = false;      // to be given the file's reads, and so to have its position and size followed
  bool bus_guard = false;  // it touches mappings, so SIGBUS and the program's signal masks must be watched
  bool locks = false;      // to hear of a POSIX lock before it is taken
  bool changes = false;    // it keeps data, so the process's writes and lock calls must be counted
  bool misaligned_reads = false;  // to be given even those reads that O_DIRECT would refuse
  bool ring = false;      // it keeps reads in flight, so a place for a ring must be found at the start
  bool mappings = false;  // to fill copies of the program's mappings, through read()
  bool hints = false;     // to drop the program's prefetching; asked for by a rule, and not by its strategy
  bool guard = false;     // it keeps state about its files, and the rule does not say `libc-only`

  bool takes_files() const { return reads || mappings || hints; }
};

class Binding {
 public:
  Binding(const abi::Rule& its_rule, Needs its_needs) : rule(its_rule), needs(its_needs) {}
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

  // The binding is about to serve the file, or the file's flags or size have changed. Returns Reason::none
  // to be given its reads, or why they should be made as the program made them.
  virtual abi::Reason attach(OpenFile& /*file*/, int /*fd*/) { return abi::Reason::same_call; }
  // Another binding is about to serve the file.
  virtual void detach(OpenFile& /*file*/, int /*fd*/) {}
  virtual Served read(const Access& /*access*/, char* /*buffer*/, size_t /*length*/, uint64_t /*offset*/) {
    return {0, abi::Reason::same_call};
  }
  // The program is about to take a POSIX lock on the file. Only with Needs::locks.
  virtual void before_posix_lock(const Lock& /*lock*/) {}

  // These three are called only if `holds_resources`.
  // The last moment at which `fd` is the file's: before its last close, or at the end of the process.
  virtual void finish(const Entry& /*entry*/, int /*fd*/) {}
  // Lets go of all that refers to the file itself, at once. Other threads may still be reading.
  virtual void release(const Lock& /*lock*/) {}
  // Frees memory, once no thread uses the file any more.
  virtual void dispose() {}

  bool is_serving() const {
    return fallback.load(kRelaxed) == abi::Reason::none && refusal_to_keep_state(rule) == abi::Reason::none;
  }

  const abi::Rule& rule;
  // Why the file's reads are made as the program made them, or Reason::none if they come to read().
  std::atomic<abi::Reason> fallback{abi::Reason::same_call};
  const Needs needs;
  std::atomic<bool> holds_resources{false};
  Binding* older = nullptr;  // the file's next binding

 protected:
  ~Binding() = default;
};

}  // namespace readshim::shim
