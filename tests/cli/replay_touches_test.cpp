// `replay` of programs that map their files, and of servers that were warm before their load.
#include "tests/support/sandbox.h"

namespace {

constexpr uint64_t kRecord = 16 << 10;

class ReplayTouches : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 32 << 20);
    ok("sync data");
    REQUIRE_FEATURE("first touches");
  }

  Json replayed(const std::string& arguments = "") const {
    return Json::parse(ok("readshim replay --runs 2 --path data --format json " + arguments));
  }
  static std::vector<std::string> arms_of(const Json& result) {
    std::vector<std::string> arms;
    for (const Json& arm : result["arms"]) arms.push_back(arm["io"]);
    return arms;
  }
  // "LENGTH OFFSET" for each pread of the data, from a traced command.
  static std::string reads_of(const std::string& trace) {
    return "readshim export --format jsonl --path data " + trace +
           R"sh( | jq -r 'select(.call == "pread") | "\(.length) \(.offset)"')sh";
  }
};

TEST_F(ReplayTouches, TheArmPreadMakesTheCallsOfTheProgramsOwnPort) {
  REQUIRE_FEATURE("asynchronous userfaultfd");
  REQUIRE_FEATURE("ptrace");
  ok("readshim run -q -o port records data read 200 16384 && " + reads_of("port") + " >wanted");
  ok("readshim run -q --touch exact records data map 200 16384");
  const Json result = replayed("--io pread");
  EXPECT_EQ(arms_of(result), (std::vector<std::string>{"baseline", "pread"}));
  EXPECT_EQ(result["arms"][1]["same_output"], true);
  EXPECT_EQ(result["replayed"]["touches"], 800);
  EXPECT_EQ(result["replayed"]["touch_reads"], 200);
  EXPECT_EQ(result["replayed"]["touched_bytes"], 200 * kRecord);
  EXPECT_EQ(result["profile"]["work_bytes"], 200 * kRecord) << "the baseline touches them";
  EXPECT_FALSE(finding_ids(result["warnings"]).contains("hidden-touches"));
  EXPECT_TRUE(result["arms"][1]["predicted_speedup"].is_null());
  EXPECT_CONTAINS(result["reasons"].dump(), "uses a page again");

  ok("readshim run -q --via ptrace -o player readshim replay --runs 1 --io pread --path data --timeout 0");
  EXPECT_EQ(ok(reads_of("player") + " | grep '^16384 ' | tail -200"), read_file("wanted"));
}

TEST_F(ReplayTouches, ForkedWorkersKeepTheirParentsAdvice) {
  REQUIRE_FEATURE("asynchronous userfaultfd");
  REQUIRE_FEATURE("direct I/O");
  ok("readshim run -q --touch exact records data map 200 4096 random fork");
  const Json result = replayed("--cache cold --io native:advice=normal --depth 4");
  EXPECT_EQ(arms_of(result),
            (std::vector<std::string>{"baseline", "native:advice=normal", "depth=4", "pread"}));
  EXPECT_EQ(result["replayed"]["touches"], 200);
  const Json& arms = result["arms"];
  for (const Json& arm : arms) EXPECT_NE(arm["verdict"], "changed-output");
  if (arms[0]["device_bytes"].is_null()) return;
  EXPECT_GE(arms[0]["major_faults"], 200);
  EXPECT_LT(arms[0]["device_bytes"], 2 * 200 * 4096) << "no fault reads ahead";
  EXPECT_GT(arms[1]["device_bytes"], 4 * 200 * 4096);
  for (const Json& arm : {arms[2], arms[3]}) {
    EXPECT_LT(arm["major_faults"], 100);
    EXPECT_GE(arm["device_bytes"], 200 * 4096);
  }
}

TEST_F(ReplayTouches, PoliciesForReadCallsAreNotTriedOnAMapping) {
  ok("readshim run -q records data map 200 16384");
  const std::vector<std::string> arms = arms_of(replayed());
  EXPECT_EQ(arms.back(), "pread");
  for (const char* other : {"mmap", "direct", "zero-copy"}) EXPECT_EQ(std::ranges::count(arms, other), 0);
  expect_refusal("readshim replay --path data --io zero-copy", "try --io pread");
}

TEST_F(ReplayTouches, SaysWhatFaultAroundHidesAndHowToSeeIt) {
  ok("cat data >/dev/null; readshim run -q records data map 500 16384");
  const Json result = replayed("--io pread");
  EXPECT_LT(result["replayed"]["touched_bytes"], 500 * kRecord);
  EXPECT_CONTAINS(message_of(result["warnings"], "hidden-touches"), "touched between");
  EXPECT_CONTAINS(result["warnings"].dump(), "readshim run --touch exact -- records");
}

