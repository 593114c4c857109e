// `readshim compare`. Verdicts here come from a metric that the program prints, never from the clock.
#include "tests/support/sandbox.h"

namespace {

class Compare : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 1 << 20);
    // Reads the file, and claims a time that depends on the policy.
    write_file("bench",
               "cksum data; case $READSHIM_IO in mmap*) t=1,000;; buffered*) t=8,000.0;; *) t=2e3;; esac; "
               "echo \"p95 = $t us\" >&2");
  }
};

TEST_F(Compare, SuggestsCommandsByItsPathIfItIsNotOnPath) {
  const Json result = Json::parse(ok(
      R"(PATH=/usr/bin "$BUILD"/readshim compare --format json --runs 3 --no-races --io mmap cksum data)"));
  EXPECT_CONTAINS(
      ok("PATH=/usr/bin; { " + result["replay_commands"].get<std::string>() + " --runs 1; } 2>&1"),
      "readshim replay:");
}

TEST_F(Compare, AHopelessRunEndsWithItsOwnReadsAndWritesAllThatItWould) {
  // Under the policy it waits until it has lost, and then traces a read of its own.
  write_file("slow", R"(cksum data
    if [ -n "$READSHIM_UNTIL" ]; then
      while [ $(date +%s%6N) -lt $((READSHIM_UNTIL + 20000)) ]; do sleep 0.1; done
      READSHIM_TRACE=$PWD/late READSHIM_LOG=calls head -c 100 data > /dev/null
    fi
    cksum data > written)");
  ok("readshim compare --format json -o result.json --budget 4 --no-races --io mmap sh slow");
  const Json arm = Json::parse(read_file("result.json"))["arms"][1];
  EXPECT_EQ(arm["samples"][0]["was_cut_short"], true);
  EXPECT_EQ(arm["speedup"]["low"], 0);
  EXPECT_EQ(arm["wall_seconds_accuracy"], "lower");
  EXPECT_TRUE(arm["cpu_seconds"].is_null());
  EXPECT_EQ(arm["same_output"], true);
  EXPECT_GT(arm["rewritten_share"].get<double>(), 0.9) << "of the part before the cut";
  EXPECT_EQ(read_file("written"), ok("cksum data"));
  const Json late = file_in(report("late"), "data");
  EXPECT_EQ(late["rewritten_bytes"], 0);
  EXPECT_GT(fallback_calls(late, "out-of-time"), 0U);
  EXPECT_CONTAINS(ok("readshim report result.json"), "under 0.");
  EXPECT_LACKS(read_file("result.json"), "fell back");
  EXPECT_CONTAINS(
      ok("readshim report --format csv result.json | cut -d, -f2- | rev | cut -d, -f3 | rev | xargs"),
      "wall_seconds_accuracy exact lower");
}

TEST_F(Compare, WhatADirectRunCachesAfterItsCutIsNotHeldAgainstIt) {
  REQUIRE_FEATURE("direct I/O");
  write_file("slow", R"sh(cksum data
    while [ $(date +%s%6N) -lt $((${READSHIM_UNTIL:-0} + 20000)) ]; do sleep 0.1; done
    cksum data)sh");
  EXPECT_EQ(compared("--cache cold --budget 1 --io direct sh slow")["arms"][1]["samples"][0]["was_cut_short"],
            true);
}

TEST_F(Compare, SaysWhatAPortOfLuceneWouldAdd) {
  ok("mv data _0.cfs && echo 1 > segments_1 && sed -i 's/cksum data/cksum _0.cfs segments_1/' bench");
  const std::string words =
      compared("--runs 3 --metric 'p95.*' --no-races --io mmap sh bench")["reasons"].dump();
  EXPECT_CONTAINS(words, "Lucene's own mapping does neither, so by a rough estimate it would save another");
}

