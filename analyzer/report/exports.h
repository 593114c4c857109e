// A trace's calls, for other tools.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analyzer/base/output.h"
#include "analyzer/trace/trace.h"

namespace readshim {

struct Exporter {
  std::string_view name;
  // Adds to `warnings` what it had to leave out.
  void (*write)(const Trace& trace, Output& output, std::vector<std::string>& warnings);
};

std::span<const Exporter> exporters();

}  // namespace readshim
