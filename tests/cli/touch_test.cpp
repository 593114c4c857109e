// Touched bytes, advice and the state of the page cache.
#include <unistd.h>

#include "tests/support/sandbox.h"

namespace {

constexpr uint64_t kDataSize = 16 << 20;

class Touch : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", kDataSize);
  }
  void evict() const { ok("sync data; dd if=data iflag=nocache count=0"); }
  Json touched(const std::string& options, const std::string& arguments) const {
    run("readshim run -q " + options + R"( "$BUILD"/tests/programs/touches data )" + arguments);
    return file_in(report(), "data");
  }
};

TEST_F(Touch, ExactCountsEqualTheTruthWithoutRoot) {
  REQUIRE_FEATURE("exact counting");
  ok(R"(cp "$BUILD"/readshim "$SHIM" "$BUILD"/tests/programs/touches .; chmod -R a+rwX .)");
  const std::string as_user = geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups " : "";
  for (const bool cold : {false, true}) {
    for (const uint64_t stride : {0, 1, 2, 7, 16, 512}) {
      if (cold) evict();
      ok(as_user + "./readshim run -q --touch exact ./touches data " + std::to_string(stride) + " exit");
      const Json file = file_in(report(), "data");
      EXPECT_EQ(file["touched_bytes"], (stride == 0 ? 2 : (kDataSize / kPage + stride - 1) / stride) * kPage)
          << stride << " " << cold;
      EXPECT_EQ(file["touched_accuracy"], "exact");
    }
  }
}

TEST_F(Touch, TwoBytesOf256MiB) {
  REQUIRE_FEATURE("exact counting");
  ok("truncate -s 256M data");
  EXPECT_EQ(touched("--touch exact", "0 exit")["mapped_bytes"], 256 << 20);
  const Json result = report("--path data");
  EXPECT_EQ(result["totals"]["touched_bytes"], 2 * kPage);
  EXPECT_DOUBLE_EQ(result["totals"]["throughput_bytes_per_second"].get<double>(),
                   2.0 * kPage / result["wall_seconds"].get<double>());
  std::set<std::string> findings = finding_ids(result["findings"]);
  findings.erase("touch-evicted");  // before Linux 6.7
  EXPECT_EQ(findings, (std::set<std::string>{"mapped-not-touched", "timings-inflated"}));
}

TEST_F(Touch, NoWayOfEndingLosesPages) {
  REQUIRE_FEATURE("exact counting");
  for (const std::string ending :
       {"munmap", "part", "mremap", "fixed", "dontneed", "fork", "exec", "_exit", "store", "private"}) {
    const Json file = touched("--touch exact", "8 " + ending);
    EXPECT_EQ(file["touched_bytes"], kDataSize / 8) << ending;
    EXPECT_EQ(file["touched_accuracy"], "exact") << ending;
    EXPECT_EQ(file["mapped_bytes"], kDataSize) << ending;
  }
  EXPECT_EQ(ok("readshim run -q --touch exact touches data 0 protect"), ok("touches data 0 protect"));
}

TEST_F(Touch, SplittingAHugePageLosesNoneOfIt) {
  for (const std::string via : {"preload", "ptrace"}) {
    if (via == "ptrace" && !has("ptrace")) continue;
    const std::string command = "readshim run -q --via " + via + " splits_huge_pages data ";
    for (const char* call : {"munmap", "fixed", "mremap", "mprotect", "dontneed", "cold", "random", "mlock",
                             "onfault", "munlock"}) {
      // Cached beforehand, the file takes few faults, so first touches cannot make up for lost pages.
      evict();
      if (run("splits_huge_pages data none").status == 77) GTEST_SKIP() << "files get no huge pages here";
      const Result result = run(command + call);
      if (result.status == 77) GTEST_SKIP() << "the kernel has no huge page to spare";
      EXPECT_EQ(result.status, 0) << via << " " << call << result.err;
      EXPECT_EQ(file_in(report(), "data")["touched_bytes"], kDataSize) << via << " " << call;
    }
  }
}

TEST_F(Touch, FaultsMakeUpForPagesThatWereReclaimedBeforeTheCount) {
  REQUIRE_FEATURE("first touches");
  REQUIRE_FEATURE("exact counting");
  EXPECT_EQ(touched("--touch exact", "8 reclaimed")["touched_bytes"], kDataSize / 8);
}

