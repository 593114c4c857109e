#include "analyzer/compare/experiment.h"

#include <algorithm>
#include <utility>

#include "analyzer/advice/advisor.h"
#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/error.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/text.h"
#include "analyzer/compare/command_workload.h"
#include "analyzer/compare/live_workload.h"
#include "analyzer/compare/prefetch_arm.h"
#include "analyzer/compare/race.h"
#include "analyzer/ptrace/tracer.h"
#include "analyzer/run/process/preload.h"
#include "analyzer/run/process/standard_input.h"

namespace readshim {
namespace {

// A load that reads at random does not warm its files by running once.
bool was_partly_cold(const Summary& run) {
  return run.used.device_bytes >
         run.totals.direct_bytes + std::max<uint64_t>(4 << 20, run.totals.read_bytes / 100);
}

void require_counted_requests(const Profile& profile, const Device& device) {
  if (!profile.uncounted_file.empty())
    fail(
        "--device cannot be applied to {}, since the kernel does not count what its file system fetches; "
        "copy the program's files to a local disk",
        printable(profile.uncounted_file));
  if (profile.has_uncounted_processes && device.is_estimated())
    fail(
        "--device cannot estimate a time, since the program ignores SIGCHLD, and the kernel then discards "
        "what its children read");
}

// The mappings of a program that was not traced are unknown, however little it read. A small helper is let
// off, unless it is a Go program, which is never a tool of the system.
bool needs_ptrace(const Coverage& seen) {
  return !seen.saw(Seen::most) || std::ranges::any_of(seen.untraced, [](const UntracedProgram& untraced) {
    return !untraced.is_small_helper || untraced.program.kind == ProgramKind::go;
  });
}

bool has_policy(const ArmPlan& arm) { return arm.policy.has_value(); }

// As the process names it, which may have other mounts than we have.
std::string library_in(pid_t pid) {
  for (const std::string& line : split(read_text(proc_path(pid, "maps"), 1 << 30).value_or(""), '\n')) {
    if (line.ends_with("/libreadshim.so")) return line.substr(line.find('/'));
  }
  return library_path();
}

class Experiment {
 public:
  Experiment(const Plan& plan, const ExperimentHooks& hooks)
      : plan_(plan), hooks_(hooks), workload_(make_workload()), referee_(plan, *workload_) {
    result_.plan = plan;
    result_.workload = workload_->description();
    result_.library = plan.pid            ? library_in(*plan.pid)
                      : plan.service.user ? library_path_for(plan.service.user)
                                          : library_path();
    result_.safe_calls = safe_calls_setting();
    result_.kernel = kernel_release();
    result_.host = host_name();
    result_.date = std::time(nullptr);
    for (const ArmPlan& arm : plan.arms) result_.arms.emplace_back(arm);
  }

  Comparison run() {
    try {
      const double seconds_left = measure();
      progress_.show("finishing");
      workload_->finish(seconds_left);
    } catch (const Interrupted& interrupted) {
      result_.interrupted_by = interrupted.signal;
      finish_after_interrupt();
    } catch (const Error& error) {
      if (baseline().samples.size() < 2 || result_.workload.runs_are_slices) throw;
      result_.cut_short_by = error.cause;
    }
    result_.cache = files_.report();
    result_.side_effects = workload_->side_effects();
    result_.ignored_piped_input = !plan_.input.is_given() && StandardInput::has_waiting_data();
    if (std::vector<Request> requests = workload_->take_requests(); !requests.empty())
      result_.rank_by_latency(std::move(requests));
    result_.settle();
    return std::move(result_);
  }

 private:
  Arm& baseline() { return result_.arms[0]; }

  std::unique_ptr<Workload> make_workload() {
    const Say say = [this](const std::string& text) { this->say(text); };
    if (hooks_.make_workload) return hooks_.make_workload(files_, say);
    if (plan_.pid) return make_live_process(plan_, files_);
    if (plan_.slice_seconds) return make_live_server(plan_, files_, say);
    if (plan_.service.is_server()) return std::make_unique<ServerWorkload>(plan_, files_, say);
    return std::make_unique<CommandWorkload>(plan_, files_, say);
  }

  void say(const std::string& text) {
    progress_.clear();
    fmt::print(stderr, "readshim: {}\n", text);
  }

  // A live result stands only once the server's trace has been looked through for harm.
  void finish_after_interrupt() {
    if (!result_.workload.runs_are_slices || baseline().samples.empty()) return;
    result_.drop_last_rounds();
    workload_->finish(0);
  }

  // Returns what is left of the budget.
  double measure() {
    Race race(plan_, referee_, result_, [&](const std::string& status) { progress_.show(status); });
    race.profile_in_full = [this](Arm& arm) { profile_arm(arm, false); };
    try {
      progress_.show(result_.workload.first_step);
      referee_.run_reference(baseline());
      profile_baseline_and_choose_arms();
      for (Arm& arm : std::span(result_.arms).subspan(1)) {
        if (!arm.is_prefetch()) arm.is_alternative() ? profile_alternative(arm) : profile_arm(arm);
      }
      tell_of_refusals();
      race.run();
    } catch (const WorkloadEnded& ended) {
      result_.drop_last_rounds();
      if (baseline().samples.empty()) throw Error(ended.if_too_soon);
    }
    return race.seconds_left();
  }

