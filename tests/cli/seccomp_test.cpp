// Under seccomp filters, which also stand in for kernels that lack a call.
#include <sys/syscall.h>

#include "tests/support/systems_sandbox.h"

namespace {

TEST_F(Systems, AFilterThatKillsIsNotTripped) {
  if (run("refused fatal true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  make_data("data", kMiB);
  EXPECT_CONTAINS(ok("refused fatal readshim doctor data"), "kills whoever tries");
  ok("refused fatal readshim compare --runs 1 --io mmap cksum data");
  const std::string program =
      R"( sh -c 'touches data 0 exit && cksum data && "$BUILD"/tests/programs/posix_locks')";
  for (const std::string policy : {"mmap", "direct", "buffered:nocache"}) {
    ok("refused fatal readshim run -q --touch exact --io " + policy + program);
    EXPECT_EQ(report()["complete"], true);
    // A list of safe calls that was made under other filters counts for nothing.
    ok("refused fatal env LD_PRELOAD=$SHIM READSHIM_SAFE_CALLS=9:cachestat,mincore,userfaultfd,io_uring "
       "READSHIM_TRACE=t READSHIM_TOUCH=exact READSHIM_IO=" +
       policy + program);
  }
}

TEST_F(Systems, UnderAFilterThePrintedLineSaysWhichCallsAreSafe) {
  if (run("refused fatal true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  make_data("data", kMiB);
  write_file("bench", "cksum data; case $READSHIM_IO in mmap) echo took 100;; *) echo took 200;; esac");
  const Json result = Json::parse(
      ok("refused fatal readshim compare --format json --runs 4 --metric 'took.*' --io mmap sh bench"));
  write_file("line", result.at("preload_line").get<std::string>());
  EXPECT_CONTAINS(ok("cat line"), " READSHIM_SAFE_CALLS=");
  EXPECT_CONTAINS(ok("refused fatal sh line"), "took 100");
}

class OwnFilter : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    if (run("filters_itself fail").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  }
  // The report, once the output has been held against the untouched program's.
  Json under(const std::string& policy, const std::string& answer, std::initializer_list<int> refused) const {
    std::string command = " filters_itself " + answer;
    for (const int number : refused) command += " " + std::to_string(number);
    const std::string alone = ok(command);
    for (const std::string log : {"off", "calls"})
      EXPECT_EQ(ok("readshim run -q --log " + log + " --io " + policy + command), alone) << policy << command;
    return report();
  }
};

TEST_F(OwnFilter, TheShimGoesOnWithoutTheOptionalCallsThatItRefuses) {
  for (const std::string answer : {"fail", "kill"}) {
    for (const std::string policy : {"mmap", "direct:chunk=64K"}) {
      const Json result = under(policy, answer,
                                {SYS_execve, SYS_mincore, SYS_io_uring_setup, SYS_io_uring_enter,
                                 SYS_io_setup, SYS_membarrier, SYS_getrusage, SYS_sysinfo});
      EXPECT_FALSE(finds(result, "seccomp")) << answer << policy;
      const Json file = file_in(result, "data");
      EXPECT_EQ(file["read_bytes"], 2 * file["size"].get<uint64_t>()) << answer << policy;
      if (policy == "mmap") {
        EXPECT_GT(rewritten_share(file), 0.99) << answer;
      }
    }
  }
}

TEST_F(OwnFilter, TheShimStandsDownForACallThatItNeedsAndNamesIt) {
  for (const std::string answer : {"fail", "kill"}) {
    const Json result = under("mmap", answer, {SYS_statx});
    EXPECT_EQ(file_in(result, "data")["read_bytes"], 1000);
    EXPECT_CONTAINS(result["findings"].dump(), "filters_itself (process ");
    EXPECT_CONTAINS(result["findings"].dump(), "can refuse statx");
  }
}

TEST_F(OwnFilter, ASmallHelperComesLastAndIsNotBlamed) {
  const Json result =
      traced("sh -c 'busybox true; exec filters_itself fail " + std::to_string(SYS_statx) + "'");
  const Json& findings = result["findings"];
  EXPECT_EQ(findings.back()["id"], "static-program");
  EXPECT_EQ(findings.back()["severity"], "info");
  EXPECT_CONTAINS(findings.dump(), "most likely those of a process after it installed a seccomp filter, and");
}

class SystemsWithoutUserfaultfd : public Systems {
 protected:
  static constexpr uint64_t kSize = 8 * kMiB;

  void SetUp() override {
    Systems::SetUp();
    REQUIRE_FEATURE("direct I/O");  // and so a disk
    if (run("refused userfaultfd true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
    make_data("data", kSize);
  }
  Json counted(const std::string& command, const std::string& settings = "") const {
    ok("refused userfaultfd readshim run -q --touch exact env " + settings + " " + command);
    return file_in(report(), "data");
  }
};

TEST_F(SystemsWithoutUserfaultfd, CountsExactlyByEvictingAndSaysSo) {
  for (const uint64_t stride : {0, 2, 7, 512}) {
    for (const std::string ending : {"exit", "fork", "store", "willneed"}) {
      if (stride > 0) ok("cksum data");
      const Json file = counted("touches data " + std::to_string(stride) + " " + ending);
      EXPECT_EQ(file["touched_bytes"], (stride == 0 ? 2 : (kSize / kPage + stride - 1) / stride) * kPage)
          << stride << ending;
      EXPECT_EQ(file["touched_accuracy"], "exact") << stride << ending;
      EXPECT_TRUE(finds(report(), "touch-evicted"));
    }
  }
}

TEST_F(SystemsWithoutUserfaultfd, GivesABoundWhenTheFileIsReadMeanwhile) {
  for (const std::string stride : {"0", "2"}) {
    EXPECT_EQ(counted("touches data " + stride + " warmed")["touched_accuracy"], "upper") << stride;
    EXPECT_TRUE(finds(report(), "exact-unavailable"));
  }
}

TEST_F(SystemsWithoutUserfaultfd, GivesABoundWhenItMayNotOrCannotEvict) {
  ok("sync data");
  const Json kept = counted("touches data 0 exit", "READSHIM_KEEP_CACHE=1");
  EXPECT_EQ(kept["touched_accuracy"], "upper");
  EXPECT_GT(kept["resident_bytes"]["end"], kSize / 2);
  EXPECT_FALSE(finds(report(), "touch-evicted"));
  ok("touch -d yesterday data; touches data 1 sampled & sleep 0.5; "
     "refused userfaultfd readshim run -q --touch exact touches data 0 exit");
  EXPECT_EQ(file_in(report(), "data")["touched_accuracy"], "upper");
  EXPECT_TRUE(finds(report(), "exact-unavailable"));
}

TEST_F(SystemsWithoutUserfaultfd, CompareEvictsOnlyWithAColdCache) {
  const auto compare = [&](const std::string& cache) {
    return Json::parse(ok("refused userfaultfd readshim compare --format json --runs 2 --io native --cache " +
                          cache + " touches data 0 exit"));
  };
  EXPECT_CONTAINS(compare("warm").at("warnings").dump(), "With --cache cold");
  EXPECT_LACKS(compare("cold").at("warnings").dump(), "exact-unavailable");
}

}  // namespace
