// --memory, and the cap of --device. These make control groups, so they run only in the guest; its times mean
// nothing, and they look at bytes.
#include <sys/xattr.h>

#include "tests/support/server_sandbox.h"

namespace {

class Memory : public ServerSandbox {
 protected:
  void SetUp() override {
    ServerSandbox::SetUp();
    if (getenv("READSHIM_TEST_CGROUPS") == nullptr)
      GTEST_SKIP() << "it makes control groups; run it by scripts/systems/guest 'Memory.*'";
    make_data("large", 48 * kMiB);
    ok("sync large && mkdir " + group());
  }

  void TearDown() override {
    if (getenv("READSHIM_TEST_CGROUPS") != nullptr) {
      EXPECT_EQ(ok("find " + group() + " -name 'readshim-*'"), "");
      run("find " + group() + " -depth -type d -exec rmdir {} +");
    }
    ServerSandbox::TearDown();
  }

  // This test's own, so that it sees no other's groups.
  std::string group() const { return "/sys/fs/cgroup/" + folder().substr(folder().rfind('-') + 1, 6); }
  // Moves the shell to a leaf of that group, beside which readshim can then make its own.
  std::string inside() const {
    return "echo +memory > " + group() + "/cgroup.subtree_control; mkdir -p " + group() +
           "/shell; echo $$ > " + group() + "/shell/cgroup.procs; ";
  }
  Json capped(const std::string& arguments, int status = 0) const {
    const Result result = run(inside() + "readshim compare --format json " + arguments);
    EXPECT_EQ(result.status, status) << result.err;
    return Json::parse(result.out);
  }

