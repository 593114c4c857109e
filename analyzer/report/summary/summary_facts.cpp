#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/effect.h"
#include "analyzer/analysis/summary/time_spent.h"
#include "analyzer/analysis/tally/cache_need.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/summary/report_numbers.h"
#include "analyzer/report/summary/summary_blocks.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

using namespace units;

// Where a prefault or a missing count leaves the figure far from sure.
std::string other_ends_in_words(const Figures& figures) {
  const Amount& touched = figures.touched_bytes;
  std::string text;
  if (touched.may_be_high() && (touched.may_be_low() || figures.prefaulted_bytes > 0))
    text += ", at least " + bytes(figures.least_touched_bytes);
  if (touched.may_be_low() && figures.most_touched_bytes)
    text += ", at most " + bytes(*figures.most_touched_bytes);
  return text;
}

std::string touched_in_words(const Figures& figures) {
  std::string text = figures.present_before_bytes > 0 ? "unknown" : "not measured";
  if (const Amount& touched = figures.touched_bytes; touched.value) {
    text = fmt::format("{} ({})", touched.in_words(bytes),
                       std::array{"exact", "an upper bound", "a lower bound",
                                  "an estimate"}[static_cast<size_t>(touched.accuracy)]);
  }
  if (figures.touched_bytes.value) text += other_ends_in_words(figures);
  if (figures.mapped_bytes > 0) text += "; " + bytes(figures.mapped_bytes) + " mapped";
  if (figures.present_before_bytes > 0)
    text += fmt::format(", of which {} was present before and {} first touched since",
                        bytes(figures.present_before_bytes), figures.touched_since_bytes().in_words(bytes));
  if (figures.prefaulted_bytes > 0) text += "; " + bytes(figures.prefaulted_bytes) + " prefaulted";
  if (figures.dropped_prefetch_calls > 0)
    text += "; " + count(figures.dropped_prefetch_calls, "prefetch call") + " dropped";
  return text;
}

std::string loaded_in_words(const Figures& figures) {
  return fmt::format("{} for {}, taking {}", bytes(figures.loaded_bytes), count(figures.copies, "mapping"),
                     nanoseconds(figures.copy_ns));
}

std::string latency_in_words(const Figures& figures) {
  if (!figures.is_timed) return "unknown under ptrace";
  std::string longest = "max " + nanoseconds(static_cast<double>(figures.longest_read_ns));
  if (figures.latency_ns.count() == 0) return longest;
  const auto at = [&](double q) { return nanoseconds(static_cast<double>(figures.latency_ns.quantile(q))); };
  return fmt::format("p50 {}, p95 {}, p99 {}, {}{}", at(0.5), at(0.95), at(0.99), longest,
                     figures.has_all_latencies() ? "" : " (of the calls that have a record)");
}

std::string fallbacks_in_words(const Figures& figures) {
  return join(
      map_to(figures.fallbacks,
             [](auto entry) { return fmt::format("{} {}", count(entry.second), words_for(entry.first).id); }),
      ", ");
}

std::string peak_in_words(std::optional<uint64_t> peak, std::optional<uint64_t> limit, const char* things) {
  if (!peak) return fmt::format("{} unknown", things);
  return fmt::format("at least {}{} {}", count(*peak), limit ? " of " + count(*limit) : "", things);
}

std::string size_in_words(const Amount& size) { return size.in_words(bytes); }

std::string shares_in_words(const Pattern& pattern, Accuracy of_runs) {
  std::vector<std::string> parts;
  for (const auto& [uses, name] : {std::pair{pattern.sequential, "sequential"},
                                   {pattern.strided, "strided"},
                                   {pattern.backward, "backward"},
                                   {pattern.random, "random"}}) {
    if (uses > 0) parts.push_back(fmt::format("{} {}", percent(ratio(uses, pattern.reads())), name));
  }
  return fmt::format("{} ({})", pattern.in_words(of_runs), join(parts, ", "));
}

std::string touch_times_in_words(const Summary& summary) {
  if (summary.touch_timing.source == TouchTiming::Source::none) return "not recorded";
  const Figures& totals = summary.totals;
  std::string text = summary.touch_timing.source == TouchTiming::Source::faults
                         ? fmt::format("{}, from the kernel's events", count(totals.first_touches, "fault"))
                         : "from samples of the page tables, which show the order only roughly, and no code";
  if (!summary.touch_timing.no_faults.empty())
    text += fmt::format(" (no fault events: {})", summary.touch_timing.no_faults);
  const double share = ratio(totals.timed_bytes, totals.touched_since_bytes().value_or(0));
  if (share < 0.95 && totals.first_touches > 0)
    text += fmt::format("; about {} of the touched bytes have a time{}", percent(share),
                        summary.scope.is_cut_by_hand ? " in the window"
                        : summary.scope.window       ? std::string(" ") + summary.stretch_in_words()
                                                     : "");
  return text + (summary.touch_timing.missed > 0 ? "; some were lost" : "");
}

