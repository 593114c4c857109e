// `compare --live`. Its verdicts come from the clock, so these look at what was read, and how.
#include <re2/re2.h>

#include "tests/support/server_sandbox.h"

namespace {

bool has_match(const std::string& text, const char* pattern) { return RE2::PartialMatch(text, pattern); }

class Live : public ServerSandbox {
 protected:
  inline static const std::string kLive = "--live --slice 20ms" + kReady;
  inline static const std::string kEndless = " --load 'file_server ask-for 200000' ";

  static double rewritten_share_of_slices(const Json& arm) {
    double bytes = 0;
    double rewritten = 0;
    for (const Json& sample : arm["samples"]) {
      bytes += sample["read_bytes"].get<double>();
      rewritten += sample["rewritten_bytes"].get<double>();
    }
    return rewritten / bytes;
  }
};

TEST_F(Live, SlicesAreShortenedOnlyIfTheUserLeavesThemOpen) {
  const auto slice_with = [&](const std::string& options) {
    return compared(
        "--live --budget 0.5 --io mmap " + options + kReady + " --load 'while :; do sleep 1; done' " +
        "sh -c '(while :; do dd if=data of=/dev/null bs=16 status=none; done) & exec file_server serve'")
        ["server"]["slice_seconds"];
  };
  EXPECT_EQ(slice_with(""), 0.02);
  EXPECT_EQ(slice_with("--slice 100ms"), 0.1);
}

TEST_F(Live, IsOfferedForALoadWhoseTimeCannotRank) {
  // Each run asks more than the last, and the one that follows the advice goes on for long.
  write_file("load",
             "echo >> runs; test -e live && exec file_server ask-for 200000\n"
             "file_server ask $((100 * $(wc -l < runs))) >/dev/null");
  const auto advice = [&](const std::string& options) {
    const Json result =
        compared("--runs 1 --budget 0.5 " + options + kReady + "--load 'sh load' file_server serve");
    for (const Json& warning : result["warnings"]) {
      if (warning["id"] == "unequal-work") return warning["command"];
    }
    return Json("no warning");
  };
  EXPECT_TRUE(advice("--io mmap --cache cold").is_null());
  const std::string command = advice("--io mmap --vs 'file_server serve forks'").get<std::string>();
  EXPECT_CONTAINS(ok("touch live; " + command), "read rate");
}

TEST_F(Live, OneServerAndOneLoadServeEveryArmInShuffledOrder) {
  const Json result = compared(
      kLive + "--runs 12 --seed 1 --io mmap --io 'direct@nothing;mmap:window=64K@data' --io native " +
      "--load 'echo load >> starts; file_server ask-for 200000' " +
      "sh -c 'echo server >> starts; exec file_server serve daemon forks'");
  EXPECT_EQ(read_file("starts"), "server\nload\n");
  EXPECT_EQ(result["ranked_by"], "read_throughput");
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("load-ended"));
  std::set<int> places;
  for (const Json& arm : result["arms"]) {
    EXPECT_EQ(arm["runs"], 12);
    EXPECT_GT(arm["latency_ns"]["p50"].get<int>(), 0);
    EXPECT_GT(arm["throughput_bytes_per_second"].get<double>(), 0);
    EXPECT_TRUE(arm["peak_memory_bytes"].is_null());
    const bool rewrites = arm["io"] != "baseline" && arm["io"] != "native";
    EXPECT_NEAR(rewritten_share_of_slices(arm), rewrites ? 1 : 0, 0.3) << arm["io"];
  }
  for (const Json& sample : result["arms"][1]["samples"]) places.insert(sample["order"].get<int>() % 4);
  EXPECT_GT(places.size(), 2U);
}

TEST_F(Live, EndsWithTheLoadAndCountsNoMoreThanItRead) {
  const Json result = compared(kLive + "--io mmap --load 'file_server ask 3000 1000' file_server serve");
  EXPECT_FALSE(finding_ids(result["warnings"]).contains("load-ended"));
  uint64_t bytes = 0;
  for (const Json& arm : result["arms"]) {
    for (const Json& sample : arm["samples"]) bytes += sample["read_bytes"].get<uint64_t>();
  }
  EXPECT_GT(bytes, 0U);
  EXPECT_LT(bytes, 3000U * kBytesForARequest);
}

