#include "analyzer/compare/comparison.h"

#include <algorithm>
#include <span>

#include "analyzer/base/error.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/referee.h"
#include "analyzer/compare/request_latency.h"

namespace readshim {
namespace {

using units::kKiB;

bool differ(uint64_t a, uint64_t b, uint64_t slack) {
  return std::max(a, b) - std::min(a, b) > std::max(a, b) / 50 + slack;
}

// Timed runs log nothing, but the kernel counts the bytes that each one reads. The shim's own reads of /proc
// and of page tables are in the profile's count, hence the slack.
bool timed_runs_read_another_amount(const Arm& baseline, const Profile& profile) {
  const uint64_t slack = 64 * kKiB + 8 * kKiB * profile.processes + profile.mapped_bytes.value_or(0) / 256;
  return std::ranges::any_of(baseline.samples, [&](const Sample& sample) {
    return profile.read_chars && sample.usage.read_chars &&
           differ(*profile.read_chars, *sample.usage.read_chars, slack);
  });
}

bool read_another_amount(const Arm& arm, const Profile& base) {
  return arm.profile && arm.profile->read_bytes.value &&
         differ(arm.profile->read_bytes.value_or(0), base.read_bytes.value_or(0), 64 * kKiB);
}

// A server that answers with errors is quick, and its load may not tell. But it does not read the files that
// the answers would have come from. Returns the arm's work as a share of what the baseline does for as much.
double share_of_work(const Comparison& comparison, const Arm& arm) {
  const std::optional<Profile>& base = comparison.baseline().profile;
  if (!arm.profile || !arm.profile->file_work || !base || !base->file_work) return 1;
  const FileWork& ours = *arm.profile->file_work;
  const FileWork& theirs = *base->file_work;
  if (theirs.bytes < 256 * kKiB || ours.mapped_bytes > theirs.distinct_bytes / 2) return 1;
  // Work follows a rate. By a time, a load may be a number of requests, or last a while and get fewer
  // answers.
  const double expected = comparison.plan.higher_is_better
                              ? arm.gain() * units::ratio(ours.seconds, theirs.seconds)
                              : std::min(1.0, arm.gain());
  return expected > 0 ? units::ratio(ours.bytes, theirs.bytes) / expected : 1;
}

void unrank_idle_servers(Comparison& comparison) {
  constexpr double kLeastShare = 0.2;
  const bool answers_were_compared = comparison.compared_stream() && (!comparison.plan.check.empty() ||
                                                                      comparison.side_effects.printed_output);
  if (!comparison.workload.has_untimed_start || comparison.workload.runs_are_slices || answers_were_compared)
    return;
  for (Arm& arm : std::span(comparison.arms).subspan(1)) {
    if (!arm.speedup || arm.verdict == Verdict::slower) continue;
    arm.work_share = share_of_work(comparison, arm);
    if (arm.work_share >= kLeastShare) continue;
    arm.verdict = Verdict::less_work;
    arm.speedup.reset();
    arm.rounds_needed.reset();
  }
}

}  // namespace

std::string Comparison::why_work_is_unknown() const {
  if (workload.runs_are_slices) return "";
  const std::optional<Profile>& base = baseline().profile;
  if (!base || !base->work_bytes.value) return "the profile did not see all of the program's work";
  const bool arms_differ =
      std::ranges::any_of(arms, [&](const Arm& arm) { return read_another_amount(arm, *base); });
  if (arms_differ || timed_runs_read_another_amount(baseline(), *base))
    return "the runs read different amounts, as a benchmark that runs for a fixed time does";
  if (workload.score == Score::metric &&
      base->mapping_work.in_scope > std::max(units::kMiB, base->read_bytes.value_or(0) / 10))
    return "a mapped page counts once however often it is used, so bytes cannot follow the metric";
  return "";
}

bool Comparison::time_cannot_rank() const {
  const std::optional<Profile>& base = baseline().profile;
  if (!is_time(workload.score) || !base || !base->work_bytes.value) return false;
  const bool baseline_varies = timed_runs_read_another_amount(baseline(), *base);
  return std::ranges::any_of(std::span(arms).subspan(1), [&](const Arm& arm) {
    return !arm.samples.empty() && !is_ruled_out(arm) && (baseline_varies || read_another_amount(arm, *base));
  });
}

void Comparison::rank_by_latency(std::vector<Request> requests) {
  // The log may lag behind a load that is still running.
  const uint64_t logged_until = std::ranges::max(requests, {}, &Request::to_ns).to_ns;
  for (Arm& arm : arms) {
    std::erase_if(arm.samples, [&](const Sample& sample) { return sample.to_realtime_ns > logged_until; });
    arm.lost_at.reset();
  }
  plan.percentile = plan.ranking_percentile;
  plan.higher_is_better = false;
  workload.score = Score::request_latency;
  workload.caveat = nullptr;
  side_effects.spanning_share = assign_requests(std::move(requests), arms, plan.ranking_percentile);
  if (latencies_of(baseline()).empty())
    fail(
        "no request in '{}' lies within a slice. If requests take longer than {}, raise --slice; if the load "
        "runs on another machine, its clock must agree with this one's",
        printable(plan.latencies), units::seconds(plan.slice_seconds.value_or(0) / 2));
}

void Comparison::settle() {
  // What the whole trace of a live server shows cannot be pinned on one of the arms that could have done it.
  for (Arm& arm : arms) {
    if (!arm.policy || !arm.record.harm.empty() || !arm.is_applied()) continue;
    std::ranges::copy_if(side_effects.harm, std::back_inserter(arm.record.harm),
                         [&](const Finding& finding) { return finding.bars(*arm.policy); });
  }
  conclude(plan, !side_effects.written_files.compared.empty());
  unrank_idle_servers(*this);
  if (!time_cannot_rank() && why_load_sets_the_pace(*this).empty()) return;
  for (Arm& arm : arms) {
    if (arm.verdict == Verdict::no_difference) arm.verdict = Verdict::inconclusive;
    arm.rounds_needed.reset();
  }
}

std::vector<const Arm*> Comparison::below_the_gate() const {
  std::vector<const Arm*> below;
  const bool cannot_rank = time_cannot_rank() || !why_load_sets_the_pace(*this).empty();
  for (const Arm& arm : arms) {
    if (!plan.min_speedup || arm.is_baseline() || arm.is_control()) continue;
    const double low = arm.speedup.value_or(Speedup{}).low.value_or(0);
    if (low < *plan.min_speedup || cannot_rank || arm.record.failures > 0) below.push_back(&arm);
  }
  return below;
}

Quantity Comparison::throughput_of(const Arm& arm) const {
  const std::optional<Profile>& base = baseline().profile;
  const auto time = arm.wall_seconds();
  if (!time) return {};
  if (workload.runs_are_slices)
    return {arm.spread(&Sample::read_throughput).value_or(Spread{}).median,
            base && base->seen < Seen::most ? Accuracy::lower : Accuracy::exact};
  if (!base || !arm.profile || !why_work_is_unknown().empty()) return {};
  return (arm.profile->read_bytes + Amount(base->touched_in_scope, base->work_bytes.accuracy)) /
         Quantity(time->median, arm.was_cut_short() ? Accuracy::lower : Accuracy::exact);
}

std::string Comparison::uncounted_file() const {
  for (const Arm& arm : arms) {
    if (arm.profile && !arm.profile->uncounted_file.empty()) return arm.profile->uncounted_file;
  }
  return "";
}

const Arm* Comparison::arm_with_unknown_files() const {
  const auto found = std::ranges::find_if(
      arms, [](const Arm& arm) { return arm.profile && !arm.profile->why_not_by_ptrace.empty(); });
  return found != arms.end() ? &*found : nullptr;
}

Conditions Comparison::actual_conditions() const {
  Conditions actual = plan.conditions;
  if (actual.cache == CacheState::cold && cache.files == 0 && arm_with_unknown_files() != nullptr)
    actual.cache = CacheState::keep;
  return actual;
}

std::string Comparison::metric_unit(size_t index) const {
  const std::vector<Sample>& samples = baseline().samples;
  return !samples.empty() && index < samples[0].metrics.size() ? samples[0].metrics[index].unit : "";
}

int Comparison::exit_status() const {
  if (interrupted_by != 0) return 128 + interrupted_by;
  if (cut_short_by) return kOwnFailure;
  const auto tried = std::span(arms).subspan(1);
  const bool any_ruled_out = std::ranges::any_of(tried, [&](const Arm& arm) { return is_ruled_out(arm); });
  if (!any_ruled_out && !below_the_gate().empty()) return kGateNotMet;
  return any_ruled_out || std::ranges::none_of(tried, &Arm::is_applied) ? 1 : 0;
}

}  // namespace readshim
