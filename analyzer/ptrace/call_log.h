// One image's calls, on their way into its trace.
//
// A read that is submitted has no result until later, and a thread's records must keep their order. So it
// waits in a queue, and all later calls wait behind it. One that waits too long keeps the result that was
// assumed.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "analyzer/ptrace/trace_writer.h"

namespace readshim::outside {

class CallLog {
 public:
  // Names a submitted read.
  using Ticket = uint64_t;

  explicit CallLog(TraceWriter& trace) : trace_(trace) {}

  // For a call that has just returned.
  void add(abi::Call call, int64_t result);

  // For a call that is whole. It may not reach the file before flush().
  void add_later(abi::Call call);
  void flush();

  // `call.result` is what to record if its completion is never seen.
  Ticket submit(const abi::Call& call);
  void complete(Ticket ticket, int64_t result);
  // For a read whose offset is learnt only as it ends. Call it before complete().
  void set_offset(Ticket ticket, int64_t offset);
  // The kernel did not take it after all.
  void withdraw(Ticket ticket);
  // Stops waiting for the reads that were submitted before this time.
  void assume_results(uint64_t before);

  void end_thread(uint32_t thread);

 private:
  enum class State : uint8_t { in_flight, done, withdrawn, end_of_thread };
  struct Entry {
    abi::Call call;
    State state;
  };
  // The chunk that one thread's records go to. A later thread takes it over.
  struct ThreadLog {
    PlacedChunk chunk = {};
    uint64_t chunk_bytes = 0;  // of all its chunks so far
    abi::CallCodec codec = {};
    std::string unwritten = {};  // the end of what the chunk has used
  };
  struct Tally : abi::TallyFact {
    uint64_t position = 0;
  };

  void push(const Entry& entry);
  Entry* find(Ticket ticket);
  void write_ready(uint64_t assume_before = 0);
  ThreadLog& log_of(uint32_t thread);
  bool encode(ThreadLog& log, const abi::Call& call);
  bool flush(ThreadLog& log);
  bool record(const abi::Call& call);
  void count(const abi::Call& call);

  TraceWriter& trace_;
  std::deque<Entry> queue_;
  Ticket first_ticket_ = 0;
  std::unordered_map<uint32_t, ThreadLog> logs_;
  std::vector<ThreadLog> spare_logs_;
  std::unordered_map<uint64_t, Tally> tallies_;
};

}  // namespace readshim::outside
