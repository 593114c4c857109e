// The warnings of a comparison.
#include "analyzer/advice/findings.h"
#include "analyzer/compare/live_workload.h"
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

using units::bytes;
using units::count;
using Id = FindingId;

std::string command_with(const Comparison& comparison, const std::optional<Policy>& policy) {
  return policy ? command_for(comparison.plan, {{policy->text(), *policy}}) : "";
}

std::string by_ptrace(const Comparison& comparison) {
  return comparison.workload.is_the_program ? replay_commands_for(comparison.plan, {"--via", "ptrace"}) : "";
}

// A finding's own command would trace the program, and not repeat this comparison.
Finding passed_on(const Comparison& comparison, const Finding& finding, const std::string& place) {
  Finding passed = finding.in(place);
  passed.command = command_with(comparison, finding.instead);
  return passed;
}

void warn_of_runs(const Comparison& comparison, const Arm& arm, Findings& warnings) {
  const Record& record = arm.record;
  const std::string tally = record.failures_in_words();
  if (record.blamed_for) {
    const bool hung = arm.verdict == Verdict::timed_out;
    warnings.add(hung                                    ? Id::timed_out
                 : arm.verdict == Verdict::out_of_memory ? Id::out_of_memory
                                                         : Id::changed_output,
                 "Under {}, in {}, the program {}{}", arm.label(), tally, record.last_failure.on_one_line(),
                 hung ? " If it is only slow, raise --timeout." : "");
  } else if (arm.verdict == Verdict::changed_output) {
    const std::string file = comparison.differing_file(arm);
    const char* advice =
        !arm.policy ? "If the difference is harmless, compare what matters with --check"
        : record.harm.empty()
            ? "Do not use this policy; if the difference is harmless, compare what matters with --check"
            : "Do not use this policy";
    warnings.add(Id::changed_output, "Under {} {} differed from the untouched program's{}. {}.", arm.label(),
                 file.empty() ? "the output" : "the file " + printable(file),
                 file.empty() ? "" : ", or was not written", advice);
  } else if (record.failures > 0) {
    warnings.add(Id::failed_runs, "{} of {} failed, and {} left out. The last time, the program {}", tally,
                 arm.label(), record.failures == 1 ? "was" : "were", record.last_failure.on_one_line());
  }
  if (arm.verdict == Verdict::less_work)
    warnings.add(Id::less_work,
                 "{} is not ranked: for its score, its server used {} of the bytes of files that the "
                 "baseline's does, as one would "
                 "that answers with errors. Check its answers. If they are right, as from a larger cache, "
                 "give a --check command that confirms them.",
                 arm.label(), arm.work_share > 0 ? units::percent(arm.work_share) : "none");
  if (arm.verdict == Verdict::not_applied && arm.profile) {
    const Effect& effect = arm.profile->effect;
    warnings.add(Id::not_applied, "{} was not timed: {}.", arm.label(), effect.why_not);
    warnings.back().command =
        effect.needs_ptrace ? by_ptrace(comparison) : command_with(comparison, effect.instead);
  }
  for (const Finding& harm : record.harm) warnings.push_back(passed_on(comparison, harm, arm.label()));
}

// The catalog's scope says which of a profile's warnings matter here. Its errors are in the arm's record.
void pass_on_findings(const Comparison& comparison, const Arm& arm, const Profile& profile,
                      Findings& warnings) {
  const FindingScope scope = arm.is_baseline() ? FindingScope::program : FindingScope::policy;
  for (const Finding& finding : profile.findings) {
    if (finding.severity() != Severity::warning || finding.entry().scope != scope) continue;
    // An arm that was not applied has given the reason already.
    if (finding.id == Id::fallbacks && !arm.is_applied()) continue;
    if (finding.id == Id::exact_unavailable && !profile.work_bytes.may_be_high())
      continue;  // too little to matter
    Finding& passed = warnings.emplace_back(
        passed_on(comparison, finding, arm.is_baseline() ? "In the profile" : arm.label()));
    if (profile.effect.needs_ptrace && !finding.command.empty() && comparison.arms.size() == 1)
      passed.command = by_ptrace(comparison);
    if (finding.id == Id::exact_unavailable && comparison.plan.conditions.cache != CacheState::cold)
      passed.message += " With --cache cold the profile may evict the file, and so count exactly.";
  }
}

