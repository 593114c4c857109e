// The option no-prefetch: what it drops, and that a program cannot tell.
#include "tests/support/sandbox.h"

namespace {

class NoPrefetch : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    REQUIRE_FEATURE("direct I/O");  // and so a file that can be evicted
  }
};

TEST_F(NoPrefetch, AProgramObservesTheSameAndItsFileStaysOnTheDevice) {
  make_data("unused", 8 * kMiB);
  const std::string fresh =
      "rm -rf in; mkdir in; sync unused; dd if=unused iflag=nocache count=0 status=none; cd in; ";
  const auto cached = [&] { return std::stoull(ok("fincore --bytes --noheadings --output RES unused")); };
  for (const std::string sharing : {"", "SHARE=1 "}) {
    const std::string alone = ok(fresh + sharing + "prefetches");
    EXPECT_GT(cached(), 4 * kMiB);
    for (const std::string how : {"native:no-prefetch --log off", "direct:no-prefetch --log counts",
                                  "native:no-prefetch --touch exact", "native:no-prefetch"}) {
      EXPECT_EQ(ok(fresh + sharing + "readshim run -q -o ../t --io " + how + " prefetches"), alone) << how;
      EXPECT_EQ(cached(), 0U) << how;
    }
  }
  const Json hints = file_in(report("t"), "unused")["hints"];
  EXPECT_EQ(hints.size(), 4U) << hints;
  for (const Json& hint : hints) EXPECT_EQ(hint["dropped"], 1) << hint;
}

TEST_F(NoPrefetch, TakesOnlyTheFilesOfItsRule) {
  make_data("data", 8 * kMiB);
  EXPECT_EQ(traced("--io native:no-prefetch@other touches data 0 populate")["totals"]["prefaulted_bytes"],
            8 * kMiB);
  EXPECT_EQ(traced("--io native:no-prefetch@data touches data 0 populate")["totals"]["prefaulted_bytes"], 0);
}

TEST_F(NoPrefetch, IsTriedForAProgramThatPopulatesWhatItDoesNotUse) {
  make_data("data", 128 * kMiB);
  const Json arms = compared("--cache cold --runs 1 -- touches data 0 populate")["arms"];
  const auto arm = std::find_if(arms.begin(), arms.end(),
                                [](const Json& each) { return each["io"] == "native:no-prefetch"; });
  ASSERT_NE(arm, arms.end());
  EXPECT_LT((*arm)["device_bytes"].get<double>(), arms[0]["device_bytes"].get<double>() / 4);
  const Json idle = compared("--runs 1 --io native:no-prefetch -- cksum data", 1)["arms"][1];
  EXPECT_EQ(idle["verdict"], "not-applied");
  EXPECT_CONTAINS(idle["reason"].get<std::string>(), "saw no prefetching");
}

TEST_F(NoPrefetch, IsTheAdviceWhereThePrefetchWastesTheDevice) {
  REQUIRE_FEATURE("asynchronous userfaultfd");
  make_data("data", 32 * kMiB);
  ok("sync data; dd if=data iflag=nocache count=0");
  const Json findings = traced("--touch exact touches data 0 populate")["findings"];
  EXPECT_CONTAINS(message_of(findings, "unused-prefetch"), "and uses 8 KiB");
  EXPECT_CONTAINS(findings.dump(), "--io native:no-prefetch");
  EXPECT_LACKS(findings.dump(), "advice=random");
}

}  // namespace
