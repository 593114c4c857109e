#include <unistd.h>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/error.h"
#include "analyzer/base/installation.h"
#include "analyzer/base/storage.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/cli/commands.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/ptrace/tracer.h"
#include "analyzer/report/summary/summary_document.h"
#include "analyzer/run/memory/read_ahead.h"
#include "analyzer/run/process/container_client.h"
#include "analyzer/run/process/segment.h"
#include "analyzer/run/process/standard_input.h"
#include "analyzer/run/server/loaded_run.h"
#include "analyzer/run/tracing/trace_folder.h"
#include "shim/abi/evicted_files.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

constexpr std::array<std::string_view, 2> kRunCacheNames{"keep", "cold"};

void require_ptrace(const ShimOptions& options) {
  if (!options.policy.is_control())
    fail(
        "--via ptrace only observes, and cannot apply a policy; leave out --io, and try policies on its "
        "trace with readshim replay");
  if (options.stacks) fail("--via ptrace cannot record call sites; leave out --stacks");
  if (options.touch == abi::TouchMode::exact)
    fail(
        "--via ptrace cannot count pages exactly, which takes code inside the program; leave --touch at "
        "bound");
  if (options.log == abi::LogMode::off)
    fail("--via ptrace would do nothing with --log off; use --log counts");
  if (const Probe probe = probe_ptrace(); !probe.works)
    fail("--via ptrace cannot work here: {}; run it where ptrace and seccomp are allowed, or leave out --via",
         probe.detail);
}

ShimOptions shim_options(const CommandLine& line) {
  ShimOptions options;
  options.policy = checked_policy(line.text("io", "native"));
  options.log = line.choice<abi::LogMode>("log");
  options.touch = line.choice<abi::TouchMode>("touch");
  options.stacks = line.has("stacks");
  options.touch_times = line.choice<TouchTimes>("touch-times");
  if (options.stacks && options.log != abi::LogMode::calls)
    fail("--stacks needs a record of each call; leave --log at calls");
  options.max_trace = max_trace_of(line).value_or(abi::kDefaultMaxTrace);
  options.via = line.choice<Via>("via");
  if (options.via == Via::ptrace) require_ptrace(options);
  return options;
}

void say(const std::string& text) { File(dup(STDERR_FILENO)).write_all(text); }

void note_input(const StandardInput& input, RunNotes& notes) {
  notes.input = input.name();
  notes.had_nameless_input = (input.is_file() ? notes.input.empty() : input.was_fed()) ||
                             !find_one_time_input(notes.command).empty() ||
                             !find_one_time_input(notes.options).empty();
}

// The server and the load both write to our streams, and the load has our input. The outcome is the load's.
Outcome run_server(Launch server, const Service& service, Tracing& tracing, const SignalGate& gate) {
  Launch load = shell_launch(service.load);
  load.input = "";
  server.output = load.output = Launch::Output::shared;
  Clients clients(service, [](const std::string& text) { say("readshim: " + text + "\n"); });
  try {
    return run_under_load(server, load, clients, gate, &tracing).load;
  } catch (const ServerFailure& failed) {
    throw Error(failed.failure.between("the server "));
  } catch (const Interrupted& interrupted) {
    throw Error("interrupted, so there is no trace", 128 + interrupted.signal);
  }
}

// The program's files are not known before it has run, so these are of the files that the command
// names, or else of the current folder.
std::set<std::string> likely_read_ahead_settings(const std::vector<std::string>& command) {
  std::set<std::string> settings;
  for (const std::string& word : std::span(command).subspan(1))
    settings.insert(storage_of(word.substr(word.find('=') + 1)).value_or(Storage{}).read_ahead_setting);
  settings.erase("");
  if (settings.empty()) settings.insert(read_ahead_setting_of("."));
  return settings;
}

// The option that makes the run start cold, or null.
const char* cold_option(const Conditions& conditions) {
  return conditions.memory_bytes                ? "--memory"
         : conditions.device.is_given()         ? "--device"
         : conditions.cache == CacheState::cold ? "--cache cold"
                                                : nullptr;
}

// Starts a run cold, and puts it under --memory and --device.
class Confinement {
 public:
  Confinement(const Conditions& conditions, Launch& launch, ShimOptions& options)
      : evicted_(launch.user, cold_option(conditions)) {
    options.evicted_files = evicted_.name();
    if (const Limits limits{conditions.memory_bytes, conditions.device}) {
      launch.group = &group_.emplace(home_.emplace(limits));
      launch.group->cap_device();
    }
    if (conditions.device.read_ahead_bytes) settings = likely_read_ahead_settings(launch.command);
    read_ahead_.set(settings, conditions.device.read_ahead_bytes);
  }

  std::set<std::string> settings;  // of read-ahead, that are changed

 private:
  Segment<abi::EvictedFiles> evicted_;
  std::optional<GroupHome> home_;
  std::optional<ControlGroup> group_;
  ReadAhead read_ahead_{[](const std::string& text) { say("readshim: " + text + "\n"); }};
};

