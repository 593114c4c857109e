// Other file systems, containers and devices.
#include "tests/support/systems_sandbox.h"

namespace {

TEST_F(Systems, OnXfsAMappingNeedsNoRaces) {
  REQUIRE_MOUNT(can_mount_image("xfs"));
  for (const std::string log : {"off", "calls"}) {
    EXPECT_EQ(inside("readshim run -q -o ../t --io mmap --log " + log + " cut_in_mid_page 40 200000"),
              "rounds_with_zeros = 0, errno 0\n");
  }
  const Json refused = file_in(report("t"), "data");
  EXPECT_EQ(fallback_calls(refused, "may-race"), refused["read_calls"]);

  inside("head -c 2M /dev/zero > data");
  for (const std::string word : {"no-races", "stable"})
    EXPECT_GT(rewritten_share(
                  file_in(traced_inside("--io mmap:" + word + " dd if=data of=/dev/null bs=4K"), "data")),
              0.99)
        << word;
  EXPECT_CONTAINS(inside("readshim compare --runs 1 --io mmap cksum data 2>&1; true"),
                  "compare --io mmap:no-races ");
  EXPECT_CONTAINS(inside("readshim doctor data"), "no-races");
}

TEST_F(Systems, AFullBtrfsDiskEndsTheTraceAndNotTheProgram) {
  REQUIRE_MOUNT(can_mount_image("btrfs"));
  for (const std::string mask : {"", " blocked"}) {
    const std::string program = "fills_the_disk m/filler" + mask + " && rm m/filler && sync -f m";
    EXPECT_EQ(
        inside("cd ..; rm -rf t m/t; LD_PRELOAD=$SHIM READSHIM_TRACE=m/t " + program + " && cp -r m/t t"),
        ok("fills_the_disk /dev/full"));
    const Json result = report("t");
    EXPECT_EQ(result["complete"], false);
    EXPECT_CONTAINS(result["findings"].dump(), "its disk filled up");
    EXPECT_EQ(file_in(result, "data")["read_calls"], 100);
  }
}

TEST_F(Systems, DirectReadsOfACompressedFileAreSaidToBeBuffered) {
  REQUIRE_MOUNT(can_mount_image("btrfs", "loop,compress=zlib"));
  make_data("random", 2 * kMiB);
  inside("yes | head -c 4M > packed; cp ../random plain; sync -f .");
  EXPECT_TRUE(finds(traced_inside("--io direct cksum packed"), "direct-was-buffered"));
  EXPECT_FALSE(finds(traced_inside("--io direct cksum plain"), "direct-was-buffered"));
  const Json raced =
      Json::parse(inside("readshim compare --format json --runs 2 --io direct cksum packed; true"));
  EXPECT_EQ(raced.at("arms").at(1).at("verdict"), "not-applied");
  EXPECT_CONTAINS(inside("readshim doctor packed | tr -s '[:space:]' ' '"),
                  "direct I/O no (the read came from the page cache");
  const std::string plain = inside("readshim doctor plain | tr -s '[:space:]' ' '");
  EXPECT_CONTAINS(plain, "direct I/O yes");
  EXPECT_CONTAINS(plain, "device loop");
}

// The file's second quarter is cached before the program reads it all.
const std::string kNocacheRun =
    "sync data; dd if=data iflag=nocache count=0 status=none; "
    "LD_PRELOAD=$SHIM READSHIM_IO=native:advice=random dd if=data of=/dev/null bs=1M skip=2 count=2 "
    "status=none; "
    "fincore -nbo RES data; $refusing readshim run -q -o $trace --io buffered:nocache,no-races $reader "
    ">/dev/null; "
    "fincore -nbo RES data";

void expect_the_cache_as_it_was(const std::string& sizes) {
  uint64_t before = 0;
  uint64_t after = 0;
  std::istringstream(sizes) >> before >> after;
  EXPECT_EQ(before, 2 * kMiB);
  EXPECT_EQ(after, before);
}

TEST_F(Systems, NocacheDropsWhatItFetchedAndNothingElse) {
  REQUIRE_FEATURE("direct I/O");
  if (run("refused dontcache true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  make_data("data", 8 * kMiB);
  for (const std::string reader : {"cksum data", "head -c 5000000 data", "dd if=data bs=3M", "tac data"}) {
    SCOPED_TRACE(reader);
    expect_the_cache_as_it_was(
        ok("trace=t refusing='refused dontcache' reader='" + reader + "'; " + kNocacheRun));
    EXPECT_EQ(rewritten_share(file_in(report("t"), "data")), 1);
  }
}

TEST_F(Systems, NocacheWorksOnBtrfs) {
  REQUIRE_MOUNT(can_mount_image("btrfs"));
  make_data("data", 8 * kMiB);
  expect_the_cache_as_it_was(inside("cp ../data .; trace=../t reader='cksum data'; " + kNocacheRun));
}

TEST_F(Systems, NocacheSaysWhenItCannotSeeTheCache) {
  if (geteuid() != 0 || run("refused dontcache true").status == 77)
    GTEST_SKIP() << "it takes root and seccomp filters";
  make_data("data", kMiB);
  ok(R"(cp "$BUILD"/readshim "$SHIM" .; chmod 777 .; chmod 644 data; refused dontcache )"
     "setpriv --reuid=65534 --regid=65534 --clear-groups ./readshim run -q -o t --io "
     "buffered:nocache,no-races cksum "
     "data");
  const Json file = file_in(report("t"), "data");
  EXPECT_EQ(file["rewritten_bytes"], 0);
  EXPECT_GT(fallback_calls(file, "residency-hidden"), 0U);
}

TEST_F(Systems, NocacheDoesNotFetchAgainForShortReadsOfAHiddenCache) {
  REQUIRE_FEATURE("direct I/O");
  if (geteuid() != 0) GTEST_SKIP() << "it takes root";
  make_data("data", 4 * kMiB);
  ok(R"(cp "$BUILD"/readshim "$SHIM" .; chmod 777 .; chmod 644 data; sync data; )"
     "dd if=data iflag=nocache count=0; setpriv --reuid=65534 --regid=65534 --clear-groups ./readshim run -q "
     "-o t --io buffered:nocache,no-races dd if=data of=/dev/null bs=512");
  const Json result = report("t");
  EXPECT_LT(result["totals"]["device_bytes"], 5 * kMiB);
  EXPECT_GT(fallback_calls(file_in(result, "data"), "residency-hidden"), 0U);
}

TEST_F(Systems, OnAnOverlayALowerFileNeedsStable) {
  REQUIRE_MOUNT(can_mount_overlay());
  const Json refused = traced_inside("--io mmap cksum old");
  EXPECT_EQ(file_in(refused, "old")["rewritten_bytes"], 0);
  EXPECT_GT(fallback_calls(file_in(refused, "old"), "overlay-lower-layer"), 0U);
  EXPECT_CONTAINS(inside("readshim doctor old | tr -s '[:space:]' ' '"), "mmap no");
  EXPECT_GT(rewritten_share(file_in(traced_inside("--io mmap:stable cksum old"), "old")), 0.95);
  EXPECT_EQ(rewritten_share(file_in(traced_inside("--io mmap bash -c 'read 0<>old'"), "old")), 1);
}

TEST_F(Systems, WhenOnlyChunkIsRefusedReadsAreStillDirect) {
  REQUIRE_MOUNT(can_mount_overlay());
  REQUIRE_FEATURE("direct I/O");
  const Json file = file_in(traced_inside("--io direct:chunk=256K dd if=old of=/dev/null bs=8K"), "old");
  EXPECT_EQ(file["rewritten_bytes"], kMiB);
  EXPECT_GE(fallback_calls(file, "overlay-lower-layer"), 128U);
}

TEST_F(Systems, DoctorAndTheShimAgreeOnANewFileOfAnOverlay) {
  REQUIRE_MOUNT(can_mount_overlay());
  const bool can =
      inside("cp old new; readshim doctor new | tr -s '[:space:]' ' '").find("mmap yes") != std::string::npos;
  EXPECT_EQ(rewritten_share(file_in(traced_inside("--io mmap cksum new"), "new")) > 0.95, can);
  if (run(R"(uname -r | awk -F. '{ exit $1 * 100 + $2 < 606 }')").status == 0) {
    EXPECT_TRUE(can);
  }
}

// The overlay is the root, as in a container, and file handles are refused, as before Linux 6.6.
const std::string kInContainer =
    R"(mkdir -p usr proc sys dev ".$BUILD" out; for name in bin lib lib64; do ln -sfn usr/$name $name; done; )"
    R"(for name in /usr /proc /sys /dev "$BUILD"; do mount --rbind "$name" ".$name"; done; mount --bind .. out; )"
    R"(refused handles chroot . readshim run -q -o out/t --io mmap cksum old new; status=$?; )"
    R"(umount -l usr proc sys dev ".$BUILD" out; exit $status)";

TEST_F(Systems, InAContainerTheUpperLayerIsRewritten) {
  REQUIRE_MOUNT(can_mount_overlay());
  inside("sleep 0.02; cp old new; " + kInContainer);
  EXPECT_GT(rewritten_share(file_in(report("t"), "new")), 0.95);
  EXPECT_EQ(rewritten_share(file_in(report("t"), "old")), 0);
}

TEST_F(Systems, InAContainerChmodDoesNotMakeAFileUpper) {
  REQUIRE_MOUNT(can_mount_overlay("metacopy=on"));
  inside("sleep 0.02; cp old new; chmod 600 old; " + kInContainer);
  EXPECT_EQ(rewritten_share(file_in(report("t"), "old")), 0);
  EXPECT_EQ(rewritten_share(file_in(traced_inside("--io mmap cksum old"), "old")), 0);
}

TEST_F(Systems, ResidencyOnAnOverlayIsTrueOrUnknown) {
  REQUIRE_MOUNT(can_mount_overlay());
  const Json resident = file_in(traced_inside("cksum old", "cksum old;"), "old")["resident_bytes"];
  EXPECT_TRUE(resident["first_use"].is_null());
  EXPECT_EQ(resident["end"], kMiB);
  EXPECT_CONTAINS(inside("cksum old; readshim doctor old"), "1 MiB of 1 MiB");
}

TEST_F(Systems, AFreshLowerFileIsMadeCold) {
  REQUIRE_MOUNT(can_mount_overlay());
  REQUIRE_FEATURE("direct I/O");  // and so a disk
  ok("head -c 8M /dev/urandom > lower/fresh");
  EXPECT_LACKS(inside("readshim compare --runs 2 --cache cold --io native cksum fresh"), "not be evicted");
}

TEST_F(Systems, DoctorKnowsThatASparseFileInMemoryIsNotMapped) {
  REQUIRE_MOUNT(can_mount("mount -t tmpfs none m"));
  const std::string doctor = " data; readshim doctor data | tr -s '[:space:]' ' '";
  EXPECT_CONTAINS(inside("truncate -s 1M" + doctor), "mmap no (the file is sparse");
  EXPECT_CONTAINS(inside("fallocate -l 1M" + doctor), "mmap yes");
}

TEST_F(Systems, FuseIsLeftAloneUnlessStable) {
  REQUIRE_MOUNT(can_mount_fuse());
  make_data("backing/data", kMiB);
  for (const std::string policy : {"mmap", "direct", "direct:chunk=256K"}) {
    EXPECT_GT(
        fallback_calls(file_in(traced_inside("--io " + policy + " dd if=data of=/dev/null bs=4K"), "data"),
                       "remote-file"),
        250U)
        << policy;
  }
  const Json stable = file_in(traced_inside("--io mmap:stable cksum data"), "data");
  EXPECT_GT(rewritten_share(stable), 0.95);
  EXPECT_TRUE(stable["resident_bytes"]["end"].is_null());
  const std::string doctor = inside("readshim doctor data | tr -s '[:space:]' ' '");
  EXPECT_CONTAINS(doctor, "mmap no");
  EXPECT_CONTAINS(doctor, "direct I/O no");
}

TEST_F(Systems, TheTracerDoesNotWaitForAFuseServerThatItTraces) {
  REQUIRE_FEATURE("ptrace");
  REQUIRE_MOUNT(can_mount_fuse());
  EXPECT_EQ(inside("cd ..; mkdir n; timeout -s KILL 60 readshim run -q --via ptrace sh -c 'bindfs backing n; "
                   "echo a > n/x; echo b > n/x; cat n/x; umount n'"),
            "b\n");
}

TEST_F(Systems, DeviceBytesAreUnknownOnFuse) {
  REQUIRE_MOUNT(can_mount_fuse());
  make_data("backing/data", kMiB);
  const Json totals = traced_inside("cksum data")["totals"];
  EXPECT_TRUE(totals["device_bytes"].is_null());
  EXPECT_TRUE(totals["read_amplification"].is_null());
  const Json cold =
      Json::parse(inside("readshim compare --cache cold --runs 1 --io native --format json cksum data"));
  EXPECT_TRUE(cold["arms"][0]["device_bytes"].is_null());
  EXPECT_FALSE(finding_ids(cold["warnings"]).contains("not-evicted"));
  EXPECT_CONTAINS(cold["reasons"].dump(), "Device bytes are unknown");
}

TEST_F(Systems, ACompressedFileThatWasEvictedIsCold) {
  REQUIRE_MOUNT(can_mount_image("btrfs", "loop,compress=zstd"));
  const Json cold =
      Json::parse(inside("seq 900000 > text; sync -f .; readshim compare --cache cold --runs 1 --io native "
                         "--format json cksum text"));
  EXPECT_GT(cold["arms"][0]["device_bytes"], 0);
  EXPECT_LT(cold["arms"][0]["device_bytes"], 3 * kMiB);
  EXPECT_FALSE(finding_ids(cold["warnings"]).contains("not-evicted"));
}

TEST_F(Systems, AFileThatChangesUnderStableIsAnError) {
  make_data("data", kMiB);
  const auto changes = [&](const std::string& steps) {
    run("readshim run -q --io mmap:stable bash -c 'sleep 0.02; " + steps + "'");
    EXPECT_GT(file_in(report(), "data")["rewritten_bytes"], 0) << steps;
    return finds(report(), "file-changed");
  };
  const std::string read = "exec 3<data; read -u 3; ";
  EXPECT_TRUE(changes(read + "echo x 1<>data; exec 3<&-"));
  EXPECT_TRUE(changes(read + "echo x >>data"));
  EXPECT_TRUE(changes(read + "echo x 1<>data; kill -9 $$"));
  EXPECT_FALSE(changes(read + "kill -9 $$"));
  EXPECT_FALSE(changes("echo x >>data; " + read + "exec 3<&-; echo x >>data; chmod 600 data"));
}

TEST_F(Systems, DoctorReadsABlockDeviceDirectly) {
  make_data("data", kMiB);
  const Result result =
      run("device=$(losetup -f --show -r data) || exit 77; exec 9< $device; losetup -d $device; "
          "readshim doctor $device | tr -s '[:space:]' ' '");
  if (result.status == 77) GTEST_SKIP() << "no loop device: " << result.err;
  EXPECT_CONTAINS(result.out, "file system none device loop");
  EXPECT_CONTAINS(result.out, "direct I/O yes (aligned to 512 bytes)");
}

}  // namespace