TEST_F(Live, AnArmThatChangesNothingIsNotApplied) {
  const Json result = compared(kLive + "--runs 3 --io mmap:min=1G" + kEndless + "file_server serve", 1);
  EXPECT_EQ(result["arms"][1]["verdict"], "not-applied");
  const std::string command = result["warnings"].at(0)["command"];
  EXPECT_CONTAINS(command, "--live");
  ok(command);
}

TEST_F(Live, AChangedStableFileIsAnError) {
  const Json result =
      compared(kLive + "--runs 3 --io mmap:stable" + kEndless + "file_server serve writes", 1);
  EXPECT_EQ(result["arms"][1]["verdict"], "unsafe");
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("file-changed"));
  EXPECT_TRUE(result["winner"].is_null());
}

TEST_F(Live, CtrlCGivesAResultThatWasCheckedForHarm) {
  const Result shown =
      run("set -m; readshim compare --format json " + kLive + "--io mmap:stable --load " +
          "'file_server ask-for 5000; touch loaded; file_server ask-for 200000' " +
          "file_server serve writes & until test -e loaded; do sleep 0.01; done; " + "kill -INT $!; wait $!");
  EXPECT_EQ(shown.status, 130);
  const Json result = Json::parse(shown.out);
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("file-changed"));
  EXPECT_FALSE(finding_ids(result["warnings"]).contains("load-ended"));
}

TEST_F(Live, RanksByTheLoadsOwnLog) {
  const Json result = compared(kLive +
                               "--runs 8 --io mmap --latencies log.csv --load 'REQUEST_LOG=log.csv "
                               "file_server ask-for 200000 100' file_server serve");
  EXPECT_EQ(result["ranked_by"], "request_latency");
  EXPECT_EQ(result["server"]["percentile"], 95);
  EXPECT_GT(result["server"]["ready_seconds"].get<double>(), 0);
  EXPECT_GT(result["arms"][1]["request_latency"]["p95"].get<double>(), 0);
  expect_error("readshim compare " + kLive +
                   "--io mmap --latencies none.csv --load 'file_server ask-for 2000' file_server serve",
               {"wrote no 'none.csv'"});
}

TEST_F(Live, SaysWhenRequestsFailOrOutlastTheirSlices) {
  write_file("load",
             "REQUEST_LOG=true.csv file_server ask-for 1500 100\n"
             "sed '2~2s/,.*/,100000000/; 3~10s/,.*/,/' true.csv > log.csv\n");
  const Json result = compared(kLive + "--io mmap --latencies log.csv --load 'sh load' file_server serve");
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("long-requests"));
  EXPECT_CONTAINS(message_of(result["warnings"], "failed-requests"), "under mmap");
}

TEST_F(Live, TuneSearchesAndConfirmsInOneServer) {
  const Json result = Json::parse(ok("readshim tune --format json --budget 3 " + kLive + kEndless +
                                     "sh -c 'echo server >> starts; exec file_server serve forks'"));
  EXPECT_EQ(read_file("starts"), "server\n");
  EXPECT_GT(result["search"].at(0)["runs"].get<int>(), 0);
  EXPECT_GT(rewritten_share_of_slices(result["arms"].at(1)), 0.7);
}

TEST_F(Live, WithNoLoadAServerIsRankedByItsStart) {
  const Json result = compared("--runs 2 --io mmap" + kReady + "sh -c 'sleep 0.1; exec file_server serve'");
  EXPECT_EQ(result["ranked_by"], "ready_seconds");
  EXPECT_GT(result["arms"][1]["rewritten_share"].get<double>(), 0.9);
  for (const Json& arm : result["arms"]) {
    EXPECT_GE(arm["ready_seconds"].get<double>(), 0.1);
    EXPECT_EQ(arm["ready_seconds"], arm["wall_seconds"]["median"]);
  }
  EXPECT_GE(traced(kReady + "file_server serve")["totals"]["read_bytes"].get<int>(), 1 << 20);
  EXPECT_GT(traced(kReady + "--load 'file_server ask 1' file_server serve")["totals"]["ready_seconds"]
                .get<double>(),
            0);
}