  // A second profile of an arm that has no policy, if the shim has missed reads in the first. It is slow, so
  // it is made only if the files must be evicted, or an arm can be timed that the shim has no part in.
  std::optional<RunResult> profile_by_ptrace(Arm& arm, const RunResult& by_shim, std::string& why_not) {
    const bool is_of_use = plan_.conditions.reaches_device() || !std::ranges::all_of(plan_.arms, has_policy);
    if (!is_of_use || !result_.workload.is_the_program || !needs_ptrace(by_shim.summary->coverage))
      return std::nullopt;
    if (const Probe probe = probe_ptrace(); !probe.works) {
      why_not = probe.detail;
      return std::nullopt;
    }
    progress_.show("profiling " + arm.label() + " through ptrace");
    RunResult run = referee_.profile_untouched(arm, abi::TouchMode::bound, Via::ptrace);
    if (!run.succeeded()) {
      why_not = "under ptrace the program " + run.failure.what;
    } else if (!run.summary->coverage.saw(Seen::most)) {
      why_not = "`readshim run --via ptrace` says what hides them";
    }
    return run;
  }

  // Its timed runs have no shim. This one only finds its files, so that their cache state is set too.
  void profile_alternative(Arm& arm) {
    progress_.show("profiling " + arm.label());
    const RunResult run = referee_.profile_untouched(arm, abi::TouchMode::bound);
    Profile& profile = arm.profile.emplace();
    const std::optional<RunResult> by_ptrace = profile_by_ptrace(arm, run, profile.why_not_by_ptrace);
    if (by_ptrace) files_.add(*by_ptrace->summary);
    files_.add(*run.summary);
    const Profile seen = make_profile(by_ptrace ? *by_ptrace : run);
    profile.direct_bytes = seen.direct_bytes;
    profile.file_work = seen.file_work;
    profile.uncounted_file = seen.uncounted_file;
    // A count of pages that may be too high would make runs that were cold look as if they were not.
    if (!seen.touched_bytes.may_be_high()) profile.own_touched_bytes = seen.own_touched_bytes;
  }

  // The summaries may be large, so they are not kept through the race.
  void profile_baseline_and_choose_arms() {
    progress_.show("profiling");
    const RunResult run = referee_.profile_untouched(baseline(), abi::TouchMode::exact);
    Profile& profile = baseline().profile.emplace(make_profile(run));
    if (run.summary->run.changed_user && !plan_.pid) result_.library = library_path_for(plan_.service.user);
    if (plan_.conditions.device.has_speed()) require_counted_requests(profile, plan_.conditions.device);
    const std::optional<RunResult> by_ptrace = profile_by_ptrace(baseline(), run, profile.why_not_by_ptrace);
    if (by_ptrace) files_.add(*by_ptrace->summary);
    files_.add(*run.summary);
    if (!plan_.data.include.empty() && files_.report().files == 0 && run.succeeded())
      fail(
          "--path '{}' matches no file that the program reads or maps. A glob without a '/' matches a base "
          "name, and any "
          "other the whole path; `readshim run` lists the files",
          excerpt(plan_.data.include[0], 400));
    Bench bench{run.summary,
                run.summary,
                baseline(),
                referee_,
                [this](Arm& arm) { profile_arm(arm); },
                [this](const std::string& text) { progress_.show(text); },
                [this](const std::string& text) { say(text); }};
    const Conditions& conditions = plan_.conditions;
    if (conditions.reaches_device() || (conditions.cache == CacheState::warm &&
                                        !result_.workload.runs_are_slices && was_partly_cold(*run.summary))) {
      // Only now are the files known, so only now can their reads be timed in the right cache state.
      referee_.expect_slower_runs();
      const RunResult second = referee_.profile_untouched(baseline(), abi::TouchMode::off);
      bench.timed_profile = second.summary;
      Profile timed = make_profile(second);
      profile.wall_seconds = timed.wall_seconds;
      profile.latency_ns = timed.latency_ns;
      profile.read_seconds = std::move(timed.read_seconds);
      // A benchmark that runs for a fixed time gets less far from cold.
      if (result_.workload.score == Score::metric && conditions.reaches_device())
        profile.own_touched_bytes = timed.own_touched_bytes;
    }
    if (by_ptrace && profile.why_not_by_ptrace.empty()) take_figures_from(*by_ptrace, profile);
    if (hooks_.choose_arms || plan_.arms.empty()) {
      for (const ArmPlan& arm : hooks_.choose_arms ? hooks_.choose_arms(bench) : default_arms(plan_, &bench))
        result_.arms.emplace_back(arm);
    }
    prepare_prefetch(by_ptrace ? by_ptrace->summary : run.summary);
  }

