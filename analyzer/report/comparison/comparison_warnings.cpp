#include "analyzer/report/comparison/comparison_warnings.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/findings.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/load_shape.h"

namespace readshim {
namespace {

using Warnings = std::vector<Finding>;
using units::bytes;
using units::count;
using enum Severity;

// A failure is followed by lines of stderr.
std::string on_one_line(std::string text) {
  if (const size_t end = text.find("\n  "); end != std::string::npos)
    text.replace(end, 3, ". Its stderr ends: ");
  for (size_t at = 0; (at = text.find("\n  ", at)) != std::string::npos;) text.replace(at, 3, " | ");
  return text.ends_with('.') ? text : text + ".";
}

std::string command_with(const Comparison& comparison, const std::optional<Policy>& policy) {
  return policy ? command_for(comparison.plan, {policy->text()}) : "";
}

void warn_of_runs(const Comparison& comparison, const Arm& arm, Warnings& warnings) {
  const Record& record = arm.record;
  const std::string tally =
      fmt::format("{} of {}", record.failures, count(record.failures + record.successes, "run"));
  if (record.blamed_for) {
    const bool hung = arm.verdict == Verdict::timed_out;
    warnings.push_back(
        {name_of(arm.verdict), error,
         fmt::format("Under {}, in {}, the program {}{}", label_of(arm), tally,
                     on_one_line(record.last_failure), hung ? " If it is only slow, raise --timeout." : "")});
  } else if (arm.verdict == Verdict::changed_output) {
    const std::string file = comparison.differing_file(arm);
    const char* advice =
        arm.is_command ? "If the difference is harmless, compare what matters with --check"
        : record.harm.empty()
            ? "Do not use this policy; if the difference is harmless, compare what matters with --check"
            : "Do not use this policy";
    warnings.push_back({"changed-output", error,
                        fmt::format("Under {} {} differed from the untouched program's{}. {}.", label_of(arm),
                                    file.empty() ? "the output" : "the file " + printable(file),
                                    file.empty() ? "" : ", or was not written", advice)});
  } else if (record.failures > 0) {
    warnings.push_back(
        {"failed-runs", warning,
         fmt::format("{} of {} failed, and {} left out. The last time, the program {}", tally, label_of(arm),
                     record.failures == 1 ? "was" : "were", on_one_line(record.last_failure))});
  }
  if (arm.verdict == Verdict::not_applied && arm.profile) {
    const Effect& effect = arm.profile->effect;
    warnings.push_back({"not-applied", warning,
                        fmt::format("{} was not timed: {}.", label_of(arm), effect.why_not),
                        effect.needs_ptrace ? replay_commands_for(comparison.plan, {"--via", "ptrace"})
                                            : command_with(comparison, effect.instead)});
  }
  for (const Finding& harm : record.harm)
    warnings.push_back({harm.id, error, label_of(arm) + ": " + harm.message});
}

// What is true of the program is told once, from the baseline's profile, and what is true of a policy is told
// from its arm's.
void pass_on_caveats(const Comparison& comparison, const Arm& arm, const Profile& profile,
                     Warnings& warnings) {
  for (const Finding& caveat : profile.caveats) {
    const std::string& id = caveat.id;
    // The timed runs are checked themselves, and keep no trace.
    if (id == "cap-not-held" || id == "trace-under-cap") continue;
    const bool is_about_policy = id == "fallbacks" || id == "glob-matched-nothing";
    // Errors are in the arm's record.
    if (caveat.severity != warning || is_about_policy == arm.is_baseline()) continue;
    // An arm that was not applied has given the reason already.
    if (id == "fallbacks" && !arm.is_applied()) continue;
    if (id == "exact-unavailable" && !has(profile.work_accuracy, Accuracy::upper))
      continue;  // too little to matter
    Finding passed{id, caveat.severity,
                   (is_about_policy ? label_of(arm) + ": " : "In the profile: ") + caveat.message};
    if (id == "fallbacks") passed.command = command_with(comparison, profile.with_fewer_fallbacks);
    if (profile.effect.needs_ptrace && !caveat.command.empty() && comparison.arms.size() == 1)
      passed.command = replay_commands_for(comparison.plan, {"--via", "ptrace"});
    if (id == "exact-unavailable" && comparison.plan.cache != CacheState::cold)
      passed.message += " With --cache cold the profile may evict the file, and so count exactly.";
    warnings.push_back(passed);
  }
}

void warn_of_arms(const Comparison& comparison, Warnings& warnings) {
  for (const Arm& arm : comparison.arms) {
    warn_of_runs(comparison, arm, warnings);
    if (arm.profile && !arm.record.blamed_for) pass_on_caveats(comparison, arm, *arm.profile, warnings);
  }
}

struct RunCount {
  size_t runs = 0;
  size_t odd = 0;
  std::optional<std::pair<uint64_t, uint64_t>> example;  // bytes from the device, and bytes of files used
};

RunCount count_odd_runs(const Comparison& comparison, bool cold) {
  const uint64_t noise = std::max(256 * units::kKiB, comparison.cache.bytes / 200);
  RunCount count;
  for (const Arm& arm : comparison.arms) {
    if (!arm.profile || (!cold && bypasses_cache(arm))) continue;
    const uint64_t used = arm.profile->own_touched_bytes;
    for (const Sample& sample : arm.samples) {
      const uint64_t device = sample.usage.device_bytes;
      ++count.runs;
      if (cold ? device > 0 && device + noise >= used / 4 * 3 : device <= noise) continue;
      ++count.odd;
      count.example = {device, used};
    }
  }
  return count;
}

void warn_of_cache(const Comparison& comparison, Warnings& warnings) {
  const CacheReport& cache = comparison.cache;
  const CacheState state = comparison.plan.cache;
  const std::optional<uint64_t>& cap = comparison.plan.memory_bytes;
  if (auto broken = cap ? cap_not_held(*cap, comparison.side_effects.bytes_past_cap) : std::nullopt)
    warnings.push_back(std::move(*broken));
  if (cap && state == CacheState::warm) return;  // under a cap, a warm run is meant to reach the device
  if (cache.bytes > cache.memory_bytes) {
    warnings.push_back(
        {"working-set-exceeds-memory", warning,
         fmt::format("The program uses {} of files and there is {} of memory, so no run can be fully warm.",
                     bytes(cache.bytes), bytes(cache.memory_bytes))});
  }
  const RunCount found = count_odd_runs(comparison, state == CacheState::cold);
  // Slices are many, and a server has work of its own that reaches the device now and then.
  const size_t usual = comparison.plan.is_live() ? found.runs / 10 : 0;
  if (state == CacheState::warm && found.example && found.odd > usual) {
    warnings.push_back(
        {"warm-run-reached-device", warning,
         fmt::format("{} of {} that should have been warm read from the device, the last of them {}: "
                     "pages were evicted, or the program read files that the profile did not show.",
                     found.odd, count(found.runs, "run"), bytes(found.example->first))});
  }
  if (state != CacheState::cold) return;
  if (!cache.not_evicted.empty()) {
    warnings.push_back(
        {"not-evicted", warning,
         fmt::format("The runs were not cold: {} could not be evicted. Files on tmpfs, and pages that "
                     "another process has mapped, stay in memory.",
                     printable(cache.not_evicted))});
  } else if (found.example && !comparison.has_uncounted_processes()) {
    const std::string cause =
        cache.vanished.empty()
            ? std::string(comparison.plan.service.is_server()
                              ? "What the server read before the load is cached again. "
                              : "") +
                  "What the program writes and reads back, or finds in holes, never comes from there."
            : printable(cache.vanished) +
                  " was gone by the next run, and a file under a new name "
                  "is not evicted; evict it in --prepare.";
    warnings.push_back(
        {"not-evicted", warning,
         fmt::format("{} of {} were not cold: the last of them took {} from the device, and the program "
                     "uses {} of files. {}",
                     found.odd, count(found.runs, "run"), bytes(found.example->first),
                     bytes(found.example->second), cause)});
  }
}

void warn_of_program(const Comparison& comparison, Warnings& warnings) {
  const Arm& baseline = comparison.baseline();
  if (baseline.record.output_differed) {
    warnings.push_back(
        {"baseline-differs", warning,
         std::string("The untouched program's output differs from run to run, so only exit status ") +
             (comparison.side_effects.written_files.compared.empty() ? "was"
                                                                     : "and the files that it writes were") +
             " compared. Give --check a command that prints what should stay the same."});
  }
  const auto lacks_stable = [](const Arm& arm) {
    return arm.policy && !arm.policy->assurances().include(kStable);
  };
  if (comparison.plan.assurances.include(kStable) && std::ranges::any_of(comparison.arms, lacks_stable)) {
    warnings.push_back(
        {"not-stable", warning,
         "A file that the program reads changed during the profile. So --stable was taken to mean only "
         "no-races, and no arm keeps a copy of that file."});
  }
  if (comparison.time_cannot_rank()) {
    warnings.push_back(
        {"unequal-work", warning,
         "The runs read different amounts, as a benchmark that runs for a fixed time does, so time cannot "
         "rank these arms. Use --metric to rank them by a figure that the program prints."});
  }
  const auto writer = std::ranges::find_if(
      comparison.arms, [](const Arm& arm) { return arm.profile && !arm.profile->modified_input.empty(); });
  if (writer != comparison.arms.end() && writer->profile && comparison.plan.prepare.empty() &&
      !comparison.plan.is_live()) {
    warnings.push_back(
        {"writes-its-input", warning,
         fmt::format("The program writes to {}, which it also reads, and it was run many times. Use "
                     "--prepare to restore its files before each run.",
                     printable(writer->profile->modified_input))});
  }
  if (baseline.profile && baseline.profile->is_client) {
    warnings.push_back(
        {"only-a-client", warning,
         "The command connects to a server and reads next to nothing itself, and no policy reaches "
         "that server. Make the server the command, and give this one as --load."});
  }
  if (baseline.profile && !baseline.profile->failure.empty()) {
    warnings.push_back(
        {"profile-failed", warning,
         "Some of the program's files may be missing from the profile, and so from --cache: in that "
         "run, the program " +
             on_one_line(baseline.profile->failure)});
  }
  if (comparison.has_uncounted_processes()) {
    warnings.push_back(
        {"uncounted-processes", warning,
         "CPU time, faults, memory and device bytes are unknown: the program ignores SIGCHLD, and the "
         "kernel then discards the figures of its children."});
  }
}

void warn_of_processes(const Comparison& comparison, Warnings& warnings) {
  if (comparison.interrupted_by != 0) {
    const bool may_be_server =
        comparison.baseline().record.successes == 0 && !comparison.plan.service.is_server();
    warnings.push_back({"interrupted", warning,
                        may_be_server
                            ? "Interrupted in the first run. If the command is a server, give it a --load."
                            : "Interrupted: this is what was measured until then."});
  }
  if (!comparison.cut_short_by.empty())
    warnings.push_back(
        {"cut-short", error, "This is what was measured until " + on_one_line(comparison.cut_short_by)});
  const SideEffects& effects = comparison.side_effects;
  if (!effects.left_behind.empty()) {
    warnings.push_back(
        {"left-running", warning,
         fmt::format("{} left processes running, such as {}. They were ended before the next run, and "
                     "their work is not in the time. Wait for them in the command, or start them in "
                     "--prepare.",
                     count(effects.runs_that_left_processes, "run"), printable(effects.left_behind[0]))});
  }
  if (effects.used_terminal) {
    warnings.push_back({"used-terminal", warning,
                        "The program used the terminal, so its times include any wait for an answer."});
  }
  if (comparison.ignored_piped_input) {
    warnings.push_back(
        {"stdin-ignored", warning,
         "Standard input is a pipe with data, which only one run could have read, so every run got an "
         "empty input. If it was meant for the program, save it to a file and give --input."});
  }
}

void warn_of_load(const Comparison& comparison, Warnings& warnings) {
  // An error that was put down to an arm has been told with it.
  std::ranges::copy_if(comparison.side_effects.harm, std::back_inserter(warnings),
                       [&](const Finding& finding) {
                         return std::ranges::none_of(comparison.arms, [&](const Arm& arm) {
                           return std::ranges::count(arm.record.harm, finding.id, &Finding::id) > 0;
                         });
                       });
  if (const std::string why = why_load_is_unsteady(comparison); !why.empty()) {
    warnings.push_back(
        {"unsteady-load", warning,
         fmt::format("The load was not steady: {}. The rate of reads may then not stand for that of "
                     "requests. Use a steady load, a longer --slice, or restarts with --metric.",
                     why)});
  }
  if (const std::string why = why_load_sets_the_pace(comparison); !why.empty()) {
    warnings.push_back(
        {"paced-load", warning,
         fmt::format("The load seems to set the pace, as one does that sends at a fixed rate: {}. A "
                     "faster server would then read no more. Let the load send as fast as it is "
                     "answered, or use restarts with its latency as the --metric.",
                     why)});
  }
  if (const auto after = comparison.side_effects.ended_load_after_seconds;
      after && comparison.interrupted_by == 0) {
    warnings.push_back(
        {"load-ended", info,
         fmt::format("The load was ended after {}, when --runs or --budget was spent, so its exit "
                     "status is unknown.",
                     units::seconds(*after))});
  }
}

}  // namespace

std::string label_of(const Arm& arm) { return shorten(printable(arm.io), 200); }

bool bypasses_cache(const Arm& arm) {
  return (arm.profile && arm.profile->direct_bytes > 0) ||
         (arm.policy && std::ranges::any_of(arm.policy->rules(), &abi::Rule::nocache));
}

std::vector<Finding> find_warnings(const Comparison& comparison) {
  Warnings warnings;
  for (const auto warn : {warn_of_processes, warn_of_program, warn_of_arms, warn_of_cache, warn_of_load})
    warn(comparison, warnings);
  std::ranges::stable_sort(warnings, {}, &Finding::severity);
  return warnings;
}

}  // namespace readshim
