// The trace file of one process image, little-endian. The format only grows: see
// docs/reference/trace-format.md.
//
//   | Header | Chunk: facts ... | Chunk: calls of one thread ... | Chunk ... |
//
// The writer keeps the file mapped, and stores the word that publishes a record last.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "shim/abi/call.h"
#include "shim/abi/environment.h"

namespace readshim::abi {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8);

inline constexpr std::array<char, 8> kMagic{'r', 'e', 'a', 'd', 's', 'h', 'i', 'm'};
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr std::string_view kTraceSuffix = ".rstrace";
inline constexpr uint32_t kMaxChunkSize = 4 << 20;

enum class Origin : uint8_t { exec, fork };
enum class Ending : uint8_t { none, exit, exec, stopped };

// What the shim knows that it missed or could not do.
enum Gap : uint32_t {
  kGapStdio = 1U << 0,
  kGapIoUring = 1U << 1,
  kGapAio = 1U << 2,
  kGapSeccomp = 1U << 3,
  kGapSharedClone = 1U << 4,
  kGapPositionMoved = 1U << 5,
  kGapTraceFull = 1U << 6,
  kGapNoUnwinder = 1U << 7,
  kGapNoExactCount = 1U << 8,
  kGapLiburingLoaded = 1U << 9,
  kOwnRing = 1U << 10,            // no gap: an io_uring among the mappings may be the shim's
  kOwnAio = 1U << 11,             // nor this: one AIO context among them is the shim's
  kGapPolledRing = 1U << 12,      // a kernel thread takes requests from an io_uring, with no call to stop at
  kGapAssumedResults = 1U << 13,  // some submitted reads are recorded as returning all that the file had
  kGapForeignCalls = 1U << 14,  // system calls of another architecture, such as 32-bit ones, were let through
  kGapUnnamedFiles = 1U << 15,  // past the cap, some calls are counted under no file
  kConnected = 1U << 16,        // no gap: it connected a socket, as a client does
  kByPtrace = 1U << 17,  // nor this: the launcher wrote the trace from outside, so all its times are inflated
  kGapHidden = 1U << 18,  // the tracer was not allowed to look into the process
  // No gap: the trace covers a stretch of a process that was already running, and need not have an ending.
  kAttached = 1U << 19,
  kGapReads = 1U << 20,       // it was watched from outside, with no right to see its reads
  kFromOutside = 1U << 21,    // no gap: `attach` wrote the trace, and holds a lock on it meanwhile
  kBesideLibrary = 1U << 22,  // nor this: it has only the mappings of a process whose calls the library logs
};

struct ClockReading {
  uint64_t ticks;
  uint64_t monotonic_ns;
};

inline constexpr uint64_t kLongestDuration = uint64_t{1} << 56;  // in ticks

// The cycle counters of two processors may differ. A call that ends on the one that lags seems to end before
// it began, and its duration wraps around. Its true length is lost, so it counts as taking no time.
constexpr uint64_t without_step_back(uint64_t duration) {
  return duration > 0 - kLongestDuration ? 0 : duration;
}

// The kernel's counters. They run on through exec.
struct Usage {
  static constexpr uint64_t kUnknown = UINT64_MAX;
  uint64_t read_chars;  // rchar of /proc/PID/io: includes the children that were waited for
  uint64_t device_bytes;
  uint64_t minor_faults;
  uint64_t major_faults;
};

struct alignas(64) Stripe {
  uint64_t value;
};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t header_size;  // the first chunk starts here
  uint64_t file_size;    // the last chunk ends here
  uint32_t pid;
  uint32_t parent_pid;
  uint32_t page_size;
  uint32_t gaps;
  Origin origin;
  Ending ending;
  LogMode log;
  TouchMode touch;
  uint32_t lost_children;  // forked, but could not make a trace file
  uint64_t lost_calls;     // in neither a record nor a tally
  uint64_t lost_read_bytes;
  uint64_t start_realtime_ns;
  ClockReading start;
  ClockReading latest;  // with `start`, gives the length of a tick
  Usage start_usage;
  Usage end_usage;
  uint64_t descriptor_limit;
  uint32_t peak_descriptors;
  uint32_t peak_mappings;
  std::array<char, 72> host;
  // Their sum is the part of read_chars that the shim can account for, pipes and its own reads included.
  std::array<Stripe, 8> explained_chars;
};
static_assert(sizeof(Header) == 768);

