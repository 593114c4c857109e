// What changed between two traces, as plain data. Like a Result, it reads back from its JSON.
#pragma once

#include "analyzer/analysis/views/matching.h"
#include "analyzer/base/json.h"
#include "analyzer/report/document/document.h"
#include "analyzer/report/summary/report_numbers.h"

namespace readshim {

struct Change {
  Quantity before, after;

  // As a share. Growth from 0 has no size.
  std::optional<double> growth() const;
};

struct GrowthLimit {
  enum class Verdict : uint8_t { met, exceeded, unknown };
  std::string figure;  // the name of one of diff_numbers()
  double share = 0;
  Verdict verdict = Verdict::unknown;
};

// A file or a group.
struct ChangedFiles {
  enum class Status : uint8_t { added, removed, changed, same };
  static constexpr std::array<std::string_view, 4> kStatusNames{"added", "removed", "changed", "same"};
  std::string name, old_name;
  Status status = Status::changed;
  Change files, read_calls, read_bytes, mapped_bytes, touched_bytes, read_seconds;
};

// The wall time, and then the numbers among a report's totals.
const std::vector<ReportNumber>& diff_numbers();

struct Diff {
  struct Run {
    std::string trace;
    std::vector<std::string> command;
    std::string policy;
    bool is_complete = false;
    std::optional<int> exit_status;  // without a launcher, known only if it is not 0
    uint64_t killed_processes = 0;   // see Coverage

    // A run that stopped early reads less than a good one, and so would meet any limit on growth.
    bool can_meet_a_gate() const {
      return is_complete && exit_status.value_or(0) == 0 && killed_processes == 0;
    }
  };
  struct Gate {
    bool is_met = false;
    std::vector<GrowthLimit> limits;
  };
  std::string version = READSHIM_VERSION;
  Run before, after;
  std::optional<Gate> gate;
  std::vector<Change> totals = std::vector<Change>(diff_numbers().size());  // beside those
  std::vector<ChangedFiles> groups, files;
  std::vector<Remark> added_findings, removed_findings;
};

// In diff_numbers(), or its size if there is none of that name.
size_t index_of_number(const std::string& name);
Diff diff_of(const Summary& old_run, const Summary& new_run, const std::vector<GrowthLimit>& limits);

Json json_of(const Diff& diff);
Diff read_diff(const Json& json);
std::string csv_of(const Diff& diff);
// A page has more rows.
Document document_of(const Diff& diff, bool as_page);

}  // namespace readshim
