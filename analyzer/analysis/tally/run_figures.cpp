#include "analyzer/analysis/tally/run_figures.h"

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

void raise(std::optional<uint64_t>& figure, uint64_t value) { figure = std::max(figure.value_or(0), value); }

// Sums a counter over the images that ended. Counters run on through exec, so a process's last image has them
// all; but with no launcher, what the first process did before the library was preloaded is not this run's.
uint64_t sum_over_images(const Trace& trace, uint64_t abi::Usage::*counter) {
  uint64_t sum = 0;
  for (const Image& image : trace.images) {
    const abi::Header& header = image.header;
    const bool whole_process = !trace.runs.empty();
    if (header.ending == abi::Ending::none || (whole_process && header.ending == abi::Ending::exec)) continue;
    if (whole_process && (header.gaps & abi::kAttached) != 0) continue;  // its counts began before the trace
    const uint64_t before = whole_process ? 0 : header.start_usage.*counter;
    sum += excess(header.end_usage.*counter, before);
  }
  return sum;
}

void add_images(const Trace& trace, Summary& summary) {
  double tightest = -1;
  for (const Image& image : trace.images) {
    const abi::Header& header = image.header;
    summary.coverage.lost_children += header.lost_children;
    if (header.peak_mappings > 0) raise(summary.used.peak_mappings, header.peak_mappings);
    const double used = units::ratio(header.peak_descriptors, header.descriptor_limit);
    if (used <= tightest || header.peak_descriptors == 0) continue;
    tightest = used;
    summary.used.peak_descriptors = header.peak_descriptors;
    summary.used.descriptor_limit = header.descriptor_limit;
  }
  const Image& first = trace.images.front();
  summary.run.command = first.command;
  constexpr size_t kSurelyWhole = 1400;
  summary.run.command_is_whole = join(first.command, " ").size() <= kSurelyWhole;
  summary.run.policy_text = first.policy;
  summary.run.log = first.header.log;
  summary.run.touch = summary.coverage.has(abi::kFromOutside) ? abi::TouchMode::bound : first.header.touch;
  if (summary.coverage.unfinished_processes == 0) {  // otherwise some process's share is unknown
    if (!summary.coverage.has(abi::kGapHidden))
      summary.used.device_bytes = sum_over_images(trace, &abi::Usage::device_bytes);
    summary.used.minor_faults = sum_over_images(trace, &abi::Usage::minor_faults);
    summary.used.major_faults = sum_over_images(trace, &abi::Usage::major_faults);
  }
  if (trace.runs.empty() && first.host == host_name()) {
    summary.used.memory_bytes = memory_limit();
    summary.used.max_map_count = max_map_count();
  }
}