int run(const CommandLine& line) {
  ShimOptions options = shim_options(line);
  const Service service = service_of(line);
  const Conditions conditions = conditions_of(line);
  const bool is_confined = cold_option(conditions) != nullptr;
  if (line.has("cache") && conditions.cache == CacheState::warm)
    fail("run cannot warm files before it has seen them; run the command once first, and leave out --cache");
  if (is_confined && options.log == abi::LogMode::off)
    fail("{} must see the program's files to evict them; use --log counts in place of off",
         cold_option(conditions));
  Launch launch{find_program(line.operands()[0]), line.operands(), {}, service.user};
  if (options.via == Via::preload) library_path_for(service.user);
  const std::string given = line.text("output", kDefaultTrace);
  const std::string folder = check_trace_folder(given);
  require_conditions(conditions);
  std::optional<TemporaryFolder> temporary;
  std::optional<SignalGate> gate(service.is_server() ? SignalGate::Mode::interrupt
                                                     : SignalGate::Mode::forward);
  std::optional<Confinement> confinement;
  if (is_confined) confinement.emplace(conditions, launch, options);
  // Another user may not reach the folder, and a server that fails must not cost the earlier trace its place.
  const bool in_place = line.has("output") && !service.user && !service.is_server();
  const File claim = in_place ? claim_trace_folder(folder) : File();
  options.trace_folder =
      in_place ? folder : temporary.emplace(service.user, folder, conditions.memory_bytes.has_value()).path();
  if (!line.has("max-trace")) options.max_trace = room_for_trace(options.trace_folder);

  std::optional<Tracer> tracer;
  if (options.via == Via::ptrace)
    launch.before_exec = [&started = tracer.emplace(options)] { return started.submit_to(); };

  const StandardInput input;
  Tracing tracing(options, [&](RunNotes& notes) {
    notes.options = service.options;
    if (line.text("cache") == "cold") add_option(notes.options, "--cache", "cold");
    add_option(notes.options, "--memory", line.text("memory"));
    add_option(notes.options, "--device", line.text("device"));
    notes.device = conditions.device;
    if (confinement) append(notes.read_ahead_settings, confinement->settings);
    if (tracer) add_option(notes.options, "--via", "ptrace");
    note_input(input, notes);
    notes.container = find_way_into_container(launch.command);
  });
  const Outcome outcome =
      service.is_server() ? run_server(launch, service, tracing, *gate) : run_traced(launch, tracing, *gate);
  const std::vector<std::string> running =
      outcome.lives_on ? outcome.left_behind : std::vector<std::string>();
  const bool lost_tracer = tracer && tracer->has_died(!outcome.lives_on);
  confinement.reset();
  // The command has run, so its status stands whatever becomes of the trace.
  try {
    if (temporary) temporary->move_to_destination(outcome.lives_on);
    temporary.reset();
    gate.reset();
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    if (!tracing.problem().empty()) say("readshim: " + tracing.problem() + "\n");
    if (lost_tracer)
      say("readshim: the tracer was killed, and the program with it, since its reads would have failed\n");
    if (launch.group != nullptr && outcome.lives_on)
      say("readshim: the processes that are still running have no cap from now on\n");
    if (!line.has("quiet")) print_summary(folder, given, running);
  } catch (const Error& error) {
    say(fmt::format("readshim: {}\n", error.what()));
  }
  return outcome.usage.exit_status;
}

}  // namespace

std::optional<uint64_t> max_trace_of(const CommandLine& line) {
  if (!line.has("max-trace")) return std::nullopt;
  const auto size = abi::parse_size(line.text("max-trace"));
  if (!size) fail("--max-trace takes a size such as 100M, not '{}'", excerpt(line.text("max-trace"), 100));
  return size;
}

void print_summary(const std::string& folder, const std::string& given,
                   const std::vector<std::string>& running) {
  constexpr size_t kRows = 5;
  const Summary summary = summarize(load_trace(folder));
  say("\n" + render_text(brief_document(summary, kRows), wants_colour(STDERR_FILENO)) +
      (running.empty()
           ? ""
           : fmt::format(
                 "\nStill running, and still traced: {}, such as {}. A later report has their later reads.",
                 units::count(running.size(), "process"), printable(running[0]))) +
      fmt::format("\nMore: {}{}\n", own_line("report"),
                  given == kDefaultTrace ? "" : " " + shell_word(given)));
}

Command run_command() {
  return {
      {"run", "Run a command once, keep a trace, and print a summary", "[--] COMMAND [ARG...]", true,
       with_service_options(
           {{"io", "POLICY", "how reads are served (default native)"},
            {"via", "HOW",
             "see calls by preload (default), or by ptrace: slow and only observing, but it "
             "sees Go and static programs, libaio and io_uring",
             kViaNames},
            {"output,o", "DIR", "the trace folder (default readshim.trace)"},
            {"log", "MODE", "calls (default), counts for per-file totals only, or off", abi::kLogModeNames},
            kMaxTraceOption,
            {"touch", "MODE",
             "count mapped pages: bound (default), exact (slower; before Linux 6.7 it "
             "evicts the mapped files), "
             "or off",
             abi::kTouchModeNames},
            {"touch-times", "HOW",
             "time their first touches: by faults (default; by samples where that is "
             "barred), samples, or off",
             kTouchTimesNames},
            {"stacks", nullptr, "record call sites, and the code that faults"},
            {"cache", "STATE", "keep (default), or cold: evict each of its files as it first opens it",
             kRunCacheNames},
            option_for(kMemoryCondition),
            option_for(kDeviceCondition),
            {"quiet,q", nullptr, "print no summary"}}),
       policy_help() + R"(
Examples:
  readshim run sha256sum big.db
  readshim run --io 'mmap:advice=random@*.sst;direct:chunk=1M@*.log' -- ./server
  readshim run --stacks --touch exact -o search.trace -- rg --mmap needle
  readshim run --cache cold -- sqlite3 big.db .dump
  readshim run --via ptrace -- ./go-program
  readshim run --ready 'pg_isready -q' --load 'pgbench -n -S -T 5' -- postgres -D data
)"},
      run};
}

}  // namespace readshim
