// Turns the events of system calls into the calls of a trace.
//
// An event has only a descriptor's number, and /proc is asked for its file a moment later, by when the number
// may be another file's. So a call waits until all events up to that look have come. If the descriptor was
// closed before it, the call has no file.
#pragma once

#include <atomic>
#include <deque>

#include "analyzer/attach/call_events.h"
#include "analyzer/attach/watched.h"
#include "analyzer/ptrace/tracee.h"

namespace readshim::outside {

class CallFollower {
 public:
  // Starts to listen. Throws Error if tracepoints are not to be had.
  CallFollower(WatchedFamily& family, std::span<const pid_t> threads);

  // What it misses counts from now on, as the trace's window does.
  void begin_window() { window_from_ns_ = monotonic_ns(); }
  // Stops, and adds what it missed.
  void finish(Attachment& attachment);

 private:
  // One descriptor, from when we first meet it until it is closed.
  struct Opened {
    FileNames::Name file;  // null unless it holds data
    bool was_found = false;
    bool is_by_path = false;  // so it is most likely a file, even if it cannot be named
    Descriptor::State state;
    uint64_t looked_until_ns = 0;
    uint64_t closed_ns = UINT64_MAX;
    int64_t position = abi::kUnknownOffset;
    bool has_used_look = false;  // for its position

    bool is_named() const { return was_found && closed_ns > looked_until_ns; }
  };
  struct Begun {
    Syscall call;
    std::shared_ptr<Opened> opened;
  };
  struct Waiting {
    pid_t pid;
    abi::Call call;
    std::shared_ptr<Opened> opened;
  };

  void receive(std::span<const CallEvent> events, uint64_t until_ns);
  void enter(const CallEvent& event);
  void leave(const CallEvent& event);
  void follow_read(const Begun& begun, const CallEvent& exit, abi::Call& call);
  std::shared_ptr<Opened> look_up(pid_t pid, int fd);
  void close(pid_t pid, int first, int last, uint64_t time_ns);
  void write(const Waiting& waiting);

  WatchedFamily& family_;
  std::map<std::pair<pid_t, int>, std::shared_ptr<Opened>> descriptors_;
  std::unordered_map<pid_t, Begun> begun_;  // by thread
  std::deque<Waiting> waiting_;
  std::map<pid_t, uint64_t> explained_;  // bytes, since the last batch
  Attachment missed_;
  std::atomic<uint64_t> window_from_ns_{UINT64_MAX};
  std::unique_ptr<CallEvents> events_;
};

}  // namespace readshim::outside
