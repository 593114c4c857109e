#include "analyzer/report/diff/diff.h"

#include "analyzer/advice/findings.h"

namespace readshim {
namespace {

ChangedFiles changes_in(const Match& match) {
  using enum ChangedFiles::Status;
  const auto& [a, b] = match.amounts;
  const bool is_same = std::tie(a.read_calls, a.read_bytes, a.mapped_bytes, a.touched_bytes.value) ==
                       std::tie(b.read_calls, b.read_bytes, b.mapped_bytes, b.touched_bytes.value);
  return {match.name(),
          match.names[0],
          a.files == 0   ? added
          : b.files == 0 ? removed
          : is_same      ? same
                         : changed,
          {a.files, b.files},
          {a.read_calls, b.read_calls},
          {a.read_bytes, b.read_bytes},
          {a.mapped_bytes, b.mapped_bytes},
          {a.touched_bytes, b.touched_bytes},
          {a.read_seconds, b.read_seconds}};
}

std::vector<Remark> only_in(Findings one, const Findings& other) {
  std::erase_if(one, [&](const Finding& finding) { return other.has(finding.id); });
  return map_to(one, remark_of);
}

bool is_within(const GrowthLimit& limit, const Change& change) {
  constexpr double kRounding = 1e-12;
  return change.growth().value_or(INFINITY) <= limit.share + kRounding;
}

// Whether the figure keeps to the limit even if both runs' bounds are as wrong as they can be. A sample's
// small error is let off, but not what fault-around and eviction do to the pages of mappings.
bool is_surely_within(const GrowthLimit& limit, const Change& change, const Figures& before,
                      const Figures& after) {
  const auto is_sampled = [](const Quantity& figure, const Figures& totals) {
    return figure.accuracy == Accuracy::estimate && totals.mapping_touched_bytes.accuracy == Accuracy::exact;
  };
  const bool has_range = limit.figure == "touched_bytes";
  Change worst = change;
  if (change.before.may_be_high() && !is_sampled(change.before, before))
    worst.before = has_range ? before.least_touched_bytes : 0;
  if (change.after.may_be_low() && !is_sampled(change.after, after))
    worst.after = has_range ? Amount(after.most_touched_bytes) : Amount();
  return is_within(limit, worst);
}

// A figure that is unknown, or that is only a bound, must not pass for one that has not grown.
GrowthLimit::Verdict check(const GrowthLimit& limit, const Diff& diff, const Summary& old_run,
                           const Summary& new_run) {
  using enum GrowthLimit::Verdict;
  const Change& change = diff.totals.at(index_of_number(limit.figure));
  const bool is_cut_alike = old_run.coverage.timeless_reads + new_run.coverage.timeless_reads == 0;
  if (!change.before.value || !change.after.value || !is_cut_alike) return unknown;
  if (!is_within(limit, change)) return exceeded;
  return diff.before.can_meet_a_gate() && diff.after.can_meet_a_gate() &&
                 is_surely_within(limit, change, old_run.totals, new_run.totals)
             ? met
             : unknown;
}

Diff::Run run_of(const Summary& summary) {
  return {summary.trace->folder,          summary.run.command,     summary.run.policy_text,
          summary.coverage.is_evidence(), summary.run.exit_status, summary.coverage.killed_processes};
}

Quantity total_of(const Summary& summary, size_t index) {
  // With no trace, the sums over files are unknown and not zero. The kernel's counts still hold.
  const bool is_of_files = index > 0 && index <= numbers_of_files().size();
  return is_of_files && !summary.coverage.traced ? Quantity()
                                                 : diff_numbers()[index].of(summary, summary.totals);
}

}  // namespace

std::optional<double> Change::growth() const {
  if (before.value == 0.0 && after.value == 0.0) return 0;
  const std::optional<double> ratio = (after / before).value;
  return ratio ? std::optional(*ratio - 1) : std::nullopt;
}

const std::vector<ReportNumber>& diff_numbers() {
  static const std::vector<ReportNumber> kAll = [] {
    const auto wall_seconds = [](const Summary& run, const Figures&) {
      return run.run.is_by_ptrace ? Quantity() : Quantity(run.wall_seconds);
    };
    std::vector<ReportNumber> all{{"wall_seconds", units::seconds, wall_seconds, true}};
    append(all, numbers_of_files());
    append(all, numbers_of_run());
    return all;
  }();
  return kAll;
}

size_t index_of_number(const std::string& name) {
  return std::ranges::find(diff_numbers(), name, &ReportNumber::name) - diff_numbers().begin();
}

Diff diff_of(const Summary& old_run, const Summary& new_run, const std::vector<GrowthLimit>& limits) {
  Diff diff;
  diff.before = run_of(old_run);
  diff.after = run_of(new_run);
  for (size_t i = 0; i < diff.totals.size(); ++i)
    diff.totals[i] = {total_of(old_run, i), total_of(new_run, i)};
  if (!limits.empty()) {
    Diff::Gate& gate = diff.gate.emplace(Diff::Gate{true, limits});
    for (GrowthLimit& limit : gate.limits) {
      limit.verdict = check(limit, diff, old_run, new_run);
      gate.is_met = gate.is_met && limit.verdict == GrowthLimit::Verdict::met;
    }
  }
  // A run that was not traced has unknown files, and not none. So has one whose reads alone were not seen.
  const Matches matches = old_run.coverage.traced && new_run.coverage.traced &&
                                  old_run.coverage.saw_any_reads() == new_run.coverage.saw_any_reads()
                              ? match_files(old_run, new_run)
                              : Matches{};
  diff.groups = map_to(matches.groups, changes_in);
  diff.files = map_to(matches.files, changes_in);
  const Findings before = find_findings(old_run);
  const Findings after = find_findings(new_run);
  diff.added_findings = only_in(after, before);
  diff.removed_findings = only_in(before, after);
  return diff;
}

}  // namespace readshim
