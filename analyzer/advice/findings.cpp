#include "analyzer/advice/findings.h"

namespace readshim {

Findings find_findings(const Summary& summary) {
  Findings findings;
  find_gaps(summary, findings);
  find_failed_assumptions(summary, findings);
  const auto before_advice = std::ssize(findings);
  if (summary.coverage.traced) {
    find_causes(summary, findings);
    find_resource_use(summary, findings);
    find_mapping_use(summary, findings);
  }
  const auto would_have_command = [](const Finding& finding) {
    return finding.id != FindingId::not_io_bound;
  };
  if (summary.run.had_nameless_input &&
      std::any_of(findings.begin() + before_advice, findings.end(), would_have_command)) {
    findings.add(FindingId::piped_input,
                 "No command is suggested, because the program's input came from a pipe or from part of a "
                 "file. Save it to a file of its own, and give that to `readshim compare --input`.");
  }
  find_small_helpers(summary, findings);
  // What casts doubt on the trace must be read before the advice that rests on it.
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    const bool casts_doubt =
        finding.severity() != Severity::info && finding.entry().scope != FindingScope::pattern;
    return std::pair(casts_doubt         ? 0
                     : finding.is_ranked ? 1
                                         : 2,
                     finding.is_ranked ? Severity::info : finding.severity());
  });
  return findings;
}

}  // namespace readshim