TEST_F(Touch, TheDefaultIsAnUpperBoundAndSaysSo) {
  const Json file = touched("", "0 exit");
  EXPECT_GE(file["touched_bytes"], 2 * kPage);
  EXPECT_LT(file["touched_bytes"], kDataSize);
  EXPECT_EQ(file["touched_accuracy"], "upper");
  EXPECT_CONTAINS(ok("readshim report"), "an upper bound");
  if (run("refused pagemap-scan true").status == 77) GTEST_SKIP() << "no seccomp filters";
  ok("refused pagemap-scan readshim run -q touches data 1 exit");
  EXPECT_EQ(file_in(report(), "data")["touched_bytes"], kDataSize);
}

TEST_F(Touch, AKilledProcessHasItsSamplesOrNull) {
  REQUIRE_FEATURE("exact counting");
  const Json sampled = touched("--touch exact", "8 sampled");
  EXPECT_EQ(sampled["touched_bytes"], kDataSize / 8);
  // A count by eviction is trusted only after its last check, which a killed process never makes.
  EXPECT_EQ(sampled["touched_accuracy"], has("asynchronous userfaultfd") ? "lower" : "estimate");
  EXPECT_EQ(touched("", "0 sampled")["touched_accuracy"], "estimate");
  run("LD_PRELOAD=$SHIM READSHIM_TRACE=t touches data 8 killed");
  EXPECT_TRUE(report("t")["totals"]["touched_bytes"].is_null());
  EXPECT_TRUE(touched("--touch off", "8 exit")["touched_bytes"].is_null());
}

TEST_F(Touch, AnExactCountSeesThroughAPrefault) {
  REQUIRE_FEATURE("asynchronous userfaultfd");
  ok("truncate -s 4M data");  // within a user's limit on locked memory
  for (const std::string how : {"populate", "advised", "locked", "lock-first", "mlock"}) {
    const Json file = touched("--touch exact", "0 " + how);
    EXPECT_EQ(file["touched_bytes"], 2 * kPage) << how;
    EXPECT_EQ(file["touched_accuracy"], "exact") << how;
    EXPECT_EQ(file["prefaulted_bytes"], how == "mlock"        ? 63 * kPage
                                        : how == "lock-first" ? 64 * kPage
                                                              : 4 << 20)
        << how;
  }
}

TEST_F(Touch, ASampleSeesThroughAPrefaultOfAServerThatIsKilled) {
  REQUIRE_FEATURE("asynchronous userfaultfd");
  write_file("server.py", R"(
import mmap, os, time
data = mmap.mmap(os.open('data', os.O_RDONLY), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ)
data[:1 << 20]
open('up', 'w')
time.sleep(600)
)");
  const Json result = traced("--touch exact --ready 'rm up' --load true -- python3 server.py");
  EXPECT_EQ(file_in(result, "data")["touched_bytes"], 1 << 20);
}

TEST_F(Touch, APrefaultIsNotUndoneUnderAHandlerOrAQueuedRead) {
  REQUIRE_FEATURE("asynchronous userfaultfd");
  ok("truncate -s 64M data");
  EXPECT_EQ(touched("--touch exact", "0 interrupted-advised")["touched_bytes"], 3 * kPage);
  // The kernel could be storing to it.
  EXPECT_EQ(touched("--touch exact", "0 private-advised")["touched_accuracy"], "upper");
}

TEST_F(Touch, UndoingAPrefaultChangesNoByteOrError) {
  EXPECT_EQ(ok("readshim run -q --touch exact prefaults"), ok("prefaults"));
}

TEST_F(Touch, APrefaultLeavesARangeAndIsInTheThroughputAndThePhases) {
  const Json result = traced("sh -c 'head -c 4096 data >/dev/null; touches data 0 populate'");
  const Json file = file_in(result, "data");
  EXPECT_EQ(file["touched_bytes"], kDataSize);
  EXPECT_EQ(file["touched_accuracy"], "upper");
  EXPECT_EQ(file["touched_min_bytes"], 4096);
  EXPECT_EQ(file["prefaulted_bytes"], kDataSize);
  EXPECT_EQ(file["first_touches"]["timed_bytes"], kDataSize);
  EXPECT_EQ(file["throughput_accuracy"], "upper");
  EXPECT_DOUBLE_EQ(file["throughput_bytes_per_second"].get<double>(),
                   (kDataSize + 4096) / result["wall_seconds"].get<double>());
  EXPECT_CONTAINS(message_of(result["findings"], "prefaulted"), "between 4 KiB and 16 MiB");
  double in_phases = 0;
  for (const Json& phase : result["phases"]) {
    in_phases += phase["throughput_bytes_per_second"].get<double>() *
                 (phase["to_seconds"].get<double>() - phase["from_seconds"].get<double>());
  }
  EXPECT_NEAR(in_phases, kDataSize, kDataSize / 100.0);
  EXPECT_CONTAINS(ok("readshim report --format html"), "first touched or prefaulted");
}

