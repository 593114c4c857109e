// The kernel's events for some threads and all that they start, through perf_event_open.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "analyzer/base/file.h"
#include "analyzer/base/machine.h"

namespace readshim {

// Takes the fields of a record in turn. Past its end they are 0.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : bytes_(bytes) {}

  template <class T>
  T take() {
    T value{};
    const size_t size = std::min(sizeof value, bytes_.size());
    std::memcpy(&value, bytes_.data(), size);
    bytes_.remove_prefix(size);
    return value;
  }
  Fields after(size_t bytes) const { return Fields(bytes_.substr(std::min(bytes, bytes_.size()))); }
  std::string_view text() const { return bytes_.substr(0, bytes_.find('\0')); }

 private:
  std::string_view bytes_;
};

// Any record but a sample ends with its time.
inline uint64_t time_of_record(std::string_view body) {
  return Fields(body).after(body.size() - std::min<size_t>(body.size(), 8)).take<uint64_t>();
}

// A buffer for each processor, since an event that children inherit can have one only if it is for one
// processor.
class PerfRings {
 public:
  // Each is `root_bytes` long with CAP_IPC_LOCK, and otherwise what `ulimit -l` allows.
  PerfRings(clockid_t clock, uint64_t root_bytes);
  ~PerfRings();
  PerfRings(const PerfRings&) = delete;
  PerfRings& operator=(const PerfRings&) = delete;

  // `filter` is for a tracepoint. A thread that has ended is left out. Throws Error.
  void add(perf_event_attr event, std::span<const pid_t> threads, const std::string& filter = "");

  size_t count() const { return rings_.size(); }
  void drain(size_t ring, const std::function<void(const perf_event_header&, std::string_view body)>& visit);
  uint64_t now() const;
  // Until a buffer is filling, or the time has passed; -1 is no limit. Returns false once stop() has been
  // called.
  bool wait(int milliseconds);
  void stop() const;

 private:
  struct Ring {
    int cpu;
    int fd;  // -1 once there is nothing to wait for
    char* memory;
  };
  void give_ring(const File& event, int cpu);

  clockid_t clock_;
  uint64_t bytes_;
  File stop_;
  std::vector<File> events_;
  std::vector<Ring> rings_;
  std::string copy_;
};

// Hands the events out on a thread of its own, in the order of their `time_ns`, until it is destroyed.
template <class Event>
class PerfStream {
 public:
  struct Reader {
    std::function<std::optional<Event>(const perf_event_header&, std::string_view body)> decode;
    // With the events that have come since, and a time before which there are no others.
    std::function<void(std::span<const Event> events, uint64_t until_ns)> receive;
    int patience_ms = -1;  // the longest that an event may wait, if there is a limit
  };

  PerfStream(std::unique_ptr<PerfRings> rings, Reader reader)
      : rings_(std::move(rings)), reader_(std::move(reader)), thread_([this] {
          while (rings_->wait(reader_.patience_ms)) deliver(rings_->now());
          deliver(UINT64_MAX);
        }) {}
  ~PerfStream() {
    rings_->stop();
    thread_.join();
  }
  PerfStream(const PerfStream&) = delete;
  PerfStream& operator=(const PerfStream&) = delete;

 private:
  // An event from after the first ring was looked at may have an earlier one that is still in there.
  void deliver(uint64_t until_ns) {
    for (size_t ring = 0; ring < rings_->count(); ++ring) {
      const auto sorted = static_cast<ptrdiff_t>(pending_.size());
      rings_->drain(ring, [&](const perf_event_header& header, std::string_view body) {
        if (auto event = reader_.decode(header, body)) pending_.push_back(std::move(*event));
      });
      std::ranges::inplace_merge(pending_, pending_.begin() + sorted, {}, &Event::time_ns);
    }
    const auto end =
        std::ranges::find_if(pending_, [&](const Event& event) { return event.time_ns >= until_ns; });
    reader_.receive({pending_.begin(), end}, until_ns);
    pending_.erase(pending_.begin(), end);
  }

  std::unique_ptr<PerfRings> rings_;
  Reader reader_;
  std::vector<Event> pending_;
  std::thread thread_;
};

}  // namespace readshim