TEST_F(ReplayTouches, AScanIsRepeatedWholeAlsoFromPtrace) {
  REQUIRE_FEATURE("ptrace");
  make_data("data", 64 << 20);
  ok("cat data >/dev/null; readshim run -q --via ptrace use_file data map scan");
  const Json result = replayed("--io pread");
  EXPECT_EQ(result["replayed"]["touched_bytes"], 64 << 20);
  EXPECT_LT(result["replayed"]["touch_reads"], 130);
  EXPECT_EQ(result["arms"][1]["same_output"], true);
  EXPECT_CONTAINS(message_of(result["warnings"], "hidden-touches"), "as a scan");
  EXPECT_LACKS(result["warnings"].dump(), "--touch exact") << "ptrace refuses it";
}

TEST_F(ReplayTouches, SaysThatSamplesHaveNoOrder) {
  ok("readshim run -q --touch-times samples walks_mapping slow-scatter");
  const Json result = replayed("--io pread");
  EXPECT_EQ(result["arms"][1]["same_output"], true);
  EXPECT_CONTAINS(message_of(result["warnings"], "hidden-touches"), "--touch-times faults");
}

TEST_F(ReplayTouches, RepeatsAPrefaultWhoseUseIsKnown) {
  REQUIRE_FEATURE("asynchronous userfaultfd");
  REQUIRE_FEATURE("direct I/O");
  ok("readshim run -q records data map 10 4096 populate");
  expect_refusal("readshim replay --path data", "--touch exact");
  ok("readshim run -q --touch exact records data map 10 4096 populate");
  const Json arms = replayed("--cache cold --io pread")["arms"];
  if (arms[0]["device_bytes"].is_null()) return;
  EXPECT_GE(arms[0]["device_bytes"], 32 << 20);
  EXPECT_LT(arms[1]["device_bytes"], 4 << 20);
}

TEST_F(ReplayTouches, LeavesOutAMappedFileThatIsNowTooShort) {
  ok("readshim run -q records data map 200 16384 && truncate -s 1M data");
  expect_refusal("readshim replay --changed-files", "shorter than its reads");
}

// The server reads its file before the load, or not, and then 2,000 scattered pages under it.
class ReplayOfAServer : public Sandbox {
 protected:
  Json replayed(const std::string& before_the_load, const std::string& arguments = "") const {
    // Small writes leave small folios, so that a mapping takes many faults.
    ok("dd if=/dev/urandom of=data bs=4k count=16384 status=none");
    write_file("server.py", "import os, time\nfd = os.open('data', os.O_RDONLY)\n" + before_the_load + R"(
open('up', 'w')
while not os.path.exists('go'): time.sleep(0.01)
for i in range(2000): os.pread(fd, 1024, i * 7919 % 16384 * 4096)
open('done', 'w')
time.sleep(600)
)");
    ok("rm -f up go done; readshim run -q --ready 'test -e up' "
       "--load 'sleep 0.1; touch go; until test -e done; do sleep 0.1; done' -- python3 server.py");
    return Json::parse(ok("readshim replay --runs 2 --path data --io mmap --format json " + arguments));
  }
  static double more_faults(const Json& result, size_t arm) {
    return result["arms"][arm]["minor_faults"].get<double>() -
           result["arms"][0]["minor_faults"].get<double>();
  }
};

TEST_F(ReplayOfAServer, PaysNoFirstFaultsThatItPaidBeforeTheLoad) {
  const Json fresh = replayed("");
  EXPECT_EQ(fresh["replayed"]["warmed_bytes"], 0);
  const Json warmed = replayed("while os.read(fd, 1 << 20): pass");
  EXPECT_EQ(warmed["replayed"]["warmed_bytes"], 2000 * 4096);
  EXPECT_EQ(warmed["profile"]["work_bytes"], 2000 * 1024);
  EXPECT_CONTAINS(warmed["reasons"].dump(), "first faults are not timed");
  EXPECT_GT(warmed["arms"][1]["rewritten_share"], 0.99);
  for (const size_t arm : {1, 2}) {
    EXPECT_EQ(warmed["arms"][arm]["same_output"], true);
    EXPECT_GT(more_faults(fresh, arm), 400);
    EXPECT_LT(more_faults(warmed, arm), 200);
  }
}

TEST_F(ReplayOfAServer, IsNotWarmedFromColdNorForAFileThatItOpenedAgain) {
  const std::string scan = "while os.read(fd, 1 << 20): pass\n";
  EXPECT_EQ(replayed(scan, "--cache cold")["replayed"]["warmed_bytes"], 0);
  EXPECT_EQ(replayed(scan + "os.close(fd)\nfd = os.open('data', os.O_RDONLY)")["replayed"]["warmed_bytes"],
            0);
}

}  // namespace