std::string cap_in_words(const CapUsage& cap) {
  return fmt::format("{}, of which {} at the peak; {} reclaimed, {} fetched again", bytes(cap.cap_bytes),
                     size_in_words(cap.peak_bytes), bytes(cap.reclaimed_bytes), bytes(cap.refault_bytes));
}

std::string time_in_words(const Summary& summary) {
  const TimeSpent spent = time_spent(summary);
  if (spent.why_unknown != nullptr) return fmt::format("unknown, since {}", spent.why_unknown);
  std::vector<std::string> parts;
  for (const auto& [time, where] :
       {std::pair{spent.device_wait, "waiting for the device"},
        {spent.cached_reads, "in cached reads"},
        {spent.opens.value > summary.wall_seconds / 100 ? spent.opens : Quantity(), "in opens and seeks"},
        {spent.faults, "in faults"},
        {spent.rest, "in the rest"}}) {
    if (time.value > 0.0) parts.push_back(fmt::format("{} {}", time.in_words(units::seconds), where));
  }
  if (!spent.ceiling.value) return join(parts, ", ") + "; reading may take the whole run";
  if (spent.ceiling.value == 1.0) return "none in reads or faults that were seen";
  // Rounded up, so that it stays a bound.
  const double digits = spent.ceiling.value < 10.0 ? 100 : 1;
  return fmt::format("{}; even free reads{} would make this at most {} faster", join(parts, ", "),
                     summary.scope.filtered ? " of these files" : "",
                     times(std::ceil(*spent.ceiling.value * digits) / digits));
}

std::string other_device_in_words(const Summary& summary) {
  const Device& device = summary.used.device;
  if (!device.is_estimated())
    return device.label() + (device.is_capped() ? "; the run was capped to that" : "");
  const auto time = summary.estimated_time();
  return fmt::format(
      "{}; the run was not slowed, and {}", device.label(),
      time ? fmt::format("is estimated to take about {} there ({} to {})", units::seconds(time->seconds()),
                         units::seconds(time->low), units::seconds(time->high))
      : summary.may_have_stayed_cached() ? "its time there is unknown"
                                         : "its time there is unknown, as its requests are");
}

void add_kernel_facts(const Summary& summary, bool in_full, Facts& facts) {
  std::string device = size_in_words(summary.used.device_bytes);
  if (!summary.used.uncounted_file.empty())
    device += fmt::format(", since the kernel does not count what the file system of {} fetches",
                          excerpt(summary.used.uncounted_file, 200));
  if (const Amount requests = summary.used.device_requests(); requests.value > 0U) {
    device += fmt::format(" in {} request{} of {}", requests.in_words(whole), requests.value == 1U ? "" : "s",
                          (summary.used.device_bytes / requests).in_words(bytes));
  } else if (summary.used.device_bytes > 0U) {
    device += " in an unknown number of requests";
  }
  if (const Quantity factor = summary.read_amplification(); factor.value >= 0.01)
    device += fmt::format(" ({} touched)", factor.in_words(units::times));
  if (summary.used.major_faults && summary.used.minor_faults) {
    device += fmt::format("; faults: {} major, {} minor", count(*summary.used.major_faults),
                          count(*summary.used.minor_faults));
  }
  if (summary.used.swap_bytes.value_or(0) > 0) device += "; swap " + bytes(*summary.used.swap_bytes);
  const char* uncut = summary.scope.is_cut_by_hand ? ", in the whole run" : "";
  facts.add("device", summary.scope.is_cut_by_hand ? "unknown for a window, as are faults" : device);
  if (summary.used.device.is_given()) facts.add("--device", other_device_in_words(summary));
  if (summary.used.cap) facts.add("memory cap", cap_in_words(*summary.used.cap) + uncut);
  if (in_full || !summary.coverage.traced)
    facts.add("unseen", size_in_words(summary.coverage.unseen_bytes) + uncut);
  if (in_full && summary.coverage.traced) {
    facts.add("peaks",
              peak_in_words(summary.used.peak_mappings, summary.used.max_map_count, "mappings") + ", " +
                  peak_in_words(summary.used.peak_descriptors, summary.used.descriptor_limit, "descriptors") +
                  uncut);
  }
}

