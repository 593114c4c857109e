// `run --via ptrace`: what it counts, and that the program is none the worse.
#include <unistd.h>

#include "analyzer/trace/trace.h"
#include "tests/support/server_sandbox.h"

namespace {

using namespace readshim::abi;

constexpr uint64_t kSize = 16 << 20;
constexpr uint64_t kOwnData = (1 << 20) + 123;  // the size of the file that a test program makes
const std::string kRun = "readshim run -q --via ptrace ";

class Ptrace : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    REQUIRE_FEATURE("ptrace");
    make_data("data", kSize);
  }

  bool lacks(const std::string& program) const { return run("command -v " + program).status != 0; }
  Json data(const std::string& trace = "") const { return file_in(report(trace), "data"); }

  uint32_t gaps() const {
    const readshim::Trace trace = readshim::load_trace(folder() + "/readshim.trace");
    uint32_t all = trace.runs.at(0).gaps;
    for (const readshim::Image& image : trace.images) {
      EXPECT_NE(image.header.gaps & kByPtrace, 0U);
      all |= image.header.gaps;
    }
    return all & ~kByPtrace;
  }

  void expect_whole(uint64_t read_bytes) const {
    const Json result = report();
    EXPECT_EQ(file_in(result, "data")["read_bytes"], read_bytes);
    EXPECT_EQ(result["complete"], true);
    EXPECT_LT(result["totals"]["unseen_bytes"].get<uint64_t>(), 4096U);
    EXPECT_LACKS(result["findings"].dump(), "was not traced");
    EXPECT_EQ(gaps(), 0U);
  }

  // Waits in a script, for at most a minute.
  static std::string until(const std::string& condition) {
    return "for i in $(seq 600); do " + condition + " && break; sleep 0.1; done; ";
  }
};

TEST_F(Ptrace, GoProgramsThatReadAndThatMap) {
  if (lacks("go")) GTEST_SKIP() << "go is not installed";
  ok(R"(GOCACHE=$PWD/cache GOPATH=$PWD/go CGO_ENABLED=0 go build -o reader "$SOURCE"/tests/programs/parts/reader.go)");
  const uint64_t own_count = std::stoull(ok(kRun + "./reader read data"));
  EXPECT_EQ(own_count, kSize / 16);
  expect_whole(own_count);
  EXPECT_EQ(data()["touched_bytes"], own_count);

  EXPECT_EQ(std::stoull(ok(kRun + "./reader map data")), own_count);
  expect_whole(0);
  const Json mapped = data();
  EXPECT_EQ(mapped["mapped_bytes"], kSize);
  EXPECT_GE(mapped["touched_bytes"], own_count);
  EXPECT_EQ(mapped["touched_accuracy"], "upper");
}

TEST_F(Ptrace, StaticBusyboxAgreesWithStrace) {
  if (lacks("busybox") || lacks("strace") || run("ldd $(command -v busybox)").status == 0)
    GTEST_SKIP() << "needs strace and a static busybox";
  const std::string command =
      "busybox sh -c 'busybox md5sum data; busybox tail -c 5000 <data | busybox wc; busybox cat data >copy'";
  const uint64_t by_strace = std::stoull(
      ok("strace -ff -o calls -P $PWD/data -e read,pread64,sendfile,splice,copy_file_range " + command +
         " >/dev/null; cat calls.* | awk '/\\) += [0-9]+$/ { sum += $NF } END { print sum }'"));
  EXPECT_GT(by_strace, 2 * kSize);
  ok(kRun + command);
  expect_whole(by_strace);
}

TEST_F(Ptrace, FioThroughAioAndRings) {
  if (lacks("fio")) GTEST_SKIP() << "fio is not installed";
  REQUIRE_FEATURE("io_uring");
  REQUIRE_FEATURE("depth by AIO");
  REQUIRE_FEATURE("direct I/O");
  const std::string fio =
      "fio --name=a --filename=data --rw=randread --io_size=2M --iodepth=16 --direct=1 "
      "--output-format=json --output=result --ioengine=";
  for (const std::string engine : {"libaio", "libaio --thread --numjobs=2 --group_reporting", "io_uring",
                                   "io_uring --registerfiles --fixedbufs", "io_uring --nonvectored=0"}) {
    SCOPED_TRACE(engine);
    ok(kRun + fio + engine);
    const Json own = Json::parse(read_file("result"))["jobs"][0]["read"];
    expect_whole(own["io_bytes"]);
    const Json file = data();
    EXPECT_EQ(file["calls"][engine.starts_with("libaio") ? "io_submit" : "io_uring_enter"], own["total_ios"]);
    EXPECT_EQ(file["o_direct"], true);
    EXPECT_FALSE(finding_ids(report()["findings"]).contains("tiny-direct-reads"));
  }
  ok(kRun + fio + "io_uring --sqthread_poll");
  EXPECT_EQ(gaps(), kGapPolledRing);
  EXPECT_CONTAINS(message_of(report()["findings"], "polled-ring"), "SQPOLL");
  EXPECT_EQ(data()["touched_accuracy"], "lower");
  expect_refusal("readshim replay --path data", "SQPOLL");
}