void warn_of_arms(const Comparison& comparison, Findings& warnings) {
  for (const Arm& arm : comparison.arms) {
    warn_of_runs(comparison, arm, warnings);
    if (arm.profile && !arm.record.blamed_for) pass_on_findings(comparison, arm, *arm.profile, warnings);
  }
}

// Of the runs that should have been warm, or cold.
struct OddRuns {
  size_t runs = 0;
  size_t odd = 0;
  uint64_t device_bytes = 0;  // in the last odd one
  uint64_t used_bytes = 0;
};

OddRuns count_odd_runs(const Comparison& comparison, bool cold) {
  const uint64_t noise = std::max(256 * units::kKiB, comparison.cache.bytes / 200);
  const bool may_compress = comparison.cache.storage && comparison.cache.storage->allows.may_compress();
  OddRuns found;
  for (const Arm& arm : comparison.arms) {
    if (!arm.profile || !comparison.knows_device_bytes() || (!cold && arm.bypasses_cache())) continue;
    const uint64_t used = arm.profile->own_touched_bytes;
    for (const Sample& sample : arm.samples) {
      const uint64_t device = sample.usage.device_bytes;
      ++found.runs;
      if (cold ? device == 0 || (!may_compress && device + noise < used / 4 * 3) : device > noise)
        found = {found.runs, found.odd + 1, device, used};
    }
  }
  return found;
}

void warn_of_cache(const Comparison& comparison, Findings& warnings) {
  const CacheReport& cache = comparison.cache;
  const auto& [state, cap] =
      std::tie(comparison.plan.conditions.cache, comparison.plan.conditions.memory_bytes);
  if (cap) check_cap_held(*cap, comparison.side_effects.bytes_past_cap, warnings);
  if (const Arm* arm = comparison.arm_with_unknown_files();
      arm != nullptr && arm->profile && comparison.plan.conditions.reaches_device()) {
    warnings.add(
        Id::not_evicted,
        "{}, so the runs may have been warm. The shim cannot see the reads of {}, and nor could ptrace: "
        "{}. Evict the files in --prepare, as `dd if=FILE iflag=nocache count=0` does, and use --cache keep.",
        cache.files == 0 ? "Nothing could be evicted" : "Some files could not be found and evicted",
        arm->is_baseline() ? "the program" : arm->label(), arm->profile->why_not_by_ptrace);
    if (cache.files == 0) return;
  }
  if (cap && state == CacheState::warm) return;  // under a cap, a warm run is meant to reach the device
  if (cache.bytes > cache.memory_bytes)
    warnings.add(Id::working_set_exceeds_memory,
                 "The program uses {} of files and there is {} of memory, so no run can be fully warm.",
                 bytes(cache.bytes), bytes(cache.memory_bytes));
  const OddRuns found = count_odd_runs(comparison, state == CacheState::cold);
  // Slices are many, and a server has work of its own that reaches the device now and then.
  if (state == CacheState::warm && found.odd > (comparison.workload.runs_are_slices ? found.runs / 10 : 0)) {
    warnings.add(Id::warm_run_reached_device,
                 "{} of {} that should have been warm read from the device, the last of them {}: pages were "
                 "evicted, or the program read files that the profile did not show.",
                 found.odd, count(found.runs, "run"), bytes(found.device_bytes));
  }
  if (state != CacheState::cold) return;
  if (!cache.not_evicted.empty()) {
    warnings.add(Id::not_evicted,
                 "The runs were not cold: {} could not be evicted. Files on tmpfs, and pages that another "
                 "process has mapped, stay in memory.",
                 printable(cache.not_evicted));
  } else if (found.odd > 0) {
    const std::string before_load =
        comparison.workload.has_untimed_start
            ? "What the server read before the load is cached again, and is not timed. "
            : "";
    warnings.add(
        Id::not_evicted, "{} of {} {} not cold: the last of them took {} from the device{}. {}", found.odd,
        count(found.runs, "run"), found.odd == 1 ? "was" : "were", bytes(found.device_bytes),
        found.used_bytes > 0 ? fmt::format(", and the program uses {} of files", bytes(found.used_bytes))
                             : "",
        cache.vanished.empty()
            ? before_load +
                  "What the program writes and reads back, or finds in holes, never comes from there."
            : printable(cache.vanished) +
                  " was gone by the next run, and a file under a new name is not evicted; evict it in "
                  "--prepare.");
  }
}

