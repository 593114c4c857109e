// The case book, and what else leads a user from a trace to a fix. No test here depends on how long a run
// takes.
#include <sstream>

#include "tests/support/sandbox.h"

namespace {

class Advice : public Sandbox {
 protected:
  // The first finding that has a command, run as it is printed.
  Json follow(const Json& report) const {
    const std::string command = report["findings"][0]["command"];
    const size_t options = command.find(" --");
    return Json::parse(ok(command.substr(0, options) + " --runs 3 --format json" + command.substr(options)));
  }
};

class CaseBook : public Advice {
 protected:
  void expect_causes(const std::string& cache) const {
    ok("case_book make 128");
    std::istringstream cases(ok("case_book list"));
    size_t tried = 0;
    for (std::string name, its_cache, finding, set; cases >> name >> its_cache >> finding >> set;) {
      if (its_cache != cache) continue;
      SCOPED_TRACE(name);
      ++tried;
      EXPECT_EQ(ok("case_book " + name), ok("case_book " + name + " fixed"));
      if (set == "held-out") continue;  // a test would make the advisor fit them
      if (cache == "warm") ok("cat data small/* > /dev/null");
      const std::string command = (cache == "cold" ? "--cache cold case_book " : "case_book ") + name;
      Json findings = traced(command)["findings"];
      // CPU time is sampled by the tick, so a short run may leave open whether a prefault was used.
      if (findings.at(0)["id"] == "mostly-touched") {
        EXPECT_CONTAINS(findings[0]["command"].get<std::string>(), "--touch exact");
        findings = traced("--touch exact " + command)["findings"];
      }
      EXPECT_EQ(finding_ids(findings).count(finding), 1U) << findings;
    }
    EXPECT_GE(tried, 8U);
  }
};

TEST_F(CaseBook, EachColdCaseHasItsCause) {
  REQUIRE_FEATURE("direct I/O");
  expect_causes("cold");
}

TEST_F(CaseBook, EachWarmCaseHasItsCause) {
  REQUIRE_FEATURE("direct I/O");
  expect_causes("warm");
}

TEST_F(Advice, ARunThatWasColdByItselfIsComparedCold) {
  REQUIRE_FEATURE("direct I/O");
  ok("case_book make 64 && dd if=data iflag=nocache count=0 status=none");
  const Json result = follow(traced("case_book lucene-merge"));
  EXPECT_EQ(result["cache"], "cold");
  EXPECT_EQ(result["arms"][1]["io"], "native:advice=normal");
  EXPECT_LT(result["arms"][1]["major_faults"].get<double>() * 8,
            result["arms"][0]["major_faults"].get<double>());
  expect_refusal("readshim run --cache warm true", "cannot warm");
}

TEST_F(Advice, AVerdictSaysWhenItDependsOnTheLengthOfTheRun) {
  REQUIRE_FEATURE("direct I/O");
  ok("case_book make 128");
  // The metric makes the hint win, whatever the times are.
  write_file("job",
             "case_book numpy-rows > /dev/null; [ -n \"$READSHIM_IO\" ] && echo 1.000 || echo 2.000\n");
  const std::string options = "--io native:advice=random --metric '[0-9.]+' --runs 3 sh job";
  EXPECT_CONTAINS(message_of(compared("--cache cold " + options)["warnings"], "depends-on-length"),
                  "a longer run may reverse");
  EXPECT_EQ(finding_ids(compared(options)["warnings"]).count("depends-on-length"), 0U);
}

TEST_F(Advice, SQLiteGetsItsOwnSettingAndACommandThatTestsIt) {
  ok("sqlite3 a.data 'create table t(id integer primary key, v); insert into t select value, zeroblob(500) "
     "from generate_series(1, 40000)'");
  write_file("q.sql",
             "select sum(length(v)) from generate_series(1, 60000) s cross join t on id = s.value * 7919 % "
             "40000;\n");
  const Json report = traced("sqlite3 a.data < q.sql");
  EXPECT_CONTAINS(message_of(report["findings"], "hot-random-reads"),
                  "In SQLite, the change to try is PRAGMA mmap_size");
  const Json own = follow(report)["arms"][2];
  EXPECT_EQ(own["name"], "SQLite setting");
  EXPECT_EQ(own["same_output"], true);
  const Json mapped = traced("sh -c '" + std::string(own["io"]) + " < q.sql'");
  EXPECT_GT(file_in(mapped, "a.data")["mapped_bytes"], 16 << 20);
}

TEST_F(Advice, ARuntimesFilesAreNotDataUnlessPathSaysSo) {
  ok("mkdir -p venv/lib/python3.12 jre/lib");
  for (const char* name : {"venv/lib/python3.12/big.py", "jre/lib/modules", "app.jar", "a.bin", "b.bin"})
    make_data(name, 1 << 20);
  const std::string files = "venv/lib/python3.12/big.py jre/lib/modules app.jar a.bin b.bin";
  const std::string command = " md5sum " + files + " " + files;
  const Json totals = traced(command)["totals"];
  EXPECT_NEAR(totals["cache_need_bytes"].get<double>(), 2 << 20, 256 << 10);
  EXPECT_EQ(compared("--io native --runs 1" + command)["cache_files"], 2);
  EXPECT_EQ(compared("--io native --runs 1 --exclude b.bin" + command)["cache_files"], 1);
  EXPECT_EQ(
      compared("--io native --runs 1 --path '*.jar' --path 'jre/**' --path a.bin" + command)["cache_files"],
      3);
  expect_refusal("readshim compare --path '*.sst'" + command, "matches no file");
}

TEST_F(Advice, TuneKeepsToTheFilesThatPathNames) {
  make_data("a.bin", 1 << 20);
  make_data("b.dat", 1 << 20);
  const Json tuned =
      Json::parse(ok("readshim tune --no-races --path '*.dat' --runs 3 --format json sh -c 'for f in a.bin "
                     "b.dat; do dd if=$f of=/dev/null bs=16 status=none; done'"));
  ASSERT_GT(tuned["search"].size(), 0U);
  for (const Json& trial : tuned["search"])
    EXPECT_TRUE(std::string(trial["io"]).ends_with("@b.dat")) << trial;
}

TEST_F(Advice, NamesAndMargins) {
  const std::string arms = "--metric '[0-9.]+' --runs 5 --vs 'echo 104.00' --name 'new <build>' ";
  const Json named = compared(arms + "--higher-is-better echo 100.00");
  EXPECT_EQ(named["winner"], "echo 104.00");
  EXPECT_CONTAINS(std::string(named["conclusion"]), "new <build> wins");
  for (const char* margin : {"5", "5%", "'5 %'"})
    EXPECT_EQ(compared(arms + "--margin " + margin + " echo 100.00")["arms"][1]["verdict"], "no-difference");
  EXPECT_CONTAINS(ok("readshim compare --format html " + arms + "echo 100.00"), "new &lt;build&gt;");
  expect_refusal("readshim compare --margin 0.05 true", "write 5% or 0.05%");
  expect_refusal("readshim compare --margin five true", "takes a percentage");
  expect_refusal("readshim compare --io mmap --name x true", "follows none");
  expect_refusal("readshim compare --vs true --name x --vs : --name x true", "another arm's name");
}

TEST_F(Advice, APageLeadsWithItsFindingsAndNamesTheFolderOnce) {
  make_data("a.bin", 1 << 20);
  ok("readshim run -q dd if=a.bin of=/dev/null bs=16 status=none");
  const std::string page = ok("readshim report --format html");
  EXPECT_LT(page.find("class='finding"), page.find("class=verdict"));
  EXPECT_NE(page.find(folder()), std::string::npos);
  EXPECT_EQ(page.find(folder()), page.rfind(folder()));
}

}  // namespace
