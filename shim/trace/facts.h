// The trace's facts: files, mappings, stacks and the like. Any thread appends them, without a lock.
// They stay mapped, so a pointer to one is good for the life of the process and of its forks.
#pragma once

#include "shim/abi/record_writer.h"
#include "shim/base/settings.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

// The loader's argv, if it came before the first call. Asking /proc for it slows a short process by 2%.
inline READSHIM_INHERITED char* const* arguments_at_start = nullptr;

// Creates the trace file and records the command and the policy. False if it cannot be made.
bool start_facts(abi::Origin origin);
// For the end of a session, once logging is off. Every pointer into the trace leads to blank memory
// afterwards.
void end_facts(const Lock& lock);

// The shim's sink: places in the trace are pointers into its mappings, and null when there is no trace.
struct TraceWriter : abi::RecordWriter<TraceWriter> {
  static const Settings& options() { return settings; }
  static abi::Header& header() { return *trace_header; }
  static void note_gap(abi::Gap gap) { shim::note_gap(gap); }
  static abi::Chunk* put_chunk(abi::Chunk head) { return grow_trace_file(head); }
  template <class Fact>
  static Fact* put_fact(const Fact& fact, std::span<const std::byte> tail) {
    return reinterpret_cast<Fact*>(put_bytes(fact.head, std::as_bytes(std::span(&fact, 1)), tail));
  }
  static abi::FactHead* put_bytes(abi::FactHead head, std::span<const std::byte> fixed,
                                  std::span<const std::byte> tail);
};
// start_facts() makes it afresh in a child.
inline READSHIM_INHERITED TraceWriter writer;

}  // namespace readshim::shim
