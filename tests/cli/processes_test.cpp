// How `readshim compare` treats the processes that it starts, and their input.
#include "tests/support/sandbox.h"

namespace {

class Processes : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 1 << 20);
  }

  std::set<std::string> warnings_of(const std::string& command) const {
    return finding_ids(Json::parse(ok(command))["warnings"]);
  }

  const std::string kCompare = "readshim compare --runs 1 --io mmap --format json ";
};

TEST_F(Processes, ADetachedProcessIsCounted) {
  // It fills 32 MiB of memory, and holds the pipe that the command waits on.
  const Json result =
      compared("--runs 1 --io mmap sh -c 'cksum data; setsid -f dd if=/dev/zero bs=32M count=1 | wc -c'");
  for (const Json& arm : result["arms"]) EXPECT_GE(arm["peak_memory_bytes"], 32 << 20);
}

TEST_F(Processes, FiguresThatTheKernelDiscardedAreNull) {
  if (run("command -v perl").status != 0) GTEST_SKIP() << "perl is not installed";
  const Json result =
      compared(R"(--runs 1 --io mmap perl -e '$SIG{CHLD} = "IGNORE"; fork or exec "cksum data"; wait')");
  EXPECT_TRUE(result["arms"][1].at("cpu_seconds").is_null());
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("uncounted-processes"));
}

TEST_F(Processes, WhatARunLeavesBehindIsEndedBeforeTheNext) {
  write_file("leaves", "cksum data; ! kill -0 $(cat pid) || exit 1; setsid sleep 100 & echo $! > pid");
  EXPECT_TRUE(
      warnings_of("mkdir ../tmp; TMPDIR=$PWD/../tmp " + kCompare + "sh leaves").contains("left-running"));
  EXPECT_NE(run("kill -0 $(cat pid)").status, 0);
  EXPECT_EQ(ok("ls ../tmp"), "");
}

TEST_F(Processes, NothingOutlivesAKilledReadshim) {
  EXPECT_EQ(
      ok("mkfifo held; " + kCompare + "sh -c 'setsid sleep 1000 > held' & exec < held; kill -9 $!; cat"), "");
}

TEST_F(Processes, WhatPrepareStartsLivesOn) {
  ok("mkfifo go answer");
  compared(
      "--runs 1 --io mmap --prepare '! mkdir once || (read x < go; echo out; echo err >&2; echo alive > "
      "answer) &' "
      "cksum data");
  EXPECT_EQ(ok("timeout 60 sh -c 'echo > go; cat answer'"), "alive\n");
}

TEST_F(Processes, AHungArmIsEndedAndTheOthersGoOn) {
  const Json result = compared(
      "--runs 1 --timeout 2 --io mmap --io native sh -c 'cksum data; [ \"$READSHIM_IO\" != mmap ] || sleep "
      "1000'",
      1);
  EXPECT_EQ(result["arms"][1]["verdict"], "timed-out");
  EXPECT_EQ(result["arms"][2]["runs"], 1);
  EXPECT_CONTAINS(result["warnings"].dump(), "Under mmap");
}

TEST_F(Processes, AFailureDoesNotThrowAwayTheRest) {
  const Json once = compared("--runs 4 --io mmap sh -c 'cksum data; echo >> runs; [ $(wc -l < runs) != 6 ]'");
  EXPECT_EQ(once["arms"][1]["runs"], 4);
  EXPECT_TRUE(finding_ids(once["warnings"]).contains("failed-runs"));
  const Json cut =
      compared("--runs 9 --io mmap --prepare 'echo >> n; [ $(wc -l < n) -le 9 ]' cksum data", 125);
  EXPECT_EQ(cut["arms"][1]["runs"], 3);
  EXPECT_CONTAINS(message_of(cut["warnings"], "cut-short"), "--prepare exited with 1");
}

TEST_F(Processes, AFileOnStdinIsGivenToEveryRunAndAPipeIsLeftAlone) {
  const std::string program = kCompare + "sh -c 'cksum data; cat >> seen'";
  EXPECT_EQ(ok("printf 'a\\nb\\n' > list; { read x; " + program + " >/dev/null; cat; } < list; xargs < seen"),
            "b\nb b b b b b\n");
  EXPECT_EQ(warnings_of("mkfifo pipe; exec <> pipe; " + program), std::set<std::string>());
  EXPECT_EQ(warnings_of("exec <> pipe; echo kept > pipe; " + program + "; read x; echo $x > rest"),
            std::set<std::string>{"stdin-ignored"});
  EXPECT_EQ(read_file("rest"), "kept\n");
}

TEST_F(Processes, APromptGetsTheTerminal) {
  write_file(
      "asks",
      kCompare +
          "-o result --prepare 'stty echo < /dev/tty' sh -c 'read x < /dev/tty; echo $x >> got; cksum data'");
  ok("seq 5 | script -qec 'sh asks' /dev/null");
  EXPECT_EQ(ok("xargs < got"), "1 2 3 4 5\n");
  EXPECT_CONTAINS(read_file("result"), "used-terminal");
}

}  // namespace