TEST_F(Compare, RanksByTheMetric) {
  const Json result =
      compared("--runs 4 --metric 'p95.*' --io mmap --io buffered:chunk=256K,stable --io native sh bench");
  EXPECT_EQ(result["winner"], "mmap");
  EXPECT_EQ(result["ranked_by"], "metric");
  std::set<int> orders;
  for (const auto& [index, verdict, speedup] :
       {std::tuple{0, "baseline", 1.0}, {1, "faster", 2.0}, {2, "slower", 0.25}, {3, "no-difference", 1.0}}) {
    const Json& arm = result["arms"][index];
    EXPECT_EQ(arm["verdict"], verdict);
    EXPECT_NEAR(arm["speedup"]["estimate"].get<double>(), speedup, 1e-9);
    EXPECT_EQ(arm["runs"], 4);
    EXPECT_TRUE(arm["same_output"].is_null());
    for (const Json& sample : arm["samples"]) {
      EXPECT_EQ(sample["order"].get<int>() / 4, sample["round"]);
      orders.insert(sample["order"].get<int>());
    }
  }
  EXPECT_EQ(orders.size(), 16U);
  EXPECT_GT(result["arms"][1]["rewritten_share"], 0.95);
  EXPECT_EQ(result["arms"][1]["samples"][0]["metric_text"], "p95 = 1,000 us");
  EXPECT_EQ(result["metric_unit"], "us");
  EXPECT_EQ(ok(result["preload_line"].get<std::string>() + " 2>&1 >/dev/null"), "p95 = 1,000 us\n");
  EXPECT_EQ(
      compared("--runs 3 --higher-is-better --metric '= (\\S+)' --io mmap --io buffered:nocache sh bench")
          ["winner"],
      "buffered:nocache");
}

TEST_F(Compare, StopsEarlyOnALoserAndCallsTooFewRunsInconclusive) {
  const Json arms = compared("--metric 'p95.*' --io mmap --io buffered:nocache sh bench")["arms"];
  EXPECT_EQ(arms[1]["runs"], 8);
  EXPECT_EQ(arms[2]["runs"], 3);
  const Json few = compared("--runs 2 --metric 'p95.*' --io mmap sh bench");
  EXPECT_EQ(few["arms"][1]["verdict"], "inconclusive");
  EXPECT_TRUE(few["winner"].is_null());
  EXPECT_EQ(few["rounds_needed"], 3);
  EXPECT_CONTAINS(compared("--runs 2 --metric 'p95.*' --io buffered:nocache sh bench")["conclusion"].dump(),
                  "lost by far");
}

TEST_F(Compare, TheBaselineHasNoShimAndTimedRunsNoLog) {
  compared(
      "--runs 2 --warmup 1 --io mmap sh -c 'cksum data; echo \"${LD_PRELOAD:+shim}$READSHIM_LOG\" >> seen'");
  // One of the baseline's runs finds that it writes this file differently each time.
  EXPECT_EQ(ok("sort seen | uniq -c | xargs"), "5 2 shimcalls 3 shimoff\n");
}

TEST_F(Compare, ChangedOutputOrStatusFails) {
  for (const std::string change :
       {"echo $READSHIM_IO", "test -z \"$READSHIM_IO\"",
        "head -c 9000000 /dev/zero; echo ${READSHIM_IO:-none}; head -c 9000000 /dev/zero"}) {
    const Json result = compared("--runs 3 --io mmap sh -c 'cksum data; " + change + "'", 1);
    EXPECT_EQ(result["arms"][1]["verdict"], "changed-output") << change;
    EXPECT_EQ(result["arms"][1]["same_output"], false);
  }
}

TEST_F(Compare, AnUnsteadyBaselinePointsToCheck) {
  const std::string program = " --runs 3 --io mmap sh -c 'cksum data > sum; date +%N'";
  const Json unsteady = compared(program);
  EXPECT_EQ(unsteady["compared"]["stdout"], false);
  EXPECT_EQ(unsteady["compared"]["files"], Json({folder() + "/sum"}));
  EXPECT_TRUE(
      compared("--runs 3 --io mmap sh -c 'cksum data; date +%N'")["arms"][1]["same_output"].is_null());
  EXPECT_CONTAINS(message_of(unsteady["warnings"], "baseline-differs"), "Give --check");
  EXPECT_EQ(compared("--check 'cat sum'" + program)["arms"][1]["same_output"], true);
}

TEST_F(Compare, AFailingBaselineStopsItAndShowsItsStderr) {
  const Result result = run("readshim compare sh -c 'echo broken >&2; exit 4'");
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.err, "exited with 4");
  EXPECT_CONTAINS(result.err, "broken");
}

TEST_F(Compare, AnArmThatChangesNothingIsNotApplied) {
  for (const auto& [policy, words] : {std::pair{"mmap:min=1G", "min=0"},
                                      {"buffered", "already reads this way"},
                                      {"mmap@none", "matched no file"}}) {
    const Json arm = compared(std::string("--runs 3 --io ") + policy + " cksum data", 1)["arms"][1];
    EXPECT_EQ(arm["verdict"], "not-applied");
    EXPECT_CONTAINS(arm["reason"].get<std::string>(), words);
  }
  EXPECT_EQ(compared("--runs 1 --io native:advice=random cksum data")["arms"][1]["runs"], 1);
  EXPECT_CONTAINS(compared("--runs 1 static_program", 1)["warnings"].dump(), "static-program");
}

