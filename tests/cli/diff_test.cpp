#include "tests/support/sandbox.h"

namespace {

// Two runs in different folders, whose tables have different numbers. The new one reads twice as much of
// them.
class Diff : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    ok(R"(mkdir -p main/db branch/db && cd main/db && truncate -s 1M 000012.sst 000013.sst CURRENT old.log
          cd ../../branch/db && truncate -s 1M 00004{0,1,2,3}.sst CURRENT && cd ../..
          readshim run -q -o old sh -c 'md5sum main/db/*' && readshim run -q -o new sh -c 'md5sum branch/db/*')");
  }

  Json diff(const std::string& arguments, int status = 0) const {
    const Result result = run("readshim diff --format json " + arguments);
    EXPECT_EQ(result.status, status) << arguments << result.err;
    return Json::parse(result.out);
  }
};

TEST_F(Diff, MatchesFilesAcrossFoldersAndNumbers) {
  const Json result = diff("old new");
  EXPECT_EQ(result["totals"]["read_bytes"]["old"], report("old")["totals"]["read_bytes"]);
  EXPECT_EQ(result["totals"]["read_bytes"]["new"], report("new")["totals"]["read_bytes"]);
  const Json tables = file_in(result, "branch/db/*.sst");
  EXPECT_EQ(tables["old_path"], folder() + "/main/db/*.sst");
  EXPECT_EQ(tables["read_bytes"], (Json{{"old", 2 << 20}, {"new", 4 << 20}, {"growth", 1.0}}));
  EXPECT_EQ(file_in(result, "CURRENT")["status"], "same");
  EXPECT_EQ(file_in(result, "old.log")["status"], "removed");
  EXPECT_EQ(result["groups"][0]["files"]["old"], 2);
  EXPECT_EQ(result["groups"][0]["files"]["new"], 4);
}

TEST_F(Diff, NamesFindingsThatCameAndWent) {
  ok("readshim run -q -o small dd if=main/db/CURRENT of=/dev/null bs=128");
  EXPECT_TRUE(finding_ids(diff("old small")["findings"]["added"]).contains("small-reads"));
  EXPECT_TRUE(finding_ids(diff("small old")["findings"]["removed"]).contains("small-reads"));
}

TEST_F(Diff, TheGateHoldsAtItsLimit) {
  const std::string tables = "--path '*.sst' --max-growth ";
  EXPECT_EQ(diff(tables + "touched_bytes=100% old new")["gate"]["met"], true);
  EXPECT_EQ(diff(tables + "'touched_bytes = 99' old new", 2)["gate"]["limits"][0]["verdict"], "exceeded");
  diff(tables + "read_bytes=0% new old");
  diff(tables + "read_bytes=500% --max-growth read_calls=5% old new", 2);
}

TEST_F(Diff, AnUnknownFigureFailsTheGate) {
  ok("readshim run -q -o unseen static_program");
  EXPECT_EQ(diff("--max-growth read_bytes=10% old unseen", 2)["gate"]["limits"][0]["verdict"], "unknown");
}

TEST_F(Diff, AGateDoesNotPassOnWhatItCannotCompare) {
  expect_refusal("readshim diff --path 'main/db/*.sst' --max-growth read_bytes=1% old new",
                 "would check nothing");
  diff("--path '/**/db/*.sst' --max-growth read_bytes=1% old new", 2);
  ok("readshim run -q -o counted --log counts sh -c 'md5sum branch/db/*'");
  const Json result = diff("--to 10m --max-growth read_bytes=10% counted new", 2);
  EXPECT_EQ(result["gate"]["limits"][0]["verdict"], "unknown");
  EXPECT_EQ(result["totals"]["read_bytes"]["old_accuracy"], "upper");
}

TEST_F(Diff, ASavedResultShowsTheSameInEveryFormat) {
  ok("readshim diff --format json -o saved.json old new");
  for (const std::string format : {"text", "csv", "markdown", "html"}) {
    const std::string fresh = ok("readshim diff --format " + format + " old new");
    EXPECT_CONTAINS(fresh, ".sst");
    EXPECT_EQ(ok("readshim report --format " + format + " saved.json"), fresh);
  }
}

