#include "analyzer/ptrace/call_log.h"

#include <algorithm>

#include "analyzer/ptrace/tracee.h"
#include "analyzer/trace/image.h"

namespace readshim::outside {
namespace {

constexpr size_t kLongestQueue = 1 << 16;
constexpr size_t kMostTallies = 1 << 18;

void set_result(abi::Call& call, int64_t result) {
  call.duration = monotonic_ns() - call.start;
  call.result = result;
  if (abi::is_read(call.kind.op)) {
    call.length = std::max(call.length, call.bytes());  // a ring may choose the buffer, and so the length
  } else if (result < 0) {
    call.kind.reason = abi::Reason::failed;
  }
}

}  // namespace

void CallLog::add(abi::Call call, int64_t result) {
  set_result(call, result);
  push({call, State::done});
}

CallLog::Ticket CallLog::submit(const abi::Call& call) {
  push({call, State::in_flight});
  return first_ticket_ + queue_.size() - 1;
}

void CallLog::complete(Ticket ticket, int64_t result) {
  Entry* entry = find(ticket);
  if (entry == nullptr) return;
  set_result(entry->call, result);
  entry->state = State::done;
  write_ready();
}

void CallLog::set_offset(Ticket ticket, int64_t offset) {
  Entry* entry = find(ticket);
  if (entry != nullptr && static_cast<uint64_t>(offset) < kMaxOffset) entry->call.offset = offset;
}

void CallLog::withdraw(Ticket ticket) {
  if (Entry* entry = find(ticket)) entry->state = State::withdrawn;
  write_ready();
}

void CallLog::assume_results(uint64_t before) { write_ready(before); }

void CallLog::end_thread(uint32_t thread) {
  abi::Call marker;
  marker.thread = thread;
  push({marker, State::end_of_thread});
}

void CallLog::push(const Entry& entry) {
  int64_t& offset = queue_.emplace_back(entry).call.offset;
  if (static_cast<uint64_t>(offset) >= kMaxOffset) offset = abi::kUnknownOffset;
  write_ready();
}

CallLog::Entry* CallLog::find(Ticket ticket) {
  return ticket >= first_ticket_ ? &queue_[ticket - first_ticket_] : nullptr;
}

void CallLog::write_ready(uint64_t assume_before) {
  for (; !queue_.empty(); queue_.pop_front(), ++first_ticket_) {
    const auto& [call, state] = queue_.front();
    if (state == State::in_flight) {
      if (call.start >= assume_before && queue_.size() <= kLongestQueue) return;
      trace_.note_gap(abi::kGapAssumedResults);
    }
    if (state == State::end_of_thread) {
      if (auto log = logs_.extract(call.thread)) spare_logs_.push_back(log.mapped());
    } else if (state != State::withdrawn && !record(call)) {
      count(call);
    }
  }
}

CallLog::ThreadLog& CallLog::log_of(uint32_t thread) {
  const auto [found, is_new] = logs_.try_emplace(thread);
  if (is_new && !spare_logs_.empty()) {
    found->second = spare_logs_.back();
    spare_logs_.pop_back();
  }
  return found->second;
}

bool CallLog::encode(ThreadLog& log, const abi::Call& call) {
  if (!abi::has_room_for_call(log.chunk)) {
    log.chunk =
        flush(log) && trace_.takes_records() ? trace_.append_call_chunk(log.chunk_bytes) : PlacedChunk{};
    log.codec = {};
    if (!log.chunk) return false;
  }
  std::array<uint8_t, abi::kMaxCallSize> bytes{};
  const auto size = static_cast<uint32_t>(log.codec.encode(call, bytes.data()) - bytes.data());
  log.unwritten += bytes_of(bytes).substr(0, size);
  log.chunk.used += size;
  return true;
}

bool CallLog::flush(ThreadLog& log) {
  const std::string records = std::exchange(log.unwritten, {});
  if (records.empty() ||
      (trace_.write_at(log.chunk.end_of_used() - records.size(), records) &&
       trace_.write_at(log.chunk.position + offsetof(abi::Chunk, used), bytes_of(log.chunk.used))))
    return true;
  // The next record would depend on these, which are not in the file.
  log.chunk = {};
  trace_.end_records();
  return false;
}

bool CallLog::record(const abi::Call& call) {
  ThreadLog& log = log_of(call.thread);
  return encode(log, call) && flush(log);
}

void CallLog::add_later(abi::Call call) {
  trace_.start_by(call.start);
  if (static_cast<uint64_t>(call.offset) >= kMaxOffset) call.offset = abi::kUnknownOffset;
  if (!encode(log_of(call.thread), call)) count(call);
}

void CallLog::flush() {
  for (auto& [thread, log] : logs_) flush(log);
}

void CallLog::count(const abi::Call& call) {
  if (tallies_.size() >= kMostTallies) tallies_.clear();  // a reader adds up all that are alike
  const auto known = [&](uint64_t key) { return tallies_.contains(key) ? &tallies_[key] : nullptr; };
  const Tally* tally = trace_.count(call, known, [&](uint64_t key, const abi::TallyFact& fresh) {
    const uint64_t position = trace_.append_fact(fresh);
    return position != 0 ? &(tallies_[key] = {fresh, position}) : nullptr;
  });
  if (tally == nullptr) return trace_.save_header();
  trace_.write_at(tally->position + sizeof tally->head,
                  bytes_of<abi::TallyFact>(*tally).substr(sizeof tally->head));
}

}  // namespace readshim::outside
