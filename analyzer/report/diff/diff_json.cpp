// The JSON of a Diff, in both directions, and its CSV.
#include "analyzer/report/data/codec.h"
#include "analyzer/report/data/csv.h"
#include "analyzer/report/diff/diff.h"

namespace readshim {
namespace {

void describe_change(Codec io, Change& change, Unit unit, bool has_accuracy = false) {
  io.figure("old", change.before, unit, has_accuracy ? "old_accuracy" : nullptr);
  io.figure("new", change.after, unit, has_accuracy ? "new_accuracy" : nullptr);
  io["growth"].json() = change.growth();
}

void describe_rows(Codec io, std::vector<ChangedFiles>& rows, const std::string& key) {
  io.each(rows, [&](Codec row, ChangedFiles& files) {
    row(key, files.name);
    row("old_" + key, files.old_name);
    row.choice<ChangedFiles::Status>("status", files.status, ChangedFiles::kStatusNames);
    describe_change(row["files"], files.files, units::whole);
    describe_change(row["read_calls"], files.read_calls, units::whole);
    describe_change(row["read_bytes"], files.read_bytes, units::bytes);
    describe_change(row["mapped_bytes"], files.mapped_bytes, units::bytes);
    describe_change(row["touched_bytes"], files.touched_bytes, units::bytes, true);
    describe_change(row["read_seconds"], files.read_seconds, units::seconds);
  });
}

}  // namespace

static void describe(Codec io, Diff::Run& run) {
  MEMBERS(run, trace, command, policy, exit_status, killed_processes);
  io("complete", run.is_complete);
}

static void describe(Codec io, Diff::Gate& gate) {
  static constexpr std::array<std::string_view, 3> kVerdicts{"met", "exceeded", "unknown"};
  io("met", gate.is_met);
  io["limits"].each(gate.limits, [](Codec one, GrowthLimit& limit) {
    one("figure", limit.figure);
    one("max_growth", limit.share);
    one.choice<GrowthLimit::Verdict>("verdict", limit.verdict, kVerdicts);
  });
}

static void describe(Codec io, Diff& diff) {
  io.header(diff.version);
  io["kind"].json() = "diff";
  io("old", diff.before);
  io("new", diff.after);
  io("gate", diff.gate);
  for (size_t i = 0; i < diff.totals.size(); ++i)
    describe_change(io["totals"][diff_numbers()[i].name()], diff.totals[i], diff_numbers()[i].unit, true);
  describe_rows(io["groups"], diff.groups, "name");
  describe_rows(io["files"], diff.files, "path");
  io("findings/added", diff.added_findings);
  io("findings/removed", diff.removed_findings);
}

Json json_of(const Diff& diff) { return Codec::write(diff); }
Diff read_diff(const Json& json) { return Codec::read<Diff>(json); }

// The totals, then the groups, the files and the findings.
std::string csv_of(const Diff& diff) {
  const Json json = json_of(diff);
  std::vector<Json> rows;
  const auto add = [&](const char* kind, const Json& name, const Json& changes) {
    for (const auto& [figure, change] : changes.items()) {
      if (change.is_object())
        rows.emplace_back(change).update({{"kind", kind}, {"name", name}, {"figure", figure}});
    }
  };
  add("total", {}, json["totals"]);
  for (const Json& row : json["groups"]) add("group", row["name"], row);
  for (const Json& row : json["files"]) add("file", row["path"], row);
  for (const Remark& finding : diff.added_findings)
    add("finding", finding.id, {{"raised", {{"old", 0}, {"new", 1}}}});
  for (const Remark& finding : diff.removed_findings)
    add("finding", finding.id, {{"raised", {{"old", 1}, {"new", 0}}}});
  return csv_table("kind,name,figure,old,new,growth", rows);
}

}  // namespace readshim
