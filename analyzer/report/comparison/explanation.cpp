#include "analyzer/report/comparison/explanation.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

using units::bytes;
using units::seconds;

double median_of(const Arm& arm, auto Usage::*figure) {
  return arm.median([&](const Usage& usage) { return static_cast<double>(usage.*figure); }).value_or(0);
}

// Totals are comparable only if both arms did the same work.
std::string what_changed(const Comparison& comparison, const Arm& arm) {
  const Arm& baseline = comparison.baseline();
  std::vector<std::string> parts;
  const auto cpu_before = baseline.cpu_seconds_per_byte();
  const auto cpu_after = arm.cpu_seconds_per_byte();
  const bool is_counted = !comparison.has_uncounted_processes();
  if (is_counted && cpu_before && cpu_after) {
    parts.push_back(fmt::format("the server's CPU time for 1 GB went from {} to {}",
                                seconds(*cpu_before * 1e9), seconds(*cpu_after * 1e9)));
  } else if (is_counted && !comparison.workload.runs_are_slices &&
             (comparison.workload.score != Score::metric || comparison.throughput_of(arm).value)) {
    parts.push_back(fmt::format("time in the kernel went from {} to {}",
                                seconds(median_of(baseline, &Usage::system_seconds)),
                                seconds(median_of(arm, &Usage::system_seconds))));
  }
  const double device_before = median_of(baseline, &Usage::device_bytes);
  const double device_after = median_of(arm, &Usage::device_bytes);
  if (std::max(device_before, device_after) >= units::kMiB && comparison.knows_device_bytes())
    parts.push_back(
        fmt::format("bytes from the device went from {} to {}", bytes(device_before), bytes(device_after)));
  if (const auto before = typical_requests(baseline), after = typical_requests(arm);
      before.value && after.value && std::max(*before.value, *after.value) >= 100 &&
      comparison.knows_device_bytes())
    parts.push_back(fmt::format("requests to it went from {} to {}", before.in_words(units::whole),
                                after.in_words(units::whole)));
  const auto median_latency = [](const Arm& of) {
    return of.profile ? static_cast<double>(of.profile->latency_at(0.5).value_or(0)) / 1e9 : 0;
  };
  if (median_latency(baseline) > 0 && median_latency(arm) > 0 && arm.profile &&
      arm.profile->effect.rewritten_share.value > 0.0 && arm.profile->loaded_bytes == 0) {
    parts.push_back(fmt::format("in the profile, the median of {} went from {} to {}",
                                units::count(arm.profile->read_calls, "read"),
                                seconds(median_latency(baseline)), seconds(median_latency(arm))));
  }
  if (parts.empty()) return "";
  parts[0][0] = static_cast<char>(std::toupper(parts[0][0]));
  return join(parts, "; ") + ". ";
}

std::string gaining_files(const Profile& before, const Profile& after) {
  std::multimap<double, std::string, std::greater<>> gains;
  double total = 0;
  for (const auto& [path, spent] : before.read_seconds) {
    const auto now = after.read_seconds.find(path);
    if (now == after.read_seconds.end() || now->second >= spent) continue;
    gains.emplace(spent - now->second, path);
    total += spent - now->second;
  }
  // Where the busy files saved nothing, the noise of a small one would have all the credit.
  double spent_before = 0;
  for (const auto& [path, spent] : before.read_seconds) spent_before += spent;
  if (total < spent_before / 20) return "";
  std::vector<std::string> parts;
  for (const auto& [gain, path] : gains) {
    if (parts.size() < 3 && (parts.empty() || gain >= total / 20)) {
      parts.push_back(fmt::format("{} ({})", excerpt(path, 300), units::percent(gain / total)));
    }
  }
  return parts.empty() ? "" : "The time saved in reads is on " + join(parts, ", ") + ".";
}