enum class ChunkKind : uint32_t { facts = 0x54434146, calls = 0x4c4c4143 };  // "FACT", "CALL"

struct Chunk {
  ChunkKind kind;
  uint32_t size;  // with this header
  uint32_t used;  // calls: bytes of whole records that follow
  uint32_t reserved;
};
static_assert(sizeof(Chunk) == 16);

// Facts are 8-byte aligned records that any thread may append. A zero head ends them.
enum class FactKind : uint16_t {
  pending,
  command,
  policy,
  file,
  tally,
  mapping,
  pages,
  module,
  stack,
  exec,
  origin,
  vouched,
  cached,
  obstacle,
  copy,
  ahead,
  forbidden,
  prefault,
  failure,
  eviction,
  earlier
};

struct alignas(4) FactHead {
  FactKind kind;
  uint16_t words;  // the whole record, in units of 8 bytes
};

struct CommandFact {  // then `length` bytes: the arguments, each ending in NUL
  static constexpr FactKind kKind = FactKind::command;
  FactHead head;
  uint32_t length;
};

struct PolicyFact {  // then `length` bytes
  static constexpr FactKind kKind = FactKind::policy;
  FactHead head;
  uint32_t length;
};

enum class FileKind : uint8_t { regular, pseudo, block_device, directory, stream, missing };

struct FileFact {  // then `length` bytes of path
  static constexpr FactKind kKind = FactKind::file;
  static constexpr uint64_t kUnknown = UINT64_MAX;
  FactHead head;
  uint32_t id;
  uint32_t folder;  // the file that a relative path starts at
  uint16_t length;
  FileKind kind;
  uint8_t resolved;  // 0: spelled as the program spelled it
  uint64_t device;
  uint64_t inode;
  uint64_t size;
  uint64_t resident;  // bytes in the page cache at first use
};
static_assert(sizeof(FileFact) == 48);

// What tells a file from others of its name or inode number. Follows its FileFact, where there is any of it.
struct OriginFact {  // then `length` bytes: the base name that it was opened by, if its own is another
  static constexpr FactKind kKind = FactKind::origin;
  FactHead head;
  uint32_t file;
  uint64_t birth_ns;  // 0: the file system keeps none
  uint64_t length;
};
static_assert(sizeof(OriginFact) == 24);

// A file as it was when it was opened under a rule that says `stable`, and whose reads were then served.
// Or as it was when `preread` copied it.
struct VouchedFact {
  static constexpr FactKind kKind = FactKind::vouched;
  FactHead head;
  uint32_t file;
  uint64_t size;
  uint64_t modified_ns;
  uint32_t unchecked;  // updated in place: how many of those opens have had no second look
  uint32_t changed;    // updated in place: 1 once a second look found another size or time
};
static_assert(sizeof(VouchedFact) == 32);

// How a piece of a file was read ahead.
enum class Mechanism : uint8_t { waited, io_uring, aio };

// What `chunk` read of a file. Updated in place.
struct AheadFact {
  static constexpr FactKind kKind = FactKind::ahead;
  FactHead head;
  uint32_t file;
  std::array<uint64_t, 3> bytes;  // of the pieces that the reader came to, by Mechanism
  uint64_t started_bytes;         // of all reads that were put in flight
  uint64_t most_in_flight;
};
static_assert(sizeof(AheadFact) == 48);

// Totals of calls that have no record of their own. Updated in place.
struct TallyFact {
  static constexpr FactKind kKind = FactKind::tally;
  FactHead head;
  uint32_t file;
  CallKind call;
  uint32_t stripe;
  uint64_t calls;
  uint64_t bytes;
  uint64_t rewritten;
  uint64_t ticks;
  uint64_t longest_ticks;
  uint64_t lowest_offset;
  uint64_t highest_end;
};
static_assert(sizeof(TallyFact) == 72);

// A file mapping of the program. Splitting or moving it writes further facts with the same id.
struct MappingFact {
  static constexpr FactKind kKind = FactKind::mapping;
  static constexpr uint32_t kLive = 1;     // still at `address`
  static constexpr uint32_t kCounted = 2;  // the shim took its last count of pages
  static constexpr uint32_t kExact = 4;    // fault-around was off
  // The range was evicted and read-ahead was off, so fault-around had only touched pages to map.
  static constexpr uint32_t kEvicted = 8;
  static constexpr uint32_t kCopied = 16;  // `preread` made every page present, used or not
  FactHead head;
  uint32_t id;
  uint32_t file;
  uint32_t flags;  // updated in place
  uint64_t address;
  uint64_t length;
  uint64_t offset;
};
static_assert(sizeof(MappingFact) == 40);

