#include "analyzer/compare/user_commands.h"

#include "analyzer/base/error.h"
#include "analyzer/run/process/preload.h"

namespace readshim {
namespace {

Launch with_input(Launch launch, const Input& input) {
  launch.input = input.path;
  launch.input_offset = input.offset;
  return launch;
}

}  // namespace

void prepare(const Plan& plan, const SignalGate& gate) {
  if (plan.prepare.empty()) return;
  Launch launch = shell_launch(plan.prepare);
  launch.may_leave_processes = true;
  const Outcome prepared = run_child(launch, gate);
  if (prepared.usage.exit_status != 0) {
    fail("--prepare exited with {}; fix it and compare again{}", prepared.usage.exit_status,
         prepared.err.last_lines());
  }
}

void check(const Plan& plan, const SignalGate& gate, RunResult& result) {
  if (plan.check.empty() || !result.succeeded()) return;
  const Outcome checked = run_child(shell_launch(plan.check), gate);
  result.digest = checked.out.digest();
  if (const std::string failure = checked.failure("ran, and then --check"); !failure.empty())
    result.fail(failure);
}

Launch launch_of(const Plan& plan, const ArmPlan& arm) {
  Launch launch = arm.is_command
                      ? shell_launch(arm.io)
                      : Launch{find_program(plan.command.at(0)), plan.command, plain_environment()};
  launch.user = plan.service.user;
  if (!plan.service.is_server()) return with_input(launch, plan.input);
  launch.output = Launch::Output::spooled;
  return launch;
}

Launch load_of(const Plan& plan) { return with_input(shell_launch(plan.service.load), plan.input); }

}  // namespace readshim