TEST_F(Ptrace, AioHasItsRealResults) {
  REQUIRE_FEATURE("depth by AIO");
  expect_whole(std::stoull(ok(kRun + "aio_reads")));
  EXPECT_EQ(data()["read_calls"], 800);
}

class PtraceRing : public Ptrace, public testing::WithParamInterface<const char*> {};

TEST_P(PtraceRing, IsFollowedOrSaysNot) {
  const std::string way = GetParam();
  if (run("ring_reads " + way).status == 77) GTEST_SKIP() << "this kernel has no such ring";
  const uint64_t own_count = std::stoull(ok(kRun + "ring_reads " + way));
  EXPECT_EQ(own_count, 20U * (4096 + 300 + 10));
  if (way == "opened-files") {
    EXPECT_EQ(gaps(), kGapIoUring);
    EXPECT_EQ(file_in(report(), "other")["read_calls"], 0);
  } else if (way == "unnamed") {
    EXPECT_EQ(gaps(), kGapAssumedResults);
    EXPECT_CONTAINS(message_of(report()["findings"], "assumed-results"), "all that was asked for");
    EXPECT_EQ(data()["read_bytes"], own_count);
    EXPECT_EQ(data()["touched_accuracy"], "upper");
    EXPECT_EQ(report()["totals"]["touched_accuracy"], "upper");
  } else {
    expect_whole(own_count);
    EXPECT_EQ(data()["touched_bytes"], own_count - uint64_t{19} * 10);
  }
}

INSTANTIATE_TEST_SUITE_P(Ptrace, PtraceRing,
                         testing::Values("plain", "wide", "no-array", "own-memory", "copied",
                                         "registered-ring", "updated-files", "requested-files",
                                         "opened-files", "unnamed", "inherited", "inherited-files",
                                         "inherited-own-memory"));

TEST_F(Ptrace, AThreadWithDescriptorsOfItsOwnHasItsRequestsSubmitted) {
  if (run("ring_reads own-table").status == 77) GTEST_SKIP() << "this kernel has no such ring";
  EXPECT_EQ(ok("timeout 60 " + kRun + "ring_reads own-table"), ok("ring_reads own-table"));
}

TEST_F(Ptrace, ReadsThatAnotherThreadQueuesAreAllSeen) {
  REQUIRE_FEATURE("io_uring");
  EXPECT_EQ(ok("ring_reads too-much"), "1000\n");
  EXPECT_EQ(ok(kRun + "ring_reads too-much"), "1000\n");
  expect_whole(1000);
  EXPECT_EQ(ok(kRun + "ring_reads raced"), "1000000\n");
  expect_whole(1'000'000);
  EXPECT_EQ(data()["touched_bytes"], 1'000'000);
}

TEST_F(Ptrace, ReadsThatManyThreadsSubmitAreSeenOrLeaveAGap) {
  REQUIRE_FEATURE("io_uring");
  EXPECT_EQ(ok(kRun + "ring_reads crowded"), "1000000\n");
  const uint64_t seen = data()["read_calls"];
  EXPECT_LE(seen, 1000U);
  EXPECT_EQ((gaps() & kGapIoUring) != 0, seen < 1000);
}

TEST_F(Ptrace, RingReadsAtThePositionHaveTheirOffsetOrNone) {
  REQUIRE_FEATURE("io_uring");
  for (const std::string way : {"position", "position-files"}) {
    EXPECT_EQ(ok(kRun + "ring_reads " + way), "1160\n");
    expect_whole(1160);
    EXPECT_EQ(ok("readshim export --format csv --path data | grep ,io_uring_enter, | cut -d, -f8,10"),
              "0,100\n150,200\n350,300\n" + std::to_string(kOwnData - 10) + ",10\n,500\n")
        << way;
    EXPECT_EQ(data()["touched_bytes"], 1160);
    EXPECT_EQ(data()["touched_accuracy"], "upper");
  }
  EXPECT_CONTAINS(run("readshim export --format fio").err, "left out 1 read with no known offset");
}

