#include "analyzer/analysis/counting/pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace readshim {
namespace {

constexpr size_t kMostRuns = 32;
// By this length the kernel's read-ahead has opened its window, and what it fetches is mostly used.
constexpr uint64_t kScanBytes = units::kMiB;
constexpr uint64_t kScanUses = 4;
constexpr uint64_t kSmallSkip = 4 * units::kKiB;

}  // namespace

void Pattern::add(const Pattern& other) {
  if (other.strided > strided) stride = other.stride;
  streams = std::max(streams, other.streams);
  for (const auto count : {&Pattern::sequential, &Pattern::strided, &Pattern::random, &Pattern::backward,
                           &Pattern::page_aligned, &Pattern::short_runs, &Pattern::short_run_bytes})
    this->*count += other.*count;
}

Pattern::Kind Pattern::kind() const {
  constexpr double kMostly = 0.7;
  if (reads() == 0) return Kind::none;
  for (const auto& [count, kind] : {std::pair{sequential, Kind::sequential},
                                    {strided, Kind::strided},
                                    {backward, Kind::backward},
                                    {random, Kind::random}}) {
    if (units::ratio(count, reads()) >= kMostly) return kind;
  }
  return Kind::mixed;
}

std::string Pattern::name() const {
  return std::array{"", "sequential", "strided", "random", "backward", "mixed"}[static_cast<size_t>(kind())];
}

std::string Pattern::in_words(Accuracy of_runs) const {
  const bool has_runs = reads() - sequential >= 3 * short_runs / 2 && short_runs > 0;
  const std::string runs =
      has_runs ? ", in runs of " + Quantity(run_bytes(), of_runs).in_words(units::bytes) : "";
  switch (kind()) {
    case Kind::sequential:
      return streams > 1 ? fmt::format("in order, as {} streams that take turns", streams) : "in order";
    case Kind::strided:
      return (stride > 0 ? "at a stride of " + units::bytes(stride) : "at even steps") + runs;
    case Kind::backward:
      return "backwards" + runs;
    case Kind::random:
      return "at random" + runs;
    case Kind::mixed:
      return sequential > reads() / 5 ? "partly in order and partly not" : "at scattered offsets" + runs;
    default:
      return "in an unknown order";
  }
}

void RunFinder::add_after_jump(uint64_t offset, uint64_t length) {
  // A reader may skip a little that it has no use for. If it does so evenly, that is a stride.
  if (latest_ < runs_.size()) {
    Run& run = runs_[latest_];
    const bool is_even =
        std::exchange(last_jump_, offset - run.last) == offset - run.last && run.uses < kScanUses;
    if (offset > run.end && offset - run.end < kSmallSkip && !is_even) return extend(run, offset, length);
  }
  // It may also peek at a header, and then read on from within that.
  for (size_t i = 0; i < runs_.size(); ++i) {
    const Run& run = runs_[i];
    if (offset - run.last <= run.end - run.last && (offset > run.last || offset + length > run.end))
        [[unlikely]]
      return resume(i, offset, length);
  }
  const uint64_t step = offset - last_start_;
  const Run run{.last = offset,
                .end = offset + length,
                .start = offset,
                .uses = 1,
                .used_at = uses_,
                .step = step,
                .is_in_stride = step != 0 && step + tolerance_ - last_step_ <= 2 * tolerance_};
  last_start_ = offset;
  last_step_ = step;
  if (runs_.size() < kMostRuns) {
    latest_ = runs_.size();
    return runs_.push_back(run);
  }
  // As in the clock algorithm, so that lookups between the reads of a scan do not push the scan out.
  while (std::exchange(runs_[next_to_go_].was_resumed, false)) next_to_go_ = (next_to_go_ + 1) % kMostRuns;
  latest_ = std::exchange(next_to_go_, (next_to_go_ + 1) % kMostRuns);
  count(runs_[latest_], is_long(runs_[latest_]));
  runs_[latest_] = run;
}

void RunFinder::resume(size_t index, uint64_t offset, uint64_t length) {
  Run& run = runs_[index];
  if (index != latest_) {
    const auto between = std::ranges::count_if(runs_, [&](const Run& other) {
      return other.used_at > run.used_at && is_long(other) && other.uses >= kScanUses;
    });
    run.streams = std::max(run.streams, static_cast<uint32_t>(between + 1));
    run.was_resumed = true;
  }
  latest_ = index;
  extend(run, offset, length);
}

// A scan that starts again is still a scan, however soon it ends.
bool RunFinder::is_long(const Run& run) const {
  const uint64_t bytes = run.end - run.start;
  return run.start == 0 || (file_size_ > 0 && bytes > file_size_ / 2) ||
         (run.uses >= kScanUses && bytes >= kScanBytes);
}

void RunFinder::count(const Run& run, bool is_scan) {
  if (is_scan) {
    pattern_.sequential += run.uses;
    if (run.uses >= kScanUses) pattern_.streams = std::max<uint64_t>(pattern_.streams, run.streams);
    return;
  }
  const uint64_t bytes = run.end - run.start;
  ++pattern_.short_runs;
  pattern_.short_run_bytes += bytes;
  if (run.step != 0 && -run.step <= bytes + tolerance_) {
    pattern_.backward += run.uses;
  } else if (run.is_in_stride) {
    pattern_.strided += run.uses;
    pattern_.stride = std::min(run.step, -run.step);
  } else {
    pattern_.random += run.uses;
  }
}

Pattern RunFinder::finish() {
  // However short a run is, it is no record if it is much of all that was read.
  for (const Run& run : std::exchange(runs_, {}))
    count(run, is_long(run) ||
                   (run.uses >= kScanUses ? run.uses >= uses_ / 8 : run.uses > 1 && run.uses >= uses_ / 2));
  return pattern_;
}

}  // namespace readshim