std::string read_ahead_in_words(const ReadAheadFigures& ahead) {
  using enum abi::Mechanism;
  std::vector<std::string> parts;
  for (const auto& [mechanism, words] :
       {std::pair{io_uring, "through io_uring"}, {aio, "through Linux AIO"}, {waited, "waited for"}}) {
    if (ahead.bytes_by(mechanism) > 0) parts.push_back(bytes(ahead.bytes_by(mechanism)) + " " + words);
  }
  if (ahead.unused_bytes() > 0) parts.push_back(bytes(ahead.unused_bytes()) + " never used");
  return join(parts, ", ") +
         (ahead.depth > 0 ? fmt::format("; up to {} in flight", count(ahead.depth, "read")) : "");
}

// As --from and --to take it, and fine enough to tell the ends of a short phase apart.
std::string moment(double ns, const Window& within) {
  return fmt::format("{:.{}f}s", ns / 1e9, within.seconds() < 0.1 ? 4 : within.seconds() < 10 ? 2 : 1);
}

std::string length_in_words(const Summary& summary) {
  std::string length = units::seconds(summary.wall_seconds);
  if (!summary.scope.window) return length;
  const Window& window = *summary.scope.window;
  return summary.scope.is_cut_by_hand
             ? fmt::format("{} of it, from {} to {}", length, moment(window.from_ns, window),
                           moment(window.to_ns, window))
         : summary.run.attachment
             ? fmt::format("{} of process {}{}", length, summary.run.attachment->pid,
                           summary.run.attachment->has_ended ? ", until it ended" : "")
             : fmt::format("{} {}{}", length, summary.stretch_in_words(),
                           window.from_ns > 0 ? ", from " + nanoseconds(window.from_ns) : "");
}

// A run that was busy throughout has nothing to add to its mean, and a short one is mostly its start.
void add_phases(const Summary& summary, Facts& facts) {
  constexpr size_t kMostShown = 4;
  std::vector<Phase> phases = summary.phases.value_or(std::vector<Phase>());
  double busy_seconds = 0;
  for (const Phase& phase : phases) busy_seconds += phase.seconds();
  if (summary.wall_seconds < 0.1 || busy_seconds > 0.85 * summary.wall_seconds) return;
  for (size_t i = 0; i < std::min(phases.size(), kMostShown); ++i) {
    const Phase& phase = phases[i];
    facts.add(
        "busy phase",
        fmt::format("{}, with {} read{}: --from {} --to {}", phase.throughput().in_words(units::rate),
                    bytes(phase.read_bytes),
                    phase.throughput().accuracy == Accuracy::exact
                        ? ""
                        : fmt::format(" and about {} touched{} in mappings", bytes(phase.touched_bytes),
                                      std::ranges::any_of(summary.files, &FileSummary::prefault_hides_use)
                                          ? " or prefaulted"
                                          : ""),
                    moment(phase.from_ns, phase), moment(phase.to_ns, phase)));
  }
  if (phases.size() > kMostShown)
    facts.entries.back().second += fmt::format("; and {} more, in the JSON", phases.size() - kMostShown);
}

}  // namespace

