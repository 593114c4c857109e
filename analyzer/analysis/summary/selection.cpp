#include "analyzer/analysis/summary/selection.h"

#include <algorithm>
#include <cmath>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "shim/abi/system_paths.h"

namespace readshim {

bool FileFilter::takes(const FileNames& file) const {
  const auto matches = [&](const std::string& glob) { return file.match(glob); };
  return (include.empty() || std::ranges::any_of(include, matches)) && std::ranges::none_of(exclude, matches);
}

bool FileFilter::has_as_data(const FileNames& file) const {
  return takes(file) && (!include.empty() || !abi::is_system_path(file.path));
}

std::vector<std::string> FileFilter::options() const {
  std::vector<std::string> words;
  for (const std::string& glob : include) add_option(words, "--path", glob);
  for (const std::string& glob : exclude) add_option(words, "--exclude", glob);
  return words;
}

std::optional<Window> Selection::window_in(const Trace& trace) const {
  if (!is_cut_by_hand()) return trace.load_window();
  return Window{from_seconds.value_or(0) * 1e9, to_seconds.value_or(INFINITY) * 1e9};
}

void Selection::check_start(const Trace& trace, double run_seconds) const {
  if (from_seconds.value_or(0) > 0 && from_seconds >= run_seconds) {
    fail("--from {} is past the end of the run in '{}', which took {}",
         units::seconds(from_seconds.value_or(0)), printable(trace.folder), units::seconds(run_seconds));
  }
}

}  // namespace readshim
