// The answer of `tune`.
#pragma once

#include <memory>

#include "analyzer/tune/search.h"

namespace readshim {

struct Tuning {
  Comparison confirmation;
  std::shared_ptr<const Summary> profile;  // null if it was stopped before that
  std::shared_ptr<const Summary> timed_profile;
  std::optional<Search> search;
  double budget_seconds = INFINITY;

  bool was_cut_short() const { return confirmation.was_cut_short(); }
  // The winner; or the best so far, if it was cut short.
  std::optional<ArmPlan> answer() const;
  bool meets_gate() const;
  int exit_status() const;
};

// The rules that were not tried for want of an assurance, each with the one command that tries them all.
Findings refusals_of(const Plan& plan, const Search& search);

// Profiles the program, searches, and confirms on fresh runs. The result refers to `plan`.
Tuning run_tuning(const Plan& plan);

}  // namespace readshim
