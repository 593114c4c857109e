// What a report says of reads that the shim could not see.
#include "tests/support/sandbox.h"

namespace {

class Unseen : public Sandbox {
 protected:
  std::set<std::string> findings(const std::string& command) const {
    std::set<std::string> ids = finding_ids(traced(command)["findings"]);
    ids.erase("not-io-bound");  // which any run may get that is long enough
    return ids;
  }
};

TEST_F(Unseen, AStaticProgramIsNotTracedRatherThanIdle) {
  const Json result = traced("static_program");
  EXPECT_TRUE(result["totals"]["read_bytes"].is_null());
  EXPECT_GT(result["totals"]["unseen_bytes"], 1'000'000);
  EXPECT_TRUE(finding_ids(result["findings"]).contains("static-program"));
  EXPECT_CONTAINS(ok("readshim report"), "not traced");
  ok(R"(echo "#!$BUILD/tests/programs/static_program" > script; chmod +x script)");
  for (const char* command : {"./script", "sh -c './script; true'", "env -i ./script"}) {
    EXPECT_EQ(findings(command), (std::set<std::string>{"static-program", "unseen-bytes"})) << command;
  }
}

TEST_F(Unseen, GoAnd32BitAndSetuidPrograms) {
  ok("echo go > info; objcopy --add-section .go.buildinfo=info /bin/true like_go");
  EXPECT_TRUE(findings("sh -c './like_go; true'").contains("go-program"));
  if (run("program32").status == 0) {
    EXPECT_TRUE(findings("program32").contains("32-bit-program"));
  }
  if (run("test $(id -u) = 0 && cp /usr/bin/id setuid && chown 65534 setuid && chmod u+s setuid && test "
          "$(./setuid -u) = 65534")
          .status != 0) {
    GTEST_SKIP() << "only root can make another user's setuid program";
  }
  EXPECT_TRUE(findings("./setuid").contains("setuid-program"));
}

TEST_F(Unseen, InlineCallsAreUnseenAndPipesAreNot) {
  EXPECT_TRUE(findings("inline_calls").contains("unseen-bytes"));
  EXPECT_NEAR(report()["totals"]["unseen_bytes"].get<double>(), (1 << 20) + 123, 5000);
  EXPECT_EQ(report()["totals"]["touched_accuracy"], "lower");
  EXPECT_TRUE(report()["totals"].at("throughput_bytes_per_second").is_null());
  ok("LD_PRELOAD=$SHIM READSHIM_TRACE=t inline_calls");
  EXPECT_TRUE(finding_ids(report("t")["findings"]).contains("unseen-bytes"));
  EXPECT_EQ(
      findings(
          "sh -c 'head -c 30000000 /dev/zero | cat | sha256sum; for i in $(seq 200); do /bin/true; done'"),
      std::set<std::string>());
}

TEST_F(Unseen, AsynchronousIoAndSeccomp) {
  if (run("asynchronous").status == 0) {
    EXPECT_TRUE(findings("asynchronous").contains("io-uring"));
  }
  if (run("asynchronous aio").status == 0) {
    EXPECT_TRUE(findings("asynchronous aio").contains("linux-aio"));
  }
  EXPECT_TRUE(findings("seccomp_filter").contains("seccomp"));
}

TEST_F(Unseen, AClearedEnvironmentIsFollowedOrReported) {
  make_data("data", 1000);
  EXPECT_EQ(file_in(traced("env -i /usr/bin/cksum data"), "data")["read_bytes"], 1000);
  ok("LD_PRELOAD=$SHIM READSHIM_TRACE=t env -i /usr/bin/cksum data");
  EXPECT_CONTAINS(message_of(report("t")["findings"], "untraced-program"),
                  "cksum was not traced: it was started without the library's");
  ok("LD_PRELOAD=$SHIM READSHIM_TRACE=u sh -c 'mv u v; READSHIM_TRACE=/proc/none cksum data'");
  EXPECT_CONTAINS(message_of(report("v")["findings"], "untraced-program"), "the trace folder did not exist");
}

TEST_F(Unseen, AFakeClockHidesNoProgram) {
  const std::string library = run("ls /usr/lib*/{*/,}faketime/libfaketime.so.1").out;
  if (library.empty()) GTEST_SKIP() << "libfaketime is not installed";
  EXPECT_EQ(findings("env FAKETIME='@2001-01-01 00:00:00' LD_PRELOAD=" +
                     library.substr(0, library.find('\n')) + " sh -c '/bin/true; true'"),
            std::set<std::string>());
}

TEST_F(Unseen, CopiesInTheKernelAreReadsThatWereNotRewritten) {
  const Json file = file_in(traced("--io mmap mixed_calls"), "data");
  EXPECT_EQ(fallback_calls(file, "kernel-copy"), 6U);
  for (const char* call : {"sendfile", "splice", "copy_file_range", "readv", "preadv", "lseek", "open"})
    EXPECT_GE(file["calls"][call], 2) << call;
}

TEST_F(Unseen, ReadsThatWereNotLoggedOrHaveNoTime) {
  make_data("data", 1 << 20);
  EXPECT_CONTAINS(message_of(traced("--log off cksum data")["findings"], "log-off"), "because of --log off");
  EXPECT_FALSE(findings("--log counts cksum data").contains("not-cut-to-window"));
  EXPECT_CONTAINS(message_of(report("--to 10m")["findings"], "not-cut-to-window"), "Leave --log at calls");
}

TEST_F(Unseen, CallSitesWithoutLibunwind) {
  ok("mkdir broken && touch broken/libunwind.so.8");
  make_data("data", 1000);
  const Json result = traced(R"(--stacks env LD_LIBRARY_PATH="$PWD/broken" cksum data)");
  EXPECT_CONTAINS(message_of(result["findings"], "no-libunwind"), "install libunwind8");
  EXPECT_EQ(file_in(result, "data")["read_bytes"], 1000);
}

TEST_F(Unseen, AThreadWithDescriptorsOfItsOwnEndsTheTrace) {
  write_file("unshares.py", R"(import ctypes, threading
CLONE_FILES = 0x400
done = threading.Event()
threading.Thread(target=done.wait).start()
ctypes.CDLL(None).unshare(CLONE_FILES)
done.set()
)");
  EXPECT_CONTAINS(message_of(traced("python3 unshares.py")["findings"], "raw-clone"), "was not traced");
}

}  // namespace
