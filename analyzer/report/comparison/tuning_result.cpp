// The result of `tune`: that of its confirmation, with the groups and the search.
#include "analyzer/advice/findings.h"
#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

// Both were timed in the confirmation, or this is nothing.
std::optional<Speedup> lead_over(const Comparison& confirmation, const Arm& arm,
                                 const std::string& rival_name) {
  const auto rival = std::ranges::find(confirmation.arms, rival_name, &Arm::io);
  if (rival == confirmation.arms.end()) return std::nullopt;
  if (rival->is_baseline()) return arm.speedup;
  return estimate_speedup(confirmation.evidence(arm, *rival, confirmation.plan),
                          arm.stopped_early || rival->stopped_early ? Look::early : Look::last);
}

// Null unless it was faster than the untouched program.
const Arm* gaining_prefetch(const Comparison& confirmation) {
  const auto arm = std::ranges::find_if(confirmation.arms, &Arm::is_prefetch);
  return arm != confirmation.arms.end() && arm->verdict == Verdict::faster ? &*arm : nullptr;
}

std::string why_left_alone(const Tuning& tuning, const Search& search, size_t target) {
  if (target == search.targets().size()) return "Nothing: too little of the time goes there to matter.";
  if (search.targets()[target].may_gain_by_prefetch && gaining_prefetch(tuning.confirmation) != nullptr)
    return "Ask for their pages before they are needed, with a WILLNEED hint, io_uring or more threads. No "
           "rule does that.";
  const auto was_timed = [&](const Trial& trial) { return trial.target == target && trial.runs > 0; };
  if (std::ranges::none_of(search.trials(), was_timed)) return "Unknown: no rule for them was timed.";
  return tuning.was_cut_short() ? "Unknown: the search did not finish."
                                : "Nothing: no rule for them was shown to gain.";
}

GroupResult group_result(const Tuning& tuning, const Search& search, const Group& group) {
  GroupResult result;
  static_cast<Group&>(result) = group;
  result.profile = tuning.profile;
  const FileUse use = use_of(group, group.files);
  result.use = name_of(use);
  const Group* timed = tuning.timed_profile->group_named(group.name);
  result.is_timed = timed != nullptr;
  result.latency_ns = timed != nullptr ? timed->latency_ns : Histogram();
  if (timed != nullptr) {
    result.longest_read_ns = timed->longest_read_ns;
    result.seconds_in_reads = timed->read_seconds();
    result.throughput = tuning.timed_profile->bytes_per_second(*timed);
  }

  const std::vector<Target>& targets = search.targets();
  const auto target =
      static_cast<size_t>(std::ranges::find(targets, group.id, &Target::group) - targets.begin());
  result.glob = target < targets.size() ? targets[target].glob : group.name;
  const std::optional<ArmPlan> answer = tuning.answer();
  if (answer && !answer->policy) {
    result.port = "Nothing: " + answer->label() + " gains more than any rule.";
    return result;
  }
  const std::optional<Policy> rule =
      answer && target < targets.size() ? search.choice_of(answer->io)[target] : std::nullopt;
  result.port =
      rule ? port_advice(rule->rules()[0], use == FileUse::mapped) : why_left_alone(tuning, search, target);
  if (!rule) return result;
  result.rule = rule->text();
  // What a rule for all files gains cannot be shared out among them.
  const bool has_own_rule =
      targets.size() == 1 || answer->io == policy_of(targets, search.choice_of(answer->io)).text();
  if (const Arm* winner = tuning.confirmation.winner(); has_own_rule && winner != nullptr)
    result.adds = lead_over(tuning.confirmation, *winner, search.without(winner->io, target));
  return result;
}

std::string why_nothing_was_raced(const Tuning& tuning) {
  const Summary* profile = tuning.profile.get();
  if (profile == nullptr || !profile->coverage.saw(Seen::most))
    return "most of the program's reads cannot be seen or changed.";
  if (tuning.search && std::ranges::any_of(tuning.search->trials(), &Trial::did_harm))
    return "each rule that could be applied was unsafe or changed the output.";
  if (tuning.search && !tuning.search->targets().empty())
    return "no rule could be applied to the program's files.";
  const Profile timed = tuning.confirmation.baseline().profile.value_or(Profile{});
  if (std::ranges::all_of(profile->groups, &Group::is_system)) return "the program used no file of its own.";
  return fmt::format(
      "nothing can beat the untouched program measurably, since no group of its files takes 1% of its {}.",
      units::seconds(timed.wall_seconds));
}

// What no policy mends, the program's own code may. The timed profile of a cold run counts no mapped pages.
std::vector<std::string> main_cause(const Tuning& tuning) {
  const Summary* timed = tuning.timed_profile.get();
  if (timed == nullptr || !FileSet(*timed).sum.touched_bytes.value) return {};
  const Findings findings = find_findings(*timed);
  const auto first = std::ranges::find_if(findings, &Finding::is_ranked);
  return first != findings.end() ? std::vector{"From the profile: " + first->message}
                                 : std::vector<std::string>();
}

