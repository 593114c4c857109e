// `replay` with reads in flight. The tracer watches the replay itself, and so counts them.
#include "tests/support/sandbox.h"

namespace {

class ReplayDepth : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 8 << 20);
    ok("sync data");
    REQUIRE_FEATURE("ptrace");
    REQUIRE_FEATURE("io_uring");
    REQUIRE_FEATURE("depth by AIO");
    REQUIRE_FEATURE("direct I/O");
    if (run("command -v fio").status != 0) GTEST_SKIP() << "fio is not installed";
  }

  void trace_fio(const std::string& options) const {
    ok("readshim run -q --via ptrace fio --name=a --filename=data --readonly --rw=randread "
       "--number_ios=256 " +
       options);
  }

  // Its trace is in the folder `player`.
  Json replayed(const std::string& arguments, const std::string& prefix = "") const {
    return Json::parse(ok("readshim run -q --via ptrace -o player " + prefix +
                          "readshim replay --runs 1 --timeout 0 --path data --format json " + arguments));
  }

  // For each process, the calls of this name on the data go through the jq filter. Returns the distinct
  // results.
  std::string by_process(const std::string& call, const std::string& filter,
                         const std::string& trace = "player") const {
    return ok("readshim export --format jsonl --path data " + trace + " | jq -sc 'map(select(.call == \"" +
              call + "\")) | group_by(.pid) | map(" + filter + ") | unique'");
  }
};

TEST_F(ReplayDepth, TheBaselineKeepsWhatTheProgramKept) {
  for (const std::string engine : {"io_uring", "io_uring --direct=1", "libaio --direct=1"}) {
    SCOPED_TRACE(engine);
    trace_fio("--iodepth=16 --ioengine=" + engine);
    const Json result = replayed("--io zero-copy");
    EXPECT_EQ(result["replayed"]["depth"], 16);
    EXPECT_EQ(result["arms"][1]["same_output"], true);
    EXPECT_CONTAINS(message_of(result["warnings"], "queued-reads"),
                    "Under zero-copy, each read is waited for");
    EXPECT_FALSE(finding_ids(result["warnings"]).contains("unequal-work"));
    EXPECT_EQ(by_process("io_uring_enter", "[length, (map(.flags) | max), .[0].note]"),
              engine == "io_uring" ? "[[256,16,\"\"]]\n" : "[[256,16,\"O_DIRECT\"]]\n");
  }
}

TEST_F(ReplayDepth, ReadsThatWereSubmittedTogetherStayTogether) {
  trace_fio("--ioengine=io_uring --iodepth=8 --iodepth_batch_submit=8 --iodepth_batch_complete_min=8");
  const std::string batches = "group_by(.start_ns) | map(length) | unique";
  ASSERT_EQ(by_process("io_uring_enter", batches, "readshim.trace"), "[[8]]\n");
  replayed("--io zero-copy");
  EXPECT_EQ(by_process("io_uring_enter", batches), "[[8]]\n");
}

TEST_F(ReplayDepth, BufferedAioHasNone) {
  trace_fio("--ioengine=libaio --iodepth=16");
  const Json result = replayed("--io zero-copy");
  EXPECT_EQ(result["replayed"]["depth"], 0);
  EXPECT_FALSE(finding_ids(result["warnings"]).contains("queued-reads"));
  EXPECT_EQ(by_process("io_uring_enter", "length"), "[]\n");
}

TEST_F(ReplayDepth, EachArmKeepsItsOwnForBufferedAndDirectReads) {
  for (const std::string direct : {"0", "1"}) {
    trace_fio("--ioengine=psync --direct=" + direct);
    const Json result = replayed("--cache cold --depth 3 --depth 32 --depth 3");
    const Json& arms = result["arms"];
    ASSERT_EQ(arms.size(), 4U);
    EXPECT_EQ(arms[1]["io"], "depth=3");
    EXPECT_EQ(arms[2]["io"], "depth=32");
    for (const Json& arm : {arms[1], arms[2]}) EXPECT_EQ(arm["same_output"], true);
    EXPECT_EQ(by_process("io_uring_enter", "[length, (map(.flags) | max)]"), "[[256,3],[256,32]]\n");
  }
}

TEST_F(ReplayDepth, StaysFullAcrossSmallFiles) {
  ok("numbered_files make d 40 4096 && readshim run -q numbered_files read d 40 1 data 0");
  const Json result = Json::parse(ok(
      "readshim run -q --via ptrace -o player readshim replay --runs 1 --timeout 0 --depth 8 --format json"));
  EXPECT_EQ(result["arms"][1]["same_output"], true);
  EXPECT_EQ(ok("readshim export --format jsonl player | jq -s 'map(select(.call == "
               "\"io_uring_enter\").flags) | max'"),
            "8\n");
}

TEST_F(ReplayDepth, ThreadsKeepItWhereARingIsBarredOrTheShimMustSeeTheReads) {
  // No read is made by the thread that hands them out.
  const std::string by_helpers = "map(select(.tid != .pid)) | length";
  trace_fio("--ioengine=psync");
  const Json barred = replayed("--depth 4", "barred io_uring ");
  EXPECT_EQ(barred["arms"][1]["same_output"], true);
  EXPECT_CONTAINS(barred["reasons"].dump(), "io_uring cannot be used here");
  EXPECT_EQ(by_process("pread", by_helpers), "[0,256]\n");

  trace_fio("--ioengine=io_uring --iodepth=4");
  const Json served = replayed("--io direct:libc-only");
  EXPECT_EQ(served["arms"][1]["same_output"], true);
  EXPECT_CONTAINS(message_of(served["warnings"], "queued-reads"), "threads keep that depth");
  EXPECT_CONTAINS(by_process("pread", "map(select(.tid != .pid and .note == \"O_DIRECT\")) | length"), "256");
}

}  // namespace