TEST_F(Touch, AShareOfABoundIsABound) {
  const Json totals = traced("--io mmap:stable,no-races sh -c 'cksum data; touches data 64 exit'")["totals"];
  EXPECT_EQ(totals["rewritten_share_accuracy"], "lower");
  EXPECT_EQ(traced("--io mmap:stable,no-races cksum data")["totals"]["rewritten_share_accuracy"], "exact");
}

TEST_F(Touch, AKilledWorkerLeavesARangeAndAFindingWhoseCommandCountsIt) {
  REQUIRE_FEATURE("first touches");
  const Json result = traced("sh -c 'touches data 1024 killed; true'");
  const Json file = file_in(result, "data");
  EXPECT_EQ(file["touched_min_bytes"], (kDataSize / kPage + 1023) / 1024 * kPage);
  EXPECT_EQ(file["touched_max_bytes"], kDataSize);
  EXPECT_CONTAINS(message_of(result["findings"], "pages-not-counted"), "and 16 MiB of it was touched");
  EXPECT_CONTAINS(result["findings"].dump(), "--via ptrace");
  REQUIRE_FEATURE("ptrace");
  const Json outside = touched("--via ptrace", "1 killed");
  EXPECT_EQ(outside["touched_bytes"], kDataSize);
  EXPECT_EQ(outside["touched_accuracy"], "upper");
}

TEST_F(Touch, AThreadThatOutlivesTheFirstIsCountedTimedAndSampled) {
  const Json file = file_in(traced("outlives_first_thread data"), "data");
  EXPECT_EQ(file["touched_bytes"], kDataSize);
  EXPECT_EQ(file["touched_accuracy"], "upper");
  if (has("first touches")) {
    EXPECT_EQ(file["first_touches"]["timed_bytes"], kDataSize);
  }
  run("readshim run -q --touch-times samples outlives_first_thread data killed");
  EXPECT_EQ(file_in(report(), "data")["touched_bytes"], kDataSize);
}

TEST_F(Touch, AProcessInAPidNamespaceIsTimedAndSampled) {
  if (run("unshare -rpf true").status != 0)
    GTEST_SKIP() << "no user namespace in which to make a pid namespace";
  if (has("first touches")) {
    EXPECT_EQ(file_in(traced("unshare -rpf touches data 1 exit"), "data")["first_touches"]["timed_bytes"],
              kDataSize);
  }
  ok("readshim run -q --touch-times samples unshare -rpf sh -c 'outlives_first_thread data killed; true'");
  EXPECT_EQ(file_in(report(), "data")["touched_bytes"], kDataSize);
}

