// A trace's calls, for other tools.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analyzer/analysis/views/selected_calls.h"
#include "analyzer/base/output.h"

namespace readshim {

struct ExportJob {
  Trace trace;
  Selection selection;
  Output& output;
  std::vector<std::string> warnings = {};  // of what had to be left out

  // A server's whole life is exported, unless a window is asked for.
  void visit_calls(const std::function<void(const TimedCall&)>& visit);
};

struct Exporter {
  std::string_view name;
  void (*write)(ExportJob& job);
};

std::span<const Exporter> exporters();

void write_fio_log(ExportJob& job);

}  // namespace readshim