// Pages that are fetched ahead of need are waste only until the program comes to them. So while the cache is
// filling, an arm that fetches less gains more in a short run than in a long one.
void warn_of_length(const Comparison& comparison, Findings& warnings) {
  const Conditions& conditions = comparison.plan.conditions;
  const std::optional<Profile>& profile = comparison.baseline().profile;
  const Arm* winner = comparison.winner();
  if (winner == nullptr || winner->is_prefetch() || !profile || !profile->cache_was_filling ||
      conditions.cache != CacheState::cold || !comparison.knows_device_bytes() ||
      profile->own_size > conditions.memory_bytes.value_or(comparison.cache.memory_bytes))
    return;
  const auto fetched = [](const Arm& arm) {
    return arm.median([](const Usage& usage) { return static_cast<double>(usage.device_bytes); }).value_or(0);
  };
  const double theirs = fetched(comparison.baseline());
  const double ours = fetched(*winner);
  if (std::max(ours, theirs) < 2 * std::min(ours, theirs)) return;
  warnings.add(Id::depends_on_length,
               "This verdict depends on the length of the run. The cache was still filling as it ended, with "
               "{} of the "
               "program's {} touched. {} fetched {} where {} fetched {}, and what is fetched early pays off "
               "only if the "
               "program comes to use it. So a {} run may reverse the verdict; make the run as long as it is "
               "in production.",
               profile->touched_bytes.in_words(bytes), bytes(profile->own_size), winner->label(), bytes(ours),
               comparison.workload.baseline, bytes(theirs), ours < theirs ? "longer" : "shorter");
}

void warn_of_device(const Comparison& comparison, Findings& warnings) {
  for (const Arm& arm : comparison.arms) {
    for (const Sample& sample : arm.samples) {
      if (!warnings.has(Id::device_not_applied))
        check_device_held(comparison.plan.conditions.device, sample.usage, warnings);
    }
  }
}

// A live comparison needs no figure from the load, so a command can be given for it, with the arms that allow
// it.
void warn_of_unequal_work(const Comparison& comparison, Findings& warnings) {
  Plan live = comparison.plan;
  live.slice_seconds = kDefaultSliceSeconds;
  live.may_shorten_slices = true;
  live.runs.reset();
  live.warmup = 0;
  live.arms.clear();
  std::vector<std::string> left_out;
  for (const Arm& arm : std::span(comparison.arms).subspan(1)) {
    if (comparison.is_ruled_out(arm) && arm.policy) continue;
    live.arms.push_back(arm);
    if (!live.service.load.empty() && why_not_live(live).empty()) continue;
    live.arms.pop_back();
    left_out.push_back(arm.label());
  }
  Finding& warning =
      warnings.add(Id::unequal_work,
                   "The runs read different amounts, as a benchmark that runs for a fixed time does, so time "
                   "cannot rank these arms. Use --metric to rank them by a figure that the program prints.");
  if (live.arms.empty()) return;
  warning.message +=
      " Or let --live rank them by how much the server reads, best under a load of 10 s or more.";
  if (!left_out.empty()) warning.message += fmt::format(" It cannot take {}.", join(left_out, " or "));
  warning.command = command_for(live, live.arms);
}

void warn_of_program(const Comparison& comparison, Findings& warnings) {
  const Arm& baseline = comparison.baseline();
  if (baseline.record.output_differed) {
    warnings.add(
        Id::baseline_differs,
        "The untouched program's output differs from run to run, so only exit status {} compared. Give "
        "--check a command that prints what should stay the same.",
        comparison.side_effects.written_files.compared.empty() ? "was" : "and the files that it writes were");
  }
  const auto lacks_stable = [](const Arm& arm) { return arm.policy && !arm.policy->vouches(); };
  if (comparison.plan.assurances.include(kStable) && std::ranges::any_of(comparison.arms, lacks_stable))
    warnings.add(Id::not_stable,
                 "A file that the program reads changed during the profile. So --stable was taken to mean "
                 "only no-races, and no arm keeps a copy of that file.");
  if (comparison.time_cannot_rank()) warn_of_unequal_work(comparison, warnings);
  const auto writer = std::ranges::find_if(
      comparison.arms, [](const Arm& arm) { return arm.profile && !arm.profile->modified_input.empty(); });
  if (writer != comparison.arms.end() && comparison.plan.prepare.empty() &&
      !comparison.workload.runs_are_slices)
    warnings.add(Id::writes_its_input,
                 "The program writes to {}, which it also reads, and it was run many times. Use --prepare to "
                 "restore its files before each run.",
                 printable(writer->profile->modified_input));
  if (baseline.profile && baseline.profile->is_client)
    warnings.add(Id::only_a_client,
                 "The command connects to a server and reads next to nothing itself, and no policy reaches "
                 "that server. Make the server the command, and give this one as --load.");
  if (baseline.profile && baseline.profile->failure)
    warnings.add(Id::profile_failed,
                 "Some of the program's files may be missing from the profile, and so from --cache: in that "
                 "run, the program {}",
                 baseline.profile->failure.on_one_line());
  if (comparison.has_uncounted_processes())
    warnings.add(Id::uncounted_processes,
                 "CPU time, faults, memory and device bytes are unknown: the program ignores SIGCHLD, and "
                 "the kernel then discards the figures of its children.");
}