void conclude(const Tuning& tuning, Result& result) {
  const Comparison& confirmation = tuning.confirmation;
  const std::optional<ArmPlan> answer = tuning.answer();
  const Arm* winner = confirmation.winner();
  if (answer) result.best_so_far = answer->io;
  if (tuning.was_cut_short()) {
    result.sentence = answer
                          ? fmt::format("Unconfirmed: {} was the best so far, but may only have been lucky.",
                                        excerpt(answer->io, 400))
                          : "Unconfirmed: nothing had beaten the untouched program so far.";
    if (answer && answer->policy) result.preload_line = preload_line(confirmation, *answer->policy);
  } else if (confirmation.arms.size() == 1) {
    result.sentence = "No winner: " + why_nothing_was_raced(tuning);
  } else if (const Arm* prefetch = gaining_prefetch(confirmation); prefetch != nullptr && winner == nullptr) {
    result.sentence =
        fmt::format("No policy wins, but a port that prefetches could gain up to {}.{}",
                    in_words(prefetch->speedup.value_or(Speedup{})), device_of_verdict(confirmation));
  }
  std::vector<std::string> reasons;
  if (const Arm* prefetch = gaining_prefetch(confirmation);
      prefetch != nullptr && winner != nullptr &&
      prefetch->speedup.value_or(Speedup{}).low > winner->speedup.value_or(Speedup{}).high)
    result.sentence += fmt::format(" A port that prefetches could gain more, up to {}.",
                                   in_words(prefetch->speedup.value_or(Speedup{})));
  if (winner == nullptr && gaining_prefetch(confirmation) == nullptr && !tuning.was_cut_short())
    append(reasons, main_cause(tuning));
  const Arm& single = confirmation.arms.back();
  if (const auto lead =
          winner != nullptr && winner != &single && single.policy && takes_all_files(*single.policy)
              ? lead_over(confirmation, *winner, single.io)
              : std::nullopt)
    reasons.push_back(fmt::format("Against {}, the best single strategy for all files, it is {}.",
                                  single.label(), in_words(*lead)));
  for (const Arm& arm : confirmation.arms) {
    if (winner != nullptr && winner->policy && arm.policy && arm.verdict == Verdict::faster &&
        effort_of(*arm.policy) < effort_of(*winner->policy))
      reasons.push_back(fmt::format("A smaller change, {}, gives {}.", arm.label(),
                                    in_words(arm.speedup.value_or(Speedup{}))));
  }
  if (const auto least = confirmation.plan.min_speedup) {
    Gate& gate = result.gate.emplace(Gate{*least, tuning.exit_status() == 0, {}});
    if (winner != nullptr && !gate.is_met) gate.below = {winner->io};
    reasons.push_back(fmt::format("The gate of {}x is {}.", *least, gate.is_met ? "met" : "not met"));
  }
  result.reasons.insert(result.reasons.begin(), reasons.begin(), reasons.end());
}

Findings warnings_of(const Tuning& tuning, const Search& search) {
  const Plan& plan = tuning.confirmation.plan;
  Findings warnings;
  for (const Trial& trial : search.trials()) {
    if (trial.verdict == Verdict::unsafe)
      warnings.add(FindingId::unsafe, "In the search, under {}: {} Do not use that policy.",
                   excerpt(trial.io), trial.reason);
    if (trial.verdict != Verdict::changed_output) continue;
    warnings.add(FindingId::changed_output, "In the search, under {} the program {}. Do not use that policy.",
                 excerpt(trial.io), trial.reason.empty() ? "printed something else" : trial.reason);
    warnings.back().command = command_for(plan, {{trial.io, Policy::parse(trial.io)}});
  }
  append(warnings, find_warnings(tuning.confirmation));
  // That command would compare finalists which the same time has picked.
  for (Finding& warning : warnings) {
    if (warning.id == FindingId::unequal_work) warning.command.clear();
  }
  if (const uint64_t skipped = std::ranges::count(search.trials(), Trial::Outcome::no_time, &Trial::outcome);
      skipped > 0 && !tuning.was_cut_short())
    warnings.add(FindingId::search_cut, "The budget had no room for {}; raise --budget.",
                 units::count(skipped, "candidate"));
  append(warnings, refusals_of(plan, search));
  return warnings;
}

}  // namespace

Result result_of(const Tuning& tuning) {
  Result result = common_result(tuning.confirmation);
  result.kind = Result::Kind::tune;
  result.is_confirmed = !tuning.was_cut_short();
  conclude(tuning, result);
  if (!tuning.search || !tuning.profile) return result;
  const Search& search = *tuning.search;
  for (const Group& group : tuning.profile->groups) {
    if (!group.is_system) result.groups.push_back(group_result(tuning, search, group));
  }
  result.search = map_to(search.trials(), [&](const Trial& trial) {
    return TrialResult{name_of(trial.stage),
                       trial.io,
                       trial.target ? search.targets()[*trial.target].glob : "",
                       std::string(trial.outcome_name()),
                       trial.reason,
                       trial.runs,
                       trial.speedup};
  });
  result.warnings = map_to(warnings_of(tuning, search), remark_of);
  return result;
}

}  // namespace readshim
