// `direct:chunk` with reads in flight, by each mechanism and with neither.
#include "tests/support/sandbox.h"

namespace {

class ReadAhead : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    REQUIRE_FEATURE("direct I/O");
  }

  void make_clean_data(uint64_t size) const {
    make_data("data", size);
    ok("sync data; sleep 0.07");  // a file that has just changed is not read ahead
  }

  // The kernel counts bytes from the device when a read starts, and as `read_chars` only if it was waited
  // for.
  uint64_t kernel_count(const std::string& name) const {
    return Json::parse(ok("cat trace/*.rsrun")).at("usage").at(name).get<uint64_t>();
  }

  // btrfs leaves some reads to threads of its own, so they are not counted as the program's.
  bool counts_device_bytes() const { return ok("stat -fc %T .") != "btrfs\n"; }

  Json read_ahead() const { return file_in(report("trace"), "data").at("read_ahead"); }

  // Others cannot promise not to block, so the ring leaves their files to AIO.
  bool ring_serves() const {
    const std::string system = ok("stat -fc %T .");
    return has("depth by ring") && (system == "ext2/ext3\n" || system == "xfs\n");
  }
};

class InFlight : public ReadAhead, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ReadAhead::SetUp();
    if (IsSkipped()) return;
    if (GetParam() == "io_uring" && !ring_serves())
      GTEST_SKIP() << "no io_uring for this kernel or file system";
    if (GetParam() == "aio") REQUIRE_FEATURE("depth by AIO");
    if (run(launcher() + "--io native true").status == 77)
      GTEST_SKIP() << "seccomp filters are not available";
  }

  static bool flies() { return GetParam() != "synchronous"; }

  static std::string launcher() {
    const char* filter = GetParam() == "aio" ? "refused io_uring " : flies() ? "" : "refused asynchronous ";
    return std::string(filter) + "readshim run -q -o trace ";
  }

  // With and without logging; and in both, at least `least` bytes must have come by reads in flight.
  void expect_no_change(const std::string& command, const std::string& options = "chunk=64K,depth=8",
                        uint64_t least = kMiB) {
    SCOPED_TRACE(command);
    const Result alone = run(command + "; exit $?");
    ASSERT_NE(alone.out, "") << alone.err;
    for (const std::string log : {"off", "calls"}) {
      const Result shimmed = run(launcher() + "--log " + log + " --io direct:" + options + " " + command);
      EXPECT_EQ(shimmed.status, alone.status) << log << shimmed.err;
      EXPECT_EQ(shimmed.out, alone.out) << log;
      if (flies() && least >= kMiB && counts_device_bytes()) {
        EXPECT_GT(kernel_count("device_bytes"), kernel_count("read_chars") + least / 2) << log;
      }
    }
    const Json result = report("trace");
    const Json file = file_in(result, "data");
    EXPECT_GE(file["read_ahead"].at(GetParam() + "_bytes").get<uint64_t>(), least) << file["read_ahead"];
    if (!flies()) {
      EXPECT_EQ(file["read_ahead"]["depth"], 0);
      EXPECT_GT(fallback_calls(file, "no-reads-in-flight"), 0U);
    }
  }
};

