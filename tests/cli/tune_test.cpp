// `tune` from end to end. The program prints a score that follows from which of its files are mapped, so that
// no test depends on a timing.
#include "tests/support/server_sandbox.h"

namespace {

const std::string kScored = " --metric 'cost ([0-9.]+)' -- bash scored";

class Tune : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("hot.db", 4 << 20);
    ok("numbered_files make brief 500 131072");
    write_file("scored", R"(numbered_files read brief 500 20 hot.db 2000 >/dev/null
        exec 3<hot.db 4<brief/0.dat; read -rn 1 <&3; read -rn 1 <&4; cost=100
        grep -q hot.db /proc/$$/maps && cost=$((cost - 50))
        grep -q 0.dat /proc/$$/maps && cost=$((cost + 80))
        echo cost $cost.00; echo >>runs)");
  }

  Json tuned(const std::string& arguments, int status = 0) const {
    const Result result = run("readshim tune --format json -o result.json " + arguments);
    EXPECT_EQ(result.status, status) << result.err;
    return Json::parse(read_file("result.json"));
  }
};

TEST_F(Tune, GivesEachGroupItsOwnRuleAndProvesIt) {
  const Json result = tuned("--runs 4" + kScored);
  ASSERT_EQ(result["winner"], "mmap@hot.db") << result["search"];
  EXPECT_EQ(result["confirmed"], true);
  EXPECT_NEAR(result["arms"][1]["speedup"]["estimate"], 2, 1e-6);
  EXPECT_GT(result["arms"][1]["rewritten_share"], 0.5);
  EXPECT_EQ(result["arms"].back()["io"], "mmap");
  EXPECT_EQ(result["arms"].back()["verdict"], "slower");
  const Json& hot = result["groups"][0];
  EXPECT_EQ(hot["rule"], "mmap");
  EXPECT_NEAR(hot["adds"]["estimate"], 2, 1e-6);
  EXPECT_CONTAINS(hot["port"].get<std::string>(), "Map each file");
  EXPECT_EQ(result["groups"][1]["name"], folder() + "/brief/*.dat");
  EXPECT_TRUE(result["groups"][1]["rule"].is_null());
  EXPECT_EQ(ok(result["preload_line"].get<std::string>()), "cost 50.00\n");
  for (const std::string format : {"text", "csv", "markdown", "html"})
    EXPECT_CONTAINS(ok("readshim report --format " + format + " result.json"), "hot.db") << format;
}

TEST_F(Tune, NothingMayWinAndThatFailsOnlyAGate) {
  const std::string flat =
      " --metric 'cost ([0-9.]+)' -- sh -c 'numbered_files read brief 1 1 hot.db 40000; echo cost 1.000'";
  const Json result = tuned("--runs 3" + flat);
  EXPECT_TRUE(result["winner"].is_null());
  EXPECT_TRUE(result["preload_line"].is_null());
  EXPECT_FALSE(result["search"].empty());
  EXPECT_EQ(tuned("--runs 3 --min-speedup 1.1" + flat, 2)["gate"]["met"], false);
}

TEST_F(Tune, FromColdItTriesAdviceAndShowsColdTimes) {
  const Json result = tuned("--runs 1 --cache cold -- numbered_files read brief 0 1 hot.db 300");
  EXPECT_CONTAINS(result["search"].dump(), "native:advice=random@hot.db");
  EXPECT_NEAR(result["groups"][0]["latency_ns"]["p50"].get<double>() /
                  result["arms"][0]["latency_ns"]["p50"].get<double>(),
              1, 0.5);
}

TEST_F(Tune, FromColdAFewScatteredFaultsAreWorthASearch) {
  make_data("few.map", 32 << 20);
  write_file("maps.py", R"(import mmap
for name, step in ("few.map", 1234567), ("hot.db", 4096):
    with open(name) as file:
        sum(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[::step])
)");
  EXPECT_CONTAINS(tuned("--runs 1 --cache cold -- python3 maps.py")["search"].dump(), "@few.map");
}

TEST_F(Tune, ACandidateThatNeedsTheUsersWordComesWithTheCommand) {
  const Json warnings = tuned("--runs 1 -- dd if=hot.db of=/dev/null bs=128")["warnings"];
  EXPECT_CONTAINS(message_of(warnings, "needs-stable"), "was not tried on hot.db");
  EXPECT_CONTAINS(warnings.dump(), R"("command":"readshim tune --stable )");
}

// A direct scan from cold has five candidates, and a budget that is spent at once leaves room for four.
TEST_F(Tune, SaysWhenTheBudgetLeftACandidateOut) {
  REQUIRE_FEATURE("direct I/O");
  const Json result =
      tuned("--stable --budget 1ms --cache cold -- dd if=hot.db of=/dev/null bs=4k iflag=direct");
  EXPECT_CONTAINS(message_of(result["warnings"], "search-cut"), "raise --budget");
  EXPECT_CONTAINS(result["search"].dump(), R"("outcome":"no-time")");
}

TEST_F(Tune, CtrlCGivesTheBestSoFarUnconfirmed) {
  const Result stopped = run("set -m; readshim tune --runs 1000 --format json" + kScored + R"( 2>err &
      for i in $(seq 1200); do grep -q confirming err && break; sleep 0.1; done; kill -INT $!; wait $!)");
  EXPECT_EQ(stopped.status, 130);
  const Json result = Json::parse(stopped.out);
  EXPECT_EQ(result["confirmed"], false);
  EXPECT_TRUE(result["winner"].is_null());
  EXPECT_EQ(result["best_so_far"], "mmap@hot.db");
  EXPECT_CONTAINS(result["conclusion"].get<std::string>(), "Unconfirmed");
}

TEST_F(Tune, APolicyThatChangesTheOutputIsAnError) {
  const Json result = tuned("--runs 3 -- bash scored", 1);
  EXPECT_TRUE(result["winner"].is_null());
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("changed-output"));
}

TEST_F(Tune, AProgramThatCannotBeSeenIsPointedElsewhere) {
  const Json result = tuned("-- static_program", 1);
  EXPECT_CONTAINS(result["warnings"].dump(), "--via ptrace");
  expect_refusal("readshim tune --io mmap -- true", "--io");
}

TEST_F(ServerSandbox, TuneSearchesUnderALoad) {
  const Json result = Json::parse(ok("readshim tune --runs 3 --format json" + kReady +
                                     "--load 'file_server ask 2000' -- file_server serve"));
  EXPECT_EQ(result["groups"][0]["read_bytes"], 2000 * kBytesForARequest);
  EXPECT_EQ(result["search"][0]["io"], "mmap@data");
  EXPECT_GT(result["search"][0]["runs"], 0);
}

}  // namespace