TEST_F(Diff, BadInputIsRefused) {
  expect_refusal("readshim diff old", "two traces");
  expect_refusal("readshim diff old nowhere", "nowhere");
  expect_refusal("readshim diff --max-growth touched=10% old new", "touched_bytes");
  expect_refusal("readshim diff --max-growth read_bytes old new", "FIGURE=PERCENT");
  expect_refusal("readshim diff --path '*.none' old new", "matches no file");
}

TEST_F(Diff, ARunThatFailedOrWasKilledFailsTheGate) {
  run("readshim run -q -o failed sh -c 'md5sum main/db/CURRENT; exit 3'");
  ok("readshim run -q -o lost sh -c 'md5sum main/db/CURRENT; sh -c \"kill -KILL \\$$\"; true'");
  const std::string gate = "--max-growth read_bytes=1000% ";
  EXPECT_EQ(diff(gate + "old failed", 2)["new"]["exit_status"], 3);
  EXPECT_CONTAINS(run("readshim diff " + gate + "old failed").out, "not met: the new run exited with 3.");
  EXPECT_CONTAINS(run("readshim diff " + gate + "failed old").out, "not met: the old run exited with 3.");
  EXPECT_CONTAINS(ok("readshim diff old failed"), "(exited with 3)");
  const Json lost = diff(gate + "old lost", 2);
  EXPECT_EQ(lost["new"]["complete"], false);
  EXPECT_EQ(lost["gate"]["limits"][0]["verdict"], "unknown");
}

TEST_F(Diff, AFailureIsKnownWithoutALauncher) {
  const std::string by_hand = "LD_PRELOAD=$SHIM READSHIM_TRACE=";
  ok(by_hand + "good sh -c 'md5sum main/db/CURRENT; grep x main/db/CURRENT; exit 0'");
  run(by_hand + "by_exit md5sum main/db/CURRENT missing; " + by_hand +
      "by_shell sh -c 'cksum /dev/null; exit 3'");
  EXPECT_TRUE(diff("--max-growth read_bytes=10% old good")["new"]["exit_status"].is_null());
  EXPECT_EQ(diff("--max-growth read_bytes=10% old by_exit", 2)["new"]["exit_status"], 1);
  EXPECT_EQ(diff("--max-growth read_bytes=10% old by_shell", 2)["new"]["exit_status"], 3);
}

TEST_F(Diff, AProcessThatWasKilledUnderPtraceFailsTheGate) {
  REQUIRE_FEATURE("ptrace");
  for (const std::string signal : {"KILL", "SEGV"}) {
    ok("readshim run -q --via ptrace -o lost sh -c 'cksum main/db/CURRENT; sh -c \"kill -" + signal +
       " \\$$\"; true'");
    EXPECT_CONTAINS(run("readshim diff --max-growth read_bytes=10% old lost").out,
                    "not met: the new run lost 1 process to a signal.");
  }
}

TEST_F(Diff, TwoUpperBoundsDoNotMeetTheGate) {
  make_data("data", 8 << 20);
  const auto verdict = [&](const std::string& touch, int stride, int status) {
    ok("readshim run -q -o few --touch " + touch + " touches data 8 munmap");
    ok("readshim run -q -o more --touch " + touch + " touches data " + std::to_string(stride) + " munmap");
    return diff("--max-growth touched_bytes=10% few more", status)["gate"]["limits"][0]["verdict"];
  };
  EXPECT_EQ(verdict("bound", 1, 2), "unknown");
  EXPECT_CONTAINS(run("readshim diff --max-growth touched_bytes=10% few more | xargs").out, "--touch exact");
  REQUIRE_FEATURE("exact counting");
  EXPECT_EQ(verdict("exact", 1, 2), "exceeded");
  EXPECT_EQ(verdict("exact", 8, 0), "met");
}

}  // namespace