TEST_P(InFlight, ReadsOfAnySizeAreCoveredOnce) {
  make_clean_data(64 * kMiB + 5);
  for (const std::string size : {"32K", "1M", "3M"}) {
    SCOPED_TRACE(size);
    ok(launcher() + "--io direct:chunk=1M,depth=8 dd if=data of=copy bs=" + size + " && cmp data copy");
    const Json file = file_in(report("trace"), "data");
    EXPECT_EQ(file["rewritten_bytes"], 64 * kMiB + 5);
    EXPECT_EQ(fallback_calls(file, "no-reads-in-flight") > 0, !flies());
    if (!flies()) continue;
    EXPECT_EQ(file["read_ahead"]["unused_bytes"], 0);
    EXPECT_GT(file["read_ahead"][GetParam() + "_bytes"], 32 * kMiB);
    EXPECT_NEAR(file["read_ahead"][GetParam() + "_bytes"].get<double>(),
                64 * kMiB - kernel_count("read_chars"), 200'000);
  }
}

TEST_P(InFlight, AReaderThatStopsHasDepthReadsAheadOfIt) {
  make_clean_data(64 * kMiB);
  const std::string command = " --io direct:chunk=1M,depth=8 dd if=data of=/dev/null bs=64K count=512";
  ok(launcher() + "--log off" + command);
  if (flies()) {
    EXPECT_GE(kernel_count("device_bytes"), counts_device_bytes() ? (32 + 8) * kMiB : kMiB);
    EXPECT_LT(kernel_count("read_chars"), 12 * kMiB);
  } else {
    EXPECT_NEAR(kernel_count("read_chars"), 32.5 * kMiB, kMiB);
  }
  ok(launcher() + command);
  const Json ahead = read_ahead();
  EXPECT_EQ(ahead["mechanism"], GetParam());
  EXPECT_EQ(ahead["depth"], flies() ? 8 : 0);
  EXPECT_EQ(ahead["unused_bytes"], flies() ? 8 * kMiB : 0);
  EXPECT_NEAR(ahead["synchronous_bytes"].get<double>(), kernel_count("read_chars"), 200'000);
  EXPECT_CONTAINS(ok("readshim report trace"), GetParam() == "aio" ? "through Linux AIO"
                                               : flies()           ? "through io_uring"
                                                                   : "neither io_uring nor Linux AIO");
}

TEST_P(InFlight, OurOwnRingOrContextIsNoGap) {
  make_clean_data(32 * kMiB);
  write_file("reader",
             "import os, time\nopen('data', 'rb', 0).read(1)\nfile = open('data', 'rb', 0)\n"
             "while file.read(65536): pass\nif os.fork(): os.wait()\ntime.sleep(0.6)\n");
  ok(launcher() + "--io direct:chunk=1M@data python3 reader");
  const Json result = report("trace");
  EXPECT_EQ(file_in(result, "data")["read_ahead"]["mechanism"], GetParam());
  EXPECT_TRUE(result["totals"]["rewritten_share"].is_number()) << result["findings"];
}

TEST_P(InFlight, TheFileChanges) { expect_no_change("changed_in_flight"); }
TEST_P(InFlight, AnotherProcessWritesJustAhead) {
  expect_no_change("env SYNCED_DATA=1 follows_writer", "chunk=16K", flies() ? 0 : 100'000);
  EXPECT_GE(fallback_calls(file_in(report("trace"), "data"), "recently-written"), 3U);
  EXPECT_GT(read_ahead()["synchronous_bytes"], 3 * 16'000);
}
TEST_P(InFlight, AWritableFileChanges) { expect_no_change("changed_in_flight writable", "chunk=64K,stable"); }
TEST_P(InFlight, TheReaderSeeks) { expect_no_change("seeks_in_flight"); }
TEST_P(InFlight, CloseForkExecAndExit) { expect_no_change("ends_in_flight"); }
TEST_P(InFlight, NoHoleIsTaken) { expect_no_change("hole_before_flight"); }
TEST_P(InFlight, NoWaitIsInterrupted) { expect_no_change("waits_in_flight"); }
TEST_P(InFlight, HandlersReadJumpAndFork) { expect_no_change("signals_in_flight"); }
// Without io_uring, a locked file is left to the program's own calls.
TEST_P(InFlight, LocksAreKept) {
  expect_no_change("locked_in_flight", "chunk=64K", GetParam() == "io_uring" ? 8 * kMiB : kMiB / 2);
}

TEST_P(InFlight, ThreadsComeAndGo) {
  expect_no_change("threads_in_flight");
  expect_no_change("threads_in_flight unseen");
}

TEST_P(InFlight, RandomSequences) {
  for (const std::string seed : {"6", "7"})
    expect_no_change("env SYNCED_DATA=1 LONG_RUNS=1 STABLE=1 differential " + seed + " 8000",
                     "chunk=4K,depth=8,stable", kMiB / 4);
}

TEST_P(InFlight, ManyReadersShareTheMemory) {
  make_clean_data(8 * kMiB);
  expect_no_change("takes_turns 40 4000000 10000", "chunk=1M,depth=8");
  // Readers must not take turns at throwing away each other's pieces.
  EXPECT_LT(read_ahead()["unused_bytes"].get<uint64_t>(), 100 * kMiB);
  const Result result = run(launcher() + "--io direct:chunk=1M,depth=8 takes_turns 40 4000000 10000");
  EXPECT_LT(std::stoi(result.err), 70 << 10);
}

INSTANTIATE_TEST_SUITE_P(Hazards, InFlight, testing::Values("io_uring", "aio", "synchronous"),
                         [](const auto& mechanism) { return mechanism.param; });

TEST_F(ReadAhead, StartsSmallAndGrowsOnlyForASequentialReader) {
  make_clean_data(32 * kMiB);
  ok("readshim run -q -o trace --io direct:chunk=1M,depth=32 dd if=data of=/dev/null bs=100 count=2");
  EXPECT_LE(read_ahead()["synchronous_bytes"], 64 << 10);
  EXPECT_EQ(read_ahead()["depth"], 0);
  write_file("pairs",
             "import os\nfd = os.open('data', 0)\nfor i in range(200):\n"
             "  os.pread(fd, 100, i * 7919 % 200 * 150000)\n"
             "  os.pread(fd, 900, i * 7919 % 200 * 150000 + 100)\n");
  ok("readshim run -q -o trace --io direct:chunk=1M,depth=32@data python3 pairs");
  EXPECT_LE(read_ahead()["synchronous_bytes"], 201 * (64 << 10));
  EXPECT_EQ(read_ahead()["depth"], 0);
}

TEST_F(ReadAhead, TheLargestDepthIsReached) {
  if (!ring_serves()) GTEST_SKIP() << "no io_uring for this kernel or file system";
  make_clean_data(32 * kMiB);
  write_file("reader",
             "import hashlib, time\nfile, sum = open('data', 'rb', 0), hashlib.md5()\n"
             "for i in range(8192):\n  sum.update(file.read(4096))\n  if i % 2000 == 0: time.sleep(0.05)\n"
             "print(sum.hexdigest() + '  data')\n");
  EXPECT_EQ(ok("readshim run -q -o trace --io direct:chunk=8K,depth=256@data python3 reader"),
            ok("md5sum data"));
  EXPECT_EQ(read_ahead()["depth"], 256);
}

TEST_F(ReadAhead, ADepthOfOneWaitsAndIsNoFallback) {
  make_clean_data(32 * kMiB);
  EXPECT_EQ(ok("readshim run -q -o trace --io direct:chunk=1M,depth=1 md5sum data"), ok("md5sum data"));
  EXPECT_EQ(read_ahead()["mechanism"], "synchronous");
  EXPECT_EQ(file_in(report("trace"), "data")["fallbacks"], Json::array());
}

TEST_F(ReadAhead, AFilterThatKillsIsNotProvoked) {
  if (run("refused fatal true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  make_clean_data(32 * kMiB);
  const std::string alone = ok("md5sum data");
  EXPECT_EQ(ok("refused fatal env LD_PRELOAD=$SHIM READSHIM_IO=direct:chunk=1M,stable md5sum data"), alone);
  EXPECT_EQ(ok("refused fatal readshim run -q -o trace --io direct:chunk=1M,stable md5sum data"), alone);
  EXPECT_TRUE(finding_ids(report("trace")["findings"]).contains("fallbacks"));
  EXPECT_GT(fallback_calls(file_in(report("trace"), "data"), "no-reads-in-flight"), 0U);
}

TEST_F(ReadAhead, ACloseLeavesNoReadHoldingTheFile) {
  if (!ring_serves()) GTEST_SKIP() << "no io_uring for this kernel or file system";
  const std::string alone = ok("leased_after_flight");
  for (const std::string log : {"off", "calls"})
    EXPECT_EQ(
        ok("readshim run -q -o trace --io direct:chunk=64K,depth=32 --log " + log + " leased_after_flight"),
        alone);
  EXPECT_GT(read_ahead()["unused_bytes"], kMiB);
  for (const std::string how : {"c11", "filter"})
    EXPECT_EQ(ok("readshim run -q -o trace --io direct:chunk=64K,depth=32 leased_after_flight " + how),
              ok("leased_after_flight " + how))
        << how;
}

TEST_F(ReadAhead, GivesWayToAFilterAndToALimit) {
  for (const std::string program : {"filtered_in_flight", "limited_in_flight"}) {
    const std::string alone = ok(program);
    for (const std::string options : {"depth=4 --log off ", "depth=32 --log off ", "depth=4 ", "depth=32 "})
      EXPECT_EQ(ok("readshim run -q -o trace --io direct:chunk=1M," + options + program), alone) << options;
    EXPECT_FALSE(read_ahead().is_null());
  }
}

TEST_F(ReadAhead, ALockedDatabaseIsReadAheadOnlyUnderStable) {
  if (!ring_serves()) GTEST_SKIP() << "no io_uring for this kernel or file system";
  ok("sqlite3 data \"create table t as with recursive c(x) as (select 1 union all select x + 1 from c where "
     "x < 100000) select x, printf('%0200d', x) v from c\"");
  const std::string query = " sqlite3 data 'select sum(length(v)) from t'";
  EXPECT_EQ(ok("readshim run -q -o trace --io direct:chunk=256K" + query), ok(query));
  EXPECT_GT(fallback_calls(file_in(report("trace"), "data"), "chunk-on-writable"), 1000U);
  EXPECT_CONTAINS(report("trace")["findings"].dump(), "direct:chunk=256K,stable");
  EXPECT_EQ(ok("readshim run -q -o trace --io direct:chunk=256K,stable" + query), ok(query));
  EXPECT_GT(read_ahead()["io_uring_bytes"], 10 * kMiB);
  EXPECT_EQ(ok("readshim run -q -o trace --io buffered:chunk=256K,stable" + query), ok(query));
  EXPECT_GT(read_ahead()["synchronous_bytes"], 10 * kMiB);
}

TEST_F(ReadAhead, ThousandsOfOpenFilesTakeLittleMemory) {
  make_clean_data(2 * kMiB);
  const Result alone = run("takes_turns 5000 200 100");
  if (alone.status == 77) GTEST_SKIP() << "the limit of open files is too low";
  for (const std::string policy : {"direct:chunk=1M", "buffered:chunk=256K,stable"}) {
    const Result shimmed = run("readshim run -q -o trace --io " + policy + "@data takes_turns 5000 200 100");
    EXPECT_EQ(shimmed.out, alone.out);
    EXPECT_LT(std::stoi(shimmed.err), 76 << 10) << policy;
    EXPECT_GE(read_ahead()["synchronous_bytes"], 5000 * (16 << 10)) << policy;
    EXPECT_EQ(file_in(report("trace"), "data")["rewritten_bytes"], 5000 * 200) << policy;
  }
}

}  // namespace
