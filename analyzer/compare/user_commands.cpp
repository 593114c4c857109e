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
  if (const Failure failure = prepared.failure("--prepare"))
    throw Error(failure.between("", "; fix it and compare again"));
}

void check(const Plan& plan, const SignalGate& gate, RunResult& result) {
  if (plan.check.empty() || !result.succeeded()) return;
  const Outcome checked = run_child(shell_launch(plan.check), gate);
  result.digest = checked.out.digest();
  if (const Failure failure = checked.failure("ran, and then --check")) result.fail(failure);
}

Launch launch_of(const Plan& plan, const ArmPlan& arm) {
  Launch launch = arm.is_command()
                      ? shell_launch(arm.io)
                      : Launch{find_program(plan.command.at(0)), plan.command, plain_environment()};
  launch.user = plan.service.user;
  return with_input(launch, plan.input);
}

Launch server_of(const Plan& plan, const ArmPlan& arm) {
  Launch launch = with_input(launch_of(plan, arm), Input{});
  launch.output = Launch::Output::spooled;
  return launch;
}

Launch load_of(const Plan& plan) { return with_input(shell_launch(plan.service.load), plan.input); }

}  // namespace readshim
