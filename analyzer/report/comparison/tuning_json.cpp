#include "analyzer/report/comparison/tuning_json.h"

#include <algorithm>

#include "analyzer/base/units.h"
#include "analyzer/report/comparison/comparison_json.h"
#include "analyzer/report/comparison/comparison_warnings.h"
#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/comparison/port_advice.h"
#include "analyzer/report/data/json_rows.h"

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

std::string why_left_alone(const Tuning& tuning, const Search& search, size_t target) {
  if (target == search.targets().size()) return "Nothing: they take too little of the time to matter.";
  const auto was_timed = [&](const Trial& trial) { return trial.target == target && trial.runs > 0; };
  if (std::ranges::none_of(search.trials(), was_timed)) return "Unknown: no rule for them was timed.";
  return tuning.was_cut_short() ? "Unknown: the search did not finish."
                                : "Nothing: no rule for them was shown to gain.";
}

Json group_json(const Tuning& tuning, const Search& search, const Summary& profile, const Group& group) {
  const std::vector<Target>& targets = search.targets();
  const auto target =
      static_cast<size_t>(std::ranges::find(targets, group.id, &Target::group) - targets.begin());
  const std::optional<ArmPlan> answer = tuning.answer();
  const std::optional<Policy> rule =
      answer && target < targets.size() ? search.choice_of(answer->io)[target] : std::nullopt;
  const Arm* winner = tuning.confirmation.winner();
  // What a rule for all files gains cannot be shared out among them.
  const bool has_own_rule =
      rule && (targets.size() == 1 || answer->io == policy_of(targets, search.choice_of(answer->io)).text());
  const auto adds = has_own_rule && winner != nullptr
                        ? lead_over(tuning.confirmation, *winner, search.without(winner->io, target))
                        : std::nullopt;
  Json json = json_of(profile, group);
  const Group* timed = same_group(*tuning.timed_profile, group);
  Json times = timed != nullptr ? json_of(*tuning.timed_profile, *timed) : Json();
  for (const char* key : {"read_seconds", "latency_ns", "throughput_bytes_per_second"})
    json[key] = times[key];
  json.update({{"glob", valid_utf8(target < targets.size() ? targets[target].glob : group.name)},
               {"rule", rule ? Json(rule->text()) : Json()},
               {"adds", json_of(adds)},
               {"port", rule ? port_advice(rule->rules()[0], use_of(group, group.files) == FileUse::mapped)
                             : why_left_alone(tuning, search, target)}});
  return json;
}

Json trial_json(const Search& search, const Trial& trial) {
  return {{"stage", trial.heat},
          {"io", valid_utf8(trial.io)},
          {"group", trial.target ? Json(valid_utf8(search.targets()[*trial.target].glob)) : Json()},
          {"runs", trial.runs},
          {"speedup", trial.speedup},
          {"outcome", trial.outcome},
          {"reason", trial.reason.empty() ? Json() : Json(trial.reason)}};
}

std::string why_nothing_was_raced(const Tuning& tuning) {
  const Summary* profile = tuning.profile.get();
  if (profile == nullptr || profile->missed_much())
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

void conclude(const Tuning& tuning, Json& result) {
  const Comparison& confirmation = tuning.confirmation;
  const std::optional<ArmPlan> answer = tuning.answer();
  const Arm* winner = confirmation.winner();
  if (tuning.was_cut_short()) {
    result["conclusion"] =
        answer ? fmt::format("Unconfirmed: {} was the best so far, but may only have been lucky.",
                             shorten(printable(answer->io), 400))
               : "Unconfirmed: nothing had beaten the untouched program so far.";
    if (answer && answer->policy) result["preload_line"] = preload_line(confirmation, *answer->policy);
  } else if (confirmation.arms.size() == 1) {
    result["conclusion"] = "No winner: " + why_nothing_was_raced(tuning);
  }
  const Arm& single = confirmation.arms.back();
  if (winner == nullptr || winner == &single) return;
  if (const auto lead = lead_over(confirmation, *winner, single.io)) {
    result["reasons"].insert(result["reasons"].begin(),
                             fmt::format("Against {}, the best single strategy for all files, it is {}.",
                                         label_of(single), describe(*lead)));
  }
}

void add_warnings(const Tuning& tuning, const Search& search, Json& warnings) {
  const Plan& plan = tuning.confirmation.plan;
  for (const Trial& trial : search.trials()) {
    if (!trial.did_harm()) continue;
    const std::string what =
        trial.outcome == name_of(Verdict::unsafe)
            ? ": " + trial.reason
            : fmt::format(" the program {}.", trial.reason.empty() ? "printed something else" : trial.reason);
    warnings.insert(
        warnings.begin(),
        json_of(Finding{trial.outcome, Severity::error,
                        fmt::format("In the search, under {}{} Do not use that policy.",
                                    shorten(printable(trial.io), 200), what),
                        trial.outcome == name_of(Verdict::unsafe) ? "" : command_for(plan, {trial.io})}));
  }
  if (const auto skipped = std::ranges::count(search.trials(), "no-time", &Trial::outcome);
      skipped > 0 && !tuning.was_cut_short()) {
    warnings.push_back(
        json_of(Finding{"search-cut", Severity::info,
                        fmt::format("The budget had no room for {}; raise --budget.",
                                    units::count(static_cast<uint64_t>(skipped), "candidate"))}));
  }
  for (const Finding& refusal : refusals_of(plan, search)) warnings.push_back(json_of(refusal));
}

void judge_gate(const Tuning& tuning, Json& result) {
  const std::optional<double> least = tuning.confirmation.plan.min_speedup;
  if (!least) return;
  const Arm* winner = tuning.confirmation.winner();
  const bool is_met = tuning.exit_status() == 0;
  result["gate"].update(
      {{"met", is_met},
       {"below", winner != nullptr && !is_met ? Json{valid_utf8(winner->io)} : Json::array()}});
  result["reasons"][0] = fmt::format("The gate of {}x is {}.", *least, is_met ? "met" : "not met");
}

}  // namespace

Json result_of(const Tuning& tuning) {
  Json result = result_of(tuning.confirmation);
  const std::optional<ArmPlan> answer = tuning.answer();
  result.update({{"kind", "tune"},
                 {"confirmed", !tuning.was_cut_short()},
                 {"best_so_far", answer ? Json(valid_utf8(answer->io)) : Json()},
                 {"groups", Json::array()},
                 {"search", Json::array()}});
  judge_gate(tuning, result);
  conclude(tuning, result);
  if (!tuning.search || !tuning.profile) return result;
  const Search& search = *tuning.search;
  for (const Group& group : tuning.profile->groups) {
    if (!group.is_system) result["groups"].push_back(group_json(tuning, search, *tuning.profile, group));
  }
  result["search"] = array_of(search.trials(), [&](const Trial& trial) { return trial_json(search, trial); });
  add_warnings(tuning, search, result["warnings"]);
  return result;
}

}  // namespace readshim
