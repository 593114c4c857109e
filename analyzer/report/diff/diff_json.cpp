#include "analyzer/report/diff/diff_json.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/views/matching.h"
#include "analyzer/report/data/json_rows.h"

namespace readshim {
namespace {

// The numbers among a report's totals, with its wall time.
Json numbers_of(const Summary& summary) {
  Json numbers{{"wall_seconds", summary.is_by_ptrace() ? Json() : Json(summary.wall_seconds)}};
  const Json totals = totals_of(summary);
  for (const auto& [key, value] : totals.items()) {
    if (key == "latency_ns" || key == "request_bytes") {
      for (const char* part : {"p50", "p95", "p99", "max"})
        numbers[key + "." + part] = value.is_object() ? value[part] : Json();
    } else if (!key.ends_with("_accuracy") && !key.ends_with("pattern") && key != "first_touches" &&
               key != "read_ahead" && key != "calls" && key != "fallbacks") {
      numbers[key] = value;
    }
  }
  return numbers;
}

Accuracy accuracy_of(const Summary& summary, const std::string& figure) {
  if (figure.ends_with("touched_bytes")) return summary.totals.touched_accuracy;
  if (figure == "throughput_bytes_per_second") return summary.throughput_accuracy();
  if (figure == "cache_need_bytes") return summary.cache_accuracy;
  const bool counts_reads = figure == "read_calls" || figure == "read_bytes" || figure == "reread_bytes" ||
                            figure == "read_seconds";
  Accuracy accuracy = counts_reads && summary.missed_reads() ? Accuracy::lower : Accuracy::exact;
  if (counts_reads && summary.timeless_reads > 0) accuracy |= Accuracy::upper;
  return accuracy;
}

// Growth from 0 has no size.
Json change_of(const Json& before, const Json& after) {
  Json growth;
  if (before.is_number() && after.is_number() && (before > 0 || after == 0))
    growth = before > 0 ? after.get<double>() / before.get<double>() - 1 : 0;
  return {{"old", before}, {"new", after}, {"growth", growth}};
}

Json match_json(const Match& match, const std::string& key) {
  const auto& [before, after] = match.amounts;
  const bool is_same =
      std::tie(before.read_calls, before.read_bytes, before.mapped_bytes, before.touched_bytes) ==
      std::tie(after.read_calls, after.read_bytes, after.mapped_bytes, after.touched_bytes);
  return {{key, valid_utf8(match.name())},
          {"old_" + key, text_or_null(match.names[0])},
          {"status", before.files == 0  ? "added"
                     : after.files == 0 ? "removed"
                     : is_same          ? "same"
                                        : "changed"},
          {"files", change_of(before.files, after.files)},
          {"read_calls", change_of(before.read_calls, after.read_calls)},
          {"read_bytes", change_of(before.read_bytes, after.read_bytes)},
          {"mapped_bytes", change_of(before.mapped_bytes, after.mapped_bytes)},
          {"touched_bytes", change_of(before.touched_bytes, after.touched_bytes)},
          {"read_seconds", change_of(before.read_seconds, after.read_seconds)}};
}

Json only_in(const Summary& one, const Summary& other) {
  Json findings = Json::array();
  for (const Finding& finding : one.findings) {
    if (std::ranges::count(other.findings, finding.id, &Finding::id) == 0)
      findings.push_back(json_of(finding));
  }
  return findings;
}

// A figure that is unknown, or that may be far too low, must not pass for one that has not grown.
Json check(const GrowthLimit& limit, const Json& change, const Summary& old_run, const Summary& new_run) {
  const bool is_cut_alike = old_run.timeless_reads == 0 && new_run.timeless_reads == 0;
  const bool is_known = change["old"].is_number() && change["new"].is_number() && is_cut_alike;
  const bool is_too_low = new_run.missed_much() && has(accuracy_of(new_run, limit.figure), Accuracy::lower);
  constexpr double kRounding = 1e-12;
  const bool has_grown =
      is_known && (change["growth"].is_null() || change["growth"] > limit.share + kRounding);
  return {{"figure", limit.figure},
          {"max_growth", limit.share},
          {"verdict", has_grown                 ? "exceeded"
                      : !is_known || is_too_low ? "unknown"
                                                : "met"}};
}

Json run_json(const Summary& summary) {
  return {{"trace", valid_utf8(summary.trace->folder)},
          {"command", array_of(summary.command, valid_utf8)},
          {"policy", text_or_null(summary.policy_text)},
          {"complete", summary.complete() && !summary.missed_much()}};
}

}  // namespace

std::vector<std::string> comparable_figures() {
  const Json numbers = numbers_of(Summary());
  std::vector<std::string> keys;
  for (const auto& entry : numbers.items()) keys.push_back(entry.key());
  return keys;
}

Json diff_of(const Summary& old_run, const Summary& new_run, const std::vector<GrowthLimit>& limits) {
  const Json before = numbers_of(old_run);
  const Json after = numbers_of(new_run);
  Json totals;
  for (const auto& [key, value] : before.items()) {
    totals[key] = change_of(value, after[key]);
    totals[key].update(
        {{"old_accuracy", value.is_null() ? Json() : Json(name_of(accuracy_of(old_run, key)))},
         {"new_accuracy", after[key].is_null() ? Json() : Json(name_of(accuracy_of(new_run, key)))}});
  }
  const Json checks = array_of(
      limits, [&](const GrowthLimit& limit) { return check(limit, totals[limit.figure], old_run, new_run); });
  const bool is_met = std::ranges::all_of(checks, [](const Json& one) { return one["verdict"] == "met"; });
  // A run that was not traced has unknown files, and not none.
  const Matches matches = old_run.traced && new_run.traced ? match_files(old_run, new_run) : Matches{};
  return {{"schema", kSchema},
          {"readshim", READSHIM_VERSION},
          {"kind", "diff"},
          {"old", run_json(old_run)},
          {"new", run_json(new_run)},
          {"gate", limits.empty() ? Json() : Json{{"met", is_met}, {"limits", checks}}},
          {"totals", totals},
          {"groups", array_of(matches.groups, [](const Match& match) { return match_json(match, "name"); })},
          {"files", array_of(matches.files, [](const Match& match) { return match_json(match, "path"); })},
          {"findings", {{"added", only_in(new_run, old_run)}, {"removed", only_in(old_run, new_run)}}}};
}

}  // namespace readshim
