// `attach`, from outside and through a library on standby.
#include "tests/support/running_sandbox.h"

namespace {

using Attach = RunningSandbox;

TEST_F(Attach, TracepointsGiveEveryReadOfAProcessAndItsNewChildren) {
  REQUIRE_FEATURE("tracepoints");
  start("", "forks");
  const Json result = attached_during("{ file_server ask 100 1000; file_server ask 50 1000; }");
  const Json file = file_in(result, "data");
  EXPECT_EQ(file["read_bytes"].get<uint64_t>() + result["attached"]["unnamed_bytes"].get<uint64_t>(),
            150U * kBytesForARequest);
  EXPECT_EQ(file["touched_bytes"], 200 * 4096);
  EXPECT_EQ(result["via"], "attach");
  EXPECT_EQ(result["attached"]["reads_by"], "tracepoints");
  EXPECT_EQ(result["processes"].size(), 3U);
  EXPECT_LT(result["totals"]["unseen_bytes"].get<int>(), 4096);
  EXPECT_TRUE(result["exit_status"].is_null());
  EXPECT_CONTAINS(ok("readshim replay --runs 1 --io mmap"), "1,500 reads");
  ok("readshim prefetch && readshim diff readshim.trace readshim.trace");
}

TEST_F(Attach, ADescriptorThatIsReusedNeverLendsItsReadsToAnotherFile) {
  REQUIRE_FEATURE("tracepoints");
  make_data("other", 1 << 20);
  ok("on_cue reuses >/dev/null 2>&1 & echo $! > server.pid; until test -e ready; do sleep 0.01; done");
  const Json result = attached_during("touch go && until test -e done; do sleep 0.01; done");
  uint64_t bytes = result["attached"]["unnamed_bytes"];
  for (const Json& file : result["files"]) {
    const std::string path = file["path"];
    if (!path.ends_with("/data") && !path.ends_with("/other")) continue;
    EXPECT_EQ(file["read_bytes"], file["read_calls"].get<int>() * (path.ends_with("/data") ? 4096 : 100));
    bytes += file["read_bytes"].get<uint64_t>();
  }
  EXPECT_GE(bytes, 3000U * 4196);
  EXPECT_TRUE(finding_ids(result["findings"]).contains("unnamed-descriptors"));
  EXPECT_EQ(result["complete"], false);
}

TEST_F(Attach, EventsThatAreLostAreCounted) {
  REQUIRE_FEATURE("tracepoints");
  start("");
  const Json result = attached_during(
      "kill -STOP $a && file_server ask 40000 && kill -CONT $a && sleep 0.3 && file_server ask 10");
  EXPECT_GT(result["attached"]["lost_events"].get<int>(), 0);
  EXPECT_TRUE(finding_ids(result["findings"]).contains("lost-events"));
  EXPECT_EQ(result["totals"]["touched_accuracy"], "lower");
}

TEST_F(Attach, WithNoRightToTracepointsReadsAreUnknown) {
  if (run("refused perf true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  start("");
  const Json result = attached_during("file_server ask 100", "", "refused perf");
  EXPECT_TRUE(result["totals"]["read_bytes"].is_null());
  EXPECT_TRUE(file_in(result, "data")["read_bytes"].is_null());
  EXPECT_EQ(file_in(result, "data")["size"], 1 << 20);
  EXPECT_GE(result["totals"]["unseen_bytes"].get<int>(), 100 * kBytesForARequest);
  EXPECT_CONTAINS(message_of(result["findings"], "reads-unknown"), "READSHIM_STANDBY=1");
  ok("readshim run -q -o seen cat data > /dev/null");
  const std::string diff = ok("readshim diff readshim.trace seen");
  EXPECT_CONTAINS(diff, "read_bytes is unknown in the old run");
  EXPECT_EQ(diff.find("added"), std::string::npos) << diff;
}

TEST_F(Attach, PagesThatWerePresentBeforeAreShownApart) {
  make_data("mapped", 16 << 20);
  ok("on_cue touches >/dev/null 2>&1 & echo $! > server.pid; until test -e ready; do sleep 0.01; done");
  const Json file = file_in(attached_during("touch go && until test -e done; do sleep 0.01; done"), "mapped");
  constexpr int kLargestFolio = 2 << 20;
  EXPECT_EQ(file["mapped_bytes"], 16 << 20);
  EXPECT_NEAR(file["present_before_bytes"].get<int>(), 4 << 20, kLargestFolio);
  EXPECT_NEAR(file["touched_since_bytes"].get<int>(), 6 << 20, kLargestFolio);
  EXPECT_LE(file["first_touches"]["timed_bytes"].get<int>(), file["touched_since_bytes"].get<int>());
  EXPECT_EQ(file["touched_accuracy"], "upper");
  EXPECT_CONTAINS(file["hints"].dump(), "MADV_RANDOM");
  EXPECT_CONTAINS(ok("readshim report | tr -s '[:space:]' ' '"), "was present before");
}

TEST_F(Attach, OnStandbyTheLibraryGivesTheWholeTraceAgainAndAgain) {
  start(kStandby, "forks");
  for (const int requests : {100, 30, 70}) {
    ok("file_server ask 500");
    const Json result = attached_during("file_server ask " + std::to_string(requests), "--stacks");
    EXPECT_EQ(result["attached"]["reads_by"], "library");
    EXPECT_EQ(file_in(result, "data")["read_bytes"], requests * kBytesForARequest);
    EXPECT_EQ(result["complete"], true);
    if (has("call sites")) {
      EXPECT_CONTAINS(result["call_sites"].dump(), "file_server");
    }
  }
}

// With a file that has the same path here, and a host name and process numbers of its own.
TEST_F(Attach, FollowsAProcessIntoItsMounts) {
  make_data("theirs", 1 << 20);
  if (run("unshare -rmu mount --bind theirs data").status != 0)
    GTEST_SKIP() << "cannot make a mount namespace";
  ok(": > data");
  start("unshare -rmu sh -c 'hostname inside; mount --bind theirs data && " + kStandby + "exec \"$@\"' sh ");
  const Json file = file_in(attached_during("file_server ask 1000"), "data");
  EXPECT_EQ(file["read_bytes"], 1000 * kBytesForARequest);
  EXPECT_EQ(file["resident_bytes"]["end"], 1 << 20);
  ok("kill" + kPid);
  // The volume outlasts the process.
  const Json replayed = Json::parse(ok("readshim replay --format json --runs 1 --io mmap --changed-files"));
  EXPECT_EQ(replayed["replayed"]["read_bytes"], 1000 * kBytesForARequest);
}

TEST_F(Attach, AFileThatOnlyAContainerHasIsReachedWhileItRuns) {
  if (run("unshare -rm mount -t tmpfs none /mnt").status != 0)
    GTEST_SKIP() << "cannot make a mount namespace";
  start("unshare -rm sh -c 'mount -t tmpfs none /mnt && cp data /mnt && ln -sf /mnt/data data && " +
        kStandby + "exec \"$@\"' sh ");
  attached_during("file_server ask 1000");
  ok("readshim replay --runs 1 --io mmap --changed-files");
  ok("p=" + kPid.substr(1) + "; kill $p; while test -e /proc/$p/root/mnt; do sleep 0.01; done");
  expect_error("readshim replay --changed-files",
               {"outside the process's mounts", "while the process still runs"});
}

TEST_F(Attach, EndsWithItsTimeOrWithTheProcess) {
  start("");
  EXPECT_CONTAINS(run("readshim attach --for 200ms -o t" + kPid).err, "More: readshim report t");
  EXPECT_EQ(report("t")["attached"]["ended"], false);
  ok("sleep 1 & readshim attach -q -o t $!");
  EXPECT_EQ(report("t")["attached"]["ended"], true);
}

TEST_F(Attach, RefusesWhatIsNoProcess) {
  expect_refusal("readshim attach postgres", "pgrep -o");
  expect_refusal("readshim attach 4194305", "there is no process");
  expect_refusal("readshim attach $'1\\n2'", "several processes");
  expect_refusal("readshim attach 1 2", "one process");
  expect_refusal("readshim attach --for 0 1", "above 0");
  expect_refusal("readshim attach --io mmap $$", "only observes");
}

}  // namespace
