#include "analyzer/analysis/summary/figures.h"

#include <algorithm>

#include "analyzer/base/machine.h"

namespace readshim {

void ReadAheadFigures::add(const ReadAheadFigures& other) {
  std::ranges::transform(bytes, other.bytes, bytes.begin(), std::plus());
  started_bytes += other.started_bytes;
  depth = std::max(depth, other.depth);
}

uint64_t ReadAheadFigures::unused_bytes() const {
  return started_bytes -
         std::min(started_bytes, bytes_by(abi::Mechanism::io_uring) + bytes_by(abi::Mechanism::aio));
}

abi::Mechanism ReadAheadFigures::mechanism() const {
  using enum abi::Mechanism;
  return bytes_by(aio) > bytes_by(io_uring) ? aio : bytes_by(io_uring) > 0 ? io_uring : waited;
}

void Figures::add(const Figures& other) {
  for (const auto count : {&Figures::read_calls,
                           &Figures::read_bytes,
                           &Figures::rewritten_bytes,
                           &Figures::changed_bytes,
                           &Figures::changed_calls,
                           &Figures::direct_bytes,
                           &Figures::own_direct_calls,
                           &Figures::advice_applied,
                           &Figures::failed_mmaps,
                           &Figures::mapped_bytes,
                           &Figures::slow_read_bytes,
                           &Figures::prefaulted_bytes,
                           &Figures::present_before_bytes,
                           &Figures::prefetch_bytes,
                           &Figures::dropped_prefetch_bytes,
                           &Figures::dropped_prefetch_calls,
                           &Figures::prefetched_bytes,
                           &Figures::eviction_hints,
                           &Figures::copies,
                           &Figures::loaded_bytes,
                           &Figures::loaded_direct_bytes,
                           &Figures::reused_bytes,
                           &Figures::declined_bytes,
                           &Figures::restored_bytes,
                           &Figures::first_touches,
                           &Figures::least_touched_bytes}) {
    this->*count += other.*count;
  }
  pattern.add(other.pattern);
  mapping_pattern.add(other.mapping_pattern);
  timed_bytes += other.timed_bytes;
  read_ahead.add(other.read_ahead);
  is_timed = is_timed && other.is_timed;
  reader_bits |= other.reader_bits;
  read_ns += other.read_ns;
  slow_read_ns += other.slow_read_ns;
  hint_ns += other.hint_ns;
  open_ns += other.open_ns;
  copy_ns += other.copy_ns;
  longest_read_ns = std::max(longest_read_ns, other.longest_read_ns);
  latency_ns.merge(other.latency_ns);
  request_bytes.merge(other.request_bytes);
  for (const auto& [op, count] : other.calls) calls[op] += count;
  for (const auto& [reason, count] : other.fallbacks) fallbacks[reason] += count;
  for (const auto& [reason, bytes] : other.fallback_bytes) fallback_bytes[reason] += bytes;
  reread_bytes = (Amount(reread_bytes) + other.reread_bytes).value;
  most_touched_bytes = (Amount(most_touched_bytes) + other.most_touched_bytes).value;
}

void Figures::note_missed_reads() {
  doubt_touched(Accuracy::lower);
  most_touched_bytes.reset();
}

void Figures::doubt_touched(Accuracy error) {
  touched_bytes.doubt(error);
  mapping_touched_bytes.doubt(error);
}

uint64_t Figures::mapping_work() const { return mapping_touched_bytes.value_or(mapped_bytes); }

Amount Figures::touched_since_bytes() const {
  Amount since = mapping_touched_bytes;
  if (since.value) since.value = excess(*since.value, present_before_bytes);
  return since;
}

uint64_t Figures::bytes_lost_to(abi::Reason reason) const {
  const uint64_t returned = fallback_bytes.at(reason);
  // A read that reaches the end is served up to the last page.
  return reason == abi::Reason::end_of_file ? std::min(returned, fallbacks.at(reason) * page_size())
                                            : returned;
}

uint64_t Figures::bytes_lost_to_fallbacks() const {
  uint64_t bytes = 0;
  for (const auto& entry : fallback_bytes) bytes += bytes_lost_to(entry.first);
  return bytes;
}

std::optional<abi::Reason> Figures::main_fallback() const {
  const auto most =
      std::ranges::max_element(fallback_bytes, {}, [&](auto entry) { return bytes_lost_to(entry.first); });
  return most != fallback_bytes.end() ? std::optional(most->first) : std::nullopt;
}

FileUse use_of(const Figures& figures, uint64_t files) {
  constexpr uint64_t kFewReads = 32;
  if (figures.is_mapped()) return FileUse::mapped;
  if (figures.read_calls < kFewReads * std::max(files, figures.count_of(abi::Op::open)))
    return FileUse::brief;
  return figures.pattern.is_sequential() ? FileUse::scanned : FileUse::scattered;
}

}  // namespace readshim
