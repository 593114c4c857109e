// Requests, --device and --read-ahead. Each test has a loop device of its own, so that nobody else's reads
// are in its counts, and no setting of this machine's disks is changed.
#include "tests/support/systems_sandbox.h"

namespace {

class Disk : public Systems {
 protected:
  void SetUp() override {
    Systems::SetUp();
    REQUIRE_MOUNT(can_mount_image("ext4"));
    inside("head -c 32M /dev/urandom > data");
  }

  // $setting is the device's read-ahead, and $stat its counts. The file's layout is cached, and its data is
  // not.
  std::string on_disk(const std::string& command) const {
    return inside(
        R"(disk=/sys/dev/block/$(stat -c %Hd:%Ld data); setting=$disk/queue/read_ahead_kb; stat=$disk/stat; )"
        R"(PATH=$PATH:$BUILD/scripts/programs; pick_pages data scan 8192 >/dev/null; )"
        R"(dd if=data iflag=nocache count=0 status=none; )" +
        command);
  }
  Json result_of(const std::string& command) const { return Json::parse(on_disk(command)); }

  inline static const std::string kScatter = " -- pick_pages data read 500";
  inline static const std::string kMap = " -- pick_pages data map 20";
};

TEST_F(Disk, AReportCountsRequestsAndOpensWithTheTime) {
  std::string counted;
  Json totals;
  // The count is unknown if a library had dropped out of the cache, and came from another disk.
  for (int tries = 0; tries < 5 && (tries == 0 || totals["device_requests_accuracy"] != "exact"); ++tries) {
    counted = on_disk("read -r before _ < $stat; readshim run -q -o ../t" + kScatter +
                      " >/dev/null; read -r after _ < $stat; echo $((after - before))");
    totals = report("t")["totals"];
  }
  EXPECT_NEAR(std::stod(counted), 500, 25);
  EXPECT_EQ(totals["device_requests"], std::stoi(counted));
  EXPECT_LT(totals["device_request_bytes"], 6000);
  EXPECT_GT(totals["device_wait_seconds"], 0);
  EXPECT_EQ(totals["device_wait_accuracy"], "estimate");
  EXPECT_GT(totals["speedup_ceiling"], 1);
  EXPECT_CONTAINS(ok("readshim report t | head -n 4"), "waiting for the device");
}

TEST_F(Disk, AColdVerdictNamesItsDevice) {
  const Json result = result_of("readshim compare --format json --runs 1 --cache cold --io mmap" + kScatter);
  EXPECT_CONTAINS(result["conclusion"].get<std::string>(), "This holds for the virtual disk loop");
  EXPECT_TRUE(result["device"].is_null());
  EXPECT_NEAR(result["arms"][0]["device_requests"].get<double>(), 500, 25);
  EXPECT_GT(result["arms"][1]["device_request_bytes"], 16 << 10);
}

TEST_F(Disk, AnEstimateFollowsTheLimitThatBinds) {
  const Json result = result_of(
      "readshim compare --format json --runs 3 --io mmap --sweep b=100G,64K --device "
      "iops=10,bandwidth={b},how=estimated" +
      std::string(" -- pick_pages data read 3000"));
  EXPECT_EQ(result["arms"][0]["cache"], "cold");
  EXPECT_EQ(result["arms"][2]["device"]["how"], "estimated");
  const Json& reads = result["arms"][2];
  EXPECT_NEAR(reads["estimated_seconds"].get<double>() * 10 / reads["device_requests"].get<double>(), 1, 0.1);
  EXPECT_EQ(result["winner_changes"].at(0)["below"], "baseline");
  EXPECT_EQ(result["winner_changes"].at(0)["above"], "mmap");
  EXPECT_CONTAINS(result["conclusion"].get<std::string>(), "By estimate");
}

TEST_F(Disk, RunReplayAndTuneTakeADevice) {
  const std::string device = " --device latency=100ms ";
  on_disk("cksum data; readshim run -q -o ../t" + device + kScatter);
  const Json totals = report("t")["totals"];
  EXPECT_NEAR(totals["device_requests"].get<double>(), 500, 25) << "it starts cold";
  EXPECT_GT(totals["estimated_seconds"], 0);
  // A loop device seldom makes the program stand still, so only the upper end is sharp.
  const std::string upper_end =
      ok(R"(readshim report t | tr -s ' \n' ' ' | grep -oP 'is estimated.*? to \K[0-9.]+(?= s\))')");
  EXPECT_GT(std::stod(upper_end), 25);
  for (const std::string& command :
       {"replay --changed-files --io mmap" + device + "../t", "tune" + device + kScatter}) {
    const Json result = result_of("readshim " + command.substr(0, command.find(' ')) +
                                  " --format json --runs 1" + command.substr(command.find(' ')));
    EXPECT_EQ(result["ranked_by"], "estimated_seconds") << command;
    EXPECT_EQ(result["device"]["latency_seconds"], 0.1) << command;
  }
}

TEST_F(Disk, ThePrefetchsRequestsCountForItsArm) {
  const Json result = result_of(
      "readshim compare --format json --runs 2 --prefetch --device iops=100,how=estimated" + kScatter);
  EXPECT_NEAR(result["arms"][1]["device_requests"].get<double>(), 480, 45);
  EXPECT_NEAR(result["arms"][1]["estimated_seconds"].get<double>(), 4.8, 1);
}

TEST_F(Disk, RunGivesNoEstimateForFilesThatItCouldNotEvict) {
  on_disk("cksum data; readshim run -q -o ../t --device latency=2ms static_program");
  const Json result = report("t");
  EXPECT_TRUE(result["totals"]["estimated_seconds"].is_null());
  EXPECT_CONTAINS(message_of(result["findings"], "device-not-applied"), "could not evict");
  EXPECT_CONTAINS(result["findings"].dump(), "readshim replay --device latency=2ms");
}

TEST_F(Disk, AReadAheadArmChangesTheDeviceForItsOwnRuns) {
  const Json result = result_of(
      "old=$(cat $setting); readshim compare --format json --runs 1 --sweep r=0,64K --read-ahead {r} "
      "--prepare \"cat $setting >> ../between\"" +
      kMap + " 2> ../said && test $(cat $setting) = $old");
  EXPECT_EQ(result["arms"][1]["io"], "read-ahead=0");
  EXPECT_NEAR(result["arms"][1]["device_bytes"].get<double>(), 20 << 12, 64 << 10);
  EXPECT_NEAR(result["arms"][2]["device_bytes"].get<double>(), 20 << 16, 256 << 10);
  EXPECT_EQ(ok("sort -u between | wc -l"), "1\n");
  EXPECT_CONTAINS(read_file("said"), "for all that use this device");
}

TEST_F(Disk, TheReadAheadIsPutBackAfterAKill) {
  const std::string start =
      "old=$(cat $setting); setsid readshim run -q -o ../t --device readahead=12K -- sh -c 'echo $$ > "
      "../pid; exec sleep 60' & "
      "until test -s ../pid; do sleep 0.05; done; cat $setting; ";
  const std::string is_back =
      "for try in $(seq 400); do test $(cat $setting) = $old && break; sleep 0.05; done; "
      "test $(cat $setting) = $old && echo back; rm ../pid";
  EXPECT_EQ(
      on_disk(start + "readshim run -q --device readahead=16K true 2>&1 | grep -c 'another readshim'; " +
              "kill -9 -- -$!; " + is_back),
      "12\n1\nback\n");
  EXPECT_EQ(
      on_disk(start + "pkill -9 -P $! -x sh; kill -9 -- -$!; wait; cat $setting; " +
              "until readshim run -q -o ../u --device readahead=16K true; do sleep 0.1; done; " + is_back),
      "12\n12\nback\n")
      << "with the guardian killed too, the next readshim does it";
}

using DeviceOptions = Sandbox;

TEST_F(DeviceOptions, ThatCannotWorkAreRefused) {
  expect_refusal("readshim compare --device iop=5 true", "did you mean 'iops'");
  expect_refusal("readshim compare --device latency=1ms --metric '([0-9]+)' true", "leave out --metric");
  expect_refusal("readshim compare --device latency=1ms --live --load true sleep 9",
                 "--live cannot take --device");
  expect_refusal("readshim compare --read-ahead 128 true", "with its unit");
  expect_refusal("readshim compare --read-ahead 16K --cache warm true", "no difference to a warm cache");
  expect_refusal("readshim run --device latency=1ms --log off true", "--log counts");
}

}  // namespace
