#include "tests/support/sandbox.h"

namespace {

class Replay : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("hot", 4 << 20);
    ok("numbered_files make d 10 4096 && readshim run -q numbered_files read d 10 2 hot 3000");
  }

  Json replayed(const std::string& arguments = "") const {
    return Json::parse(ok("readshim replay --runs 3 --format json " + arguments));
  }
};

TEST_F(Replay, RacesTheReadsAsRecordedUnderPoliciesAndInPlace) {
  const Json result = replayed("--io mmap");
  EXPECT_EQ(result["replayed"]["read_bytes"], 6020 * 64);
  EXPECT_EQ(result["profile"]["work_bytes"], 6020 * 64);
  const Json& arms = result["arms"];
  ASSERT_EQ(arms.size(), 3U);
  EXPECT_GT(arms[1]["rewritten_share"], 0.99);
  EXPECT_EQ(arms[2]["io"], "zero-copy");
  const double traced = std::max(result["replayed"]["traced_seconds"].get<double>() -
                                     result["replayed"]["logging_seconds"].get<double>(),
                                 arms[0]["wall_seconds"]["median"].get<double>());
  EXPECT_GT(result["replayed"]["logging_seconds"].get<double>(), 0);
  EXPECT_EQ(arms[0]["saved_after_calls_seconds"], 0);
  for (const Json& arm : {arms[1], arms[2]}) {
    EXPECT_EQ(arm["same_output"], true);
    const double saved = arm["saved_seconds"];
    EXPECT_NEAR(saved,
                arms[0]["wall_seconds"]["median"].get<double>() - arm["wall_seconds"]["median"].get<double>(),
                1e-9);
    if (!arm["predicted_speedup"].is_null()) {
      const double of_reads = arm["speedup"]["estimate"];
      const double left = traced - saved - arm["saved_after_calls_seconds"].get<double>();
      EXPECT_NEAR(arm["predicted_speedup"],
                  std::clamp(traced / left, std::min(1.0, of_reads), std::max(1.0, of_reads)), 1e-6);
    }
  }
}

TEST_F(Replay, MakesTheSameCallsInTheSameOrderAndOpensNothingForWriting) {
  if (run("command -v strace").status != 0) GTEST_SKIP() << "strace is not installed";
  ok(R"sh(readshim run -q numbered_files read d 10 2 hot 50
        readshim export --format jsonl --path hot | jq -r 'select(.call == "pread") | "\(.length), \(.offset)"' >recorded
        strace -ff -o calls -P "$PWD/hot" -s 0 readshim replay --runs 1 --io zero-copy --timeout 0
        for file in calls.*; do sed -nE 's/^pread64\(.*\.\.\., (.*)\) += 64$/\1/p' $file >$file.reads; done)sh");
  EXPECT_EQ(ok("wc -l <recorded"), "100\n");
  ok("for file in calls.*.reads; do cmp -s $file recorded && exit; done; exit 1");
  EXPECT_EQ(run("cat calls.* | grep -cE 'O_RDWR|O_WRONLY'").out, "0\n");
  EXPECT_NE(run("cat calls.* | grep -c '^mmap.*MAP_SHARED'").out, "0\n") << "zero-copy maps it";
}

