// Every finding and warning that readshim can give. Programs depend on the ids, and a test holds
// docs/reference/findings.md against this list.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace readshim {

enum class Severity : uint8_t { error, warning, info };
inline constexpr std::array<std::string_view, 3> kSeverityNames{"error", "warning", "info"};
inline std::string_view name_of(Severity severity) { return kSeverityNames[static_cast<size_t>(severity)]; }

// What a finding is about. A comparison traces every arm once, and this decides which of the warnings in
// those traces it passes on. Of their errors, it tells only those that bar an arm.
enum class FindingScope : uint8_t {
  program,     // holds under any policy, so it is told once, from the baseline's trace
  policy,      // told for each arm that has it
  trace,       // of that run alone, and not of the timed ones
  pattern,     // advice on what to compare, which a comparison does not repeat
  comparison,  // does not come from a trace
};

// Whether the program may have got wrong bytes, so that an arm with the finding cannot win and is not run
// again. The arms of a live comparison share one trace, and there `if_stable` tells which are to blame.
enum class Bars : uint8_t { never, always, if_stable };

// clang-format off
#define READSHIM_FINDINGS(ROW) \
  /* What was not seen of the program. */ \
  ROW(static_program, "static-program", warning, program, never) \
  ROW(go_program, "go-program", warning, program, never) \
  ROW(program_of_32_bits, "32-bit-program", warning, program, never) \
  ROW(setuid_program, "setuid-program", warning, program, never) \
  ROW(container_client, "container-client", warning, program, never) \
  ROW(untraced_program, "untraced-program", warning, program, never) \
  ROW(seccomp, "seccomp", warning, program, never) \
  ROW(raw_clone, "raw-clone", warning, program, never) \
  ROW(stdio_unseen, "stdio-unseen", warning, program, never) \
  ROW(io_uring, "io-uring", warning, program, never) \
  ROW(linux_aio, "linux-aio", warning, program, never) \
  ROW(polled_ring, "polled-ring", warning, program, never) \
  ROW(hidden_process, "hidden-process", warning, program, never) \
  ROW(reads_unknown, "reads-unknown", warning, program, never) \
  ROW(lost_events, "lost-events", warning, program, never) \
  ROW(unnamed_descriptors, "unnamed-descriptors", warning, program, never) \
  ROW(assumed_results, "assumed-results", info, program, never) \
  ROW(unseen_bytes, "unseen-bytes", warning, program, never) \
  ROW(incomplete_trace, "incomplete-trace", warning, program, never) \
  ROW(no_libunwind, "no-libunwind", warning, program, never) \
  ROW(binary_changed, "binary-changed", warning, program, never) \
  ROW(not_cut_to_load, "not-cut-to-load", warning, program, never) \
  ROW(not_cut_to_window, "not-cut-to-window", warning, program, never) \
  ROW(exact_unavailable, "exact-unavailable", warning, program, never) \
  ROW(direct_was_buffered, "direct-was-buffered", warning, program, never) \
  /* What a policy did, or did not do. */ \
  ROW(fallbacks, "fallbacks", warning, policy, never) \
  ROW(glob_matched_nothing, "glob-matched-nothing", warning, policy, never) \
  ROW(unsafe_position, "unsafe-position", error, policy, always) \
  ROW(file_changed, "file-changed", error, policy, if_stable) \
  /* How the run was traced. A kill by the cap fails its run, and an arm is judged by that. */ \
  ROW(log_off, "log-off", info, trace, never) \
  ROW(timings_inflated, "timings-inflated", info, trace, never) \
  ROW(pages_not_counted, "pages-not-counted", warning, trace, never) \
  ROW(prefaulted, "prefaulted", info, trace, never) \
  ROW(touch_evicted, "touch-evicted", info, trace, never) \
  ROW(piped_input, "piped-input", info, trace, never) \
  ROW(out_of_memory, "out-of-memory", error, trace, never) \
  ROW(cap_not_held, "cap-not-held", warning, trace, never) \
  ROW(device_not_applied, "device-not-applied", warning, trace, never) \
  ROW(trace_under_cap, "trace-under-cap", warning, trace, never) \
  /* How the program reads. */ \
  ROW(hot_random_reads, "hot-random-reads", info, pattern, never) \
  ROW(small_reads, "small-reads", info, pattern, never) \
  ROW(small_files, "small-files", info, pattern, never) \
  ROW(repeated_reads, "repeated-reads", info, pattern, never) \
  ROW(large_copies, "large-copies", info, pattern, never) \
  ROW(one_at_a_time, "one-at-a-time", info, pattern, never) \
  ROW(cold_scan, "cold-scan", info, pattern, never) \
  ROW(device_bound, "device-bound", info, pattern, never) \
  ROW(system_files, "system-files", info, pattern, never) \
  ROW(not_io_bound, "not-io-bound", info, pattern, never) \
  ROW(unused_prefetch, "unused-prefetch", warning, pattern, never) \
  ROW(dropped_pages, "dropped-pages", warning, pattern, never) \
  ROW(many_mappings, "many-mappings", info, pattern, never) \
  ROW(first_faults, "first-faults", info, pattern, never) \
  ROW(read_amplification, "read-amplification", warning, pattern, never) \
  ROW(thrashing, "thrashing", warning, pattern, never) \
  ROW(direct_on_warm_cache, "direct-on-warm-cache", warning, pattern, never) \
  ROW(tiny_direct_reads, "tiny-direct-reads", warning, pattern, never) \
  ROW(cache_flood, "cache-flood", info, pattern, never) \
  ROW(large_working_set, "large-working-set", warning, pattern, never) \
  ROW(mmap_on_slow_storage, "mmap-on-slow-storage", warning, pattern, never) \
  ROW(near_map_limit, "near-map-limit", warning, pattern, never) \
  ROW(near_open_file_limit, "near-open-file-limit", warning, pattern, never) \
  ROW(failed_mmap, "failed-mmap", warning, pattern, never) \
  ROW(advice_against_pattern, "advice-against-pattern", warning, pattern, never) \
  ROW(mapped_not_touched, "mapped-not-touched", info, pattern, never) \
  ROW(mostly_touched, "mostly-touched", info, pattern, never) \
  ROW(scanned_mapping, "scanned-mapping", info, pattern, never) \
  ROW(scattered_mapping, "scattered-mapping", info, pattern, never) \
  ROW(loaded_use_unknown, "loaded-use-unknown", info, pattern, never) \
  ROW(loaded_not_touched, "loaded-not-touched", warning, pattern, never) \
  /* Of compare, tune and replay. */ \
  ROW(changed_output, "changed-output", error, comparison, never) \
  ROW(timed_out, "timed-out", error, comparison, never) \
  ROW(unsafe, "unsafe", error, comparison, never) \
  ROW(cut_short, "cut-short", error, comparison, never) \
  ROW(not_applied, "not-applied", warning, comparison, never) \
  ROW(failed_runs, "failed-runs", warning, comparison, never) \
  ROW(not_stable, "not-stable", warning, comparison, never) \
  ROW(not_evicted, "not-evicted", warning, comparison, never) \
  ROW(warm_run_reached_device, "warm-run-reached-device", warning, comparison, never) \
  ROW(working_set_exceeds_memory, "working-set-exceeds-memory", warning, comparison, never) \
  ROW(depends_on_length, "depends-on-length", warning, comparison, never) \
  ROW(baseline_differs, "baseline-differs", warning, comparison, never) \
  ROW(writes_its_input, "writes-its-input", warning, comparison, never) \
  ROW(unequal_work, "unequal-work", warning, comparison, never) \
  ROW(less_work, "less-work", warning, comparison, never) \
  ROW(left_running, "left-running", warning, comparison, never) \
  ROW(used_terminal, "used-terminal", warning, comparison, never) \
  ROW(stdin_ignored, "stdin-ignored", warning, comparison, never) \
  ROW(uncounted_processes, "uncounted-processes", warning, comparison, never) \
  ROW(only_a_client, "only-a-client", warning, comparison, never) \
  ROW(profile_failed, "profile-failed", warning, comparison, never) \
  ROW(interrupted, "interrupted", warning, comparison, never) \
  ROW(paced_load, "paced-load", warning, comparison, never) \
  ROW(unsteady_load, "unsteady-load", warning, comparison, never) \
  ROW(failed_requests, "failed-requests", warning, comparison, never) \
  ROW(long_requests, "long-requests", warning, comparison, never) \
  ROW(load_ended, "load-ended", info, comparison, never) \
  ROW(needs_stable, "needs-stable", warning, comparison, never) \
  ROW(needs_no_races, "needs-no-races", warning, comparison, never) \
  ROW(needs_libc_only, "needs-libc-only", warning, comparison, never) \
  ROW(search_cut, "search-cut", info, comparison, never) \
  ROW(not_cached, "not-cached", warning, comparison, never) \
  ROW(unforeseen_reads, "unforeseen-reads", warning, comparison, never) \
  ROW(left_out, "left-out", warning, comparison, never) \
  ROW(unseen_reads, "unseen-reads", warning, comparison, never) \
  ROW(queued_reads, "queued-reads", warning, comparison, never) \
  ROW(hidden_touches, "hidden-touches", warning, comparison, never) \
  ROW(mappings_left_out, "mappings-left-out", warning, comparison, never)
// clang-format on

#define READSHIM_ROW(name, ...) name,
enum class FindingId : uint8_t { READSHIM_FINDINGS(READSHIM_ROW) };
#undef READSHIM_ROW

struct CatalogEntry {
  std::string_view id;
  Severity severity;
  FindingScope scope;
  Bars bars;
};

#define READSHIM_ROW(name, id, severity, scope, bars) \
  {id, Severity::severity, FindingScope::scope, Bars::bars},
inline constexpr auto kCatalog = std::to_array<CatalogEntry>({READSHIM_FINDINGS(READSHIM_ROW)});
#undef READSHIM_ROW

}  // namespace readshim
