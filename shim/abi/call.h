// One logged call. The numbers of these enumerations are in released traces: append only.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "shim/abi/strategies.h"

namespace readshim::abi {

// Operations below `open` are reads, also those that a later version adds.
enum class Op : uint8_t {
  read,
  pread,
  readv,
  preadv,
  stdio_read,
  copy_file_range,
  sendfile,
  splice,
  aio_read,    // submitted through io_submit
  uring_read,  // through io_uring_enter
  open = 32,
  close,
  dup,
  lseek,
  mmap,
  munmap,
  mremap,
  madvise,
  fadvise,
  readahead,
  advise,  // not the program's call: the shim applied the policy's advice
};
constexpr bool is_read(Op op) { return op < Op::open; }

// Why a call was made as it was. The analyzer has the words for each.
enum class Reason : uint8_t {
  none,
  same_call,       // served: the strategy's call is the program's own
  direct_removed,  // served: the program's own call, less O_DIRECT
  failed,          // not a read: the call returned an error
  overridden,      // a hint that the policy replaced
  too_small,
  not_regular,
  end_of_file,
  file_grew,
  truncated,
  sigbus_blocked,
  sigbus_unhandled,
  map_failed,
  mapping_limit,
  address_limit,
  memory_locked,
  sparse_in_memory,
  direct_unsupported,
  direct_failed,
  already_direct,
  inherited_direct,
  locks_held,
  lease_held,
  descriptor_limit,
  kernel_copy,
  unusual_request,
  shared_position,
  busy,
  no_memory,
  written_unseen,
  lower_layer,
  remote_file,
  ends_in_zero,  // only in older traces
  residency_hidden,
  chunk_on_writable,
  writable_mapping,
  executable_mapping,
  shared_mapping,  // only in older traces
  exceeds_memory,
  mapping_changed,
  file_written,
  no_reads_in_flight,
  outlasts_slice,
  may_be_written,
  recently_written,
  may_race,
  no_guard,
  inline_calls,
  many_inline_calls,
  debugged,
  bound_to_libc,
  locked_beside_ring,
  dropped,  // not a read: a hint, or the MAP_POPULATE of an mmap, that `no-prefetch` left out
  unguarded_threads,
  out_of_time,
};

// What tallies are grouped by.
struct CallKind {
  Op op = Op::read;
  StrategyId strategy = StrategyId::native;  // what the policy chose for the file
  Reason reason = Reason::none;
  // Reads and opens: 1 if the program asked for O_DIRECT. Hints: the MADV_, POSIX_FADV_ or Advice number.
  uint8_t argument = 0;

  // As it lies in memory. Shifts keep it in a register, where a cast would load four bytes just stored apart.
  constexpr uint32_t bits() const {
    return static_cast<uint32_t>(op) | static_cast<uint32_t>(strategy) << 8 |
           static_cast<uint32_t>(reason) << 16 | static_cast<uint32_t>(argument) << 24;
  }
  constexpr bool served() const {
    return is_read(op) && serves_reads(strategy) && reason <= Reason::direct_removed;
  }
};
static_assert(sizeof(CallKind) == 4);

inline constexpr int64_t kUnknownOffset = -1;

struct Call {
  CallKind kind;
  uint32_t file = 0;  // 0: none
  uint32_t thread = 0;
  uint32_t stack = 0;  // 0: none
  uint64_t start = 0;  // ticks
  uint64_t duration = 0;
  int64_t offset = 0;
  uint64_t length = 0;
  int64_t result = 0;      // negative: -errno
  uint64_t rewritten = 0;  // the part of the result that the strategy served
  uint64_t detail = 0;     // open: flags; mmap: flags << 8 | protection; lseek: whence

  constexpr uint64_t bytes() const { return result > 0 ? static_cast<uint64_t>(result) : 0; }
};

}  // namespace readshim::abi
