// When, where and by which code mapped pages are first touched; and the cache curve of a real trace.
#include "tests/support/sandbox.h"

namespace {

class MappingUse : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 64 * kMiB);
  }

  Json used(const std::string& arguments) const { return file_in(traced(arguments), "data"); }
};

TEST_F(MappingUse, FaultsGiveEachOrderItsPattern) {
  REQUIRE_FEATURE("first touches");
  for (const std::string touch : {"bound", "exact"}) {
    for (const auto& [order, pattern] :
         {std::pair{"scan", "sequential"}, {"scatter", "random"}, {"stride", "strided"}}) {
      const Json file = used("--touch " + touch + " walks_mapping " + order);
      EXPECT_EQ(file["mapping_pattern"]["kind"], pattern) << touch << file["mapping_pattern"];
      EXPECT_EQ(file["first_touches"]["source"], "faults");
      EXPECT_TRUE(file["pattern"].is_null());
    }
  }
}

TEST_F(MappingUse, EachPageCountedExactlyHasOneFault) {
  REQUIRE_FEATURE("first touches");
  REQUIRE_FEATURE("exact counting");
  for (const std::string ending : {"munmap", "fork", "exec", "private"}) {
    const Json file = used("--touch exact touches data 7 " + ending);
    if (!has("asynchronous userfaultfd") && file["touched_accuracy"] != "exact")
      GTEST_SKIP() << "pages cannot be counted exactly on this file system before Linux 6.7";
    EXPECT_EQ(file["touched_accuracy"], "exact") << ending;
    EXPECT_EQ(file["first_touches"]["count"], (64 * kMiB / 4096 + 6) / 7) << ending;
    EXPECT_EQ(file["first_touches"]["timed_bytes"], file["touched_bytes"]) << ending;
  }
}

TEST_F(MappingUse, FilesThatTakeTurnsAtOneAddressAreToldApartAndTheShimsViewsAreLeftOut) {
  REQUIRE_FEATURE("first touches");
  make_data("other", 64 * kMiB);
  const Json trace = traced("walks_mapping scan other");
  EXPECT_EQ(file_in(trace, "data")["mapping_pattern"]["kind"], "sequential");
  EXPECT_EQ(file_in(trace, "other")["mapping_pattern"]["kind"], "random");
  EXPECT_LE(used("walks_mapping replaced-scatter")["first_touches"]["count"], 600)
      << "mremap put other memory there";
  const Json rewritten = used("--io mmap:stable cksum data");
  EXPECT_GT(rewritten["rewritten_bytes"], 0);
  EXPECT_TRUE(rewritten["first_touches"].is_null());
}

TEST_F(MappingUse, StacksNameTheCodeThatFaults) {
  REQUIRE_FEATURE("first touches");
  const Json site = traced("--stacks walks_mapping scan")["call_sites"].at(0);
  EXPECT_GT(site["faults"], 0);
  EXPECT_CONTAINS(site["frames"].dump(), "load_byte");
  EXPECT_CONTAINS(site["frames"].dump(), "walks_mapping.cpp");
  const std::string page = ok("readshim report --format html");
  for (const char* words :
       {"first touched in order", "code that faults most is load_byte",
        "Where and when its mapping was first touched", "first touches of mappings in orange"})
    EXPECT_CONTAINS(page, words);
#ifdef __x86_64__
  EXPECT_CONTAINS(traced("--stacks walks_mapping copy")["call_sites"].at(0)["frames"].dump(), "copy_page");
#endif
}

TEST_F(MappingUse, SamplesStandInAndSaySo) {
  for (const auto& [order, pattern] : {std::pair{"scan", "sequential"}, {"scatter", "random"}}) {
    const Json file = used(std::string("--touch-times samples walks_mapping slow-") + order);
    EXPECT_EQ(file["first_touches"]["source"], "samples");
    EXPECT_EQ(file["mapping_pattern"]["kind"], pattern) << file["mapping_pattern"];
  }
  ok("refused fatal readshim run -q walks_mapping scan");
  EXPECT_CONTAINS(ok("readshim report | tr -s ' \\n' ' '"), "(no fault events: a seccomp filter forbids");
  EXPECT_TRUE(used("--touch-times off walks_mapping scan")["first_touches"].is_null());
}

