#include "analyzer/compare/referee.h"

#include <algorithm>

#include "analyzer/base/text.h"

namespace readshim {
namespace {

using Ending = RunResult::Ending;

constexpr size_t kTries = 3;
constexpr size_t kTriesOfAHang = 2;  // each costs the whole timeout
// If the arm and the baseline fail equally often, five failures fall to the arm alone 3 times in 100.
constexpr size_t kTellingFailures = 5;

bool is_to_blame(const Record& arm, const Record& baseline, bool tries_ran_out) {
  if (baseline.failures > 0) return arm.successes == 0 && arm.failures >= kTellingFailures;
  return tries_ran_out || arm.failures >= kTellingFailures;
}

[[noreturn]] void fail_for_baseline(const RunResult& run, const std::string& remedy) {
  const Failure failure = run.failure.between("the untouched program ");
  if (run.ending == Ending::out_of_memory) throw BaselineKilled(failure.between("", remedy), failure.what);
  throw Error(failure.between("", remedy));
}

// A profile's trace has findings. A timed run keeps none, but the profile has judged the files that the
// program itself modifies, so any other that changes was changed by someone else.
void note_harm(Arm& arm, const RunResult& run) {
  if (!arm.policy || arm.is_control() || !arm.record.harm.empty()) return;
  if (run.summary) {
    std::ranges::copy_if(run.findings, std::back_inserter(arm.record.harm),
                         [&](const Finding& finding) { return finding.bars(*arm.policy); });
    return;
  }
  for (const FileNames& file : arm.profile ? run.modified_files : std::vector<FileNames>()) {
    const abi::Rule* rule = arm.policy->match(file);
    if (rule == nullptr || !rule->stable ||
        std::ranges::count(arm.profile->modified_files, file.path, &FileNames::path) > 0)
      continue;
    arm.record.harm.add(FindingId::file_changed,
                        "{} changed during a timed run, although the policy calls it stable, so the program "
                        "may have read old bytes.",
                        printable(file.path));
    return;
  }
}

}  // namespace

// A run that takes under a second is cheap enough to time in full.
double Referee::patience() const {
  constexpr double kHopelessSlowdown = 4;
  if (baseline_seconds_.empty()) return INFINITY;
  // The lower of two, since the first run may have found its files cold.
  std::vector<double> sorted = baseline_seconds_;
  std::ranges::sort(sorted);
  return std::max(1.0, kHopelessSlowdown * sorted[(sorted.size() - 1) / 2]);
}

RunResult Referee::run_workload(Arm& arm, std::optional<abi::TouchMode> profile, Via via) {
  // ptrace alone can make a small read a hundred times slower.
  const double slowdown = via == Via::ptrace ? 1000 : 100;
  const double by_default = expects_slower_run_ ? INFINITY : 10 + slowdown * longest_baseline_seconds_;
  // A profile that counts pages maps fewer than a real run. So the baseline's memory is that of its first
  // run, or of the profile that is made once the cache is in the right state.
  const bool samples_memory =
      arm.is_baseline() ? !reference_digest_ || profile == abi::TouchMode::off : profile.has_value();
  RunResult result = workload_.run(arm, {profile, rules_.timeout_seconds.value_or(by_default), samples_memory,
                                         via, arm.may_be_cut_short ? patience() : INFINITY});
  if (samples_memory && result.succeeded()) arm.record.memory = result.memory;
  seconds_spent_ += result.cost_seconds;
  if (arm.is_baseline() && result.succeeded() && via == Via::preload) {
    if (expects_slower_run_) baseline_seconds_.clear();
    baseline_seconds_.push_back(result.usage.wall_seconds);
  }
  // Counting pages exactly slows a program down, as ptrace does, so such a run is no measure of the baseline.
  if (arm.is_baseline() && result.succeeded() && profile != abi::TouchMode::exact && via == Via::preload) {
    longest_baseline_seconds_ = std::max(longest_baseline_seconds_, result.usage.wall_seconds);
    expects_slower_run_ = false;
    seconds_for_a_run_ = result.cost_seconds;
  }
  return result;
}

RunResult Referee::run_and_record(Arm& arm, std::optional<abi::TouchMode> profile) {
  RunResult result = run_workload(arm, profile);
  Record& record = arm.record;
  ++(result.succeeded() ? record.successes : record.failures);
  if (result.ending == Ending::timed_out) ++record.timeouts;
  note_harm(arm, result);
  if (!result.succeeded()) {
    record.last_failure = result.failure;
    return result;
  }
  if (!reference_digest_) reference_digest_ = result.digest;
  if (rules_.compares_output && result.digest != reference_digest_) record.output_differed = true;
  record.differing_files.insert(result.differing_files.begin(), result.differing_files.end());
  return result;
}

void Referee::run_reference(Arm& baseline) {
  const RunResult result = run_and_record(baseline);
  if (!result.succeeded()) fail_for_baseline(result, result.remedy);
}

RunResult Referee::profile_untouched(Arm& arm, abi::TouchMode touch, Via via) {
  RunResult result = run_workload(arm, touch, via);
  if (result.ending == Ending::failed) result = run_workload(arm, touch, via);
  arm.record.differing_files.insert(result.differing_files.begin(), result.differing_files.end());
  return result;
}

RunResult Referee::run(Arm& arm, Arm& baseline, std::optional<abi::TouchMode> profile) {
  RunResult result = run_and_record(arm, profile);
  for (size_t tries = 1; !result.succeeded() && arm.record.harm.empty(); ++tries) {
    const bool tries_ran_out = tries >= (result.ending == Ending::timed_out ? kTriesOfAHang : kTries);
    if (arm.is_baseline() && tries >= kTellingFailures)
      fail_for_baseline(result, fmt::format(", {} times in a row", tries));
    if (!arm.is_baseline()) {
      run_and_record(baseline);
      if (is_to_blame(arm.record, baseline.record, tries_ran_out)) arm.record.blamed_for = result.ending;
      if (arm.record.blamed_for || tries_ran_out) return result;
    }
    result = run_and_record(arm, profile);
  }
  // One wrong output is enough to rule a policy out, but only if the untouched program's is still the same.
  constexpr int kConfirmations = 2;
  for (int i = 0; i < kConfirmations && arm.record.differs_from(baseline.record); ++i)
    run_and_record(baseline);
  return result;
}

}  // namespace readshim
