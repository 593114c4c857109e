// The numbers of a report, each described once for its JSON, its CSV and `diff`.
#pragma once

#include <span>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

struct ReportNumber {
  const char* key;
  Unit unit;
  // `figures` are the summary's totals, or else those of one of its files or groups.
  Quantity (*of)(const Summary& summary, const Figures& figures);
  bool is_main = false;  // a diff in text has only these
  const char* accuracy_key = nullptr;
  const char* object = nullptr;  // that it is a member of

  // As `diff` calls it.
  std::string name() const { return object != nullptr ? std::string(object) + "." + key : key; }
};

// Those that a file or a group has too.
std::span<const ReportNumber> numbers_of_files();
// Those that only the whole run has.
std::span<const ReportNumber> numbers_of_run();

}  // namespace readshim
