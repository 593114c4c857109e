// A process on standby, and `compare` and `tune` inside it.
#include <unistd.h>

#include "tests/support/running_sandbox.h"

namespace {

class Standby : public RunningSandbox {
 protected:
  inline static const std::string kLive = " --live --slice 20ms --pid" + kPid;

  // Our mappings of its file and of a trace, and our descriptors on them.
  std::string held() const {
    return ok("cd /proc/$(cat server.pid); { cat maps; ls -l fd; } | grep -cE '/data$|rstrace' || true");
  }
};

TEST_F(Standby, KeepsNoTraceAndRewritesNothingUntilItIsAsked) {
  start(kStandby);
  ok("file_server ask 100");
  EXPECT_EQ(held(), "1\n") << "its own descriptor";
  EXPECT_GE(std::stoi(ok("awk '/rchar/ {print $2}' /proc/$(cat server.pid)/io")), 100 * kBytesForARequest);
  EXPECT_CONTAINS(run(kStandby + "READSHIM_IO=mmap cat /dev/null").err, "unset 'READSHIM_IO'");
}

TEST_F(Standby, ComparesUnderTheTrafficThatItHas) {
  start(kStandby, "forks");
  start_traffic();
  const Json result = compared(kLive + "--runs 6 --io mmap --io native");
  EXPECT_EQ(result["ranked_by"], "read_speed");
  for (const Json& arm : result["arms"]) {
    double bytes = 0;
    double rewritten = 0;
    for (const Json& sample : arm["samples"]) {
      bytes += sample["read_bytes"].get<double>();
      rewritten += sample["rewritten_bytes"].get<double>();
    }
    EXPECT_NEAR(rewritten / bytes, arm["io"] == "mmap" ? 1 : 0, 0.3) << arm["io"];
    EXPECT_GT(arm["read_seconds_per_byte"].get<double>(), 0);
    EXPECT_GT(arm["cpu_seconds_per_byte"].get<double>(), 0);
  }
  EXPECT_CONTAINS(result["reasons"].dump(), "the whole process");
  EXPECT_CONTAINS(result["replay_commands"].get<std::string>(), "readshim attach");
}

TEST_F(Standby, LetsGoOfEverythingOnceItsControllerIsKilled) {
  REQUIRE_FEATURE("direct I/O");
  start(kStandby);
  start_traffic();
  for (int kills = 0; kills < 3; ++kills) {
    ok("readshim compare" + kLive +
       "--io mmap --io direct >/dev/null 2>&1 & p=/proc/$(cat server.pid); "
       "until grep -q /data$ $p/maps && test $(ls -l $p/fd | grep -c /data$) = 2; do kill -0 $! || exit; "
       "sleep 0.01; done; "
       "t=$(grep -om1 '/[^ ]*rstrace' $p/maps); kill -9 $!; sleep 1; "
       "until test $({ cat $p/maps; ls -l $p/fd; } | grep -cE '/data$|rstrace') = 1 || test $((++n)) = 500; "
       "do sleep 0.01; done; rm -r \"${t%/*}\"");
    EXPECT_EQ(held(), "1\n");
  }
  ok("kill -0 $(cat client.pid)");
}

TEST_F(Standby, HasOneControllerAtATime) {
  start(kStandby);
  attached_during("{ readshim attach -o second" + kPid + "2>refusal; test $? = 125; }");
  EXPECT_CONTAINS(read_file("refusal"), "has another controller");
}

TEST_F(Standby, AnotherUserCannotControlIt) {
  if (geteuid() != 0) GTEST_SKIP() << "it needs root";
  start(kStandby);
  expect_refusal(
      "cp $(command -v readshim) . && chmod -R a+rX . && setpriv --reuid 65534 --regid 65534 --clear-groups "
      "./readshim attach" +
          kPid,
      "another user's");
}

TEST_F(Standby, RefusesWhatItCannotDo) {
  start("");
  expect_refusal("readshim compare" + kLive, "is not on standby");
  expect_refusal("readshim compare --pid" + kPid, "add --live");
  expect_refusal("readshim compare" + kLive + "--load true --ready true", "leave out --load");
  expect_refusal("readshim compare" + kLive + "-- true", "leave out the command");
  expect_refusal("readshim compare" + kLive + "--io mmap:no-prefetch", "does not follow its mappings");
  expect_refusal("readshim compare" + kLive + "--percentile 99", "add --live --latencies");
}

TEST_F(Standby, RanksByTheLatenciesOfItsClients) {
  start(kStandby);
  start_traffic("REQUEST_LOG=requests.csv ");
  const std::string arguments = kLive + "--runs 12 --io mmap --latencies requests.csv --percentile 50";
  const Json result = compared(arguments);
  EXPECT_EQ(result["ranked_by"], "request_latency");
  for (const Json& arm : result["arms"]) {
    const Json& latency = arm["request_latency"];
    EXPECT_GT(latency["requests"].get<int>(), 0);
    EXPECT_LE(latency["p50"].get<double>(), latency["p95"].get<double>());
    EXPECT_LE(latency["p95"].get<double>(), latency["p99"].get<double>());
  }
  write_file("saved.json", result.dump());
  EXPECT_CONTAINS(ok("readshim report --format html saved.json"), "The latencies of requests under mmap");
  write_file("bare.csv", "start,latency\n" + std::to_string(time(nullptr)) + ".123,12\n");
  expect_refusal("readshim compare" + kLive + "--latencies bare.csv", "could be in s, ms or us");
}

TEST_F(Standby, TuneSearchesInsideIt) {
  start(kStandby);
  start_traffic();
  const Json result = Json::parse(ok("readshim tune --format json --budget 3" + kLive));
  EXPECT_EQ(result["search"].at(0)["io"].get<std::string>().substr(0, 4), "mmap");
  EXPECT_GT(result["arms"].at(1)["rewritten_share"].get<double>(), 0.9);
  EXPECT_LACKS(result["search"].dump(), "advice");
}

}  // namespace
