// `compare` and `tune` run no arm that could do harm, and do not let one that did win.
#include "tests/support/systems_sandbox.h"

namespace {

class SafeArms : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 4 * kMiB);
  }
  static std::string arms_of(const Json& result) {
    std::string arms;
    for (const Json& arm : result["arms"]) arms += arm["io"].get<std::string>() + " ";
    return arms;
  }
  const std::string small_reads_ = "dd if=data of=/dev/null bs=512 status=none";
};

TEST_F(SafeArms, ARefusalComesBeforeTheRaceWithACommandThatWorks) {
  const Result refused = run("readshim compare --runs 2 --io mmap --io buffered:chunk=64K " + small_reads_);
  EXPECT_CONTAINS(refused.err, "buffered:chunk=64K will not be timed");
  const size_t start = refused.err.find("readshim compare");
  ASSERT_NE(start, std::string::npos) << refused.err;
  const std::string command = refused.err.substr(start, refused.err.find('\n', start) - start);
  const Json result = compared(command.substr(strlen("readshim compare")));
  EXPECT_EQ(arms_of(result), "baseline mmap buffered:chunk=64K,stable ");
  EXPECT_GT(result["arms"][2]["rewritten_share"], 0.95);
}

TEST_F(SafeArms, AWordIsAddedOnlyByTheUser) {
  EXPECT_LACKS(arms_of(compared("--runs 1 " + small_reads_)), "stable");
  const Json given = compared("--runs 1 --stable --libc-only " + small_reads_);
  EXPECT_CONTAINS(arms_of(given), "mmap:stable,libc-only ");
  EXPECT_EQ(given["assurances"], Json({"stable", "libc-only"}));
}

TEST_F(SafeArms, NoCopyIsKeptOfAFileThatChangedDuringTheProfile) {
  write_file("job",
             "echo $READSHIM_IO >> tried; printf x | dd of=data conv=notrunc status=none; " + small_reads_);
  EXPECT_TRUE(finding_ids(compared("--runs 1 --stable sh job")["warnings"]).contains("not-stable"));
  ok("readshim tune --budget 2 --stable sh job");
  const std::string tried = read_file("tried");
  EXPECT_CONTAINS(tried, "mmap:no-races");
  for (const char* word : {"stable", "buffered:chunk", "preread"}) EXPECT_LACKS(tried, word);
}

TEST_F(SafeArms, AnErrorFindingBarsAnArmFromFurtherRuns) {
  write_file("job", "echo $READSHIM_IO >> tried; inline_calls mixed > /dev/null");
  const Json result = compared("--runs 3 --io mmap:no-races,libc-only sh job", 1);
  EXPECT_EQ(result["arms"][1]["verdict"], "unsafe");
  EXPECT_TRUE(result["winner"].is_null());
  EXPECT_EQ(ok("grep -c mmap tried"), "1\n");
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("unsafe-position"));
}

TEST_F(SafeArms, WrittenFilesAreOutputUnlessTheyVaryByThemselves) {
  write_file(
      "job",
      "date +%N > log; { cksum data; echo ${READSHIM_IO%%mmap*} | grep buffered; } > new; mv new result");
  const Json result = compared("--runs 2 --io mmap --io buffered:nocache sh job", 1);
  EXPECT_EQ(result["arms"][1]["same_output"], true);
  EXPECT_EQ(result["arms"][2]["verdict"], "changed-output");
  EXPECT_EQ(result["compared"]["files"], Json({folder() + "/result"}));
  EXPECT_EQ(result["compared"]["varying_files"], Json({folder() + "/log"}));
  EXPECT_CONTAINS(run("readshim compare --runs 2 --io mmap sh job").out, "/result");
}

TEST_F(SafeArms, AFileMustBeWrittenByEachRunWhereverItIsRenamedTo) {
  for (const std::string job :
       {"case $READSHIM_IO in mmap*) ;; *) echo x > out;; esac",
        "rm -rf d; mkdir -p t.$$/e; echo $READSHIM_IO | grep mmap > t.$$/e/out.so; mv t.$$ d"}) {
    write_file("job", "cksum data; " + job);
    const Json result = compared("--runs 2 --io mmap sh job", 1);
    EXPECT_EQ(result["arms"][1]["verdict"], "changed-output") << job;
    EXPECT_EQ(result["compared"]["files"].size(), 1U) << job;
  }
}

TEST_F(SafeArms, AFileThatGetsANewNameInEachRunIsLeftOut) {
  const Json result = compared("--runs 2 --io mmap sh -c 'cksum data; rm -f job.*; echo same > job.$$'");
  EXPECT_EQ(result["arms"][1]["same_output"], true);
  EXPECT_EQ(result["compared"]["varying_files"].size(), 1U);
}

TEST_F(SafeArms, AWordIsSuggestedOnlyForTheRulesThatNeedItAndIfItMayBeTrue) {
  EXPECT_CONTAINS(
      run("readshim compare --runs 1 --io 'buffered:chunk=64K@data;direct@*.x' " + small_reads_).err,
      "--io 'buffered:chunk=64K,stable@data;direct@*.x'");
  REQUIRE_TRAPS();
  const std::string findings = traced("--io mmap inline_by_the_million")["findings"].dump();
  EXPECT_CONTAINS(findings, "libc-only, which may not be true");
  EXPECT_LACKS(findings, "mmap:libc-only");
}

TEST_F(SafeArms, PrepareDoesNotOutliveReadshim) {
  ok("readshim compare --prepare 'echo $$ > pid; exec sleep 60' cksum data & "
     "until [ -s pid ]; do sleep 0.05; done; kill -9 $!; "
     "for i in $(seq 200); do grep -qs 'State:.*S' /proc/$(cat pid)/status || exit 0; sleep 0.05; done; exit "
     "1");
}

}  // namespace
