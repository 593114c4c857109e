// `readshim run`, and the library without it.
#include "tests/support/sandbox.h"

namespace {

class Run : public Sandbox {};

TEST_F(Run, KeepsStreamsAndStatus) {
  const Result result = run("echo in | readshim run -q sh -c 'cat; echo err >&2; exit 3'");
  EXPECT_EQ(result.out, "in\n");
  EXPECT_EQ(result.err, "err\n");
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(run("readshim run -q ends term").status, 128 + SIGTERM);
  EXPECT_EQ(ok("readshim run -qo t echo -q --io x"), "-q --io x\n");
}

TEST_F(Run, PassesSignalsOn) {
  EXPECT_EQ(
      ok("readshim run -q sh -c 'trap \"echo got; exit\" USR1; touch ready; while :; do sleep 0.05; done' & "
         "until [ -e ready ]; do sleep 0.05; done; kill -USR1 $!; wait $!"),
      "got\n");
}

TEST_F(Run, SummaryFitsAScreenAndLeadsWithTheFileThatMatters) {
  make_data("big", 2 << 20);
  const std::string summary =
      run("touch a b; for i in $(seq 30); do echo $i > f$i; done; readshim run sha256sum /etc/passwd f* big")
          .err;
  EXPECT_LE(std::ranges::count(summary, '\n'), 24);
  EXPECT_LT(summary.find("/work/big\n"), summary.find("/work/f"));
  EXPECT_CONTAINS(summary, "system file");
  EXPECT_LACKS(summary, "\033");
}

TEST_F(Run, CountsAreExact) {
  make_data("data", 1'000'000);
  const Json result = traced(
      "--io mmap sh -c 'dd if=data bs=1000 count=300 skip=100; dd if=data bs=1000 count=200' >/dev/null "
      "2>&1");
  const Json file = file_in(result, "data");
  EXPECT_EQ(file["read_calls"], 500);
  EXPECT_EQ(file["read_bytes"], 500'000);
  EXPECT_EQ(file["rewritten_bytes"], 500'000);
  EXPECT_EQ(file["touched_bytes"], 400'000);
  EXPECT_EQ(file["reread_bytes"], 100'000);
  EXPECT_EQ(file["touched_accuracy"], "exact");
  EXPECT_EQ(file["pattern"]["kind"], "sequential");
  EXPECT_LE(file["latency_ns"]["p50"].get<double>(), file["latency_ns"]["max"].get<double>());
  EXPECT_EQ(result["complete"], true);
  EXPECT_EQ(result["totals"]["unseen_bytes"], 0);
}

TEST_F(Run, TheFirstMatchingRuleServesAFile) {
  ok("mkdir -p a/b && ln -s a/b/real.log link");
  for (const char* name : {"x.sst", "a/b/real.log", "other"}) make_data(name, 200'000);
  const Json result = traced(
      "--io ' MMAP : Min=0 @ *.sst; buffered:chunk=64k@a/**/*.log; native@x.*; mmap@none;' sh -c 'cd a; "
      "cksum ../x.sst ../link ../other'");
  EXPECT_EQ(file_in(result, "x.sst")["strategy"], "mmap");
  EXPECT_EQ(file_in(result, "real.log")["strategy"], "buffered");
  EXPECT_EQ(file_in(result, "other")["rewritten_bytes"], 0);
  EXPECT_CONTAINS(result["findings"].dump(), "'none' matched no file");
}

TEST_F(Run, AFileIsAnInodeOverItsLifetime) {
  ok("readshim run -q sh -c 'for i in 1 2 3; do head -c 100000 /dev/zero > new; ln new kept$i; mv new x; "
     "cksum x; done'");
  const Json successive = report("--path x");
  EXPECT_EQ(successive["totals"]["touched_bytes"], 300'000);
  EXPECT_EQ(successive["totals"]["reread_bytes"], 0);
  make_data("a", 100'000);
  if (run("test $(stat -c %W a) != 0").status != 0) GTEST_SKIP() << "this file system keeps no birth times";
  const Json files = traced("sh -c 'cksum a; ln a link; cksum link; rm link; mv a b; cksum b'");
  EXPECT_EQ(file_in(files, "b")["read_bytes"], 300'000);
  EXPECT_EQ(file_in(files, "b")["touched_bytes"], 100'000);
  EXPECT_EQ(report("--path link")["totals"]["touched_bytes"], 100'000);
}

TEST_F(Run, ABaseNameGlobMatchesTheNameThatWasOpened) {
  make_data("blob", 200'000);
  ok("ln -s blob model.gguf");
  const Json result = traced("--io 'mmap@*.gguf' cksum model.gguf");
  EXPECT_GT(file_in(result, "blob")["rewritten_bytes"], 190'000);
  EXPECT_FALSE(finding_ids(result["findings"]).contains("glob-matched-nothing"));
  EXPECT_EQ(report("--path '*.gguf'")["totals"]["read_bytes"], 200'000);
  EXPECT_EQ(report("--path './*' --exclude '*.gguf'")["totals"]["read_bytes"], 0);
}

TEST_F(Run, ASuggestedCommandRunsAsPrintedFromAnywhere) {
  make_data("in put", 1 << 20);
  ok("readshim run -q dd bs=16 of=/dev/null < 'in put'");
  const Json findings =
      Json::parse(ok("cd .. && readshim report --format json work/readshim.trace"))["findings"];
  std::string command = findings.at(0)["command"];
  command.insert(command.find(" --io"), " --runs 1 --format json");
  for (const Json& arm : Json::parse(ok("cd / && " + command))["arms"]) EXPECT_EQ(arm["runs"], 1);
}

TEST_F(Run, NoCommandIsSuggestedThatWouldLackItsInput) {
  make_data("data", 1 << 20);
  const std::string summary =
      run("mkfifo pipe; exec <> pipe; echo query > pipe; readshim run dd if=data of=/dev/null bs=16").err;
  EXPECT_CONTAINS(summary, "small-reads");
  EXPECT_CONTAINS(summary, "piped-input");
  EXPECT_LACKS(summary, "try:");
}

TEST_F(Run, ALiveFolderIsNotTakenAndAReportShowsTheLiveRun) {
  ok("readshim run -q echo older");
  const std::string inner = "readshim report --format json > live; true";
  ok("readshim run -q sh -c '" + inner + "'");
  EXPECT_EQ(Json::parse(read_file("live"))["command"][2], inner);
  EXPECT_CONTAINS(read_file("live"), "still in progress");
  expect_refusal("readshim run -q -o t readshim run -o t true", "in use by another run");
  expect_refusal("LD_PRELOAD=$SHIM READSHIM_TRACE=u sh -c 'readshim run -o u true'", "in use by process");
}

TEST_F(Run, AProcessThatOutlivesTheCommandIsStillTraced) {
  make_data("data", 100'000);
  ok("mkdir ../tmp; mkfifo go done");
  const std::string readshim = "TMPDIR=$PWD/../tmp readshim run ";
  EXPECT_CONTAINS(run(readshim + "sh -c '(read x < go; cksum data; exec echo > done) >/dev/null 2>&1 &'").err,
                  "Still running");
  ok("echo > go; cat done");
  EXPECT_EQ(file_in(report(), "data")["read_bytes"], 100'000);
  ok("mv ../tmp ../gone");
  EXPECT_CONTAINS(report()["findings"].dump(), "later reads may be missing");
  ok("mv ../gone ../tmp; " + readshim + "true; " + readshim + "true");
  EXPECT_EQ(ok("ls ../tmp"), "");
}

TEST_F(Run, TotalsStayExactWithoutRecords) {
  make_data("data", 2'000'000);
  for (const std::string options : {"--max-trace 8K", "--max-trace 0", "--log counts"}) {
    const Json result = traced(options + " dd if=data of=/dev/null bs=100 count=20000");
    const Json file = file_in(result, "data");
    EXPECT_EQ(file["read_calls"], 20'000) << options;
    EXPECT_EQ(file["read_bytes"], 2'000'000);
    EXPECT_EQ(file["touched_accuracy"], "upper");
    EXPECT_EQ(result["dropped_calls"] > 15'000, options != "--log counts");
    EXPECT_EQ(result["complete"], options == "--log counts");
  }
  EXPECT_TRUE(file_in(report(), "data")["latency_ns"]["p50"].is_null());
  EXPECT_TRUE(traced("--log off cksum data")["totals"]["read_bytes"].is_null());
}

TEST_F(Run, TheTraceIsSmallPrivateAndHoldsNoContent) {
  ok("yes SECRET | head -c 20000000 > data");
  ok("readshim run -q fio --name=j --filename=data --rw=randread --bs=64 --ioengine=psync "
     "--number_ios=100000 --thread --invalidate=0");
  EXPECT_LE(std::stoi(ok("cat readshim.trace/* | wc -c")), 16 * 100'000);
  EXPECT_EQ(ok("stat -c %a readshim.trace readshim.trace/* | sort -u"), "600\n700\n");
  EXPECT_EQ(run("grep -r SECRET readshim.trace").status, 1);
}

TEST_F(Run, EveryFinishedReadIsThereOnceUnderItsProcess) {
  for (const auto& [way, readers] : {std::pair{"workers", 4U}, {"exec", 3U}, {"term", 1U}, {"kill", 1U}}) {
    run(std::string(R"(readshim run -q --io mmap "$BUILD"/tests/programs/ends )") + way);
    const Json result = report("--path data");
    EXPECT_EQ(result["totals"]["read_calls"], 100 * readers) << way;
    ASSERT_EQ(result["processes"].size(), readers) << way;
    for (const Json& process : result["processes"]) EXPECT_EQ(process["read_calls"], 100) << way;
    EXPECT_EQ(result["complete"], readers > 1) << way;
  }
  ok("readshim run -q sh -c 'sh -c \"cksum data; true\"; true'");
  EXPECT_CONTAINS(ok("readshim report --by process"), "  \\_ cksum data");
}

TEST_F(Run, TheLossIsCountedWhenTheTraceCannotGrow) {
  const Json limited = traced("file_size_limit");
  EXPECT_GT(limited["dropped_calls"], 1000);
  EXPECT_EQ(file_in(limited, "data")["read_calls"], 3000);
  if (run("unshare -rm true").status != 0) GTEST_SKIP() << "no user namespace in which to mount a small disk";
  const Json full = Json::parse(ok(
      "mkdir small; unshare -rm sh -c 'mount -t tmpfs -o size=64k none small && "
      "readshim run -q -o small/t dd if=data of=/dev/null bs=10 && readshim report --format json small/t'"));
  expect_refusal(
      "unshare -rm sh -c 'mount -t tmpfs -o ro none small && LD_PRELOAD=$SHIM READSHIM_TRACE=small cksum "
      "data'",
      "cannot write to the folder", 0);
  EXPECT_EQ(full["complete"], false);
  EXPECT_EQ(file_in(full, "data")["read_bytes"], (1 << 20) + 123);
}

TEST_F(Run, BadInputIsRefusedBeforeAnythingRuns) {
  write_file("plain", "text");
  expect_refusal("readshim run --io mmpa touch ran", "did you mean 'mmap'?");
  expect_refusal("readshim run --io mmap:windw=1M touch ran", "did you mean 'window'?");
  expect_refusal("readshim run --io direct:chunk=1K touch ran", "at least 4K");
  expect_refusal("readshim run --stack touch ran", "did you mean '--stacks'?");
  expect_refusal("readshim run --touch exat touch ran", "did you mean 'exact'?");
  expect_refusal("readshim run --max-trace lots touch ran", "such as 100M");
  expect_refusal("readshim run -o /proc/none touch ran", "choose another folder");
  expect_refusal("readshim run -o plain touch ran", "not a folder");
  expect_refusal("readshim run --io", "--io");
  expect_refusal("readshim run", "no command");
  expect_refusal("readshim comapre", "did you mean 'compare'?");
  expect_refusal("readshim run no-such-program", "check its name", 127);
  expect_refusal("readshim run ./plain", "executable", 126);
  EXPECT_EQ(ok("ls"), "plain\n");
}

TEST_F(Run, NothingOfTheUsersIsLost) {
  ok("readshim run -q echo first && readshim run -q echo second");
  EXPECT_EQ(report("readshim.trace.old")["command"][1], "first");
  ok("mkdir mine victim && echo keep > mine/notes && ln -s victim link && echo keep > "
     "readshim.trace.old/x.rstrace");
  expect_refusal("readshim run -o mine true", "not part of a trace");
  expect_refusal("readshim run -o link/ true", "symbolic link");
  expect_refusal("readshim run true", "not part of a trace");
  ok("mkdir other && touch other/empty.rstrace");
  expect_refusal("readshim run -o other true", "not part of a trace");
  expect_refusal("LD_PRELOAD=$SHIM READSHIM_TRACE=link /bin/true", "symbolic link", 0);
  EXPECT_EQ(ok("cat mine/notes readshim.trace.old/x.rstrace; ls victim"), "keep\nkeep\n");
}

TEST_F(Run, TheProgramNeverMeetsTheTrace) { EXPECT_EQ(ok("TMPDIR=$PWD readshim run -q ls -A"), ""); }

TEST_F(Run, TheLibraryWorksWithoutTheLauncher) {
  make_data("data", 500'000);
  const std::string command = " sh -c 'cd sub; cksum ../data; true'";
  ok("mkdir sub");
  EXPECT_EQ(ok("LD_PRELOAD=$SHIM READSHIM_IO=mmap@./data READSHIM_TRACE=new/t" + command), ok(command));
  const Json result = report("new/t");
  EXPECT_GT(file_in(result, "data")["rewritten_bytes"], 490'000);
  EXPECT_LT(result["totals"]["unseen_bytes"].get<double>(), 10'000);
  for (const std::string setting : {"IO=mmpa", "LOG=all", "TOUCH=x", "MAX_TRACE=big", "STACKS=2"}) {
    expect_refusal("LD_PRELOAD=$SHIM READSHIM_TRACE=t READSHIM_" + setting + " cksum data",
                   "the program runs untouched", 0);
  }
  EXPECT_EQ(ok("LD_PRELOAD=$SHIM ls . /proc/self/fd"), ok("ls . /proc/self/fd"));
  EXPECT_EQ(ok("ls"), "data\nnew\nsub\n");
}

TEST_F(Run, ManySmallFilesKeepTheirTrueNames) {
  ok("mkdir -p real/deep && ln -s real link && for i in $(seq 600); do echo $i > real/deep/$i; done");
  for (const char* command : {"cat link/deep/../deep/*", "tar cf out.tar link/deep", "grep -r 1 link/"}) {
    ok(std::string("readshim run -q ") + command);
    EXPECT_EQ(report("--path 'real/deep/*'")["files"].size(), 600U) << command;
  }
}

TEST_F(Run, EveryCommandHasHelpWithExamples) {
  for (const std::string command : {"", "run", "compare", "report", "export", "doctor"}) {
    EXPECT_CONTAINS(ok("readshim " + command + " --help"), "Examples:");
  }
  EXPECT_EQ(ok("readshim --version"), "readshim " READSHIM_VERSION "\n");
}

}  // namespace
