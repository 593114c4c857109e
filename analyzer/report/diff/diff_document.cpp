#include "analyzer/report/diff/diff_document.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/data/saved_result.h"

namespace readshim {
namespace {

Unit unit_of(std::string_view key) {
  if (key.ends_with("_per_second")) return units::rate;
  if (key.ends_with("_seconds")) return units::seconds;
  if (key.starts_with("latency_ns")) return units::nanoseconds;
  if (key.find("_bytes") != std::string_view::npos) return units::bytes;
  if (key.ends_with("_share")) return units::percent;
  return key == "read_amplification" ? units::times : units::whole;
}

std::string value_text(Field change, const std::string& key, const std::string& side) {
  const Cell cell = figure(change[side.c_str()].number(), unit_of(key));
  return cell.value ? sign_of(change[(side + "_accuracy").c_str()].accuracy()) + cell.text : cell.text;
}

std::string growth_text(Field change) {
  const auto before = change["old"].number();
  const auto after = change["new"].number();
  if (!before || !after) return "-";
  if (*before == *after) return "same";
  if (*before == 0) return "from 0";
  const double percent = (*after / *before - 1) * 100;
  if (percent >= 100) return units::times(*after / *before);
  return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 0.1 ? 3 : std::abs(percent) < 20 ? 1 : 0);
}

std::string change_text(Field totals, const std::string& key) {
  const Field change = totals[key.c_str()];
  return fmt::format("{} went from {} to {} ({})", key, value_text(change, key, "old"),
                     value_text(change, key, "new"), growth_text(change));
}

std::string conclusion_of(Field diff) {
  if (!diff["gate"]) {
    return change_text(diff["totals"], "read_bytes") + ", and " +
           change_text(diff["totals"], "touched_bytes") + ".";
  }
  const bool is_met = diff["gate"]["met"].flag() == true;
  std::vector<std::string> parts;
  for (const Field limit : diff["gate"]["limits"].items()) {
    const std::string verdict = limit["verdict"].bytes();
    const std::string key = limit["figure"].name();
    if (verdict == "unknown") {
      parts.push_back(key +
                      " cannot be checked, since it was not measured in full, or cannot be cut to the "
                      "window, in one of the runs");
    } else if (is_met || verdict == "exceeded") {
      parts.push_back(fmt::format("{}, where {:g}% is allowed", change_text(diff["totals"], key),
                                  limit["max_growth"].number().value_or(0) * 100));
    }
  }
  return fmt::format("The gate is {}: {}.", is_met ? "met" : "not met", join(parts, "; "));
}

Facts runs_of(Field diff) {
  Facts facts;
  for (const char* side : {"old", "new"}) {
    const Field run = diff[side];
    const std::string policy = run["policy"].name();
    facts.entries.emplace_back(
        side, fmt::format("{}: {}{}{}", run["trace"].name(), shorten(run["command"].command(), 200),
                          policy.empty() || policy == "native" ? "" : ", under " + policy,
                          run["complete"].flag() == true ? "" : " (incomplete; see its report)"));
  }
  return facts;
}

Table totals_table(Field diff, bool as_page) {
  static constexpr std::array<std::string_view, 12> kMain{
      "wall_seconds", "read_calls",   "read_bytes",     "rewritten_bytes",  "mapped_bytes", "touched_bytes",
      "reread_bytes", "read_seconds", "latency_ns.p99", "cache_need_bytes", "device_bytes", "unseen_bytes"};
  Table table{{{"total", false}, {"old"}, {"new"}, {"change"}}, {}};
  for (const auto& [key, json] : diff["totals"].json().items()) {
    const Field change(json);
    if ((as_page || std::ranges::count(kMain, key) > 0) &&
        (change["old"].number() > 0.0 || change["new"].number() > 0.0))
      table.rows.push_back({{printable(key)},
                            {value_text(change, key, "old")},
                            {value_text(change, key, "new")},
                            {growth_text(change)}});
  }
  return table;
}

void add_rows(Field list, const std::string& noun, const std::string& key, size_t most, Document& document) {
  Table table{
      {{"reads"}, {"change"}, {"read"}, {"change"}, {"touched"}, {"change"}, {"files"}, {noun, false}}, {}};
  size_t same = 0;
  for (const Field row : list.items()) {
    const std::string status = row["status"].name();
    same += status == "same" ? 1 : 0;
    if (status == "same" || table.rows.size() == most) continue;
    std::vector<Cell>& cells = table.rows.emplace_back();
    for (const char* name : {"read_calls", "read_bytes", "touched_bytes"}) {
      cells.push_back({value_text(row[name], name, status == "removed" ? "old" : "new")});
      cells.push_back({status == "changed" ? growth_text(row[name]) : status});
    }
    const std::string before = value_text(row["files"], "files", "old");
    const std::string after = value_text(row["files"], "files", "new");
    cells.insert(cells.end(), {{before == after ? after : fmt::format("{} to {}", before, after)},
                               {row[key.c_str()].name()}});
  }
  if (!table.rows.empty()) document.blocks.emplace_back(table);
  const size_t more = list.items().size() - same - table.rows.size();
  if (table.rows.empty() && same > 0) document.blocks.emplace_back(Paragraph{"No " + noun + " changed."});
  if (more > 0)
    document.blocks.emplace_back(
        Paragraph{fmt::format("The JSON has {} that changed.", units::count(more, "more " + noun))});
}

}  // namespace

Document diff_document(const Json& json, bool as_page) {
  const Field diff(json);
  const Paragraph conclusion{conclusion_of(diff), true};
  Document document{"diff", shell_command({diff["old"]["trace"].bytes(), diff["new"]["trace"].bytes()}), {}};
  if (as_page) document.blocks.emplace_back(conclusion);
  document.blocks.insert(document.blocks.end(), {runs_of(diff), totals_table(diff, as_page)});
  if (as_page && !diff["groups"].items().empty()) document.blocks.emplace_back(Heading{"Groups"});
  add_rows(diff["groups"], "group", "name", as_page ? 200 : 6, document);
  if (as_page && !diff["files"].items().empty()) document.blocks.emplace_back(Heading{"Files"});
  add_rows(diff["files"], "file", "path", as_page ? 200 : 10, document);
  for (const auto& [key, title] :
       {std::pair{"added", "New findings"}, {"removed", "Findings that are gone"}}) {
    if (const FindingList list{diff["findings"][key].findings()}; !list.findings.empty())
      document.blocks.insert(document.blocks.end(), {Heading{title}, list});
  }
  if (!as_page) document.blocks.emplace_back(conclusion);
  return document;
}

}  // namespace readshim
