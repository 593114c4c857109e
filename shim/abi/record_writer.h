// The rules for writing a trace, which every source of traces shares: what goes into the file, how it grows,
// and what is left out under --max-trace.
//
// A source only has to get bytes into its file. It derives a *sink* from RecordWriter<Sink>, which offers:
//
//   options()             the `log`, `touch` and `max_trace` that were asked for
//   header()              the file's Header, once there is a file
//   note_gap(gap)         sets that flag in the header
//   put_chunk(chunk)      grows the file by a chunk that has this head
//   put_fact(fact, tail)  stores the fact as `pending` and its kind last, so that no reader sees half of it
//
// The last two return a place in the file, of any type that tests false when there was no room.
#pragma once

#include <algorithm>
#include <span>

#include "shim/abi/arithmetic.h"
#include "shim/abi/call_codec.h"
#include "shim/abi/glob.h"
#include "shim/abi/trace_format.h"

namespace readshim::abi {

inline constexpr size_t kLongestCommand = 1500;
// A reader keeps all facts in memory, and so refuses a file that has more.
inline constexpr uint64_t kMaxFactBytes = uint64_t{1} << 30;
// Files under this size have an allowance of their own, so that they cannot use up the room of large ones.
inline constexpr uint64_t kSmallFile = 1 << 20;

// HOST-PID-NANOSECONDS.rstrace
template <class Stream>
void print_trace_name(Stream& out, const Header& header) {
  for (const char c : std::string_view(header.host.data()))
    out << (c > ' ' && c <= 'z' && c != '/' ? c : '_');
  out << '-' << uint64_t{header.pid} << '-' << header.start_realtime_ns << kTraceSuffix;
}

inline bool has_room_for_call(const Chunk& chunk) {
  return sizeof chunk + chunk.used + kMaxCallSize <= chunk.size;
}

// The name of the symbolic link by which the program reached the file at `path`, or nothing.
inline std::string_view alias_of(std::string_view spelled, std::string_view path) {
  return base_name(spelled) != base_name(path) ? base_name(spelled) : "";
}

// Only the two functions that append a chunk need a lock. Any thread or signal handler may call the others.
template <class Sink>
class RecordWriter {
 public:
  // A new file is one page: the header, which this completes, and then the chunk that this returns.
  Chunk start_file(Header& header, std::string_view host, uint64_t page_size) {
    header.magic = kMagic;
    header.version = kFormatVersion;
    header.header_size = sizeof header;
    header.file_size = header.page_size = static_cast<uint32_t>(page_size);
    header.log = sink().options().log;
    header.touch = sink().options().touch;
    std::copy_n(host.begin(), std::min(host.size(), header.host.size() - 1), header.host.begin());
    return {ChunkKind::facts, static_cast<uint32_t>(page_size - sizeof header), 0, 0};
  }

  template <class Fact>
  auto append_fact(const Fact& fact) {
    return encode(Fact::kKind, fact, {});
  }
  // For a fact that is followed by `length` characters or other items.
  template <class Fact, class Tail>
  auto append_fact(Fact fact, const Tail& tail, FactKind kind = Fact::kKind) {
    fact.length = static_cast<decltype(fact.length)>(tail.size());
    return encode(kind, fact, std::as_bytes(std::span(tail.data(), tail.size())));
  }

  // Takes room for a file's name. If there is none, the file's calls are logged under the id 0.
  bool may_name(const FileFact& fact, std::string_view path) {
    return take(fact.size < kSmallFile ? small_name_bytes_ : large_name_bytes_,
                sizeof fact + sizeof(OriginFact) + path.size());
  }
  auto append_file(const FileFact& fact, std::string_view path, uint64_t birth_ns,
                   std::string_view alias = {}) {
    const auto place = append_fact(fact, path);
    if (place && fact.kind == FileKind::regular && (birth_ns != 0 || !alias.empty()))
      append_fact(OriginFact{{}, fact.id, birth_ns, 0}, alias);
    return place;
  }

  // For a fact that does not fit in the current chunk. Chunks double in size while the disk has room.
  auto append_fact_chunk(FactHead fact) {
    const uint64_t page = sink().header().page_size;
    const uint64_t needed = round_up(sizeof(Chunk) + fact.words * uint64_t{8}, page);
    const uint64_t wanted = std::max(needed, std::min(fact_bytes_ + 2 * page, kLargestChunk));
    const auto append = [&](uint64_t size) {
      const bool is_readable = page + fact_bytes_ + size <= kMaxFactBytes;
      return append_chunk(ChunkKind::facts, is_readable ? size : 0, fact_bytes_);
    };
    auto chunk = append(wanted);
    if (!chunk) chunk = append(needed);
    if (!chunk) sink().note_gap(kGapTraceFull);
    return chunk;
  }

  // False under --log counts, at the cap and on a full disk. Calls that fit in no chunk then go to count().
  bool takes_records() { return sink().options().log == LogMode::calls && !records_ended_.load(kRelaxed); }
  void end_records() { records_ended_ = true; }

