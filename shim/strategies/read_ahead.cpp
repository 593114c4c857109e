#include "shim/strategies/read_ahead.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "shim/base/dispositions.h"
#include "shim/files/inode_notes.h"
#include "shim/files/sharing.h"

namespace readshim::shim {
namespace {

using abi::Reason;

// Changes when the process locks anything, writes to this file, or starts or waits out another process.
uint64_t change_stamp(const OpenFile& file) {
  return general_changes + notes_of(file).writes + Sharing::epoch;
}

uint64_t unit_of(const OpenFile& file) { return std::max<uint64_t>(sys::page_size(), file.alignment); }
uint64_t chunk_of(const Access& access) { return round_up(access.binding.rule.chunk, unit_of(access.file)); }

}  // namespace

Reason ReadAhead::refusal(const abi::Rule& rule, const OpenFile& file) {
  if (file.is_stable(rule)) return Reason::none;
  if (rule.strategy != abi::StrategyId::direct) return Reason::may_be_written;
  return file.writable ? Reason::chunk_on_writable : Reason::none;
}

void ReadAhead::start_over() {
  queue_.discard();
  run_ = 0;
}

void ReadAhead::follow(Reading& reading, uint64_t offset) {
  if (offset != run_end_ && offset == last_end_) {
    run_ = last_end_ - last_begin_;
    run_end_ = offset;
  }
  last_begin_ = offset;
  last_end_ = offset + reading.length;
  reading.is_sequential = offset == run_end_;
  if (!reading.is_sequential) return;
  reading.run_before = run_;
  run_ += reading.length;
  run_end_ = last_end_;
}

// How many reads to have in flight.
size_t ReadAhead::depth_for(const Reading& reading) {
  const abi::Rule& rule = reading.access.binding.rule;
  // The kernel splits a read that is larger than all of them would be, and has the parts in flight itself.
  if (!reading.source.start || rule.depth == 1 || reading.length > rule.chunk * rule.depth) return 0;
  return reading.run_before < rule.chunk
             ? 0
             : std::min<uint64_t>(rule.depth, 2 * reading.run_before / rule.chunk);
}

bool ReadAhead::can_check_for_writes(Reading& reading) {
  const Access& access = reading.access;
  if (change_time_ || access.file.is_stable(access.binding.rule)) return true;
  // A busy writer's direct writes can stay in flight for long, and move the time only as they start.
  constexpr uint64_t kAgeAfterAWriterNs = 10'000'000'000;
  change_time_ = ChangeTime::of(access.fd, has_writer_ ? kAgeAfterAWriterNs : ChangeTime::kUsualAgeNs);
  if (!change_time_) reading.obstacle = Reason::recently_written;
  return static_cast<bool>(change_time_);
}

// Never read ahead into the last page: a truncation there cannot be detected.
bool ReadAhead::may_keep(Reading& reading, uint64_t at) {
  if (!can_check_for_writes(reading)) return false;
  if (reading.guard && at < reading.guard->begin) return true;
  const uint64_t last_page = last_page_of(reading.access.file.size.load(kRelaxed));
  if (at >= last_page) return false;
  queue_.discard();
  reading.obstacle = reading.guard.remap(reading.access, queue_.guard, last_page, last_page);
  if (reading.obstacle != Reason::busy) guard_refused_ = reading.obstacle;
  return reading.obstacle == Reason::none;
}

void ReadAhead::send_ahead(Reading& reading, uint64_t from) {
  const size_t depth = depth_for(reading);
  const size_t in_use = queue_.is_empty() ? 0 : 1;
  const uint64_t limit = round_down(reading.guard->begin, unit_of(reading.access.file));
  if (depth == 0 || from >= limit || (in_use > 0 && queue_.pieces() > depth)) return;
  const Lock lock;
  const auto start = [&](Piece& piece) {
    const Start outcome = (*reading.source.start)(lock, piece);
    why_waiting_ = outcome == Start::refused ? Reason::no_reads_in_flight : Reason::none;
    return outcome == Start::started;
  };
  while (from < limit &&
         queue_.extend(lock, reading.access, from, std::min(chunk_of(reading.access), limit - from), start)) {
    tally_.count_start(reading.access.file.id, queue_.end() - from, queue_.pieces() - in_use);
    from = queue_.end();
    if (queue_.pieces() - in_use >= depth) break;
  }
}

void ReadAhead::fill(const Reading& reading, Piece& piece) {
  const size_t fetched = reading.source.fetch(piece.buffer, piece.length, piece.offset).bytes;
  compiler_fence();  // a signal handler may jump out of this at any point
  piece.filled = fetched;
  tally_.count_arrival(reading.access.file.id, abi::Mechanism::waited, fetched);
}

const Piece* ReadAhead::collect(Reading& reading, uint64_t at) {
  const SignalsHeld held;
  queue_.drop_before(at);
  Piece& piece = *queue_.front();
  if (piece.filled != 0 || !piece.await()) return nullptr;
  if (piece.result == static_cast<long>(piece.length)) {
    piece.filled = piece.length;
    tally_.count_arrival(reading.access.file.id, piece.mechanism, piece.length);
  } else {
    fill(reading, piece);  // the ordinary way deals with errors
  }
  return piece.holds(at) ? &piece : nullptr;
}

const Piece* ReadAhead::fetch(Reading& reading, uint64_t at) {
  const Access& access = reading.access;
  if (!reading.is_sequential || reading.length >= access.binding.rule.chunk || !may_keep(reading, at))
    return nullptr;
  const uint64_t unit = unit_of(access.file);
  const uint64_t begin = round_down(at, unit);
  const uint64_t most = std::min(chunk_of(access), reading.guard->begin - begin);
  const uint64_t least = std::min(most, std::max(unit, AheadMemory::kSmallest));
  // A whole chunk is cheap from the page cache, unless more files than fit are competing for memory.
  const bool starts_small = reading.source.start || is_crowded_;
  const uint64_t earned = std::bit_floor(4 * (reading.run_before + reading.length));
  Piece* piece = queue_.restart(access, begin, starts_small ? std::clamp(earned, least, most) : most, least);
  if (piece == nullptr) {
    reading.obstacle = forks_under_way > 0 ? Reason::busy : Reason::no_memory;
    reading.guard.discard(access, queue_.guard);
    return nullptr;
  }
  fill(reading, *piece);
  return piece->holds(at) ? piece : nullptr;
}

const Piece* ReadAhead::find(Reading& reading, uint64_t at) {
  if (const Piece* front = queue_.front(); front != nullptr && front->holds(at)) return front;
  const Piece* piece = queue_.reaches(at) ? collect(reading, at) : nullptr;
  if (piece == nullptr) piece = fetch(reading, at);
  if (piece != nullptr && piece->filled == piece->length) send_ahead(reading, queue_.end());
  return piece;
}

Served ReadAhead::serve(const Access& access, char* out, size_t length, uint64_t offset,
                        const Source& source) {
  Reading reading{access, source, {access.entry, queue_.guard}, length};
  if (reading.guard && !reading.guard->intact()) reading.guard.discard(access, queue_.guard);
  const uint64_t stamp = change_stamp(access.file);
  const bool was_evicted = std::exchange(queue_.was_evicted, false);
  is_crowded_ = is_crowded_ || was_evicted;
  const bool is_outdated = is_outdated_.load(kRelaxed);
  if (stamp != stamp_ || was_evicted || is_outdated || (!reading.guard && !queue_.is_empty())) start_over();
  if (is_outdated) {
    change_time_ = {};
    has_writer_ = true;
    is_outdated_ = false;
  }
  compiler_fence();
  stamp_ = stamp;
  follow(reading, offset);
  size_t done = 0;
  while (const Piece* piece = done < length ? find(reading, offset + done) : nullptr) {
    const uint64_t skipped = offset + done - piece->offset;
    const size_t size = std::min(length - done, piece->filled - skipped);
    std::memcpy(out + done, piece->buffer + skipped, size);
    // The file may have been truncated while the piece was read, or a handler's fork may have wiped it.
    if (!reading.guard->intact()) return {done};
    done += size;
  }
  if (done == length || reading.obstacle != Reason::none)
    return {done, reading.obstacle != Reason::none ? reading.obstacle : why_waiting_};
  // A read of a chunk or more goes straight to the program's buffer, and the next ones are started for it.
  if (depth_for(reading) > 0 && may_keep(reading, offset + length)) {
    queue_.discard();
    send_ahead(reading, round_down(offset + length, unit_of(access.file)));
  }
  return {done, reading.is_sequential ? why_waiting_ : Reason::none};
}

Reason ReadAhead::obstacle_for(const Access& access) const {
  if (const Reason refused = guard_refused_.load(kRelaxed); refused != Reason::none) return refused;
  if (notes_of(access.file).written_unseen || any_file_written_unseen) return Reason::written_unseen;
  return can_take_bus_error() ? Reason::none : Reason::sigbus_blocked;
}

Served ReadAhead::read(const Access& access, char* buffer, size_t length, uint64_t offset,
                       const Source& source) {
  Served kept{0, obstacle_for(access)};
  ChangeTime change_time;
  if (kept.reason == Reason::none) {
    const Turnstile::Turn turn(queue_.turnstile, access.entry);
    kept = turn ? serve(access, buffer, length, offset, source) : Served{0, Reason::busy};
    if (kept.bytes > 0) change_time = change_time_;
  }
  const auto with_the_rest = [&](Served first) {
    if (first.bytes == length) return first;
    Served rest = source.fetch(buffer + first.bytes, length - first.bytes, offset + first.bytes);
    rest.bytes += first.bytes;
    if (first.reason != Reason::none && rest.reason <= Reason::direct_removed) rest.reason = first.reason;
    return rest;
  };
  const Served served = with_the_rest(kept);
  // Checked last, so that the read is not half from before a write and half from after it.
  if (!change_time || change_time.still_holds(access.fd)) return served;
  is_outdated_ = true;
  return with_the_rest({0, Reason::recently_written});
}

// Waits for the reads in flight. release() would too, but would hold the Lock meanwhile.
void ReadAhead::finish(const Entry& entry) {
  if (const Turnstile::Turn turn(queue_.turnstile, entry); turn) start_over();
}

}  // namespace readshim::shim
