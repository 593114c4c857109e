// Reads through Linux AIO.
//
// A context's id is the address of the ring that its results come to, and they stay there after the program
// has taken them. The ring has room for all that can be in flight, so a look before each io_submit misses
// none, and io_getevents need not stop.
#pragma once

#include <map>

#include "analyzer/ptrace/flights.h"

namespace readshim::outside {

class AioContexts {
 public:
  AioContexts(TraceWriter& trace, CallLog& log, FileNames& names) : trace_(trace), log_(log), names_(names) {}

  AtReturn submit(const Syscall& call);
  AtReturn destroy(const Syscall& call);
  void collect_results(pid_t thread);

 private:
  struct Context {
    Flights flights;
    uint32_t next_event = 0;
  };
  // False if there is no ring at that address.
  static bool collect(pid_t thread, uint64_t address, Context& context);

  TraceWriter& trace_;
  CallLog& log_;
  FileNames& names_;
  std::map<uint64_t, Context> contexts_;
};

}  // namespace readshim::outside
