// Reports and exports of traces that no run gives at will, which the tracer's own writer makes here.
#include <unistd.h>

#include "analyzer/ptrace/call_log.h"
#include "analyzer/ptrace/file_names.h"
#include "analyzer/ptrace/tracee.h"
#include "tests/support/sandbox.h"

namespace readshim::outside {
namespace {

using abi::Op;

// Times are in microseconds from the start of the process.
struct TimedRead {
  Op op;
  int64_t start;
  int64_t end;
};

class OddTraces : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 1 << 20);
    ok("mkdir readshim.trace");
  }

  // Adds a process whose one thread reads "data" from its start, 1,000 bytes at a time.
  // `add_facts` is given the file's id.
  void add_process(std::string_view host, const std::vector<TimedRead>& reads,
                   abi::LogMode log_mode = abi::LogMode::calls,
                   const std::function<void(TraceWriter&, uint32_t)>& add_facts = {}) const {
    const TraceSettings settings{File(folder() + "/readshim.trace", O_RDONLY), log_mode, abi::TouchMode::off,
                                 1 << 20};
    TraceWriter trace(settings, 100, 1, abi::Origin::exec);
    FileSystems systems(false);
    const File data(folder() + "/data", O_RDONLY);
    const Descriptor descriptor{getpid(), data.fd()};
    const auto file = FileNames(trace, systems).of_data(descriptor, descriptor.inode().value_or(Inode{}));
    ASSERT_NE(file, nullptr);
    CallLog log(trace);
    int64_t offset = 0;
    for (const auto& [op, start, end] : reads) {
      abi::Call call{{op}, file->fact.id, 100};
      call.start = trace.header().start.ticks + static_cast<uint64_t>(start * 1000);
      call.duration = static_cast<uint64_t>((end - start) * 1000);
      call.offset = std::exchange(offset, offset + 1000);
      call.length = call.result = 1000;
      log.submit(call);
    }
    log.assume_results(UINT64_MAX);
    if (add_facts) add_facts(trace, file->fact.id);
    abi::Header& header = trace.header();
    header.gaps = 0;
    header.ending = abi::Ending::exit;
    header.host = {};
    host.copy(header.host.data(), host.size());
    trace.save_header();
  }
};

TEST_F(OddTraces, AClockThatStepsBackLosesNoCall) {
  add_process("one", {{Op::pread, 10, 20}, {Op::pread, 30, 25}, {Op::pread, 26, 27}, {Op::pread, 40, 43}});
  const Json result = report();
  EXPECT_EQ(result["complete"], true);
  EXPECT_EQ(file_in(result, "data")["read_calls"], 4);
  EXPECT_EQ(ok("readshim export --format csv | cut -d, -f1,2"),
            "start_ns,duration_ns\n10000,10000\n30000,0\n26000,1000\n40000,3000\n");
}

TEST_F(OddTraces, AClockThatStepsBackPastTheStartLosesNoCall) {
  add_process("one", {{Op::pread, 10, -5000}, {Op::pread, -4990, -4980}, {Op::pread, 40, 43}});
  EXPECT_EQ(file_in(report(), "data")["read_calls"], 3);
  EXPECT_DOUBLE_EQ(file_in(report(), "data")["read_seconds"].get<double>(), 13e-6);
  EXPECT_CONTAINS(ok("readshim report --format html"), "</html>");
  EXPECT_EQ(ok("readshim export --format fio | grep read.[0-9] | cut -d' ' -f1,4"),
            "10 0\n10 1000\n40 2000\n");
}

TEST_F(OddTraces, AClockThatStepsBackSpoilsNoTotal) {
  add_process("one", {{Op::pread, 10, 20}, {Op::pread, 30, 5}, {Op::pread, 6, 9}}, abi::LogMode::counts);
  const Json file = file_in(report(), "data");
  EXPECT_EQ(file["read_calls"], 3);
  EXPECT_DOUBLE_EQ(file["read_seconds"].get<double>(), 13e-6);
  EXPECT_EQ(file["latency_ns"]["max"], 10'000);
}

TEST_F(OddTraces, AStepBackInACopyOrAnOldTallyTakesNoTime) {
  add_process("one", {}, abi::LogMode::counts, [](TraceWriter& trace, uint32_t file) {
    constexpr uint64_t kBack = UINT64_MAX - 1000;
    abi::TallyFact tally{};
    tally.file = file;
    tally.call.op = Op::pread;
    tally.calls = tally.bytes = 1;
    tally.ticks = tally.longest_ticks = kBack;
    trace.append_fact(tally);
    trace.append_fact(
        abi::CopyFact{{}, file, 4096, 4096, kBack, abi::CopyOutcome::buffered, abi::Reason::none, {}});
  });
  const Json file = file_in(report(), "data");
  EXPECT_EQ(file["read_seconds"], 0);
  EXPECT_EQ(file["latency_ns"]["max"], 0);
  EXPECT_EQ(file["loaded_bytes"], 4096);
  EXPECT_EQ(file["load_seconds"], 0);
}

TEST_F(OddTraces, PerfettoEventsNestOrAreAsynchronous) {
  add_process("one", {{Op::read, 10, 20},
                      {Op::read, 12, 15},  // inside the first
                      {Op::read, 18, 25},  // across its end
                      {Op::read, 20, 30},
                      {Op::read, 40, 50},
                      {Op::read, 28, 45},  // after a step back
                      {Op::uring_read, 60, 70},
                      {Op::aio_read, 65, 75},
                      {Op::read, 66, 80}});
  const Json events = Json::parse(ok("readshim export --format perfetto"))["traceEvents"];
  std::string seen;
  for (size_t i = 1; i < events.size(); ++i) {
    const Json event = events[i];
    const auto phase = event["ph"].get<std::string>();
    seen += phase + std::to_string(event["ts"].get<int>()) +
            (phase == "X" ? "+" + std::to_string(event["dur"].get<int>())
                          : "@" + event["id2"]["local"].get<std::string>()) +
            " ";
  }
  EXPECT_EQ(
      seen,
      "X10+10 X12+3 b18@0x1 e25@0x1 X20+10 X40+10 b28@0x2 e45@0x2 b60@0x3 e70@0x3 b65@0x4 e75@0x4 X66+14 ");
}

TEST_F(OddTraces, FioOpensAPathOfTwoHostsOnceAndKeepsItCached) {
  for (const char* host : {"one", "two"}) add_process(host, {{Op::pread, 10, 20}});
  const std::string log = ok("readshim export --format fio | tail -n +2 | cut -d' ' -f3-");
  EXPECT_EQ(log, "add\nopen\nread 0 1000\nread 0 1000\nclose\n");
  if (run("command -v fio").status != 0) GTEST_SKIP() << "fio is not installed";
  ok("readshim export --format fio -o reads.log");
  const std::string example = ok("readshim export --help | grep -o 'fio --name.*'");
  EXPECT_CONTAINS(ok(R"(cat "$SOURCE"/docs/reference/commands.md)"), example);
  ok("readshim run -q -o replayed " + example);
  EXPECT_EQ(file_in(report("replayed"), "data")["read_calls"], 2);
  EXPECT_LACKS(ok("readshim export --format csv --path data replayed"), "DONTNEED");
}

}  // namespace
}  // namespace readshim::outside
