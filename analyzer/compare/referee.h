#pragma once

#include "analyzer/base/error.h"
#include "analyzer/compare/arm.h"

namespace readshim {

// The memory cap is too low for the untouched program.
struct BaselineKilled : Error {
  BaselineKilled(const Failure& with_remedy, std::string what)
      : Error(with_remedy), what_happened(std::move(what)) {}
  std::string what_happened;
};

// Gets one good run of an arm, and decides whose fault a bad one was. Programs fail and vary by themselves,
// so an arm is blamed only for what it repeats while the untouched program does not.
class Referee {
 public:
  Referee(const RaceRules& rules, Workload& workload) : rules_(rules), workload_(workload) {}

  // The first run of the untouched program, which all others are held against. Throws Error if it fails.
  void run_reference(Arm& baseline);
  // Repeats a run that fails. The result has not succeeded if the arm was blamed, did harm, or ran out of
  // tries. Throws Error if the untouched program keeps failing.
  RunResult run(Arm& arm, Arm& baseline, std::optional<abi::TouchMode> profile = {});
  // A logged run of an arm that has no policy. It is under the shim or ptrace, so a failure is not held
  // against the arm.
  RunResult profile_untouched(Arm& arm, abi::TouchMode touch, Via via = Via::preload);

  // The next run may take far longer than any before it, as the first from a cold cache does.
  void expect_slower_runs() { expects_slower_run_ = true; }
  // By all runs so far.
  double seconds_spent() const { return seconds_spent_; }
  // What the latest run of the untouched program cost, with all that came before and after it.
  double seconds_for_a_run() const { return seconds_for_a_run_; }

 private:
  double patience() const;
  RunResult run_workload(Arm& arm, std::optional<abi::TouchMode> profile, Via via = Via::preload);
  RunResult run_and_record(Arm& arm, std::optional<abi::TouchMode> profile = {});

  const RaceRules& rules_;
  Workload& workload_;
  std::optional<uint64_t> reference_digest_;
  double longest_baseline_seconds_ = 0;
  std::vector<double> baseline_seconds_;  // since slower runs were last expected
  bool expects_slower_run_ = true;
  double seconds_spent_ = 0;
  double seconds_for_a_run_ = 0;
};

}  // namespace readshim