void add_runs(const Trace& trace, Summary& summary) {
  Usage sum;
  double end_seconds = 0;
  for (const RunNotes& run : trace.runs) {
    add_usage(sum, run.usage);
    if (run.swap_bytes) summary.used.swap_bytes = summary.used.swap_bytes.value_or(0) + *run.swap_bytes;
    if (run.peak_mappings > 0) raise(summary.used.peak_mappings, run.peak_mappings);
    summary.coverage.gaps |= run.gaps;
    // A server ends because it is told to, so its load's status is the run's.
    if (run.load) summary.run.ready_seconds = run.load->usage.ready_seconds;
    if (summary.run.exit_status.value_or(0) == 0 && !run.attachment)
      summary.run.exit_status = (run.load ? run.load->usage : run.usage).exit_status;
    const double start_seconds = static_cast<double>(run.start_realtime_ns - trace.start_realtime_ns) / 1e9;
    end_seconds = std::max(end_seconds, start_seconds + run.usage.wall_seconds);
  }
  // The launcher's counts end with the command, and lack the children of a process that ignores SIGCHLD. The
  // images lack programs that were not traced.
  constexpr double kMomentSeconds = 0.25;
  const bool went_on =
      summary.wall_seconds > end_seconds + kMomentSeconds &&
      std::ranges::any_of(trace.runs, [](const RunNotes& run) { return !run.written_in.empty(); });
  summary.coverage.launcher_missed_processes =
      went_on || sum_over_images(trace, &abi::Usage::minor_faults) > sum.minor_faults + sum.minor_faults / 50;
  if (!summary.coverage.launcher_missed_processes || summary.used.device_bytes) {
    raise(summary.used.device_bytes, sum.device_bytes);
    raise(summary.used.minor_faults, sum.minor_faults);
    raise(summary.used.major_faults, sum.major_faults);
  }
  summary.wall_seconds = sum.wall_seconds = std::max(summary.wall_seconds, end_seconds);
  if (!summary.coverage.launcher_missed_processes) summary.used.usage = sum;
  const RunNotes& first = trace.runs.front();
  summary.run.command = first.command;
  summary.run.options = first.options;
  summary.run.container = first.container;
  summary.run.changed_user = first.changed_user;
  summary.run.command_is_whole = true;
  summary.run.policy_text = first.policy;
  summary.run.had_nameless_input = first.had_nameless_input;
  if (first.folder != current_folder()) summary.run.folder = first.folder;
  summary.run.input = first.input;
  summary.used.memory_bytes = first.memory_bytes;
  summary.used.device = first.device;
  summary.used.read_ahead_settings = first.read_ahead_settings;
  summary.used.max_map_count = first.max_map_count;
  if (!first.logged) summary.run.log = abi::LogMode::off;
}

void add_cap(const Trace& trace, const RunNotes& run, CapUsage cap, Summary& summary) {
  uint64_t cached = 0;
  for (const FinalState& file : run.files)
    cached += !summary.scope.data.has_as_data({file.path}) ? 0 : file.resident_bytes.value_or(0);
  summary.used.bytes_past_cap = excess(cached, cap.cached_bytes);
  for (const Image& image : trace.images) summary.used.trace_bytes += image.header.file_size;
  if (const auto loaded = run.load && summary.scope.is_under_load() ? run.load->usage.cap : std::nullopt) {
    cap.refault_bytes = loaded->refault_bytes;
    cap.reclaimed_bytes = loaded->reclaimed_bytes;
  }
  summary.used.cap = cap;
}

// Puts the kernel's counts for the time of the load in place of those for the servers' whole lives.
void cut_to_load(const Trace& trace, Window window, Summary& summary) {
  Usage sum;
  uint64_t unseen = 0;
  for (const RunNotes& run : trace.runs) {
    add_usage(sum, run.load ? run.load->usage : run.usage);
    unseen += (run.load ? run.load->unseen_bytes : std::nullopt)
                  .value_or(summary.coverage.unseen_bytes.value_or(0));
  }
  const auto counted = [&](uint64_t figure) {
    return summary.coverage.launcher_missed_processes ? std::nullopt : std::optional(figure);
  };
  summary.used.device_bytes = counted(sum.device_bytes);
  summary.used.minor_faults = counted(sum.minor_faults);
  summary.used.major_faults = counted(sum.major_faults);
  // The count for the load has what the loader read in it, and that for the whole life has not.
  if (summary.coverage.unseen_bytes)
    summary.coverage.unseen_bytes = std::min(unseen, *summary.coverage.unseen_bytes);
  summary.wall_seconds = sum.wall_seconds = window.seconds();
  if (summary.used.usage) summary.used.usage = sum;
}

void find_uncounted_file(Summary& summary) {
  uint64_t bytes = 0;
  std::string busiest;
  for (const FileSummary& file : summary.files) {
    const bool is_counted = file.counts_fetches && (!file.storage || file.kind != abi::FileKind::regular ||
                                                    file.storage->allows.counts_fetches());
    if (is_counted) continue;
    if (bytes == 0) busiest = file.path;
    bytes += file.work();
  }
  if (bytes <= summary.totals.work() / 100) return;
  summary.used.uncounted_file = busiest;
  summary.used.device_bytes.reset();
}