  inline static const std::string kTwice = " sh -c 'cksum large; cksum large'";
};

TEST_F(Memory, ADeviceIsCappedAloneOrWithMemory) {
  const std::string with_io = inside() + "echo +io > " + group() + "/cgroup.subtree_control; ";
  const std::string scatter = " -- $BUILD/scripts/programs/pick_pages large read 200";
  const Json result = Json::parse(
      ok(with_io + "readshim compare --format json --runs 1 --io native --device iops=100" + scatter));
  EXPECT_EQ(result["device"]["how"], "capped");
  // Other tests read from this disk, so its requests may be unknown.
  EXPECT_GE(result["arms"][0]["device_bytes"], 200 * 4096);
  EXPECT_GT(result["arms"][0]["wall_seconds"]["median"], 1.7) << "which no machine is too fast for";
  EXPECT_FALSE(finding_ids(result["warnings"]).contains("device-not-applied"));
  ok(with_io + "readshim run -q --memory 24M --device bandwidth=40M" + kTwice);
  const Json both = report();
  EXPECT_GT(both["totals"]["refault_bytes"], 10 * kMiB);
  EXPECT_GT(both["wall_seconds"], 1.9);
}

TEST_F(Memory, RunEvictsOnceAndShowsWhatTheCapCost) {
  ok(inside() + "cksum large; readshim run -q --memory 24M" + kTwice);
  const Json tight = report();
  EXPECT_GT(tight["totals"]["device_bytes"], 85 * kMiB);
  EXPECT_GT(tight["totals"]["refault_bytes"], 10 * kMiB);
  EXPECT_GT(tight["totals"]["reclaimed_bytes"], 60 * kMiB);
  EXPECT_LE(tight["totals"]["cap_peak_bytes"], 25 * kMiB);
  EXPECT_TRUE(finding_ids(tight["findings"]).contains("large-working-set"));
  EXPECT_FALSE(finding_ids(tight["findings"]).contains("cap-not-held"));
  ok(inside() + "cksum large; readshim run -q --memory 100M" + kTwice);
  EXPECT_NEAR(report()["totals"]["device_bytes"].get<double>() / kMiB, 48, 1);
  EXPECT_LT(report()["totals"]["refault_bytes"], kMiB) << "only libraries that the first run pushed out";
}

TEST_F(Memory, PagesThatTheCapTookBackAreStillCountedAsTouched) {
  ok("mv large data; " + inside() + "readshim run -q --memory 12M walks_mapping scan");
  const Json file = file_in(report(), "data");
  EXPECT_NEAR(file["touched_bytes"].get<double>() / kMiB, 48, 1);
  EXPECT_EQ(file["mapping_pattern"]["kind"], "sequential");
  ok(inside() + "readshim run -q --memory 12M --touch-times off walks_mapping scan");
  EXPECT_TRUE(file_in(report(), "data")["touched_bytes"].is_null());
}

TEST_F(Memory, SaysWhenTheCapDidNotHoldOrTheTraceAteIt) {
  ok(inside() + "cp large /dev/shm/$$; readshim run -q --memory 16M cksum /dev/shm/$$; " +
     "readshim compare --format json --runs 1 --io mmap --memory 16M cksum /dev/shm/$$ > r.json; rm "
     "/dev/shm/$$");
  EXPECT_TRUE(finding_ids(report()["findings"]).contains("cap-not-held"));
  EXPECT_TRUE(finding_ids(Json::parse(read_file("r.json"))["warnings"]).contains("cap-not-held"));
  ok(inside() + "readshim run -q --memory 8M dd if=large of=/dev/null bs=64 count=100000");
  EXPECT_TRUE(finding_ids(report()["findings"]).contains("trace-under-cap"));
}

TEST_F(Memory, ASweepWarmsFromInsideAndHasABaselineAtEachSize) {
  const Json result = capped("--runs 1 --io mmap --sweep m=128M,24M --memory {m} -o /dev/stdout" + kTwice);
  const Json& arms = result["arms"];
  ASSERT_EQ(arms.size(), 4U);
  EXPECT_EQ(arms[2]["io"], "baseline");
  EXPECT_EQ(arms[1]["memory_cap_bytes"], 24 * kMiB);
  EXPECT_GT(arms[1]["rewritten_share"], 0.9);
  for (const int tight : {0, 1}) EXPECT_GT(arms[tight]["device_bytes"], 60 * kMiB);
  for (const int roomy : {2, 3}) {
    EXPECT_LT(arms[roomy]["device_bytes"], kMiB);
    EXPECT_GT(arms[roomy]["cap_peak_bytes"], 48 * kMiB) << "the warm pages are charged to it";
  }
  EXPECT_EQ(result["warnings"], Json::array());
}

TEST_F(Memory, AnArmOrASizeThatTheCapKillsIsReportedAsThat) {
  const std::string hog = "dd if=/dev/zero of=/dev/null bs=40M count=1";
  const Json result = capped("--runs 1 --io mmap --vs '" + hog + "; cksum data' --memory 24M cksum data", 1);
  EXPECT_EQ(result["arms"][2]["verdict"], "out-of-memory");
  EXPECT_EQ(result["arms"][1]["runs"], 1);
  const Json sweep =
      capped("--runs 1 --io mmap --sweep m=24M,99M --memory {m} sh -c '" + hog + " && cksum data'", 1);
  EXPECT_CONTAINS(sweep["memory_sweep"][0]["conclusion"].get<std::string>(),
                  "killed by the memory cap of 24 MiB");
  EXPECT_EQ(sweep["arms"].size(), 2U);
  EXPECT_EQ(run(inside() + "readshim run -q --memory 24M " + hog).status, 137);
  EXPECT_TRUE(finding_ids(report()["findings"]).contains("out-of-memory"));
}

TEST_F(Memory, TuneAndReplayRunUnderTheCap) {
  const std::string options = " --runs 1 --memory 24M --format json ";
  const Json tuned = Json::parse(ok(inside() + "readshim tune" + options + "dd if=large of=/dev/null bs=1M"));
  EXPECT_EQ(tuned["memory_cap_bytes"], 24 * kMiB);
  EXPECT_GT(tuned["arms"][0]["device_bytes"], 0);
  EXPECT_CONTAINS(tuned["search"].dump(), "buffered:nocache@large");
  ok("readshim run -q" + kTwice);
  const Json replayed = Json::parse(ok(inside() + "readshim replay --io zero-copy" + options));
  EXPECT_GT(replayed["arms"][0]["device_bytes"], 60 * kMiB);
  EXPECT_TRUE(replayed["arms"][1]["predicted_speedup"].is_null());
}

TEST_F(Memory, OnlyTheServerIsCappedAndCtrlCLeavesNoGroup) {
  const std::string load =
      "--load 'cat /proc/self/cgroup > of-load; cat /proc/$(cat server.pid)/cgroup > of-server; file_server "
      "ask 9";
  const Json result =
      capped("--runs 1 --io mmap --memory 32M" + kReady + load + "' file_server serve daemon");
  EXPECT_EQ(result["arms"][1]["refault_bytes"], 0);
  EXPECT_CONTAINS(read_file("of-load"), "/shell");
  EXPECT_CONTAINS(read_file("of-server"), "/readshim-");
  for (const std::string verb : {"compare", "run -q"}) {
    EXPECT_EQ(run(inside() + "set -m; rm -f started; readshim " + verb +
                  " --memory 32M sh -c 'touch started; exec sleep 100' & " +
                  "until test -e started; do sleep 0.1; done; kill -INT $!; wait $!")
                  .status,
              130);
  }
  EXPECT_CONTAINS(run(inside() + "readshim run -q --memory 32M sh -c 'sleep 3 >/dev/null 2>&1 &'").err,
                  "no cap from now on");
}

TEST_F(Memory, NeedsNoRootInADelegatedGroup) {
  const std::string start = "chown -R nobody . " + group() + "; echo $$ > " + group() + "/cgroup.procs; ";
  const std::string as_nobody = "setpriv --reuid nobody --regid nogroup --clear-groups ";
  const Result crowded = run(start + as_nobody + "readshim run --memory 24M touch started; exit $?");
  EXPECT_EQ(crowded.status, 125);
  EXPECT_CONTAINS(crowded.err, "has other processes");
  EXPECT_EQ(run("test -e started").status, 1);
  EXPECT_CONTAINS(ok(start + "exec " + as_nobody + "readshim doctor"), "where readshim is alone");
  ok(start + "exec " + as_nobody + "readshim run -q --memory 24M" + kTwice);
  EXPECT_GT(report()["totals"]["refault_bytes"], 10 * kMiB);
  EXPECT_EQ(ok("cat " + group() + "/cgroup.subtree_control"), "");
}

TEST_F(Memory, UnderSystemdItStartsAgainInAScope) {
  write_file("systemd-run", "#!/bin/sh\necho \"$@\" > asked; echo $$ > " + group() +
                                "/cgroup.procs; shift 6; exec \"$@\"\n");
  write_file("under-systemd",
             "mount -t tmpfs run /run; mkdir -p /run/systemd/system; PATH=$PWD:$PATH; exec \"$@\"\n");
  const std::string start = "chmod +x systemd-run; unshare -m sh under-systemd readshim ";
  EXPECT_CONTAINS(ok(start + "doctor"), "through systemd-run");
  EXPECT_EQ(ok(start + "run -q --memory 24M printf '[%s]' '$HOME' '' '%n'"), "[$HOME][][%n]");
  EXPECT_CONTAINS(read_file("asked"), "--scope --quiet --collect --property=Delegate=yes --");
  EXPECT_EQ(report()["totals"]["memory_cap_bytes"], 24 * kMiB);
}

TEST_F(Memory, AUnitThatIsNotDelegatedGetsNoGroupsOfOurs) {
  write_file("alone", "mount -t tmpfs run /run; mkdir -p /run/systemd/system; echo $$ > " + group() +
                          "/cgroup.procs; exec readshim doctor\n");
  EXPECT_CONTAINS(ok("unshare -m sh alone"), "through systemd-run");
  ASSERT_EQ(setxattr(group().c_str(), "trusted.delegate", "1", 1, 0), 0);
  EXPECT_CONTAINS(ok("unshare -m sh alone | tr -s '[:space:]' ' '"), "where readshim is alone");
}

TEST_F(Memory, AKillBySystemdOomdIsNotTheArmsFault) {
  // That daemon marks the group, and kills what is in it.
  write_file("oomd.py", R"(import os
os.setxattr('/sys/fs/cgroup' + open('/proc/self/cgroup').read().split('::')[1].strip(), 'user.oomd_ooms', b'1')
os.kill(os.getpid(), 9))");
  const Result result = run(inside() +
                            "readshim compare --memory 64M --runs 1 --io native sh -c 'test -z "
                            "\"$READSHIM_IO\" || exec python3 oomd.py'");
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.err, "systemd-oomd killed the run");
}

