#include "analyzer/report/comparison/memory_sweep_json.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/comparison/comparison_json.h"
#include "analyzer/report/comparison/comparison_warnings.h"
#include "analyzer/report/data/json_rows.h"

namespace readshim {
namespace {

std::string cap_of(const Comparison& comparison) {
  return units::bytes(comparison.plan.memory_bytes.value_or(0));
}

std::string leader_name(const Comparison& comparison) {
  const Arm* leader = leader_of(comparison);
  return leader == nullptr ? "" : leader->is_baseline() ? "the untouched program" : label_of(*leader);
}

std::string conclusion_of(const MemorySweep& sweep) {
  std::vector<std::string> sentences;
  for (const LeadChange& change : lead_changes(sweep)) {
    sentences.push_back(
        fmt::format("The winner {} between {} and {}: {} with less memory, and {} with more{}.",
                    change.is_clear ? "changes" : "may change", cap_of(*change.below), cap_of(*change.above),
                    leader_name(*change.below), leader_name(*change.above),
                    change.is_clear ? "" : ", but at one of those sizes the two cannot be told apart"));
  }
  std::vector<std::string> open;
  std::string leader;
  for (const Comparison& comparison : sweep.comparisons) {
    if (leader_of(comparison) == nullptr) {
      open.push_back(cap_of(comparison));
    } else {
      leader = leader_name(comparison);
    }
  }
  if (leader.empty()) return "No winner at any size.";
  if (sentences.empty()) {
    sentences.push_back(
        fmt::format("The winner does not change: it is {} at every size{}.", leader,
                    open.empty() && sweep.is_whole() && sweep.too_low.empty() ? "" : " that has a verdict"));
  }
  if (!open.empty()) sentences.push_back(fmt::format("There is no verdict at {}.", join(open, " or ")));
  return join(sentences, " ");
}

// One that every cap has is told once.
void add_warnings(const std::vector<Json>& results, Json& warnings) {
  for (const Json& result : results) {
    for (Json warning : result["warnings"]) {
      const bool all_have_it = std::ranges::all_of(results, [&](const Json& other) {
        return std::ranges::any_of(other["warnings"],
                                   [&](const Json& one) { return one["message"] == warning["message"]; });
      });
      if (all_have_it && &result != &results.back()) continue;
      if (!all_have_it) {
        warning["message"] = fmt::format("At {}: {}", units::bytes(result["memory_cap_bytes"].get<double>()),
                                         warning["message"].get<std::string>());
      }
      warnings.push_back(warning);
    }
  }
}

}  // namespace

Json result_of(const MemorySweep& sweep) {
  std::vector<Json> results;
  results.reserve(sweep.comparisons.size());
  for (const Comparison& comparison : sweep.comparisons) results.push_back(result_of(comparison));
  Json all = results.back();
  for (const char* key : {"arms", "reasons", "warnings", "memory_sweep"}) all[key] = Json::array();
  for (const auto& [cap, message] : sweep.too_low) {
    const std::string text =
        fmt::format("At {}, {}.", units::bytes(cap), message.substr(0, message.find_first_of(";\n")));
    all["warnings"].push_back(json_of(Finding{"out-of-memory", Severity::error, text}));
    all["memory_sweep"].push_back(
        {{"memory_cap_bytes", cap}, {"winner", nullptr}, {"conclusion", text}, {"reasons", Json::array()}});
  }
  if (const std::string& cause = sweep.cut_short_by; !cause.empty()) {
    all["warnings"].push_back(json_of(Finding{
        "cut-short", Severity::error, cause.substr(0, cause.find('\n')) + ". No smaller size was tried."}));
  }
  add_warnings(results, all["warnings"]);
  if (all["gate"].is_object())
    all["gate"].update({{"met", sweep.exit_status() == 0}, {"below", Json::array()}});
  for (const Json& result : results) {
    all["arms"].insert(all["arms"].end(), result["arms"].begin(), result["arms"].end());
    Json& size = all["memory_sweep"].emplace_back();
    for (const char* key : {"memory_cap_bytes", "winner", "conclusion", "reasons", "preload_line", "gate"})
      size[key] = result[key];
    if (result["winner"] != all["winner"] || !sweep.is_whole()) all["winner"] = all["preload_line"] = nullptr;
    all["rounds_needed"] = std::max(all["rounds_needed"], result["rounds_needed"]);
    if (result["interrupted"] == true) all["interrupted"] = true;
    if (!all["gate"].is_object()) continue;
    Json& below = all["gate"]["below"];
    for (const Json& name : result["gate"]["below"]) {
      if (std::find(below.begin(), below.end(), name) == below.end()) below.push_back(name);
    }
  }
  all["memory_cap_bytes"] = nullptr;
  all["conclusion"] = conclusion_of(sweep);
  all["winner_changes"] = array_of(lead_changes(sweep), [](const LeadChange& change) {
    return Json{{"below_bytes", change.below->plan.memory_bytes},
                {"above_bytes", change.above->plan.memory_bytes},
                {"below", valid_utf8(leader_of(*change.below)->io)},
                {"above", valid_utf8(leader_of(*change.above)->io)},
                {"clear", change.is_clear}};
  });
  return all;
}

}  // namespace readshim
