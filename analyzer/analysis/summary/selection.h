// Which part of a trace is added up, and how its files are grouped.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/trace/trace.h"

namespace readshim {

// Globs are absolute, or match base names.
struct FileFilter {
  std::vector<std::string> include = {};
  std::vector<std::string> exclude = {};

  bool takes(const FileNames& file) const;
  bool takes_all() const { return include.empty() && exclude.empty(); }
};

struct GroupRule {
  enum class By : uint8_t { use, dir, suffix, glob };
  By by = By::use;
  std::vector<std::pair<std::string, std::string>> named_globs = {};  // the first that matches takes a file
};

// What a Selection came to in one trace.
struct Scope {
  bool filtered = false;
  std::optional<Window> window;  // the figures are of this part only
  bool is_cut_by_hand = false;   // and not to the load, for which the launcher has counts of its own
  GroupRule::By grouped_by = GroupRule::By::use;
  std::vector<std::string> unmatched_globs;  // the policy's too

  bool is_under_load() const { return window && !is_cut_by_hand; }
};

struct Selection {
  FileFilter filter = {};
  std::optional<double> from_seconds = {};  // from the start of the run
  std::optional<double> to_seconds = {};
  GroupRule groups = {};

  bool is_cut_by_hand() const { return from_seconds || to_seconds; }
  // The one that was asked for, whose end may be infinite. Otherwise that of the load, if there was one.
  std::optional<Window> window_in(const Trace& trace) const;
  // Throws Error if the window starts after a run of this length has ended.
  void check_start(const Trace& trace, double run_seconds) const;
};

}  // namespace readshim
