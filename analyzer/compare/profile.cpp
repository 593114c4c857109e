#include "analyzer/compare/profile.h"

#include <algorithm>
#include <set>
#include <span>

#include "analyzer/base/units.h"

namespace readshim {
namespace {

bool is_bookkeeping(const FileSummary& file) {
  const std::string_view name = abi::base_name(file.path);
  return name.ends_with(".pid") || name.ends_with(".lock") || name == "LOCK" || name == "lock.mdb" ||
         name.ends_with("-lock");
}

// Any server rewrites small files of its own, such as its statistics, and shares memory through others.
std::string find_modified_input(const RunResult& run, const Figures& own) {
  const Summary& summary = *run.summary;
  std::set<std::string_view> paths;
  for (const FileNames& file : run.modified_files) paths.insert(file.path);
  const FileSet modified(summary, [&](const FileSummary& file) {
    const bool is_servers_own =
        summary.scope.window && (file.size_each() < 64 * units::kKiB || file.path.starts_with("/dev/shm/"));
    return paths.contains(file.path) && !is_bookkeeping(file) && !is_servers_own;
  });
  const double share =
      units::ratio(modified.sum.read_bytes + modified.sum.mapped_bytes, own.read_bytes + own.mapped_bytes);
  return modified.files.empty() || (summary.scope.window && share < 0.01) ? "" : modified.files[0]->path;
}

}  // namespace

Profile make_profile(const RunResult& run, const Profile* baseline) {
  constexpr size_t kFilesKept = 100;
  const Summary& summary = *run.summary;
  const Figures& totals = summary.totals;
  const Figures own = FileSet(summary).sum;
  Profile profile;
  // A mapping lasts the server's life, so it cannot be held against the reads of one slice.
  if (!run.slice)
    profile.mapping_work = baseline != nullptr ? baseline->mapping_work : summary.scoped_mapping_work();
  profile.effect = effect_of(summary, profile.mapping_work);
  profile.failure = run.failure;
  profile.wall_seconds = run.usage.wall_seconds;
  profile.modified_files = run.modified_files;
  profile.modified_input = find_modified_input(run, own);
  profile.is_client = summary.coverage.has(abi::kConnected) && !summary.scope.window &&
                      summary.coverage.saw(Seen::most) && own.read_bytes + own.mapped_bytes < units::kMiB;
  profile.findings = run.findings;
  if (!summary.coverage.traced) return profile;

  const FileSet files(summary);
  profile.engine = recognize_engine(summary, files);
  profile.own_size = files.size;
  profile.cache_was_filling = summary.cache_need_is_growing;
  profile.seen = summary.coverage.reads();
  if (run.succeeded()) profile.read_bytes = totals.read_bytes;
  profile.mapping_touched_bytes = totals.mapping_touched_bytes;
  if (const auto touched = totals.mapping_touched_bytes.value)
    profile.touched_in_scope = std::min(*touched, summary.mapping_work_in_scope(totals));
  if (profile.seen >= Seen::most) profile.work_bytes = profile.read_bytes + Amount(profile.touched_in_scope);
  profile.work_bytes.accuracy = summary.throughput().accuracy;
  profile.read_calls = totals.read_calls;
  profile.read_share_of_cpu = std::min(1.0, units::ratio(own.read_ns / 1e9, run.usage.cpu_seconds()));
  profile.direct_bytes = totals.direct_bytes + totals.loaded_direct_bytes;
  profile.loaded_bytes = totals.loaded_bytes;
  profile.copy_memory_bytes = summary.used.copy_memory_bytes;
  const uint64_t mapping_bytes = own.mapping_touched_bytes.value_or(0);
  const uint64_t first_touched = std::min(mapping_bytes, summary.mapping_work_in_scope(own));
  profile.own_touched_bytes = excess(own.touched_bytes.value_or(0), mapping_bytes - first_touched);
  if (run.succeeded() && profile.seen >= Seen::most)
    profile.file_work = {own.read_bytes + first_touched, profile.own_touched_bytes, own.mapping_work(),
                         summary.wall_seconds};
  if (summary.run.is_by_ptrace) {
    // A program that runs for a fixed time, or under a load that does, gets far less done under ptrace.
    profile.file_work.reset();
    if (own.touched_bytes.may_be_high()) profile.own_touched_bytes = 0;
  }
  profile.uncounted_file = summary.used.uncounted_file;
  profile.mapped_bytes = totals.mapped_bytes;
  profile.touched_bytes = totals.touched_bytes;
  profile.read_chars = run.usage.read_chars;
  profile.processes = summary.processes.size();
  profile.has_uncounted_processes = summary.coverage.launcher_missed_processes;
  profile.latency_ns = (own.latency_ns.count() > 0 ? own : totals).latency_ns;
  for (const FileSummary& file :
       std::span(summary.files).first(std::min(kFilesKept, summary.single_files().size())))
    profile.read_seconds[file.path] += file.read_ns / 1e9;
  if (run.until_cut) {
    profile.effect = effect_of(*run.until_cut, profile.mapping_work);
    profile.latency_ns = FileSet(*run.until_cut).sum.latency_ns;
    profile.read_seconds.clear();
  }
  return profile;
}

}  // namespace readshim