void warn_of_processes(const Comparison& comparison, Findings& warnings) {
  if (comparison.interrupted_by != 0) {
    const bool may_be_server =
        comparison.baseline().record.successes == 0 && !comparison.workload.has_untimed_start;
    warnings.push_back(
        {Id::interrupted, may_be_server
                              ? "Interrupted in the first run. If the command is a server, give it a --load."
                              : "Interrupted: this is what was measured until then."});
  }
  if (comparison.cut_short_by)
    warnings.add(Id::cut_short, "This is what was measured until {}", comparison.cut_short_by.on_one_line());
  const SideEffects& effects = comparison.side_effects;
  if (!effects.left_behind.empty()) {
    warnings.add(Id::left_running,
                 "{} left processes running, such as {}. They were ended before the next run, and their work "
                 "is not in the time. Wait for them in the command, or start them in --prepare.",
                 count(effects.runs_that_left_processes, "run"), printable(effects.left_behind[0]));
  }
  if (effects.used_terminal)
    warnings.add(Id::used_terminal,
                 "The program used the terminal, so its times include any wait for an answer.");
  if (comparison.ignored_piped_input)
    warnings.add(Id::stdin_ignored,
                 "Standard input is a pipe with data, which only one run could have read, so every run got "
                 "an empty input. If it was meant for the program, save it to a file and give --input.");
}

void warn_of_load(const Comparison& comparison, Findings& warnings) {
  for (const Finding& harm : comparison.side_effects.harm) {
    // An error that was put down to an arm has been told with it.
    if (std::ranges::none_of(comparison.arms, [&](const Arm& arm) { return arm.record.harm.has(harm.id); }))
      warnings.push_back({harm.id, harm.message});
  }
  if (const std::string why = why_load_is_unsteady(comparison); !why.empty())
    warnings.add(Id::unsteady_load,
                 "The load was not steady: {}. The rate of reads may then not stand for that of requests. "
                 "Use a steady load, a longer --slice, or restarts with --metric.",
                 why);
  if (const std::string why = why_load_sets_the_pace(comparison); !why.empty())
    warnings.add(Id::paced_load,
                 "The load seems to set the pace, as one does that sends at a fixed rate: {}. A faster "
                 "server would then read no more. Let the load send as fast as it is answered, or use "
                 "restarts with its latency as the --metric.",
                 why);
  if (std::ranges::any_of(comparison.arms, &Arm::requests_without_latency))
    warnings.add(Id::failed_requests,
                 "Some requests have no latency in the log, as when they failed or timed out: {}. They count "
                 "for no percentile, so an arm that has more of them may look better than it is.",
                 join(map_to(comparison.arms,
                             [](const Arm& arm) {
                               return fmt::format("{} under {}", units::count(arm.requests_without_latency),
                                                  arm.label());
                             }),
                      ", "));
  if (const double share = comparison.side_effects.spanning_share;
      share > (1 - comparison.plan.ranking_percentile / 100) / 2)
    warnings.add(Id::long_requests,
                 "{} of the requests outlasted their slice and were left out. They are the slowest, so every "
                 "arm's percentiles are too low. Raise --slice.",
                 units::percent(share));
  if (const auto after = comparison.side_effects.ended_load_after_seconds;
      after && comparison.interrupted_by == 0)
    warnings.add(
        Id::load_ended,
        "The load was ended after {}, when --runs or --budget was spent, so its exit status is unknown.",
        units::seconds(*after));
}

}  // namespace

Findings find_warnings(const Comparison& comparison) {
  Findings warnings;
  for (const auto warn : {warn_of_processes, warn_of_program, warn_of_arms, warn_of_cache, warn_of_length,
                          warn_of_device, warn_of_prefetch, warn_of_load})
    warn(comparison, warnings);
  warnings.put_gravest_first();
  return warnings;
}

}  // namespace readshim