void explain_winner(const Comparison& comparison, const Arm& winner, std::vector<std::string>& reasons) {
  if (winner.is_control()) {
    reasons.emplace_back(
        "That arm is a control and changes nothing, so this is chance or a bias in the set-up.");
    return;
  }
  std::string text = what_changed(comparison, winner);
  const std::optional<Profile>& before = comparison.baseline().profile;
  if (before && winner.profile && winner.profile->effect.rewritten_share.value > 0.0 &&
      winner.profile->loaded_bytes == 0 && !comparison.workload.runs_are_slices &&
      comparison.throughput_of(winner).value)
    text += gaining_files(*before, *winner.profile);
  if (text.ends_with(' ')) text.pop_back();
  if (!text.empty()) reasons.push_back(text);
}

// Peak memory counts a real mapping's pages too, which the kernel can share and take back.
std::string cost_of_copies(const Comparison& comparison, const Arm& arm) {
  const Profile before = comparison.baseline().profile.value_or(Profile{});
  const Profile after = arm.profile.value_or(Profile{});
  const std::string arms = names_of(comparison, [&](const Arm& other) {
    return !other.samples.empty() && other.profile && other.profile->loaded_bytes == after.loaded_bytes &&
           other.profile->copy_memory_bytes == after.copy_memory_bytes;
  });
  return fmt::format(
      "Under {}, the shim loads {}{}, and holds {} of memory that the kernel cannot take back.", arms,
      bytes(after.loaded_bytes),
      before.mapping_touched_bytes.value > 0U ||
              (before.mapping_touched_bytes.value && !before.mapping_touched_bytes.may_be_low())
          ? " where the program touches " + before.mapping_touched_bytes.in_words(bytes)
          : "",
      after.copy_memory_bytes.in_words(bytes));
}

bool reads_ahead(const abi::Rule& rule) { return rule.advice != abi::Advice::random; }

// What the user sets beside a rewrite is usually the real thing, so each is held against the other.
void hold_against_commands(const Comparison& comparison, std::vector<std::string>& reasons) {
  const Arm* best = nullptr;
  for (const Arm& arm : comparison.arms) {
    if (arm.policy && arm.verdict == Verdict::faster && (best == nullptr || arm.gain() > best->gain()))
      best = &arm;
  }
  for (const Arm& arm : comparison.arms) {
    if ((!arm.is_alternative() && !arm.is_prefetch()) || best == nullptr || arm.verdict != Verdict::faster)
      continue;
    if (const auto ratio = estimate_speedup(comparison.evidence(*best, arm, comparison.plan), Look::last))
      reasons.push_back(fmt::format("Against {}, {} is {}.", arm.label(), best->label(), in_words(*ratio)));
  }
}

std::string files_in_words(const std::vector<std::string>& paths) {
  return name_files(paths[0], paths.size());
}

std::string what_was_compared(const Comparison& comparison) {
  const WrittenFiles::Report& files = comparison.side_effects.written_files;
  std::vector<std::string> parts{"exit status"};
  if (comparison.compared_stream())
    parts.emplace_back(comparison.plan.check.empty() ? comparison.workload.output : "what --check prints");
  if (!files.compared.empty()) parts.push_back("what is written to " + files_in_words(files.compared));
  const std::string last = parts.back();
  parts.pop_back();
  std::string text =
      fmt::format("Same output covers {}{}{}.", join(parts, ", "), parts.empty() ? "" : " and ", last);
  if (!files.compared.empty() && std::ranges::any_of(comparison.arms, &Arm::is_command))
    text += " The files of a --vs command are not compared.";
  if (!files.varying.empty())
    text += fmt::format(" It leaves out {}, which the untouched program does not write the same each time.",
                        files_in_words(files.varying));
  if (!files.too_large.empty())
    text += fmt::format(" It leaves out {}, as too large to read after each run.",
                        files_in_words(files.too_large));
  return text;
}

