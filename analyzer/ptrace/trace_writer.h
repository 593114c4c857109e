// The tracer's sink for one trace file. It uses pwrite, since a mapping could raise SIGBUS on a full disk and
// end the tracer. What publishes a record is written after it, so the file can be read at any moment.
#pragma once

#include <string_view>

#include "analyzer/base/file.h"
#include "shim/abi/record_writer.h"

namespace readshim::outside {

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

struct TraceSettings {
  File folder;
  abi::LogMode log;
  abi::TouchMode touch;
  uint64_t max_trace;
  uint32_t gaps = abi::kByPtrace;  // that every trace starts with
};

// A chunk of the file, and our copy of its head.
struct PlacedChunk : abi::Chunk {
  uint64_t position = 0;

  explicit operator bool() const { return position != 0; }
  uint64_t end_of_used() const { return position + sizeof(abi::Chunk) + used; }
};

class TraceWriter : public abi::RecordWriter<TraceWriter> {
 public:
  // If the file cannot be made, all that follows does nothing.
  TraceWriter(const TraceSettings& settings, pid_t pid, pid_t parent, abi::Origin origin);

  explicit operator bool() const { return static_cast<bool>(file_); }

  const TraceSettings& options() const { return settings_; }
  // Changes reach the file with save_header().
  abi::Header& header() { return header_; }
  void save_header();
  // For a process that was noticed only after it had made a call at this time.
  void start_by(uint64_t time_ns);
  void note_gap(abi::Gap gap);
  // Accounts for bytes that the kernel counts as read.
  void explain(uint64_t bytes);

  PlacedChunk put_chunk(abi::Chunk head);
  // Where the fact starts, or 0 if there is no room.
  template <class Fact>
  uint64_t put_fact(const Fact& fact, std::span<const std::byte> tail) {
    return put_bytes(
        fact.head,
        std::string(bytes_of(fact)).append(reinterpret_cast<const char*>(tail.data()), tail.size()));
  }

  bool write_at(uint64_t position, std::string_view bytes);

  // Lets go of the file, which tells others that it is no longer written.
  void close() { file_ = File(); }

 private:
  uint64_t put_bytes(abi::FactHead head, std::string fact);

  const TraceSettings& settings_;
  File file_;
  abi::Header header_ = {};
  PlacedChunk facts_;
};

}  // namespace readshim::outside
