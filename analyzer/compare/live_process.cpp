// A live comparison of a process on standby. It and its load are not ours, and only the switching is. Its
// traffic comes at its own pace, so a slice is scored by the time that its reads took.
#include "analyzer/base/units.h"
#include "analyzer/compare/live_workload.h"

namespace readshim {
namespace {

double speed_of(const ReadCounts& reads) {
  return units::ratio(reads.bytes, static_cast<double>(reads.read_ns) / 1e9);
}

class LiveProcess : public LiveWorkload {
 public:
  LiveProcess(const Plan& plan, WorkingSet& files);
  ~LiveProcess() override { controller_.reset(); }
  LiveProcess(const LiveProcess&) = delete;
  LiveProcess& operator=(const LiveProcess&) = delete;

 private:
  ProcessFamily& family() override { return process_; }
  void start() override;
  void require_alive() override;
  void pass(double seconds) override { signals_.sleep(seconds); }
  bool pass_unless_hurt(double seconds) override;
  double score(const ArmPlan& arm, const ReadCounts& reads, double read_throughput) override;
  void describe_in(RunNotes& notes) override;
  void stop(double seconds_left) override;

  RunningProcess process_;
  const ForeignMounts mounts_;
  std::vector<double> baseline_speeds_;  // of its reads, in each slice
};

LiveProcess::LiveProcess(const Plan& plan, WorkingSet& files)
    : LiveWorkload(plan, files), process_(plan.pid.value_or(0)), mounts_(process_.mounts()) {
  description_.score = Score::read_speed;
  description_.first_step = "waiting for its reads";
  folder_.emplace(process_, "");
  set_up_tracing();
}

void LiveProcess::start() {
  constexpr double kPatienceSeconds = 10;
  tracing_->prepare(process_, {}, {});
  if (!is_on_standby(process_))
    fail(
        "process {0} is not on standby. Start it once with LD_PRELOAD={1} {2}=1; or leave it as it is, and "
        "try policies on its reads with `readshim attach {0}` and `readshim replay`",
        process_.pid(), shell_word(library_path()), abi::kEnvStandby);
  take_control();
  if (!wait_for_reads(kPatienceSeconds))
    fail(
        "process {0} made no read of a file in {1}, so there is nothing to compare. It may be idle, map its "
        "files or have them in a cache of its own; `readshim attach {0}` shows which",
        process_.pid(), units::seconds(clock_.seconds()));
}

void LiveProcess::require_alive() {
  if (!process_.is_alive())
    fail("process {} ended{}; its log should say whether it was stopped or failed", process_.pid(),
         in_force_.empty() ? "" : " while " + in_force_ + " was in force");
}

// It ends once reads have become far slower than the baseline's. One slow step may be a wait for the
// processor. All arms are treated alike, so that this favours none.
bool LiveProcess::pass_unless_hurt(double seconds) {
  constexpr double kStepSeconds = 0.01;
  constexpr double kFarSlower = 10;
  if (baseline_speeds_.empty()) {
    pass(seconds);
    return true;
  }
  const double usual = spread_of(baseline_speeds_).value_or(Spread{}).median;
  int slow_steps = 0;
  for (const Stopwatch passed; passed.seconds() < seconds && slow_steps < 2;) {
    const ReadCounts before = board().counts();
    pass(std::min(kStepSeconds, seconds - passed.seconds()));
    if (const double speed = speed_of(board().counts() - before); speed > 0)
      slow_steps = speed < usual / kFarSlower ? slow_steps + 1 : 0;
  }
  return slow_steps < 2;
}

double LiveProcess::score(const ArmPlan& arm, const ReadCounts& reads, double /*read_throughput*/) {
  const double speed = speed_of(reads);
  if (arm.is_baseline() && speed > 0) baseline_speeds_.push_back(speed);
  return speed;
}

void LiveProcess::describe_in(RunNotes& notes) {
  notes.pid = static_cast<uint32_t>(process_.pid());
  notes.start_realtime_ns = start_realtime_ns_;
  notes.attachment = Attachment{.pid = notes.pid, .reads_by = "library", .mounts = mounts_};
}

void LiveProcess::stop(double /*seconds_left*/) {
  constexpr double kPatienceSeconds = 3;
  read_requests([](double waited) { return waited >= kPatienceSeconds; },
                [&](double seconds) { pass(seconds); });
}

}  // namespace

std::unique_ptr<Workload> make_live_process(const Plan& plan, WorkingSet& files) {
  return std::make_unique<LiveProcess>(plan, files);
}

}  // namespace readshim