  // A policy's profile has only what the shim sees, and is held against the baseline's. So that stays the
  // shim's too, unless there is no policy.
  void take_figures_from(const RunResult& by_ptrace, Profile& profile) const {
    const Profile seen = make_profile(by_ptrace);
    if (!plan_.arms.empty() && std::ranges::none_of(plan_.arms, has_policy)) {
      profile = seen;
      // A benchmark that prints a metric may run for a fixed time, and then did less under ptrace.
      if (result_.workload.score == Score::metric) profile.work_bytes = {};
    }
    profile.own_touched_bytes = seen.own_touched_bytes;
    profile.uncounted_file = seen.uncounted_file;
  }

  void prepare_prefetch(std::shared_ptr<const Summary> profile) {
    const auto arm = std::ranges::find_if(result_.arms, &Arm::is_prefetch);
    if (arm == result_.arms.end()) return;
    // ptrace counts all the pages that a fault maps, and a fault maps far fewer where they are not cached.
    if (profile->run.is_by_ptrace && profile->mapping_work() > 0 &&
        plan_.conditions.cache == CacheState::cold) {
      const RunResult from_cold = referee_.profile_untouched(baseline(), abi::TouchMode::bound, Via::ptrace);
      if (from_cold.succeeded()) profile = from_cold.summary;
    }
    prepare_prefetch_arm(*arm, baseline(), *profile, plan_.conditions);
  }

  void profile_arm(Arm& arm, bool may_cut = true) {
    progress_.show("profiling " + arm.label());
    arm.may_be_cut_short = may_cut && plan_.cuts_losers_short;
    RunResult run = referee_.run(arm, baseline(), abi::TouchMode::off);
    if (!run.succeeded() && !result_.is_ruled_out(arm))
      run = referee_.run(arm, baseline(), abi::TouchMode::off);
    const Profile* base = baseline().profile ? &*baseline().profile : nullptr;
    arm.profile = make_profile(run, base);
    arm.may_be_cut_short = run.was_cut_short && arm.is_applied();
    // It was slow for some other cause, and had yet to reach the reads that the policy is for.
    if (run.was_cut_short && !arm.is_applied()) return profile_arm(arm, false);
    const std::string& written = arm.profile->modified_input;
    if (written.empty() || !plan_.prepare.empty() || result_.workload.runs_are_slices ||
        std::exchange(warned_of_writes_, true))
      return;
    say(fmt::format(
        "the program writes to {}, and will be run many times; Ctrl-C stops, and --prepare can restore it",
        printable(written)));
  }

  // Now, and not only in the result, so that nobody waits for a race that lacks the arm they came for.
  void tell_of_refusals() {
    std::vector<std::string> lines;
    std::vector<ArmPlan> arms;
    for (const Arm& arm : std::span(result_.arms).subspan(1)) {
      const Effect effect = arm.profile.value_or(Profile{}).effect;
      const bool lacks_assurance = !arm.is_applied() && !result_.is_ruled_out(arm) && effect.instead &&
                                   arm.policy &&
                                   !arm.policy->assurances().include(effect.instead->assurances());
      if (lacks_assurance) {
        lines.push_back(fmt::format("{} will not be timed: {}.", arm.label(), effect.why_not));
        arms.emplace_back(effect.instead->text(), *effect.instead);
      } else if (arm.is_applied() && !result_.is_ruled_out(arm)) {
        arms.push_back(arm);
      }
    }
    for (const std::string& line : lines)
      say(&line == &lines.back() ? with_next_step(line, command_for(plan_, arms)) : line);
  }

  const Plan& plan_;
  const ExperimentHooks& hooks_;
  Progress progress_{0};
  WorkingSet files_;
  std::unique_ptr<Workload> workload_;
  Referee referee_;
  Comparison result_;
  bool warned_of_writes_ = false;
};

}  // namespace

std::vector<ArmPlan> default_arms(const Plan& plan, const Bench* bench) {
  std::vector<Prospect> prospects;
  for (const Conditions& conditions : plan.sweep.empty() ? std::vector{plan.conditions} : plan.sweep) {
    if (bench != nullptr)
      append(prospects, find_prospects(*bench->profile, *bench->timed_profile, conditions));
  }
  std::vector<ArmPlan> arms;
  for (const Suggestion* row : first_suggestions(prospects)) {
    const Policy bare = Policy::parse(row->policy);
    // On a warm cache that would slow real requests many times over, so it is tried only if it is asked for.
    if (plan.pid && bare.reads_from(abi::Source::device)) continue;
    // No arm of our choosing rests on `stable`, or keeps a copy, where the profile has seen a file change.
    const bool has_changed = bench != nullptr && find_changed_input(*bench->profile, bare) != nullptr;
    if (has_changed && (bare.rules()[0].chunk != 0 || bare.replaces_mappings())) continue;
    const Policy policy = bare.with(has_changed ? plan.assurances.less_stable() : plan.assurances);
    arms.emplace_back(policy.spelling(), policy).why_tried = row->reason;
  }
  return arms;
}

Comparison run_experiment(const Plan& plan, const ExperimentHooks& hooks) {
  return Experiment(plan, hooks).run();
}

}  // namespace readshim