// Faster reads matter to a server only as far as it spends its time on them.
std::string meaning_for_process(const Comparison& comparison, const Arm& arm) {
  const Arm& baseline = comparison.baseline();
  double seconds_timed = 0;
  double in_reads = 0;
  double on_cpu = 0;
  for (const Sample& sample : baseline.samples) {
    seconds_timed += sample.usage.wall_seconds;
    in_reads += static_cast<double>(sample.slice.value_or(ReadCounts{}).read_ns) / 1e9;
    on_cpu += sample.usage.cpu_seconds();
  }
  const auto cpu = comparison.speedup_by(Measure::bytes_for_cpu_time(), arm);
  if (!cpu || seconds_timed <= 0) return "";
  const double reads =
      units::ratio(arm.read_seconds_per_byte().value_or(0), baseline.read_seconds_per_byte().value_or(0));
  return fmt::format(
      "In each second the process spends {} in reads, and {} on a processor in all. Under {} the reads would "
      "take about {}, and the whole process does {} the work for its CPU time.{}",
      seconds(in_reads / seconds_timed), seconds(on_cpu / seconds_timed), arm.label(),
      seconds(in_reads / seconds_timed * reads), in_words(*cpu),
      comparison.plan.latencies.empty() ? " To see what its clients gain, add --latencies." : "");
}

}  // namespace

bool copies_from_a_mapping(const Comparison& comparison) {
  return comparison.workload.is_the_program && std::ranges::any_of(comparison.arms, [](const Arm& arm) {
           return !arm.samples.empty() && arm.profile && arm.policy &&
                  arm.policy->reads_from(abi::Source::mapping) &&
                  arm.profile->effect.rewritten_share.value > 0.0;
         });
}

std::vector<std::string> reasons_for(const Comparison& comparison) {
  std::vector<std::string> reasons;
  const Arm& baseline = comparison.baseline();
  if (const Arm* winner = comparison.winner()) explain_winner(comparison, *winner, reasons);
  for (const Arm& arm : std::span(comparison.arms).subspan(1)) {
    const bool is_of_interest =
        &arm == comparison.winner() || (comparison.winner() == nullptr && !arm.is_control());
    if (const std::string meaning =
            comparison.plan.pid && is_of_interest ? meaning_for_process(comparison, arm) : "";
        !meaning.empty())
      reasons.push_back(meaning);
  }
  explain_prefetch(comparison, reasons);
  hold_against_commands(comparison, reasons);
  append(reasons, reasons_about_device(comparison));
  const Service& service = comparison.plan.service;
  bool direct_when_warm = false;
  for (const Arm& arm : comparison.arms) {
    if (arm.samples.empty() || !arm.profile || !arm.policy) continue;
    direct_when_warm =
        direct_when_warm ||
        ((arm.policy->reads_from(abi::Source::device) ||
          std::ranges::any_of(arm.policy->rules(), &abi::Rule::via_direct)) &&
         comparison.plan.conditions.cache == CacheState::warm && !comparison.plan.conditions.memory_bytes);
    if (arm.profile->loaded_bytes > 0) {
      const std::string cost = cost_of_copies(comparison, arm) +
                               (service.waits_for_start() && comparison.workload.has_untimed_start
                                    ? " What it loads as the server starts is not timed."
                                    : "");
      if (std::ranges::count(reasons, cost) == 0) reasons.push_back(cost);
    }
    if (arm.was_cut_short() && arm.speedup && arm.verdict == Verdict::slower)
      reasons.push_back(
          fmt::format("{} is slower, by at least {:.1f}x. Each of its runs had clearly lost after {}, and "
                      "was timed no further; --runs times them in full.",
                      arm.label(), std::floor(10 / arm.speedup->high.value_or(1)) / 10,
                      seconds(median_of(arm, &Usage::wall_seconds))));
    const bool fetched_more =
        median_of(arm, &Usage::device_bytes) > 3 * median_of(baseline, &Usage::device_bytes) + units::kMiB;
    if (arm.verdict == Verdict::slower && fetched_more && !arm.bypasses_cache() &&
        arm.profile->loaded_bytes == 0 && std::ranges::all_of(arm.policy->rules(), reads_ahead)) {
      reasons.push_back(fmt::format("{} lost to read-ahead. {}advice=random turns that off.", arm.label(),
                                    arm.was_cut_short() ? "" : what_changed(comparison, arm)));
    }
  }
  std::vector<std::string> caveats;
  if (comparison.workload.caveat != nullptr && !baseline.samples.empty())
    caveats.emplace_back(comparison.workload.caveat);
  if (service.is_server() && !service.waits_for_start() && !comparison.workload.runs_are_slices &&
      !baseline.samples.empty())
    caveats.emplace_back(
        "With no --ready, the load starts together with the server, so the server's start is timed too.");
  if (const std::string file = comparison.uncounted_file(); !file.empty())
    caveats.push_back(fmt::format(
        "Device bytes are unknown, since the kernel does not count what the file system of {} fetches.{}",
        printable(file),
        comparison.plan.conditions.cache == CacheState::cold
            ? " A cache that it keeps of its own is not emptied."
            : ""));
  constexpr double kShortSeconds = 0.1;
  if (std::ranges::any_of(comparison.arms, &Arm::is_command) && !comparison.workload.has_untimed_start &&
      is_time(comparison.workload.score) && median_of(baseline, &Usage::wall_seconds) < kShortSeconds)
    caveats.emplace_back("The time of a --vs arm includes starting a shell, up to a millisecond.");
  if (copies_from_a_mapping(comparison)) caveats.push_back(what_a_port_would_add(comparison));
  if (direct_when_warm)
    caveats.emplace_back(fmt::format(
        "O_DIRECT on a warm cache compares disk with memory; --cache cold{} compares like with like.",
        comparison.workload.runs_are_slices ? ", without --live," : ""));
  if (const std::string why = comparison.why_work_is_unknown(); !why.empty() && !baseline.samples.empty())
    caveats.push_back("No throughput is given, because " + why + ".");
  const auto was_compared = [](const Arm& arm) { return !arm.is_baseline() && arm.same_output; };
  if (std::ranges::any_of(comparison.arms, was_compared) && comparison.workload.is_the_program)
    caveats.push_back(what_was_compared(comparison));
  if (!caveats.empty()) reasons.push_back(join(caveats, " "));
  return reasons;
}