TEST_F(Ptrace, RecordsWhatTheLibraryRecords) {
  const auto records = [&](const std::string& via) {
    return ok("readshim run -q --via " + via +
              " every_read >/dev/null && readshim export --format csv | "
              "cut -d, -f6-10,13- | grep -vE '^(dup|lseek),'");
  };
  const std::string by_library = records("preload");
  EXPECT_CONTAINS(by_library, "/missing");
  EXPECT_EQ(records("ptrace"), by_library);
  EXPECT_EQ(report()["totals"]["unseen_bytes"], 0);
}

TEST_F(Ptrace, ReadersOfOnePositionGetTheirOwnOffsets) {
  ok(kRun + "static_program");
  expect_whole(2 * kOwnData);
  const Json file = data();
  EXPECT_EQ(file["touched_bytes"], kOwnData);
  EXPECT_EQ(file["touched_accuracy"], "exact");
  EXPECT_EQ(file["reread_bytes"], kOwnData);
}

TEST_F(Ptrace, NoWayOfEndingLosesPages) {
  for (const std::string ending :
       {"munmap", "part", "mremap", "fixed", "dontneed", "fork", "exec", "_exit", "killed"}) {
    run(kRun + R"("$BUILD"/tests/programs/touches data 1 )" + ending);
    const Json file = data();
    EXPECT_EQ(file["touched_bytes"], kSize) << ending;
    EXPECT_EQ(file["touched_accuracy"], "upper") << ending;
  }
  ok(kRun + "touches data 0 exit");
  const Json sparse = data();
  EXPECT_LT(sparse["touched_bytes"], kSize);
  EXPECT_FALSE(sparse["first_touches"].is_null() && has("first touches"));
  ok(kRun + "touches data 0 populate");
  EXPECT_EQ(data()["prefaulted_bytes"], kSize);
  ok(kRun + "--touch off touches data 1 exit");
  EXPECT_TRUE(data()["touched_bytes"].is_null());
  ok(kRun + "maps_in_threads");
  EXPECT_EQ(data()["touched_bytes"], 32 << 20);
  EXPECT_EQ(data()["touched_accuracy"], "upper");
}

TEST_F(Ptrace, TotalsHoldWithoutRecords) {
  const std::string dd = " dd if=data of=/dev/null bs=4k status=none";
  ok(kRun + "--log counts" + dd);
  expect_whole(kSize);
  EXPECT_EQ(ok("readshim export --format csv 2>/dev/null | wc -l"), "1\n");
  ok(kRun + "--max-trace 4K" + dd);
  EXPECT_EQ(data()["read_bytes"], kSize);
  EXPECT_GT(report()["dropped_calls"], 0);
}

TEST_F(Ptrace, ForeignCallsAreLetThroughAndFlagged) {
  if (run("program32").status != 0) GTEST_SKIP() << "this machine runs no 32-bit programs";
  ok(kRun + "program32");
  EXPECT_EQ(gaps(), kGapForeignCalls);
}

class PtraceProgram : public Ptrace, public testing::WithParamInterface<const char*> {};

TEST_P(PtraceProgram, ObservesTheSame) {
  const std::string fresh = "rm -rf in && mkdir in && cd in && ";
  const std::string program = std::string("\"$BUILD\"/tests/programs/") + GetParam() + "; exit $?";
  const Result alone = run(fresh + program);
  ASSERT_NE(alone.out, "") << alone.err;
  const Result traced = run(fresh + kRun + "-o ../trace " + program);
  EXPECT_EQ(traced.status, alone.status) << traced.err;
  EXPECT_EQ(traced.out, alone.out);
  EXPECT_GT(data("trace")["read_bytes"], 0);
  EXPECT_LACKS(report("trace")["findings"].dump(), "corrupt");
}

INSTANTIATE_TEST_SUITE_P(Ptrace, PtraceProgram,
                         testing::Values("feels_a_tracer", "file_grows", "odd_sizes", "sparse_and_huge",
                                         "not_regular", "null_arguments", "bad_pointers",
                                         "shared_with_children", "shared_by_message", "shared_with_writer",
                                         "mixed_calls", "posix_locks", "locks_end_with_close",
                                         "fork_while_reading", "vfork_child", "ends", "changes_identity",
                                         "file_size_limit", "own_bus_handler", "signals_interrupt",
                                         "dup2_while_reading", "keeps_access_time", "cancels_itself"),
                         [](const auto& program) { return program.param; });

