// A Diff as text, Markdown or a page.
#include <cmath>

#include "analyzer/report/diff/diff.h"

namespace readshim {
namespace {

std::string growth_text(const Change& change) {
  if (!change.before.value || !change.after.value) return "-";
  if (change.before.value == change.after.value) return "same";
  const std::optional<double> growth = change.growth();
  if (!growth) return "from 0";
  const double percent = *growth * 100;
  if (percent >= 100) return units::times(*growth + 1);
  return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 0.1 ? 3 : std::abs(percent) < 20 ? 1 : 0);
}

std::string change_text(const Diff& diff, const std::string& name) {
  const size_t index = index_of_number(name);
  const Change change = index < diff.totals.size() ? diff.totals[index] : Change{};
  const Unit unit = index < diff.totals.size() ? diff_numbers()[index].unit : units::number;
  if (!change.before.value || !change.after.value)
    return fmt::format("{} is unknown in {}", printable(name),
                       change.before.value  ? "the new run"
                       : change.after.value ? "the old run"
                                            : "both runs");
  return fmt::format("{} went from {} to {} ({})", printable(name), change.before.in_brief(unit),
                     change.after.in_brief(unit), growth_text(change));
}

std::string trouble_of(const Diff::Run& run) {
  const int status = run.exit_status.value_or(0);
  if (status != 0) return fmt::format("exited with {}", status);
  return run.killed_processes > 0 ? "lost " + units::count(run.killed_processes, "process") + " to a signal"
                                  : "is incomplete, as its report explains";
}

std::string conclusion_of(const Diff& diff) {
  if (!diff.gate)
    return change_text(diff, "read_bytes") + ", and " + change_text(diff, "touched_bytes") + ".";
  std::vector<std::string> parts;
  for (const auto& [name, run] : {std::pair{"old", &diff.before}, {"new", &diff.after}}) {
    if (!diff.gate->is_met && !run->can_meet_a_gate())
      parts.push_back(fmt::format("the {} run {}", name, trouble_of(*run)));
  }
  const bool has_bad_run = !parts.empty();
  for (const GrowthLimit& limit : diff.gate->limits) {
    if (limit.verdict == GrowthLimit::Verdict::unknown) {
      if (has_bad_run) continue;
      if (const size_t index = index_of_number(limit.figure);
          index < diff.totals.size() && diff.totals[index].before.value && diff.totals[index].after.value &&
          (diff.totals[index].before.may_be_high() || diff.totals[index].after.may_be_low())) {
        parts.push_back(change_text(diff, limit.figure) +
                        ", and bounds cannot show that it stayed within the limit; if the program maps its "
                        "files, trace both runs with --touch exact");
        continue;
      }
      parts.push_back(printable(limit.figure) +
                      " cannot be checked, since it was not measured in full, or cannot be cut to the "
                      "window, in one of the runs");
    } else if (diff.gate->is_met || limit.verdict == GrowthLimit::Verdict::exceeded) {
      parts.push_back(
          fmt::format("{}, where {:g}% is allowed", change_text(diff, limit.figure), limit.share * 100));
    }
  }
  return fmt::format("The gate is {}: {}.", diff.gate->is_met ? "met" : "not met", join(parts, "; "));
}

std::string run_text(const Diff::Run& run) {
  return fmt::format(
      "{}: {}{}{}", printable(run.trace), shorten(shell_command(run.command), 200),
      run.policy.empty() || run.policy == Policy().text() ? "" : ", under " + printable(run.policy),
      run.can_meet_a_gate() ? "" : " (" + trouble_of(run) + ")");
}

Table totals_table(const Diff& diff, bool as_page) {
  Table table{{{"total", false}, {"old"}, {"new"}, {"change"}}, {}};
  for (size_t i = 0; i < diff.totals.size(); ++i) {
    const ReportNumber& number = diff_numbers()[i];
    const Change& change = diff.totals[i];
    if ((as_page || number.is_main) && (change.before.value > 0.0 || change.after.value > 0.0))
      table.rows.push_back({{number.name()},
                            cell(change.before, number.unit),
                            cell(change.after, number.unit),
                            {growth_text(change)}});
  }
  return table;
}

void add_rows(const std::vector<ChangedFiles>& rows, const std::string& noun, size_t most,
              Document& document) {
  using enum ChangedFiles::Status;
  Table table{
      {{"reads"}, {"change"}, {"read"}, {"change"}, {"touched"}, {"change"}, {"files"}, {noun, false}}, {}};
  const size_t unchanged = std::ranges::count(rows, same, &ChangedFiles::status);
  for (const ChangedFiles& row : rows) {
    if (row.status == same || table.rows.size() == most) continue;
    std::vector<Cell>& cells = table.rows.emplace_back();
    const auto add = [&](const Change& change, Unit unit) {
      cells.push_back(cell(row.status == removed ? change.before : change.after, unit));
      cells.push_back({row.status == changed
                           ? growth_text(change)
                           : std::string(ChangedFiles::kStatusNames[static_cast<size_t>(row.status)])});
    };
    add(row.read_calls, units::whole);
    add(row.read_bytes, units::bytes);
    add(row.touched_bytes, units::bytes);
    const std::string before = row.files.before.in_brief(units::whole);
    const std::string after = row.files.after.in_brief(units::whole);
    append(cells,
           {{before == after ? after : fmt::format("{} to {}", before, after)}, {printable(row.name)}});
  }
  if (!table.rows.empty()) document.blocks.emplace_back(table);
  if (table.rows.empty() && unchanged > 0)
    document.blocks.emplace_back(Paragraph{"No " + noun + " changed."});
  if (const size_t more = rows.size() - unchanged - table.rows.size(); more > 0)
    document.blocks.emplace_back(
        Paragraph{fmt::format("The JSON has {} that changed.", units::count(more, "more " + noun))});
}

}  // namespace

Document document_of(const Diff& diff, bool as_page) {
  const Paragraph conclusion{conclusion_of(diff), true};
  Document document{"diff", shell_command({diff.before.trace, diff.after.trace}), {}};
  std::vector<Block>& blocks = document.blocks;
  if (as_page) blocks.emplace_back(conclusion);
  append(blocks, {Facts{{{"old", run_text(diff.before)}, {"new", run_text(diff.after)}}},
                  totals_table(diff, as_page)});
  if (as_page && !diff.groups.empty()) blocks.emplace_back(Heading{"Groups"});
  add_rows(diff.groups, "group", as_page ? 200 : 6, document);
  if (as_page && !diff.files.empty()) blocks.emplace_back(Heading{"Files"});
  add_rows(diff.files, "file", as_page ? 200 : 10, document);
  if (!diff.added_findings.empty())
    append(blocks, {Heading{"New findings"}, FindingList{diff.added_findings}});
  if (!diff.removed_findings.empty())
    append(blocks, {Heading{"Findings that are gone"}, FindingList{diff.removed_findings}});
  if (!as_page) blocks.emplace_back(conclusion);
  return document;
}

}  // namespace readshim
