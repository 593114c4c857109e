// This process image's trace file: creating it, growing it, and its header.
#pragma once

#include <string_view>
#include <tuple>

#include "shim/abi/trace_format.h"
#include "shim/base/arch.h"
#include "shim/base/atomics.h"
#include "shim/base/fork.h"
#include "shim/base/threading.h"
#include "shim/trace/trace_guard.h"

namespace readshim::shim {

// Null while there is no trace file.
inline READSHIM_INHERITED abi::Header* trace_header = nullptr;

// Makes the folder if it is missing. Returns what is wrong with it, or nothing.
std::string_view prepare_trace_folder();

// Adds what the process knows of itself to the header. Returns the first chunk, or null when the file could
// not be made.
abi::Chunk* create_trace_file(abi::Header& header, abi::Chunk first);

// Appends a chunk that has this head, and maps it. Null when the file cannot grow.
abi::Chunk* grow_trace_file(abi::Chunk head);

// Records how the image ends, with the kernel's counters. Ending::none takes that back.
void end_trace(abi::Ending ending);

// Lets go of the file, and leaves it as it is.
void abandon_trace_file(const Lock& lock);

void note_gap(abi::Gap gap);

unsigned next_stripe();
inline READSHIM_THREAD_LOCAL unsigned thread_stripe = 0;
// Spreads threads over counters, so that they do not share a cache line.
inline unsigned stripe() {
  if (thread_stripe == 0) [[unlikely]] {
    thread_stripe = next_stripe();
  }
  return thread_stripe % std::tuple_size_v<decltype(abi::Header::explained_chars)>;
}

void count_known_read_guarded(uint64_t bytes);

// The kernel counts every byte that a process reads. This counts those that we know of, ours and the
// program's, so that the rest can be reported as unseen. Returns `result`.
inline long count_known_read(long result) {
  if (rarely(result <= 0 || trace_header == nullptr)) return result;
  if (rarely(trace_may_fault)) {
    count_known_read_guarded(static_cast<uint64_t>(result));
  } else if (is_only_thread()) {
    arch::add_locally(trace_header->explained_chars[0].value, static_cast<uint64_t>(result));
  } else {
    shared(trace_header->explained_chars[stripe()].value).fetch_add(static_cast<uint64_t>(result), kRelaxed);
  }
  return result;
}

}  // namespace readshim::shim