TEST_F(Replay, KeepsThreadsApart) {
  ok("readshim run -q sh -c 'for i in 1 2 3; do numbered_files read d 0 1 hot 200000 & done; wait'");
  const Json result = replayed("--io zero-copy --path hot");
  EXPECT_GE(result["replayed"]["threads"], 2);
  EXPECT_EQ(result["profile"]["work_bytes"], 600'000 * 64);
}

TEST_F(Replay, AShortReadOfAFileThatGrewStaysShort) {
  ok("readshim run -q sh -c 'numbered_files read d 0 1 hot 100; dd if=d/0.dat of=/dev/null bs=1M; cat hot "
     ">>d/0.dat'");
  const Json result = replayed("--io zero-copy --path 0.dat");
  EXPECT_EQ(result["profile"]["work_bytes"], 4096);
}

TEST_F(Replay, ReadsOfUnnamedFilesCostNoOthersTheirPlace) {
  const std::string deep = std::string(250, 'n') + "/" + std::string(250, 'n');
  ok("mkdir -p " + deep + " && numbered_files make " + deep + " 9000 64");
  ok("readshim run -q --max-trace 8M numbered_files read " + deep + " 9000 1 hot 20000");
  const Json result = replayed("--io zero-copy");
  EXPECT_GT(result["replayed"]["left_out_share"], 0);
  EXPECT_EQ(result["profile"]["work_bytes"], result["replayed"]["read_bytes"]);
}

TEST_F(Replay, LeavesOutAndNamesWhatIsMissingChangedOrNoFile) {
  ok("rm d/1.dat d/2.dat d/3.dat; mkfifo d/2.dat; ln -s /dev/zero d/3.dat; echo >>d/4.dat; : >d/5.dat");
  const Json result = replayed("--io zero-copy");
  std::map<std::string, std::string> reasons;
  for (const Json& file : result["replayed"]["left_out"])
    reasons[file["path"].get<std::string>().substr(folder().size())] = file["reason"];
  EXPECT_EQ(reasons, (decltype(reasons){{"/d/1.dat", "missing"},
                                        {"/d/2.dat", "not an ordinary file"},
                                        {"/d/3.dat", "not an ordinary file"},
                                        {"/d/4.dat", "changed"},
                                        {"/d/5.dat", "shorter than its reads"}}));
  EXPECT_NEAR(result["replayed"]["left_out_share"], 10.0 / 6020, 1e-9);
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("left-out"));
}

TEST_F(Replay, WarnsOfMappingsAndOfReadsThatTheTraceLacks) {
  make_data("mapped", 4 << 20);
  ok("readshim run -q --touch-times off sh -c 'cksum hot; use_file mapped map scan'");
  EXPECT_CONTAINS(message_of(replayed("--io zero-copy")["warnings"], "mappings-left-out"), "up to 4 MiB");
  ok("readshim run -q sh -c 'dd if=hot of=/dev/null bs=4k count=100; static_program'");
  EXPECT_CONTAINS(message_of(replayed("--io zero-copy")["warnings"], "unseen-reads"), "see its report");
}

TEST_F(Replay, RefusesArmsThatMakeNoSense) {
  for (const std::string depth : {"0", "1025", "many"})
    expect_refusal("readshim replay --depth 2 --depth " + depth, "from 1 to 1024");
  expect_refusal("readshim replay --io depth=4", "--depth N");
  expect_refusal("readshim replay --io pread", "the replay has none");
}

TEST_F(Replay, RefusesWhenMuchIsLeftOut) {
  ok("echo >>hot");
  expect_refusal("readshim replay", "--changed-files");
  EXPECT_EQ(replayed("--io zero-copy --changed-files")["replayed"]["left_out_share"], 0);
  ok("rm hot");
  expect_refusal("readshim replay", "/hot' (missing");
}

TEST_F(Replay, RefusesATraceWithNoReadsToRepeat) {
  expect_refusal("readshim replay --path '*.none'", "no read");
  ok("readshim run -q --log counts numbered_files read d 10 2 hot 3000");
  expect_refusal("readshim replay", "--log calls");
  ok("readshim run -q --touch-times off use_file hot map scan");
  expect_refusal("readshim replay", "no first touches");
  ok(R"sh(readshim run -q python3 -c 'import shutil; shutil.copyfile("hot", "copy")')sh");
  expect_refusal("readshim replay --path hot", "the kernel copy");
  ok("readshim run -q static_program");
  expect_refusal("readshim replay", "--via ptrace");
}

TEST_F(Replay, PredictsNothingFromATimeThatIsNotTheProgramsOwn) {
  REQUIRE_FEATURE("ptrace");
  for (const std::string how : {"--via ptrace", "--io mmap", "--stacks"}) {
    ok("readshim run -q " + how + " numbered_files read d 10 2 hot 3000");
    const Json result = replayed("--io zero-copy");
    EXPECT_TRUE(result["arms"][1]["saved_seconds"].is_number());
    EXPECT_TRUE(result["arms"][1]["predicted_speedup"].is_null()) << how;
    EXPECT_CONTAINS(result["reasons"][0].get<std::string>(), "None is predicted");
  }
}

TEST_F(Replay, ASavedResultShowsInEveryFormat) {
  ok("readshim replay --runs 3 --io mmap --format json -o result.json");
  for (const std::string format : {"text", "csv", "markdown", "html"}) {
    const std::string shown = ok("readshim report --format " + format + " result.json");
    EXPECT_CONTAINS(shown, "zero-copy");
    EXPECT_CONTAINS(shown, "saved");
  }
}

}  // namespace