// A trace says how much each process's copies took at their peak, but not when that was. So the peaks of
// processes that lived at the same time are added up.
Amount copy_memory_of(const Trace& trace) {
  std::multimap<double, int64_t> changes;
  int64_t largest = 0;
  for (const Image& image : trace.images) {
    uint64_t held = 0;
    uint64_t loaded = 0;  // a child also holds its parent's copies, in the same pages
    for (const abi::CopyFact& copy : image.copies) {
      held = std::max(held, copy.held);
      loaded += copy.outcome <= abi::CopyOutcome::direct || copy.outcome == abi::CopyOutcome::reused
                    ? std::min(copy.bytes, kMaxOffset) + image.header.page_size
                    : 0;
    }
    constexpr uint64_t kMost = uint64_t{1} << 46;  // so that a damaged trace cannot overflow the sum
    const auto bytes = static_cast<int64_t>(std::min({held, loaded, kMost}));
    if (bytes == 0) continue;
    largest = std::max(largest, bytes);
    changes.emplace(trace.time_of(image, image.header.start.ticks), bytes);
    if (image.header.ending != abi::Ending::none)
      changes.emplace(trace.time_of(image, image.header.latest.ticks), -bytes);
  }
  int64_t now = 0;
  int64_t peak = largest;
  for (const auto& [time, change] : changes) peak = std::max(peak, now += change);
  return {static_cast<uint64_t>(peak), peak > largest ? Accuracy::upper : Accuracy::exact};
}

}  // namespace

void add_run_figures(const Trace& trace, double last_call_ns, Summary& summary) {
  summary.coverage.traced = !trace.images.empty();
  summary.wall_seconds = last_call_ns / 1e9;
  if (!trace.images.empty()) add_images(trace, summary);
  if (!trace.runs.empty()) add_runs(trace, summary);
  for (const RunNotes& run : trace.runs) {
    if (run.usage.cap) add_cap(trace, run, *run.usage.cap, summary);
  }
  if (summary.scope.window && summary.scope.is_under_load())
    cut_to_load(trace, *summary.scope.window, summary);
  find_uncounted_file(summary);
  summary.used.copy_memory_bytes = copy_memory_of(trace);
  // Processes may have been held up at the same time.
  for (const Image& image : trace.images)
    summary.used.eviction_seconds =
        std::max(summary.used.eviction_seconds, std::min(image.eviction_seconds, summary.wall_seconds));
  if (abi::Policy parsed; !abi::parse_policy(summary.run.policy_text, parsed))
    summary.run.policy = Policy::parse(summary.run.policy_text);
  std::set<std::string> hosts;
  for (const Image& image : trace.images) hosts.insert(image.host);
  for (const RunNotes& run : trace.runs) hosts.insert(run.host);
  summary.run.hosts.assign(hosts.begin(), hosts.end());
  // A Go program with C parts loads the library and then reads past it.
  const bool only_blind =
      summary.coverage.seen_bytes == 0 && trace.images.size() == 1 && summary.coverage.untraced.size() == 1 &&
      summary.coverage.untraced[0].program.kind == ProgramKind::go && trace.images[0].execs.empty();
  if (only_blind) summary.coverage.traced = false;
}

void cut_by_hand(const Selection& selection, Summary& summary) {
  selection.check_start(*summary.trace, summary.wall_seconds);
  Window window = summary.scope.window.value_or(Window{});
  window.to_ns = std::min(window.to_ns, summary.wall_seconds * 1e9);
  summary.scope.window = window;
  summary.wall_seconds = window.seconds();
  summary.used.device_bytes = summary.used.minor_faults = summary.used.major_faults =
      summary.used.swap_bytes = std::nullopt;
  summary.used.usage.reset();
}

}  // namespace readshim