std::string preload_line(const Comparison& comparison, const Policy& policy) {
  const std::string others = other_preloads();
  const Plan& plan = comparison.plan;
  const std::optional<User>& user = plan.service.user;
  if (plan.pid)
    return fmt::format("LD_PRELOAD={} {}={}", shell_word(comparison.library), abi::kEnvIo,
                       shell_word(policy.spelling()));
  return fmt::format("{}LD_PRELOAD={} {}={} {}{}{}",
                     user ? fmt::format("runuser -u {} -- env ", shell_word(user->name)) : "",
                     shell_word(comparison.library + (others.empty() ? "" : ":" + others)), abi::kEnvIo,
                     shell_word(policy.spelling()),
                     comparison.safe_calls.empty()
                         ? ""
                         : fmt::format("{}={} ", abi::kEnvSafeCalls, shell_word(comparison.safe_calls)),
                     shell_command(plan.command),
                     plan.input.name.empty() || comparison.workload.has_untimed_start
                         ? ""
                         : " < " + shell_word(plan.input.name));
}

std::string in_words(const Speedup& speedup) {
  const auto number = [&](double value) {
    return fmt::format("{:.{}f}", value, speedup.estimate < 0.1 ? 3 : 2);
  };
  if (speedup.is_bound()) return fmt::format("under {}x", number(speedup.high.value_or(speedup.estimate)));
  if (!speedup.low || !speedup.high) return number(speedup.estimate) + "x";
  // From a few rounds, one end of an interval or both may be so far off that they say nothing.
  const bool tells_low = *speedup.low > speedup.estimate / 10;
  const bool tells_high = *speedup.high < speedup.estimate * 10;
  const std::string range = tells_low && tells_high
                                ? fmt::format("{} to {}", number(*speedup.low), number(*speedup.high))
                            : *speedup.low > 1  ? "at least " + number(*speedup.low)
                            : *speedup.high < 1 ? "at most " + number(*speedup.high)
                                                : "very unsure";
  return fmt::format("{}x ({})", number(speedup.estimate), range);
}

}  // namespace readshim
