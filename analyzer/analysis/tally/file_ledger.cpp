#include "analyzer/analysis/tally/file_ledger.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "analyzer/analysis/tally/groups.h"

namespace readshim {
namespace {

constexpr size_t kNeverFolded = 4096;

using Rank = std::tuple<bool, uint64_t, uint64_t, uint32_t>;

Rank rank_of(const FileSummary& file) {
  return {!file.is_system, file.read_bytes + file.mapping_touched_bytes.value_or(file.mapped_bytes),
          file.mapped_bytes, ~file.index};
}

Rank rank_of(const Summary& summary, Folding::File file) {
  return {!file.is_system, summary.folded.calls[file.index].read_bytes(), 0, ~file.index};
}

FileSummary finish_tally(const Summary& summary, FileTally& tally) {
  if (summary.used.was_reclaimed) tally.note_reclaim(true);
  if (summary.scope.window) tally.cut_to_window();
  if (summary.run.is_by_ptrace || summary.coverage.has(abi::kGapReads)) tally.forget_times();
  FileSummary file = tally.finish();
  file.is_system = summary.scope.is_system(file);
  // Reads that no call shows may be of any file.
  if (summary.coverage.has(abi::kGapIoUring | abi::kGapAio | abi::kGapPolledRing | abi::kGapHidden))
    file.note_missed_reads();
  if (summary.coverage.has(abi::kGapReads) && file.mapped_bytes == 0) {
    file.touched_bytes = {};
    file.most_touched_bytes.reset();
  }
  // A read whose result was assumed may have returned less.
  if (summary.coverage.has(abi::kGapAssumedResults) && file.read_bytes > 0) {
    file.touched_bytes.doubt(Accuracy::upper);
    file.least_touched_bytes = 0;
  }
  return file;
}

void unpack(const PackedCalls& calls, FileTally& tally) {
  calls.for_each([&](const abi::Call& call,
                     bool is_earlier) { is_earlier ? tally.add_earlier(call) : tally.add(call, 1); },
                 [&](const abi::TallyFact& counted) { tally.add(counted, 1); });
}

FileSummary unfold(const Summary& summary, uint32_t index) {
  FileTally tally(summary.trace->files[index], index, nullptr);
  unpack(summary.folded.calls[index], tally);
  return finish_tally(summary, tally);
}

// Processes that only store to it and load from it are talking to each other, and not reading data.
bool is_shared_memory(const FileSummary& file) {
  const std::string& path = file.path;
  return file.read_bytes == 0 && !file.mapped_read_only &&
         (path.starts_with("/dev/shm/") || path.starts_with("/memfd:") || path.ends_with("-shm"));
}

// Findings test a file against thresholds, so files are folded together only if they agree on those.
auto likeness_of(const FileSummary& file) {
  return std::tuple(file.group, file.is_system, file.kind, file.strategy,
                    file.size<abi::Rule{}.min_size, file.read_bytes> 2 * file.size, file.read_calls >= 32,
                    file.pattern.is_sequential(), file.resident_at_first_use.has_value(), file.was_warm(),
                    file.opened_direct, file.opened_writable, file.main_fallback(), file.descriptor_hint);
}

void fold_into(FileSummary& alike, const FileSummary& file) {
  alike.add(file);
  ++alike.members;
  alike.size += file.size;
  alike.unplaced_bytes += file.unplaced_bytes;
  alike.touched_bytes = alike.touched_bytes + file.touched_bytes;
  if (alike.resident_at_first_use) *alike.resident_at_first_use += file.resident_at_first_use.value_or(0);
}

}  // namespace

FileLedger::FileLedger(Summary& summary, const Selection& selection)
    : summary_(summary), trace_(*summary.trace), selection_(selection), tallies_(trace_.files.size()) {
  for (const TracedFile& file : trace_.files)
    taken_.push_back(!summary.scope.filtered || selection.filter.takes(file) ? 1 : 0);
  if (trace_.files.size() > kNeverFolded) summary.folded.calls.resize(trace_.files.size());
}

PackedCalls* FileLedger::packed(uint32_t index) {
  if (summary_.folded.calls.empty() || tallies_[index] || taken_[index] == 0) return nullptr;
  PackedCalls& calls = summary_.folded.calls[index];
  return calls.is_full() || index == Trace::kNoFile || !trace_.files[index].other_names.empty() ? nullptr
                                                                                                : &calls;
}

bool FileLedger::add_slowly(uint32_t index, const abi::Call& call, double ns_per_tick, bool is_earlier) {
  if (PackedCalls* calls = packed(index)) {
    calls->add(call, ns_per_tick, is_earlier);
  } else if (FileTally* file = tally(index)) {
    is_earlier ? file->add_earlier(call) : file->add(call, ns_per_tick);
  }
  return taken_[index] != 0;
}

bool FileLedger::add(uint32_t index, const abi::TallyFact& counted, double ns_per_tick) {
  if (PackedCalls* calls = packed(index)) {
    calls->add(counted, ns_per_tick);
  } else if (FileTally* file = tally(index)) {
    file->add(counted, ns_per_tick);
  }
  return taken_[index] != 0;
}

FileTally* FileLedger::tally(uint32_t index) {
  if (!tallies_[index] && taken_[index] != 0) {
    tallies_[index] = std::make_unique<FileTally>(trace_.files[index], index, summary_.budget.get());
    if (!summary_.folded.calls.empty())
      unpack(std::exchange(summary_.folded.calls[index], {}), *tallies_[index]);
  }
  return tallies_[index].get();
}

void FileLedger::for_each_tally(const std::function<void(FileTally&)>& visit) const {
  for (const std::unique_ptr<FileTally>& tally : tallies_) {
    if (tally) visit(*tally);
  }
}

void FileLedger::unpack_the_busiest() {
  std::vector<Folding::File>& folded = summary_.folded.files;
  for (uint32_t index = 0; index < summary_.folded.calls.size(); ++index) {
    if (!summary_.folded.calls[index].empty())
      folded.push_back({index, 0, summary_.scope.is_system(trace_.files[index])});
  }
  std::ranges::stable_sort(folded, std::greater(),
                           [&](Folding::File file) { return rank_of(summary_, file); });
  for (size_t i = 0; i < std::min(folded.size(), kNeverFolded); ++i) tally(folded[i].index);
}

void FileLedger::add_final_states() {
  std::unordered_multimap<std::string_view, std::pair<std::string_view, const FinalState*>> states;
  for (const RunNotes& run : trace_.runs) {
    for (const FinalState& state : run.files) states.insert({state.path, {run.host, &state}});
  }
  for_each_tally([&](FileTally& tally) {
    for (auto [found, end] = states.equal_range(tally.file().path); found != end; ++found) {
      if (found->second.first == tally.file().host && !tally.file().is_replaced)
        tally.add_final_state(*found->second.second, trace_.start_realtime_ns);
    }
  });
}

bool FileLedger::is_listed(const FileSummary& file) {
  if (summary_.scope.window && !summary_.coverage.has(abi::kGapReads) && file.calls.empty() &&
      file.mapped_bytes == 0 && !file.changed_while_stable)
    return false;
  if (file.kind <= abi::FileKind::block_device && (file.index != Trace::kNoFile || file.read_calls > 0))
    return true;
  for (const auto& [op, count] : file.calls) not_files_.calls[op] += count;
  return false;
}

void FileLedger::fold(const std::function<void(FileSummary&)>& assign_group) {
  std::map<decltype(likeness_of(FileSummary())), size_t> places;
  size_t kept = 0;
  for (const Folding::File folded : summary_.folded.files) {
    FileSummary file = unfold(summary_, folded.index);
    if (!is_listed(file)) continue;
    assign_group(file);
    summary_.folded.files[kept++] = {folded.index, file.group, folded.is_system};
    const auto [place, is_new] = places.try_emplace(likeness_of(file), summary_.files.size());
    if (is_new) {
      summary_.files.push_back(std::move(file));
    } else {
      fold_into(summary_.files[place->second], file);
    }
  }
  summary_.folded.files.resize(kept);
  summary_.folded.entries = places.size();
}

Figures FileLedger::finish() {
  unpack_the_busiest();
  std::erase_if(summary_.folded.files, [&](Folding::File file) { return tallies_[file.index] != nullptr; });
  add_final_states();
  summary_.files.reserve(
      static_cast<size_t>(std::ranges::count_if(tallies_, [](auto& tally) { return !!tally; })));
  for (std::unique_ptr<FileTally>& tally : tallies_) {
    if (!tally) continue;
    FileSummary file = finish_tally(summary_, *std::exchange(tally, nullptr));
    if (!is_listed(file)) continue;
    file.is_shared_memory = is_shared_memory(file);
    const bool is_apart = file.is_shared_memory && (file.is_system || selection_.filter.include.empty());
    file.is_system = file.is_system || is_apart;
    (is_apart ? summary_.shared_memory : summary_.files).push_back(std::move(file));
  }
  std::ranges::sort(summary_.files, std::greater(), [](const FileSummary& file) { return rank_of(file); });
  Grouper grouper(summary_, selection_.groups);
  for (FileSummary& file : summary_.files) grouper.assign(file);
  fold([&](FileSummary& file) { grouper.assign(file); });
  return std::move(not_files_);
}

void for_each_file(const Summary& summary, const std::function<bool(const FileSummary&)>& visit) {
  auto folded = summary.folded.files.begin();
  const auto visit_folded_above = [&](const Rank& rank) {
    for (; folded != summary.folded.files.end() && rank_of(summary, *folded) > rank; ++folded) {
      FileSummary file = unfold(summary, folded->index);
      file.group = folded->group;
      if (!visit(file)) return false;
    }
    return true;
  };
  for (const FileSummary& file : summary.single_files()) {
    if (!visit_folded_above(rank_of(file)) || !visit(file)) return;
  }
  if (visit_folded_above({})) std::ignore = std::ranges::all_of(summary.shared_memory, visit);
}

}  // namespace readshim
