// A live comparison of a server and a load that are ours to start and stop. The load waits for its answers,
// so a slice is scored by the bytes that the server reads in a second.
#include "analyzer/advice/findings.h"
#include "analyzer/analysis/summary/summary.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/live_workload.h"
#include "analyzer/compare/user_commands.h"
#include "analyzer/run/server/loaded_run.h"
#include "analyzer/run/server/server.h"

namespace readshim {
namespace {

using Until = Child::Until;

constexpr const char* kDuringLoad = "during the load";

class LiveServer : public LiveWorkload {
 public:
  LiveServer(const Plan& plan, WorkingSet& files, const Say& say);
  ~LiveServer() override {
    load_.reset();
    controller_.reset();
  }
  LiveServer(const LiveServer&) = delete;
  LiveServer& operator=(const LiveServer&) = delete;

 private:
  ProcessFamily& family() override { return *server_; }
  void start() override;
  void require_alive() override { server_->require_alive(kDuringLoad); }
  void pass(double seconds) override;
  bool pass_unless_hurt(double seconds) override {
    pass(seconds);
    return true;
  }
  double score(const ArmPlan& /*arm*/, const ReadCounts& /*reads*/, double read_throughput) override {
    return read_throughput;
  }
  void describe_in(RunNotes& notes) override;
  void stop(double seconds_left) override;

  void start_load();
  [[noreturn]] void fail_without_reads();
  void let_load_run(double seconds);
  // Throws ServerFailure if the load, which has ended, did not end well.
  void end_load();

  Clients clients_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Child> load_;  // null once it has ended
};

LiveServer::LiveServer(const Plan& plan, WorkingSet& files, const Say& say)
    : LiveWorkload(plan, files), clients_(plan.service, say) {
  description_.score = Score::read_throughput;
  description_.first_step = "starting the server";
  description_.caveat =
      "The rate of reads stands for the rate of requests only under a steady load that waits for its "
      "answers.";
  folder_.emplace(plan.service.user);
  set_up_tracing();
}

void LiveServer::start() {
  Launch server = server_of(plan_, {});
  tracing_->prepare(server);
  server_ = std::make_unique<Server>(server, clients_, signals_);
  server_->get_ready(plan_.timeout_seconds.value_or(INFINITY));
  side_effects_.ready_seconds = server_->usage().ready_seconds;
  if (!board_) take_control();
  const uint64_t bytes_before = board().counts().bytes;
  start_load();
  try {
    if (!wait_for_reads(plan_.service.ready_seconds)) fail_without_reads();
  } catch (const WorkloadEnded&) {
    if (board().counts().bytes == bytes_before) fail_without_reads();
    throw;
  }
}

// A client may take a while to start, and connecting makes a few reads of its own.
void LiveServer::start_load() {
  constexpr double kConnectSeconds = 0.3;
  const Failure failure = clients_.run("--load", load_of(plan_), [&](const Launch& launch) {
    load_ = std::make_unique<Child>(launch, signals_);
    clock_ = {};
    load_->wait(Until::command_ends, kConnectSeconds);
    require_alive();
    return load_->exit_status().value_or(0) != 0 ? load_->take_outcome().failure("--load") : Failure();
  });
  if (failure) server_->fail_with(describe_failed_load(plan_.service, failure));
}

void LiveServer::fail_without_reads() {
  const Summary summary = summarize_so_far(Policy(), std::nullopt);
  const Findings findings = find_findings(summary);
  const auto gap = std::ranges::find_if(findings, [](const Finding& finding) {
    return finding.severity() != Severity::info && finding.id != FindingId::incomplete_trace;
  });
  fail(
      "--live ranks by the bytes that the server reads, and it made no read of a file in {} under the load. "
      "{}",
      units::seconds(clock_.seconds()),
      !summary.coverage.saw(Seen::all) && gap != findings.end()
          ? gap->message
          : "It may map its files or have them in a cache of its own; `readshim run --load` shows which");
}

void LiveServer::pass(double seconds) {
  // In steps, since a load may wait for ever for a server that has died.
  constexpr double kStepSeconds = 1;
  for (const Stopwatch passed; passed.seconds() < seconds;) {
    const bool has_ended =
        load_->wait(Until::command_ends, std::min(kStepSeconds, seconds - passed.seconds()));
    if (has_ended) {
      end_load();
      // Each arm's profile takes three slices or more, and some rounds are dropped at both ends.
      const auto slices = static_cast<double>((plan_.arms.size() + 1) * (3 + plan_.warmup + 2 + 10));
      if (plan_.verb == "tune")
        throw WorkloadEnded{
            "--load ended before the search did. --live runs it only once, so make it last longer than "
            "--budget, which is 60 s by default"};
      throw WorkloadEnded{
          fmt::format("--load ended before a round could be timed. --live runs it only once, so make it last "
                      "{:.0f} s or more, or shorten --slice",
                      std::ceil(1 + slices * slice_seconds_))};
    }
    if (passed.seconds() < seconds) require_alive();
  }
}

void LiveServer::let_load_run(double seconds) {
  try {
    if (load_) pass(seconds);
  } catch (const WorkloadEnded&) {
    load_.reset();
  }
}

void LiveServer::end_load() {
  if (load_->exit_status().value_or(0) != 0) server_->let_it_end();
  // Before the load is ended, since a server need not survive losing its client.
  require_alive();
  if (!load_->exit_status()) side_effects_.ended_load_after_seconds = clock_.seconds();
  const Outcome load = load_->take_outcome();
  side_effects_.load_cores = units::ratio(load.usage.cpu_seconds(), clock_.seconds());
  load_.reset();
  if (const Failure failure = load.failure("ran, but --load")) server_->fail_with(failure);
}

void LiveServer::describe_in(RunNotes& notes) {
  notes.pid = static_cast<uint32_t>(server_->pid());
  notes.start_realtime_ns = server_->start_realtime_ns();
  if (controller_) notes.attachment = Attachment{.pid = notes.pid, .reads_by = "library"};
}

void LiveServer::stop(double seconds_left) {
  if (std::isfinite(seconds_left) && plan_.verb != "tune") let_load_run(seconds_left);
  // A load may write its log only as it ends.
  constexpr double kPatienceSeconds = 30;
  read_requests([&](double waited) { return !load_ || waited >= kPatienceSeconds; },
                [&](double seconds) { let_load_run(seconds); });
  if (load_) end_load();
  tracing_->finish(server_->stop());
  server_.reset();
}

}  // namespace

std::unique_ptr<Workload> make_live_server(const Plan& plan, WorkingSet& files, const Say& say) {
  return std::make_unique<LiveServer>(plan, files, say);
}

}  // namespace readshim
