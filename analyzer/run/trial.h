#pragma once

#include <memory>
#include <optional>

#include "analyzer/run/child.h"
#include "analyzer/run/comparison.h"
#include "analyzer/run/working_set.h"

namespace readshim {

struct TrialResult {
  Usage usage;
  uint64_t digest = 0;  // of its stdout, or of the check's
  std::optional<double> metric;
  std::string error_text;  // the end of its stderr, printable
  std::vector<std::string> modified_files;
  std::optional<Summary> summary;
};

// Runs the command once, with all that the plan puts before and after a run.
class Trial {
 public:
  // Throws Error for a missing program or input, or a bad metric.
  explicit Trial(const Plan& plan);
  ~Trial();

  // An empty policy means no shim at all. With `touch`, the run is logged and summarized.
  TrialResult run(const std::string& policy, WorkingSet& files,
                  std::optional<abi::TouchMode> touch = {}) const;

 private:
  struct Metric;
  Outcome run_shell(const std::string& command) const;

  const Plan& plan_;
  Launch launch_;
  std::unique_ptr<Metric> metric_;
  SignalGate gate_{SignalGate::Mode::interrupt};
};

}  // namespace readshim
