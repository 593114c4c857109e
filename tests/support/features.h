// What this machine allows, by the tests' own probes. They share no code with readshim, so that a fault in it
// cannot skip the tests that would show the fault. tests/cli/doctor_test.cpp holds `doctor` against them.
#pragma once

#include <string>
#include <vector>

struct Feature {
  std::string name;
  // Is in doctor's text, with white space squeezed, only if it says yes.
  std::string doctors_yes;
  // Runs in a child process, in the test's folder, and need not clean up.
  bool (*probe)();
};

const std::vector<Feature>& all_features();
// Throws if no feature has that name.
bool has_feature(const std::string& name, const std::string& folder);
// Or on an overlay that may lie on XFS.
bool may_be_on_xfs(const std::string& file);