TEST_F(Ptrace, StatusSignalsAndEnvironmentAreTheCommands) {
  EXPECT_EQ(run(kRun + "sh -c 'exit 3'").status, 3);
  EXPECT_EQ(run(kRun + "sh -c 'kill -USR1 $$'").status, 128 + SIGUSR1);
  EXPECT_EQ(ok(kRun + "env | grep -v ^_="), ok("env | grep -v ^_="));
  EXPECT_EQ(ok(kRun + "ls /proc/self/fd"), ok("ls /proc/self/fd"));
  EXPECT_EQ(run(kRun + "sh -c 'trap \"exit 9\" TERM; touch ready; while :; do sleep 0.1; done' & " +
                until("test -e ready") + "kill $!; wait $!")
                .status,
            9);
  write_file("broken", "#!/no/such/shell\n");
  expect_refusal("chmod +x broken; " + kRun + "./broken", "cannot run", 127);
}

// No loop waits for the stop: bash breaks out of loops when a job stops, and may then skip all that follows.
TEST_F(Ptrace, AJobStopsAndGoesOn) {
  write_file("job", "echo $$ >pid; until test -e go; do echo >>ticks; sleep 0.01; done; cksum data");
  EXPECT_EQ(
      ok("set -m; " + kRun + "sh job >out & " + until("test -s ticks") +
         "kill -TSTP %1; wait %1; touch go; sleep 0.5; echo stopped $(cat out); fg >/dev/null; cat out"),
      "stopped\n" + ok("cksum data"));
  expect_whole(kSize);
}

// It reads `data` once before it says that it is ready, and once more when it is told to go on.
const std::string kTwoReads =
    "cksum data; grep TracerPid /proc/$$/status | cut -f2 >tracer; echo $$ >ready; "
    "until test -e go; do sleep 0.05; done; cksum data >after; mv after done";

TEST_F(Ptrace, TheProgramOutlivesAKilledLauncher) {
  write_file("job", kTwoReads);
  ok(kRun + "-o trace sh job >before & " + until("test -s ready") + "kill -KILL $!; wait; true");
  EXPECT_EQ(data("trace")["read_bytes"], kSize);
  expect_refusal(kRun + "-o trace true", "is in use");
  ok("touch go; " + until("! grep -qs '^State:.[^Z]' /proc/$(cat tracer)/status") + "test -e done");
  EXPECT_EQ(read_file("done"), read_file("before"));
  EXPECT_EQ(data("trace")["read_bytes"], 2 * kSize);
  EXPECT_EQ(report("trace")["complete"], true);
}

TEST_F(Ptrace, ADaemonStaysTracedAndNoPipeIsHeld) {
  write_file("job", kTwoReads);
  EXPECT_CONTAINS(
      ok("TMPDIR=$(dirname $PWD) readshim run --via ptrace sh -c 'setsid sh job >before 2>&1 &' 2>&1 | cat"),
      "still traced");
  ok("touch go; " + until("test -e done") + "cmp before done");
  EXPECT_EQ(data()["read_bytes"], 2 * kSize);
}

TEST_F(Ptrace, AKilledTracerTakesTheProgramWithIt) {
  write_file("job", kTwoReads);
  const Result result =
      run(kRun + "sh job & " + until("test -s ready") + "kill -KILL $(cat tracer); wait $!");
  EXPECT_EQ(result.status, 128 + SIGKILL);
  EXPECT_CONTAINS(result.err, "the tracer was killed");
  EXPECT_EQ(data()["read_bytes"], kSize);
  EXPECT_EQ(report()["complete"], false);
}

TEST_F(Ptrace, TheProgramOutlastsItsTrace) {
  const std::string sum = ok("cksum <data");
  EXPECT_EQ(ok(kRun + "-o trace sh -c 'rm -r trace; cat data | cksum'"), sum);
  const std::string small_reads = "sh -c 'dd if=data bs=2k status=none | cksum'";
  EXPECT_EQ(ok("ulimit -f 16; " + kRun + "-o trace " + small_reads), sum);
  EXPECT_EQ(data("trace")["read_bytes"], kSize);
  EXPECT_CONTAINS(report("trace")["findings"].dump(), "could not grow");
  const std::string on_small_disk =
      "mkdir -p disk; unshare -rm sh -c 'mount -t tmpfs -o size=24k none disk && \"$@\"' - ";
  if (run(on_small_disk + "true").status != 0) GTEST_SKIP() << "no mount namespace in which to fill a disk";
  EXPECT_EQ(ok(on_small_disk + kRun + "-o disk/trace " + small_reads), sum);
}

TEST_F(Ptrace, SaysWhenItHadNoDescriptorForAProcess) {
  ok("ulimit -n 40; " + kRun + "sh -c 'for i in $(seq 60); do sleep 2 & done; wait'");
  EXPECT_EQ(report()["complete"], false);
}

