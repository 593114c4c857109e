#include "analyzer/attach/attach.h"

#include "analyzer/attach/call_follower.h"
#include "analyzer/base/lists.h"
#include "analyzer/base/progress.h"
#include "analyzer/run/server/stretch_meter.h"
#include "analyzer/run/tracing/controller.h"
#include "analyzer/run/tracing/trace_folder.h"
#include "analyzer/run/tracing/traced_run.h"

namespace readshim {
namespace {

class Attacher {
 public:
  Attacher(const AttachPlan& plan, RunningProcess& process, const TemporaryFolder& folder, bool on_standby)
      : plan_(plan),
        process_(process),
        folder_(folder),
        family_({File(folder.path(), O_RDONLY | O_DIRECTORY), abi::LogMode::calls, abi::TouchMode::bound,
                 plan.max_trace.value_or(0),
                 abi::kAttached | abi::kFromOutside | (on_standby ? uint32_t{abi::kBesideLibrary} : 0)}),
        tracing_(options(), [this](RunNotes& notes) { notes.attachment = attachment_; }) {
    attachment_.pid = static_cast<uint32_t>(process.pid());
    attachment_.mounts = process.mounts();
    outcome_.pid = process.pid();
    on_standby ? take_control() : open_tracepoints();
    before_ = process.usage();
  }

  void run(const SignalGate& gate) {
    take_stock();
    const StretchMeter meter(process_, folder_.path());
    if (calls_) calls_->begin_window();
    const Stopwatch attached;
    while (pass(attached, gate) && process_.is_alive()) {
      catch_up();
      if (plan_.watch) plan_.watch(attached.seconds(), folder_.path());
    }
    Stretch stretch = meter.finish(0);
    stretch.usage.wall_seconds = attached.seconds();
    attachment_.has_ended = !process_.is_alive();
    finish(stretch);
  }

 private:
  ShimOptions options() const {
    ShimOptions options;
    options.trace_folder = folder_.path();
    options.stacks = plan_.stacks;
    options.touch_times = TouchTimes::faults;
    return options;
  }

  void take_control() {
    controller_.emplace(
        process_, Controller::Wishes{folder_.path_for_process(), plan_.max_trace.value_or(0), plan_.stacks},
        Choices(), true);
    attachment_.reads_by = "library";
  }

  void open_tracepoints() {
    try {
      calls_.emplace(family_, process_.threads());
      attachment_.reads_by = "tracepoints";
    } catch (const Error& error) {
      attachment_.no_tracepoints = error.what();
    }
  }

  void take_stock() {
    std::vector<FaultEvent> so_far;
    for (const Descendant& process : process_.processes()) {
      const std::scoped_lock lock(family_.mutex);
      append(so_far, family_.of(process.pid, process.parent).take_stock());
    }
    tracing_.prepare(process_, so_far, [this](const FaultEvent& event) {
      if (event.kind != FaultEvent::Kind::mapping && event.kind != FaultEvent::Kind::exec) return;
      const std::scoped_lock lock(family_.mutex);
      family_.receive(event);
    });
    tracing_.sample();
  }

  // Waits for the next look, which takes at most a twentieth of a processor. False if it is time to stop.
  bool pass(const Stopwatch& attached, const SignalGate& gate) const {
    const double left = plan_.seconds - attached.seconds();
    const double pause = std::clamp(20 * look_seconds_, 0.1, 2.0);
    try {
      gate.sleep(std::min(left, pause));
    } catch (const Interrupted&) {
      return false;
    }
    return attached.seconds() < plan_.seconds;
  }

  void catch_up() {
    const Stopwatch look;
    process_.usage();
    family_.catch_up(process_.processes());
    if (controller_) controller_->look_for_processes();
    if (last_sample_.seconds() >= tracing_.sample_seconds()) {
      tracing_.sample();
      last_sample_ = {};
    }
    look_seconds_ = look.seconds();
  }

  void finish(Stretch stretch) {
    outcome_.usage = usage_between(before_, process_.usage());
    if (controller_) controller_->look_for_processes();
    controller_.reset();
    if (calls_) calls_->finish(attachment_);
    tracing_.stop_listening();
    stretch.unseen_bytes.reset();  // events were still on their way, so the whole trace tells better
    tracing_.sample();
    family_.finish();
    outcome_.usage.wall_seconds = static_cast<double>(realtime_ns() - outcome_.start_realtime_ns) / 1e9;
    tracing_.finish(outcome_, stretch);
    if (!tracing_.problem().empty()) fail("{}", tracing_.problem());
  }

  const AttachPlan& plan_;
  RunningProcess& process_;
  const TemporaryFolder& folder_;
  Outcome outcome_ = [] {
    Outcome started;
    started.start_realtime_ns = realtime_ns();
    return started;
  }();
  Usage before_;
  Attachment attachment_;
  outside::WatchedFamily family_;
  Tracing tracing_;
  std::optional<outside::CallFollower> calls_;
  std::optional<Controller> controller_;
  Stopwatch last_sample_;
  double look_seconds_ = 0;
};

}  // namespace

void attach(AttachPlan plan) {
  raise_descriptor_limit();
  RunningProcess process(plan.pid);
  const bool on_standby = is_on_standby(process);
  const SignalGate gate(SignalGate::Mode::interrupt);
  std::optional<TemporaryFolder> folder;
  on_standby ? folder.emplace(process, plan.destination) : folder.emplace(std::nullopt, plan.destination);
  if (!plan.max_trace) plan.max_trace = room_for_trace(folder->path());
  Attacher(plan, process, *folder, on_standby).run(gate);
  folder->move_to_destination(false);
}

}  // namespace readshim