TEST_F(Compare, ATrivialChangeIsNotAppliedAndTheAdviceIs) {
  make_data("small", 50'000);
  for (const std::string arguments :
       {"--io mmap sh -c 'head -c 100 data; touches data 1 exit'", "--io mmap cksum small",
        "--io buffered:chunk=256K bash -c 'exec 3<>data; read -N 500000 -u 3'"}) {
    const Json result = compared("--runs 1 --prepare true " + arguments, 1);
    EXPECT_EQ(result["arms"][1]["verdict"], "not-applied") << arguments;
    EXPECT_LT(result["arms"][1]["rewritten_share"].get<double>(), 0.01);
    const std::string command = result["warnings"].at(0)["command"];
    EXPECT_CONTAINS(command, "--runs 1 --prepare true");
    ok(command);
  }
}

TEST_F(Compare, ThroughputIsAnArmsOwnOrNull) {
  const Json same = compared("--runs 1 --io mmap cksum data")["arms"][1];
  EXPECT_NEAR(
      same["throughput_bytes_per_second"].get<double>() * same["wall_seconds"]["median"].get<double>(),
      1 << 20, 20'000);
  // More work under a policy, and then less whenever calls are logged.
  for (const std::string more : {"[ \"$READSHIM_IO\" = mmap ]", "[ \"$READSHIM_LOG\" != calls ]"}) {
    const Json result =
        compared("--runs 1 --io mmap sh -c 'cksum data; " + more + " && cksum data >&2; true'");
    for (const Json& arm : result["arms"])
      EXPECT_TRUE(arm.at("throughput_bytes_per_second").is_null()) << more;
    EXPECT_CONTAINS(result["reasons"].dump(), "different amounts");
  }
}

TEST_F(Compare, TimeDoesNotRankUnequalWork) {
  write_file("more", "cksum data; [ \"$READSHIM_IO\" = mmap ] && cksum data >&2; sh bench");
  const Json result = compared("--runs 2 --io mmap sh more");
  EXPECT_CONTAINS(result["warnings"].dump(), "unequal-work");
  EXPECT_CONTAINS(result["conclusion"].dump(), "time cannot rank them. Use --metric");
  EXPECT_TRUE(result.at("rounds_needed").is_null());
  for (const std::string fair : {"--metric 'p95.*' sh more", "sh bench"})
    EXPECT_EQ(compared("--runs 1 --io mmap " + fair).dump().find("unequal-work"), std::string::npos) << fair;
}

TEST_F(Compare, AFileThatChangesUnderStableRulesOutAWin) {
  write_file("changes", "sh bench; [ \"$READSHIM_LOG\" != off ] || echo >> data");
  const Json result = compared("--runs 3 --metric 'p95.*' --io mmap:stable sh changes", 1);
  EXPECT_EQ(result["arms"][1]["verdict"], "unsafe");
  EXPECT_TRUE(result.at("winner").is_null());
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("file-changed"));
}

TEST_F(Compare, TheProfileSuggestsArms) {
  const auto arms = [&](const std::string& command) {
    return compared("--runs 1 " + command)["arms"].dump();
  };
  EXPECT_CONTAINS(arms("dd if=data of=/dev/null bs=4k"), "direct:chunk=1M");
  EXPECT_CONTAINS(arms("touches data 1 exit"), "native:advice=random");
  EXPECT_CONTAINS(arms("--cache cold fio --name=j --filename=data --rw=randread --ioengine=psync --thread "
                       "--output=/dev/null"),
                  "mmap:advice=random");
  REQUIRE_FEATURE("direct I/O");
  EXPECT_CONTAINS(arms("dd if=data of=/dev/null bs=64k iflag=direct"), R"("io":"buffered")");
}

TEST_F(Compare, AWarmProfileIsRepeatedIfItWasNotWarm) {
  REQUIRE_FEATURE("direct I/O");
  make_data("large", 16 << 20);
  write_file("first_cold",
             R"(echo >>runs; [ $(wc -l <runs) -le 2 ] && dd if=large iflag=nocache count=0 status=none
      [ -n "$READSHIM_TRACE" ] && [ "${READSHIM_IO:-native}" = native ] && echo >>profiles; dd if=large of=/dev/null bs=64k)");
  ok("sync large; readshim compare --runs 1 --io mmap -- sh first_cold");
  EXPECT_EQ(read_file("profiles"), "\n\n");
}

TEST_F(Compare, SetsTheCacheBeforeEveryRun) {
  REQUIRE_FEATURE("direct I/O");
  const Json cold = compared("--runs 3 --cache cold --input data --io mmap cksum");
  for (const Json& sample : cold["arms"][0]["samples"]) EXPECT_GE(sample["device_bytes"], 1 << 20);
  EXPECT_EQ(cold["warnings"], Json::array());
  const Json warm = compared("--runs 3 --prepare 'dd if=data iflag=nocache count=0' --io mmap cksum data");
  EXPECT_LT(warm["arms"][0]["device_bytes"].get<double>(), 1 << 19);
  const Json renamed = compared(
      "--runs 1 --cache cold --io mmap --prepare 'rm -f new.*; cp data $(mktemp new.XXXXXX)' sh -c 'cat "
      "new.* | cksum'");
  EXPECT_CONTAINS(renamed["warnings"].dump(), "was gone by the next run");
  compared(
      "--runs 1 --cache cold --io mmap sh -c 'test \"$READSHIM_IO\" = native && readshim doctor data > "
      "cached; cksum data'");
  EXPECT_CONTAINS(read_file("cached"), " 0 B of 1 MiB")
      << "the baseline's latency must come from a cold profile";
  const Json in_memory = compared(
      "--runs 1 --cache cold --io mmap cksum $(f=/dev/shm/readshim-test-$$; cp data $f; echo $f | tee name)");
  ok("rm \"$(cat name)\"");
  EXPECT_TRUE(finding_ids(in_memory["warnings"]).contains("not-evicted"));
}

TEST_F(Compare, WarnsOfAProgramThatWritesItsInput) {
  const std::string program = " --runs 1 --io mmap sh -c 'cksum data >/dev/null; echo more >> data'";
  EXPECT_TRUE(finding_ids(compared(program)["warnings"]).contains("writes-its-input"));
  EXPECT_FALSE(finding_ids(compared("--prepare 'truncate -s 1M data'" + program)["warnings"])
                   .contains("writes-its-input"));
}

TEST_F(Compare, WarnsOfAWarmRunThatReachedTheDevice) {
  REQUIRE_FEATURE("direct I/O");  // and so a disk
  ok("sync data");
  const Json result =
      compared("--runs 1 --io mmap sh -c 'dd if=data iflag=nocache count=0 status=none; cksum data'");
  EXPECT_CONTAINS(message_of(result["warnings"], "warm-run-reached-device"), "should have been warm");
}

TEST_F(Compare, WarnsOfFilesThatDoNotFitInMemory) {
  write_file("limited",
             R"(mount -t tmpfs none /sys/fs/cgroup && echo 524288 > /sys/fs/cgroup/memory.max && "$@")");
  if (run("unshare -rm sh limited grep -q ^0:: /proc/self/cgroup").status != 0)
    GTEST_SKIP() << "no mount namespace in which to feign a limit of cgroup v2";
  const Json result =
      Json::parse(ok("unshare -rm sh limited readshim compare --format json --runs 1 --io mmap cksum data"));
  EXPECT_CONTAINS(message_of(result["warnings"], "working-set-exceeds-memory"), "there is 512 KiB of memory");
}

TEST_F(Compare, WarnsOfAProfileThatFailed) {
  write_file("fails_in_profile",
             R"(cksum data; [ -z "$READSHIM_TRACE" ] || [ "$READSHIM_IO" != native ] || exit 7)");
  const Json result = compared("--runs 1 --io mmap sh fails_in_profile");
  EXPECT_CONTAINS(message_of(result["warnings"], "profile-failed"), "the program exited with 7");
  EXPECT_EQ(result["arms"][1]["runs"], 1);
}

TEST_F(Compare, SweepsAndEveryFormat) {
  const std::string command =
      "readshim compare --runs 3 --sweep c=4K,64K,1M --io 'buffered:chunk={c},stable' --format ";
  EXPECT_EQ(ok(command + "csv cksum data | cut -d, -f1 | tr -d '\"' | xargs"),
            "io baseline buffered:chunk=4K buffered:chunk=64K buffered:chunk=1M\n");
  EXPECT_CONTAINS(ok(command + "html cksum data"), "across the sweep");
  EXPECT_CONTAINS(ok(command + "markdown cksum data"), "| verdict | baseline |");
  EXPECT_CONTAINS(ok(command + "text cksum data"), "largest process");
}

TEST_F(Compare, CtrlCEndsTheChildAndPrintsWhatWasMeasured) {
  write_file(
      "hangs",
      "cksum data; echo >> runs; if [ $(wc -l < runs) -gt 10 ]; then echo $$ > pid; exec sleep 100; fi");
  const Result result =
      run("readshim compare --runs 50 --format json --io mmap sh hangs & until [ -s pid ]; do sleep 0.05; "
          "done; kill -INT $!; wait $!");
  EXPECT_EQ(result.status, 130);
  EXPECT_GE(Json::parse(result.out)["arms"][1]["runs"], 3);
  EXPECT_CONTAINS(message_of(Json::parse(result.out)["warnings"], "interrupted"), "measured until then");
  EXPECT_NE(run("kill -0 $(cat pid)").status, 0);
}

TEST_F(Compare, BadInputIsRefused) {
  expect_refusal("readshim compare --io direkt touch ran", "did you mean 'direct'?");
  expect_refusal("readshim compare --sweep c=4K --io mmap touch ran", "{c}");
  expect_refusal("readshim compare --runs 0 touch ran", "whole number");
  expect_refusal("readshim compare --budget soon touch ran", "seconds");
  expect_refusal("readshim compare --metric '(' touch ran", "bad --metric");
  expect_refusal("readshim compare --input none touch ran", "--input");
  expect_refusal("readshim compare -o none/out touch ran", "cannot write");
  EXPECT_NE(run("test -e ran").status, 0);
  expect_refusal("readshim compare --metric 'p99.*' sh bench", "no number");
  expect_refusal("readshim compare --metric 't ([0-9.]+)' echo t 1,5", "only a part of '1,5'");
  expect_refusal("readshim compare --timeout 1h true", "500ms");
  expect_refusal("readshim compare --timeout 50ms sleep 100", "raise --timeout");
}

TEST_F(Compare, TheCacheStateCanBeSwept) {
  make_data("data", 4 << 20);
  const std::string sweep = "--sweep c=warm,cold --cache {c} --io mmap:no-races --runs 3 ";
  ok("readshim compare --format json -o result.json " + sweep + "cksum data");
  const Json result = Json::parse(read_file("result.json"));
  EXPECT_TRUE(result["cache"].is_null());
  EXPECT_EQ(result["cache_sweep"][0]["cache"], "cold");
  EXPECT_EQ(result["cache_sweep"][1]["cache"], "warm");
  EXPECT_EQ(result["arms"].size(), 4U);
  EXPECT_EQ(result["arms"][1]["cache"], "cold");
  EXPECT_CONTAINS(ok("readshim report result.json"), "\nAt --cache cold\n");
  expect_refusal("readshim compare --sweep m=1G --memory {m} " + sweep + "true", "only one at a time");
  REQUIRE_FEATURE("direct I/O");
  EXPECT_GE(result["arms"][0]["device_bytes"], 4 << 20);
}

TEST_F(Compare, AnInputThatOneRunWouldUseUpIsRefused) {
  make_data("lines", 1 << 20);
  expect_refusal("readshim compare --io mmap cksum <(seq 9)", "only the first run could read /dev/fd/");
  expect_refusal("readshim compare --vs 'cksum <&5' cksum lines 5<lines",
                 "only the first run could read <&5");
  // Each of these gives every run all of it.
  EXPECT_EQ(compared("--runs 1 --io native cksum /dev/fd/5 5<lines")["arms"][1]["same_output"], true);
  EXPECT_EQ(compared("--runs 1 --io native bash -c 'cksum <(cat lines)'")["arms"][1]["same_output"], true);
}

TEST_F(Compare, AnArmWithAFailedRunFailsTheGate) {
  const Json result = compared(
      "--runs 3 --min-speedup 0.00001 --metric '(.*)' --vs 'echo >> runs; test $(wc -l < runs) != 3 && echo "
      "1.000' echo 1.000",
      2);
  EXPECT_EQ(result["arms"][1]["failed_runs"], 1);
  EXPECT_CONTAINS(result["reasons"][0].get<std::string>(), "failed in 1 of");
}

}  // namespace
