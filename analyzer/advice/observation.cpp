#include "analyzer/advice/observation.h"

#include <fmt/format.h>

#include "analyzer/advice/effect.h"
#include "analyzer/advice/findings.h"
#include "analyzer/base/text.h"

namespace readshim {

Suggestion compare(const Summary& summary, const FileGroup& group, const std::vector<std::string>& policies,
                   bool cold) {
  // A replay, which is all that such a trace allows, leaves mappings out.
  if (summary.is_by_ptrace() &&
      group.sum.mapping_touched_bytes.value_or(group.sum.mapped_bytes) > group.sum.read_bytes)
    return {};
  std::vector<std::string> options;
  Assurances assurances;
  for (const std::string& text : policies) {
    const auto policy = fit_to(Policy::parse(text), group, summary);
    if (!policy) continue;
    options.insert(options.end(), {"--io", policy->text()});
    assurances |= policy->assurances();
  }
  if (options.empty()) return {};
  if (cold) options.insert(options.begin(), {"--cache", "cold"});
  return {command_line(summary, "compare", options), assurances};
}

Finding finding_of(Observation seen) {
  if (const Assurances given = seen.suggestion.assurances; given && !seen.suggestion.command.empty()) {
    seen.message += fmt::format(" The command says {}, which is your word that {}.",
                                join(given.names(), " and "), given.meaning());
  }
  return {seen.id, seen.severity, seen.message, seen.suggestion.command};
}

}  // namespace readshim