TEST_F(MappingUse, AdviceFollowsThePattern) {
  REQUIRE_FEATURE("direct I/O");
  REQUIRE_FEATURE("first touches");
  const auto advice = [&](const std::string& arguments, const std::string& id) {
    const Json findings = traced("--cache cold " + arguments)["findings"];
    for (const Json& finding : findings) {
      if (finding["id"] == id) return finding["command"].get<std::string>();
    }
    return "no " + id + " in " + findings.dump();
  };
  EXPECT_CONTAINS(advice("walks_mapping scan", "scanned-mapping"),
                  "--cache cold --io native:advice=sequential --");
  EXPECT_CONTAINS(advice("walks_mapping scatter", "scattered-mapping"), "--io native:advice=willneed --");
  EXPECT_CONTAINS(advice("touches data 1 hint", "advice-against-pattern"), "--io native:advice=normal");
  EXPECT_CONTAINS(advice("--io native:advice=random walks_mapping scan", "advice-against-pattern"),
                  "advice=normal");
  EXPECT_FALSE(finding_ids(traced("--cache cold walks_mapping readvised")["findings"])
                   .contains("advice-against-pattern"));
  const std::string arms = compared("--runs 1 walks_mapping scan")["arms"].dump();
  EXPECT_CONTAINS(arms, "native:advice=sequential");
  EXPECT_LACKS(arms, R"("io":"native:advice=random")");
}

TEST_F(MappingUse, WhatIsUnknownOrWasWrittenGetsNoFigure) {
  make_data("small", 4096);
  const Json loaded =
      traced("--io preread:stable sh -c 'head -c 9 data; walks_mapping scan; touches small 1 munmap'");
  EXPECT_TRUE(loaded["totals"]["touched_bytes"].is_null());
  EXPECT_TRUE(file_in(traced("sh -c 'sleep 0.02; cat data > new; touches new 1 store'"),
                      "new")["device_bytes_estimate"]
                  .is_null());
  EXPECT_CONTAINS(traced("--io direct walks_mapping scan")["findings"].dump(), "maps its files itself");
}

TEST_F(MappingUse, DamagedTouchesAreCalledIncomplete) {
  REQUIRE_FEATURE("first touches");
  ok("readshim run -q walks_mapping scan; truncate -s 200 readshim.trace/*.rstouch");
  EXPECT_EQ(file_in(report(), "data")["first_touches"]["some_lost"], true);
  ok("readshim run -q true; readshim run -q true; test ! -e readshim.trace.old/*.rstouch");
}

TEST_F(MappingUse, TheCurveFollowsTimeAcrossProcessesAndCountsMappingsInFull) {
  const std::string read = "dd if=data of=/dev/null bs=64K status=none count=";
  // 4 MiB, then 12 MiB from the same start, twice over.
  const Json trace = traced("sh -c 'for i in 1 2; do " + read + "64; " + read + "192; done'");
  const Json narrowed = report("--path data");
  EXPECT_EQ(narrowed["totals"]["cache_need_bytes"], 12 * kMiB);
  EXPECT_EQ(narrowed["totals"]["cache_need_accuracy"], "exact");
  std::map<uint64_t, uint64_t> misses;
  for (const Json& point : narrowed["cache_curve"]) misses[point["cache_bytes"]] = point["miss_bytes"];
  EXPECT_EQ(misses[2 * kMiB], 32 * kMiB);
  EXPECT_EQ(misses[4 * kMiB], 24 * kMiB);
  EXPECT_EQ(misses[12 * kMiB], 12 * kMiB);
  EXPECT_CONTAINS(ok("readshim report --path data"), "12 MiB serves 99% of repeated reads");
  EXPECT_CONTAINS(ok("readshim report --format html"), "What would miss a cache of each size");

  ok("readshim run -q walks_mapping scan");
  EXPECT_EQ(report("--path data")["totals"]["cache_need_bytes"], 64 * kMiB);
  EXPECT_CONTAINS(ok("readshim report | tr -s ' \\n' ' '"), "whose repeated use is not seen");
  EXPECT_TRUE(traced("--log counts cksum data")["cache_curve"].is_null());
}

}  // namespace