TEST_F(Touch, TouchedIsAUnionAndTheShimsMappingsAreNotThePrograms) {
  REQUIRE_FEATURE("exact counting");
  const Json file = file_in(traced("--touch exact --io mmap sh -c 'touches data 0 exit; touches data 0 fork; "
                                   "head -c 100000 data' > out"),
                            "data");
  EXPECT_EQ(file["touched_bytes"], 100'000 + kPage);
  EXPECT_EQ(file_in(traced("--io mmap:populate cksum data"), "data")["mapped_bytes"], 0);
}

TEST_F(Touch, CostFollowsWhatIsTouched) {
  REQUIRE_FEATURE("exact counting");
  if (run("truncate -s 1T data && touches data 0 exit").status == 0) {
    EXPECT_EQ(touched("--touch exact", "0 exit")["touched_bytes"], 2 * kPage);
    EXPECT_LT(std::stoi(ok("cat readshim.trace/* | wc -c")), 100'000);
  }
  if (kPage != 4096) GTEST_SKIP() << "many_mappings assumes 4 KiB pages";
  EXPECT_EQ(file_in(traced("many_mappings"), "data")["touched_bytes"], 200 * kPage);
  EXPECT_LT(std::stoi(ok("cat readshim.trace/* | wc -c")), 15'000'000);
}

TEST_F(Touch, AdviceReplacesPatternHintsOnly) {
  EXPECT_EQ(run("touches data 0 hint").out, "1\n");
  EXPECT_EQ(run("readshim run -q --io native:advice=normal touches data 0 hint").out, "0\n");
  EXPECT_CONTAINS(file_in(report(), "data")["hints"].dump(),
                  R"({"calls":1,"dropped":0,"hint":"MADV_RANDOM","overridden":1})");
  EXPECT_CONTAINS(touched("--io native:advice=normal", "0 dontneed")["hints"].dump(),
                  R"("hint":"MADV_DONTNEED","overridden":0)");
  EXPECT_CONTAINS(file_in(traced("--io native:advice=random cksum data"), "data")["hints"].dump(),
                  R"(SEQUENTIAL","overridden":1)");
}

TEST_F(Touch, PoliciesSteerThePageCache) {
  REQUIRE_FEATURE("residency");
  REQUIRE_FEATURE("direct I/O");
  const std::string file_system = ok("stat -fc %T .");
  // On an overlay, cachestat always gives 0, so the library reports nothing.
  const Json at_first_use = file_system == "overlayfs\n" ? Json() : Json(0);
  const auto from_cold = [&](const std::string& command) {
    evict();
    const Json resident = file_in(traced(command), "data")["resident_bytes"];
    EXPECT_EQ(resident["first_use"], at_first_use) << command;
    return resident["end"].get<uint64_t>();
  };
  EXPECT_GT(from_cold("--io native:advice=willneed touches data 0 exit"), kDataSize * 9 / 10);
  EXPECT_LE(from_cold("--io native:advice=random touches data 0 exit"), 2 * kPage);
  EXPECT_GT(from_cold("--io mmap:populate head -c 1 data"), kDataSize * 9 / 10);
  EXPECT_LT(from_cold("--io buffered:nocache cksum data"), kDataSize / 2);
  EXPECT_LT(from_cold("--io preread:via=direct,stable touches data 0 exit"), kDataSize / 100);
  EXPECT_LT(from_cold("--io direct:chunk=1M cksum data"), kDataSize / 100);
  EXPECT_GE(report()["totals"]["device_bytes"], kDataSize);
}

TEST_F(Touch, NocacheFetchesEachPageOnceAndLeavesNone) {
  REQUIRE_FEATURE("direct I/O");
  constexpr uint64_t kUsed = 4 << 20;
  ok("truncate -s 4M data");
  for (const std::string reader : {"dd if=data of=/dev/null bs=512", "dd if=data of=/dev/null bs=10000",
                                   "dd if=data of=/dev/null bs=32K count=20", "reads_in_turns data"}) {
    ok(reader);  // so that the program itself is cached
    evict();
    const Json result = traced("--io buffered:nocache,no-races " + reader);
    const Json file = file_in(result, "data");
    EXPECT_EQ(file["rewritten_bytes"], file["read_bytes"]) << reader;
    EXPECT_LT(result["totals"]["device_bytes"], kUsed * 11 / 10) << reader;
    EXPECT_EQ(file["resident_bytes"]["end"], 0) << reader;
  }
}

TEST_F(Touch, LargeCopiesFromColdKeepReadAheadGoing) {
  REQUIRE_FEATURE("direct I/O");
  const auto major_faults = [&](const std::string& size) {
    evict();
    const Json result = traced("--io mmap dd if=data of=/dev/null bs=" + size);
    EXPECT_GT(file_in(result, "data")["rewritten_bytes"], kDataSize * 9 / 10);
    return result["totals"]["major_faults"].get<uint64_t>();
  };
  const uint64_t in_small_reads = major_faults("64K");
  EXPECT_LT(major_faults("1M"), in_small_reads + 20);
}

TEST_F(Touch, DoctorExplainsAFile) {
  const std::string text = ok("readshim doctor data");
  for (const char* label : {"file system", "device", "direct I/O", "resident", "folio size", "exact counting",
                            "memory", "max_map_count", "open files"}) {
    EXPECT_CONTAINS(text, label);
  }
  EXPECT_CONTAINS(ok("readshim doctor /dev/shm"), "O_DIRECT changes nothing");
  expect_refusal("readshim doctor missing", "check the path");
}

}  // namespace
