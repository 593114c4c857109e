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
  // Whether it is the program's data: it was asked for by name, or else is neither the system's nor excluded.
  bool has_as_data(const FileNames& file) const;
  // --path and --exclude, as they ask for this filter.
  std::vector<std::string> options() const;
};

struct GroupRule {
  enum class By : uint8_t { use, dir, suffix, glob };
  By by = By::use;
  std::vector<std::pair<std::string, std::string>> named_globs = {};  // the first that matches takes a file
};

// What a Selection came to in one trace.
struct Scope {
  bool filtered = false;  // some files are in no figure
  FileFilter data = {};
  std::optional<Window> window;  // the figures are of this part only
  bool is_cut_by_hand = false;   // and not to the load, for which the launcher has counts of its own
  GroupRule::By grouped_by = GroupRule::By::use;
  std::vector<std::string> unmatched_globs;  // the policy's too

  bool is_under_load() const { return window && !is_cut_by_hand; }
  bool is_system(const TracedFile& file) const {
    return !data.has_as_data(file) || (data.include.empty() && file.kind == abi::FileKind::pseudo);
  }
};

struct Selection {
  FileFilter filter = {};
  std::optional<double> from_seconds = {};  // from the start of the run
  std::optional<double> to_seconds = {};
  GroupRule groups = {};
  bool keeps_other_files = false;  // those that the filter leaves out then count as the system's

  bool is_cut_by_hand() const { return from_seconds || to_seconds; }
  // The one that was asked for, whose end may be infinite. Otherwise that of the load, if there was one.
  std::optional<Window> window_in(const Trace& trace) const;
  // Throws Error if the window starts after a run of this length has ended.
  void check_start(const Trace& trace, double run_seconds) const;
};

}  // namespace readshim