enum class CopyOutcome : uint8_t { buffered, direct, declined, restored, reused };

// What `preread` did with a mapping: copied it in one of two ways, left it alone, or put it back. The bytes
// that a copy took from earlier ones, and so did not read, are in a further fact.
struct CopyFact {
  static constexpr FactKind kKind = FactKind::copy;
  FactHead head;
  uint32_t file;
  uint64_t bytes;
  uint64_t held;   // after a copy: the memory that all the process's copies take
  uint64_t ticks;  // that a copy took
  CopyOutcome outcome;
  Reason reason;
  std::array<uint8_t, 6> reserved;
};
static_assert(sizeof(CopyFact) == 40);

struct Extent {
  uint64_t begin;
  uint64_t end;
};

// Whether pages were present just after a call that faults them in, and whether the shim then unmapped them
// again so that their use would show.
enum class Prefaulted : uint8_t { no, kept, undone };

// With the kind `cached`, the extents are those of an evicted mapping that were in the page cache again. With
// `earlier`, they were present when `attach` began.
struct PagesFact {  // then `length` Extents of the file
  static constexpr FactKind kKind = FactKind::pages;
  FactHead head;
  uint32_t mapping;
  uint32_t file;
  uint16_t length;
  Prefaulted prefaulted;
  uint8_t reserved;
};
static_assert(sizeof(PagesFact) == 16);

// The time of the call that faulted in the prefaulted pages which follow, up to the next of these. The next
// also shows that undoing them has ended, so an exact count writes one more for that.
struct PrefaultFact {
  static constexpr FactKind kKind = FactKind::prefault;
  FactHead head;
  uint32_t reserved;
  uint64_t start;  // ticks
  uint64_t end;
};
static_assert(sizeof(PrefaultFact) == 24);

// The process ended with a status other than 0. Only the tracer sees a signal do that.
struct FailureFact {
  static constexpr FactKind kKind = FactKind::failure;
  FactHead head;
  uint16_t exit_status;  // 128 + N for signal N
  uint16_t was_killed;
};
static_assert(sizeof(FailureFact) == 8);

// The shim held the program up for so long, to evict a file that the run was to find cold.
struct EvictionFact {
  static constexpr FactKind kKind = FactKind::eviction;
  FactHead head;
  uint32_t microseconds;
};
static_assert(sizeof(EvictionFact) == 8);

struct ModuleFact {  // then `length` bytes of path
  static constexpr FactKind kKind = FactKind::module;
  FactHead head;
  uint32_t id;
  uint16_t length;
  uint16_t build_id_length;
  std::array<uint8_t, 36> build_id;
};
static_assert(sizeof(ModuleFact) == 48);

struct Frame {
  uint64_t module;   // 0: none, as for generated code
  uint64_t address;  // a return address, less the module's load bias
};

struct StackFact {  // then `length` Frames, innermost first
  static constexpr FactKind kKind = FactKind::stack;
  FactHead head;
  uint32_t id;
  uint64_t length;
};

// A program was started. The analyzer expects a trace from it, and explains one that is missing.
struct ExecFact {  // then `length` bytes of path
  static constexpr FactKind kKind = FactKind::exec;
  FactHead head;
  uint32_t pid;  // 0: unknown
  uint64_t monotonic_ns;
  uint32_t length;
  uint32_t failed;  // updated in place
};
static_assert(sizeof(ExecFact) == 24);

enum class Obstacle : uint32_t {
  none,
  environment_cleared,
  folder_denied,
  folder_missing,
  library_unreadable,
  filtered
};

// Why the program of the ExecFact with this time will leave no trace, where that could be seen beforehand.
struct ObstacleFact {
  static constexpr FactKind kKind = FactKind::obstacle;
  FactHead head;
  Obstacle obstacle;
  uint64_t monotonic_ns;
};
static_assert(sizeof(ObstacleFact) == 16);

// The shim stood down because the process installed a seccomp filter that may forbid this call.
struct ForbiddenFact {  // then `length` bytes: the call's name
  static constexpr FactKind kKind = FactKind::forbidden;
  FactHead head;
  uint32_t length;
};

}  // namespace readshim::abi
