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

// An interval from a few rounds is so wide that it can hold 1 although every round was lost by half again.
bool lost_every_round_by_far(const Comparison& comparison, const Arm& arm) {
  const Evidence evidence = comparison.evidence(arm, comparison.baseline(), comparison.plan);
  return arm.verdict == Verdict::inconclusive && !evidence.ratios.empty() &&
         std::ranges::max(evidence.ratios) * std::exp(evidence.rounding) < 0.67;
}

std::string names_of(const Comparison& comparison, const std::function<bool(const Arm&)>& test) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const Arm& arm : std::span(comparison.arms).subspan(1)) {
    if (test(arm)) names.push_back(arm.label());
  }
  if (names.size() > kMostNamed) return fmt::format("{} and {} more", names[0], names.size() - 1);
  return join(names, " and ");
}

std::string what_would_tell(const Comparison& comparison) {
  if (!why_load_sets_the_pace(comparison).empty())
    return "The load seems to set the pace, so see the CPU for each byte.";
  const auto rounds = comparison.rounds_needed();
  if (!rounds && comparison.workload.score == Score::estimated_seconds)
    return "The difference is within the estimate's own error, so only a run on such a device would tell.";
  if (!rounds && comparison.workload.score == Score::ready_seconds)
    return "The difference is within the time that --ready takes, so give a quicker one.";
  if (!rounds && comparison.plan.percentile)
    return "The log's latencies are too coarse to tell; make the load log more digits.";
  if (!rounds) return "The metric is printed too coarsely to tell; make the program print more digits.";
  // Many more rounds are a waste if no difference that is still possible would matter.
  double widest = 0;
  for (const Arm& arm : comparison.arms) {
    const Speedup speedup = arm.speedup.value_or(Speedup{});
    if (arm.verdict == Verdict::inconclusive)
      widest = std::max({widest, 1 - speedup.low.value_or(0), speedup.high.value_or(INFINITY) - 1});
  }
  if (widest <= 0.1)
    return fmt::format(
        "Any difference is within {0:.0f}%. If that is too small to matter, --margin {0:.0f} makes it the "
        "verdict.",
        std::ceil(100 * widest));
  if (*rounds >= kMostRuns) return "No practical number of rounds would tell; quieten the machine.";
  if (comparison.plan.percentile)
    return "A verdict would take more requests: raise --budget, and let the load last that long.";
  return fmt::format("A verdict would take about {}: {}.", units::count(*rounds, "round"),
                     comparison.workload.runs_are_slices && !comparison.plan.pid &&
                             !comparison.side_effects.ended_load_after_seconds
                         ? "make the load last longer"
                         : "raise --runs or --budget");
}

std::string why_no_winner(const Comparison& comparison) {
  const auto named = [&](Verdict verdict) {
    return names_of(comparison, [&](const Arm& arm) { return arm.verdict == verdict; });
  };
  if (comparison.baseline().samples.empty()) return "nothing was timed.";
  if (comparison.time_cannot_rank())
    return "the runs did different amounts of work, so time cannot rank them. Use --metric.";
  const std::string lost = named(Verdict::slower);
  const std::string far_behind =
      names_of(comparison, [&](const Arm& arm) { return lost_every_round_by_far(comparison, arm); });
  const std::string undecided = names_of(comparison, [&](const Arm& arm) {
    return arm.verdict == Verdict::inconclusive && !lost_every_round_by_far(comparison, arm);
  });
  std::vector<std::string> parts;
  if (!lost.empty()) parts.push_back(lost + " lost");
  if (!far_behind.empty())
    parts.push_back(far_behind + " lost by far in every round, but there were too few for a verdict");
  if (!undecided.empty())
    parts.push_back(undecided + " could not be told apart from " + comparison.workload.baseline);
  if (!undecided.empty()) return join(parts, "; ") + ". " + what_would_tell(comparison);
  if (!far_behind.empty()) return join(parts, "; ") + ".";
  if (const std::string idle = named(Verdict::less_work); !idle.empty())
    return fmt::format("{} did far less work than {}.", idle, comparison.workload.baseline);
  if (!lost.empty() || !named(Verdict::no_difference).empty())
    return fmt::format("nothing tried beats {}.", comparison.workload.baseline);
  if (const std::string hung = named(Verdict::timed_out); !hung.empty()) return hung + " timed out.";
  if (const std::string killed = named(Verdict::out_of_memory); !killed.empty())
    return killed + " was killed by the memory cap.";
  if (const std::string unsafe = named(Verdict::unsafe); !unsafe.empty())
    return unsafe + " may have given the program wrong bytes.";
  return named(Verdict::changed_output).empty() ? "no policy could be applied." : "the output changed.";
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

std::string what_is_gained(const Comparison& comparison) {
  const Score score = comparison.workload.score;
  if (score == Score::metric) return "better on the metric";
  if (score == Score::request_latency)
    return fmt::format("better on the p{} of requests", comparison.plan.ranking_percentile);
  return fmt::format("{} of {}",
                     score == Score::read_throughput ? "the rate"
                     : score == Score::ready_seconds ? "the speed to get ready"
                                                     : "the speed",
                     comparison.workload.baseline);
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

std::string verdict_in_words(const Comparison& comparison) {
  const Arm* winner = comparison.winner();
  if (winner == nullptr) return "No winner: " + why_no_winner(comparison) + device_of_verdict(comparison);
  return fmt::format("{} wins: {} {}{}.{}{}", winner->label(), in_words(winner->speedup.value_or(Speedup{})),
                     what_is_gained(comparison),
                     comparison.workload.score == Score::estimated_seconds ? "" : ", with 95% confidence",
                     device_of_verdict(comparison),
                     comparison.time_cannot_rank()
                         ? " But the runs did different amounts of work; check it with --metric."
                         : "");
}

std::string gate_in_words(const Comparison& comparison) {
  const std::vector<const Arm*> below = comparison.below_the_gate();
  const std::string gate = fmt::format(
      "{} gate of {}x is", comparison.workload.score == Score::estimated_seconds ? "By estimate, the" : "The",
      comparison.plan.min_speedup.value_or(0));
  if (comparison.exit_status() == 0) return gate + " met.";
  std::vector<std::string> causes;
  for (const Arm* arm : below) {
    const Speedup speedup = arm->speedup.value_or(Speedup{});
    const bool is_high_enough = speedup.low >= comparison.plan.min_speedup;
    const Record& record = arm->record;
    causes.push_back(arm->label() + (arm->verdict == Verdict::less_work ? " did far less work"
                                     : !arm->speedup       ? fmt::format(" is {}", name_of(arm->verdict))
                                     : record.failures > 0 ? " failed in " + record.failures_in_words()
                                     : !speedup.low        ? " has too few rounds for an interval"
                                     : is_high_enough      ? " cannot be ranked; see the warnings"
                                                           : " is " + in_words(speedup)));
  }
  return gate +
         " not met: " + (causes.empty() ? "the comparison did not run to a good end" : join(causes, "; ")) +
         ".";
}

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
