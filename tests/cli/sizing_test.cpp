// The figures by which people buy memory.
#include "tests/support/server_sandbox.h"

namespace {

class Sizing : public ServerSandbox {};

TEST_F(Sizing, MemoryIsTheTreesAndCountsASharedPageOnce) {
  make_data("data", 12 * kMiB);
  const Json result = compared("--runs 1 --io native workers at-once");
  for (const Json& arm : result["arms"]) {
    EXPECT_NEAR(arm["private_memory_bytes"].get<double>(), (16 + 4 * 8 + 1) * kMiB, 3 * kMiB);
    EXPECT_NEAR(arm["shared_memory_bytes"].get<double>(), 14 * kMiB, 3 * kMiB);
    EXPECT_EQ(arm["private_memory_accuracy"], "lower");
    EXPECT_LT(arm["peak_memory_bytes"], 44 * kMiB);
  }
}

TEST_F(Sizing, AServersPeakHasAWorkerThatHasEnded) {
  const Json result = compared("--runs 1 --io native" + kReady +
                               "--load 'file_server ask 9; sleep 0.2' file_server serve forks hoards");
  EXPECT_GT(result["arms"][0]["peak_memory_bytes"], 64 * kMiB);
}

TEST_F(Sizing, CopiesAreAddedUpOnlyIfTheirProcessesLivedTogether) {
  make_data("data", 4 * kMiB);
  const Json together = traced("--io preread:stable workers at-once")["totals"];
  EXPECT_EQ(together["load_memory_bytes"], 16 * kMiB);
  EXPECT_EQ(together["load_memory_accuracy"], "upper");
  const Json in_turn = traced("--io preread:stable workers in-turn")["totals"];
  EXPECT_EQ(in_turn["loaded_bytes"], 16 * kMiB);
  EXPECT_EQ(in_turn["load_memory_bytes"], 4 * kMiB);
  EXPECT_EQ(in_turn["load_memory_accuracy"], "exact");
}

TEST_F(Sizing, ANeedThatHasNotLevelledOffIsALowerBound) {
  ok("truncate -s 64M data log");
  const Json early = traced("looks_up read 8000 16384")["totals"];
  EXPECT_EQ(early["cache_need_is_growing"], true);
  EXPECT_EQ(early["cache_need_accuracy"], "lower");
  EXPECT_CONTAINS(ok("readshim report | tr -s '[:space:]' ' '"), "still growing");
  // A scan beside the lookups has first uses to the end, but needs no cache.
  for (const std::string beside : {"", " scan"}) {
    const Json settled = traced("looks_up read 8000 1024" + beside)["totals"];
    EXPECT_EQ(settled["cache_need_is_growing"], false) << beside;
    EXPECT_EQ(settled["cache_need_accuracy"], "exact") << beside;
  }
  EXPECT_EQ(traced("cksum data")["totals"]["cache_need_is_growing"], false);
}

TEST_F(Sizing, AMappingsNeedGrowsToo) {
  REQUIRE_FEATURE("first touches");
  REQUIRE_FEATURE("asynchronous userfaultfd");
  make_data("data", 32 * kMiB);
  EXPECT_EQ(traced("--touch exact looks_up map 4000 8192")["totals"]["cache_need_is_growing"], true);
  EXPECT_EQ(traced("--touch exact looks_up map 4000 128")["totals"]["cache_need_is_growing"], false);
  const Json then_idle = traced("--touch exact sh -c 'looks_up map 4000 8192; sleep 1'");
  EXPECT_EQ(then_idle["totals"]["cache_need_is_growing"], true);
}

TEST_F(Sizing, PagesTouchedAtStartUpAreNotTheLoadsWork) {
  REQUIRE_FEATURE("first touches");
  make_data("runtime", 32 * kMiB);
  const std::string server =
      "--io mmap" + kReady +
      "--warm-load 'sleep 0.05' --load 'sleep 0.05; file_server ask 100' file_server serve maps";
  const Json trace = traced(server);
  const Json& totals = trace["totals"];
  EXPECT_NEAR(totals["throughput_bytes_per_second"].get<double>() * trace["wall_seconds"].get<double>(),
              100 * kBytesForARequest, 10'000);
  EXPECT_EQ(totals["throughput_accuracy"], "lower");
  EXPECT_GT(totals["rewritten_share"], 0.99);
  EXPECT_EQ(totals["rewritten_share_accuracy"], "upper");
  EXPECT_LT(totals["cache_need_bytes"], 2 * kMiB);
  EXPECT_EQ(totals["cache_need_accuracy"], "lower");
  EXPECT_CONTAINS(ok("readshim report | tr -s '[:space:]' ' '"), "leaves out 32 MiB");
  const Json result = compared("--runs 1 " + server);
  EXPECT_EQ(result["profile"]["work_bytes"], 100 * kBytesForARequest);
  EXPECT_GT(result["arms"][1]["rewritten_share"], 0.99);
}

}  // namespace