TEST_F(Ptrace, WorksForAnotherUser) {
  if (run("runuser -u nobody -- test -r \"$PWD/data\"").status != 0)
    GTEST_SKIP() << "needs root, and a test folder that all can reach";
  EXPECT_EQ(ok(kRun + "--user nobody sh -c 'cksum data >/dev/null; id -un; grep NoNewPrivs /proc/$$/status'"),
            "nobody\nNoNewPrivs:\t0\n");
  expect_whole(kSize);
  ok(R"(rm -r readshim.trace; cp "$BUILD"/readshim .; chmod 777 .; runuser -u nobody -- ./)" + kRun +
     "cksum data");
  expect_whole(kSize);
}

TEST_F(Ptrace, AProcessThatMayNotBeLookedIntoIsUnknown) {
  const std::string limited = getuid() == 0 ? "setpriv --bounding-set -sys_ptrace " + kRun : kRun;
  ok(limited + "undumpable never");
  expect_whole(2000);
  for (const std::string way : {"read", "map", "open", "touch", "for-a-while"}) {
    SCOPED_TRACE(way);
    ok(limited + "undumpable " + way);
    EXPECT_EQ(gaps(), kGapHidden);
    const Json result = report();
    EXPECT_EQ(file_in(result, "data")["read_bytes"], 1000);
    // The launcher may have seen a fault in the mapping, and pages are only ever an upper bound here.
    for (const Json& figures : {result["totals"], file_in(result, "data")}) {
      const auto accuracy = figures["touched_accuracy"].get<std::string>();
      EXPECT_TRUE(accuracy == "lower" || (way == "touch" && accuracy == "estimate")) << accuracy;
    }
    EXPECT_EQ(result["complete"], false);
    EXPECT_TRUE(result["processes"][0]["read_calls"].is_null());
    EXPECT_CONTAINS(message_of(result["findings"], "hidden-process"), "look into undumpable (process");
  }
}

TEST_F(Ptrace, AProgramThatMayNotBeReadIsUnknownAndItsParentIsNot) {
  ok("cp $(command -v md5sum) secret && chmod 111 secret");
  const std::string limited =
      getuid() == 0 ? "setpriv --bounding-set -sys_ptrace,-dac_override,-dac_read_search " + kRun : kRun;
  ok(limited + "sh -c './secret data; true'");
  EXPECT_EQ(gaps(), kGapHidden);
  const Json processes = report("--path data")["processes"];
  ASSERT_EQ(processes.size(), 2U);
  EXPECT_EQ(processes[0]["read_bytes"], 0);
  EXPECT_TRUE(processes[1]["read_bytes"].is_null());
  expect_refusal("readshim replay --path data", "not allowed to look");
}

TEST_F(Ptrace, RefusesBeforeTheProgramRuns) {
  for (const auto& [option, words] : {std::pair{"--io mmap", "only observes"},
                                      {"--io native:advice=random", "only observes"},
                                      {"--stacks", "leave out --stacks"},
                                      {"--touch exact", "leave --touch at bound"},
                                      {"--log off", "use --log counts"}})
    expect_refusal(kRun + option + " touch started", words);
  expect_refusal("readshim run --via strace touch started", "ptrace");
  expect_refusal(kRun + kRun + "-o inner touch started", "itself being traced");
  expect_refusal("barred ptrace " + kRun + "touch started", "ptrace: Operation not permitted");
  expect_refusal("barred seccomp " + kRun + "touch started", "seccomp: Operation not permitted");
  expect_refusal("barred fatally " + kRun + "touch started", "kills whoever tries");
  EXPECT_EQ(run("test -e started").status, 1);
  EXPECT_CONTAINS(ok("barred ptrace readshim doctor | tr -s ' \\n' ' '"), "--via ptrace is refused");
}

class PtraceServer : public ServerSandbox {};

TEST_F(PtraceServer, OnlyTheLoadIsCounted) {
  REQUIRE_FEATURE("ptrace");
  for (const std::string way : {"", "daemon forks"}) {
    ok(kRun + kReady + "--load 'file_server ask 20' file_server serve " + way);
    const Json result = report();
    EXPECT_EQ(file_in(result, "data")["read_bytes"], 20 * kBytesForARequest) << way;
    EXPECT_LT(result["totals"]["unseen_bytes"].get<uint64_t>(), 4096U) << way;
  }
  EXPECT_CONTAINS(Json::parse(ok("cat readshim.trace/*.rsrun"))["options"].dump(), R"("--via","ptrace")");
}

}  // namespace