TEST_F(Live, WithRestartsEveryMetricHasAnInterval) {
  const Json result = compared(
      "--runs 3 --vs 'echo 200 ops/s, p95 5.000 ms' --metric '([0-9]+) ops' --metric 'p95 ([0-9.]+)' "
      "--higher-is-better echo 100 ops/s, p95 20.000 ms");
  const Json& second = result["arms"][1]["metrics"][1];
  EXPECT_EQ(second["higher_is_better"], false);
  EXPECT_NEAR(second["speedup"]["low"].get<double>(), 4, 0.01);
  EXPECT_NEAR(second["speedup"]["high"].get<double>(), 4, 0.01);
}

TEST_F(Live, ODirectIsNotTakenOff) {
  const Json result = compared(
      "--live --slice 20ms --runs 3 --io buffered --load 'sleep 200' sh -c "
      "'while :; do dd if=data of=/dev/null iflag=direct bs=64K status=none; done'",
      1);
  EXPECT_EQ(result["arms"][1]["verdict"], "not-applied");
  EXPECT_CONTAINS(result["warnings"].dump(), "leave out --live");
}

TEST_F(Live, AFailureSpoilsAllArms) {
  const std::string start = "readshim compare " + kLive + "--io mmap ";
  expect_error(start + "--load 'file_server ask-for 1500; file_server kill' file_server serve",
               {"exited with 7", "out of cheese"});
  expect_error(start + "--load 'file_server ask-for 1500; echo wrong >&2; exit 5' file_server serve",
               {"--load exited with 5", "wrong"});
  expect_error(start + "--load 'file_server ask 1' file_server serve",
               {"ended before a round", "make it last"});
  expect_error(start + "--load 'sleep 0.5' file_server serve", {"no read of a file"});
}

TEST_F(Live, RefusesWhatOutlastsASlice) {
  for (const auto& [options, words] : {std::pair{"--io mmap:advice=random", "advice stays"},
                                       {"--io 'mmap@a;buffered:nocache'", "nocache takes"},
                                       {"--io preread", "replaces the program's mappings"},
                                       {"--cache cold", "cannot keep a cache cold"},
                                       {"--io mmap --io mmap:offset=kernel", "offset=kernel in every rule"},
                                       {"--vs true", "--vs needs another"},
                                       {"--metric x", "cannot rank them"},
                                       {"--slice 1ms", "from 10ms"},
                                       {"--sweep n=$(seq -s, 1 32) --io mmap:min={n}", "31 rules"}}) {
    expect_refusal(std::string("readshim compare --live --load true ") + options + " touch started", words);
  }
  expect_refusal("readshim compare --live true", "add --load");
  expect_refusal("readshim compare --slice 1 true", "add --live");
  EXPECT_EQ(run("test -e started").status, 1);
}

TEST_F(Live, ThePostgresLabRunsBothWays) {
  if (run("ls /usr/lib/postgresql/*/bin/postgres || command -v postgres").status != 0)
    GTEST_SKIP() << "PostgreSQL is not installed";
  if (run("test $(id -u) != 0 || runuser -u postgres -- test -r \"$PWD/data\"").status != 0)
    GTEST_SKIP() << "the user postgres cannot reach the test folder";
  const std::string shown =
      ok("READSHIM_BUILT=1 $SOURCE/scripts/lab-postgres --scale 1 --runs 1 --seconds 8 | tr -s ' '");
  EXPECT_CONTAINS(shown, "last match mmap: 'tps = ");
  EXPECT_PRED2(has_match, shown, R"(rewritten\* 0% 99\.[5-9]%\n)");
  EXPECT_PRED2(has_match, shown, R"(rewritten\* 0% 99\.[5-9]% 0%\n)");
  EXPECT_LACKS(shown, "writes-its-input");
}

}  // namespace
