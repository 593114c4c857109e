// `readshim report` and `readshim export`.
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "tests/support/sandbox.h"

namespace {

class Report : public Sandbox {
 protected:
  // The page as a browser has it after running `script`.
  Result in_browser(const std::string& page, const std::string& script) const {
    write_file("test.html", page + "<script>" + script + "</script>");
    return run(
        std::string(
            "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
            "--disable-component-update --disable-sync --user-data-dir=$PWD/profile ") +
        (geteuid() == 0 ? "--no-sandbox" : "") + " --dump-dom file://$PWD/test.html");
  }

  void trace_odd_names() const {
    for (const std::string& name : kOddNames) write_file(name, std::string(name.size(), 'x'));
    ok("readshim run -q sh -c 'cat -- * >/dev/null'");
  }

  const std::vector<std::string> kOddNames{"quote\"', comma",
                                           "new\nline",
                                           "esc\033[31m",
                                           "<img src=x onerror=document.title=1>",
                                           "=1+2",
                                           "bad\xff",
                                           "bad\xfe",
                                           "bad\\xff",
                                           "a|b*c`d"};
};

TEST_F(Report, CallSitesHaveFunctionsLinesAndInlinedFrames) {
  REQUIRE_FEATURE("call sites");
  ok(R"(cp "$BUILD"/tests/programs/call_sites program; readshim run -q --stacks ./program)");
  const Json sites = report()["call_sites"];
  const auto site =
      std::find_if(sites.begin(), sites.end(), [](const Json& one) { return one["read_calls"] == 300; });
  ASSERT_NE(site, sites.end());
  const Json& frames = (*site)["frames"];
  EXPECT_CONTAINS(frames[0]["function"].dump(), "fetch_block");
  EXPECT_EQ(frames[0]["line"], std::stoi(ok(R"(grep -n 'pread(' "$SOURCE"/tests/programs/call_sites.cpp)")));
  EXPECT_EQ(frames[1]["function"], "load_index(int)");
  EXPECT_EQ(frames[2]["function"], "main");
  EXPECT_CONTAINS(ok("readshim report --by site"), "scan_rows (call_sites.cpp:");
  EXPECT_CONTAINS(ok("readshim export --format folded"), "main;scan_rows(int) 2000\n");

  ok("strip program");
  EXPECT_CONTAINS(ok("readshim report --by site"), "program+0x");
  EXPECT_FALSE(finding_ids(report()["findings"]).contains("binary-changed"));
  ok(R"(cp "$BUILD"/tests/programs/ends program)");
  EXPECT_TRUE(finding_ids(report()["findings"]).contains("binary-changed"));
  EXPECT_LACKS(report()["call_sites"].dump(), "ends.cpp");
}

TEST_F(Report, TellsPatternsApart) {
  make_data("data", 4 << 20);
  for (const auto& [way, kind] :
       {std::pair{"read", "sequential"}, {"read:12k", "strided"}, {"randread", "random"}}) {
    const Json file = file_in(
        traced(std::string("fio --name=j --filename=data --ioengine=psync --bs=4k --rw=") + way), "data");
    EXPECT_EQ(file["pattern"]["kind"], kind);
    EXPECT_EQ(file["request_bytes"]["p50"], 4096);
    EXPECT_EQ(file["pattern"]["page_aligned"], file["read_calls"]);
  }
}

TEST_F(Report, FiltersAndTop) {
  ok("for name in a.sst b.sst c.log; do echo 12345 > $name; done; readshim run -q cksum a.sst b.sst c.log");
  EXPECT_EQ(report("--path '*.sst'")["totals"]["read_bytes"], 12);
  EXPECT_EQ(report("--path './*' --exclude 'a*'")["files"].size(), 2U);
  EXPECT_CONTAINS(ok("readshim report --top 1"), "(2 more files)");
  EXPECT_EQ(ok("readshim report --top 2 --format csv | wc -l"), "3\n");
  EXPECT_CONTAINS(ok("readshim report --path '*.db'"), "matched no file");
}

TEST_F(Report, OddPathsStayHarmlessAndDistinct) {
  trace_odd_names();
  const Json files = report("--path './*'")["files"];
  std::set<std::string> paths;
  for (const Json& file : files) paths.insert(file["path"].get<std::string>());
  EXPECT_EQ(paths.size(), kOddNames.size());
  EXPECT_TRUE(paths.contains(folder() + "/new\nline"));
  for (const std::string command :
       {"report --top 99 --format text", "report --top 99 --format markdown", "report --format html",
        "report --format csv", "report --format json", "export --format csv", "export --format jsonl",
        "export --format perfetto", "export --format fio"}) {
    const std::string text = ok("readshim " + command);
    EXPECT_EQ(text.find_first_of("\033\xff\xfe"), std::string::npos) << command;
    EXPECT_LACKS(text, "new\nline") << command;
    if (command.ends_with("html") || command.ends_with("markdown")) {
      EXPECT_LACKS(text, "<img") << command;
    }
  }
  EXPECT_EQ(ok("readshim export --format csv > ../calls.csv; sqlite3 :memory: '.import --csv ../calls.csv c' "
               "\"select count(distinct path) from c where call = 'read' and path like '%/work/%'\""),
            std::to_string(kOddNames.size()) + "\n");
}

TEST_F(Report, ThePageWorksInABrowser) {
  if (run("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not installed";
  trace_odd_names();
  const std::string page = ok("readshim report --path './*' --format html");
  EXPECT_LACKS(page, "http:");
  EXPECT_LACKS(page, "https:");
  const Result dom = in_browser(page, R"(
    const table = document.querySelector('table.sortable');
    const first = () => { table.tHead.rows[0].cells[1].click(); return table.tBodies[0].rows[0].cells[1].textContent; };
    const drawn = [...document.querySelectorAll('svg')].filter(chart => chart.getBBox().height > 20).length;
    document.title = [first(), first(), document.images.length, drawn > 4].join();)");
  if (dom.err.find("No usable sandbox") != std::string::npos)
    GTEST_SKIP() << "chromium needs user namespaces";
  EXPECT_CONTAINS(dom.out, "<title>36 B,4 B,0,true</title>") << dom.err;
}

TEST_F(Report, ThePageStaysSmall) {
  ok("d=$(printf '\"%.0s' $(seq 250)); mkdir -p $d/$d/$d/$d && cd $d/$d/$d/$d && for i in $(seq 3000); do "
     "echo > $i; done; "
     "readshim run -q --stacks -o $OLDPWD/t cat *");
  EXPECT_LT(ok("readshim report --top 100000 --format html t").size(), 5'000'000U);
}

TEST_F(Report, ExportsHaveEveryCallInOrder) {
  ok("readshim run -q --io mmap shared_by_readers");
  const uint64_t reads = file_in(report(), "data")["read_calls"];
  std::istringstream lines(ok("readshim export --format jsonl"));
  uint64_t rows = 0;
  double time = 0;
  for (std::string line; std::getline(lines, line);) {
    const Json call = Json::parse(line);
    EXPECT_GE(call["start_ns"], time);
    time = call["start_ns"];
    rows +=
        call["call"] == "read" && call["path"] == folder() + "/data" && call["strategy"] == "mmap" ? 1 : 0;
  }
  EXPECT_EQ(rows, reads);
  EXPECT_GT(Json::parse(ok("readshim export --format perfetto"))["traceEvents"].size(), reads);
  expect_refusal("readshim export", "--format");
  expect_refusal("readshim export --format folded", "--stacks");
}

TEST_F(Report, FioReplaysTheLog) {
  make_data("data", 1 << 20);
  make_data("a space", 1000);
  ok("readshim run -q sh -c 'dd if=data bs=4k count=100; cat \"a space\"' >/dev/null");
  EXPECT_CONTAINS(run("readshim export --format fio -o reads.log").err, "a space");
  const Json replayed = file_in(traced("fio --name=replay --read_iolog=reads.log --ioengine=psync"), "data");
  EXPECT_EQ(replayed["read_calls"], 100);
  EXPECT_EQ(replayed["touched_bytes"], 409'600);
}

TEST_F(Report, SeveralHostsMakeOneReport) {
  const Json here = traced("call_sites");
  ok(R"(cp "$SOURCE"/tests/fixtures/v1/* readshim.trace)");
  const Json both = report("--path data");
  EXPECT_EQ(both["hosts"].size(), 2U);
  EXPECT_EQ(both["totals"]["read_calls"], 2 * file_in(here, "data")["read_calls"].get<int>());
}

TEST_F(Report, AVersion1TraceOpensWhole) {
  const Json result = report(R"("$SOURCE"/tests/fixtures/v1)");
  EXPECT_EQ(result["complete"], true);
  EXPECT_EQ(result["policy"], "mmap");
  EXPECT_EQ(result["processes"].size(), 3U);
  EXPECT_EQ(file_in(result, "data")["read_calls"], 320);
  EXPECT_EQ(file_in(result, "data")["rewritten_bytes"], 155'600);
  EXPECT_EQ(file_in(result, "data")["mapping_touched_bytes"], 8192 - 4096 + 123);
  EXPECT_EQ(result["call_sites"].size(), 3U);
}

TEST_F(Report, DamageGivesWhatCanBeReadOrOneError) {
  ok("seq 300000 > data; LD_PRELOAD=$SHIM READSHIM_TRACE=t dd if=data of=/dev/null bs=100; mv t/* whole; "
     "rmdir t");
  const auto patch = [](int offset, const char* bytes) {
    return "cp whole x; printf '" + std::string(bytes) +
           "' | dd of=x bs=1 conv=notrunc status=none seek=" + std::to_string(offset) + "; ";
  };
  for (
      const std::string& damage :
      {std::string("head -c 30000 whole > x; "),
       patch(
           9000,
           R"(\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377)"),
       patch(23, R"(\177)")}) {
    const Json result = Json::parse(ok(damage + "ulimit -v 300000; readshim report --format json x"));
    EXPECT_EQ(result["complete"], false) << damage;
    EXPECT_GT(result["totals"]["read_calls"], 100) << damage;
  }
  expect_refusal(patch(8, R"(\2)") + "readshim report x", "newer");
  expect_refusal(": > x; readshim report x", "empty");
  expect_refusal("readshim report data", "not a readshim trace");
  expect_refusal("mkfifo pipe; readshim report pipe", "cannot be opened");
  expect_refusal("mkdir empty; readshim report empty", "holds no trace");
  expect_refusal("readshim report", "readshim run");
}

TEST_F(Report, AGrowingTraceIsIncomplete) {
  const Json result =
      Json::parse(ok("readshim run -q -o t sh -c 'ends last; readshim report --format json t'"));
  EXPECT_EQ(result["complete"], false);
  EXPECT_GE(result["processes"].size(), 2U);
}

TEST_F(Report, OutputIsWholeOrAbsentAndNeverSomeoneElses) {
  ok("readshim run -q true; echo mine > notes; ln -s notes link; readshim report -o again; readshim report "
     "--format json -o again");
  expect_refusal("readshim report -o notes", "--force");
  expect_refusal("readshim report -o link", "--force");
  expect_refusal("readshim report -o /dev/full", "No space left");
  expect_refusal("readshim report > /dev/full", "No space left");
  expect_refusal("ulimit -f 1; readshim report --format html -o page", "too large");
  EXPECT_EQ(ok("cat notes; ls -A | xargs"), "mine\nagain link notes readshim.trace\n");
}

TEST_F(Report, AFileThatOnlyLooksLikeOursOrWasEditedIsKept) {
  ok("readshim run -q true; echo 'fio version 3 iolog' > mine.log; echo '# readshim notes' > mine.md");
  expect_refusal("readshim export --format fio -o mine.log", "--force");
  expect_refusal("readshim report -o mine.md", "--force");
  if (setxattr((folder() + "/mine.md").c_str(), "user.probe", "1", 1, 0) != 0)
    GTEST_SKIP() << "this file system keeps no extended attributes";
  ok("readshim export --format csv -o calls && readshim export --format csv -o calls");
  expect_refusal("readshim report -o notes; echo 'my notes' >> notes; readshim report -o notes", "--force");
}

TEST_F(Report, AMappedFileTakesNoPatternFromItsHeader) {
  make_data("data", 4 << 20);
  const Json file = file_in(traced("sh -c 'head -c 100 data >/dev/null; touches data 1 exit'"), "data");
  EXPECT_EQ(file["read_bytes"], 100);
  EXPECT_TRUE(file.at("pattern").is_null());
}

TEST_F(Report, ColourOnlyOnATerminal) {
  ok("readshim run -q true");
  EXPECT_CONTAINS(ok("TERM=xterm NO_COLOR= script -qec 'readshim report' /dev/null"), "\033[1m");
  EXPECT_LACKS(ok("TERM=xterm NO_COLOR=1 script -qec 'readshim report' /dev/null"), "\033");
}

}  // namespace