  // `thread_bytes` is the size of one thread's chunks so far. Its next is a third of that, which bounds the
  // unused end of a trace.
  auto append_call_chunk(uint64_t& thread_bytes) {
    const uint64_t page = sink().header().page_size;
    const uint64_t size = std::min(round_up(std::clamp(thread_bytes / 3, page, kLargestChunk), page),
                                   round_down(sink().options().max_trace - record_bytes_, page));
    const auto chunk = append_chunk(ChunkKind::calls, size, record_bytes_);
    if (chunk) thread_bytes += size;
    if (!chunk) end_records();
    return chunk;
  }

  // Adds a call that has no record to a tally, and returns that. With no room for one, the header counts the
  // call as lost. The source keeps the tallies: find(key) looks one up, and add(key, tally) appends and
  // remembers a new one. Both return a pointer or null.
  template <class Find, class Add>
  auto* count(const Call& call, Find find, Add add) {
    uint32_t file = is_counted_by_file(call) ? call.file : 0;
    const auto key = [&] { return uint64_t{file} << 32 | call.kind.bits(); };
    auto* tally = find(key());
    if (tally == nullptr && file != 0 && !take(tally_bytes_, sizeof(TallyFact))) {
      file = 0;
      tally = find(key());
    }
    if (tally == nullptr) tally = add(key(), TallyFact{{}, file, call.kind, 0, 0, 0, 0, 0, 0, UINT64_MAX, 0});
    const uint64_t bytes = is_read(call.kind.op) ? call.bytes() : 0;
    if (tally == nullptr) {
      increase(sink().header().lost_calls, 1);
      increase(sink().header().lost_read_bytes, bytes);
      return tally;
    }
    increase(tally->calls, 1);
    const uint64_t duration = without_step_back(call.duration);
    increase(tally->ticks, duration);
    raise_to(std::atomic_ref(tally->longest_ticks), duration);
    if (bytes == 0) return tally;
    increase(tally->bytes, bytes);
    if (call.rewritten != 0) increase(tally->rewritten, call.rewritten);
    const auto offset = static_cast<uint64_t>(call.offset);
    lower_to(std::atomic_ref(tally->lowest_offset), call.offset < 0 ? 0 : offset);
    raise_to(std::atomic_ref(tally->highest_end), call.offset < 0 ? UINT64_MAX : offset + bytes);
    return tally;
  }

  // For mapped_pages.h. Before Linux 6.7 a huge page cannot be told from small ones, so a program that calls
  // mprotect all the time would have the same pages written for ever.
  uint32_t splits_left = 1 << 16;

 private:
  static constexpr uint64_t kLargestChunk = 1 << 20;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  Sink& sink() { return static_cast<Sink&>(*this); }
  static void increase(uint64_t& field, uint64_t by) { std::atomic_ref(field).fetch_add(by, kRelaxed); }

  template <class Fact>
  auto encode(FactKind kind, Fact fact, std::span<const std::byte> tail) {
    fact.head = {kind, static_cast<uint16_t>(round_up(sizeof fact + tail.size(), 8) / 8)};
    return sink().put_fact(fact, tail);
  }

  // Appends nothing for a size of 0.
  auto append_chunk(ChunkKind kind, uint64_t size, uint64_t& total) {
    if (size == 0) return decltype(sink().put_chunk({})){};
    const auto chunk = sink().put_chunk({kind, static_cast<uint32_t>(size), 0, 0});
    if (chunk) total += size;
    if (!chunk) sink().note_gap(kGapTraceFull);
    return chunk;
  }

  // Names and tallies take room for each file, so each kind has an allowance of half of --max-trace. But a
  // small cap is meant to end the records, and so still leaves room for many files.
  bool take(std::atomic<uint64_t>& taken, uint64_t bytes) {
    const uint64_t most = std::max<uint64_t>(sink().options().max_trace / 2, 4 << 20);
    const bool has_room = taken.load(kRelaxed) < most && taken.fetch_add(bytes, kRelaxed) < most;
    if (!has_room) sink().note_gap(kGapUnnamedFiles);
    return has_room;
  }

  // A tally takes the room of seven records. So among many files, one for each open and close would make a
  // capped trace larger than a whole one.
  bool is_counted_by_file(const Call& call) {
    constexpr uint32_t kManyFiles = 1024;
    return call.file <= kManyFiles || sink().options().log != LogMode::calls || is_read(call.kind.op) ||
           call.kind.op >= Op::mmap;
  }

  uint64_t fact_bytes_ = 0;  // after the first page
  uint64_t record_bytes_ = 0;
  std::atomic<bool> records_ended_{false};
  std::atomic<uint64_t> small_name_bytes_{0};
  std::atomic<uint64_t> large_name_bytes_{0};
  std::atomic<uint64_t> tally_bytes_{0};
};

}  // namespace readshim::abi
