// The `chunk` and `depth` options: sequential reads are served from large ones, which may be started early.
//
// What is read ahead may never be used, so it is kept in proportion to the *run*: the bytes that the reader
// has taken in sequence. Pieces grow to `chunk`, and then their number to `depth`. A seek, and anything that
// discards the queue, starts a new run.
//
// Another process may write to what has been read ahead. Unless the file is stable, its change time is
// therefore taken before anything is kept, and checked after each read that was served from the queue. Only
// direct reads can be checked so: see files/change_time.h.
#pragma once

#include <optional>

#include "shim/files/change_time.h"
#include "shim/strategies/ahead_queue.h"
#include "shim/trace/ahead_tally.h"

namespace readshim::shim {

// The read-ahead of one open file. A strategy that uses it must set Needs::bus_guard and Needs::changes.
class ReadAhead {
 public:
  // How a strategy gets the file's bytes.
  struct Source {
    FunctionRef<Served(char* buffer, size_t length, uint64_t offset)> fetch;
    // For a strategy that takes `depth`.
    std::optional<FunctionRef<Start(const Lock& lock, Flight& flight)>> start;
  };

  // Why the rule's `chunk` cannot be had for this file, or Reason::none.
  static abi::Reason refusal(const abi::Rule& rule, const OpenFile& file);
  static bool is_wanted(const abi::Rule& rule, const OpenFile& file) {
    return rule.chunk != 0 && refusal(rule, file) == abi::Reason::none;
  }

  // Serves what it can of the range from the queue, and fetches the rest.
  Served read(const Access& access, char* buffer, size_t length, uint64_t offset, const Source& source);

  // As Binding's.
  void finish(const Entry& entry);
  void release(const Lock& lock) { queue_.release(lock); }
  void dispose() { queue_.dispose(); }

 private:
  // One of the program's reads.
  struct Reading {
    const Access& access;
    const Source& source;
    PinnedView guard;
    size_t length;
    uint64_t run_before = 0;
    bool is_sequential = false;
    abi::Reason obstacle = abi::Reason::none;
  };

  abi::Reason obstacle_for(const Access& access) const;
  // Returns how many bytes it served, and what stood in the way of more.
  Served serve(const Access& access, char* out, size_t length, uint64_t offset, const Source& source);
  void start_over();
  void follow(Reading& reading, uint64_t offset);
  static size_t depth_for(const Reading& reading);
  // These three return the piece that holds `at`, or null.
  const Piece* find(Reading& reading, uint64_t at);
  const Piece* collect(Reading& reading, uint64_t at);
  const Piece* fetch(Reading& reading, uint64_t at);
  void fill(const Reading& reading, Piece& piece);
  bool can_check_for_writes(Reading& reading);
  bool may_keep(Reading& reading, uint64_t at);
  void send_ahead(Reading& reading, uint64_t from);

  std::atomic<abi::Reason> guard_refused_{abi::Reason::none};
  AheadQueue queue_;  // its turnstile also protects the members below
  AheadTally tally_;
  uint64_t stamp_ = 0;
  ChangeTime change_time_;                // taken before anything in the queue was read
  std::atomic<bool> is_outdated_{false};  // change_time_ has moved; set without the turnstile
  bool has_writer_ = false;               // the file has been seen to change
  uint64_t run_ = 0;
  uint64_t run_end_ = 0;
  // The last read, which starts a new run if the next one follows it.
  uint64_t last_begin_ = 0;
  uint64_t last_end_ = 0;
  bool is_crowded_ = false;
  abi::Reason why_waiting_ = abi::Reason::none;
};

}  // namespace readshim::shim