Facts total_facts(const Summary& summary, bool in_full) {
  const Figures& totals = summary.totals;
  Facts facts;
  std::vector<std::string> run{length_in_words(summary) +
                               (summary.run.is_by_ptrace ? " (inflated by ptrace)" : "")};
  if (summary.run.exit_status.value_or(0) != 0)
    run.push_back(fmt::format("exit status {}", *summary.run.exit_status));
  if (summary.processes.size() > 1) run.push_back(count(summary.processes.size(), "process"));
  if (summary.run.hosts.size() > 1) run.push_back(count(summary.run.hosts.size(), "host"));
  run.push_back("policy " + (summary.run.policy_text.empty() ? "native" : excerpt(summary.run.policy_text)));
  facts.add("run", join(run, ", "));
  if (const auto ready = summary.run.ready_seconds) facts.add("ready after", units::seconds(*ready));
  if (!summary.coverage.traced) {
    facts.add("reads", "not traced");
    add_kernel_facts(summary, in_full, facts);
    return facts;
  }
  facts.add("time", time_in_words(summary));
  std::string reads = fmt::format("{} in {}", bytes(totals.read_bytes), count(totals.read_calls, "call"));
  if (totals.is_timed) reads += ", taking " + nanoseconds(totals.read_ns);
  if (totals.rewritten_bytes > 0) {
    const Quantity share = rewritten_share(summary, summary.scoped_mapping_work());
    reads += fmt::format("; {} rewritten", share.value ? share.in_words(percent) + " of the work"
                                                       : bytes(totals.rewritten_bytes));
  }
  facts.add(summary.scope.filtered ? "read (filtered)" : "read",
            summary.coverage.saw_any_reads() ? reads : "unknown");
  if (totals.read_calls > 0) facts.add("latency", latency_in_words(totals));
  if (totals.copies > 0) {
    facts.add("loaded", fmt::format("{}; {} of memory at the peak", loaded_in_words(totals),
                                    summary.used.copy_memory_bytes.in_words(bytes)));
  }
  facts.add("touched", touched_in_words(totals) + (summary.scope.is_cut_by_hand && totals.mapped_bytes > 0
                                                       ? "; mappings cannot be cut to a window"
                                                       : ""));
  uint64_t shared_bytes = 0;
  for (const FileSummary& file : summary.shared_memory) shared_bytes += file.mapped_bytes;
  if (in_full && shared_bytes > 0)
    facts.add("shared memory", bytes(shared_bytes) + " mapped, which is in no total");
  if (totals.mapping_touched_bytes.value >= (in_full ? 1 : units::kMiB))
    facts.add("first touches", touch_times_in_words(summary));
  if (in_full || summary.cache_need.value >= units::kMiB || summary.cache_need_is_growing)
    facts.add("cache needed", cache_need_in_words(summary));
  facts.add("throughput", summary.throughput().in_words(units::rate));
  add_phases(summary, facts);
  if (!totals.read_ahead.is_empty()) facts.add("read ahead", read_ahead_in_words(totals.read_ahead));
  if (!totals.fallbacks.empty()) facts.add("fallbacks", fallbacks_in_words(totals));
  add_kernel_facts(summary, in_full, facts);
  return facts;
}

Facts file_facts(const FileSummary& file) {
  Facts facts;
  facts.add("size", bytes(file.size) + (file.opened_direct ? ", opened with O_DIRECT" : ""));
  if (const Pattern& pattern = file.pattern; pattern.reads() > 0) {
    facts.add("pattern",
              fmt::format("{}; {} start on a 4 KiB boundary", shares_in_words(pattern, Accuracy::exact),
                          percent(ratio(pattern.page_aligned, pattern.reads()))));
    facts.add("requests", fmt::format("median {}, largest {}; {} read more than once",
                                      bytes(file.request_bytes.quantile(0.5)),
                                      bytes(file.request_bytes.largest()), size_in_words(file.reread_bytes)));
  }
  if (file.read_calls > 0) facts.add("latency", latency_in_words(file));
  if (file.copies > 0) facts.add("loaded", loaded_in_words(file));
  if (!file.read_ahead.is_empty()) facts.add("read ahead", read_ahead_in_words(file.read_ahead));
  facts.add("touched", touched_in_words(file));
  if (file.mapping_pattern.reads() > 0)
    facts.add("first touches", shares_in_words(file.mapping_pattern, file.mapping_touched_bytes.accuracy));
  const auto cached = [&](std::optional<uint64_t> resident) {
    return resident ? percent(std::min(1.0, ratio(*resident, file.size))) : "unknown";
  };
  const auto device = file.estimated_device_bytes();
  facts.add("cached", fmt::format("{} at first use, {} at the end{}", cached(file.resident_at_first_use),
                                  cached(file.resident_at_end),
                                  device ? fmt::format("; about {} from the device", bytes(*device)) : ""));
  const auto hint_in_words = [](const auto& hint) {
    return fmt::format("{} x{}{}{}", hint.first, count(hint.second.calls),
                       hint.second.overridden > 0 ? " (overridden)" : "",
                       hint.second.dropped > 0 ? " (" + count(hint.second.dropped) + " dropped)" : "");
  };
  facts.add("hints", join(map_to(file.hints, hint_in_words), ", "));
  for (const auto& [reason, calls] : file.fallbacks)
    facts.add("fallback",
              fmt::format("{}: {}", count(calls, abi::replaces_mappings(file.strategy) ? "mapping" : "read"),
                          words_for(reason).meaning));
  return facts;
}

}  // namespace readshim
