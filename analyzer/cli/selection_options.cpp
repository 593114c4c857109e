#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/run/process/preload.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

// A name may be pasted as a report prints it, with \xNN for a byte.
std::string glob_of(std::string_view text) { return anchored_glob(unescape(text)); }

GroupRule group_rule_of(const CommandLine& line) {
  static constexpr std::array<std::string_view, 2> kWords{"dir", "suffix"};
  GroupRule rule;
  if (const auto word = abi::find_word(line.text("by"), kWords)) {
    rule.by = *word == 0 ? GroupRule::By::dir : GroupRule::By::suffix;
    if (line.has("group"))
      fail("--group and --by {} are two ways to group files; leave one out", kWords[*word]);
  }
  for (const std::string& text : line.all("group")) {
    const size_t equals = std::min(text.find('='), text.size());
    const std::string_view name = abi::trim(abi::before(text, equals));
    const std::string_view glob = abi::trim(abi::from(text, equals + 1));
    if (name.empty() || glob.empty())
      fail("--group takes NAME=GLOB, such as 'tables=*.sst', not '{}'", excerpt(text, 100));
    rule.by = GroupRule::By::glob;
    rule.named_globs.emplace_back(name, glob_of(glob));
  }
  return rule;
}

}  // namespace

std::vector<Option> with_selection_options(std::vector<Option> options) {
  append(options, {{"path", "GLOB", "only files that match; repeat it", {}, true},
                   {"exclude", "GLOB", "leave out files that match; repeat it", {}, true},
                   {"from", "TIME", "only from this time on, counted from the start of the run"},
                   {"to", "TIME", "only until this time"}});
  return options;
}

Selection selection_of(const CommandLine& line) {
  Selection selection{{}, line.seconds("from"), line.seconds("to"), group_rule_of(line)};
  if (selection.to_seconds && selection.to_seconds <= selection.from_seconds.value_or(0))
    fail("--to {} is not after --from {}", printable(line.text("to")), printable(line.text("from", "0")));
  for (const std::string& glob : line.all("path")) selection.filter.include.push_back(glob_of(glob));
  for (const std::string& glob : line.all("exclude")) selection.filter.exclude.push_back(glob_of(glob));
  return selection;
}

}  // namespace readshim