TEST_F(Memory, TheCurvePredictsTheDeviceBytes) {
  write_file("skewed.py",
             "import os, random\nrandom.seed(1)\nfd = os.open('large', os.O_RDONLY)\n"
             "for _ in range(40000): os.pread(fd, 4096, int(random.random() ** 3 * 12288) * 4096)\n"
             "print(open('/sys/fs/cgroup' + open('/proc/self/cgroup').read()[3:-1] + "
             "'/memory.stat').read().split()[3])\n");
  ok(inside() + "readshim run -q -o free python3 -S skewed.py");
  const Json curve = report("--path large free")["cache_curve"];
  const uint64_t cached = std::stoull(
      ok(inside() +
         "readshim run -q --log counts --memory 24M --io native:advice=random@large python3 -S skewed.py"));
  double predicted = 0;
  for (const Json& point : curve)
    predicted = point["cache_bytes"] <= cached ? point["miss_bytes"].get<double>() : predicted;
  EXPECT_NEAR(predicted / report()["totals"]["device_bytes"].get<double>(), 1, 0.1) << cached;
}

TEST_F(Memory, TheLabShowsAMappingFetchingMoreAsMemoryShrinks) {
  const std::string table = ok(inside() + "$SOURCE/scripts/lab-memory --rows 100000 --lookups 300 --runs 1");
  const auto fetched = [&](const std::string& row) {
    return std::stoi(table.substr(table.find(row) + row.size()));
  };
  EXPECT_GT(fetched("| 6 MiB | mmap | "), fetched("| 46 MiB | mmap | ")) << table;
  EXPECT_GT(fetched("| 46 MiB | mmap | "), 3 * fetched("| 6 MiB | mmap:advice=random | ")) << table;
  EXPECT_CONTAINS(table, "Nothing was timed");
}

