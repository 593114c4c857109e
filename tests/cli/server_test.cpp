// `run` and `compare` with --load and --user.
#include <unistd.h>

#include "tests/support/server_sandbox.h"

namespace {

class Servers : public ServerSandbox {};

TEST_F(Servers, ATraceIsOfTheLoadAlone) {
  // The pauses are for the clock of a process that has logged little, which is less sure.
  for (const std::string kind : {"", "daemon", "daemon forks"}) {
    const Json trace =
        traced("--io mmap" + kReady + "--warm-load 'file_server ask 7; sleep 0.05' " +
               "--load 'sleep 0.05; file_server ask 300; cksum data; sleep 0.05' file_server serve " + kind);
    const Json file = file_in(trace, "data");
    EXPECT_EQ(file["read_bytes"], 300 * kBytesForARequest) << kind;
    EXPECT_EQ(file["rewritten_bytes"], 300 * kBytesForARequest) << kind;
    EXPECT_EQ(trace["complete"], true) << trace["findings"];
    EXPECT_EQ(trace["exit_status"], 0);
    EXPECT_LT(trace["totals"]["unseen_bytes"].get<int>(), 10'000);
    EXPECT_GT(trace["window"]["from_seconds"].get<double>(), 0.05);
    EXPECT_NEAR(trace["window"]["to_seconds"].get<double>() - trace["window"]["from_seconds"].get<double>(),
                trace["wall_seconds"].get<double>(), 1e-6);
  }
}

TEST_F(Servers, RunKeepsTheLoadsStreamsAndStatusAndSuggestsTheSameLoad) {
  const Result result = run("echo 2000 > n; readshim run" + kReady +
                            "--load 'file_server ask $(cat); exit 3' file_server serve < n");
  EXPECT_EQ(result.status, 3);
  EXPECT_GT(std::stol(result.out), 0);
  EXPECT_CONTAINS(result.err, "under the load");
  std::string command = report()["findings"].at(0)["command"];
  EXPECT_CONTAINS(command, "--input");
  command.replace(command.find("; exit 3"), 8, "").replace(command.find("compare"), 7, "compare --runs 1");
  EXPECT_CONTAINS(ok(command), "same output");
}

TEST_F(Servers, ReadsWithNoRecordCannotBeCutAndSaySo) {
  const Json trace = traced("--log counts" + kReady + "--load 'file_server ask 3' file_server serve");
  EXPECT_TRUE(finding_ids(trace["findings"]).contains("not-cut-to-load"));
  EXPECT_TRUE(trace["totals"]["throughput_bytes_per_second"].is_null());
}

TEST_F(Servers, EachSampleIsAWholeLifeAndOnlyTheServerIsShimmed) {
  const auto step = [](const std::string& name, const std::string& command) {
    return " --" + name + " '" + command + " && echo " + name + "${LD_PRELOAD:+-shimmed} >> steps'";
  };
  const Json result =
      compared("--runs 2 --io mmap" + step("prepare", "true") + step("ready", "file_server ask 0") +
               step("warm-load", "file_server ask 1") + step("load", "file_server ask 100") +
               step("stop", "kill $(cat server.pid)") + step("check", "true") + " file_server serve daemon");
  std::string lives;
  for (int i = 0; i < 7; ++i) lives += "prepare\nready\nwarm-load\nload\nstop\ncheck\n";
  EXPECT_EQ(read_file("steps"), lives);
  const Json& arm = result["arms"][1];
  EXPECT_EQ(arm["runs"], 2);
  EXPECT_GT(arm["rewritten_share"].get<double>(), 0.99);
  EXPECT_EQ(result["profile"]["work_bytes"], 100 * kBytesForARequest);
  EXPECT_EQ(result["server"]["stop"].get<std::string>().substr(0, 4), "kill");
}

TEST_F(Servers, UsageIsTheServersAndOfTheLoadAlone) {
  REQUIRE_FEATURE("direct I/O");
  ok("sync data");
  const Json arms = compared("--runs 2 --io direct" + kReady + "--warm-load 'file_server ask 200' " +
                             "--load 'file_server ask 100; dd if=data of=/dev/null bs=1M iflag=direct' " +
                             "file_server serve daemon forks")["arms"];
  EXPECT_NEAR(arms[1]["device_bytes"].get<double>(), 100 * kBytesForARequest, 500'000);
  EXPECT_EQ(arms[1]["same_output"], true);
}

TEST_F(Servers, TroubleIsNamedWithTheEndOfWhatTheServerSaid) {
  const std::string load = " --load 'file_server ask 1' ";
  const std::string talks = " sh -c 'echo last words >&2; exec \"$@\"' sh ";
  for (const std::string verb : {"readshim compare", "readshim run"}) {
    expect_error(verb + kReady + load + talks + "sh -c 'exit 3'",
                 {"exited with 3 before it was ready", "last words"});
    expect_error(verb + kReady + load + talks + "true", {"ended before it was ready"});
    expect_error(verb + kReady + "--load 'file_server kill' file_server serve",
                 {"exited with 7 during the load", "out of cheese"});
    expect_error(
        verb + " --ready-timeout 0.3 --ready 'echo no >&2; false'" + load + talks + "file_server serve",
        {"not ready after 300 ms", "--ready exited with 1", "last words"});
    expect_error(verb + kReady + load + "--stop-timeout 1" + talks + "file_server serve daemon deaf",
                 {"would not stop", "give --stop", "last words"});
    expect_error(verb + kReady + load + "--stop 'exit 4' file_server serve", {"--stop exited with 4"});
    expect_error(verb + kReady + load + "--warm-load false file_server serve", {"--warm-load exited with 1"});
  }
  EXPECT_EQ(run("test -e readshim.trace").status, 1);
  expect_error("readshim compare --load 'echo refused >&2; false'" + talks + "sleep 100",
               {"no --ready", "refused"});
  expect_error("readshim compare --timeout 0.5 --load 'sleep 100' sleep 100",
               {"--load was still running after 500 ms"});
}

TEST_F(Servers, AnArmThatKillsTheServerIsBlamedAndTheOthersGoOn) {
  const Json arms =
      compared("--runs 2 --io mmap --io native" + kReady + "--load 'file_server ask 100' sh -c " +
                   "'test \"$READSHIM_IO\" != mmap && exec file_server serve'",
               1)["arms"];
  EXPECT_EQ(arms[1]["verdict"], "changed-output");
  EXPECT_EQ(arms[2]["runs"], 2);
}

TEST_F(Servers, ALoadNeverGoesToAServerThatWasThereBefore) {
  ok("file_server serve daemon >/dev/null 2>&1; until file_server ask 0; do sleep 0.01; done");
  for (const std::string verb : {"run", "compare", "compare --live", "tune"})
    expect_error("readshim " + verb + kReady + "--load 'touch loaded' sleep 100",
                 {"--ready succeeds before"});
  ok("! test -e loaded; file_server kill; while grep -qs file_server /proc/$(cat server.pid)/cmdline; do "
     "sleep 0.01; done");
  EXPECT_EQ(run("test -e loaded").status, 1);
  // One that waits for the server by itself does not succeed either.
  ok("readshim run -q --ready 'until file_server ask 0; do sleep 0.01; done' --load 'file_server ask 1' "
     "file_server serve");
}

TEST_F(Servers, AServerThatAnswersWithoutItsFilesIsNotRanked) {
  const std::string arms =
      "--runs 3 --min-speedup 0.0001 --vs 'file_server serve errs' --vs 'file_server serve forks'" + kReady;
  const std::string quiet = "--load 'file_server ask 200 >/dev/null' file_server serve";
  const std::string rate =
      "--metric 'rate (.*)' --higher-is-better --load 'file_server ask 200; sleep 0.3; echo rate 7.000' "
      "file_server serve";
  for (const std::string& load : {quiet, rate}) {
    const Json result = compared(arms + load, 2);
    EXPECT_EQ(result["arms"][1]["verdict"], "less-work") << load;
    EXPECT_TRUE(result["arms"][1]["speedup"]["estimate"].is_null());
    EXPECT_NE(result["arms"][2]["verdict"], "less-work");
    EXPECT_EQ(result["gate"]["below"][0], "file_server serve errs");
    EXPECT_CONTAINS(message_of(result["warnings"], "less-work"), "--check");
  }
  EXPECT_EQ(compared(arms + "--check true " + rate)["arms"][1]["verdict"], "no-difference");
}

TEST_F(Servers, TheResultSaysWhetherTheStartIsTimed) {
  make_data("runtime", 1 << 20);
  const std::string arm = "--runs 1 --io preread:stable ";
  const std::string waits = compared(arm + kReady + "--load true file_server serve maps")["reasons"].dump();
  EXPECT_CONTAINS(waits, "starts is not timed");
  const std::string at_once =
      compared(arm +
               "--load 'until file_server ask 0; do sleep 0.01; done' file_server serve maps")["reasons"]
          .dump();
  EXPECT_CONTAINS(at_once, "start is timed too");
  EXPECT_LACKS(at_once, "not timed");
}

TEST_F(Servers, CtrlCStopsTheServerInItsOwnWay) {
  for (const std::string verb : {"compare", "compare --live", "run -q"}) {
    const Result result = run("set -m; rm -f loaded stopped; readshim " + verb + kReady +
                              "--load 'file_server ask 9; touch loaded; file_server ask-for 100000' " +
                              "--stop 'touch stopped; kill $(cat server.pid)' file_server serve daemon & " +
                              "until test -e loaded; do sleep 0.01; done; kill -INT $!; wait $!");
    EXPECT_EQ(result.status, 130) << verb << result.err;
    ok("test -e stopped && ! kill -0 $(cat server.pid)");
  }
  EXPECT_GT(file_in(report(), "data")["read_calls"].get<int>(), 0);
}

TEST_F(Servers, NoServerOutlivesAReadshimThatIsKilled) {
  run("readshim compare" + kReady + "--load 'touch loaded; sleep 100' file_server serve daemon deaf & " +
      "until test -e loaded; do sleep 0.01; done; kill -KILL $!; " +
      "timeout 20 sh -c 'while grep -qs file_server /proc/$(cat server.pid)/cmdline; do sleep 0.01; done'");
  EXPECT_NE(read_file("server.pid"), "");
}

TEST_F(Servers, ManyOrphansDoNotHoldUpTheKeeper) {
  write_file("orphans", "for i in $(seq 1500); do (true &); done; touch made; exec file_server serve");
  const std::string load = "--load 'until test -e made; do sleep 0.01; done; touch loaded; sleep 100' ";
  ok("readshim compare " + load +
     "sh orphans & until test -e loaded -a -s server.pid; do sleep 0.01; done; " + "kill -KILL $!; " +
     "timeout 20 sh -c 'while grep -qs file_server /proc/$(cat server.pid)/cmdline; do sleep 0.01; done'");
}

TEST_F(Servers, BookkeepingIsNotWritingItsInput) {
  const std::string start =
      "--runs 1 --io mmap --check true" + kReady + "--load 'file_server ask 100' file_server serve ";
  EXPECT_FALSE(finding_ids(compared(start + "keeps-books")["warnings"]).contains("writes-its-input"));
  EXPECT_CONTAINS(compared(start + "keeps-books writes")["warnings"].dump(), "/data, which it also reads");
}

TEST_F(Servers, AClientOrAnEndlessCommandPointsToLoad) {
  const Json client =
      Json::parse(run("file_server serve daemon; until file_server ask 0 >/dev/null; do sleep 0.01; done; "
                      "readshim compare --format json --runs 1 file_server ask 10; kill $(cat server.pid); "
                      "tail --pid $(cat server.pid) -s 0.01 -f /dev/null")
                      .out);
  EXPECT_TRUE(finding_ids(client["warnings"]).contains("only-a-client"));
  EXPECT_FALSE(finding_ids(compared("--runs 1 true", 1)["warnings"]).contains("only-a-client"));
  expect_error("readshim compare --timeout 0.2 file_server serve", {"give it a --load"});
  const Result waited =
      run("set -m; readshim compare file_server serve 2>said & "
          "until grep -qse --load said; do sleep 0.1; done; kill -INT $!; wait $!");
  EXPECT_CONTAINS(waited.out, "Interrupted in the first run");
}

TEST_F(Servers, RefusesOptionsThatDoNotFit) {
  expect_refusal("readshim compare --stop true sleep 1", "--stop is for a server");
  expect_refusal("readshim run --load ' ' sleep 1", "--load is empty");
  expect_refusal("readshim run --user no-such-user true", "no user 'no-such-user'");
  if (geteuid() != 0) expect_refusal("readshim run --user root true", "--user needs root");
  EXPECT_EQ(ok("readshim run -q --user $(id -u) id -un"), ok("id -un"));
}

// With readshim in a folder that only root can read.
class OtherUser : public ServerSandbox {
 protected:
  void SetUp() override {
    ServerSandbox::SetUp();
    if (run("runuser -u nobody -- test -r \"$PWD/data\"").status != 0)
      GTEST_SKIP() << "needs root, and a test folder that all can reach";
    ok("chmod 777 . && mkdir -m 700 private && cp $BUILD/readshim $SHIM private && cp "
       "$BUILD/tests/programs/file_server .");
  }
};

TEST_F(OtherUser, IsTracedIntoAPrivateFolder) {
  const std::string seen =
      ok("umask 77; TMPDIR=$PWD/private private/readshim run -q --user nobody -o private/t --io mmap sh -c "
         "'cksum data >/dev/null; id -un; echo $USER; stat -c %U $READSHIM_TRACE; stat -c %a $READSHIM_TRACE "
         "| tail -c 2'");
  EXPECT_EQ(seen, "nobody\nnobody\nroot\n0\n");
  EXPECT_GT(file_in(report("private/t"), "data")["rewritten_bytes"].get<int>(), 1'000'000);
  EXPECT_EQ(ok("stat -c '%U %a' private/t"), "root 700\n");
}

TEST_F(OtherUser, ALinkInTheTraceFolderIsNotFollowed) {
  ok("echo mine > private/note; private/readshim run -q --user nobody -o private/t sh -c "
     "'ln -s $PWD/private/note $READSHIM_TRACE/link; echo $READSHIM_TRACE' > folder; rm -r $(cat folder)");
  EXPECT_EQ(run("test -e private/t/link").status, 1);
  EXPECT_EQ(report("private/t")["exit_status"], 0);
}

TEST_F(OtherUser, ServesAndIsComparedAndTheLineThatAppliesItRuns) {
  const Result result = run(
      "private/readshim compare --format json --user nobody --runs 3 --io mmap --ready './file_server ask 0' "
      "--load './file_server ask 50; echo took $(cat took) as $(id -un)' --metric 'took (\\d+) as root' "
      "--stop 'test $(id -un) = nobody && kill $(cat server.pid)' "
      "sh -c 'echo $((${#READSHIM_IO} > 0 ? 100 : 200)) > took; echo hello > /dev/stderr; test -e once || "
      "exec ./file_server serve'");
  EXPECT_EQ(result.err, "readshim: --stop failed as root, and runs as nobody\n");
  const Json json = Json::parse(result.out);
  EXPECT_EQ(json["winner"], "mmap");
  EXPECT_GT(json["arms"][1]["rewritten_share"].get<double>(), 0.99);
  const Result applied =
      run("touch once; rm took; " + json["preload_line"].get<std::string>() + " 2>&1 | cat");
  EXPECT_LACKS(applied.out, "ld.so");
  EXPECT_EQ(read_file("took"), "100\n");
}

TEST_F(OtherUser, IsSwitchedLive) {
  const Json json = Json::parse(
      ok("private/readshim compare --format json --user nobody --live --slice 20ms --runs 5 --io mmap "
         "--ready './file_server ask 0' --load './file_server ask-for 100000' ./file_server serve"));
  EXPECT_GT(json["arms"][1]["rewritten_share"].get<double>(), 0.9);
}

TEST_F(OtherUser, ACommandThatChangesUserItselfIsTraced) {
  // As gosu is, the last is static, and so has no shim in it.
  write_file("drop.c", R"(#include <unistd.h>
    int main(int n, char** v) { return setgid(65534) || setuid(65534) || execvp(v[1], v + 1); })");
  ok("gcc -static drop.c -o drop");
  for (const std::string change :
       {"runuser -u nobody -- cksum data", "su -s /bin/sh - nobody -c \"cksum $here/data\"",
        "setpriv --reuid 65534 --regid 65534 --clear-groups cksum data", "./drop cksum data"}) {
    for (const std::string place : {"cd private; ./readshim run -q --io mmap env -C .. ",
                                    "private/readshim run -q --io mmap -o private/readshim.trace "}) {
      const Result result = run("umask 77; here=$PWD; " + place + change);
      EXPECT_EQ(result.status, 0) << result.err;
      EXPECT_LACKS(result.err, "ld.so");
      EXPECT_GT(file_in(report("private/readshim.trace"), "data")["rewritten_bytes"], 900'000) << change;
      EXPECT_EQ(ok("stat -c '%U %a' private/readshim.trace{,/*} | sort -u"), "root 600\nroot 700\n");
    }
  }
}

TEST_F(OtherUser, NoThirdUserCanFindTheTraceOrTheLibrary) {
  write_file("look", R"(for path in "$READSHIM_ANNEX" "$LD_PRELOAD"; do
      while path=${path%/*}; case $path in */readshim-*) true ;; *) false ;; esac; do
        setpriv --reuid 4242 --regid 4242 --clear-groups sh -c 'ls "$0" || touch "$0/x"' "$path" 2>/dev/null || echo closed
      done
    done; echo "$READSHIM_ANNEX" > annex)");
  EXPECT_EQ(ok("private/readshim run -q sh look"), "closed\nclosed\nclosed\n");
  EXPECT_EQ(run("test -e $(dirname $(cat annex))").status, 1);
}

TEST_F(OtherUser, AServerThatChangesUserIsSwitchedLiveAndTheLineThatAppliesItRuns) {
  const Json json =
      Json::parse(ok("private/readshim compare --format json --live --slice 20ms --runs 5 --io mmap --ready "
                     "'./file_server ask "
                     "0' --load './file_server ask-for 100000' runuser -u nobody -- ./file_server serve"));
  EXPECT_GT(json["arms"][1]["rewritten_share"].get<double>(), 0.9);
  const std::string line = Json::parse(
      ok("private/readshim compare --format json --runs 3 --io mmap --metric '^(\\d+)$' runuser -u nobody -- "
         "sh -c 'cksum data >/dev/null; echo $((${#READSHIM_IO} > 0 ? 100 : 200))'"))["preload_line"];
  EXPECT_EQ(ok(line + " 2>&1"), "100\n");
}

TEST_F(OtherUser, ADaemonThatChangesUserStaysTracedUntilItsTraceIsReplaced) {
  ok("private/readshim run -q -o private/t sh -c 'runuser -u nobody -- sh -c \"until test -e go; do sleep "
     "0.05; done; "
     "cksum data\" > sum &' 2>/dev/null; readlink private/t/annex > annex; touch go; until test -s sum; do "
     "sleep 0.05; done");
  EXPECT_EQ(file_in(report("private/t"), "data")["read_bytes"], std::stoi(ok("stat -c %s data")));
  ok("until private/readshim run -q -o private/t true; do sleep 0.05; done; private/readshim run -q -o "
     "private/t true");
  EXPECT_EQ(run("test -e $(cat annex)").status, 1);
}

}  // namespace