class MemoryOption : public Sandbox {};

TEST_F(MemoryOption, IsRefusedBeforeAnythingRuns) {
  for (const auto& [options, words] : {std::pair{"run --memory 12", "1M or more"},
                                       {"run --memory 64M --log off", "--log counts"},
                                       {"compare --memory lots", "such as 512M"},
                                       {"compare --memory {m}", "such as 512M"},
                                       {"compare --memory {m} --sweep m=64M,x", "not 'x'"},
                                       {"compare --memory 64M --cache keep", "--cache warm or cold"},
                                       {"compare --memory 64M --live --load true", "leave out --live"}})
    expect_refusal(std::string("readshim ") + options + " touch started", words);
  EXPECT_EQ(run("test -e started").status, 1);
  const std::string hidden = "unshare -rm sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec \"$@\"' - ";
  if (run(hidden + "true").status != 0)
    GTEST_SKIP() << "no mount namespace in which to hide the control groups";
  const std::string cause = ok("readshim doctor").find("in a container") != std::string::npos
                                ? "the container cannot write to a cgroup tree"
                                : "/sys/fs/cgroup is no cgroup v2 tree";
  expect_refusal(hidden + "readshim run --memory 64M touch started", cause);
  EXPECT_CONTAINS(ok(hidden + "readshim doctor | tr -s ' \\n' ' '"), "memory cap no (" + cause);
  EXPECT_EQ(run("test -e started").status, 1);
}

}  // namespace
